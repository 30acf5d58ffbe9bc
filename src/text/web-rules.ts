/**
 * The published rule sets for web text: Gopher (Rae et al., 2021), C4 (Raffel et al., 2020) and FineWeb (Penedo et al.,
 * 2024), at their published thresholds. Those that only make sense for English apply only to English.
 */
import { IntSet } from "./int-set.ts";
import { endingOf } from "./sentence-shape.ts";
import { Words } from "./words.ts";

export const RULE_SETS = ["gopher", "gopher_quality", "gopher_repetition", "c4", "fineweb"] as const;
export type RuleSet = (typeof RULE_SETS)[number];

export interface WebRule {
  /** Also the reason for a reject. */
  name: string;
  value(words: Words): number;
  min?: number;
  max?: number;
  /** The languages that it holds for. The default is all. */
  holdsFor?(language: string | undefined): boolean;
}

const isEnglish = (language?: string): boolean => language === "en";
/** These end their sentences with a space, or nothing. */
const endsSentences = (language?: string): boolean => !["th", "lo", "bo", "dz"].includes(language ?? "");

/** Remembers its last answer, since several rules ask about the same page. */
function perText<T>(compute: (words: Words) => T): (words: Words) => T {
  let last: { text: string; answer: T } | undefined;
  return (words) => {
    if (last?.text !== words.text) last = { text: words.text, answer: compute(words) };
    return last.answer;
  };
}

const linesOf = perText(({ text }) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean),
);

function shareOfLines(test: (line: string) => boolean): (words: Words) => number {
  return (words) => linesOf(words).filter(test).length / Math.max(1, linesOf(words).length);
}

function occurrences(text: string, part: string): number {
  let count = 0;
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + part.length)) count++;
  return count;
}

function repeatsAmong(parts: string[], characters: number): { parts: number; characters: number } {
  const seen = new Set<string>();
  const repeats = parts.filter((part) => seen.size === seen.add(part).size);
  return {
    parts: repeats.length / Math.max(1, parts.length),
    characters: repeats.reduce((all, { length }) => all + length, 0) / Math.max(1, characters),
  };
}

const lineRepeats = perText((words) => repeatsAmong(linesOf(words), words.text.length));
const paragraphRepeats = perText(({ text }) => repeatsAmong(text.trim().split(/\n{2,}/), text.length));

const STOP_WORDS = [...new Words().scan("the be to of and that have with").hashes.subarray(0, 8)];

const GOPHER_QUALITY: WebRule[] = [
  { name: "gopher_word_count", value: (words) => words.words, min: 50, max: 100_000 },
  {
    name: "gopher_word_length",
    value: (words) => (words.letters + words.digits) / Math.max(1, words.count),
    min: 3,
    max: 10,
    holdsFor: isEnglish,
  },
  { name: "gopher_hashes", value: (words) => occurrences(words.text, "#") / words.words, max: 0.1 },
  {
    name: "gopher_ellipses",
    value: (words) => (occurrences(words.text, "...") + occurrences(words.text, "…")) / words.words,
    max: 0.1,
  },
  { name: "gopher_bullet_lines", value: shareOfLines((line) => "•-‣◦●▪".includes(line[0]!)), max: 0.9 },
  {
    name: "gopher_ellipsis_lines",
    value: shareOfLines((line) => line.endsWith("...") || line.endsWith("…")),
    max: 0.3,
  },
  {
    name: "gopher_alphabetic_words",
    value(words) {
      let numerals = 0;
      for (let index = 0; words.digits > 0 && index < words.count; index++) if (words.isNumber(index)) numerals++;
      return 1 - numerals / Math.max(1, words.words);
    },
    min: 0.8,
  },
  {
    name: "gopher_stop_words",
    value: (words) => STOP_WORDS.filter((hash) => words.hashes.subarray(0, words.count).includes(hash)).length,
    min: 2,
    holdsFor: isEnglish,
  },
];

let ngrams = new Int32Array(256);
const seen = new IntSet();

function ngramsOf(words: Words, size: number): Int32Array {
  if (ngrams.length < words.count) ngrams = new Int32Array(2 * words.count);
  return ngrams.subarray(0, words.words < size ? 0 : words.shingles(size, ngrams));
}

/** The token after the `size` words that start at token `first`. */
function endOf({ shares, count }: Words, first: number, size: number): number {
  let end = first;
  for (let quarters = 0; end < count && quarters < 4 * size; end++) quarters += shares[end]!;
  return end;
}

function spanOf({ starts, count, text }: Words, first: number, end: number): number {
  return (end < count ? starts[end]! - 1 : text.length) - starts[first]!;
}

