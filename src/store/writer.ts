/** Writes a run's Parquet parts into its staging folder. */
import { mkdirSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Database } from "../sql/database.ts";
import { identifier, literal, parquetScan } from "../sql/quote.ts";
import { mapConcurrently } from "../util/collections.ts";
import { sha256OfFile, sha256OfJson } from "../util/files.ts";
import { columnNamed, ROW_KEY, type Schema, SHARD_SPAN } from "./record.ts";
import {
  DETAIL,
  KEPT,
  type Layer,
  type LayerColumns,
  layOver,
  type Outcome,
  partName,
  REASON,
  type Table,
  tableView,
  valueColumns,
  wholeTable,
} from "./table.ts";

export interface Part {
  bytes: number;
  sha256: string;
  rows: number;
}

/** What a row costs to process beside its text, in bytes of text. It also bounds the rows of a shard. */
export const ROW_OVERHEAD = 160;

/**
 * How much text shard `index` takes. Shards start small, so that a small corpus still spreads over the threads,
 * and grow, so that a large one has few files. They never depend on the number of threads.
 */
export function shardBytes(index: number): number {
  return 1 << (22 + Math.min(2, index >> 3));
}

export class RunWriter {
  constructor(
    readonly workDir: string,
    /** Relative to `workDir`. */
    readonly dir: string,
    /** Every part written, by file name. */
    readonly parts = new Map<string, Part>(),
  ) {
    mkdirSync(join(workDir, dir), { recursive: true });
  }

  path(fileName: string): string {
    return join(this.workDir, this.dir, fileName);
  }

  async writePart(database: Database, layerName: string, shard: number, query: string): Promise<Part> {
    const fileName = partName(layerName, shard);
    const path = this.path(fileName);
    const rows = await database.run(
      `COPY (${query}) TO ${literal(path)} (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, PARQUET_VERSION v2, DICTIONARY_SIZE_LIMIT 256, WRITE_BLOOM_FILTER false)`,
    );
    const part = { bytes: statSync(path).size, sha256: await sha256OfFile(path), rows };
    this.parts.set(fileName, part);
    return part;
  }

  private partsOf(layerName: string, shards: number): Part[] {
    return Array.from({ length: shards }, (_, shard) => this.parts.get(partName(layerName, shard))!);
  }

  layer(name: string, shards: number): Layer {
    return { dir: this.dir, name, digest: sha256OfJson(this.partsOf(name, shards).map(({ sha256 }) => sha256)) };
  }

  /** The table made of the parts of one layer, with its types as Parquet gives them back. */
  async wholeTable(database: Database, layerName: string, shards: number, schema: Schema): Promise<Table> {
    const stored = await database.describe(`FROM ${parquetScan([this.path(partName(layerName, 0))])}`);
    const columns = schema.columns.map((column) => ({
      ...column,
      type: columnNamed({ columns: stored }, column.name)!.type,
    }));
    const shardRows = this.partsOf(layerName, shards).map(({ rows }) => rows);
    return wholeTable(this.layer(layerName, shards), { ...schema, columns }, shardRows);
  }

