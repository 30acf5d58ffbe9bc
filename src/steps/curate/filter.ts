import { existsSync, readFileSync } from "node:fs";
import * as z from "zod";
import { requireTaggedText } from "../../engine/columns.ts";
import { defineStep, type PlanContext, type StepContext, type Verdict } from "../../engine/step.ts";
import { decodeText } from "../../formats/encoding.ts";
import { resolvePath } from "../../formats/paths.ts";
import type { Row } from "../../sql/database.ts";
import { columnNamed, holdsPairs } from "../../store/record.ts";
import { sidesReader } from "../../store/sides.ts";
import { RULE_SETS, withoutC4Lines } from "../../text/web-rules.ts";
import { Words } from "../../text/words.ts";
import { toArray } from "../../util/collections.ts";
import { SettingError } from "../../util/errors.ts";
import { plural } from "../../util/units.ts";
import { learnNorms, type Norms } from "./filter-norms.ts";
import { buildRules, type Rule, ruleSettings } from "./filter-rules.ts";
import { pageLanguage, pageRules } from "./filter-web.ts";
import { DETECTED_LANGUAGE } from "./language.ts";
import { MARKUP_REMOVED } from "./normalize.ts";

const idList = z.union([z.array(z.string()), z.string()]).default([]);

export const settings = z.strictObject({
  ...ruleSettings,
  rule_sets: z
    .union([z.enum(RULE_SETS), z.array(z.enum(RULE_SETS))])
    .default([])
    .transform((sets) => toArray(sets))
    .describe(
      "For documents: published rule sets to apply as well. `gopher` is both its quality and its repetition rules.",
    ),
  keep: idList.describe("Ids to keep whatever the rules say: a list, or a file with one id a line."),
  drop: idList.describe("Ids to reject, with the reason `drop_list`: a list, or a file with one id a line."),
  measures: z.boolean().default(false).describe("Adds each rule's measure as a column `quality_<measure>`."),
});
type Settings = z.infer<typeof settings>;

const LISTS = ["keep", "drop"] as const;
const SAMPLE_PAIRS = 2000;
const SAMPLE_DOCUMENTS = 100;

function listFile({ settings, baseDir }: PlanContext<Settings>, key: (typeof LISTS)[number]): string | undefined {
  const list = settings[key];
  const path = typeof list === "string" ? resolvePath(baseDir, list) : undefined;
  if (path && !existsSync(path))
    throw new SettingError([key], `there is no file at ${path}. For ids, write a list: [ID, ID].`);
  return path;
}

function listedIds(context: PlanContext<Settings>, key: (typeof LISTS)[number]): Set<string> {
  const path = listFile(context, key);
  const lines = path ? decodeText(readFileSync(path), path).split(/[\r\n]+/) : (context.settings[key] as string[]);
  // Spreadsheets add quotes and a header.
  const ids = lines.map((line) => line.trim().replace(/^"(.*)"$/, "$1"));
  return new Set(ids.filter((id) => id !== "" && id.toLowerCase() !== "id" && !id.startsWith("#")));
}

function rulesOf({ settings, input }: StepContext<Settings>, norms: Norms): Rule[] {
  return [...buildRules(settings, norms, holdsPairs(input)), ...pageRules(settings.rule_sets, input)];
}

function rejection({ reason, measure, limit }: Rule, value: number): Verdict {
  const round = (number: number): number => Number(number.toFixed(3));
  return {
    reason,
    detail: limit === undefined ? undefined : `${measure} is ${round(value)}; the limit is ${round(limit)}.`,
  };
}

