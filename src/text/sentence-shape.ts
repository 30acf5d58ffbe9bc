/** Surface signs of a broken sentence: how it ends, and whether it repeats itself. */
import { QUARTERS_OF_WORD } from "./characters.ts";
import type { Words } from "./words.ts";

export const ENDINGS = ["open", "stop", "question"] as const;
export type Ending = (typeof ENDINGS)[number];

const CLOSERS = /[\s"'\p{Pe}\p{Pf}\p{Pi}\p{Cf}„‚]/u;

/** How a text ends, behind any closing quotes and brackets. */
export function endingOf(text: string): Ending {
  let at = text.length - 1;
  if (text[at] === "." || text[at] === "!") return "stop";
  if (text[at] === "?") return "question";
  while (at > 0 && CLOSERS.test(text[at]!)) at--;
  const last = text[at] ?? "";
  if (/[?？؟፧\u037e]/.test(last) || (last === ";" && /[α-ω]/.test(text))) return "question";
  return /[\p{Sentence_Terminal}…:：;；፡፤։។]/u.test(last) ? "stop" : "open";
}

const MAX_PERIOD = 24;

export interface Repetition {
  /** How often a word or phrase follows itself, itself included. */
  times: number;
  /** How many words the whole stretch has. */
  words: number;
}

const NO_REPETITION: Repetition = { times: 1, words: 0 };

/** The longest stretch in which a word or phrase comes three or more times in a row. */
export function longestRepetition({ hashes, shares, count }: Words): Repetition {
  let longest = NO_REPETITION;
  for (let period = 1; period <= MAX_PERIOD && period * 3 <= count; period++) {
    // A stretch of three repeats matches at 2 x period places in a row, so probing at that stride cannot miss it.
    for (let probe = period; probe < count; probe += 2 * period) {
      if (hashes[probe] !== hashes[probe - period]) continue;
      let start = probe;
      let end = probe;
      while (start > period && hashes[start - 1] === hashes[start - 1 - period]) start--;
      while (end < count && hashes[end] === hashes[end - period]) end++;
      const times = 1 + Math.floor((end - start) / period);
      let quarters = 0;
      for (let index = start - period; times >= 3 && index < end; index++) quarters += shares[index]!;
      if (quarters / QUARTERS_OF_WORD > longest.words) longest = { times, words: quarters / QUARTERS_OF_WORD };
      probe = Math.max(probe, end - 2 * period);
    }
  }
  return longest;
}
