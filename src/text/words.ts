import {
  DIGIT,
  describe,
  folded,
  IGNORED,
  kinds,
  LETTER,
  MARK,
  QUARTERS_OF_WORD,
  SCRIPTS,
  SPACE,
  scripts,
  UNSPACED,
  widths,
  wordShares,
} from "./characters.ts";

const FNV_OFFSET = 0x811c9dc5 | 0;
const FNV_PRIME = 0x01000193;

/** Spreads the bits of a 32-bit value. */
export function mix(value: number): number {
  let bits = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return bits ^ (bits >>> 16);
}

/**
 * One scan of a text, in any script: its tokens as hashes that ignore case and punctuation, and its make-up.
 * A token is a word or a number or, in a script without spaces, one letter with its marks.
 * An instance is reused from text to text, so that scanning allocates nothing.
 */
export class Words {
  count = 0;
  hashes = new Int32Array(256);
  /** How much of a word each token is, in quarters. */
  shares = new Uint8Array(256);
  /** Where each token starts in `text`. */
  starts = new Int32Array(256);
  /** The text that was scanned, composed if it had combining accents. */
  text = "";
  /** In words, counting the letters of unspaced scripts by their shares. */
  words = 0;
  /** In Latin letters: what a text of the same content would measure in an alphabet. */
  width = 0;
  /** The part of `width` that is letters, in tenths, by index in `SCRIPTS`. */
  readonly scriptWidths = new Int32Array(SCRIPTS.length);
  letters = 0;
  digits = 0;
  /** The longest run of letters and digits in a spaced script. */
  longestWord = 0;

  scan(text: string, isComposed = false): this {
    if (this.hashes.length < text.length) {
      this.hashes = new Int32Array(text.length * 2);
      this.shares = new Uint8Array(text.length * 2);
      this.starts = new Int32Array(text.length * 2);
    }
    const { hashes, shares, starts, scriptWidths } = this;
    scriptWidths.fill(0);
    let count = 0;
    let quarters = 0;
    let width = 0;
    let letters = 0;
    let digits = 0;
    let longest = 0;
    let hash = 0;
    // The length of the spaced word under way; -1 in an unspaced letter, which only marks extend; 0 between tokens.
    let run = 0;
    for (let at = 0; at < text.length; at++) {
      const start = at;
      let code = text.charCodeAt(at);
      if (code >= 0xd800 && code < 0xdc00) code = text.codePointAt(at++)!;
      const kind = kinds[code] || describe(code);
      if (kind === LETTER || kind === DIGIT || kind === UNSPACED) {
        if (run <= 0 || kind === UNSPACED) {
          const share = kind === UNSPACED ? wordShares[code]! : QUARTERS_OF_WORD;
          starts[count] = start;
          shares[count++] = share;
          quarters += share;
          hash = FNV_OFFSET;
          run = 0;
        }
        hash = Math.imul(hash ^ folded[code]!, FNV_PRIME);
        hashes[count - 1] = hash;
        run = kind === UNSPACED ? -1 : run + 1;
        if (run > longest) longest = run;
        if (kind === DIGIT) digits++;
        else {
          letters++;
          scriptWidths[scripts[code]!]! += widths[code]!;
        }
      } else if (kind === MARK) {
        if (code < 0x370 && !isComposed) return this.scan(text.normalize(), true);
        if (run !== 0) hashes[count - 1] = hash = Math.imul(hash ^ code, FNV_PRIME);
      } else if (kind === IGNORED) {
        continue;
      } else {
        if (kind === SPACE && run === 0 && at > 0 && kinds[text.charCodeAt(at - 1)] === SPACE) continue;
        run = 0;
      }
      width += widths[code]!;
    }
    this.text = text;
    this.count = count;
    this.words = quarters / QUARTERS_OF_WORD;
    this.width = width / 10;
    this.letters = letters;
    this.digits = digits;
    this.longestWord = longest;
    return this;
  }

  /**
   * Writes to `out` a hash of the `size` words that start at each token, and returns how many it wrote.
   * A shorter text gives one hash, of all of it. Different `salt`s give independent hashes.
   */
  shingles(size: number, out: Int32Array, salt = 0): number {
    const { hashes, shares, count } = this;
    const wanted = size * QUARTERS_OF_WORD;
    let written = 0;
    for (let first = 0; first < count; first++) {
      let hash = salt;
      let quarters = 0;
      for (let next = first; next < count && quarters < wanted; next++) {
        hash = Math.imul(hash ^ hashes[next]!, 0x9e3779b1);
        hash ^= hash >>> 15;
        quarters += shares[next]!;
      }
      if (quarters < wanted && written > 0) break;
      out[written++] = mix(hash);
      if (quarters < wanted) break;
    }
    return written;
  }

  /** 52 bits that are equal for texts with the same tokens. A text with no tokens is hashed as it is. */
  fingerprint(): number {
    const { hashes, count, text } = this;
    let low = 1;
    let high = 2;
    for (let index = 0; index < (count || text.length); index++) {
      const value = count > 0 ? hashes[index]! : text.charCodeAt(index);
      low = mix(low ^ value) + 1;
      high = mix(high + Math.imul(value, 0x9e3779b1)) + 1;
    }
    return (high >>> 12) * 2 ** 32 + (low >>> 0);
  }
}
