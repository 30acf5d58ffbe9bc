/** Weighs the evidence that a pair's words give for its being a translation. */
import { IntSet } from "../int-set.ts";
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

/** Room for what is known of each term of a sentence. It is reused, so that scoring allocates little. */
interface Sentence {
  /** Its number; -1 when it is unknown. */
  terms: Int32Array;
  /** Where it last came before, plus one. */
  earlier: Int32Array;
  /** From 0 to 1. */
  places: Float64Array;
  /** One over how many of it a sentence of this length holds by chance. */
  rarities: Float64Array;
  support: Float64Array;
}

function sentenceOf(length: number): Sentence {
  return {
    terms: new Int32Array(length),
    earlier: new Int32Array(length),
    places: new Float64Array(length),
    rarities: new Float64Array(length),
    support: new Float64Array(length),
  };
}

export class Lexicon {
  private readonly sentences = [sentenceOf(256), sentenceOf(256)];
  private readonly copies = new IntSet();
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
    const [rows, columns] = [first.hashes.length, second.hashes.length];
    const support = (row: number, column: number, count: number): void => {
      const near = count * closeness(a.places[row]! - b.places[column]!);
      a.support[row]! += near * b.rarities[column]!;
      b.support[column]! += near * a.rarities[row]!;
    };
    const { earlier } = b;
    for (let column = 0; column < columns; column++) {
      const term = b.terms[column]!;
      if (term < 0) continue;
      earlier[column] = places[term]!;
      places[term] = column + 1;
    }
    const copies = this.copies.load(second.hashes);
    for (let row = 0; row < rows; row++) {
      const term = a.terms[row]!;
      for (let link = term < 0 ? 0 : starts[term]!, end = term < 0 ? 0 : starts[term + 1]!; link < end; link++) {
        for (let place = places[partners[link]!]!; place > 0; place = earlier[place - 1]!)
          support(row, place - 1, counts[link]!);
      }
      if (copies.has(first.hashes[row]!)) support(row, second.hashes.indexOf(first.hashes[row]!), COPY);
    }
    for (let column = 0; column < columns; column++) if (b.terms[column]! >= 0) places[b.terms[column]!] = 0;

    const evidence: WordEvidence = { halves: [0, 0, 0, 0], namesFound: 0, namesMissing: 0 };
    this.weigh(first, 0, evidence);
    this.weigh(second, 1, evidence);
    return evidence;
  }

  private weigh({ hashes: { length }, capitals }: Terms, side: number, evidence: WordEvidence): void {
    const { uses, explained } = this.sides[side]!;
    const { terms, support } = this.sentences[side]!;
    for (let place = 0, capital = 0; place < length; place++) {
      const term = terms[place]!;
      const ratio =
        term < 0
          ? 1 + support[place]! / DOUBT
          : 1 -
            MAX_EXPECTATION * Math.min(1, explained[term]!) +
            (MAX_EXPECTATION * support[place]!) / (uses[term]! + DOUBT);
      evidence.halves[2 * side + (2 * place < length ? 0 : 1)]! += Math.log(ratio);
      if (capital === capitals.length || capitals[capital] !== place) continue;
      capital++;
      if (ratio > 2) evidence.namesFound++;
      else evidence.namesMissing++;
    }
  }

  private lookUp({ hashes }: Terms, side: number): Sentence {
    const { numbering, uses, total } = this.sides[side]!;
    if (this.sentences[side]!.terms.length < hashes.length) this.sentences[side] = sentenceOf(2 * hashes.length);
    const { terms, places, rarities, support } = this.sentences[side]!;
    for (let place = 0; place < hashes.length; place++) {
      const term = numbering.find(hashes[place]!);
      terms[place] = term;
      places[place] = (place + 0.5) / hashes.length;
      rarities[place] = total / (hashes.length * ((term < 0 ? 0 : uses[term]!) + 1));
      support[place] = 0;
    }
    return this.sentences[side]!;
  }
}
