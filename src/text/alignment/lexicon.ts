/** Weighs the evidence that a pair's words give for its being a translation. */
import { PairNumbering } from "../pair-numbering.ts";
import type { Terms } from "./terms.ts";

export interface StoredLexicon {
  /** For each side, the hash of each term, and how often it was seen. */
  terms: number[][];
  uses: number[][];
  /** In threes: a term of the first side, one of the second, and how often they translate each other, in hundredths. */
  links: number[];
}

const DIAGONAL_PULL = 0.6;
/** How much likelier than average two terms are to correspond, by the gap between their places (0 to 1) in their sentences. */
export function closeness(gap: number): number {
  const near = 1 - Math.abs(gap);
  return 1 - DIAGONAL_PULL + DIAGONAL_PULL * 3 * near * near * near * near;
}

/** A term is trusted as if it had been seen this many more times without a translation. */
const DOUBT = 2;
/** How often a term is simply copied, as names and numbers are, before anything is known about it. */
const COPY = 0.3;
const MAX_EXPECTATION = 0.85;

export interface WordEvidence {
  /** For each side, the log-likelihood ratio of its terms, given the other side, for the first and the second half of it. */
  halves: [number, number, number, number];
  /** Capitalized terms with and without a counterpart. */
  namesFound: number;
  namesMissing: number;
}

interface Side {
  numbering: PairNumbering;
  uses: Float32Array;
  total: number;
  /** The share of each term's uses that the kept links explain. */
  explained: Float32Array;
}

export class Lexicon {
  private readonly sides: Side[];
  /** The links of first-side term t are those from starts[t] to starts[t + 1]. */
  private readonly starts: Int32Array;
  private readonly partners: Int32Array;
  private readonly counts: Float32Array;
  /** For each second-side term, its last place in the sentence at hand, plus one. */
  private readonly places: Int32Array;

  constructor({ terms, uses, links }: StoredLexicon) {
    this.sides = terms.map((hashes, side) => {
      const numbering = new PairNumbering();
      for (const hash of hashes) numbering.add(hash);
      const own = Float32Array.from(uses[side]!);
      return {
        numbering,
        uses: own,
        total: own.reduce((all, each) => all + each, 1000),
        explained: new Float32Array(own.length),
      };
    });
    const count = links.length / 3;
    this.starts = new Int32Array(terms[0]!.length + 2);
    for (let link = 0; link < count; link++) this.starts[links[3 * link]! + 2]!++;
    for (let term = 2; term < this.starts.length; term++) this.starts[term]! += this.starts[term - 1]!;
    this.partners = new Int32Array(count);
    this.counts = new Float32Array(count);
    for (let link = 0; link < count; link++) {
      const slot = this.starts[links[3 * link]! + 1]!++;
      this.partners[slot] = links[3 * link + 1]!;
      this.counts[slot] = links[3 * link + 2]! / 100;
      this.sides.forEach(({ explained, uses }, side) => {
        const term = links[3 * link + side]!;
        explained[term]! += this.counts[slot]! / (uses[term]! + DOUBT);
      });
    }
    this.places = new Int32Array(terms[1]!.length);
  }

  evidence(first: Terms, second: Terms): WordEvidence {
    const { starts, partners, counts, places } = this;
    const [a, b] = [this.lookUp(first, 0), this.lookUp(second, 1)];
    const [rows, columns] = [a.terms.length, b.terms.length];
    const support = (row: number, column: number, count: number): void => {
      const near = count * closeness((row + 0.5) / rows - (column + 0.5) / columns);
      a.support[row]! += near / b.chances[column]!;
      b.support[column]! += near / a.chances[row]!;
    };
    // Chains the places of a term that comes more than once.
    const earlier = b.terms.map((term, column) => {
      if (term < 0) return 0;
      const before = places[term]!;
      places[term] = column + 1;
      return before;
    });
    a.terms.forEach((term, row) => {
      for (let link = term < 0 ? 0 : starts[term]!, end = term < 0 ? 0 : starts[term + 1]!; link < end; link++) {
        for (let place = places[partners[link]!]!; place > 0; place = earlier[place - 1]!)
          support(row, place - 1, counts[link]!);
      }
      const copy = second.hashes.indexOf(first.hashes[row]!);
      if (copy >= 0) support(row, copy, COPY);
    });
    for (const term of b.terms) if (term >= 0) places[term] = 0;

    const evidence: WordEvidence = { halves: [0, 0, 0, 0], namesFound: 0, namesMissing: 0 };
    [a, b].forEach(({ terms, support }, side) => {
      const { uses, explained } = this.sides[side]!;
      const ratios = terms.map((term, place) =>
        term < 0
          ? 1 + support[place]! / DOUBT
          : 1 -
            MAX_EXPECTATION * Math.min(1, explained[term]!) +
            (MAX_EXPECTATION * support[place]!) / (uses[term]! + DOUBT),
      );
      ratios.forEach((ratio, place) => {
        evidence.halves[2 * side + (2 * place < terms.length ? 0 : 1)]! += Math.log(ratio);
      });
      for (const place of (side === 0 ? first : second).capitals)
        evidence[ratios[place]! > 2 ? "namesFound" : "namesMissing"]++;
    });
    return evidence;
  }

  /** A sentence's terms by number (-1 when unknown), and how many of each a sentence of its length holds by chance. */
  private lookUp({ hashes }: Terms, side: number): { terms: number[]; chances: number[]; support: number[] } {
    const { numbering, uses, total } = this.sides[side]!;
    const terms = hashes.map((hash) => numbering.find(hash));
    const chances = terms.map((term) => (hashes.length * ((term < 0 ? 0 : uses[term]!) + 1)) / total);
    return { terms, chances, support: terms.map(() => 0) };
  }
}
