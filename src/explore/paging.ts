/** A page of a step's rows or rejects: searched, filtered and sorted. No part of a request is SQL. */
import * as z from "zod";
import type { Row } from "../sql/database.ts";
import { identifier, isNumeric, literal } from "../sql/quote.ts";
import { pickRows } from "../store/picked-rows.ts";
import { type Column, LINEAGE, ROW_KEY } from "../store/record.ts";
import { rowCount, type Table, visibleColumns } from "../store/table.ts";
import { UserError } from "../util/errors.ts";
import type { Scans } from "./scans.ts";
import { columnOf, type Shelf } from "./shelf.ts";

/** Texts are sorted by so many of their first characters. */
const SORTED_CHARACTERS = 100;
/** Nobody searches these for words. A filter still takes them. */
const UNSEARCHED = [
  ...LINEAGE.filter((name) => name !== "id"),
  "content_hash",
  "group_id",
  "source_lang",
  "target_lang",
];

export const COMPARISONS = ["=", "!=", "<", "<=", ">", ">=", "contains"] as const;
const filter = z.object({ column: z.string(), is: z.enum(COMPARISONS), value: z.string() });
export type Filter = z.infer<typeof filter>;

export const pageRequest = z.object({
  step: z.string(),
  rejected: z.boolean().default(false),
  search: z.string().max(1000).default(""),
  filters: z.array(filter).max(20).default([]),
  sort: z.string().optional(),
  descending: z.boolean().default(false),
  offset: z.int().min(0).default(0),
  limit: z.int().min(0).max(100).default(20),
});

export interface Page {
  rows: Row[];
  /** So far, while `share` is below 1. */
  matched: number;
  share: number;
}

function containsSql({ name }: Column, text: string): string {
  return `regexp_matches(${identifier(name)}::VARCHAR, regexp_escape(${literal(text)}), 'i')`;
}

function filterSql(table: Table, { column: name, is, value }: Filter): string {
  const column = columnOf(table, name);
  const own = identifier(column.name);
  if (is === "contains") return containsSql(column, value);
  const operator = is === "!=" ? "IS DISTINCT FROM" : is;
  if (column.type.endsWith("[]") && (is === "=" || is === "!="))
    return `list_contains(${own}::VARCHAR[], ${literal(value)}) ${operator} true`;
  if (!isNumeric(column)) return `${own}::VARCHAR ${operator} ${literal(value)}`;
  if (/^-?\d{1,38}$/.test(value)) return `${own} ${operator} ${value}`;
  if (value.trim() === "" || !Number.isFinite(Number(value)))
    throw new UserError(`"${column.name}" holds numbers, and "${value}" is not one.`);
  return `${own} ${operator} '${Number(value)}'::DOUBLE`;
}

export async function keysOf({ database }: Shelf, query: string): Promise<number[]> {
  return (await database.rows<{ key: number }>(query)).map(({ key }) => key);
}

export async function rowsAt({ database, project }: Shelf, table: Table, keys: number[]): Promise<Row[]> {
  return (await pickRows(database, project, [{ table, keys }]))[0]!;
}

async function keysInOrder(shelf: Shelf, table: Table, offset: number, limit: number): Promise<number[]> {
  const keys: number[] = [];
  let before = 0;
  for (const [shard, rows] of table.shardRows.entries()) {
    if (keys.length < limit && rows > 0 && before + rows > offset) {
      const view = shelf.project.view(table, { shard, keyed: true, columns: [] });
      const range = `LIMIT ${limit - keys.length} OFFSET ${Math.max(0, offset - before)}`;
      keys.push(...(await keysOf(shelf, `SELECT ${ROW_KEY} AS key FROM ${view} ${range}`)));
    }
    before += rows;
  }
  return keys;
}

export async function pageOf(shelf: Shelf, scans: Scans, request: z.infer<typeof pageRequest>): Promise<Page> {
  const { search, filters, offset, limit } = request;
  const run = shelf.runOf(request.step);
  const table = request.rejected ? run.rejects : run.table;
  if (!table) return { rows: [], matched: 0, share: 1 };
  const sorted = request.sort ? columnOf(table, request.sort) : undefined;
  if (!search && !sorted && filters.length === 0) {
    const keys = await keysInOrder(shelf, table, offset, limit);
    return { rows: await rowsAt(shelf, table, keys), matched: rowCount(table), share: 1 };
  }
  const isSearched = ({ name, type }: Column): boolean => /VARCHAR|JSON/.test(type) && !UNSEARCHED.includes(name);
  const searched = search ? visibleColumns(table).filter(isSearched) : [];
  const conditions = [
    ...filters.map((each) => filterSql(table, each)),
    search ? ["false", ...searched.map((column) => containsSql(column, search))].join(" OR ") : "true",
  ];
  const own = sorted && identifier(sorted.name);
  const { relation, share } = await scans.advance({
    table,
    reads: [...searched, ...filters.map(({ column }) => columnOf(table, column)), ...(sorted ? [sorted] : [])].map(
      ({ name }) => name,
    ),
    condition: conditions.map((each) => `(${each})`).join(" AND "),
    value: sorted?.type === "VARCHAR" ? `left(${own}, ${SORTED_CHARACTERS})` : own,
  });
  const order = `value ${request.descending ? "DESC" : "ASC"} NULLS LAST, key`;
  const keys = await keysOf(shelf, `SELECT key FROM ${relation} ORDER BY ${order} LIMIT ${limit} OFFSET ${offset}`);
  const matched = await shelf.database.value(`SELECT count(*) FROM ${relation}`);
  return { rows: await rowsAt(shelf, table, keys), matched, share };
}
