/** Reads replies with regular expressions. */
import * as z from "zod";
import { bounded } from "../text/bounded-match.ts";
import { pythonPattern } from "../text/python-pattern.ts";
import { messageOf } from "../util/errors.ts";
import { type Item, type ReplyReader, unparseable } from "./reading.ts";

const pattern = z
  .string()
  .min(1)
  .superRefine((source, context) => {
    try {
      pythonPattern(source);
    } catch (error) {
      context.addIssue({ code: "custom", message: messageOf(error) });
    }
  });

export const extractionSettings = z
  .strictObject({
    patterns: z
      .record(z.string(), pattern)
      .refine((patterns) => Object.keys(patterns).length > 0, "expected at least one pattern.")
      .describe("A Python-style regular expression for each new column. Its first group is the value, trimmed."),
    defaults: z
      .record(z.string(), z.union([z.string(), z.number(), z.boolean(), z.null()]))
      .nullish()
      .describe("Values for patterns that do not match. Without one, the reply or item is rejected."),
    item_pattern: pattern.optional().describe("Finds the items of a list. Each becomes a child."),
    extraction_mode: z
      .enum(["single", "list"])
      .optional()
      .describe("The default is `list` if there is an `item_pattern`."),
  })
  .refine(({ extraction_mode, item_pattern }) => extraction_mode !== "list" || item_pattern, {
    path: ["item_pattern"],
    message: "a list needs this key.",
  });
export type Extraction = z.infer<typeof extractionSettings>;

/** With alternatives, the first group may be one that took no part. */
function captured(match: RegExpMatchArray): string {
  for (let group = 1; group < match.length; group++) if (match[group] !== undefined) return match[group]!;
  return match.length > 1 ? "" : match[0];
}

export function patternReader({ patterns, defaults, item_pattern, extraction_mode }: Extraction): ReplyReader {
  const fields = Object.entries(patterns).map(([name, source]) => {
    const pattern = pythonPattern(source);
    return { name, find: bounded(pattern, source, (text) => pattern.exec(text)) };
  });
  const fallbacks = new Map(
    Object.entries(defaults ?? {}).map(([name, value]) => [name, value === null ? null : String(value)]),
  );
  const itemPattern = extraction_mode === "single" || !item_pattern ? undefined : pythonPattern(item_pattern, "g");
  const findItems = itemPattern && bounded(itemPattern, item_pattern!, (text) => [...text.matchAll(itemPattern)]);
  const readItem = (text: string): Item => {
    const values: Record<string, unknown> = fallbacks.size > 0 ? Object.fromEntries(fallbacks) : {};
    for (const { name, find } of fields) {
      const match = find(text);
      if (match) values[name] = captured(match).trim();
      else if (!fallbacks.has(name)) return unparseable(`The pattern for "${name}" does not match.`);
    }
    return { values };
  };
  return {
    columns: [...new Set([...Object.keys(patterns), ...fallbacks.keys()])].map((name) => ({ name, type: "VARCHAR" })),
    isList: itemPattern !== undefined,
    read(text) {
      if (!findItems) return [readItem(text)];
      const items = findItems(text).map((match) => readItem(captured(match)));
      return items.length > 0 ? items : [unparseable("The item pattern does not match.")];
    },
  };
}
