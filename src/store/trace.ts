/** Follows one row through a project. */
import type { Database, Row } from "../sql/database.ts";
import { jsonObjectOf, literal, literalList } from "../sql/quote.ts";
import { UserError } from "../util/errors.ts";
import type { Project, Run } from "./project.ts";
import { columnNamed, hasLineage, MEMBER_IDS, textColumns } from "./record.ts";
import { PENDING, type Table, visibleColumns } from "./table.ts";

export interface Fate {
  step: string;
  uses: string;
  id: string;
  fate: "kept" | "rejected" | "children" | "pending";
  reason?: string;
  detail?: string;
  /** The step changed the row's text. */
  edited?: boolean;
  row: Row;
}

export interface Trace {
  id: string;
  /** From the original down to the parent. */
  ancestors: string[];
  descendants: string[];
  /** What each step did to the row, its ancestors and its descendants. */
  fates: Fate[];
  /** Rows that were dropped as copies of this one. */
  duplicates: string[];
}

export async function traceRow(database: Database, project: Project, runs: Run[], id: string): Promise<Trace> {
  const traceable = runs.filter(({ table }) => hasLineage(table));
  const tables = traceable.flatMap(({ table, rejects }) =>
    rejects && hasLineage(rejects) ? [table, rejects] : [table],
  );
  const select = async <T>(table: Table, columns: string[], condition: string): Promise<T[]> =>
    database.rows<T>(`FROM ${project.view(table, { columns })} WHERE ${condition}`);

  let root: string | undefined;
  for (const table of tables) {
    root ??= (await select<{ root_id: string }>(table, ["id", "root_id"], `id = ${literal(id)}`))[0]?.root_id;
  }
  if (root === undefined) {
    throw new UserError(`No step has a row with the id ${id}. Find ids with: corpusmith sql "SELECT id FROM <step>"`);
  }
  const parents = new Map<string, string | null>();
  const duplicates: string[] = [];
  for (const table of tables) {
    type Link = { id: string; parent_id: string | null };
    for (const row of await select<Link>(table, ["id", "parent_id", "root_id"], `root_id = ${literal(root)}`)) {
      parents.set(row.id, row.parent_id);
    }
    if (table.verdicts?.show === "rejected" && columnNamed(table, "duplicate_of")) {
      for (const copy of await select<Link>(table, ["id", "duplicate_of"], `duplicate_of = ${literal(id)}`))
        duplicates.push(copy.id);
    }
  }
  const ancestorsOf = (start: string): string[] => {
    const chain: string[] = [];
    for (let next = parents.get(start); next && !chain.includes(next); next = parents.get(next)) chain.unshift(next);
    return chain;
  };
  const ancestors = ancestorsOf(id);
  const descendants = [...parents.keys()].filter((other) => ancestorsOf(other).includes(id));
  // A training pair descends from both its members, though only one is its parent.
  for (const table of tables.filter((each) => columnNamed(each, MEMBER_IDS)?.by)) {
    const isMember = `list_has_any(${MEMBER_IDS}, ${literalList([id, ...descendants])})`;
    for (const row of await select<{ id: string }>(table, ["id", MEMBER_IDS], isMember))
      if (row.id !== id && !descendants.includes(row.id)) descendants.push(row.id);
  }
  const family = literalList([...ancestors, id, ...descendants]);
  const rowsIn = async (table?: Table): Promise<Row[]> => {
    if (!table) return [];
    const json = jsonObjectOf(visibleColumns(table));
    const found = await database.rows<{ json: string }>(
      `SELECT ${json} AS json FROM ${project.view(table)} WHERE id IN (SELECT unnest(${family})) ORDER BY id`,
    );
    return found.map((row) => JSON.parse(row.json) as Row);
  };

  const fates: Fate[] = [];
  for (const { step, uses, table, rejects, inputs } of traceable) {
    const received = fates.filter((fate) => fate.step === inputs[0]?.step && fate.fate === "kept");
    const kept = await rowsIn(table);
    const rejected = await rowsIn(rejects);
    for (const parent of received.filter((fate) => !kept.some((row) => row.id === fate.id))) {
      if ([...kept, ...rejected].some((row) => row.parent_id === parent.id))
        fates.push({ step, uses, id: parent.id, fate: "children", row: parent.row });
    }
    for (const row of kept) {
      const before = received.find((fate) => fate.id === row.id)?.row;
      const edited = before && textColumns(table).some((name) => before[name] !== row[name]);
      fates.push({ step, uses, id: row.id as string, fate: "kept", edited: edited || undefined, row });
    }
    for (const row of rejected) {
      const fate = row.reason === PENDING ? PENDING : "rejected";
      const detail = (row.detail as string | null) ?? undefined;
      fates.push({ step, uses, id: row.id as string, fate, reason: row.reason as string, detail, row });
    }
  }
  return { id, ancestors, descendants, fates, duplicates };
}
