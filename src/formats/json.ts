/** JSON Lines and JSON files as records, with every number exact. */
import { isLosslessNumber, LosslessNumber, parse as parseLossless } from "lossless-json";
import { isPlainObject } from "../util/collections.ts";
import { UserError } from "../util/errors.ts";
import { type ByteSource, textChunks } from "./encoding.ts";
import { assertRowFits, type Entries, type Entry, MAX_DEPTH } from "./entry.ts";
import { lineBatches } from "./lines.ts";

/** Numbers that JSON.parse would change: long integers lose digits, and 1.0 becomes an integer. */
const FRAGILE_NUMBER = /[:,[]\s*-?(?:\d{16,}|\d+\.0+)\s*[,}\]]/;
/** Python writes these, though JSON has no such values. */
const STRING_OR_NON_FINITE = /"[^"\\]*(?:\\.[^"\\]*)*"|-?Infinity|NaN/g;

function parseNumber(text: string): unknown {
  return /^-?(?:\d{16,}|\d+\.0+)$/.test(text) ? new LosslessNumber(text) : Number(text);
}

function holdsInteger(value: unknown, depth = 0): boolean {
  if (depth > MAX_DEPTH) throw new RangeError("too deep");
  if (typeof value !== "object" || value === null) return Number.isInteger(value);
  // No early exit: the walk also enforces the depth limit.
  return Object.values(value).reduce<boolean>((found, item) => holdsInteger(item, depth + 1) || found, false);
}

function parseExactly(text: string): unknown {
  const value: unknown = JSON.parse(text);
  if (!holdsInteger(value) || !FRAGILE_NUMBER.test(text)) return value;
  return parseLossless(text, undefined, { parseNumber, onDuplicateKey: ({ newValue }) => newValue });
}

export function parseRecord(raw: string, line: number): Entry {
  let value: unknown;
  try {
    value = parseExactly(raw);
  } catch (error) {
    if (error instanceof RangeError) {
      return {
        line,
        raw,
        fault: { reason: "too_deep", detail: `The row nests deeper than the limit of ${MAX_DEPTH} levels.` },
      };
    }
    const finite = /NaN|Infinity/.test(raw)
      ? raw.replace(STRING_OR_NON_FINITE, (match) => (match[0] === '"' ? match : "null"))
      : raw;
    if (finite !== raw) return { ...parseRecord(finite, line), raw };
    // The parser's own message quotes the data.
    return { line, raw, fault: { reason: "invalid_json", detail: "The row is not valid JSON." } };
  }
  if (isPlainObject(value)) return { line, raw, fields: value };
  return { line, raw, fault: { reason: "not_an_object", detail: "The row is JSON, but not an object." } };
}

/** A value that names something, such as an id, as it was written. */
export function asLabel(value: unknown): string | undefined {
  if (value === null || value === undefined || value === "") return undefined;
  if (value instanceof Date) return value.toISOString();
  return typeof value === "object" && !isLosslessNumber(value) ? JSON.stringify(value) : String(value);
}

async function* jsonLinesEntries(file: ByteSource, encoding?: string): Entries {
  let line = 0;
  for await (const lines of lineBatches(file, encoding)) {
    const entries: Entry[] = [];
    for (const raw of lines) {
      line++;
      if (raw.trim() !== "") entries.push(parseRecord(raw, line));
    }
    yield entries;
  }
}

/** Cuts a stream of JSON into the items of its outer array, or into its outer values, without parsing them. */
class ValueCutter {
  private inArray: boolean | undefined;
  private depth = 0;
  private inString = false;
  private escaped = false;
  private line = 1;
  private held = "";
  /** The line on which the value under way began; 0 between values. */
  private began = 0;

  constructor(private readonly name: string) {}

  push(chunk: string): Entry[] {
    const entries: Entry[] = [];
    let start = 0;
    const finish = (end: number): void => {
      entries.push(parseRecord(this.held + chunk.slice(start, end), this.began));
      [this.held, this.began] = ["", 0];
    };
    for (let at = 0; at < chunk.length; at++) {
      const character = chunk[at]!;
      if (character === "\n") {
        this.line++;
        // No JSON string holds a raw line break, so an open one was a mistake.
        this.inString = false;
      }
      if (this.inString) {
        this.inString = this.escaped || character !== '"';
        this.escaped = !this.escaped && character === "\\";
        continue;
      }
      if (character <= " ") continue;
      if (this.depth === 0 && (character === "," || character === "]")) {
        if (this.began) finish(at);
        if (character === "]") this.inArray = false;
        continue;
      }
      if (this.inArray === undefined) {
        this.inArray = character === "[";
        if (this.inArray) continue;
      }
      if (!this.began) [this.began, start] = [this.line, at];
      if (character === '"') this.inString = true;
      else if (character === "{" || character === "[") this.depth++;
      else if ((character === "}" || character === "]") && this.depth > 0 && --this.depth === 0) finish(at + 1);
    }
    if (this.began) this.held += chunk.slice(start);
    assertRowFits(this.held.length, this.name, this.began);
    return entries;
  }

  /** After the last chunk: the line of a value or array that was left open, or 0. */
  get unfinishedLine(): number {
    return this.began || (this.inArray ? this.line : 0);
  }
}

/** The records of `{ "data": [ ... ] }`: an object whose only list holds objects, and which is no record itself. */
function unwrapped(entry: Entry, isRecord: (names: string[]) => boolean): Entry[] {
  const lists = Object.values(entry.fields ?? {}).filter(Array.isArray);
  const [list] = lists;
  if (!list || lists.length > 1 || !list.every(isPlainObject)) return [entry];
  const names = Object.keys(entry.fields!);
  if (isRecord(names) || (list.length === 0 && names.length > 1)) return [entry];
  return list.map((fields) => ({ line: entry.line, fields }));
}

export interface JsonOptions {
  /** Whether an object with these keys is a record, not a wrapper around some. */
  isRecord(names: string[]): boolean;
  encoding?: string;
  isNamedAsLines?: boolean;
}

async function startOf(file: ByteSource, encoding?: string): Promise<string> {
  for await (const chunk of textChunks(file, encoding)) return chunk;
  return "";
}

/** An array of records, one record, records under one key, or JSON Lines. Either kind of file may have the other's name. */
export async function* jsonEntries(file: ByteSource, options: JsonOptions): Entries {
  const { isRecord, encoding, isNamedAsLines } = options;
  const start = await startOf(file, encoding);
  const isLines = isNamedAsLines ? !/^\s*\[\s*\{/.test(start) : /^\s*\{.*\}\r?\n\s*\{/.test(start);
  if (isLines) return yield* jsonLinesEntries(file, encoding);
  const cutter = new ValueCutter(file.name);
  let isObject: boolean | undefined;
  // Only a file's one value can be a wrapper, so a first object waits until it is known to be alone, or not.
  let held: Entry[] = [];
  for await (const chunk of textChunks(file, encoding)) {
    if (chunk.trim() !== "") isObject ??= chunk.trimStart().startsWith("{");
    const entries = held.concat(cutter.push(chunk));
    if (entries.length > 1) isObject = false;
    held = isObject ? entries : [];
    if (!isObject) yield entries;
  }
  if (cutter.unfinishedLine) {
    throw new UserError(
      `${file.name} is not valid JSON: what starts on line ${cutter.unfinishedLine} is never closed. Is the file cut short?`,
    );
  }
  if (held[0]) yield unwrapped(held[0], isRecord);
}
