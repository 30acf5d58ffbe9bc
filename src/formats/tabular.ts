/** CSV and TSV files as records: finds the delimiter and the header, and names the cells. */
import { UserError } from "../util/errors.ts";
import { type CellRow, CellSplitter } from "./delimited.ts";
import type { ByteSource } from "./encoding.ts";
import type { Entries, Entry, Fields } from "./entry.ts";
import { lineBatches } from "./lines.ts";
import { ColumnSums, isBlank, lastTitleLine, MAX_TITLE_ROWS, NO_TEXT, TITLE_ROW, TOTAL_ROW } from "./stray-rows.ts";

export interface TabularOptions {
  format: "csv" | "tsv";
  encoding?: string;
  delimiter?: string;
  quoted?: boolean;
  /** Undefined: a header is looked for. */
  header?: boolean;
  /** Whether these names hold the columns that the caller needs. */
  isHeader(names: string[]): boolean;
  /** How many columns a file may have and still need no header. With any other number, it has one or is refused. */
  plainWidth: number | "any";
  /** A row whose text cells are all empty is a record too, not a reject. */
  keepsTextless?: boolean;
  note(message: string): void;
}

const HEAD_LINES = 200;
const CSV_DELIMITERS = [",", ";", "\t", "|"];

interface Layout {
  delimiter: string;
  width: number;
  /** The share of the first rows that have `width` cells. */
  regularity: number;
  rows: CellRow[];
  known?: CellRow;
}

function filledCells(row: CellRow): number {
  return row.cells.filter((cell) => !isBlank(cell)).length;
}

function tryLayout(head: string[], delimiter: string, quoted: boolean | undefined, options: TabularOptions): Layout {
  const rows = new CellSplitter({ delimiter, quoted }).push(head, true).filter((row) => filledCells(row) > 0);
  // Columns at the end that are empty in every row are only padding.
  const used = Math.max(0, ...rows.map(({ cells }) => cells.findLastIndex((cell) => cell !== "") + 1));
  const tally = new Map<number, number>();
  for (const size of rows.map(({ cells }) => Math.min(cells.length, Math.max(used, options.plainWidth === 1 ? 1 : 2))))
    tally.set(size, (tally.get(size) ?? 0) + 1);
  const [width, times] = [...tally].sort((a, b) => b[1] - a[1] || b[0] - a[0])[0] ?? [1, 0];
  // Only titles, which fill fewer cells than the header does, may stand above it.
  const known = rows.slice(0, MAX_TITLE_ROWS).find((row, index) => {
    const isBelowTitles = rows.slice(0, index).every((above) => filledCells(above) < Math.max(2, filledCells(row)));
    return isBelowTitles && options.isHeader(row.cells.map((cell) => cell.trim()));
  });
  return { delimiter, width, regularity: times / Math.max(1, rows.length), rows, known };
}

function chooseLayout(head: string[], quoted: boolean | undefined, options: TabularOptions): Layout {
  const stated =
    options.delimiter ?? /^sep=(.)$/.exec(head[0] ?? "")?.[1] ?? (options.format === "tsv" ? "\t" : undefined);
  const layouts = (stated ? [stated] : CSV_DELIMITERS).map((delimiter) => tryLayout(head, delimiter, quoted, options));
  const merit = ({ known, width, regularity }: Layout): number => (known ? 2 : 0) + (width > 1 ? regularity : 0);
  return layouts.reduce((best, layout) => (merit(layout) > merit(best) ? layout : best));
}

function findHeader({ known, rows, width }: Layout, file: string, options: TabularOptions): CellRow | undefined {
  if (options.header === false) return undefined;
  const first = rows.find((row) => filledCells(row) >= Math.min(2, width));
  if (known || options.header || !first) return known ?? first;
  if (options.plainWidth === "any") return undefined;
  const readsAsText = first.cells.some((cell) => /[.!?。]$|\S\s+\S+\s+\S+\s+\S/.test(cell.trim()));
  if (width !== options.plainWidth)
    return readsAsText && (options.plainWidth === 2 || options.format === "tsv") ? undefined : first;
  if (options.format === "tsv" || readsAsText) return undefined;
  throw new UserError(
    `${file}: its first row may be a header or data. If it is a header, name the columns with "columns". If not, set "header: false".`,
  );
}

