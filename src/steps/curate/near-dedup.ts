import * as z from "zod";
import { claimColumns, requireTaggedText } from "../../engine/columns.ts";
import { defineStep, type StepContext, type TableContext } from "../../engine/step.ts";
import { holdsPairs, ROW_KEY, type Schema } from "../../store/record.ts";
import { RowIndex } from "../../store/row-index.ts";
import { sidesReader } from "../../store/sides.ts";
import { bandingFor, MinHasher, maxSketchDistance, Shingles } from "../../text/minhash.ts";
import { rejectCopies } from "./copies.ts";
import { verifyCandidates } from "./near-dedup-verify.ts";

export const settings = z.strictObject({
  threshold: z
    .number()
    .min(0.3)
    .max(1)
    .default(0.8)
    .describe("The Jaccard similarity of word n-grams at which two texts match."),
  ngram: z.int().min(1).max(20).optional().describe("Words in an n-gram. Default: 2 for pairs, 3 for documents."),
  drop: z.boolean().default(true).describe("With `false`, near-duplicates stay, and only share a `group_id`."),
  max_shared: z
    .int()
    .min(2)
    .default(50)
    .describe("A side that more pairs than this share is boilerplate, and joins no groups."),
});
type Settings = z.infer<typeof settings>;

function ngramOf({ settings, input }: StepContext<Settings>): number {
  return settings.ngram ?? (holdsPairs(input) ? 2 : 3);
}

/** For each side, its key columns: one for its exact wording, one for each band, and last its sketch. */
function keyColumns(input: Schema, threshold: number): string[][] {
  const { bands } = bandingFor(threshold);
  return (holdsPairs(input) ? [0, 1] : [0]).map((side) =>
    Array.from({ length: bands + 2 }, (_, band) => `_cs_key_${side}_${band}`),
  );
}

/**
 * Fills `_cs_candidates` with rows that share a key. A row is compared with the first and the previous row of each
 * bucket, not with all of it, so the work stays linear however large a bucket is.
 */
async function findCandidates({ database, project, table, settings, progress }: TableContext<Settings>): Promise<void> {
  await database.run(
    "CREATE OR REPLACE TABLE _cs_found (later BIGINT, earlier BIGINT, side TINYINT, is_crowd BOOLEAN)",
  );
  const columns = keyColumns(table, settings.threshold);
  for (const [side, names] of columns.entries()) {
    const [keys, sketch] = [names.slice(0, -1), names.at(-1)!];
    for (const [band, key] of keys.entries()) {
      const scan = (columns: string[]): string => project.view(table, { keyed: true, columns });
      await database.run(
        `INSERT INTO _cs_found SELECT DISTINCT later, other.row, ${side}, size > ${settings.max_shared} FROM (
           SELECT ${ROW_KEY} AS later, ${sketch} AS sketch, size, unnest([first_value(own) OVER bucket, lag(own) OVER bucket]) AS other
           FROM (SELECT *, {row: ${ROW_KEY}, sketch: ${sketch}} AS own FROM ${scan([key, sketch])}
             JOIN (SELECT ${key}, count(*) AS size FROM ${scan([key])} GROUP BY 1 HAVING size > 1) USING (${key}))
           WINDOW bucket AS (PARTITION BY ${key} ORDER BY ${ROW_KEY}))
         WHERE other.row < later AND bit_count(xor(sketch, other.sketch)) <= ${maxSketchDistance(settings.threshold)}`,
      );
      progress(0, (side * keys.length + band + 1) / (2 * columns.flat().length));
    }
  }
  await database.run(
    `CREATE OR REPLACE TABLE _cs_candidates AS
     SELECT later, earlier, bit_or(CASE WHEN is_crowd THEN 0 ELSE 1 << side END)::INTEGER AS joinable
     FROM _cs_found GROUP BY ALL ORDER BY later, earlier;
     DROP TABLE _cs_found`,
  );
}

export const nearDedup = defineStep({
  uses: "near-dedup",
  summary: "Drops near-duplicates, and groups the rows that must stay in one split.",
  description: `MinHash proposes candidates, and each is checked against the texts before it counts. Case and punctuation are
ignored, and scripts without spaces are measured in letters. A pair is a near-duplicate when both sides match. The first row
seen stays; a reject has the reason \`near_duplicate\`, and names that row in \`duplicate_of\`. Matches do not chain without
end: at the default threshold, a dropped row always has a similarity of at least 0.6 to the row that stays.

Adds \`group_id\`, the id of the group's first row. Pairs that match on either side share a group.
It keeps 20 bytes a row in memory; all else spills to disk.`,
  version: 1,
  shape: "table",
  settings,
  rows: {
    columns: ({ input, settings }) => ({
      reads: requireTaggedText(input),
      adds: keyColumns(input, settings.threshold)
        .flat()
        .map((name) => ({ name, type: "BIGINT" })),
    }),
    start(context) {
      const { input, settings, seed } = context;
      const shingles = new Shingles(ngramOf(context));
      const hasher = new MinHasher(bandingFor(settings.threshold), seed);
      const sidesOf = sidesReader(input);
      return (rows) =>
        rows.map((row) => {
          const numbers: number[] = [];
          for (const text of sidesOf(row)) {
            numbers.push(shingles.of(text).words.fingerprint());
            hasher.sign(shingles, numbers);
          }
          return { numbers };
        });
    },
  },
  async run(context) {
    const { database, project, table } = context;
    const [column] = claimColumns("near-dedup", context, [{ name: "group_id", type: "VARCHAR" }]);
    const index = new RowIndex(table);
    await findCandidates(context);
    const { survivors, groups } = await verifyCandidates(context, index, {
      ...context.settings,
      ngram: ngramOf(context),
    });
    await index.createLinks(database, "_cs_links", (row) => survivors[row]!);
    await index.createLinks(database, "_cs_groups", (row) => groups.find(row));
    const query = `SELECT member.${ROW_KEY}, id AS group_id FROM _cs_groups member
      JOIN ${project.view(table, { keyed: true, columns: ["id"] })} first ON first.${ROW_KEY} = member.target`;
    const outcome = await rejectCopies(context, {
      links: "_cs_links",
      reason: "near_duplicate",
      also: { column: column!, query, otherwise: "input.id" },
    });
    await database.run("DROP TABLE _cs_groups");
    return outcome;
  },
});
