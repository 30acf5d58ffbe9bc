import * as z from "zod";
import { claimColumns } from "../../engine/columns.ts";
import { defineStep, type TableContext } from "../../engine/step.ts";
import { withStagedRows } from "../../sql/transfer.ts";
import { type Column, holdsPairs, PAIR_COLUMNS, ROW_KEY } from "../../store/record.ts";
import { sidesReader } from "../../store/sides.ts";
import { DETAIL, REASON, rowCount } from "../../store/table.ts";
import { learnPairModel, MIN_PAIRS_TO_LEARN } from "../../text/alignment/learn-pair-model.ts";
import { judgeRows } from "../../text/alignment/noise.ts";
import { PairModel, type StoredPairModel } from "../../text/alignment/pair-model.ts";
import { MAX_SHIFT } from "../../text/alignment/shifts.ts";
import { termsOf } from "../../text/alignment/terms.ts";
import { SettingError } from "../../util/errors.ts";
import { formatCount, plural } from "../../util/units.ts";
import { type ShiftedRun, StretchReader, shiftedRowsIn } from "./align-shifts.ts";

export const settings = z.strictObject({
  min_score: z
    .number()
    .min(0)
    .max(1)
    .default(0.5)
    .describe("Pairs whose `score_align` is lower are rejected. With 0, it only scores."),
  shifted: z
    .enum(["reject", "repair"])
    .default("reject")
    .describe("What to do with a row whose translation is in a row nearby."),
});
type Context = TableContext<z.infer<typeof settings>, StoredPairModel>;

const SAMPLE_PAIRS = 40_000;
const SCORE_COLUMNS = ["_cs_unrelated", "_cs_partial"];
/** Runs are examined in pieces of this many rows, which bounds the text in memory. */
const STRETCH_ROWS = 10_000;
/** Rows either side of a run that are examined with it, since its edges are only roughly known. */
const MARGIN_ROWS = 2 * MAX_SHIFT;
const MAX_REPORTED_RUNS = 1000;
/** A pair that scores lower is called misaligned, even if its lengths also suggest a cut. */
const CLEARLY_UNRELATED = -4;

interface ScoredRows {
  keys: Float64Array;
  unrelated: Float32Array;
  partial: Float32Array;
  /** Each stretch of rows from one dataset. */
  datasets: { name: string; from: number; to: number }[];
}

async function loadScores({ database, project, table }: Context): Promise<ScoredRows> {
  const count = rowCount(table);
  const scored: ScoredRows = {
    keys: new Float64Array(count),
    unrelated: new Float32Array(count),
    partial: new Float32Array(count),
    datasets: [],
  };
  const view = project.view(table, { keyed: true, columns: [...SCORE_COLUMNS, "dataset"] });
  let row = 0;
  for await (const batch of database.batches<[number, number, number, string]>(
    `SELECT ${ROW_KEY}::DOUBLE, * EXCLUDE (${ROW_KEY}) FROM ${view}`,
  )) {
    for (const [key, unrelated, partial, name] of batch) {
      scored.keys[row] = key;
      scored.unrelated[row] = unrelated;
      scored.partial[row] = partial;
      if (scored.datasets.at(-1)?.name !== name) scored.datasets.push({ name, from: row, to: row });
      scored.datasets.at(-1)!.to = ++row;
    }
  }
  return scored;
}

/** Datasets too small to have a noise level of their own are judged together with their small neighbours. */
function judgedTogether(datasets: ScoredRows["datasets"]): ScoredRows["datasets"] {
  const joined: ScoredRows["datasets"] = [];
  for (const dataset of datasets) {
    const last = joined.at(-1);
    const isSmall = ({ from, to }: typeof dataset): boolean => to - from < MIN_PAIRS_TO_LEARN;
    if (last && isSmall(dataset) && (isSmall(last) || last.name === ""))
      Object.assign(last, { name: "", to: dataset.to });
    else joined.push({ ...dataset });
  }
  return joined;
}

