/**
 * A table is a stack of layers over the same shards. Layer 0 holds whole rows. Each later layer holds, row for row,
 * one step's verdicts and the values that it added or changed. So no step copies text that it did not change,
 * and reading a table is a streaming positional join of the layers that the query needs.
 */
import { join } from "node:path";
import { identifier, parquetScan } from "../sql/quote.ts";
import { sum } from "../util/collections.ts";
import { sha256OfJson } from "../util/files.ts";
import { type Column, columnNamed, HIDDEN_PREFIX, ROW_KEY, type Schema } from "./record.ts";

export interface Layer {
  /** The folder of the run that wrote it, relative to the work folder. */
  dir: string;
  name: string;
  /** Of the contents of all its parts. */
  digest: string;
}

export interface StoredColumn extends Column {
  /** The layers that hold it, oldest first. In all but the first, NULL means unchanged. */
  layers: number[];
  /** Its name in those layers, where that differs. */
  storedAs?: string;
}

export interface Table extends Schema {
  columns: StoredColumn[];
  layers: Layer[];
  /** Rows stored in each shard, dropped ones included. */
  storedRows: number[];
  /** Rows of this table in each shard. */
  shardRows: number[];
  /** The layer whose verdicts say which stored rows belong. Absent when all do. */
  verdicts?: { layer: number; show: "kept" | "rejected" };
}

/** The columns of a verdict layer. `KEPT` is false for rows that this step or an earlier one dropped. */
export const KEPT = "_cs_kept";
export const REASON = "_cs_reason";
export const DETAIL = "_cs_detail";

/** The reason under which a row that still waits for a costly result is listed with the rejects. */
export const PENDING = "pending";

export function partName(layerName: string, shard: number): string {
  return `${layerName}-${String(shard).padStart(5, "0")}.parquet`;
}

export function rowCount(table: Table): number {
  return sum(table.shardRows);
}

export function visibleColumns<C extends Column>(table: { columns: C[] }): C[] {
  return table.columns.filter(({ name }) => !name.startsWith(HIDDEN_PREFIX));
}

/** Equal for tables with equal contents and layout, wherever they are stored. */
export function tableDigest(table: Table): string {
  return sha256OfJson({ ...table, layers: table.layers.map(({ digest }) => digest) });
}

export interface ViewOptions {
  /** Only these columns; the default is all visible ones. */
  columns?: readonly string[];
  /** Adds `ROW_KEY`. */
  keyed?: boolean;
  /** Every stored row, with `KEPT` to say which belong to the table. */
  withDropped?: boolean;
  /** Only this shard. */
  shard?: number;
  /** A relation to read instead of a layer's parts. Those of all layers must hold the same rows, in order. */
  standIn?(layer: Layer): string;
}

export function layerScan(workDir: string, { dir, name }: Layer, shards: Iterable<number>): string {
  return parquetScan([...shards].map((shard) => join(workDir, dir, partName(name, shard))));
}

/** A parenthesized query for a table's rows, in order. */
export function tableView(
  workDir: string,
  table: Table,
  { columns, keyed, shard, withDropped, standIn }: ViewOptions = {},
): string {
  const chosen = columns?.map((name) => columnNamed(table, name)!) ?? visibleColumns(table);
  const keyLayer = table.verdicts?.layer ?? 0;
  const selected = chosen.map(({ name, storedAs, layers }) => {
    const sources = layers.map((layer) => `l${layer}.${identifier(storedAs ?? name)}`).reverse();
    return `${sources.length > 1 ? `coalesce(${sources.join(", ")})` : sources[0]} AS ${identifier(name)}`;
  });
  if (keyed) selected.unshift(`l${keyLayer}.${ROW_KEY}`);

  const shards = shard === undefined ? [...table.storedRows.keys()] : [shard];
  const scans = [...new Set([keyLayer, ...chosen.flatMap(({ layers }) => layers)])].map((index) => {
    const layer = table.layers[index]!;
    return `${standIn?.(layer) ?? layerScan(workDir, layer, shards)} l${index}`;
  });
  const conditions = { kept: `l${keyLayer}.${KEPT}`, rejected: `l${keyLayer}.${REASON} IS NOT NULL` };
  const belongs = table.verdicts ? conditions[table.verdicts.show] : "true";
  if (withDropped) selected.push(`${belongs} AS ${KEPT}`);
  const filter = withDropped ? "" : ` WHERE ${belongs}`;
  return `(SELECT ${selected.join(", ")} FROM ${scans.join(" POSITIONAL JOIN ")}${filter})`;
}

