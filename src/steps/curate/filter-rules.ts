/**
 * The filter's rules. Each has a measure, which can be kept as a column, and a verdict on it.
 * They run for every row, and so do without array destructuring, which is slow to compile and to interpret.
 */
import * as z from "zod";
import type { Row } from "../../sql/database.ts";
import { SCRIPTS } from "../../text/characters.ts";
import { IntSet } from "../../text/int-set.ts";
import { lengthSkew } from "../../text/length-ratio.ts";
import { markupLength } from "../../text/markup.ts";
import { compareNumbers, haveSameNumbers } from "../../text/numbers.ts";
import { endingOf, longestRepetition, type Repetition } from "../../text/sentence-shape.ts";
import type { Words } from "../../text/words.ts";
import { sum } from "../../util/collections.ts";
import type { Norms } from "./filter-norms.ts";
import { MARKUP_REMOVED } from "./normalize.ts";

function limit(schema: z.ZodNumber, description: string): z.ZodOptional<z.ZodType<number | false>> {
  return z
    .union([schema, z.literal(false)])
    .optional()
    .describe(description);
}
const count = z.number().min(0);
const share = z.number().min(0).max(1);
const strictness = z.union([z.boolean(), z.literal("strict")]).default(true);

export const ruleSettings = {
  min_words: limit(
    count,
    "`too_short`. Default: 1 for pairs, 10 for documents. In scripts without spaces, words are estimated from letters.",
  ),
  max_words: limit(count, "`too_long`. Default: 250 for pairs; none for documents."),
  min_chars: limit(count, "`too_short`, in characters. Default: none."),
  max_chars: limit(count, "`too_long`, in characters. Default: none."),
  max_length_ratio: limit(
    z.number().min(1),
    "`length_ratio`: how many times longer one side may be than the corpus leads one to expect. Default: from the corpus's spread, between 1.8 and 3.",
  ),
  max_word_length: limit(
    count,
    "`long_word`: the longest run of letters and digits, in scripts with spaces. Default: 50 for pairs, 1000 for documents.",
  ),
  min_script_share: limit(share, "`wrong_script`: the share of letters in the language's own script. Default: 0.3."),
  min_letter_share: limit(share, "`few_letters`: the share of a text that is letters. Default: 0.25."),
  max_markup: limit(
    count,
    "`markup`. For pairs, any markup still in the text, or more than this many characters removed by `normalize` (default 15). For documents, the share of the text (default 0.1).",
  ),
  max_overlap: limit(
    share,
    "`untranslated`: the share of words that both sides have. Default: 0.8. Identical sides always count.",
  ),
  numbers: strictness.describe(
    "`number_mismatch`: each side has a number that the other lacks. With `strict`, either side does.",
  ),
  end_punctuation: strictness.describe(
    "`end_punctuation`: a question against a statement, or a short side that breaks off where the other ends, in languages that mark these. With `strict`, any difference.",
  ),
  repetition: z.boolean().default(true).describe("`repetition`: a word or phrase loops, and the other side does not."),
  damaged: z
    .boolean()
    .default(true)
    .describe("`damaged_text`: more than 0.5% of the text is U+FFFD, which a failed decoding leaves."),
};
export type RuleSettings = z.infer<z.ZodObject<typeof ruleSettings>>;

export interface Rule {
  reason: string;
  /** The name of its measure, after "quality_". */
  measure?: string;
  /** `sides` are the row's scanned texts, in language order. */
  value(sides: Words[], row: Row): number;
  fails(value: number, row: Row): boolean;
  /** What the limit is, for a reject's detail. */
  limit?: number;
}

type Measure = Rule["value"];

const least =
  (of: (side: Words, index: number) => number): Measure =>
  (sides) =>
    sides.length === 1 ? of(sides[0]!, 0) : Math.min(of(sides[0]!, 0), of(sides[1]!, 1));
const most =
  (of: (side: Words, index: number) => number): Measure =>
  (sides) =>
    sides.length === 1 ? of(sides[0]!, 0) : Math.max(of(sides[0]!, 0), of(sides[1]!, 1));

function atLeast(reason: string, measure: string, bound: number | false | undefined, value: Measure): Rule[] {
  return typeof bound === "number"
    ? [{ reason, measure, value, limit: bound, fails: (measured) => measured < bound }]
    : [];
}

function atMost(reason: string, measure: string, bound: number | false | undefined, value: Measure): Rule[] {
  return typeof bound === "number"
    ? [{ reason, measure, value, limit: bound, fails: (measured) => measured > bound }]
    : [];
}

function flag(reason: string, isOn: unknown, test: (sides: Words[], row: Row) => boolean): Rule[] {
  return isOn ? [{ reason, measure: reason, value: (sides, row) => Number(test(sides, row)), fails: Boolean }] : [];
}

function scriptShare(norms: Norms): Measure {
  const expected = norms.scripts.map((names) => names.map((name) => SCRIPTS.indexOf(name)));
  return least(({ scriptWidths, letters, letterWidth }, index) => {
    if (letters === 0 || expected[index]!.length === 0) return 1;
    let own = 0;
    for (const script of expected[index]!) own += scriptWidths[script]!;
    return own === letterWidth * 10 ? 1 : own / sum(scriptWidths);
  });
}

