import * as z from "zod";
import { claimColumns } from "../../engine/columns.ts";
import { defineStep, type TableContext } from "../../engine/step.ts";
import { columnNamed, MEMBER_IDS, ROW_KEY, textColumns } from "../../store/record.ts";
import { DETAIL, REASON, rowCount } from "../../store/table.ts";
import { sum, toArray } from "../../util/collections.ts";
import { SettingError } from "../../util/errors.ts";
import { suggest } from "../../util/suggest.ts";
import { formatCount } from "../../util/units.ts";
import { Balancer } from "./split-balance.ts";
import { checkGivenSteps, isGiven, settleGiven, withGivenRows } from "./split-given.ts";
import { HELD_OUT, type HeldOutName, heldOutSettings, settleDrawn } from "./split-held-out.ts";
import { settleUnassigned } from "./split-required.ts";
import { findComponents, sideKey, sideKeyColumns, tieColumns } from "./split-ties.ts";

const names = z
  .union([z.string(), z.array(z.string())])
  .transform((given) => toArray(given))
  .optional();

export const settings = z.strictObject({
  dev: heldOutSettings
    .optional()
    .describe("Rows, a fraction below 1, or a mapping. Default: 5% of the rows, at most 2,000."),
  test: heldOutSettings.optional().describe("The same, for test."),
  keep_together: z
    .union([z.string(), z.array(z.string())])
    .default([])
    .transform((columns) => toArray(columns))
    .describe("Columns, such as a page or a speaker. Rows with the same value stay in one split."),
  require: names.describe(
    "Steps, such as perturbations. A row that any of them made nothing from is rejected as `unassigned`.",
  ),
  balance: names.describe(
    "What dev and test should have in the same shares as the whole: `length`, `edits`, or any column.",
  ),
});
type Context = TableContext<z.infer<typeof settings>>;

async function checkDatasets({ database, project, table, settings, limit }: Context): Promise<void> {
  if (limit !== undefined || !HELD_OUT.some((name) => settings[name]?.datasets)) return;
  const found = await database.rows<{ dataset: string }>(
    `SELECT DISTINCT dataset FROM ${project.view(table, { columns: ["dataset"] })} ORDER BY 1`,
  );
  const known = found.map(({ dataset }) => dataset);
  for (const name of HELD_OUT) {
    const unknown = toArray(settings[name]?.datasets).find((dataset) => !known.includes(dataset));
    if (unknown)
      throw new SettingError(
        [name, "datasets"],
        `no row of the input is from a dataset "${unknown}". ${suggest(unknown, known)}`,
      );
  }
}

/** How many rows to draw for each set that is not given. */
function sizesToDraw({ settings, limit, note }: Context, rows: number): [HeldOutName, number][] {
  const sizes = HELD_OUT.filter((name) => !isGiven(settings[name])).map((name): [HeldOutName, number] => {
    const size = settings[name]?.size;
    if (size === undefined) return [name, Math.min(2000, Math.round(0.05 * rows))];
    return [name, size >= 1 || size === 0 ? size : Math.min(rows, Math.max(1, Math.round(size * rows)))];
  });
  const total = sum(sizes.map(([, size]) => size));
  if (total === 0 || total < rows) return sizes;
  if (limit === undefined) {
    throw new SettingError(
      [],
      `dev and test ask for ${formatCount(total)} rows, but the input has only ${formatCount(rows)}${settings.require ? " with every required output" : ""}. Ask for fewer.`,
    );
  }
  note("In this trial run, dev and test are a tenth of the rows each.");
  return sizes.map(([name]) => [name, Math.floor(rows / 10)]);
}

