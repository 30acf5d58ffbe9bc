/** What is usual in this corpus. The rules measure against it, so no threshold assumes a script or a language. */

import { SCRIPTS, scriptIndexes } from "../../text/characters.ts";
import { parseLanguageTag } from "../../text/language-tags.ts";
import { lengthSkew, usualLengthRatio } from "../../text/length-ratio.ts";
import { endingOf } from "../../text/sentence-shape.ts";
import { Words } from "../../text/words.ts";
import { quantile } from "../../util/collections.ts";

export interface Norms {
  /** For each side, the scripts that it is written in; none when its language is unknown. */
  scripts: string[][];
  /** The second side's usual width, as a multiple of the first's. */
  lengthRatio: number;
  /** The robust standard deviation of `lengthSkew`. */
  lengthSpread: number;
  /** Both languages mark their questions, and their sentences' ends. */
  marksQuestions: boolean;
  marksEnds: boolean;
}

/** How many sample rows a prior belief, such as a usual spread, counts for. */
const PRIOR_ROWS = 10;
const PRIOR_SPREAD = 0.2;
/** A script in which this share of a side's rows is written belongs to the language: Serbian has two. */
const MIN_SCRIPT_SHARE = 0.3;

function scriptsOf(language: string | undefined, mainScripts: number[]): string[] {
  const likely = language && parseLanguageTag(language)?.script;
  if (!language) return [];
  const usual = [...SCRIPTS.keys()].filter((script) => {
    const rows = mainScripts.filter((main) => main === script).length;
    return rows > PRIOR_ROWS && rows >= MIN_SCRIPT_SHARE * mainScripts.length;
  });
  return [...new Set([...(likely ? scriptIndexes(likely) : mainScripts), ...usual])].map((script) => SCRIPTS[script]!);
}

function agreeOn(ending: "question" | "stop", pairs: string[][], languages: string[]): boolean {
  const endings = pairs.map((texts) => texts.map((text) => endingOf(text) === ending));
  const either = endings.filter((sides) => sides.includes(true));
  if (either.length < 2 * PRIOR_ROWS)
    return !languages.some((tag) => /^(th|lo|ja|my|km|bo)$/.test(parseLanguageTag(tag)?.language ?? ""));
  return either.filter((sides) => !sides.includes(false)).length >= (ending === "question" ? 0.9 : 0.5) * either.length;
}

/** `sample` holds each row's texts, in the order of `languages`. */
export function learnNorms(sample: string[][], languages: string[]): Norms {
  const words = new Words();
  const measured = sample.map((texts) =>
    texts.map((text) => {
      const { width, scriptWidths, letters } = words.scan(text);
      return { width, script: letters > 0 ? scriptWidths.indexOf(Math.max(...scriptWidths)) : -1 };
    }),
  );
  const scripts = (languages.length === 2 ? [0, 1] : [0]).map((side) =>
    scriptsOf(
      languages[side],
      measured.map((sides) => sides[side]!.script).filter((script) => script >= 0),
    ),
  );
  const widths = measured
    .map((sides) => sides.map(({ width }) => width))
    .filter((sides) => sides.length === 2 && !sides.includes(0));
  const trust = widths.length / (widths.length + PRIOR_ROWS);
  const lengthRatio = usualLengthRatio(widths);
  const deviations = widths.map(([first, second]) => Math.abs(lengthSkew(first!, second!, lengthRatio)));
  const spread = widths.length > 0 ? 1.4826 * quantile(deviations, 0.5) : 0;
  const pairs = languages.length === 2 ? sample : [];
  return {
    scripts,
    lengthRatio,
    lengthSpread: trust * spread + (1 - trust) * PRIOR_SPREAD,
    marksQuestions: agreeOn("question", pairs, languages),
    marksEnds: agreeOn("stop", pairs, languages),
  };
}