/** Distinct names for a header's cells. A column with no name goes by its number. */
function columnNames(header: string[]): string[] {
  const used = new Set<string>();
  return header.map((cell, index) => {
    const stem = cell.trim() || `column_${index + 1}`;
    let name = stem;
    for (let copy = 2; used.has(name.toLowerCase()); copy++) name = `${stem}_${copy}`;
    used.add(name.toLowerCase());
    return name;
  });
}

/** The places of the text's one or two columns, if the header tells them: those that it cannot do without. */
function textColumns(names: string[], { isHeader, plainWidth, keepsTextless }: TabularOptions): number[] | undefined {
  if (keepsTextless || !isHeader(names)) return undefined;
  const needed = [...names.keys()].filter((column) => !isHeader(names.toSpliced(column, 1)));
  return needed.length === plainWidth ? needed : undefined;
}

/** `unnamed` columns are left out of a row where they are empty, so that padding adds no columns. */
function toEntry({ line, cells, raw, fault }: CellRow, names: string[], unnamed: boolean[]): Entry {
  if (fault) return { line, raw, fault };
  if (cells.every(isBlank)) {
    return { line, raw, fault: { reason: "empty_row", detail: "Every cell is empty.", isBenign: true } };
  }
  if (cells.length !== names.length) {
    const fits =
      cells.length > names.length
        ? cells.slice(names.length).every((cell) => cell === "")
        : unnamed.slice(cells.length).every(Boolean);
    const detail = `The row has ${cells.length} cells where ${names.length} are expected.`;
    if (!fits) return { line, raw, fault: { reason: "wrong_cell_count", detail } };
  }
  const fields: Fields = {};
  names.forEach((name, index) => {
    if (!unnamed[index] || cells[index]) fields[name] = cells[index];
  });
  return { line, fields, raw };
}

/** Every value is text, exactly as written. Without a header, columns are named column_1, column_2 and so on. */
export async function* tabularEntries(file: ByteSource, options: TabularOptions): Entries {
  const batches = lineBatches(file, options.encoding);
  try {
    let head: string[] = [];
    while (head.length < HEAD_LINES) {
      const { done, value } = await batches.next();
      if (done) break;
      head = head.concat(value);
    }
    const sample = head.slice(0, HEAD_LINES).filter((line) => line.trim() !== "");
    // Some programs quote every cell of a TSV file.
    const isAllQuoted = sample.length > 1 && sample.every((line) => /^"[^\t]*"(\t"[^\t]*")+$/.test(line));
    const quoted = options.quoted ?? (options.format === "csv" || isAllQuoted || undefined);
    const layout = chooseLayout(head.slice(0, HEAD_LINES), quoted, options);
    const header = findHeader(layout, file.name, options);
    const names = columnNames(header?.cells ?? new Array(layout.width).fill(""));
    const unnamed = names.map((_, index) => header?.cells[index]?.trim() === "");
    if (header && header !== layout.rows[0])
      options.note(`${file.name}: skipped what stands above the header on line ${header.line}.`);

    const isSpaced =
      header !== undefined &&
      header.cells.length > 1 &&
      header.raw
        .split(layout.delimiter)
        .slice(1)
        .every((cell) => /^ \S/.test(cell)) &&
      !header.raw.startsWith(" ");
    const splitter = new CellSplitter({ delimiter: layout.delimiter, quoted, isSpaced });
    splitter.width = names.length;
    const titleEnd = header || layout.width < 2 ? 0 : lastTitleLine(layout.rows);
    const texts = header && textColumns(names, options);
    const sums = new ColumnSums();
    const entryOf = (row: CellRow): Entry => {
      const { line, raw, cells } = row;
      if (line <= titleEnd) return { line, raw, fault: TITLE_ROW };
      const entry = toEntry(row, names, unnamed);
      if (entry.fault) return entry;
      if (header && sums.isTotal(cells)) return { line, raw, fault: TOTAL_ROW };
      return texts?.every((column) => isBlank(cells[column])) ? { line, raw, fault: NO_TEXT } : entry;
    };
    const entriesOf = (rows: CellRow[]): Entry[] => rows.filter(({ line }) => line > (header?.line ?? 0)).map(entryOf);
    yield entriesOf(splitter.push(head));
    for await (const lines of batches) yield entriesOf(splitter.push(lines));
    yield entriesOf(splitter.push([], true));
  } finally {
    await batches.return(undefined);
  }
}
