/** A set of 32-bit hashes that is cleared in constant time, for use once a row. It is several times faster than Set. */
export class IntSet {
  size = 0;
  private keys = new Int32Array(64);
  /** A slot is in use when its stamp is the current one. */
  private stamps = new Int32Array(64);
  private stamp = 1;
  private shift = 26;

  /** Empties the set, and makes room for `capacity` values. */
  reset(capacity: number): this {
    const bits = Math.max(6, 33 - Math.clz32(capacity));
    if (this.keys.length < 1 << bits || this.stamp === 0x3fffffff) {
      this.keys = new Int32Array(1 << bits);
      this.stamps = new Int32Array(1 << bits);
      this.stamp = 0;
    }
    this.shift = 32 - bits;
    this.stamp++;
    this.size = 0;
    return this;
  }

  /** Replaces the contents with the first `count` of `values`. */
  load(values: ArrayLike<number>, count = values.length): this {
    this.reset(count);
    for (let index = 0; index < count; index++) this.add(values[index]!);
    return this;
  }

  private slotOf(value: number): number {
    const { keys, stamps, stamp, shift } = this;
    const mask = -1 >>> shift;
    let slot = Math.imul(value, 0x9e3779b1) >>> shift;
    while (stamps[slot] === stamp && keys[slot] !== value) slot = (slot + 1) & mask;
    return slot;
  }

  has(value: number): boolean {
    return this.stamps[this.slotOf(value)] === this.stamp;
  }

  /** Returns whether the value is new. */
  add(value: number): boolean {
    const slot = this.slotOf(value);
    if (this.stamps[slot] === this.stamp) return false;
    this.stamps[slot] = this.stamp;
    this.keys[slot] = value;
    this.size++;
    return true;
  }
}
