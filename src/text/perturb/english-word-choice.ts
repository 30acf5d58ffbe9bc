/** Wrong words in English. They are not checked, so a few give another correct sentence. */
import type { Editor } from "./edits.ts";
import type { EnglishWords } from "./english-words.ts";

const FUNCTION_WORDS = [
  ["the", "a", "an"],
  ["of", "to", "in", "for", "on", "with", "at", "by", "from", "about"],
];

/** Drops an article or a preposition, puts another in its place, or adds one. */
export function functionWordEditor(words: EnglishWords): Editor {
  return (sentence, random) => {
    const tokens = words.tag(sentence).filter(({ isEditable, start }) => isEditable && sentence[start - 1] === " ");
    const kind = random.pick(FUNCTION_WORDS)!;
    const own = random.pick(tokens.filter(({ word }) => kind.includes(word)));
    const slip = own ? random.below(3) : 2;
    if (slip === 0) return { start: own!.start - 1, end: own!.end, after: "" };
    if (slip === 1)
      return { start: own!.start, end: own!.end, after: random.pick(kind.filter((word) => word !== own!.word))! };
    const next = random.pick(tokens);
    return next && { start: next.start, end: next.start, after: `${random.pick(kind)} ` };
  };
}

/** Replaces a noun, verb, adjective or adverb by any other of its class, so the grammar holds and the sense does not. */
export function wordChoiceEditor(words: EnglishWords): Editor {
  return (sentence, random) => {
    for (const { start, end, word, tag, isEditable } of random.shuffled(words.tag(sentence))) {
      const after = isEditable && /NOUN|VERB|ADJ|ADV/.test(tag) ? random.pick(words.alike(word, tag)) : undefined;
      if (after && after !== word) return { start, end, after };
    }
    return undefined;
  };
}