export const split = defineStep({
  uses: "split",
  summary: "Assigns every row to train, dev or test, so that nothing related is on both sides.",
  description: `Rows stay together when they share a root, a \`group_id\`, a \`keep_together\` column or a side (whatever its
case and punctuation), directly or through other rows. A family too large for dev or test goes to train. Adds \`split\`.

The choice follows from the seed and the id of each family's first row. When data is added, a fraction moves no old row as long as
it stays within 5% of its exact size; a count is exact, and moves only the rows that new ones displace.

| \`dev\` or \`test\` | Meaning |
|---|---|
| \`500\`, \`0.05\` | So many rows, or that share of them. |
| \`{ size: 500, datasets: [ntrex] }\` | Drawn from trusted datasets only. |
| \`{ datasets: [flores] }\` | Every row of these datasets that reaches this step. |
| \`{ step: flores }\` | The rows of another step, whole and untouched by your filters. |

A row that is tied to dev or test and cannot be part of it is rejected as \`overlaps_dev\` or \`overlaps_test\`. A row of
a dev \`step\` that is tied to test is left out, and counted as \`dev_rows_in_test\`.

\`balance\` swaps drawn families for others of the same size until the shares match, so adding data then moves more rows.
\`length\` is the length decile. \`edits\` is the operations, edit count and severity that each required step (or the input) realized.

It keeps 4 bytes a row in memory; all else spills to disk.`,
  version: 2,
  shape: "table",
  settings,
  references: (settings) => [
    ...HELD_OUT.flatMap((name) => {
      const step = settings[name]?.step;
      return step === undefined ? [] : { step, path: [name, "step"] };
    }),
    ...toArray(settings.require).map((step) => ({ step, path: ["require"] })),
  ],
  describesAncestors: (settings) => HELD_OUT.some((name) => isGiven(settings[name])),
  rows: {
    columns(context) {
      tieColumns(context);
      // A cross-source pair has two roots, and only one of them would be kept together.
      if (columnNamed(context.input, MEMBER_IDS)?.by === "compose")
        throw new SettingError([], "composed rows keep the splits of their sources. Split before compose.");
      return {
        reads: textColumns(context.input),
        adds: sideKeyColumns(context.input).map((name) => ({ name, type: "BIGINT" })),
      };
    },
    start({ input }) {
      const [texts, keys] = [textColumns(input), sideKeyColumns(input)];
      return (rows) =>
        rows.map((row) => {
          const set: Record<string, unknown> = {};
          for (let side = 0; side < keys.length; side++) set[keys[side]!] = sideKey(row[texts[side]!]);
          return { set };
        });
    },
  },
  async run(context) {
    const { database, project, writer, table, settings } = context;
    const adds = claimColumns("split", context, [{ name: "split", type: "VARCHAR" }]);
    await checkDatasets(context);
    await checkGivenSteps(context);
    await database.run(`CREATE OR REPLACE TABLE _cs_settled (${ROW_KEY} BIGINT, split VARCHAR, reason VARCHAR)`);
    const unassigned = await settleUnassigned(context);
    const balancer = await Balancer.of(context);
    await settleGiven(context);
    await findComponents(context);
    for (const [name, size] of sizesToDraw(context, rowCount(table) - unassigned))
      if (size > 0) await settleDrawn(context, name, settings[name] ?? {}, size, balancer);
    const verdicts = `SELECT ${ROW_KEY}, split, reason AS ${REASON}, NULL AS ${DETAIL} FROM _cs_settled`;
    const values = { split: `CASE WHEN verdict.${REASON} IS NULL THEN coalesce(verdict.split, 'train') END` };
    const outcome = await writer.writeVerdicts(database, table, verdicts, { adds, values });
    const whole = await withGivenRows(context, outcome.table);
    for (const name of ["settled", "components", "features", "ties"])
      await database.run(`DROP TABLE IF EXISTS _cs_${name}`);
    const sizes = `SELECT split, count(*) AS rows FROM ${project.view(whole, { columns: ["split"] })} GROUP BY split`;
    for (const { split, rows } of await database.rows<{ split: string; rows: number }>(sizes))
      context.count(split, rows);
    return { table: whole, rejects: outcome.rejects };
  },
});
