import * as z from "zod";
import { claimColumns } from "../../engine/columns.ts";
import { defineStep, type TableContext } from "../../engine/step.ts";
import { literal } from "../../sql/quote.ts";
import { columnNamed, hasLineage, holdsPairs, MEMBER_IDS, ROW_KEY, textColumns } from "../../store/record.ts";
import { DETAIL, REASON, rowCount, type Table } from "../../store/table.ts";
import { matchLanguages } from "../../text/language-tags.ts";
import { sum, toArray } from "../../util/collections.ts";
import { SettingError } from "../../util/errors.ts";
import { suggest } from "../../util/suggest.ts";
import { formatCount } from "../../util/units.ts";
import { Balancer } from "./split-balance.ts";
import { type HeldOut, type HeldOutName, heldOutSettings, settleDrawn, settleGiven } from "./split-held-out.ts";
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

/** Test comes first, so that it wins where the two overlap. */
const HELD_OUT: HeldOutName[] = ["test", "dev"];

function isGiven(heldOut?: HeldOut): heldOut is HeldOut {
  return heldOut !== undefined && heldOut.size === undefined;
}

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

/** The table with the rows of existing test sets added. */
async function withGivenRows(context: Context, split: Table): Promise<Table> {
  const { database, project, writer, settings } = context;
  const parts = [`FROM ${project.view(split)}`];
  const present = [`SELECT id FROM ${project.view(context.table, { columns: ["id"] })}`];
  for (const name of HELD_OUT) {
    const step = settings[name]?.step;
    if (step === undefined) continue;
    const { table } = context.runOf(step);
    const respelled = holdsPairs(table)
      ? ["source_lang", "target_lang"].map((column) => {
          const [first, second] = matchLanguages(split.languages, table.languages).map((side) =>
            literal(split.languages[side]!),
          );
          return `CASE WHEN ${column} = ${literal(table.languages[0]!)} THEN ${first} ELSE ${second} END AS ${column}`;
        })
      : [];
    parts.push(
      `SELECT * ${columnNamed(table, "split") ? "EXCLUDE (split)" : ""} ${respelled.length > 0 ? `REPLACE (${respelled.join(", ")})` : ""},
       ${literal(name)} AS split FROM ${project.view(table)} WHERE id NOT IN (${present.join(" UNION ALL ")})`,
    );
    present.push(`SELECT id FROM ${project.view(table, { columns: ["id"] })}`);
  }
  if (parts.length === 1) return split;
  return writer.writeTable(
    database,
    "joined",
    `FROM (${parts.join(" UNION ALL BY NAME ")}) ORDER BY position, id`,
    split,
  );
}

async function checkGivenSteps({ settings, table, runOf, database, project }: Context): Promise<void> {
  for (const name of HELD_OUT) {
    const step = settings[name]?.step;
    if (step === undefined) continue;
    const given = runOf(step).table;
    const hasSameLanguages = !holdsPairs(table) || !matchLanguages(table.languages, given.languages).includes(-1);
    if (!hasLineage(given) || textColumns(given).join() !== textColumns(table).join() || !hasSameLanguages) {
      throw new SettingError(
        [name, "step"],
        `"${step}" must hold the same kind of rows as the input, in the same languages.`,
      );
    }
    const [ours, theirs] = [table, given].map((each) => project.view(each, { columns: ["id", "position"] }));
    if (
      await database.value(`SELECT count(*) FROM ${ours} a JOIN ${theirs} b USING (id) WHERE a.position <> b.position`)
    ) {
      throw new SettingError(
        [name, "step"],
        `"${step}" and the input have different rows with the same id. Give its source another "name".`,
      );
    }
  }
}

export const split = defineStep({
  uses: "split",
  summary: "Assigns every row to train, dev or test, so that nothing related is on both sides.",
  description: `Rows stay together when they share a root, a \`group_id\`, a \`keep_together\` column or a side (whatever its
case and punctuation), directly or through other rows. A family too large for dev or test goes to train. Adds \`split\`.

The choice follows from the seed and the ids, not from row order. When data is added, a fraction moves no old row as long as
it stays within 5% of its exact size; a count is exact, and moves only the rows that new ones displace.

| \`dev\` or \`test\` | Meaning |
|---|---|
| \`500\`, \`0.05\` | So many rows, or that share of them. |
| \`{ size: 500, datasets: [ntrex] }\` | Drawn from trusted datasets only. |
| \`{ datasets: [flores] }\` | Every row of these datasets that reaches this step. |
| \`{ step: flores }\` | The rows of another step, whole and untouched by your filters. |

A row that is tied to dev or test and cannot be part of it is rejected as \`overlaps_dev\` or \`overlaps_test\`.

\`balance\` swaps drawn families for others of the same size until the shares match, so adding data then moves more rows.
\`length\` is the length decile. \`edits\` is the operations, edit count and severity that each required step (or the input) realized.

It keeps 4 bytes a row in memory; all else spills to disk.`,
  version: 1,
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
    for (const name of HELD_OUT) {
      const heldOut = settings[name];
      if (isGiven(heldOut)) await settleGiven(context, name, heldOut);
    }
    await findComponents(context);
    for (const [name, size] of sizesToDraw(context, rowCount(table) - unassigned))
      if (size > 0) await settleDrawn(context, name, settings[name] ?? {}, size, balancer);
    const verdicts = `SELECT ${ROW_KEY}, split, reason AS ${REASON}, NULL AS ${DETAIL} FROM _cs_settled`;
    const values = { split: `CASE WHEN verdict.${REASON} IS NULL THEN coalesce(verdict.split, 'train') END` };
    const outcome = await writer.writeVerdicts(database, table, verdicts, { adds, values });
    await database.run("DROP TABLE _cs_settled; DROP TABLE _cs_components; DROP TABLE IF EXISTS _cs_features");
    const whole = await withGivenRows(context, outcome.table);
    const sizes = `SELECT split, count(*) AS rows FROM ${project.view(whole, { columns: ["split"] })} GROUP BY split`;
    for (const { split, rows } of await database.rows<{ split: string; rows: number }>(sizes))
      context.count(split, rows);
    return { table: whole, rejects: outcome.rejects };
  },
});
