/**
 * The common words of one language in one corpus, learned from sentences that the detector confirmed.
 * A sentence made of them is in that language: that is quicker to see than to detect, and surer on short sentences.
 */
import { IntSet } from "./int-set.ts";
import { Words } from "./words.ts";

/** One sentence could be a false confirmation, or a quotation. */
const MIN_SENTENCES = 2;

/** The hashes of the words that recur in `sentences`. */
export function recurringWords(sentences: readonly string[]): number[] {
  const words = new Words();
  const seen = new IntSet();
  const counts = new Map<number, number>();
  for (const sentence of sentences) {
    const { hashes, count } = words.scan(sentence);
    seen.reset(count);
    for (let index = 0; index < count; index++) {
      const hash = hashes[index]!;
      if (seen.add(hash)) counts.set(hash, (counts.get(hash) ?? 0) + 1);
    }
  }
  return [...counts].filter(([, count]) => count >= MIN_SENTENCES).map(([hash]) => hash);
}

export class FamiliarWords {
  private readonly known: IntSet;

  constructor(hashes: readonly number[]) {
    this.known = new IntSet().load(hashes);
  }

  /** The share of the words, apart from numbers and `except`, that are familiar. Beside two or more, one stranger is not counted. */
  shareOf(words: Words, except?: IntSet): number {
    const { known } = this;
    const { hashes, count, digits } = words;
    let total = 0;
    let familiar = 0;
    for (let index = 0; index < count; index++) {
      if ((digits > 0 && words.isNumber(index)) || except?.has(hashes[index]!)) continue;
      total++;
      if (known.has(hashes[index]!)) familiar++;
    }
    return familiar >= 2 && familiar === total - 1 ? 1 : familiar / Math.max(1, total);
  }
}
