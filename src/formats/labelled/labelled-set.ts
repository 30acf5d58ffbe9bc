/** Reads a labelled set from its files, and tells which published set it is. */
import { existsSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { isPlainObject, toArray } from "../../util/collections.ts";
import { UserError } from "../../util/errors.ts";
import { decodeText } from "../encoding.ts";
import { findFiles } from "../paths.ts";
import { type Located, RECORD_FILE, recordsOf } from "../records.ts";
import { field, looseName, textOf } from "./fields.ts";
import { type Item, LAYOUTS, type Layout, type LayoutName, layoutOf, type Role } from "./layouts.ts";
import { type TableColumns, tableItems, USUAL_COLUMNS } from "./table.ts";

const JFLEG_FILE = /\.(src|ref\d)$/;

export interface SetOptions {
  format?: LayoutName | "table";
  columns?: TableColumns;
  aspects?: string[];
  where?: Record<string, unknown>;
}

export interface LabelledSet {
  /** The published set that it was recognized as, whatever it was read as. */
  layout?: LayoutName;
  items: Item[];
  records: number;
  /** Items that lack a text or a label. */
  incomplete: number;
}

function correctionFiles(source: string): string[] {
  return [0, 1, 2, 3].map((number) => source.replace(JFLEG_FILE, `.ref${number}`)).filter(existsSync);
}

/** In a folder, only what can hold records. JFLEG's sentences bring their corrections. */
export function labelledFiles(baseDir: string, path: string): string[] {
  const { files, root } = findFiles(baseDir, path);
  // JFLEG comes with a spell-checked copy of its sentences, which has no corrections of its own.
  const sources = files.filter((file) => file.endsWith(".src") && correctionFiles(file).length > 0);
  if (sources.length > 0) return sources.flatMap((source) => [source, ...correctionFiles(source)]);
  return root ? files.filter((file) => RECORD_FILE.test(file)) : files;
}

function jflegRecords(source: string): Located[] {
  const [sentences, ...corrections] = [source, ...correctionFiles(source)].map((file) =>
    decodeText(readFileSync(file), file).trimEnd().split(/\r?\n/),
  );
  if (corrections.some(({ length }) => length !== sentences!.length))
    throw new UserError(`${source} and its corrections do not have the same number of lines.`);
  return sentences!.map((sentence, index) => ({
    fields: { sentence, corrections: corrections.map((lines) => lines[index]) },
    place: `${source}, line ${index + 1}`,
  }));
}

/** CoheSentia is one object, with a record under each number. */
function unkeyed({ fields, place }: Located): Located[] {
  const entries = Object.entries(fields);
  if (!entries.every(([key, value]) => /^\d+$/.test(key) && isPlainObject(value))) return [{ fields, place }];
  return entries.map(([key, value]) => ({ fields: value as Located["fields"], place: `${place}, record ${key}` }));
}

export async function* labelledRecords(files: string[], columns: TableColumns = {}): AsyncGenerator<Located[]> {
  const published = Object.values<Layout>(LAYOUTS).flatMap((layout) => layout.columns.flat());
  const known = new Set([...USUAL_COLUMNS, ...published, ...Object.values(columns).flat()].map(looseName));
  const isRecord = (names: string[]): boolean => names.some((name) => known.has(looseName(name)));
  for (const file of files) {
    if (file.endsWith(".src")) yield jflegRecords(file);
    else if (!JFLEG_FILE.test(file)) for await (const batch of recordsOf(file, isRecord)) yield batch.flatMap(unkeyed);
  }
}

function itemsOf({ fields, place }: Located, found: LayoutName | undefined, options: SetOptions): Item[] {
  const { format = options.columns || !found ? "table" : found, columns = {}, aspects, where = {} } = options;
  try {
    for (const [name, wanted] of Object.entries(where)) {
      const value = field(fields, name);
      if (value === undefined) throw new UserError(`there is no column "${name}", which "where" names.`);
      if (!toArray(wanted).map(String).includes(textOf(value))) return [];
    }
    if (format === "table") return tableItems(fields, { rating: aspects, ...columns });
    const layout: Layout = LAYOUTS[format];
    if (found !== format) throw new UserError(`${format} has the columns ${layout.columns[0]!.join(", ")}.`);
    return layout.items(fields, aspects ?? layout.aspects);
  } catch (error) {
    throw error instanceof UserError ? new UserError(`${place}: ${error.message}`) : error;
  }
}

export async function readLabelledSet(batches: AsyncIterable<Located[]>, options: SetOptions): Promise<LabelledSet> {
  const set: LabelledSet = { items: [], records: 0, incomplete: 0 };
  for await (const batch of batches) {
    for (const record of batch) {
      if (set.records++ === 0) set.layout = layoutOf(record.fields);
      for (const item of itemsOf(record, set.layout, options)) {
        if (item.text && (item.worse || Number.isFinite(item.rating))) set.items.push(item);
        else set.incomplete++;
      }
    }
  }
  return set;
}

/**
 * The role that a published set has, where that can be told: by its size, so that renaming does not change it, or by
 * its files' names. Anything with a part of a final set in it is final.
 */
export function publishedRole({ layout, records }: LabelledSet, files: string[]): Role | undefined {
  if (!layout) return undefined;
  const { parts, role = "final" }: Layout = LAYOUTS[layout];
  if (!parts) return role;
  // One copy of JFLEG has an empty record at the end of each part.
  const hasSize = (size: number): boolean => records === size || records === size + 1;
  const names = files.map((file) => basename(file));
  if (hasSize(parts.final) || hasSize(parts.final + parts.dev) || names.some((name) => /test/i.test(name)))
    return "final";
  return hasSize(parts.dev) || names.every((name) => /train|dev|valid/i.test(name)) ? "external-dev" : undefined;
}
