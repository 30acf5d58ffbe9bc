/** The web rule sets as rules of the filter. */
import type { Row } from "../../sql/database.ts";
import { columnNamed, type Schema } from "../../store/record.ts";
import { textIn } from "../../store/sides.ts";
import { identifyLanguage } from "../../text/language-id.ts";
import { parseLanguageTag } from "../../text/language-tags.ts";
import { type RuleSet, webRules } from "../../text/web-rules.ts";
import type { Rule } from "./filter-rules.ts";
import { DETECTED_LANGUAGE } from "./language.ts";

/** Gives a document's language, detecting it at most once, and only when asked. */
export function pageLanguage(input: Schema, row: Row): () => string | undefined {
  let language = columnNamed(input, DETECTED_LANGUAGE)?.by ? (row[DETECTED_LANGUAGE] as string | undefined) : undefined;
  return () => {
    language ??= parseLanguageTag(input.languages[0] ?? "")?.language ?? identifyLanguage(textIn(row, "text")) ?? "";
    return language;
  };
}

export function pageRules(sets: RuleSet[], input: Schema): Rule[] {
  return webRules(sets).map(({ name, value, min, max, holdsFor }) => ({
    reason: name,
    measure: name,
    limit: min === undefined || max === undefined ? (min ?? max) : undefined,
    value: ([words]) => value(words!),
    fails: (measured, row) =>
      (measured < (min ?? -Infinity) || measured > (max ?? Infinity)) &&
      (holdsFor?.(pageLanguage(input, row)()) ?? true),
  }));
}
