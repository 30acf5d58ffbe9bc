/** Turns `_cs_groups` into stored rows. Texts are fetched only now, in one join and one sort, both of which can spill. */
import { claimColumns } from "../../engine/columns.ts";
import { randomDrawSql } from "../../engine/fit.ts";
import { identifier, literal } from "../../sql/quote.ts";
import { PERTURB_COLUMNS } from "../../store/candidates.ts";
import { type Column, childIdSql, columnNamed, MEMBER_IDS, ROW_KEY, SHARD_SPAN } from "../../store/record.ts";
import type { Table } from "../../store/table.ts";
import { ROW_OVERHEAD, shardBytes } from "../../store/writer.ts";
import { mapConcurrently } from "../../util/collections.ts";
import type { Candidates } from "./compose-candidates.ts";
import type { ComposeContext } from "./compose-settings.ts";

const LAYER = "composed";
const PLACE = ["layer", "base_id", "perturb_method", "perturb_step"];
const PARENT_PLACE = ["parent_layer", "parent_method", "parent_step"];

/** What a row says of each member: the name of its array, and the column that fills it. */
const PROVENANCE = {
  layers: "layer",
  base_ids: "base_id",
  methods: "perturb_method",
  steps: "perturb_step",
  parent_ids: "parent_id",
  parent_layers: "parent_layer",
  parent_methods: "parent_method",
  parent_steps: "parent_step",
};

/** The columns that a row gets from its members, as aggregates over them. `_cs_rank` is 1 for the best. */
function madeColumns({ settings }: ComposeContext, scores: string[], target?: string): Record<string, string> {
  const order = settings.rows === "grouped" ? "_cs_draw, _cs_rank" : "_cs_rank";
  const aligned = (column: string): string => `list(${identifier(column)} ORDER BY ${order})`;
  const made: Record<string, string> = { [MEMBER_IDS]: aligned("id") };
  if (settings.rows === "binary") return { label: "(min(layer) = 0)::DOUBLE", ...made };
  if (settings.rows === "regression") return { label: `min(${target})`, ...made };
  if (settings.rows === "grouped") {
    const scoreArrays = scores.map((name) => [name.replace(/^score_/, "scores_"), name]);
    for (const [name, column] of [["texts", "text"], ...Object.entries(PROVENANCE), ...scoreArrays])
      made[name!] = aligned(column!);
    return made;
  }
  const facts = { "": "text", _id: "id", _layer: "layer", _method: "perturb_method", _step: "perturb_step" };
  for (const [suffix, column] of [...Object.entries(facts), ...scores.map((name) => [`_${name}`, name])]) {
    for (const [index, side] of ["chosen", "rejected"].entries())
      made[side + suffix] = `any_value(${identifier(column!)}) FILTER (_cs_rank = ${index + 1})`;
  }
  return { ...made, weight: "(max(layer) - min(layer))::DOUBLE" };
}

/** The whole rows of the candidates in `chosen`, with their place, split and scores as `_cs_candidates` has them. */
function wholeRowsSql({ homes, scores }: Candidates, chosen: string, kept: string[], own: string[]): string {
  const settled = [...PLACE, "split", ...scores];
  const rows = homes.map((relation, home) => `SELECT *, ${home} AS _cs_home FROM ${relation}`);
  const columns = [...new Set([...kept, ...settled, ...own])].map(
    (name) => `${settled.includes(name) || own.includes(name) ? "chosen" : "whole"}.${identifier(name)}`,
  );
  return `SELECT ${columns.join(", ")} FROM (${rows.join(" UNION ALL BY NAME ")}) whole
    JOIN ${chosen} chosen ON chosen.id = whole.id AND chosen.home = whole._cs_home`;
}

/** Creates `_cs_members`: the members of each row to be made, with that row's id, shard and key. */
async function numberRows(context: ComposeContext, isSingle: boolean): Promise<void> {
  const siblings = "PARTITION BY members[1]";
  const childId = childIdSql(
    "members[1]",
    literal(context.name),
    `(row_number() OVER (${siblings} ORDER BY members) - 1)`,
    `count(*) OVER (${siblings})`,
  );
  // The first member's size stands in for the others', which are mostly edits of it.
  await context.database.run(
    `CREATE OR REPLACE TABLE _cs_members AS
     WITH named AS (SELECT members, ${isSingle ? "id" : childId} AS row_id, position, len(members) * (bytes + ${ROW_OVERHEAD}) AS bytes
         FROM _cs_groups JOIN _cs_candidates ON id = members[1]),
       placed AS (SELECT *, sum(bytes) OVER (ORDER BY position, row_id ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM named),
       sharded AS (SELECT *, dense_rank() OVER (ORDER BY bytes_before // ${shardBytes(8)}) - 1 AS shard FROM placed),
       keyed AS (SELECT members, row_id, shard * ${SHARD_SPAN} + row_number() OVER (PARTITION BY shard ORDER BY bytes_before) - 1 AS key FROM sharded)
     SELECT key AS ${ROW_KEY}, row_id AS _cs_id, unnest(members) AS id, generate_subscripts(members, 1) AS _cs_rank FROM keyed`,
  );
}

