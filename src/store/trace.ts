/** Follows one row through a project. */
import { isDeepStrictEqual } from "node:util";
import type { Database, Row } from "../sql/database.ts";
import { identifier, literal, literalList } from "../sql/quote.ts";
import { UserError } from "../util/errors.ts";
import { baseScan, pickRows } from "./picked-rows.ts";
import { type Project, type Run, tablesOf } from "./project.ts";
import { columnNamed, hasLineage, LINEAGE, MEMBER_IDS, ROW_KEY, textColumns } from "./record.ts";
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
  /** The columns that the step set or changed, but for the lineage columns. */
  changed: string[];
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

interface Link {
  key: number;
  id: string;
  parent_id: string | null;
}

async function rootOf(database: Database, bases: Iterable<string>, id: string): Promise<string | undefined> {
  let root: string | undefined;
  for (const base of bases)
    root ??= await database.value<string>(`SELECT root_id FROM ${base} WHERE id = ${literal(id)} LIMIT 1`);
  return root;
}

/** `links` has the stored rows of the id's root, and the rows made from those, under each base. */
async function relativesOf(
  database: Database,
  bases: Map<string, Table>,
  id: string,
  root: string,
): Promise<Pick<Trace, "ancestors" | "descendants"> & { links: Map<string, Link[]> }> {
  const linksIn = (base: string, condition: string): Promise<Link[]> =>
    database.rows<Link>(`SELECT ${ROW_KEY} AS key, id, parent_id FROM ${base} WHERE ${condition} ORDER BY 1`);
  const links = new Map<string, Link[]>();
  for (const base of bases.keys()) links.set(base, await linksIn(base, `root_id = ${literal(root)}`));

  const parents = new Map([...links.values()].flat().map((link) => [link.id, link.parent_id]));
  const ancestorsOf = (start: string): string[] => {
    const chain: string[] = [];
    for (let next = parents.get(start); next && !chain.includes(next); next = parents.get(next)) chain.unshift(next);
    return chain;
  };
  const descendants = new Set([...parents.keys()].filter((other) => ancestorsOf(other).includes(id)));
  // A training pair descends from both its members, though only one is its parent.
  for (const [base, table] of bases) {
    if (!columnNamed(table, MEMBER_IDS)?.by) continue;
    const joined = await linksIn(base, `list_has_any(${MEMBER_IDS}, ${literalList([id, ...descendants])})`);
    links.set(base, [...links.get(base)!, ...joined]);
    for (const link of joined) if (link.id !== id) descendants.add(link.id);
  }
  return { ancestors: ancestorsOf(id), descendants: [...descendants], links };
}

async function copiesOf(database: Database, project: Project, tables: Table[], id: string): Promise<string[]> {
  const ids: string[] = [];
  for (const table of tables) {
    if (table.verdicts?.show !== "rejected" || !columnNamed(table, "duplicate_of")) continue;
    const view = project.view(table, { keyed: true, columns: ["duplicate_of"] });
    const keys = await database.value<number[] | null>(
      `SELECT list(${ROW_KEY}) FROM ${view} WHERE duplicate_of = ${literal(id)}`,
    );
    if (!keys) continue;
    const copies = `SELECT id FROM ${baseScan(project, table)} WHERE ${ROW_KEY} IN (${keys.join()}) ORDER BY ${ROW_KEY}`;
    for (const copy of await database.rows<{ id: string }>(copies)) ids.push(copy.id);
  }
  return ids;
}

/** `earlier` is what the step's input did to the same rows. */
function fatesAt({ step, uses, table }: Run, kept: Row[], rejected: Row[], earlier: Fate[] = []): Fate[] {
  const received = new Map<unknown, Row>(earlier.flatMap(({ fate, id, row }) => (fate === "kept" ? [[id, row]] : [])));
  const fateOf = (row: Row): Pick<Fate, "step" | "uses" | "id" | "changed" | "row"> => {
    const before = received.get(row.id) ?? received.get(row.parent_id) ?? {};
    const isChanged = (name: string): boolean => row[name] !== null && !isDeepStrictEqual(row[name], before[name]);
    const changed = Object.keys(row).filter((name) => !LINEAGE.includes(name) && isChanged(name));
    return { step, uses, id: row.id as string, changed, row };
  };
  const keptIds = new Set(kept.map(({ id }) => id));
  const parentIds = new Set([...kept, ...rejected].map(({ parent_id }) => parent_id));
  const replaced = [...received.values()].filter(({ id }) => parentIds.has(id) && !keptIds.has(id));
  return [
    ...replaced.map((row): Fate => ({ ...fateOf(row), fate: "children" })),
    ...kept.map((row): Fate => {
      const own = fateOf(row);
      const edited = received.has(row.id) && textColumns(table).some((name) => own.changed.includes(name));
      return { ...own, fate: "kept", edited: edited || undefined };
    }),
    ...rejected.map(
      (row): Fate => ({
        ...fateOf(row),
        fate: row.reason === PENDING ? PENDING : "rejected",
        reason: row.reason as string,
        detail: (row.detail as string | null) ?? undefined,
      }),
    ),
  ];
}

/** A record that a source could not read has an id among its rejects, but no lineage. */
async function traceUnread(database: Database, project: Project, runs: Run[], id: string): Promise<Trace> {
  for (const run of runs) {
    const { rejects } = run;
    if (!rejects || hasLineage(rejects) || !columnNamed(rejects, "id")) continue;
    const rows = await database.jsonRows(visibleColumns(rejects), `${project.view(rejects)} WHERE id = ${literal(id)}`);
    if (rows.length > 0) return { id, ancestors: [], descendants: [], fates: fatesAt(run, [], rows), duplicates: [] };
  }
  const example = `corpusmith sql 'SELECT id FROM ${identifier(runs[0]?.step ?? "STEP")}'`;
  throw new UserError(`No step has a row with the id ${id}. Find ids with: ${example}`);
}

/** Only the first `followed` descendants get their fates. */
export async function traceRow(
  database: Database,
  project: Project,
  runs: Run[],
  id: string,
  followed = Infinity,
): Promise<Trace> {
  const traceable = runs.filter(({ table }) => hasLineage(table));
  const tables = traceable.flatMap(tablesOf).filter(hasLineage);
  const bases = new Map(tables.map((table) => [baseScan(project, table), table]));
  const root = await rootOf(database, bases.keys(), id);
  if (root === undefined) return traceUnread(database, project, traceable, id);
  const { ancestors, descendants, links } = await relativesOf(database, bases, id, root);
  const family = new Set([...ancestors, id, ...descendants.slice(0, followed)]);
  const picks = tables.map((table) => {
    const own = links.get(baseScan(project, table))!.filter((link) => family.has(link.id));
    return { table, keys: [...new Set(own.map(({ key }) => key))] };
  });
  const picked = await pickRows(database, project, picks);
  const rowsIn = (table?: Table): Row[] => picked[tables.indexOf(table!)] ?? [];
  const byStep = new Map<string | undefined, Fate[]>();
  for (const run of traceable)
    byStep.set(run.step, fatesAt(run, rowsIn(run.table), rowsIn(run.rejects), byStep.get(run.inputs[0]?.step)));
  const fates = [...byStep.values()].flat();
  return { id, ancestors, descendants, fates, duplicates: await copiesOf(database, project, tables, id) };
}
