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
/** A character class for Thai, Lao, Burmese and Khmer, whose word boundaries take a dictionary to find. */
export const SOUTHEAST_ASIAN = "[\\u0e00-\\u0eff\\u1000-\\u109f\\u1780-\\u17ff]";
export const QUARTERS_OF_WORD = 4;

/**
 * For each code point, 0 until `describe` has seen it, then its traits packed in one number for a single lookup:
 * kind (3 bits), share of a word (2), script (6), and its folded form (21). That is its lower case and compatibility
 * form or, for a digit of any script, its ASCII twin.
 */
export const traits = new Int32Array(0x110000);
export const kindOf = (packed: number): number => packed & 7;
export const wordShareOf = (packed: number): number => (packed >>> 3) & 3;
export const scriptOf = (packed: number): number => (packed >>> 5) & 63;
export const foldedOf = (packed: number): number => packed >>> 11;

/** Tenths of a Latin letter, by index in `SCRIPTS`. */
export const LETTER_WIDTHS = Uint8Array.from(SCRIPTS, (script) => WEIGHTS[script]?.[0] ?? 10);

const scriptPatterns: RegExp[] = [];

function findScript(character: string): number {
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

/** Works out a code point's traits. Use as `traits[code] || describe(code)`. */
export function describe(codePoint: number): number {
  const character = String.fromCodePoint(codePoint);
  const simple = [...character.normalize("NFKC").toLowerCase().replace("ς", "σ").replace("i̇", "i")];
  let folded = simple.length === 1 ? simple[0]!.codePointAt(0)! : codePoint;
  let [kind, script, share] = [SYMBOL, 0, 0];
  if (/[\p{White_Space}\u200b\u1361\u0f0b]/u.test(character)) kind = SPACE;
  else if (/\p{Default_Ignorable_Code_Point}/u.test(character)) kind = IGNORED;
  else if (/\p{M}/u.test(character)) kind = MARK;
  else if (/\p{Nd}/u.test(character)) [kind, folded] = [DIGIT, 48 + digitValue(codePoint)];
  else if (/\p{L}/u.test(character)) {
    script = findScript(character);
    share = WEIGHTS[SCRIPTS[script]!]?.[1] ?? 0;
    kind = share > 0 ? UNSPACED : LETTER;
  }
  traits[codePoint] = kind | (share << 3) | (script << 5) | (folded << 11);
  return traits[codePoint]!;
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
