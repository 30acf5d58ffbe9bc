import { hash } from "node:crypto";

/** Random choices that follow from a key alone, the same on every machine. The generator is sfc32. */
export class Random {
  private a: number;
  private b: number;
  private c: number;
  private counter: number;

  constructor(key: string) {
    const digest = hash("md5", key);
    const word = (index: number): number => Number.parseInt(digest.slice(8 * index, 8 * index + 8), 16) | 0;
    [this.a, this.b, this.c, this.counter] = [word(0), word(1), word(2), word(3)];
  }

  /** In [0, 1). */
  next(): number {
    this.counter = (this.counter + 1) | 0;
    const bits = (this.a + this.b + this.counter) | 0;
    this.a = this.b ^ (this.b >>> 9);
    this.b = (this.c + (this.c << 3)) | 0;
    this.c = (((this.c << 21) | (this.c >>> 11)) + bits) | 0;
    return (bits >>> 0) / 2 ** 32;
  }

  /** A whole number from 0 up to, but not, `limit`. */
  below(limit: number): number {
    return Math.floor(this.next() * limit);
  }

  pick<T>(items: readonly T[]): T | undefined {
    return items[this.below(items.length)];
  }

  shuffled<T>(items: readonly T[]): T[] {
    const order = [...items];
    for (let last = order.length - 1; last > 0; last--) {
      const other = this.below(last + 1);
      [order[last], order[other]] = [order[other]!, order[last]!];
    }
    return order;
  }

  poisson(mean: number): number {
    const floor = Math.exp(-mean);
    let count = 0;
    for (let product = this.next(); product > floor; product *= this.next()) count++;
    return count;
  }
}
