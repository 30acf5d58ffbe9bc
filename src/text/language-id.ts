/** Language identification with CLD2, and the rules for when its answer counts against a text. */
import { createRequire } from "node:module";
import { messageOf, UserError } from "../util/errors.ts";
import { parseLanguageTag } from "./language-tags.ts";

interface CldResult {
  reliable: boolean;
  textBytes: number;
  languages: { code: string; percent: number; score: number }[];
}

interface CldBinding {
  LANGUAGES: Record<string, string>;
  DETECTED_LANGUAGES: string[];
  detect(text: string, isPlain: true, hint: string, encoding: "", domain: "", http: "", bestEffort: true): CldResult;
}

let binding: CldBinding | undefined;

export function cld(): CldBinding {
  try {
    // The package's own wrapper is asynchronous, and three times slower on sentences.
    binding ??= createRequire(import.meta.url)("cld/build/Release/cld") as CldBinding;
    return binding;
  } catch (error) {
    throw new UserError(
      'Language identification needs the "cld" package, which is compiled when corpusmith is installed. ' +
        `Install a C++ compiler, make and Python, then install corpusmith again. (${messageOf(error).split("\n")[0]})`,
    );
  }
}

/** The start of a long document says as much as the whole. */
const MAX_CHARACTERS = 4000;

/** Languages so close that the detector mistakes one for another on whole sentences. Each passes for the others. */
const INDISTINGUISHABLE = [
  ["bs", "hr", "sr"],
  ["id", "ms"],
  ["no", "nn"],
  ["rw", "rn"],
  ["xh", "zu"],
  ["en", "sco"],
];

/** Languages that the detector often mixes up, but not always. The expected one gets the benefit of the doubt. */
const NEIGHBOURS = [
  ["es", "gl"],
  ["pt", "gl"],
  ["bo", "dz"],
  ["zh", "ja"],
];

/** Languages that look alike, and that the detector does tell apart. A hint would only talk it out of the right answer. */
const LOOKALIKES = [["so", "om", "aa"]];

function areGrouped(groups: string[][], a: string, b: string): boolean {
  return groups.some((group) => group.includes(a) && group.includes(b));
}

export function languageOfCode(code: string): string {
  return parseLanguageTag(code)?.language ?? code;
}

/** The detector's code for a language tag; undefined when it does not know the language. */
export function detectorCode(tag: string): string | undefined {
  const { LANGUAGES, DETECTED_LANGUAGES } = cld();
  const language = languageOfCode(tag);
  // The detector files Sorani under Kurdish.
  const wanted = language === "ckb" ? "ku" : language;
  const codes = DETECTED_LANGUAGES.map((name) => LANGUAGES[name]!);
  // Most codes are the language's own, and parsing them all takes a while.
  return codes.includes(wanted) ? wanted : codes.find((code) => languageOfCode(code) === wanted);
}

function detect(text: string, hint = ""): CldResult {
  return cld().detect(
    text.length > MAX_CHARACTERS ? text.slice(0, MAX_CHARACTERS) : text,
    true,
    hint,
    "",
    "",
    "",
    true,
  );
}

/** The main language of a text, as a two- or three-letter code; undefined when it has too few letters to tell. */
export function identifyLanguage(text: string): string | undefined {
  const [top] = detect(text).languages;
  return top && languageOfCode(top.code);
}

export interface LanguageCheck {
  /** "likely": the detector named another language, or none, but on too little evidence to reject the text. */
  verdict: "confirmed" | "likely" | "other";
  detected?: string;
}

/** Below this many bytes of letters, the detector is often wrong. */
const SHORT_TEXT_BYTES = 40;

/** Checks a text against the language that it should be in, given by its `detectorCode`. */
export function checkLanguage(text: string, code: string): LanguageCheck {
  const expected = languageOfCode(code);
  const result = detect(text);
  const top = result.languages[0];
  if (!top) return { verdict: "likely" };
  const detected = languageOfCode(top.code);
  if (detected === expected) return { verdict: "confirmed", detected };
  if (areGrouped(INDISTINGUISHABLE, detected, expected)) return { verdict: "likely", detected };
  // Names and quotations in another script or language can outweigh the sentence around them.
  const share = result.languages.find((each) => languageOfCode(each.code) === expected)?.percent ?? 0;
  const isWeak = result.textBytes < SHORT_TEXT_BYTES || !result.reliable;
  // English is the detector's favourite wrong answer, since English names turn up in every language.
  const isDoubtful = isWeak || detected === "en" || areGrouped(NEIGHBOURS, detected, expected);
  const mayHint = isDoubtful && !areGrouped(LOOKALIKES, detected, expected);
  const passes = share >= 30 || (mayHint && detect(text, code).languages[0]?.code === code);
  return { verdict: passes ? "likely" : "other", detected };
}

/** Whether a language has a relative so close that they share most of their common words. */
export function hasCloseRelative(code: string): boolean {
  return ["da", "no", "nn", "gl", "zh", "ja"].includes(languageOfCode(code));
}