export const filter = defineStep({
  uses: "filter",
  summary: "Rejects pairs and documents that break simple rules.",
  description: `The first rule that a row breaks gives its reason; an empty side is \`empty\`. Set a rule to \`false\` to turn it off.

No default assumes a script. Lengths are weighted by script, and the usual length ratio, its spread, each side's scripts and
its punctuation habits are learned from a sample of the corpus, and shown in the report. Numbers are compared across digit
systems, separators, counting units (1.5 million and 150万), clocks and the Buddhist calendar.

For web documents, \`rule_sets\` adds the Gopher, C4 and FineWeb rules at their published thresholds, each with its own reason, such
as \`gopher_stop_words\`. C4 also removes the lines that are not sentences; its list of bad words is not included. Stop words,
mean word length and C4's cookie notices apply only to English, and rules on sentence ends not to Thai, Lao or Tibetan.
A document's language is the one that \`language\` detected, or that \`read\` was given, or else it is detected here.

To review by hand, look at the rejects (\`corpusmith show STEP --rejected\`) and put ids in \`keep\` or \`drop\`.`,
  version: 1,
  shape: "row",
  settings,
  files: (context) => LISTS.flatMap((key) => listFile(context, key) ?? []),
  rows: {
    columns(context) {
      const { input, settings } = context;
      const hasLists = LISTS.some((key) => settings[key].length > 0);
      const markup = columnNamed(input, MARKUP_REMOVED)?.by ? [MARKUP_REMOVED] : [];
      if (holdsPairs(input) && settings.rule_sets.length > 0)
        throw new SettingError(["rule_sets"], "these are for documents, and the input holds pairs.");
      const language = columnNamed(input, DETECTED_LANGUAGE)?.by ? [DETECTED_LANGUAGE] : [];
      const rules = settings.measures ? rulesOf(context, learnNorms([], [])) : [];
      return {
        reads: [...requireTaggedText(input), ...markup, ...language, ...(hasLists ? ["id"] : [])],
        edits: settings.rule_sets.includes("c4") ? ["text"] : [],
        adds: rules.flatMap(({ measure }) =>
          measure ? { name: `quality_${measure}`, type: "DOUBLE", describesText: true } : [],
        ),
      };
    },
    fit: {
      rows: ({ input }) => (holdsPairs(input) ? SAMPLE_PAIRS : input.languages.length * SAMPLE_DOCUMENTS),
      learn(sample, context): Norms {
        const { input, note, finding } = context;
        const [keep, drop] = [listedIds(context, "keep"), listedIds(context, "drop")];
        const both = [...keep].filter((id) => drop.has(id));
        if (both.length > 0)
          throw new SettingError(
            ["drop"],
            `${plural(both.length, "id")} in both "keep" and "drop", such as ${both[0]}.`,
          );
        if (keep.size + drop.size > 0)
          note(`The lists have ${plural(keep.size, "id")} to keep and ${drop.size} to drop.`);
        const norms = learnNorms(
          sample.map(sidesReader(input)),
          holdsPairs(input) ? input.languages : input.languages.slice(0, 1),
        );
        finding("scripts", norms.scripts);
        if (holdsPairs(input)) finding("length_ratio", { usual: norms.lengthRatio, spread: norms.lengthSpread });
        return norms;
      },
    },
    start(context, norms) {
      const { input, settings, count } = context;
      const rules = rulesOf(context, norms);
      const [keep, drop] = [listedIds(context, "keep"), listedIds(context, "drop")];
      const sidesOf = sidesReader(input);
      const sides = (holdsPairs(input) ? [0, 1] : [0]).map(() => new Words());
      const cleansLines = settings.rule_sets.includes("c4");
      const judge = (row: Row): Verdict | undefined => {
        const texts = sidesOf(row);
        const cleaned = cleansLines ? withoutC4Lines(texts[0]!, pageLanguage(input, row)) : texts[0]!;
        const isEdited = cleaned !== texts[0];
        // A page with no lines left is judged as it came, so that its reason says more than "empty".
        if (cleaned !== "") texts[0] = cleaned;
        for (let side = 0; side < sides.length; side++) sides[side]!.scan(texts[side]!);
        const set: Row | undefined = settings.measures ? {} : undefined;
        let verdict: Verdict | undefined = drop.has(row.id as string) ? { reason: "drop_list" } : undefined;
        for (const rule of rules) {
          if (verdict && !set) break;
          const value = rule.value(sides, row);
          if (set && rule.measure) set[`quality_${rule.measure}`] = value;
          if (!verdict && rule.fails(value, row)) verdict = rejection(rule, value);
        }
        if (isEdited && cleaned === "") verdict ??= { reason: "c4_sentences" };
        if (verdict && keep.has(row.id as string)) {
          count("kept_by_list");
          verdict = undefined;
        }
        if (isEdited && !verdict && cleaned !== "") return { set: { ...set, text: cleaned } };
        return set ? { ...verdict, set } : verdict;
      };
      return (rows) => rows.map(judge);
    },
  },
});