/** A table whose rows are all in one layer. */
export function wholeTable(layer: Layer, schema: Schema, shardRows: number[]): Table {
  const columns = schema.columns.map(({ name, type, by, describesText, isRecord }) => ({
    name,
    type,
    by,
    describesText,
    isRecord,
    layers: [0],
  }));
  return { languages: schema.languages, columns, layers: [layer], storedRows: shardRows, shardRows };
}

/** What a verdict layer holds beside the verdicts. */
export interface LayerColumns {
  /** New columns of kept rows. One with the name of an existing column takes its place. */
  adds?: readonly Column[];
  /** Existing columns that it changes in some rows, never to NULL. */
  edits?: readonly string[];
  /** Columns that only the rejects show. */
  explains?: readonly Column[];
}

export function valueColumns(input: Schema, { adds = [], edits = [], explains = [] }: LayerColumns): Column[] {
  return [...adds, ...edits.map((name) => columnNamed(input, name)!), ...explains];
}

function withColumns(columns: StoredColumn[], added: StoredColumn[]): StoredColumn[] {
  const replaced = columns.map((column) => columnNamed({ columns: added }, column.name) ?? column);
  return [...replaced, ...added.filter((column) => !replaced.includes(column))];
}

export interface Outcome {
  table: Table;
  rejects?: Table;
}

/** The kept and rejected rows that result from laying one step's verdicts over its input. */
export function layOver(
  input: Table,
  layer: Layer,
  { adds = [], edits = [], explains = [] }: LayerColumns,
  counts: { kept: number[]; rejected: number[] },
): Required<Outcome> {
  const index = input.layers.length;
  const here = (column: Column): StoredColumn => ({ ...column, layers: [index] });
  const stack = (columns: StoredColumn[], show: "kept" | "rejected"): Table => ({
    ...input,
    columns,
    layers: [...input.layers, layer],
    shardRows: counts[show],
    verdicts: { layer: index, show },
  });
  const edited = input.columns.map((column) =>
    edits.includes(column.name) ? { ...column, layers: [...column.layers, index] } : column,
  );
  const why: StoredColumn[] = [
    { ...here({ name: "reason", type: "VARCHAR" }), storedAs: REASON },
    { ...here({ name: "detail", type: "VARCHAR" }), storedAs: DETAIL },
    ...explains.map(here),
  ];
  // The user's own "reason" column stays readable beside ours.
  const asReceived = input.columns.map((column) =>
    columnNamed({ columns: why }, column.name)
      ? { ...column, name: `input_${column.name}`, storedAs: column.storedAs ?? column.name }
      : column,
  );
  return {
    table: stack(withColumns(edited, adds.map(here)), "kept"),
    rejects: stack([...withColumns(asReceived, adds.map(here)), ...why], "rejected"),
  };
}

/** The table without its hidden columns, and without the layers that then add nothing. */
export function pruned(table: Table): Table {
  const columns = visibleColumns(table);
  const needed = new Set([0, table.verdicts?.layer, ...columns.flatMap(({ layers }) => layers)]);
  const kept = [...table.layers.keys()].filter((index) => needed.has(index));
  return {
    ...table,
    columns: columns.map((column) => ({ ...column, layers: column.layers.map((index) => kept.indexOf(index)) })),
    layers: kept.map((index) => table.layers[index]!),
    verdicts: table.verdicts && { ...table.verdicts, layer: kept.indexOf(table.verdicts.layer) },
  };
}

/** The same table after the folder `from` was renamed to `to`. */
export function relocated(table: Table, from: string, to: string): Table {
  return { ...table, layers: table.layers.map((layer) => (layer.dir === from ? { ...layer, dir: to } : layer)) };
}
