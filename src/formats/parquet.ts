import { type Database, QueryError } from "../sql/database.ts";
import { identifier, parquetScan, type TypedColumn } from "../sql/quote.ts";
import { fetchRows } from "../sql/transfer.ts";
import { UserError } from "../util/errors.ts";
import type { Entry } from "./entry.ts";

/** The number of a row in its file, from 1. */
export const PARQUET_LINE = "_cs_line";

/** A Parquet file, read by ranges of rows. Columns that are not fetched never leave DuckDB, so they keep their types. */
export class ParquetFile {
  private constructor(
    private readonly path: string,
    private readonly name: string,
    readonly columns: TypedColumn[],
    readonly rows: number,
    /** Uncompressed, on average. */
    readonly rowBytes: number,
  ) {}

  static async open(database: Database, path: string, name: string): Promise<ParquetFile> {
    return ParquetFile.explaining(name, async () => {
      const scan = parquetScan([path]);
      const columns = await database.describe(`FROM ${scan}`);
      const sizes = columns.map((column) => `coalesce(strlen(${identifier(column.name)}::VARCHAR), 0)`).join(" + ");
      const rowBytes = await database.value<number | null>(`SELECT avg(${sizes}) FROM (FROM ${scan} LIMIT 256)`);
      return new ParquetFile(path, name, columns, await database.value(`SELECT count(*) FROM ${scan}`), rowBytes || 1);
    });
  }

  private static async explaining<T>(name: string, work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      throw error instanceof QueryError
        ? new UserError(`${name} is not a readable Parquet file: ${error.message}`)
        : error;
    }
  }

  /** A relation of `count` rows from row `start` (from 0), with `PARQUET_LINE`. */
  range(start: number, count: number): string {
    const columns = this.columns.map(({ name }) => identifier(name)).join(", ");
    return `(SELECT file_row_number + 1 AS ${PARQUET_LINE}, ${columns} FROM ${parquetScan([this.path])}
      WHERE file_row_number >= ${start} AND file_row_number < ${start + count})`;
  }

  async entries(database: Database, range: string, names: readonly string[]): Promise<Entry[]> {
    const columns = [
      { name: PARQUET_LINE, type: "BIGINT" },
      ...this.columns.filter(({ name }) => names.includes(name)),
    ];
    const rows = await ParquetFile.explaining(this.name, () => fetchRows(database, range, columns));
    return rows
      .map(({ [PARQUET_LINE]: line, ...fields }) => ({ line: line as number, fields }))
      .sort((a, b) => a.line - b.line);
  }
}
