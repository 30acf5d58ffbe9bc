/** The traditional methods of `perturb`: a row phase, since each row's edits follow from its own id and text. */
import { settingFile } from "../../engine/setting-files.ts";
import type { PlanContext, RowPhase } from "../../engine/step.ts";
import { withOptions } from "../../engine/validation.ts";
import { openInputFiles } from "../../formats/input-file.ts";
import { readUniMorph } from "../../formats/unimorph.ts";
import type { Row } from "../../sql/database.ts";
import { textIn } from "../../store/sides.ts";
import { countCharacters } from "../../text/chunking.ts";
import { sameLanguage } from "../../text/language-tags.ts";
import { applyEdits, DIMENSIONS, type Editor, mostEdits, type RecordedEdit } from "../../text/perturb/edits.ts";
import { englishEditors } from "../../text/perturb/english.ts";
import { Paradigms } from "../../text/perturb/paradigms.ts";
import { misspelling, punctuation } from "../../text/perturb/slips.ts";
import { deletion, repetition, shuffle } from "../../text/perturb/spans.ts";
import {
  drawEdits,
  type Morphology,
  TRADITIONAL_DIMENSIONS,
  USUAL_OPERATIONS,
} from "../../text/perturb/traditional.ts";
import { SettingError } from "../../util/errors.ts";
import { Random } from "../../util/random.ts";
import {
  chosenOperations,
  type PerturbSettings,
  perturbColumns,
  perturbSettings,
  placeBelow,
  usesModel,
} from "./perturb-settings.ts";

const ANY_LANGUAGE: Record<string, Editor> = { repetition, deletion, shuffle, misspelling, punctuation };
const ENGLISH_ONLY = ["function_word", "word_choice"];
/** How many draws each copy gets to differ from the others. */
const TRIES = 4;

type Source = Pick<PlanContext<PerturbSettings>, "settings" | "baseDir">;

export function unimorphFiles({ settings, baseDir }: Source): string[] {
  return settings.unimorph ? [settingFile(baseDir, settings.unimorph, ["unimorph"])] : [];
}

function operationsOf(settings: PerturbSettings, inputLanguage = "en"): string[] {
  const operations = settings.operations
    ? chosenOperations(settings, Object.keys(TRADITIONAL_DIMENSIONS))
    : USUAL_OPERATIONS;
  const language = settings.language ?? inputLanguage;
  const english = operations.find((name) => ENGLISH_ONLY.includes(name));
  if (english && (settings.unimorph || !sameLanguage(language, "en")))
    throw new SettingError(["operations"], `"${english}" is for English, with no "unimorph".`);
  if (!settings.unimorph && !sameLanguage(language, "en") && operations.some((name) => !ANY_LANGUAGE[name])) {
    throw new SettingError(
      [],
      `agreement and inflection in "${language}" need a table from https://unimorph.github.io: set "unimorph: FILE". ` +
        `Or leave them out, with "operations: [repetition, deletion, shuffle]".`,
    );
  }
  return operations;
}

async function morphologyOf(context: Source): Promise<Morphology> {
  const [path] = unimorphFiles(context);
  if (!path) return englishEditors();
  const paradigms = new Paradigms();
  const cleanup: (() => void)[] = [];
  try {
    for (const file of await openInputFiles(path, context.settings.unimorph!, undefined, cleanup))
      for await (const inflections of readUniMorph(file))
        for (const inflection of inflections) paradigms.add(inflection);
  } finally {
    for (const close of cleanup) close();
  }
  if (paradigms.isEmpty)
    throw new SettingError(["unimorph"], 'no line of it is a lemma, a form and features such as "V;IND;PRS;3;SG".');
  return paradigms.morphology();
}

export interface Perturbed {
  text: string;
  edits: RecordedEdit[];
}

/** Gives a text's distinct damaged copies. There may be fewer than `copies`, or none. */
async function openEditor(source: Source, language?: string): Promise<(text: string, seed: string) => Perturbed[]> {
  const { settings } = source;
  const operations = operationsOf(settings, language);
  const needsMorphology = operations.some((operation) => !ANY_LANGUAGE[operation]);
  const all: Record<string, Editor> = { ...ANY_LANGUAGE, ...(needsMorphology && (await morphologyOf(source))) };
  const editors = operations.map((operation): [string, Editor] => [operation, all[operation]!]);
  return (text, seed) => {
    const random = new Random(seed);
    const most = settings.method === "trad_single" ? 1 : mostEdits(countCharacters(text));
    const copies: Perturbed[] = [];
    for (let tries = 0; copies.length < settings.copies && tries < TRIES * settings.copies; tries++) {
      const copy = applyEdits(text, drawEdits(text, 1 + random.below(most), editors, random));
      if (copy.edits.length === 0) break;
      if (copy.text !== text && !copies.some((other) => other.text === copy.text)) copies.push(copy);
    }
    return copies;
  };
}

/** As in the `perturb` step. */
export type PerturberOptions = Partial<Pick<PerturbSettings, "operations" | "copies" | "language" | "unimorph">> & {
  method?: "trad_single" | "trad_sampled";
  seed?: number;
};

/**
 * The traditional methods, outside any pipeline. A text's edits follow from it and the seed.
 * @example (await loadPerturber({ operations: ["agreement"] }))("These boats are painted.")
 */
export function loadPerturber({ seed = 0, ...given }: PerturberOptions = {}): Promise<(text: string) => Perturbed[]> {
  return withOptions(perturbSettings, given, async (settings) => {
    if (usesModel(settings)) throw new SettingError(["method"], "a language model's edits need the perturb step.");
    const edit = await openEditor({ settings, baseDir: "." });
    return (text: string) => edit(text, `${seed}/${text}`);
  });
}

export const traditionalRows: RowPhase<PerturbSettings> = {
  columns(context) {
    operationsOf(context.settings, context.input.languages[0]);
    return perturbColumns(context);
  },
  async start(context) {
    const edit = await openEditor(context, context.input.languages[0]);
    const childrenOf = (row: Row): Row[] =>
      edit(textIn(row, "text"), `${context.seed}/${context.name}/${row.id}`).map(({ text, edits }) => {
        const used = edits.map(({ operation }) => operation!);
        for (const operation of used) context.count(operation);
        return {
          text,
          ...placeBelow(row, context),
          operations: used,
          dimensions: DIMENSIONS.filter((each) => used.some((name) => TRADITIONAL_DIMENSIONS[name]!.includes(each))),
          edit_count: edits.length,
          edits,
        };
      });
    return (rows) =>
      rows.map(childrenOf).map((children) => (children[0] ? { children } : { reason: "no_operation_fits" }));
  },
};
