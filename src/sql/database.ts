import {
  type DuckDBConnection,
  type DuckDBDataChunk,
  DuckDBInstance,
  type DuckDBMaterializedResult,
  type DuckDBValueConverter,
  type JS,
  JSDuckDBValueConverter,
} from "@duckdb/node-api";
import { isInteger, isSafeNumber, parse } from "lossless-json";
import { messageOf, UserError } from "../util/errors.ts";
import { jsonObjectOf, type TypedColumn } from "./quote.ts";

export type Row = Record<string, unknown>;

export interface DatabaseOptions {
  threads: number;
  memoryBytes: number;
  /** Where work that outgrows `memoryBytes` goes. */
  spillDir: string;
}

/** A query that DuckDB refused. `message` is safe to log; `fullMessage` may quote data. */
export class QueryError extends UserError {
  override name = "QueryError";
  constructor(readonly fullMessage: string) {
    super(QueryError.withoutData(fullMessage));
  }

  /** The message without its excerpt of the SQL, for a query that we wrapped around what the user wrote. */
  get summary(): string {
    return this.message.split("\n\nLINE")[0]!;
  }

  get missingTable(): string | undefined {
    return /^Catalog Error: Table with name "?(.*?)"? does not exist/.exec(this.message)?.[1];
  }

  private static withoutData(message: string): string {
    if (message.startsWith("Out of Memory")) {
      return `${message.split("\n")[0]}. Raise "memory" at the top of the config, for example "memory: 8GB".`;
    }
    return /^(Conversion|Invalid Input|Out of Range|Constraint) Error/.test(message)
      ? message
          .split("\nLINE ")[0]!
          .replace(/["'].*["']/s, "(a value)")
          .trim()
      : message;
  }
}

/** JavaScript values, with integers as numbers wherever that is exact. */
const toValue: DuckDBValueConverter<JS> = (value, type, converter) => {
  if (typeof value === "bigint" && Number.isSafeInteger(Number(value))) return Number(value);
  return JSDuckDBValueConverter(value, type, converter);
};

function valuesOf(chunk: DuckDBDataChunk): unknown[][] {
  const rows = chunk.convertRows(toValue);
  chunk.reset();
  return rows;
}

function refused(error: unknown): never {
  throw new QueryError(messageOf(error));
}

/** One connection to an in-memory DuckDB. It runs one statement at a time; `withConnection` gives another. */
export class Database {
  private constructor(
    private readonly instance: DuckDBInstance,
    readonly connection: DuckDBConnection,
  ) {}

  static async open({ threads, memoryBytes, spillDir }: DatabaseOptions): Promise<Database> {
    const instance = await DuckDBInstance.create(":memory:", {
      threads: String(threads),
      memory_limit: `${Math.round(memoryBytes)}B`,
      temp_directory: spillDir,
      autoinstall_known_extensions: "false",
      // The cache would keep a copy of every part read, and could outlive a part that is rewritten.
      enable_external_file_cache: "false",
    });
    return new Database(instance, await instance.connect());
  }

  async withConnection<T>(work: (database: Database) => Promise<T>): Promise<T> {
    const connection = await this.instance.connect();
    try {
      return await work(new Database(this.instance, connection));
    } finally {
      connection.closeSync();
    }
  }

  /**
   * Runs `work` with each statement on one thread. That makes sums and the order of groups the same every time. It is also
   * quicker while other cores are busy, since a thread that waits for another's share of a statement spins.
   */
  async onOneThread<T>(work: () => Promise<T>): Promise<T> {
    const threads = await this.value("SELECT current_setting('threads')");
    if (threads === 1) return work();
    await this.run("SET threads = 1");
    try {
      return await work();
    } finally {
      await this.run(`SET threads = ${threads}`);
    }
  }

  private async withResult<T>(sql: string, read: (result: DuckDBMaterializedResult) => T | Promise<T>): Promise<T> {
    const result = await this.connection.run(sql).catch(refused);
    try {
      return await read(result);
    } finally {
      // The garbage collector cannot see how much a result holds, and would be in no hurry.
      result.closeSync();
    }
  }

  /** Runs a statement, and returns how many rows it wrote. */
  run(sql: string): Promise<number> {
    return this.withResult(sql, (result) => result.rowsChanged);
  }

  rows<T = Row>(sql: string): Promise<T[]> {
    return this.withResult(sql, async (result) => {
      const names = result.deduplicatedColumnNames();
      const rows: Row[] = [];
      for await (const chunk of result) {
        for (const values of valuesOf(chunk))
          rows.push(Object.fromEntries(names.map((name, index) => [name, values[index]])));
      }
      return rows as T[];
    });
  }

  /** Rows as JSON has them, dates as text included. An integer that a number cannot hold is a bigint. */
  async jsonRows(columns: readonly TypedColumn[], from: string): Promise<Row[]> {
    const exact = (text: string): number | bigint =>
      isInteger(text) && !isSafeNumber(text) ? BigInt(text) : Number(text);
    const found = await this.rows<{ json: string }>(`SELECT ${jsonObjectOf(columns)} AS json FROM ${from}`);
    return found.map(({ json }) => parse(json, null, exact) as Row);
  }

  /** The first column of the first row. */
  async value<T = number>(sql: string): Promise<T> {
    return Object.values((await this.rows(sql))[0] ?? {})[0] as T;
  }

  /** Streams a result of any size, as batches of rows, each row an array. */
  async *batches<T extends unknown[] = unknown[]>(sql: string): AsyncGenerator<T[]> {
    for await (const chunk of this.chunks(sql)) yield valuesOf(chunk) as T[];
  }

  /** The same with DuckDB's own values, for a caller that must keep every type exact. */
  async *chunks(sql: string): AsyncGenerator<DuckDBDataChunk> {
    const result = await this.connection.stream(sql).catch(refused);
    try {
      yield* result;
    } catch (error) {
      refused(error);
    } finally {
      result.closeSync();
    }
  }

  async describe(sql: string): Promise<TypedColumn[]> {
    return this.rows<TypedColumn>(`SELECT column_name AS name, column_type AS type FROM (DESCRIBE ${sql})`);
  }

  close(): void {
    this.connection.closeSync();
    this.instance.closeSync();
  }
}
