/**
 * Learns which terms translate each other, by expectation-maximization: IBM model 1 in both directions at once, with
 * a mild pull towards the diagonal, and links counted only as far as the two directions agree.
 */
import { sum } from "../../util/collections.ts";
import { PairNumbering } from "../pair-numbering.ts";
import { closeness, type StoredLexicon } from "./lexicon.ts";

/** Longer sentences cost the square of their length to learn from. */
export const MAX_TERMS = 120;
const ROUNDS = 3;
/** How strongly a term may belong to no term of the other side, as a share of one that surely translates it. */
const UNLINKED = 0.02;
/** Pulls a rare term's links towards nothing, so that it cannot claim every word beside it. */
const SMOOTHING = 2;
/** Links seen less often than this, or that explain less of a term's uses, are not kept. */
const MIN_COUNT = 0.1;
const MIN_SHARE = 0.01;

/** Training pairs with their terms numbered, and for each two terms of a pair, the number of that link. */
export class TrainingSet {
  private readonly vocabularies = [new PairNumbering(), new PairNumbering()];
  private readonly pairs: { first: Int32Array; second: Int32Array; cells: Int32Array }[];
  /** The two terms of each link. */
  private readonly ends: [Int32Array, Int32Array];
  /** Each link's earlier count, and beside it its new one, so that adding to that finds the memory cached. */
  private readonly counts: Float32Array;

  /** `pairs` holds each side's term hashes. */
  constructor(pairs: number[][][]) {
    this.pairs = pairs.map((sides) => {
      const [first, second] = sides.map(
        (hashes, side) => new Int32Array(hashes.map((hash) => this.vocabularies[side]!.add(hash))),
      );
      return { first: first!, second: second!, cells: new Int32Array(first!.length * second!.length) };
    });
    this.ends = this.numberLinks();
    this.counts = new Float32Array(2 * this.ends[0].length);
  }

  /** One first term at a time. That needs no hash table, and the links of a row of cells then lie close together. */
  private numberLinks(): [Int32Array, Int32Array] {
    const uses = Array.from({ length: this.vocabularies[0]!.size }, (): number[] => []);
    for (const [index, { first }] of this.pairs.entries())
      for (let row = 0; row < first.length; row++) uses[first[row]!]!.push(index, row);
    const most = sum(this.pairs.map(({ cells }) => cells.length));
    const [firsts, seconds] = [new Int32Array(most), new Int32Array(most)];
    const latestLinks = new Int32Array(this.vocabularies[1]!.size).fill(-1);
    let count = 0;
    uses.forEach((places, term) => {
      const start = count;
      for (let at = 0; at < places.length; at += 2) {
        const { second, cells } = this.pairs[places[at]!]!;
        for (let column = 0, cell = places[at + 1]! * second.length; column < second.length; column++, cell++) {
          const other = second[column]!;
          if (latestLinks[other]! < start) {
            seconds[count] = other;
            latestLinks[other] = count++;
          }
          cells[cell] = latestLinks[other]!;
        }
      }
      firsts.fill(term, start, count);
    });
    return [firsts.subarray(0, count), seconds.subarray(0, count)];
  }

  /**
   * One round. In each direction, a link's strength is its earlier count times the share of the term that it starts
   * from. A cell counts by the geometric mean of its two chances, which splits into a factor for its row and its column.
   */
  private addExpectedCounts(chosen: number[], shares: Float32Array[]): void {
    const { counts } = this;
    const weights = new Float64Array(MAX_TERMS ** 2);
    const [rowFactors, columnFactors, columnShares, columnPlaces] = Array.from(
      { length: 4 },
      () => new Float64Array(MAX_TERMS),
    ) as [Float64Array, Float64Array, Float64Array, Float64Array];
    const countPair = ({ first, second, cells }: (typeof this.pairs)[number]): void => {
      const [rows, columns] = [first.length, second.length];
      for (let column = 0; column < columns; column++) {
        columnFactors[column] = UNLINKED;
        columnShares[column] = shares[1]![second[column]!]!;
        columnPlaces[column] = (column + 0.5) / columns;
      }
      // By itself, so that the reads from memory overlap.
      for (let cell = 0; cell < cells.length; cell++) weights[cell] = counts[2 * cells[cell]!]!;
      for (let row = 0, cell = 0; row < rows; row++) {
        const share = shares[0]![first[row]!]!;
        const place = (row + 0.5) / rows;
        let rowSum = UNLINKED;
        for (let column = 0; column < columns; column++, cell++) {
          const weight = closeness(place - columnPlaces[column]!) * weights[cell]!;
          columnFactors[column]! += weight * share;
          rowSum += weight * columnShares[column]!;
          weights[cell] = weight;
        }
        rowFactors[row] = Math.sqrt(share / rowSum);
      }
      for (let column = 0; column < columns; column++)
        columnFactors[column] = Math.sqrt(columnShares[column]! / columnFactors[column]!);
      for (let row = 0, cell = 0; row < rows; row++) {
        for (let column = 0; column < columns; column++, cell++)
          counts[2 * cells[cell]! + 1]! += weights[cell]! * rowFactors[row]! * columnFactors[column]!;
      }
    };
    for (const index of chosen) countPair(this.pairs[index]!);
  }

  /** A lexicon from the pairs with these indexes, and from no others. */
  learn(chosen: number[]): StoredLexicon {
    const uses = this.vocabularies.map(({ size }) => new Float32Array(size));
    const [firstUses, secondUses] = uses as [Float32Array, Float32Array];
    for (const index of chosen) {
      const { first, second } = this.pairs[index]!;
      for (const term of first) firstUses[term]!++;
      for (const term of second) secondUses[term]!++;
    }
    const [firsts, seconds] = this.ends;
    const counts = this.counts.fill(1);
    for (let round = 0; round < ROUNDS; round++) {
      for (let at = 0; at < counts.length; at += 2) {
        counts[at] = counts[at + 1]!;
        counts[at + 1] = 0;
      }
      const shares = uses.map((side) => side.map((count) => (round === 0 ? 1 : 1 / (count + SMOOTHING))));
      this.addExpectedCounts(chosen, shares);
    }
    const links: number[] = [];
    for (let link = 0; link < firsts.length; link++) {
      const count = counts[2 * link + 1]!;
      if (count < MIN_COUNT) continue;
      const [first, second] = [firsts[link]!, seconds[link]!];
      if (count >= MIN_SHARE * Math.max(firstUses[first]!, secondUses[second]!))
        links.push(first, second, Math.round(100 * count));
    }
    return {
      terms: this.vocabularies.map((vocabulary) => [...vocabulary.firstKeys()]),
      uses: uses.map((each) => [...each]),
      links,
    };
  }
}
