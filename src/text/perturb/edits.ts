/** An edit replaces one stretch of a text, so everything around it stays byte for byte. */
import type { Random } from "../../util/random.ts";
import { countCharacters, type Span } from "../chunking.ts";

export const DIMENSIONS = ["grammaticality", "coherence", "clarity", "naturalness"] as const;
export type Dimension = (typeof DIMENSIONS)[number];

/** Its offsets are JavaScript's: UTF-16 units. */
export interface Replacement extends Span {
  after: string;
}

/** Proposes one change to a sentence, or none if the sentence has no place for it. */
export type Editor = (sentence: string, random: Random) => Replacement | undefined;

export interface Edit extends Replacement {
  operation: string | null;
}

/** An edit as rows record it. Its offsets are in the parent's text, in code points. */
export interface RecordedEdit extends Edit {
  before: string;
}

/** Applies edits that do not overlap. */
export function applyEdits(text: string, edits: readonly Edit[]): { text: string; edits: RecordedEdit[] } {
  let [edited, offset, place] = ["", 0, 0];
  const recorded = edits
    .toSorted((a, b) => a.start - b.start)
    .map(({ operation, start, end, after }) => {
      const [kept, before] = [text.slice(offset, start), text.slice(start, end)];
      const first = place + countCharacters(kept);
      place = first + countCharacters(before);
      edited += kept + after;
      offset = end;
      return { operation, start: first, end: place, before, after };
    });
  return { text: edited + text.slice(offset), edits: recorded };
}

/** The most edits that a sampled method makes: one for each 500 characters, from 1 to 5. */
export function mostEdits(characters: number): number {
  return Math.min(5, Math.max(1, Math.floor(characters / 500)));
}

/** `form` with the capitals of the word that it replaces. */
export function casedLike(word: string, form: string): string {
  if (word.length > 1 && word === word.toUpperCase() && word !== word.toLowerCase()) return form.toUpperCase();
  return /^\p{Lu}/u.test(word) ? form.replace(/^./u, (first) => first.toUpperCase()) : form;
}
