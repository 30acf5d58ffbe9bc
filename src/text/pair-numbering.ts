/** Numbers pairs of 32-bit integers in order of first appearance. For millions of pairs, Map is far too slow and large. */
export class PairNumbering {
  size = 0;
  /** For each slot: the two keys, and the pair's number plus one. */
  private slots = new Int32Array(3 * 1024);
  private shift = 22;

  private slotOf(first: number, second: number): number {
    const { slots, shift } = this;
    const mask = -1 >>> shift;
    let slot = (Math.imul(first, 0x9e3779b1) + Math.imul(second, 0x85ebca6b)) >>> shift;
    while (slots[3 * slot + 2] !== 0 && (slots[3 * slot] !== first || slots[3 * slot + 1] !== second))
      slot = (slot + 1) & mask;
    return 3 * slot;
  }

  /** -1 for a pair that was never added. */
  find(first: number, second = 0): number {
    return this.slots[this.slotOf(first, second) + 2]! - 1;
  }

  add(first: number, second = 0): number {
    const slot = this.slotOf(first, second);
    if (this.slots[slot + 2] !== 0) return this.slots[slot + 2]! - 1;
    this.slots[slot] = first;
    this.slots[slot + 1] = second;
    this.slots[slot + 2] = ++this.size;
    if (5 * this.size > this.slots.length) this.grow();
    return this.size - 1;
  }

  private grow(): void {
    const old = this.slots;
    this.slots = new Int32Array(4 * old.length);
    this.shift -= 2;
    for (let at = 0; at < old.length; at += 3) {
      if (old[at + 2] === 0) continue;
      const slot = this.slotOf(old[at]!, old[at + 1]!);
      for (let field = 0; field < 3; field++) this.slots[slot + field] = old[at + field]!;
    }
  }

  /** The first key of every pair, by number. */
  firstKeys(): Int32Array {
    const keys = new Int32Array(this.size);
    for (let at = 0; at < this.slots.length; at += 3)
      if (this.slots[at + 2] !== 0) keys[this.slots[at + 2]! - 1] = this.slots[at]!;
    return keys;
  }
}
