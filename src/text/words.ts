import {
  DIGIT,
  describe,
  foldedOf,
  IGNORED,
  kindOf,
  LETTER,
  LETTER_WIDTHS,
  MARK,
  QUARTERS_OF_WORD,
  SCRIPTS,
  SPACE,
  scriptOf,
  traits,
  UNSPACED,
  wordShareOf,
} from "./characters.ts";

const FNV_OFFSET = 0x811c9dc5 | 0;
const FNV_PRIME = 0x01000193;
const LATIN = SCRIPTS.indexOf("Latn");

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
  /** The part of `width` that is letters and their marks. */
  letterWidth = 0;
  /** The width of the letters alone, in tenths, by index in `SCRIPTS`. */
  readonly scriptWidths = new Int32Array(SCRIPTS.length);
  letters = 0;
  digits = 0;
  /** The longest run of letters and digits in a spaced script. */
  longestWord = 0;
  private hasOtherScripts = false;

  scan(text: string, isComposed = false): this {
    if (this.hashes.length < text.length) {
      this.hashes = new Int32Array(text.length * 2);
      this.shares = new Uint8Array(text.length * 2);
      this.starts = new Int32Array(text.length * 2);
    }
    const { hashes, shares, starts, scriptWidths } = this;
    const { length } = text;
    const table = traits;
    if (this.hasOtherScripts) scriptWidths.fill(0);
    else scriptWidths[LATIN] = 0;
    let count = 0;
    let quarters = 0;
    // Plain Latin letters, letters of any other kind, and all else that takes up room.
    let latin = 0;
    let letters = 0;
    let letterWidth = 0;
    let digits = 0;
    let others = 0;
    let longest = 0;
    let hash = 0;
    // The length of the spaced word under way; -1 in an unspaced letter, which only marks extend; 0 between tokens.
    let run = 0;
    let afterSpace = -1;
    for (let at = 0; at < length;) {
      const start = at;
      let code = text.charCodeAt(at++);
      if (((code | 32) - 97) >>> 0 < 26) {
        // Most text is runs of a to z, which need no table.
        if (run <= 0) {
          starts[count] = start;
          shares[count++] = QUARTERS_OF_WORD;
          quarters += QUARTERS_OF_WORD;
          hash = FNV_OFFSET;
          run = 0;
        }
        hash = Math.imul(hash ^ (code | 32), FNV_PRIME);
        for (; at < length; at++) {
          code = text.charCodeAt(at);
          if (((code | 32) - 97) >>> 0 >= 26) break;
          hash = Math.imul(hash ^ (code | 32), FNV_PRIME);
        }
        hashes[count - 1] = hash;
        latin += at - start;
        run += at - start;
        if (run > longest) longest = run;
        if (code === 32) {
          afterSpace = ++at;
          others++;
          run = 0;
        }
        continue;
      }
      if (code >= 0xd800 && code < 0xdc00) code = text.codePointAt(at++ - 1)!;
      const packed = table[code] || describe(code);
      const kind = kindOf(packed);
      if (kind === LETTER || kind === DIGIT || kind === UNSPACED) {
        if (run <= 0 || kind === UNSPACED) {
          const share = kind === UNSPACED ? wordShareOf(packed) : QUARTERS_OF_WORD;
          starts[count] = start;
          shares[count++] = share;
          quarters += share;
          hash = FNV_OFFSET;
          run = 0;
        }
        hashes[count - 1] = hash = Math.imul(hash ^ foldedOf(packed), FNV_PRIME);
        run = kind === UNSPACED ? -1 : run + 1;
        if (run > longest) longest = run;
        if (kind === DIGIT) digits++;
        else {
          const script = scriptOf(packed);
          letters++;
          letterWidth += LETTER_WIDTHS[script]!;
          scriptWidths[script]! += LETTER_WIDTHS[script]!;
        }
      } else if (kind === MARK) {
        if (code < 0x370 && !isComposed) {
          this.hasOtherScripts = true;
          return this.scan(text.normalize(), true);
        }
        if (run !== 0) hashes[count - 1] = hash = Math.imul(hash ^ code, FNV_PRIME);
        // A vowel sign is as much a part of its word as a letter.
        if (run !== 0) letterWidth += 10;
        else others++;
      } else if (kind !== IGNORED) {
        if (kind !== SPACE || start !== afterSpace) others++;
        if (kind === SPACE) afterSpace = at;
        run = 0;
      }
    }
    this.hasOtherScripts = letters > 0;
    scriptWidths[LATIN]! += 10 * latin;
    this.text = text;
    this.count = count;
    this.words = quarters / QUARTERS_OF_WORD;
    this.letterWidth = letterWidth / 10 + latin;
    this.width = this.letterWidth + digits + others;
    this.letters = letters + latin;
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

  /** Whether a token starts with an ASCII digit. */
  isNumber(index: number): boolean {
    return (this.text.charCodeAt(this.starts[index]!) - 48) >>> 0 < 10;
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
