/**
 * Learns which terms translate each other, by expectation-maximization: IBM model 1 in both directions at once, with
 * a mild pull towards the diagonal, and links counted only as far as the two directions agree.
 */
import { PairNumbering } from "../pair-numbering.ts";
import { closeness, type StoredLexicon } from "./lexicon.ts";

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
  private readonly pairs: Int32Array[][];
  private readonly cells: Int32Array[];
  private readonly ends: [Int32Array, Int32Array];

  /** `pairs` holds each side's term hashes. */
  constructor(pairs: number[][][]) {
    this.pairs = pairs.map((sides) =>
      sides.map((hashes, side) => Int32Array.from(hashes, (hash) => this.vocabularies[side]!.add(hash))),
    );
    const links = new PairNumbering();
    this.cells = this.pairs.map(([first, second]) => {
      const cells = new Int32Array(first!.length * second!.length);
      let cell = 0;
      for (const a of first!) for (const b of second!) cells[cell++] = links.add(a, b);
      return cells;
    });
    this.ends = links.keys();
  }

  private expectedCounts(chosen: number[], strengths: Float32Array | undefined, counts: Float32Array): void {
    const [columnSums, weights] = [new Float32Array(1024), new Float32Array(2 * 256 * 256)];
    for (const index of chosen) {
      const [rows, columns] = this.pairs[index]!.map(({ length }) => length) as [number, number];
      const cells = this.cells[index]!;
      const rowSums = new Float32Array(rows);
      columnSums.fill(UNLINKED, 0, columns);
      for (let row = 0, cell = 0; row < rows; row++) {
        let rowSum = UNLINKED;
        for (let column = 0; column < columns; column++, cell++) {
          const near = closeness((row + 0.5) / rows - (column + 0.5) / columns);
          const link = 2 * cells[cell]!;
          const forward = strengths ? near * strengths[link]! : near;
          const backward = strengths ? near * strengths[link + 1]! : near;
          columnSums[column]! += forward;
          rowSum += backward;
          weights[cell] = forward * backward;
        }
        rowSums[row] = rowSum;
      }
      for (let row = 0, cell = 0; row < rows; row++) {
        const rowSum = rowSums[row]!;
        for (let column = 0; column < columns; column++, cell++) {
          counts[cells[cell]!]! += Math.sqrt(weights[cell]! / (rowSum * columnSums[column]!));
        }
      }
    }
  }

  /** A lexicon from the pairs with these indexes, and from no others. */
  learn(chosen: number[]): StoredLexicon {
    const uses = this.vocabularies.map(({ size }) => new Float32Array(size));
    for (const index of chosen) {
      this.pairs[index]!.forEach((terms, side) => {
        for (const term of terms) uses[side]![term]!++;
      });
    }
    const [firsts, seconds] = this.ends;
    const [firstUses, secondUses] = uses as [Float32Array, Float32Array];
    const counts = new Float32Array(firsts.length);
    const strengths = new Float32Array(2 * firsts.length);
    for (let round = 0; round < ROUNDS; round++) {
      for (let link = 0; round > 0 && link < counts.length; link++) {
        strengths[2 * link] = counts[link]! / (firstUses[firsts[link]!]! + SMOOTHING);
        strengths[2 * link + 1] = counts[link]! / (secondUses[seconds[link]!]! + SMOOTHING);
      }
      this.expectedCounts(chosen, round > 0 ? strengths : undefined, counts.fill(0));
    }
    const links: number[] = [];
    for (let link = 0; link < counts.length; link++) {
      const count = counts[link]!;
      if (count < MIN_COUNT) continue;
      const [first, second] = [firsts[link]!, seconds[link]!];
      if (count >= MIN_SHARE * Math.max(firstUses[first]!, secondUses[second]!))
        links.push(first, second, Math.round(100 * count));
    }
    return {
      terms: this.vocabularies.map((vocabulary) => [...vocabulary.keys()[0]]),
      uses: uses.map((each) => [...each]),
      links,
    };
  }
}
