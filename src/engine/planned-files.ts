/** Files to publish. DuckDB does the writing, so no row crosses into JavaScript. */
import { writeFile } from "node:fs/promises";
import type { Database } from "../sql/database.ts";
import { jsonObjectOf, literal, type TypedColumn } from "../sql/quote.ts";
import type { PlannedFile } from "./publish.ts";

export function linesFile(
  database: Database,
  path: string,
  query: string,
  frame?: { head: string; tail: string },
): PlannedFile {
  const framing = frame ? `, PREFIX ${literal(frame.head)}, SUFFIX ${literal(frame.tail)}` : "";
  const options = `FORMAT csv, HEADER false, QUOTE '', ESCAPE '', NEW_LINE '\\n', USE_TMP_FILE false${framing}`;
  return {
    path,
    write: (to) => database.withConnection((own) => own.run(`COPY (${query}) TO ${literal(to)} (${options})`)),
  };
}

export function textFile(path: string, contents: string): PlannedFile {
  return { path, write: (to) => writeFile(to, contents) };
}

/** JSON allows these inside a string, but some line readers break at them. */
function jsonLine(columns: readonly TypedColumn[]): string {
  const escapes = { "\u0085": "\\u0085", "\u2028": "\\u2028", "\u2029": "\\u2029" };
  return Object.entries(escapes).reduce(
    (inner, [plain, escaped]) => `replace(${inner}, '${plain}', '${escaped}')`,
    jsonObjectOf(columns),
  );
}

export function jsonLinesFile(
  database: Database,
  path: string,
  { relation, columns }: { relation: string; columns: readonly TypedColumn[] },
): PlannedFile {
  return linesFile(database, path, `SELECT ${jsonLine(columns)} FROM ${relation}`);
}

/** A row group is held in memory whole, so `groupRows` should be small where rows are large. */
export function parquetFile(database: Database, path: string, relation: string, groupRows: number): PlannedFile {
  const copy = (to: string): string =>
    `COPY (FROM ${relation}) TO ${literal(to)} (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE ${groupRows}, USE_TMP_FILE false)`;
  return { path, write: (to) => database.withConnection((own) => own.run(copy(to))) };
}