/** Fills `_cs_shifted` with the rows of these runs that are shifted, and returns their runs. */
async function examineRuns(
  context: Context,
  { keys, datasets }: ScoredRows,
  suspects: [number, number][],
): Promise<ShiftedRun[]> {
  const { database } = context;
  await database.run(
    `CREATE OR REPLACE TABLE _cs_shifted (${ROW_KEY} BIGINT, shift INTEGER, partner VARCHAR, text VARCHAR, chance DOUBLE)`,
  );
  const runs: ShiftedRun[] = [];
  if (suspects.length === 0) return runs;
  const model = new PairModel(context.fitted);
  const reader = new StretchReader(context);
  let examined = 0;
  for (const [runStart, runEnd] of suspects) {
    for (const dataset of datasets.filter(({ from, to }) => from < runEnd && to > runStart)) {
      const end = Math.min(dataset.to, runEnd + MARGIN_ROWS);
      for (let start = Math.max(dataset.from, runStart - MARGIN_ROWS, examined); start < end; start += STRETCH_ROWS) {
        examined = Math.min(end, start + STRETCH_ROWS);
        const shifted = shiftedRowsIn(
          context,
          model,
          dataset.name,
          await reader.between(keys[start]!, keys[examined - 1]!),
          runs,
        );
        const columns = [
          { name: ROW_KEY, type: "BIGINT", values: shifted.map(({ key }) => key) },
          { name: "shift", type: "INTEGER", values: shifted.map(({ offset }) => offset) },
          { name: "partner", type: "VARCHAR", values: shifted.map(({ partner }) => partner?.id) },
          { name: "text", type: "VARCHAR", values: shifted.map(({ partner }) => partner?.text) },
          { name: "chance", type: "DOUBLE", values: shifted.map(({ partner }) => partner?.chance) },
        ];
        await withStagedRows(database, shifted.length, columns, (staged) =>
          database.run(`INSERT INTO _cs_shifted SELECT * EXCLUDE (_cs_index) FROM ${staged}`),
        );
      }
    }
  }
  return runs;
}

function reportRuns({ note, finding, settings }: Context, runs: ShiftedRun[]): void {
  finding("shifted_runs", runs.slice(0, MAX_REPORTED_RUNS));
  for (const { dataset, first_position, last_position, offset } of runs.slice(0, 5)) {
    const where = `${plural(Math.abs(offset), "row")} ${offset > 0 ? "down" : "up"}`;
    note(
      `${dataset}: from position ${formatCount(first_position)} to ${formatCount(last_position)}, each source's translation is ${where}.`,
    );
  }
  if (runs.length > 5) note(`${plural(runs.length - 5, "more run")} in the report.`);
  if (runs.length > 0 && settings.shifted === "reject") {
    note(
      'To mend shifted rows, set "shifted: repair". Rows that an earlier step rejected cannot lend their translations.',
    );
  }
}

