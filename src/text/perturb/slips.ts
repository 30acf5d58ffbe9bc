/** Slips of the pen, in any language that is written with spaces. Like the span edits, they are not checked for grammar. */
import type { Editor } from "./edits.ts";
import { wordsOf } from "./spans.ts";

const SPELLABLE = /^\p{L}\p{Ll}{3,}$/u;
const VOWELS = [..."aeiou"];
const STRAY_MARKS = [",", ",", ".", ";", "-"];

/** Drops, doubles or swaps a letter after the first, or changes a vowel. */
export const misspelling: Editor = (sentence, random) => {
  const word = random.pick(wordsOf(sentence).filter(({ start, end }) => SPELLABLE.test(sentence.slice(start, end))));
  if (!word) return undefined;
  const letters = [...sentence.slice(word.start, word.end)];
  // The last letter is spared, since a change there is often another form of the word.
  const at = 1 + random.below(letters.length - 2);
  const [own, next] = [letters[at]!, letters[at + 1]!];
  const slips = [
    next,
    own + own + next,
    ...(own === next ? [] : [next + own]),
    ...(VOWELS.includes(own) ? [random.pick(VOWELS.filter((vowel) => vowel !== own)) + next] : []),
  ];
  return { ...word, after: letters.toSpliced(at, 2, random.pick(slips)!).join("") };
};

/** Drops a comma, puts a stray mark between two words, or takes the capital off the sentence. */
export const punctuation: Editor = (sentence, random) => {
  const places = (pattern: RegExp): RegExpExecArray | undefined => random.pick([...sentence.matchAll(pattern)]);
  const [comma, gap, capital] = [/,(?= \p{L})/gu, /(?<=\p{Ll})(?= \p{Ll})/gu, /^\p{Lu}(?=\p{Ll}* )/gu].map(places);
  const slips = [
    comma && { start: comma.index, end: comma.index + 1, after: "" },
    gap && { start: gap.index, end: gap.index, after: random.pick(STRAY_MARKS)! },
    capital && { start: 0, end: capital[0].length, after: capital[0].toLowerCase() },
  ];
  return random.pick(slips.filter((slip) => slip !== undefined));
};
