/** Moves rows between DuckDB and JavaScript a column at a time, which costs a fraction of moving cells. */
import { DOUBLE, DuckDBDataChunk, VARCHAR } from "@duckdb/node-api";
import bindings from "@duckdb/node-bindings";
import { stringify } from "lossless-json";
import type { Database, Row } from "./database.ts";
import { identifier, literal, type TypedColumn } from "./quote.ts";

const CHUNK_ROWS = 2048;
const ORDINARY_KEY = { writable: true, enumerable: true, configurable: true };

/** JSON is the quickest way across for values that it holds exactly. Our own integers, such as row keys, fit a double. */
function travelsAsJson(name: string, type: string): boolean {
  return type === "INTEGER" || type === "BOOLEAN" || (type === "BIGINT" && name.startsWith("_cs_"));
}

/** Gives a text column's values one after another, from its joined bytes and their lengths. */
function stringCutter(joined: Uint8Array | null, lengths: (number | null)[]): (row: number) => string | null {
  const bytes = joined ? Buffer.from(joined.buffer, joined.byteOffset, joined.length) : Buffer.alloc(0);
  let end = 0;
  let previous = "";
  return (row) => {
    const length = lengths[row] ?? null;
    if (length === null) return null;
    const start = end;
    end += length;
    // Short labels, such as language tags, repeat from row to row, and comparing is cheaper than decoding.
    let same = length <= 8 && length === previous.length ? 0 : -1;
    while (
      same >= 0 &&
      same < length &&
      bytes[start + same]! < 0x80 &&
      bytes[start + same] === previous.charCodeAt(same)
    )
      same++;
    if (same !== length) previous = bytes.toString("utf8", start, end);
    return previous;
  };
}

/**
 * Reads a relation that fits in memory, in batches. Rows are made only as they are asked for, so they die young,
 * which costs the garbage collector little. Row order is the scan's; fetch a key where it matters.
 */
export async function fetchBatches(
  database: Database,
  relation: string,
  columns: readonly TypedColumn[],
  size: number,
): Promise<Iterable<Row[]>> {
  const aggregates = columns.map(({ name, type }, index) => {
    const column = identifier(name);
    return type === "VARCHAR"
      ? `encode(string_agg(${column}, '')) AS joined${index}, to_json(list(strlen(${column}))) AS lengths${index}`
      : `${travelsAsJson(name, type) ? `to_json(list(${column}))` : `list(${column})`} AS values${index}`;
  });
  const packed = (await database.rows(`SELECT count(*) AS count, ${aggregates.join(", ")} FROM ${relation}`))[0]!;
  const count = packed.count as number;
  const readers = columns.map(({ type }, index): ((row: number) => unknown) => {
    const list = packed[`values${index}`];
    const values = (typeof list === "string" ? JSON.parse(list) : list) as unknown[];
    if (type === "JSON") return (row) => JSON.parse(values[row] as string);
    if (type !== "VARCHAR") return (row) => values[row];
    return stringCutter(packed[`joined${index}`] as Uint8Array | null, JSON.parse(packed[`lengths${index}`] as string));
  });
  return (function* batches(): Generator<Row[]> {
    for (let start = 0; start < count; start += size) {
      const rows: Row[] = [];
      for (let row = start; row < Math.min(count, start + size); row++) rows.push({});
      columns.forEach(({ name }, index) => {
        const read = readers[index]!;
        if (name === "__proto__") for (const row of rows) Object.defineProperty(row, name, ORDINARY_KEY);
        for (let row = 0; row < rows.length; row++) rows[row]![name] = read(start + row);
      });
      yield rows;
    }
  })();
}

export async function fetchRows(database: Database, relation: string, columns: readonly TypedColumn[]): Promise<Row[]> {
  const [rows = []] = await fetchBatches(database, relation, columns, Number.MAX_SAFE_INTEGER);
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
  if (ArrayBuffer.isView(values)) return "number";
  // Big integers arrive as objects or bigints, and would lose digits as doubles.
  for (let row = 0; row < values.length; row++) {
    const value = values[row];
    if (typeof value === "bigint" || (typeof value === "object" && value !== null)) return "json";
  }
  return "number";
}

/** SQL for a column whose rows are all NULL or all the same text, which then need not cross at all. */
function constantOf(values: ArrayLike<unknown>, rows: number, type: string): string | undefined {
  if (values.length === 0) return "NULL";
  const first = values[0] ?? null;
  if (first !== null && (type !== "VARCHAR" || (first as string).length > 256)) return undefined;
  for (let row = 1; row < rows; row++) if ((values[row] ?? null) !== first) return undefined;
  return first === null ? "NULL" : literal(first as string);
}

function fillVector(vector: bindings.Vector, { values, as }: Carrier, start: number, count: number): void {
  const validity = new Uint8Array(CHUNK_ROWS / 8);
  const numbers = new Float64Array(as === "number" ? count : 0);
  if (values instanceof Float64Array || values instanceof Uint8Array) {
    numbers.set(values.subarray(start, start + count));
    bindings.copy_data_to_vector(vector, 0, numbers.buffer, 0, numbers.byteLength);
    return;
  }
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
  // A table needs a column, even when every column given is constant.
  const carriers: Carrier[] = [{ values: new Uint8Array(rows), as: "number" }];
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
