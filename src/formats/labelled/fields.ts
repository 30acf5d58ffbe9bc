/** Reading a labelled record's values, however its file spells and types them. */
import { isLosslessNumber } from "lossless-json";
import { mean } from "../../util/agreement.ts";
import { UserError } from "../../util/errors.ts";
import type { Fields } from "../entry.ts";

const NO_VALUE = /^(|na|n\/a|#n\/a|nan|null|none|-)$/i;

/** So that InputSentence1 and input_sentence_1 are one name. */
export const looseName = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, "");

/** The value under the first of the names that is there. A name may be a path, as in "scores.fluency". */
export function field(record: unknown, ...names: string[]): unknown {
  if (typeof record !== "object" || record === null) return undefined;
  for (const name of names) {
    const key = name in record ? name : Object.keys(record).find((each) => looseName(each) === looseName(name));
    const [outer, ...inner] = name.split(".");
    const nested = (): unknown => (inner.length > 0 ? field(field(record, outer!), inner.join(".")) : undefined);
    const value = key === undefined ? nested() : (record as Fields)[key];
    if (value !== undefined) return value;
  }
  return undefined;
}

export function textOf(value: unknown): string {
  return String(value ?? "")
    .replace(/\r\n?/g, "\n")
    .trim();
}

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** NaN where there is none. A list, as of several raters, gives its mean. */
export function numberOf(value: unknown): number {
  if (Array.isArray(value)) return mean(value.map(numberOf).filter(Number.isFinite));
  if (typeof value === "number" || typeof value === "boolean" || isLosslessNumber(value)) return Number(value);
  const text = textOf(value);
  if (NO_VALUE.test(text)) return Number.NaN;
  // As a spreadsheet or pandas writes a boolean.
  if (/^(true|false)$/i.test(text)) return Number(text.toLowerCase() === "true");
  const number = Number(text.replace(/^(-?\d+),(\d+)$/, "$1.$2"));
  if (Number.isNaN(number)) throw new UserError("a rating or a score is not a number.");
  return number;
}