  /** Stores the result of a query, in its order. `like` lends its languages, and its notes on same-named columns. */
  async writeTable(database: Database, layerName: string, query: string, like: Schema): Promise<Table> {
    await database.run(`CREATE OR REPLACE TABLE _cs_result AS ${query}`);
    const columns = await database.describe("FROM _cs_result");
    const sizes = columns.map(({ name }) => `coalesce(strlen(${identifier(name)}::VARCHAR), 0)`).join(" + ");
    const blockRows = 16;
    const starts = [0];
    let bytes = 0;
    const blocks = `SELECT rowid // ${blockRows} AS block, sum(${sizes}) FROM _cs_result GROUP BY block ORDER BY block`;
    for await (const batch of database.batches<[number, number]>(blocks)) {
      for (const [block, size] of batch) {
        if (bytes >= shardBytes(starts.length - 1)) {
          starts.push(block * blockRows);
          bytes = 0;
        }
        bytes += size + blockRows * ROW_OVERHEAD;
      }
    }
    // Parquet would round 128-bit integers, which is what SQL's sum() gives, to doubles.
    const values = columns.map(
      ({ name, type }) => `${identifier(name)}${type === "HUGEINT" ? "::DECIMAL(38, 0)" : ""} AS ${identifier(name)}`,
    );
    for (const [shard, start] of starts.entries()) {
      const end = starts[shard + 1] ?? Number.MAX_SAFE_INTEGER;
      await this.writePart(
        database,
        layerName,
        shard,
        `SELECT ${shard * SHARD_SPAN - start} + rowid AS ${ROW_KEY}, ${values.join(", ")}
         FROM _cs_result WHERE rowid >= ${start} AND rowid < ${end}`,
      );
    }
    await database.run("DROP TABLE _cs_result");
    const noted = columns.map((column) => {
      const { by, describesText, isRecord } = columnNamed(like, column.name) ?? {};
      return { ...column, by, describesText, isRecord };
    });
    return this.wholeTable(database, layerName, starts.length, { columns: noted, languages: like.languages });
  }

  /**
   * Lays verdicts over `input`. The query gives `ROW_KEY`, `REASON` (NULL to keep the row), `DETAIL` and the columns
   * named in `columns`. A row that it leaves out is kept unchanged. `values` may give SQL for a column instead,
   * over the query's row as `verdict` and the input's as `input`.
   */
  async writeVerdicts(
    database: Database,
    input: Table,
    query: string,
    columns: LayerColumns & { values?: Record<string, string> } = {},
  ): Promise<Required<Outcome>> {
    // Sorted, so that each shard's lookup skips the rest.
    await database.run(`CREATE OR REPLACE TABLE _cs_verdicts AS SELECT * FROM (${query}) ORDER BY ${ROW_KEY}`);
    const values = valueColumns(input, columns).map(({ name, type }) => {
      const value = columns.values?.[name] ?? `verdict.${identifier(name)}`;
      return `, (${value})::${type} AS ${identifier(name)}`;
    });
    const inputColumns = input.columns
      .map(({ name }) => name)
      .filter((name) => Object.values(columns.values ?? {}).some((sql) => sql.includes(`input.${name}`)));
    const writeShard = (rows: number, shard: number): Promise<Part> => {
      const first = shard * SHARD_SPAN;
      const stored = tableView(this.workDir, input, { shard, keyed: true, columns: inputColumns, withDropped: true });
      return database.withConnection((connection) =>
        this.writePart(
          connection,
          "verdicts",
          shard,
          `SELECT input.${ROW_KEY}, input.${KEPT} AND verdict.${REASON} IS NULL AS ${KEPT},
             verdict.${REASON}::VARCHAR AS ${REASON}, verdict.${DETAIL}::VARCHAR AS ${DETAIL} ${values.join("")}
           FROM ${stored} input LEFT JOIN (FROM _cs_verdicts WHERE ${ROW_KEY} BETWEEN ${first} AND ${first + rows}) verdict
             ON verdict.${ROW_KEY} = input.${ROW_KEY}
           ORDER BY input.${ROW_KEY}`,
        ),
      );
    };
    await database.onOneThread(() => mapConcurrently(input.storedRows, 3, writeShard));
    const rejected = input.shardRows.map(() => 0);
    const perShard = `SELECT ${ROW_KEY} // ${SHARD_SPAN} AS shard, count(${REASON}) AS rows FROM _cs_verdicts GROUP BY shard`;
    for (const { shard, rows } of await database.rows<{ shard: number; rows: number }>(perShard))
      rejected[shard] = rows;
    await database.run("DROP TABLE _cs_verdicts");
    const kept = input.shardRows.map((rows, shard) => rows - rejected[shard]!);
    return layOver(input, this.layer("verdicts", kept.length), columns, { kept, rejected });
  }
}