export async function writeRows(context: ComposeContext, candidates: Candidates, target?: string): Promise<Table> {
  const { database, writer, settings, table } = context;
  // A row of one text is that candidate itself. Any other is a child of its best member.
  const isSingle = settings.rows === "regression" || settings.rows === "binary";
  const describesOne = ({ name, describesText }: Column): boolean =>
    describesText || name === "text" || PLACE.includes(name) || candidates.scores.includes(name);
  const always = [...PERTURB_COLUMNS.filter(({ name }) => PLACE.includes(name)), { name: "split", type: "VARCHAR" }];
  const present = [...candidates.columns, ...always.filter(({ name }) => !columnNamed(candidates, name))];
  const inherited = present.filter((column) => isSingle || !describesOne(column));
  const made = madeColumns(context, candidates.scores, target);
  const claimed = claimColumns(
    "compose",
    { ...context, input: { ...table, columns: inherited } },
    Object.keys(made).map((name) => ({ name, type: "" })),
  );
  const passed = inherited.filter(({ name }) => !columnNamed({ columns: claimed }, name));

  await numberRows(context, isSingle);
  const members = `(SELECT *, ${randomDrawSql(context, "_cs_id || '/' || id")} AS _cs_draw FROM _cs_members JOIN _cs_candidates USING (id))`;
  const own = [ROW_KEY, "_cs_id", "_cs_rank", "_cs_draw", ...(isSingle ? [] : PARENT_PLACE)];
  const names = passed.map(({ name }) => name);
  await database.run(
    `CREATE OR REPLACE TABLE _cs_filled AS ${wholeRowsSql(candidates, members, [...names, "text"], own)} ORDER BY ${ROW_KEY}`,
  );

  const lineage: Record<string, string> = { id: "best._cs_id", parent_id: "best.id", license: "made._cs_license" };
  const selected = [
    ...names.map((name) => `${(!isSingle && lineage[name]) || `best.${identifier(name)}`} AS ${identifier(name)}`),
    ...Object.keys(made).map((name) => `made.${identifier(name)}`),
  ];
  const aggregates = Object.entries(made).map(([name, sql]) => `${sql} AS ${identifier(name)}`);
  // Texts of two sources can be under two licences, and the row is then under both.
  const license =
    "CASE WHEN min(license) = max(license) THEN min(license) ELSE min(license) || ' AND ' || max(license) END";
  const shards = await database.value(`SELECT coalesce(max(${ROW_KEY}), 0) // ${SHARD_SPAN} + 1 FROM _cs_members`);
  let done = 0;
  await mapConcurrently([...Array(shards).keys()], context.threads, async (shard) => {
    const rows = `(FROM _cs_filled WHERE ${ROW_KEY} BETWEEN ${shard * SHARD_SPAN} AND ${(shard + 1) * SHARD_SPAN - 1})`;
    const query = `SELECT ${ROW_KEY}, ${selected.join(", ")} FROM ${rows} best
      JOIN (SELECT ${ROW_KEY}, ${license} AS _cs_license, ${aggregates.join(", ")} FROM ${rows} GROUP BY ${ROW_KEY}) made USING (${ROW_KEY})
      WHERE best._cs_rank = 1 ORDER BY ${ROW_KEY}`;
    await database.withConnection((connection) => writer.writePart(connection, LAYER, shard, query));
    context.progress(0, ++done / shards);
  });
  await database.run("DROP TABLE _cs_filled; DROP TABLE _cs_members");
  return writer.wholeTable(database, LAYER, shards, { columns: [...passed, ...claimed], languages: table.languages });
}

/** The candidates that are in no row, each with its reason. */
export function writeRejects({ database, writer, table }: ComposeContext, candidates: Candidates): Promise<Table> {
  const names = candidates.columns.map(({ name }) => name);
  const left = "(SELECT *, reason AS _cs_why FROM _cs_candidates WHERE reason IS NOT NULL)";
  const columns = names.map(
    (name) => `${identifier(name)} AS ${identifier(name.replace(/^(reason|detail)$/i, "input_$1"))}`,
  );
  const query = `SELECT ${columns.join(", ")}, _cs_why AS reason, NULL::VARCHAR AS detail
    FROM (${wholeRowsSql(candidates, left, names, ["_cs_why"])}) ORDER BY position, id`;
  return writer.writeTable(database, "rejects", query, { ...table, columns: candidates.columns });
}