export const align = defineStep({
  uses: "align",
  summary: "Rejects pairs whose sides do not translate each other. It needs no download and no labels.",
  description: `It learns word correspondences from a sample of the corpus itself, and weighs them with length, numbers, names
and punctuation. Each pair is scored by a lexicon that never saw it, or a copy of it. The weights are fitted against the corpus's
own pairs, re-paired or cut short. It then estimates how noisy each dataset is, so a clean one loses almost nothing, and lets rows
in a bad run count against their neighbours.

Adds \`score_align\`, the chance that the pair is aligned. The reasons are \`misaligned\`, \`partial_translation\` and \`shifted\`.
The report's \`shifted_runs\` gives each run of rows whose translations are up to ${MAX_SHIFT} rows away. With
\`shifted: repair\`, such a row takes the right target, and \`target_from\` names the row that it came from.
Put \`align\` before \`filter\` to repair the most, since a row that was rejected earlier cannot lend its target.

With fewer than ${MIN_PAIRS_TO_LEARN} pairs it uses only the surface evidence, and says so. It keeps 24 bytes a row in memory.`,
  version: 1,
  shape: "table",
  settings,
  rows: {
    columns({ input }) {
      if (!holdsPairs(input))
        throw new SettingError([], "it needs pairs, and its input holds none. Give the read step two languages.");
      return { reads: [...PAIR_COLUMNS, "position"], adds: SCORE_COLUMNS.map((name) => ({ name, type: "DOUBLE" })) };
    },
    fit: {
      rows: () => SAMPLE_PAIRS,
      learn(sample, { input, note, finding }): StoredPairModel {
        const sidesOf = sidesReader(input);
        const model = learnPairModel(sample.map((row) => ({ texts: sidesOf(row), position: row.position as number })));
        finding("learned_from_pairs", model.learnedFrom);
        if (model.learnedFrom === 0) {
          note(
            "The corpus is too small to learn word correspondences from, so only surface evidence was used: length, numbers, names and punctuation.",
          );
        }
        return model;
      },
    },
    start({ input }, fitted) {
      const model = new PairModel(fitted);
      const sidesOf = sidesReader(input);
      return (rows) =>
        rows.map((row) => {
          const [first, second] = sidesOf(row);
          const { unrelated, partial } = model.score(termsOf(first!), termsOf(second!));
          return { numbers: [unrelated, partial] };
        });
    },
  },
  async run(context: Context) {
    const { database, writer, table, settings } = context;
    const repairs = settings.shifted === "repair";
    const added: Column[] = [
      { name: "score_align", type: "DOUBLE", describesText: true },
      ...(repairs ? [{ name: "target_from", type: "VARCHAR" }] : []),
    ];
    const adds = claimColumns("align", context, added);
    const scored = await loadScores(context);
    const chances = new Float32Array(scored.keys.length);
    const judged = judgedTogether(scored.datasets).map(({ name, from, to }) => ({
      name,
      ...judgeRows(scored, from, to, chances),
    }));
    context.finding(
      "noise",
      judged.slice(0, 100).map(({ name, noise }) => ({
        dataset: name || "(small ones)",
        share: Number((noise.unrelated + noise.partial).toFixed(3)),
      })),
    );
    reportRuns(
      context,
      await examineRuns(
        context,
        scored,
        judged.flatMap(({ runs }) => runs),
      ),
    );

    const columns = [
      { name: ROW_KEY, type: "BIGINT", values: scored.keys },
      { name: "own", type: "DOUBLE", values: chances },
      {
        name: "is_partial",
        type: "BOOLEAN",
        values: Uint8Array.from(scored.partial, (partial, row) =>
          Number(scored.unrelated[row]! > Math.max(CLEARLY_UNRELATED, partial)),
        ),
      },
    ];
    const least = `${settings.min_score}::DOUBLE`;
    const outcome = await withStagedRows(database, chances.length, columns, (staged) =>
      writer.writeVerdicts(
        database,
        table,
        `SELECT ${ROW_KEY}, round(CASE WHEN is_repaired THEN chance ELSE own END, 6) AS score_align,
           CASE WHEN is_repaired THEN text END AS target_text, CASE WHEN is_repaired THEN partner END AS target_from,
           CASE WHEN score_align >= ${least} THEN NULL WHEN shift IS NOT NULL THEN 'shifted'
             WHEN is_partial THEN 'partial_translation' ELSE 'misaligned' END AS ${REASON},
           CASE WHEN ${REASON} = 'shifted' THEN format('Its translation is at position {:+d} from here.', shift) END AS ${DETAIL}
         FROM (SELECT *, coalesce(${repairs} AND chance >= greatest(own, 0.5), false) AS is_repaired FROM ${staged} LEFT JOIN _cs_shifted USING (${ROW_KEY}))`,
        { adds, edits: repairs ? ["target_text"] : [] },
      ),
    );
    await database.run("DROP TABLE _cs_shifted");
    if (repairs)
      context.count(
        "repaired",
        await database.value(
          `SELECT count(target_from) FROM ${context.project.view(outcome.table, { columns: ["target_from"] })}`,
        ),
      );
    return outcome;
  },
});