/** The share of the text in its most frequent n-gram, if that comes more than once. */
function topNgramShare(words: Words, size: number): number {
  const hashes = ngramsOf(words, size);
  const counts = new Map<number, number>();
  let [top, topCount] = [0, 0];
  seen.reset(hashes.length);
  for (let index = 0; index < hashes.length; index++) {
    if (seen.add(hashes[index]!)) continue;
    const count = (counts.get(hashes[index]!) ?? 1) + 1;
    counts.set(hashes[index]!, count);
    if (count > topCount) [top, topCount] = [index, count];
  }
  return topCount && (topCount * spanOf(words, top, endOf(words, top, size))) / words.text.length;
}

/** The share of the text in n-grams that came before, counting no character twice. */
function repeatedNgramShare(words: Words, size: number): number {
  const hashes = ngramsOf(words, size);
  let repeated = 0;
  seen.reset(hashes.length);
  for (let index = 0; index < hashes.length;) {
    const end = seen.add(hashes[index]!) ? 0 : endOf(words, index, size);
    if (end > 0) repeated += spanOf(words, index, end);
    index = end || index + 1;
  }
  return repeated / Math.max(1, words.text.length);
}

const repeatedFives = perText((words) => repeatedNgramShare(words, 5));

const GOPHER_REPETITION: WebRule[] = [
  { name: "gopher_repeated_paragraphs", value: (words) => paragraphRepeats(words).parts, max: 0.3 },
  { name: "gopher_repeated_paragraph_chars", value: (words) => paragraphRepeats(words).characters, max: 0.2 },
  { name: "gopher_repeated_lines", value: (words) => lineRepeats(words).parts, max: 0.3 },
  { name: "gopher_repeated_line_chars", value: (words) => lineRepeats(words).characters, max: 0.2 },
  ...[0.2, 0.18, 0.16].map(
    (max, index): WebRule => ({
      name: `gopher_top_${index + 2}gram`,
      value: (words) => topNgramShare(words, index + 2),
      max,
    }),
  ),
  ...[0.15, 0.14, 0.13, 0.12, 0.11, 0.1].map(
    (max, index): WebRule => ({
      name: `gopher_repeated_${index + 5}grams`,
      // A text that repeats no five words repeats no more.
      value: (words) =>
        index === 0 || repeatedFives(words) === 0 ? repeatedFives(words) : repeatedNgramShare(words, index + 5),
      max,
    }),
  ),
];

const C4: WebRule[] = [
  { name: "c4_lorem_ipsum", value: (words) => Number(/lorem ipsum/i.test(words.text)), max: 0 },
  { name: "c4_curly_bracket", value: (words) => occurrences(words.text, "{"), max: 0 },
  {
    name: "c4_sentences",
    value: (words) => words.text.match(/[.!?]["'”’)]*(?=\s|$)|(?![.!?])\p{Sentence_Terminal}/gu)?.length ?? 0,
    min: 5,
    holdsFor: endsSentences,
  },
];

const lineWords = new Words();

const FINEWEB: WebRule[] = [
  {
    name: "fineweb_line_punctuation",
    value: shareOfLines((line) => endingOf(line) !== "open"),
    min: 0.12,
    holdsFor: endsSentences,
  },
  {
    name: "fineweb_short_lines",
    value: shareOfLines((line) => line.length <= 30 && lineWords.scan(line).width <= 30),
    max: 0.67,
  },
  { name: "fineweb_repeated_line_chars", value: (words) => lineRepeats(words).characters, max: 0.01 },
  {
    name: "fineweb_line_breaks",
    value: (words) => occurrences(words.text, "\n") / Math.max(1, words.words),
    max: 0.3,
  },
];

export function webRules(sets: readonly RuleSet[]): WebRule[] {
  const all = {
    gopher: [...GOPHER_QUALITY, ...GOPHER_REPETITION],
    gopher_quality: GOPHER_QUALITY,
    gopher_repetition: GOPHER_REPETITION,
    c4: C4,
    fineweb: FINEWEB,
  };
  return [...new Set(sets.flatMap((set) => all[set]))];
}

const CITATION = /\[\d*\]|\[edit\]|\[citation needed\]/g;
const ENGLISH_NOTICE = /javascript|terms of use|privacy policy|cookie policy|uses cookies|use of cookies|use cookies/i;

/** C4's cleaning of a page: only lines that read as sentences stay. Paragraph breaks between them are kept. */
export function withoutC4Lines(text: string, language: () => string | undefined): string {
  const isSentence = (line: string): boolean =>
    lineWords.scan(line).words >= 3 &&
    lineWords.longestWord <= 1000 &&
    ((endingOf(line) !== "open" && !/(\.\.\.|[…:;])$/.test(line)) || !endsSentences(language())) &&
    !(ENGLISH_NOTICE.test(line) && isEnglish(language()));
  const lines = text.split("\n").map((line) => line.replace(CITATION, "").trimEnd());
  return lines
    .filter((line) => line === "" || isSentence(line))
    .join("\n")
    .replace(/\n{3,}/g, "\n\n")
    .trim();
}
