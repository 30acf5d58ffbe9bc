import type { TableContext } from "../../engine/step.ts";
import { identifier } from "../../sql/quote.ts";
import { withStagedRows } from "../../sql/transfer.ts";
import type { Table } from "../../store/table.ts";

/** Stores records as a plain table. `types` has its columns, in order. */
export function writeRecords(
  { database, writer }: Pick<TableContext<unknown>, "database" | "writer">,
  layer: string,
  types: Record<string, string>,
  records: readonly object[],
): Promise<Table> {
  const columns = Object.entries(types).map(([name, type]) => {
    const values = records.map((record) => (record as Record<string, unknown>)[name]);
    return { name, type, values: values.map((value) => (Number.isNaN(value) ? null : value)) };
  });
  const names = Object.keys(types).map(identifier).join(", ");
  return withStagedRows(database, records.length, columns, (relation) =>
    writer.writeTable(database, layer, `SELECT ${names} FROM ${relation} ORDER BY _cs_index`, {
      columns: [],
      languages: [],
    }),
  );
}
