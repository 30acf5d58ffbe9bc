/** Moves rows between DuckDB and JavaScript a column at a time, which costs a fraction of moving cells. */
import { DOUBLE, DuckDBDataChunk, VARCHAR } from "@duckdb/node-api";
import bindings from "@duckdb/node-bindings";
import { stringify } from "lossless-json";
import type { Database, Row } from "./database.ts";
import { identifier, literal, type TypedColumn } from "./quote.ts";

const CHUNK_ROWS = 2048;

function cutStrings(joined: Uint8Array | null, lengths: (number | null)[]): (string | null)[] {
  const bytes = joined ? Buffer.from(joined.buffer, joined.byteOffset, joined.length) : Buffer.alloc(0);
  let end = 0;
  return lengths.map((length) => {
    if (length === null) return null;
    end += length;
    return bytes.toString("utf8", end - length, end);
  });
}

/** Reads a relation that fits in memory. Row order is the scan's; fetch a key where it matters. */
export async function fetchRows(database: Database, relation: string, columns: readonly TypedColumn[]): Promise<Row[]> {
  const aggregates = columns.map(({ name, type }, index) => {
    const column = identifier(name);
    return type === "VARCHAR"
      ? `encode(string_agg(${column}, '')) AS joined${index}, to_json(list(strlen(${column}))) AS lengths${index}`
      : `list(${column}) AS values${index}`;
  });
  const [packed] = await database.rows(`SELECT count(*) AS count, ${aggregates.join(", ")} FROM ${relation}`);
  const rows = Array.from({ length: packed!.count as number }, (): Row => ({}));
  if (rows.length === 0) return rows;
  columns.forEach(({ name, type }, index) => {
    let values = packed![`values${index}`] as unknown[];
    if (type === "VARCHAR") {
      values = cutStrings(
        packed![`joined${index}`] as Uint8Array | null,
        JSON.parse(packed![`lengths${index}`] as string),
      );
    } else if (type === "JSON") {
      values = values.map((text) => JSON.parse(text as string));
    }
    for (let row = 0; row < rows.length; row++) rows[row]![name] = values[row];
  });
  return rows;
}

export interface ColumnValues extends TypedColumn {
  /** One a row; holes, undefined and null are all NULL. */
  values: ArrayLike<unknown>;
}

interface Carrier {
  values: ArrayLike<unknown>;
  as: "text" | "number" | "json";
}

const NUMERIC_TYPES = new Set(["BOOLEAN", "INTEGER", "BIGINT", "DOUBLE"]);

function carrierFor({ type, values }: ColumnValues): Carrier["as"] {
  if (type === "VARCHAR") return "text";
  if (!NUMERIC_TYPES.has(type)) return "json";
  // Big integers arrive as objects or bigints, and would lose digits as doubles.
  const exact = Array.prototype.every.call(
    values,
    (value) => value == null || typeof value === "number" || typeof value === "boolean",
  );
  return exact ? "number" : "json";
}

/** SQL for a column whose rows are all NULL or all the same text, which then need not cross at all. */
function constantOf(values: ArrayLike<unknown>, rows: number, type: string): string | undefined {
  const first = values[0] ?? null;
  if (first !== null && (type !== "VARCHAR" || (first as string).length > 256)) return undefined;
  for (let row = 1; row < rows; row++) if ((values[row] ?? null) !== first) return undefined;
  return first === null ? "NULL" : literal(first as string);
}

function fillVector(vector: bindings.Vector, { values, as }: Carrier, start: number, count: number): void {
  const validity = new Uint8Array(CHUNK_ROWS / 8);
  const numbers = new Float64Array(as === "number" ? count : 0);
  for (let index = 0; index < count; index++) {
    const value = values[start + index];
    if (value == null) continue;
    validity[index >> 3]! |= 1 << (index & 7);
    if (as === "number") numbers[index] = Number(value);
    else bindings.vector_assign_string_element(vector, index, as === "text" ? (value as string) : stringify(value)!);
  }
  if (as === "number") bindings.copy_data_to_vector(vector, 0, numbers.buffer, 0, numbers.byteLength);
  bindings.vector_ensure_validity_writable(vector);
  bindings.copy_data_to_vector_validity(vector, 0, validity.buffer, 0, validity.byteLength);
}

let stagedTables = 0;

/**
 * Hands columns to DuckDB, and calls `use` with a relation that holds them in order, plus `_cs_index` from 0.
 * The relation lasts for the call.
 */
export async function withStagedRows<T>(
  database: Database,
  rows: number,
  columns: readonly ColumnValues[],
  use: (relation: string) => Promise<T>,
): Promise<T> {
  const carriers: Carrier[] = [{ values: [], as: "number" }];
  const selected = columns.map((column) => {
    let source = constantOf(column.values, rows, column.type);
    if (source === undefined) {
      const as = carrierFor(column);
      source = `c${carriers.push({ values: column.values, as }) - 1}${as === "json" ? "::JSON" : ""}`;
    }
    return `${source}::${column.type} AS ${identifier(column.name)}`;
  });
  const table = `_cs_staged_${stagedTables++}`;
  const types = carriers.map(({ as }) => (as === "number" ? DOUBLE : VARCHAR));
  await database.run(`CREATE TABLE ${table} (${types.map((type, index) => `c${index} ${type}`).join(", ")})`);
  try {
    const appender = await database.connection.createAppender(table);
    for (let start = 0; start < rows; start += CHUNK_ROWS) {
      const count = Math.min(CHUNK_ROWS, rows - start);
      const chunk = DuckDBDataChunk.create(types, count);
      carriers.forEach((carrier, index) => {
        fillVector(bindings.data_chunk_get_vector(chunk.chunk, index), carrier, start, count);
      });
      appender.appendDataChunk(chunk);
      // Frees the copied text now; the collector cannot see how much a chunk holds.
      chunk.reset();
    }
    appender.closeSync();
    return await use(`(SELECT ${["rowid AS _cs_index", ...selected].join(", ")} FROM ${table})`);
  } finally {
    await database.run(`DROP TABLE ${table}`);
  }
}
