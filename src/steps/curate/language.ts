import * as z from "zod";
import { requireTaggedText, requireText } from "../../engine/columns.ts";
import { defineStep, type RowFunction, type StepContext, type Verdict } from "../../engine/step.ts";
import { holdsPairs } from "../../store/record.ts";
import { sidesReader, textIn } from "../../store/sides.ts";
import { recurringWords } from "../../text/familiar-words.ts";
import {
  checkLanguage,
  detectorCode,
  hasCloseRelative,
  identifyLanguage,
  type LanguageCheck,
} from "../../text/language-id.ts";
import { sameLanguage } from "../../text/language-tags.ts";
import { PairLanguages } from "../../text/pair-language.ts";
import { Words } from "../../text/words.ts";
import { SettingError } from "../../util/errors.ts";
import { suggest } from "../../util/suggest.ts";

export const settings = z.strictObject({
  languages: z
    .array(z.string())
    .min(1)
    .optional()
    .describe("For documents: the languages to keep. The default is the one given to `read`."),
  skip: z.array(z.string()).default([]).describe("For pairs: languages whose side is not checked."),
  swapped: z
    .enum(["reject", "repair"])
    .default("reject")
    .describe("What to do with a pair whose sides are in each other's language."),
});
type Context = StepContext<z.infer<typeof settings>>;

export const DETECTED_LANGUAGE = "detected_lang";
const SAMPLE_PAIRS = 4000;
/** Of those, as many as have this much text: short sentences hold few words to learn. */
const SAMPLE_CHARACTERS = 400_000;

/** The detector's code for each language to check; undefined for a side that is skipped. */
function codesFor({ input, settings: { skip, languages } }: Context): (string | undefined)[] {
  const isPairs = holdsPairs(input);
  if (isPairs && languages)
    throw new SettingError(["languages"], 'pairs are checked against their own tags. To leave a side out, use "skip".');
  const stray = skip.find((tag) => !input.languages.some((language) => sameLanguage(tag, language)));
  if (stray)
    throw new SettingError(["skip"], `the input has no language "${stray}". ${suggest(stray, input.languages)}`);
  return (languages ?? input.languages).map((language) => {
    if (skip.some((tag) => sameLanguage(tag, language))) return undefined;
    const code = detectorCode(language);
    if (code) return code;
    const remedy = isPairs
      ? `To check only the other side, set "skip: [${language}]" on this step.`
      : "Remove this step.";
    throw new SettingError(
      [],
      `the detector does not know the language "${language}", so it would reject every row. ${remedy}`,
    );
  });
}

function documentChecker(context: Context): RowFunction {
  const codes = codesFor(context).filter((code) => code !== undefined);
  return (rows) =>
    rows.map((row) => {
      const text = textIn(row, "text");
      if (codes.length === 0) return { set: { [DETECTED_LANGUAGE]: identifyLanguage(text) } };
      let check: LanguageCheck | undefined;
      for (const code of codes) if (!check || check.verdict === "other") check = checkLanguage(text, code);
      const set = { [DETECTED_LANGUAGE]: check!.detected };
      return check!.verdict === "other"
        ? { set, reason: "wrong_language", detail: `It reads as ${check!.detected}.` }
        : { set };
    });
}

/** The side is confirmed, or is not checked. */
function isSettled(check: LanguageCheck | undefined): boolean {
  return !check || check.verdict === "confirmed";
}

function pairChecker(context: Context, vocabularies: number[][]): RowFunction {
  const { languages } = context.input;
  const pair = new PairLanguages(languages, codesFor(context), vocabularies);
  const sidesOf = sidesReader(context.input);
  const [first, second] = [new Words(), new Words()];
  const judge = (row: Record<string, unknown>): Verdict | undefined => {
    const texts = sidesOf(row);
    first.scan(texts[0]!);
    second.scan(texts[1]!);
    const checks = [pair.check(0, first, second), pair.check(1, second, first)];
    if (isSettled(checks[0]) && isSettled(checks[1])) return undefined;
    const isSwapped =
      checks.every((each) => each?.verdict !== "confirmed") &&
      pair.belongTo(0, second, first, checks[1]) &&
      pair.belongTo(1, first, second, checks[0]);
    if (isSwapped && context.settings.swapped === "repair")
      return { set: { source_text: row.target_text, target_text: row.source_text } };
    if (isSwapped) return { reason: "swapped", detail: "Each side is in the other's language." };
    const side = checks.findIndex((each) => each?.verdict === "other");
    return side < 0
      ? undefined
      : { reason: "wrong_language", detail: `The ${languages[side]} side reads as ${checks[side]!.detected}.` };
  };
  return (rows) => rows.map(judge);
}

export const language = defineStep({
  uses: "language",
  summary: "Rejects text that is not in the language it should be in.",
  description: `The detector is CLD2, which knows about 160 languages. A language that it does not know is an error, never a
silent rejection. Text too short to tell gets the benefit of the doubt, as does a language that the detector cannot tell from
its neighbour (Bosnian, Croatian and Serbian; Indonesian and Malay; Xhosa and Zulu; Kinyarwanda and Kirundi).

For pairs, both sides are checked, and the reasons are \`wrong_language\` and \`swapped\`. The step first learns each
language's common words from a sample of confirmed sentences. A sentence made of them passes without the detector. Words that
both sides have, such as names and technical terms, do not count against a side, unless it has hardly any others.

For documents, it adds \`detected_lang\`. With no language to expect, it rejects nothing.`,
  version: 2,
  shape: "row",
  settings,
  rows: {
    columns(context) {
      const { input } = context;
      const reads = requireTaggedText(input);
      codesFor(context);
      if (!holdsPairs(input)) return { reads, adds: [{ name: DETECTED_LANGUAGE, type: "VARCHAR" }] };
      return { reads, edits: context.settings.swapped === "repair" ? requireText(input) : [] };
    },
    fit: {
      rows: ({ input }) => (holdsPairs(input) ? SAMPLE_PAIRS : 0),
      learn(sample, context): number[][] {
        if (!holdsPairs(context.input)) return [];
        let room = SAMPLE_CHARACTERS;
        const pairs = sample.map(sidesReader(context.input)).filter(([first, second]) => {
          room -= first!.length + second!.length;
          return room > 0;
        });
        return codesFor(context).map((code, side) => {
          if (code === undefined) return [];
          const confirmed = pairs
            .map((texts) => texts[side]!)
            .filter((text) => checkLanguage(text, code).verdict === "confirmed");
          if (confirmed.length < pairs.length / 2) {
            context.note(
              `Most of the ${context.input.languages[side]} side does not read as that language. ` +
                'If a source has its columns the other way round, give it its own "languages".',
            );
          }
          return hasCloseRelative(code) ? [] : recurringWords(confirmed);
        });
      },
    },
    start: (context, vocabularies) =>
      holdsPairs(context.input) ? pairChecker(context, vocabularies) : documentChecker(context),
  },
});
