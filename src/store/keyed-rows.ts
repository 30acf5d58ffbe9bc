import type { Database, Row } from "../sql/database.ts";
import type { TypedColumn } from "../sql/quote.ts";
import { fetchRows } from "../sql/transfer.ts";
import { ROW_KEY } from "./record.ts";

/** The rows of a keyed view that fits in memory, in row order, each with its `ROW_KEY`. */
export async function fetchInOrder(database: Database, view: string, columns: readonly TypedColumn[]): Promise<Row[]> {
  const rows = await fetchRows(database, view, [{ name: ROW_KEY, type: "BIGINT" }, ...columns]);
  return rows.sort((a, b) => (a[ROW_KEY] as number) - (b[ROW_KEY] as number));
}
