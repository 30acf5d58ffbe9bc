/** What ties rows together, so that they must not end up in different splits. */
import { requireColumn } from "../../engine/columns.ts";
import type { TableContext } from "../../engine/step.ts";
import { identifier, literal } from "../../sql/quote.ts";
import { withStagedRows } from "../../sql/transfer.ts";
import { columnNamed, ROW_KEY, type Schema, textColumns } from "../../store/record.ts";
import { RowIndex } from "../../store/row-index.ts";
import type { Table } from "../../store/table.ts";
import { Words } from "../../text/words.ts";
import { DisjointSets } from "../../util/disjoint-sets.ts";

export type SplitContext = TableContext<{ keep_together: string[] }>;

export function sideKeyColumns(input: Schema): string[] {
  return textColumns(input).map((name) => `_cs_key_${name}`);
}

const words = new Words();

/** Equal for texts that differ only in case, spacing or punctuation. An empty text ties nothing. */
export function sideKey(text: unknown): number | null {
  return text ? words.scan(text as string).fingerprint() : null;
}

export function tieColumns({ input, settings }: Pick<SplitContext, "input" | "settings">): string[] {
  const named = settings.keep_together.map((name, index) => requireColumn(input, name, ["keep_together", index]).name);
  return [...new Set(["root_id", ...(columnNamed(input, "group_id") ? ["group_id"] : []), ...named])];
}

/** One relation of `ROW_KEY` and `key` for each kind of tie. Rows with a key in common are tied. */
export function tieRelations(context: SplitContext): Map<string, string> {
  const { project, table } = context;
  const keysOf = (column: string, key: string): string =>
    `SELECT ${ROW_KEY}, ${key} AS key FROM ${project.view(table, { keyed: true, columns: [column] })} WHERE ${identifier(column)}::VARCHAR <> ''`;
  const relations = new Map(tieColumns(context).map((name) => [name, `(${keysOf(name, hashed(name))})`]));
  const sides = sideKeyColumns(table).map((name) => keysOf(name, `${name}::UBIGINT`));
  if (sides.length > 0) relations.set("", `(${sides.join(" UNION ALL ")})`);
  return relations;
}

/** A collision only ties two rows that need not have been. */
function hashed(column: string): string {
  return `md5_number_lower(${identifier(column)}::VARCHAR)`;
}

/** Adds to `_cs_ties`, under the name `split`, the ties of another table's rows, in the terms of `tieRelations`. */
export async function addTiesOf(context: SplitContext, other: Table, condition: string, split: string): Promise<void> {
  const { database, project } = context;
  const rows = `(FROM ${project.view(other)} WHERE ${condition})`;
  const insert = `INSERT INTO _cs_ties SELECT ${literal(split)}, id`;
  for (const name of tieColumns(context).filter((column) => columnNamed(other, column))) {
    await database.run(
      `${insert}, ${literal(name)}, ${hashed(name)} FROM ${rows} WHERE ${identifier(name)}::VARCHAR <> ''`,
    );
  }
  if (textColumns(other).length === 0) return;
  await database.withConnection(async (reader) => {
    const sides = `SELECT id, unnest([${textColumns(other).join(", ")}]) FROM ${rows}`;
    for await (const batch of reader.batches<[string, string | null]>(sides)) {
      const columns = [
        { name: "id", type: "VARCHAR", values: batch.map(([id]) => id) },
        { name: "key", type: "BIGINT", values: batch.map(([, text]) => sideKey(text)) },
      ];
      await withStagedRows(database, batch.length, columns, (staged) =>
        database.run(`${insert}, '', key FROM ${staged} WHERE key IS NOT NULL`),
      );
    }
  });
}

/** Creates `_cs_components`, which links each row to the first of those tied to it. Rows in `_cs_settled` take no part. */
export async function findComponents(context: SplitContext): Promise<void> {
  const { database, table } = context;
  const index = new RowIndex(table);
  const components = new DisjointSets(index.size);
  for (const relation of tieRelations(context).values()) {
    const keys = `(FROM ${relation} ANTI JOIN _cs_settled USING (${ROW_KEY}))`;
    const edges = `SELECT ${ROW_KEY}, first FROM ${keys}
      JOIN (SELECT key, min(${ROW_KEY}) AS first FROM ${keys} GROUP BY key HAVING count(*) > 1) USING (key) WHERE ${ROW_KEY} <> first`;
    for await (const batch of database.batches<[number, number]>(edges)) {
      for (const [row, first] of batch) components.join(index.indexOf(row), index.indexOf(first));
    }
  }
  await index.createLinks(database, "_cs_components", (row) => components.find(row));
}
