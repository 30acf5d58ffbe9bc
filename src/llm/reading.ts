import type { TypedColumn } from "../sql/quote.ts";
import type { Fault, JsonSchema, Reply } from "./chat.ts";

export type Item = { values: Record<string, unknown> } | { fault: Fault };

/** Turns the text of a reply into values. */
export interface ReplyReader {
  columns: TypedColumn[];
  /** A reply may hold any number of items. Otherwise it is one. */
  isList: boolean;
  /** For the provider to enforce. */
  schema?: JsonSchema;
  /** Never empty: a text with nothing in it gives a fault. */
  read(text: string): Item[];
}

export function unparseable(detail: string): Item {
  return { fault: { reason: "unparseable", detail } };
}

export function readReply(reader: ReplyReader, { text = "", fault }: Reply): Item[] {
  if (fault) return [{ fault }];
  return text.trim() === "" ? [unparseable("The reply is empty.")] : reader.read(text);
}

export function gaveNothing(reader: ReplyReader, reply: Reply): boolean {
  return readReply(reader, reply).every((item) => "fault" in item);
}
