/** Draws the traditional edits of one text. */
import type { Random } from "../../util/random.ts";
import type { Span } from "../chunking.ts";
import type { Dimension, Edit, Editor } from "./edits.ts";
import { sentencesFrom } from "./sentences.ts";

export const TRADITIONAL_DIMENSIONS: Record<string, Dimension[]> = {
  repetition: ["coherence", "clarity"],
  deletion: ["coherence", "clarity"],
  shuffle: ["grammaticality", "clarity"],
  agreement: ["grammaticality"],
  inflection: ["grammaticality"],
  misspelling: ["grammaticality"],
  punctuation: ["grammaticality"],
  function_word: ["grammaticality"],
  word_choice: ["naturalness", "coherence"],
};

/** The others are used only when they are named. */
export const USUAL_OPERATIONS = ["repetition", "deletion", "shuffle", "agreement", "inflection"];

/** The two operations that depend on the language. */
export type Morphology = Record<"agreement" | "inflection", Editor>;

/**
 * Up to `count` edits, each by an operation drawn evenly from those that fit. A sentence takes one edit at most,
 * so that no edit can mend another.
 */
export function drawEdits(text: string, count: number, editors: [string, Editor][], random: Random): Edit[] {
  const edits: Edit[] = [];
  const taken: Span[] = [];
  const tryAnywhere = ([operation, editor]: [string, Editor]): boolean => {
    for (const sentence of sentencesFrom(text, random.below(text.length))) {
      const { start, end } = sentence;
      if (taken.some((other) => other.start < end && start < other.end)) continue;
      const found = editor(text.slice(start, end), random);
      if (!found) continue;
      edits.push({ operation, start: start + found.start, end: start + found.end, after: found.after });
      taken.push(sentence);
      return true;
    }
    return false;
  };
  while (edits.length < count && random.shuffled(editors).some(tryAnywhere));
  return edits;
}