/** The share of the longer side's words that the other has too. */
function overlap(): Measure {
  const seen = new IntSet();
  return (sides) => {
    const longer = sides[0]!.count >= sides[1]!.count ? sides[0]! : sides[1]!;
    const shorter = longer === sides[0] ? sides[1]! : sides[0]!;
    seen.load(shorter.hashes, shorter.count);
    let shared = 0;
    for (let index = 0; index < longer.count; index++) if (seen.has(longer.hashes[index]!)) shared++;
    return shared / Math.max(1, longer.count);
  };
}

/** "No, no, no, no" is fine when the other side says it too. */
function loopsAlone({ times, words }: Repetition, other: Repetition): boolean {
  const isLoop = (times >= 4 && words >= 4) || (times >= 3 && words >= 9);
  return isLoop && (other.times < 3 || times >= 8 || times >= 2 * other.times);
}

function loops(sides: Words[]): boolean {
  const first = longestRepetition(sides[0]!);
  if (sides.length === 1) return first.times >= 4 && first.words >= Math.max(10, 0.3 * sides[0]!.words);
  const second = longestRepetition(sides[1]!);
  return loopsAlone(first, second) || loopsAlone(second, first);
}

/** A side this much shorter than expected, with no end, was probably cut off. */
const CUT_OFF_SKEW = 0.3;

function pairRules(settings: RuleSettings, norms: Norms): Rule[] {
  const skew = (sides: Words[]): number => lengthSkew(sides[0]!.width, sides[1]!.width, norms.lengthRatio);
  const usualRatio = Math.min(3, Math.max(1.8, Math.exp(4.5 * norms.lengthSpread)));
  const endsDiffer = (sides: Words[]): boolean => {
    const first = endingOf(sides[0]!.text);
    const second = endingOf(sides[1]!.text);
    if (first === second || settings.end_punctuation === "strict") return first !== second;
    if (first !== "open" && second !== "open") return norms.marksQuestions;
    return norms.marksEnds && (first === "open" ? 1 : -1) * skew(sides) > CUT_OFF_SKEW;
  };
  const numbersDiffer = (sides: Words[]): boolean => {
    const first = sides[0]!;
    const second = sides[1]!;
    const isStrict = settings.numbers === "strict";
    if (isStrict ? first.digits + second.digits === 0 : first.digits * second.digits === 0) return false;
    if (haveSameNumbers(first, second)) return false;
    const { onlyFirst, onlySecond } = compareNumbers(first.text, second.text);
    return (isStrict ? onlyFirst + onlySecond : onlyFirst * onlySecond) > 0;
  };
  return [
    ...atMost("length_ratio", "length_ratio", settings.max_length_ratio ?? usualRatio, (sides) =>
      Math.exp(Math.abs(skew(sides))),
    ),
    ...flag("number_mismatch", settings.numbers, numbersDiffer),
    ...flag("end_punctuation", settings.end_punctuation, endsDiffer),
  ];
}

/** The rules that are on, in the order in which they give their reasons. */
export function buildRules(settings: RuleSettings, norms: Norms, isPairs: boolean): Rule[] {
  const words = (side: Words): number => Math.ceil(side.words);
  const characters = ({ text }: Words): number => text.length;
  const markupLimit = settings.max_markup ?? (isPairs ? 15 : 0.1);
  const markup: Measure = isPairs
    ? (sides, row) => {
        const left = markupLength(sides[0]!.text) + markupLength(sides[1]!.text);
        return left > 0 ? Number(markupLimit) + left : ((row[MARKUP_REMOVED] as number | null) ?? 0);
      }
    : ([side]) => markupLength(side!.text) / side!.text.length;
  const damage = most(({ text }) => (text.includes("\ufffd") ? (text.split("\ufffd").length - 1) / text.length : 0));
  return [
    { reason: "empty", value: least(({ text, count }) => count || text.trim().length), fails: (value) => value === 0 },
    ...atMost("markup", "markup", markupLimit, markup),
    ...atMost("damaged_text", "damage", settings.damaged && 0.005, damage),
    ...atLeast("too_short", "min_words", settings.min_words ?? (isPairs ? 1 : 10), least(words)),
    ...atMost("too_long", "max_words", settings.max_words ?? (isPairs && 250), most(words)),
    ...atLeast("too_short", "min_chars", settings.min_chars, least(characters)),
    ...atMost("too_long", "max_chars", settings.max_chars, most(characters)),
    ...(isPairs ? atMost("untranslated", "overlap", settings.max_overlap ?? 0.8, overlap()) : []),
    ...atMost(
      "long_word",
      "longest_word",
      settings.max_word_length ?? (isPairs ? 50 : 1000),
      most((side) => side.longestWord),
    ),
    ...atLeast(
      "few_letters",
      "letter_share",
      settings.min_letter_share ?? 0.25,
      least((side) => side.letterWidth / (side.width || 1)),
    ),
    ...atLeast("wrong_script", "script_share", settings.min_script_share ?? 0.3, scriptShare(norms)),
    ...flag("repetition", settings.repetition, loops),
    ...(isPairs ? pairRules(settings, norms) : []),
  ];
}
