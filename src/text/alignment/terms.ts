/** A sentence as the terms that word correspondences are learned between: stems, numbers and punctuation marks. */
import {
  DIGIT,
  describe,
  foldedOf,
  IGNORED,
  kindOf,
  LETTER,
  LETTER_WIDTHS,
  MARK,
  SCRIPTS,
  SOUTHEAST_ASIAN,
  SYMBOL,
  scriptOf,
  traits,
  UNSPACED,
} from "../characters.ts";
import { type Ending, endingOf } from "../sentence-shape.ts";

export interface Terms {
  text: string;
  hashes: number[];
  /** Which of them start with a capital, away from the start of the sentence. Most are names. */
  capitals: number[];
  /** In Latin letters, as `Words` measures it. */
  width: number;
  hasDigits: boolean;
  ending: Ending;
}

/** A word counts by its start, which pools its inflected forms, and makes names and loans look alike. In tenths of letters. */
const STEM_WIDTH = 50;
const HAN = SCRIPTS.indexOf("Hani");
const NEEDS_DICTIONARY = new RegExp(SOUTHEAST_ASIAN);
const QUOTES = /["'\p{Pi}\p{Pf}„「」『』]/u;

let segmenter: Intl.Segmenter | undefined;

/** Thai, Lao, Burmese and Khmer with spaces between their words. */
function withSpaces(text: string): string {
  if (!NEEDS_DICTIONARY.test(text)) return text;
  segmenter ??= new Intl.Segmenter("th", { granularity: "word" });
  // In pieces, since the segmenter's time grows with the square of its input.
  return text.replace(/[^ ]{1,500}/g, (piece) =>
    Array.from(segmenter!.segment(piece), ({ segment }) => segment).join("\u200b"),
  );
}

export function termsOf(original: string): Terms {
  const text = withSpaces(original);
  const hashes: number[] = [];
  const capitals: number[] = [];
  let width = 0;
  let hasDigits = false;
  // The kind and script of the term under way, or 0; and how much of it is in its hash.
  let run = 0;
  let stemmed = 0;
  for (let at = 0; at < text.length; at++) {
    let code = text.charCodeAt(at);
    if (code >= 0xd800 && code < 0xdc00) code = text.codePointAt(at++)!;
    const packed = traits[code] || describe(code);
    const kind = kindOf(packed);
    if (kind === IGNORED) continue;
    const script = scriptOf(packed);
    const folded = foldedOf(packed);
    const letterWidth = LETTER_WIDTHS[script]!;
    if (code !== 0x200b) width += letterWidth;
    if (kind !== LETTER && kind !== UNSPACED && kind !== DIGIT && kind !== MARK) {
      if (kind === SYMBOL) hashes.push(folded > 44 && folded < 128 ? folded : QUOTES.test(text[at]!) ? 34 : folded);
      run = 0;
      continue;
    }
    // Each Han character is a term; in kana, a change of script is the best sign of a new word.
    const type = kind === MARK ? run : 8 * script + kind;
    if (type === 0) continue;
    if (type !== run || script === HAN) {
      if (kind === LETTER && folded !== code && hashes.length > 0) capitals.push(hashes.length);
      hashes.push(0x811c9dc5 | 0);
      run = type;
      stemmed = 0;
    }
    if (kind === DIGIT) hasDigits = true;
    else if (stemmed >= STEM_WIDTH) continue;
    else stemmed += letterWidth;
    hashes[hashes.length - 1] = Math.imul(hashes[hashes.length - 1]! ^ folded, 0x01000193);
  }
  return { text: original, hashes, capitals, width: width / 10, hasDigits, ending: endingOf(original) };
}
