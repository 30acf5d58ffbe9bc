/** What each character is, looked up once and kept in tables, because Unicode regular expressions are slow per row. */

export const SPACE = 1;
export const SYMBOL = 2;
export const DIGIT = 3;
export const LETTER = 4;
/** A letter of a script that puts no spaces between words. */
export const UNSPACED = 5;
export const MARK = 6;
/** Invisible, and part of no word's identity: joiners, soft hyphens, direction marks, variation selectors. */
export const IGNORED = 7;

/** ISO 15924 codes. Letters of any other script count as the first. */
export const SCRIPTS =
  `Zzzz Latn Cyrl Grek Arab Hebr Ethi Deva Beng Guru Gujr Orya Taml Telu Knda Mlym Sinh Thai Laoo Tibt
Mymr Khmr Geor Armn Hang Hani Hira Kana Thaa Syrc Tfng Nkoo Adlm Mong Cher Cans Olck Mtei Vaii Yiii Osma`.split(/\s/);

/**
 * For scripts that differ from the alphabets: how many Latin letters one letter is worth, in tenths,
 * and for those without spaces, how much of a word it is, in quarters.
 */
const WEIGHTS: Record<string, [tenthsOfLetter: number, quartersOfWord?: number]> = {
  Hani: [32, 2],
  Hira: [15, 1],
  Kana: [15, 1],
  Yiii: [30, 2],
  Thai: [10, 1],
  Laoo: [10, 1],
  Khmr: [10, 1],
  Mymr: [10, 1],
  Hang: [22],
  Ethi: [17],
};
export const QUARTERS_OF_WORD = 4;

const CODE_POINTS = 0x110000;
/** 0 until `describe` has seen the code point. */
export const kinds = new Uint8Array(CODE_POINTS);
export const scripts = new Uint8Array(CODE_POINTS);
export const widths = new Uint8Array(CODE_POINTS);
export const wordShares = new Uint8Array(CODE_POINTS);
/** Lower case and compatibility form; for a digit of any script, its ASCII twin. */
export const folded = new Uint32Array(CODE_POINTS);

const scriptPatterns: RegExp[] = [];

function scriptOf(character: string): number {
  for (let index = 1; index < SCRIPTS.length; index++) {
    scriptPatterns[index] ??= new RegExp(`\\p{scx=${SCRIPTS[index]}}`, "u");
    if (scriptPatterns[index]!.test(character)) return index;
  }
  return 0;
}

/** Unicode keeps each script's digits in a run of ten, from zero. */
function digitValue(codePoint: number): number {
  let first = codePoint;
  while (/\p{Nd}/u.test(String.fromCodePoint(first - 1))) first--;
  return (codePoint - first) % 10;
}

/** Fills the tables for a code point, and returns its kind. Use as `kinds[code] || describe(code)`. */
export function describe(codePoint: number): number {
  const character = String.fromCodePoint(codePoint);
  const simple = [...character.normalize("NFKC").toLowerCase().replace("ς", "σ").replace("i̇", "i")];
  folded[codePoint] = simple.length === 1 ? simple[0]!.codePointAt(0)! : codePoint;
  widths[codePoint] = 10;
  let kind = SYMBOL;
  if (/[\p{White_Space}\u200b\u1361\u0f0b]/u.test(character)) kind = SPACE;
  else if (/\p{Default_Ignorable_Code_Point}/u.test(character)) kind = IGNORED;
  else if (/\p{M}/u.test(character)) kind = MARK;
  else if (/\p{Nd}/u.test(character)) {
    kind = DIGIT;
    folded[codePoint] = 48 + digitValue(codePoint);
  } else if (/\p{L}/u.test(character)) {
    scripts[codePoint] = scriptOf(character);
    const [width = 10, share = 0] = WEIGHTS[SCRIPTS[scripts[codePoint]!]!] ?? [];
    widths[codePoint] = width;
    wordShares[codePoint] = share;
    kind = share > 0 ? UNSPACED : LETTER;
  }
  kinds[codePoint] = kind;
  return kind;
}

const WRITING_SYSTEMS: Record<string, string[]> = {
  Hans: ["Hani"],
  Hant: ["Hani"],
  Jpan: ["Hani", "Hira", "Kana"],
  Kore: ["Hang", "Hani"],
};

/** The indexes in `SCRIPTS` of what a language tag's script subtag stands for. */
export function scriptIndexes(script: string): number[] {
  return (WRITING_SYSTEMS[script] ?? [script]).map((code) => Math.max(0, SCRIPTS.indexOf(code)));
}
