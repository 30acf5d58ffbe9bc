/** Compares answers. Each strategy reduces one to a form in which answers that agree are equal. */

export const STRATEGIES = ["exact_match", "case_insensitive", "numeric"] as const;
export type Strategy = (typeof STRATEGIES)[number];

const DIGITS = String.raw`(?:\d{1,3}(?:[,\u202f\u00a0]\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+`;
/** A hyphen after a word or a number is no minus sign. */
const NUMBER = new RegExp(
  String.raw`((?<![\p{L}\d)])[-\u2212]\p{Sc}?)?(?:(\d+) (?=\d+/\d))?(${DIGITS})(e[-+]?\d+)?(?: ?/ ?(${DIGITS}))?`,
  "giu",
);
/** Before a word, `####` is a heading. */
const MARKER = /\\boxed\{|####(?![#* ]*[a-z])|^\s*A:|\banswer\b(?: is|\W{0,3}:)/gim;

/** The number that a text gives as its answer: the first after the last mark such as `####` or "answer is", or else the last. */
export function numericAnswer(text: string): string | undefined {
  const plain = text
    .trim()
    .replace(/\\[dt]?frac\{(\d+)\}\{(\d+)\}/g, " $1/$2")
    .replace(/\{,\}|,\\!|(?<=\d)\\,(?=\d{3})/g, ",")
    // Alone, and with other than three digits after it, a comma is a decimal point.
    .replace(/^(-?\d+),(\d{1,2}|\d{4,})$/, "$1.$2")
    .replace(/(?<=[-\u2212]) (?=\d+\/)/, "");
  const marker = [...plain.matchAll(MARKER)].at(-1);
  // "The answer is 9 * 2 = 18" gives 18.
  const stated =
    marker &&
    plain
      .slice(marker.index + marker[0].length)
      .trimStart()
      .split(marker[0].endsWith("{") ? "}" : /\n|\.\s/, 1)[0]!
      .replace(/^.*=/, "");
  const found = [...(stated ?? "").matchAll(NUMBER)][0] ?? [...plain.matchAll(NUMBER)].at(-1);
  if (!found) return undefined;
  const [, minus, whole = "0", digits, exponent = "", divisor] = found;
  const bare = (number: string): string => number.replace(/[^\d.]/g, "");
  const exact = /^(\d+)(?:\.0+)?$/.exec(bare(digits!))?.[1];
  if (exact && !exponent && !divisor) return `${BigInt(exact) * (minus ? -1n : 1n)}`;
  const value = (Number(whole) + Number(bare(digits!) + exponent) / Number(bare(divisor ?? "1"))) * (minus ? -1 : 1);
  return Number.isFinite(value) ? `${Number(value.toPrecision(12))}` : undefined;
}

/** Undefined for a value that holds no answer. */
export function answerKey(value: unknown, strategy: Strategy): string | undefined {
  if (value === null || value === undefined) return undefined;
  const text = (typeof value === "object" ? JSON.stringify(value) : String(value)).trim();
  if (strategy === "numeric") return numericAnswer(text);
  return (strategy === "case_insensitive" ? text.normalize("NFC").toUpperCase().toLowerCase() : text) || undefined;
}
