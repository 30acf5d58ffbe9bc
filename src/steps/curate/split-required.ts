/** The steps that a row must have output from before it is given a split. */
import type { TableContext } from "../../engine/step.ts";
import { identifier } from "../../sql/quote.ts";
import { isPerturbed, placeSql } from "../../store/candidates.ts";
import { hasLineage, ROW_KEY } from "../../store/record.ts";
import type { Table } from "../../store/table.ts";
import { SettingError } from "../../util/errors.ts";

export type RequiringContext = TableContext<{ require?: string[]; balance?: string[] }>;

/** Each input row's `ROW_KEY`, and its `source`: the unperturbed text that it is, or was made from. */
export function sourcesSql({ project, table }: RequiringContext): string {
  return `(SELECT ${ROW_KEY}, ${placeSql(table).base} AS source FROM ${project.view(table, { keyed: true })})`;
}

/** A step's rows with these columns, once for each `source` that they count for: itself, and what it descends from. */
export function outputsSql({ project }: RequiringContext, table: Table, columns: string[] = []): string {
  const sources = ["id", "parent_id", "root_id", ...(isPerturbed(table) ? ["base_id"] : [])];
  const selected = [`unnest(list_distinct([${sources.join(", ")}])) AS source`, ...columns.map(identifier)];
  return `(SELECT ${selected.join(", ")} FROM ${project.view(table)})`;
}

/** Settles the rows that a required step made nothing from, and returns how many they are. */
export async function settleUnassigned(context: RequiringContext): Promise<number> {
  const { database, settings, runOf } = context;
  let unassigned = 0;
  for (const step of settings.require ?? []) {
    const { table } = runOf(step);
    if (!hasLineage(table)) throw new SettingError(["require"], `"${step}" is a plain table, with no lineage columns.`);
    const lacking = await database.run(
      `INSERT INTO _cs_settled SELECT ${ROW_KEY}, NULL, 'unassigned' FROM ${sourcesSql(context)}
       ANTI JOIN ${outputsSql(context, table)} USING (source) ANTI JOIN _cs_settled USING (${ROW_KEY})`,
    );
    context.count(`no_output_from_${step}`, lacking);
    unassigned += lacking;
  }
  return unassigned;
}
