import { withRoom } from "./collections.ts";

const WORDS = 4;

/** Numbers 128-bit keys, given as 32 hex digits, from 0. It needs 24 to 48 bytes a key, and a Map several times that. */
export class KeyTable {
  size = 0;
  private words = new Uint32Array(WORDS * 512);
  /** Open addressing. A slot holds a key's number plus one. */
  private slots = new Uint32Array(1024);

  numberOf(key: string): number {
    if (2 * (this.size + 1) > this.slots.length) this.grow();
    this.words = withRoom(this.words, WORDS * (this.size + 1));
    // The key is parsed into the next free place, which it keeps if it turns out to be new.
    for (let word = 0; word < WORDS; word++) {
      let bits = 0;
      for (let digit = 8 * word; digit < 8 * word + 8; digit++) {
        const code = key.charCodeAt(digit);
        bits = (bits << 4) | ((code & 15) + 9 * (code >> 6));
      }
      this.words[WORDS * this.size + word] = bits;
    }
    const number = this.place(this.size);
    if (number === this.size) this.size++;
    return number;
  }

  private place(number: number): number {
    const { words, slots } = this;
    const own = WORDS * number;
    const mask = slots.length - 1;
    for (let slot = words[own]! & mask; ; slot = (slot + 1) & mask) {
      if (slots[slot] === 0) slots[slot] = number + 1;
      const other = WORDS * (slots[slot]! - 1);
      let same = 0;
      while (same < WORDS && words[other + same] === words[own + same]) same++;
      if (same === WORDS) return other / WORDS;
    }
  }

  private grow(): void {
    this.slots = new Uint32Array(2 * this.slots.length);
    for (let number = 0; number < this.size; number++) this.place(number);
  }
}
