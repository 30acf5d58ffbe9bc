/** Puts the chosen candidates together. `_cs_groups` has a row for each row to be made: its split, and its members, best first. */
import { randomDrawSql } from "../../engine/fit.ts";
import { literal } from "../../sql/quote.ts";
import { leaveOut, OPEN } from "./compose-candidates.ts";
import { assertPresent } from "./compose-selection.ts";
import type { ComposeContext, ComposeSettings } from "./compose-settings.ts";

function pairPolicy({ pairs, rows }: ComposeSettings): NonNullable<ComposeSettings["pairs"]> {
  return pairs ?? (rows === "pairwise" ? "all_unequal_layers" : "none");
}

/** Partners are drawn from about this many neighbours, so that fetching their texts takes linear time too. */
const POOL_CANDIDATES = 3000;

/**
 * Each round lines up a pool's candidates by layer, the largest layer first, and pairs each with the one half a line
 * (or one largest layer) further on. That is as many pairs of unequal layers as there can be, from one sort.
 */
function crossSourceSql(context: ComposeContext): string {
  const line = "PARTITION BY round, pool";
  const pools = `greatest(1, count(*) OVER (PARTITION BY dataset, split) // ${POOL_CANDIDATES})`;
  return `WITH cut AS (SELECT id, base_id, digest, dataset, split, layer,
        floor(0.999999 * ${pools} * percent_rank() OVER (PARTITION BY dataset, split ORDER BY position)) AS part FROM ${OPEN}),
    pooled AS (SELECT *, dense_rank() OVER (ORDER BY dataset, split, part) AS pool FROM cut),
    sized AS (SELECT id, base_id, digest, split, layer, pool, round, count(*) OVER (${line}, layer) AS peers
      FROM pooled, range(${context.settings.reuse_limit}) rounds(round)),
    line AS MATERIALIZED (
      SELECT *, row_number() OVER (${line} ORDER BY peers DESC, ${randomDrawSql(context, "round || '/' || layer")},
          ${randomDrawSql(context, "round || '/' || id")}, id) AS place,
        greatest(max(peers) OVER (${line}), (count(*) OVER (${line}) + 1) // 2) AS reach FROM sized)
    SELECT DISTINCT a.split, CASE WHEN a.layer < b.layer THEN [a.id, b.id] ELSE [b.id, a.id] END AS members
    FROM line a JOIN line b ON a.round = b.round AND a.pool = b.pool AND b.place = a.place + a.reach
    WHERE a.base_id <> b.base_id AND a.digest <> b.digest`;
}

function groupsSql(context: ComposeContext): string {
  const withinSource = (condition: string): string =>
    `SELECT a.split, [a.id, b.id] AS members FROM ${OPEN} a JOIN ${OPEN} b ON ${condition} AND a.layer < b.layer`;
  switch (pairPolicy(context.settings)) {
    case "parent_child":
      return withinSource("a.id = b.parent_id");
    case "original_only":
      return withinSource("a.id = b.base_id");
    case "all_unequal_layers":
      return withinSource("a.base_id = b.base_id");
    case "cross_source_unmatched":
      return crossSourceSql(context);
    case "none":
      return context.settings.rows === "grouped"
        ? `SELECT split, list(id ORDER BY layer, id) AS members FROM ${OPEN} GROUP BY base_id, split`
        : `SELECT split, [id] AS members FROM ${OPEN}`;
  }
}

/** Keeps the first groups in a seeded order. One amount for all leaves each split its share. */
async function downsample(context: ComposeContext, sample: NonNullable<ComposeSettings["sample"]>): Promise<void> {
  const quota = (amount: number, rows: string): string =>
    amount >= 1 ? `${amount}` : `round(${amount}::DOUBLE * ${rows})`;
  let isKept = "true";
  if (typeof sample === "number") {
    isKept = `row_number() OVER (ORDER BY (place - 0.5) / supply, split) <= ${quota(sample, "count(*) OVER ()")}`;
  } else {
    await assertPresent(context, "sample", "split", Object.keys(sample));
    for (const [split, amount] of Object.entries(sample))
      isKept += ` AND (split <> ${literal(split)} OR place <= ${quota(amount, "supply")})`;
  }
  const draw = randomDrawSql(context, "'sample/' || array_to_string(members, '/')");
  await context.database.run(
    `CREATE OR REPLACE TABLE _cs_groups AS SELECT split, members FROM (
       SELECT *, ${isKept} AS is_kept FROM (
         SELECT *, row_number() OVER (PARTITION BY split ORDER BY ${draw}, members) AS place, count(*) OVER (PARTITION BY split) AS supply
         FROM _cs_groups)) WHERE is_kept`,
  );
}

export async function formGroups(context: ComposeContext): Promise<void> {
  const { database, settings } = context;
  const isInNoGroup = "id NOT IN (SELECT unnest(members) FROM _cs_groups)";
  await database.run(`CREATE OR REPLACE TABLE _cs_groups AS ${groupsSql(context)}`);
  await leaveOut(context, "unpaired", isInNoGroup);
  if (settings.sample === undefined) return;
  await downsample(context, settings.sample);
  await leaveOut(context, "not_sampled", isInNoGroup);
}
