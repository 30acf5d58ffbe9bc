import type { TableContext } from "../../engine/step.ts";
import { identifier, literal } from "../../sql/quote.ts";
import { columnNamed, holdsPairs } from "../../store/record.ts";
import type { Table } from "../../store/table.ts";

const MAX_SPLITS = 20;
const SPLIT_ORDER = ["train", "dev", "test"];

/** The parts into which a column divides a table: a name for each, and the condition that selects it. */
export async function partsBy(
  { database, project }: TableContext<unknown>,
  table: Table,
  column: string,
  whole: string,
  blank = "unassigned",
): Promise<[string, string][]> {
  if (!columnNamed(table, column)) return [[whole, "true"]];
  const value = `coalesce(${identifier(column)}::VARCHAR, '')`;
  const found = await database.rows<{ name: string }>(
    `SELECT DISTINCT ${value} AS name FROM ${project.view(table, { columns: [column] })} ORDER BY 1`,
  );
  const names = found.map(({ name }) => name);
  if (names.length === 0 || (column === "split" && names.length > MAX_SPLITS)) return [[whole, "true"]];
  const rank = (name: string): number => (SPLIT_ORDER.indexOf(name) + 4) % 4;
  return names.sort((a, b) => rank(a) - rank(b)).map((name) => [name || blank, `${value} = ${literal(name)}`]);
}

export function pairSuffix(table: Table, direction = table.languages): string {
  return holdsPairs(table) ? `_${direction.join("-")}` : "";
}
