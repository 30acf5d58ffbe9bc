/** MinHash signatures in bands, to find texts that may be similar, and the exact measure, to check them. */
import { IntSet } from "./int-set.ts";
import { mix, Words } from "./words.ts";

export interface Banding {
  bands: number;
  rowsPerBand: number;
}

/**
 * The fewest false candidates that twelve bands allow, while a pair at the threshold is still found 99 times in 100.
 * Each band is a column to sort, so their number sets the cost.
 */
export function bandingFor(threshold: number): Banding {
  const bands = 12;
  let rowsPerBand = 1;
  while (rowsPerBand < 10 && 1 - (1 - threshold ** (rowsPerBand + 1)) ** bands >= 0.99) rowsPerBand++;
  return { bands, rowsPerBand };
}

/** The shingles of one text at a time. */
export class Shingles {
  readonly words = new Words();
  hashes = new Int32Array(256);
  count = 0;

  constructor(private readonly size: number) {}

  of(text: string): this {
    const { words } = this;
    words.scan(text);
    if (this.hashes.length <= words.count) this.hashes = new Int32Array(words.count * 2);
    this.count = words.shingles(this.size, this.hashes);
    // A text with no words is like nothing but itself.
    if (this.count === 0) this.hashes[this.count++] = words.fingerprint() | 0;
    return this;
  }

  /** Valid until the next text. */
  get all(): Int32Array {
    return this.hashes.subarray(0, this.count);
  }
}

const EMPTY = 0x7fffffff;
/** As many as a double holds. */
const SKETCH_BITS = 52;

/**
 * Each shingle is hashed into one slot, not into all of them. Further rounds, with other hashes, fill only the slots
 * that are still empty (fast similarity sketching: Dahlgaard, Knudsen and Thorup, 2017). A long text takes one round.
 */
export class MinHasher {
  private readonly slots: Int32Array;

  constructor(
    private readonly banding: Banding,
    private readonly seed: number,
  ) {
    this.slots = new Int32Array(banding.bands * banding.rowsPerBand);
  }

  /**
   * Appends to `out` a key for each band, then a sketch with one bit of each of the first slots.
   * Texts with a key in common are candidates.
   */
  sign({ hashes, count }: Shingles, out: number[]): void {
    const { slots } = this;
    const size = slots.length;
    slots.fill(EMPTY);
    for (let round = 0, empty = size; empty > 0; round++) {
      const salt = mix(this.seed + Math.imul(round + 1, 0x9e3779b1));
      // A later round's values are all larger than an earlier one's.
      const rank = Math.min(round, 1022) << 21;
      for (let index = 0; index < count; index++) {
        const hash = mix(hashes[index]! ^ salt);
        const slot = ((hash >>> 16) * size) >>> 16;
        const value = rank | (Math.imul(hash, 0x2c1b3c6d) >>> 11);
        if (value >= slots[slot]!) continue;
        if (slots[slot] === EMPTY) empty--;
        slots[slot] = value;
      }
    }
    const { bands, rowsPerBand } = this.banding;
    for (let band = 0; band < bands; band++) {
      let [low, high] = [band, ~band];
      for (let slot = band * rowsPerBand; slot < (band + 1) * rowsPerBand; slot++) {
        low = mix(low ^ slots[slot]!);
        high = mix(high + slots[slot]!);
      }
      out.push((high >>> 12) * 2 ** 32 + (low >>> 0));
    }
    let sketch = 0;
    for (let slot = 0; slot < Math.min(SKETCH_BITS, size); slot++) sketch = 2 * sketch + (slots[slot]! & 1);
    out.push(sketch);
  }
}

/**
 * The most bits in which the sketches of two texts at the threshold differ, but for about 1 time in 2,000.
 * Candidates that differ in more are not worth checking against their texts.
 */
export function maxSketchDistance(threshold: number): number {
  const chance = (1 - threshold) / 2;
  return Math.ceil(SKETCH_BITS * chance + 3.5 * Math.sqrt(SKETCH_BITS * chance * (1 - chance)));
}

const [first, second] = [new IntSet(), new IntSet()];

/** The exact Jaccard similarity of two texts' shingles. */
export function jaccard(a: Int32Array, b: Int32Array): number {
  first.load(a);
  second.reset(b.length);
  let shared = 0;
  for (let index = 0; index < b.length; index++) if (second.add(b[index]!) && first.has(b[index]!)) shared++;
  return shared / (first.size + second.size - shared);
}
