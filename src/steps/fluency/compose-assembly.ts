/**
 * Fetches the texts of planned rows, and stores the rows. One join and sort of them all would outgrow DuckDB's memory,
 * so the members are copied out of each input shard in turn, and each output shard is then made from its own.
 */
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { randomDrawSql } from "../../engine/fit.ts";
import { identifier, literal, parquetScan } from "../../sql/quote.ts";
import { type Column, columnNamed, ROW_KEY, SHARD_SPAN } from "../../store/record.ts";
import type { Table } from "../../store/table.ts";
import { ROW_OVERHEAD, shardBytes } from "../../store/writer.ts";
import { mapConcurrently } from "../../util/collections.ts";
import type { Candidates } from "./compose-candidates.ts";
import type { ComposeContext } from "./compose-settings.ts";

const PIECE_BYTES = shardBytes(8);

export interface Assembly {
  layer: string;
  /** A query for each row's `row_id` and `members`, best first. */
  groups: string;
  /** The columns that members bring from their own rows. */
  stored: string[];
  /** Those that they bring from `_cs_candidates`, as SQL by name. These win over the stored ones. */
  settled: Record<string, string>;
  columns: Column[];
  /** SQL for `columns` and `ROW_KEY`, over a table `members`, where each has its row's `ROW_KEY` and `_cs_id`, a `_cs_rank` from 1 and a `_cs_draw`. */
  query: string;
}

/** SQL for the piece, from 0, that a row falls in when rows are cut by their `bytes`. */
function pieceSql(window: string): string {
  return `(sum(bytes) OVER (${window} ROWS UNBOUNDED PRECEDING) - bytes) // ${PIECE_BYTES}`;
}

/** Creates `_cs_members`, in the order in which they are fetched. */
async function placeMembers(context: ComposeContext, { groups, settled }: Assembly): Promise<void> {
  const columns = Object.entries(settled).map(([name, sql]) => `${sql} AS ${identifier(name)}`);
  await context.database.run(
    `CREATE OR REPLACE TABLE _cs_members AS
     WITH members AS (SELECT row_id, unnest(members) AS id, generate_subscripts(members, 1) AS _cs_rank FROM (${groups})),
       sized AS (SELECT row_id, arg_min(position, _cs_rank) AS position, sum(bytes + ${ROW_OVERHEAD}) AS bytes
         FROM members JOIN _cs_candidates USING (id) GROUP BY row_id),
       cut AS (SELECT row_id, position, ${pieceSql("ORDER BY position, row_id")} AS piece FROM sized),
       keyed AS (SELECT row_id, (dense_rank() OVER (ORDER BY piece) - 1) * ${SHARD_SPAN}
         + row_number() OVER (PARTITION BY piece ORDER BY position, row_id) - 1 AS ${ROW_KEY} FROM cut)
     SELECT ${ROW_KEY}, row_id AS _cs_id, _cs_rank, ${randomDrawSql(context, "row_id || '/' || id")} AS _cs_draw, ${columns.join(", ")},
       home AS _cs_home, stored AS _cs_stored, ${pieceSql(`PARTITION BY home, stored // ${SHARD_SPAN} ORDER BY stored, ${ROW_KEY}`)} AS _cs_piece
     FROM members JOIN keyed USING (row_id) JOIN _cs_candidates USING (id) ORDER BY home, stored`,
  );
}

/** Copies the members, with their texts, to files in `folder`. Returns a relation of them for each output shard. */
async function scatterMembers(
  { database, project, threads }: ComposeContext,
  { homes }: Candidates,
  { stored, settled }: Assembly,
  folder: string,
): Promise<(shard: number) => string> {
  const filled = (home: number, shard: number, condition: string): string => {
    const table = homes[home]!;
    const columns = stored.filter((name) => columnNamed(table, name) && !(name in settled));
    return `SELECT member.*, ${columns.map((name) => `whole.${identifier(name)}`).join(", ")}
      FROM (FROM _cs_members WHERE ${condition}) member
      JOIN ${project.view(table, { shard, keyed: true, columns })} whole ON whole.${ROW_KEY} = member._cs_stored`;
  };
  const pieces = await database.rows<{ home: number; shard: number; piece: number }>(
    `SELECT DISTINCT _cs_home AS home, _cs_stored // ${SHARD_SPAN} AS shard, _cs_piece AS piece FROM _cs_members ORDER BY ALL`,
  );
  const files: string[][] = [];
  await mapConcurrently(pieces, threads, async ({ home, shard, piece }, index) => {
    const inShard = `_cs_stored BETWEEN ${shard * SHARD_SPAN} AND ${(shard + 1) * SHARD_SPAN - 1}`;
    const rows = filled(home, shard, `_cs_home = ${home} AND ${inShard} AND _cs_piece = ${piece}`);
    const to = join(folder, `${index}`);
    await database.withConnection((own) =>
      own.run(
        `COPY (SELECT *, ${ROW_KEY} // ${SHARD_SPAN} AS _cs_shard FROM (${rows})) TO ${literal(to)}
         (FORMAT parquet, PARTITION_BY (_cs_shard), COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 16, WRITE_BLOOM_FILTER false)`,
      ),
    );
    for (const part of readdirSync(to)) {
      const target = Number(part.split("=")[1]);
      files[target] = [...(files[target] ?? []), ...readdirSync(join(to, part)).map((name) => join(to, part, name))];
    }
  });
  // Every shard must have every column, whichever inputs its members are from.
  const none = homes.map((_, home) => filled(home, 0, "false")).join(" UNION ALL BY NAME ");
  await database.run(`CREATE OR REPLACE TABLE _cs_none AS ${none}`);
  return (shard) =>
    files[shard]
      ? `(FROM _cs_none UNION ALL BY NAME FROM ${parquetScan(files[shard], ", union_by_name = true")})`
      : "(FROM _cs_none)";
}

export async function assemble(context: ComposeContext, candidates: Candidates, assembly: Assembly): Promise<Table> {
  const { database, writer, table, threads } = context;
  const { layer, columns } = assembly;
  const scratch = writer.path("members");
  rmSync(scratch, { recursive: true, force: true });
  mkdirSync(scratch);
  await placeMembers(context, assembly);
  const membersOf = await scatterMembers(context, candidates, assembly, scratch);
  const shards = await database.value(`SELECT coalesce(max(${ROW_KEY}), 0) // ${SHARD_SPAN} + 1 FROM _cs_members`);
  await mapConcurrently([...Array(shards).keys()], threads, (shard) =>
    database.withConnection((own) =>
      writer.writePart(own, layer, shard, `WITH members AS ${membersOf(shard)} ${assembly.query} ORDER BY ${ROW_KEY}`),
    ),
  );
  await database.run("DROP TABLE _cs_none; DROP TABLE _cs_members");
  return writer.wholeTable(database, layer, shards, { columns, languages: table.languages });
}
