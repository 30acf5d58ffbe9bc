import { UserError } from "../util/errors.ts";

export type Fields = Record<string, unknown>;

export interface Fault {
  /** A short label to count by. */
  reason: string;
  /** The cause, in words that quote no data. */
  detail: string;
  /** The row is well formed, but not wanted, so it says nothing about the health of its file. */
  isBenign?: boolean;
}

/** What every reader yields, in batches: a record, or the reason why a stretch of the file is not one. */
export interface Entry {
  /** Where it starts, from 1. */
  line: number;
  fields?: Fields;
  fault?: Fault;
  raw?: string;
}

export type Entries = AsyncIterable<Entry[]>;

/** The longest row, in characters. It is far above any real sentence or document. */
export const MAX_ROW_CHARACTERS = 64_000_000;

/** How deep JSON and XML may nest. */
export const MAX_DEPTH = 200;

export function assertRowFits(length: number, file: string, line: number): void {
  if (length > MAX_ROW_CHARACTERS) {
    throw new UserError(
      `${file}, line ${line}: a row is longer than the limit of ${MAX_ROW_CHARACTERS / 1e6} million characters.`,
    );
  }
}

export function countLineBreaks(text: string, from: number, to: number): number {
  let count = 0;
  for (let at = from; at < to; at++) if (text.charCodeAt(at) === 10) count++;
  return count;
}

export const INVALID_ENCODING: Fault = {
  reason: "invalid_encoding",
  detail: 'The row holds bytes that are not valid UTF-8. If the file has another encoding, name it with "encoding".',
};

/** The property in which our own TMX files carry a row's other columns, as JSON. */
export const TMX_RECORD_PROPERTY = "x-corpusmith";
