/** The columns that every row has, and those that the store keeps for itself. */
import type { TypedColumn } from "../sql/quote.ts";

export const LINEAGE_COLUMNS: readonly TypedColumn[] = [
  { name: "id", type: "VARCHAR" },
  { name: "parent_id", type: "VARCHAR" },
  { name: "root_id", type: "VARCHAR" },
  { name: "dataset", type: "VARCHAR" },
  { name: "upstream_id", type: "VARCHAR" },
  { name: "license", type: "VARCHAR" },
  { name: "position", type: "BIGINT" },
];
export const LINEAGE = LINEAGE_COLUMNS.map(({ name }) => name);
export const PAIR_COLUMNS = ["source_text", "source_lang", "target_text", "target_lang"];
/** The ids of the rows that a row was made from, where there are several, as in a training pair. */
export const MEMBER_IDS = "member_ids";
export const UNKNOWN_LICENSE = "unknown";

/** Columns with this prefix are never shown or exported. */
export const HIDDEN_PREFIX = "_cs_";

/** Where a row is stored: its shard times `SHARD_SPAN`, plus its place in the shard. Key order is row order. */
export const ROW_KEY = "_cs_row";
export const SHARD_SPAN = 2 ** 32;

export interface Column extends TypedColumn {
  /** The kind of step that added it; absent for the user's own columns. */
  by?: string;
  /** It describes the row's own text, so children do not inherit it. */
  describesText?: boolean;
  /** It records how a step made the row, such as its prompt, so the next such step replaces it without a word. */
  isRecord?: boolean;
}

export interface Schema {
  columns: Column[];
  /** Two for pairs; one or none for documents. */
  languages: string[];
}

export function columnNamed<C extends TypedColumn>(schema: { columns: readonly C[] }, name: string): C | undefined {
  // DuckDB ignores case in column names, so we must too.
  const wanted = name.toLowerCase();
  return schema.columns.find((column) => column.name.toLowerCase() === wanted);
}

export function hasLineage(schema: Pick<Schema, "columns">): boolean {
  return LINEAGE.every((name) => columnNamed(schema, name));
}

export function holdsPairs(schema: Schema): boolean {
  return schema.languages.length === 2 && PAIR_COLUMNS.every((name) => columnNamed(schema, name));
}

/** The columns that hold the row's text: two for a pair, one for a document, none for other records. */
export function textColumns(schema: Schema): string[] {
  if (holdsPairs(schema)) return ["source_text", "target_text"];
  return columnNamed(schema, "text")?.type === "VARCHAR" ? ["text"] : [];
}

/** The columns that a child takes from its parent. */
export function inheritedColumns<C extends Column>(columns: readonly C[]): C[] {
  return columns.filter(({ name, describesText }) => !describesText && !name.startsWith(HIDDEN_PREFIX));
}

/** SQL for the id of child `index` of `count`. Numbers are padded alike, so that id order is birth order. */
export function childIdSql(parentId: string, stepLiteral: string, index: string, count: string): string {
  const width = `greatest(3, length((${count} - 1)::VARCHAR))::INTEGER`;
  return `${parentId} || '_' || ${stepLiteral} || '_' || lpad(${index}::VARCHAR, ${width}, '0')`;
}
