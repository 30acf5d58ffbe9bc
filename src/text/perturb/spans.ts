/**
 * Repetition, deletion and shuffle. They work on words inside one stretch between punctuation marks, and spare its
 * capital, so a stray comma, a doubled space or a capital in mid-sentence never gives the edit away.
 */
import type { Random } from "../../util/random.ts";
import type { Span } from "../chunking.ts";
import type { Editor } from "./edits.ts";

const MEAN_WORDS = 5;
const SHUFFLE_TRIES = 10;

/** From a token's first letter or digit to its last, so that "e-mail", "3.5" and an address stay whole. */
const WORD = /[\p{L}\p{N}](?:\S*[\p{L}\p{N}\p{M}])?/gu;
export const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;
/** A word that opens or closes a bracket, a quotation or markup cannot leave without its partner. */
const ENTANGLED = /[()[\]{}<>"“”«»`*|]/;

let segmenter: Intl.Segmenter | undefined;

export function wordsOf(sentence: string): Span[] {
  const words: Span[] = [];
  if (UNSPACED.test(sentence)) {
    segmenter ??= new Intl.Segmenter("en", { granularity: "word" });
    for (const { index, segment, isWordLike } of segmenter.segment(sentence))
      if (isWordLike) words.push({ start: index, end: index + segment.length });
    return words;
  }
  WORD.lastIndex = 0;
  const mayBeEntangled = ENTANGLED.test(sentence);
  for (let match = WORD.exec(sentence); match; match = WORD.exec(sentence))
    if (!mayBeEntangled || !ENTANGLED.test(match[0])) words.push({ start: match.index, end: WORD.lastIndex });
  return words;
}

function isBlank(text: string, start: number, end: number): boolean {
  return (end === start + 1 && text[start] === " ") || text.slice(start, end).trim() === "";
}

/** The runs of at least `least` words with nothing but spaces between them, the longer ones more likely first. */
function runsOf(sentence: string, least: number, random: Random): Span[][] {
  const words = wordsOf(sentence);
  const runs: Span[][] = [];
  let previous: Span | undefined;
  for (const word of words) {
    if (!previous || !isBlank(sentence, previous.end, word.start)) runs.push([]);
    runs.at(-1)!.push(word);
    previous = word;
  }
  return runs
    .filter(({ length }) => length >= least)
    .map((run) => ({ run, rank: random.next() ** (1 / run.length) }))
    .sort((a, b) => b.rank - a.rank)
    .map(({ run }) => run);
}

/** The first and last index of a span of at least `least` words, within `low` to `high`. */
function drawSpan(low: number, high: number, least: number, random: Random): [number, number] {
  const room = high - low + 1;
  const length = Math.min(room, Math.max(least, random.poisson(MEAN_WORDS)));
  const first = low + random.below(room - length + 1);
  return [first, first + length - 1];
}

/** Copies a span to another place in the sentence, or right after itself. */
export const repetition: Editor = (sentence, random) => {
  const runs = runsOf(sentence, 2, random);
  const [run] = runs;
  if (!run) return undefined;
  const [first, last] = drawSpan(1, run.length - 1, 1, random);
  const { end } = random.pick(runs.flat())!;
  return { start: end, end, after: sentence.slice(run[first - 1]!.end, run[last]!.end) };
};

/** Words stay on both sides of the gap, since a clause that only ends early is seldom an error. */
export const deletion: Editor = (sentence, random) => {
  const [run] = runsOf(sentence, 3, random);
  if (!run) return undefined;
  const [first, last] = drawSpan(1, run.length - 2, 1, random);
  return { start: run[first - 1]!.end, end: run[last]!.end, after: "" };
};

export const shuffle: Editor = (sentence, random) => {
  const textOf = ({ start, end }: Span): string => sentence.slice(start, end);
  for (const run of runsOf(sentence, 2, random)) {
    const low = /^\p{Lu}/u.test(textOf(run[0]!)) ? 1 : 0;
    for (let tries = 0; tries < SHUFFLE_TRIES && run.length - low >= 2; tries++) {
      const [first, last] = drawSpan(low, run.length - 1, 2, random);
      const span = run.slice(first, last + 1);
      const whole = { start: span[0]!.start, end: span.at(-1)!.end };
      const after = random
        .shuffled(span)
        .map((word, index) => textOf(word) + sentence.slice(span[index]!.end, span[index + 1]?.start ?? whole.end))
        .join("");
      if (after.toLowerCase() !== textOf(whole).toLowerCase()) return { ...whole, after };
    }
  }
  return undefined;
};
