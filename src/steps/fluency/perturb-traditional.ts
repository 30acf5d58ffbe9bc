/** The traditional methods of `perturb`: a row phase, since each row's edits follow from its own id and text. */
import { settingFile } from "../../engine/setting-files.ts";
import type { PlanContext, RowPhase } from "../../engine/step.ts";
import { openInputFiles } from "../../formats/input-file.ts";
import { readUniMorph } from "../../formats/unimorph.ts";
import type { Row } from "../../sql/database.ts";
import { textIn } from "../../store/sides.ts";
import { countCharacters } from "../../text/chunking.ts";
import { sameLanguage } from "../../text/language-tags.ts";
import { applyEdits, DIMENSIONS, type Editor, mostEdits } from "../../text/perturb/edits.ts";
import { englishMorphology } from "../../text/perturb/english.ts";
import { Paradigms } from "../../text/perturb/paradigms.ts";
import { deletion, repetition, shuffle } from "../../text/perturb/spans.ts";
import { drawEdits, type Morphology, TRADITIONAL_DIMENSIONS } from "../../text/perturb/traditional.ts";
import { SettingError } from "../../util/errors.ts";
import { Random } from "../../util/random.ts";
import {
  chosenOperations,
  type PerturbContext,
  type PerturbSettings,
  perturbColumns,
  placeBelow,
} from "./perturb-settings.ts";

const SPAN_EDITORS: Record<string, Editor> = { repetition, deletion, shuffle };
/** How many draws each copy gets to differ from the others. */
const TRIES = 4;

export function unimorphFiles({ settings, baseDir }: PlanContext<PerturbSettings>): string[] {
  return settings.unimorph ? [settingFile(baseDir, settings.unimorph, ["unimorph"])] : [];
}

function operationsOf({ settings, input }: PerturbContext): string[] {
  const operations = chosenOperations(settings, Object.keys(TRADITIONAL_DIMENSIONS));
  const language = settings.language ?? input.languages[0] ?? "en";
  if (!settings.unimorph && !sameLanguage(language, "en") && operations.some((name) => !SPAN_EDITORS[name])) {
    throw new SettingError(
      [],
      `agreement and inflection in "${language}" need a table from https://unimorph.github.io: set "unimorph: FILE". ` +
        `Or leave them out, with "operations: [${Object.keys(SPAN_EDITORS).join(", ")}]".`,
    );
  }
  return operations;
}

async function morphologyOf(context: PerturbContext): Promise<Morphology> {
  const [path] = unimorphFiles(context);
  if (!path) return englishMorphology();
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

export const traditionalRows: RowPhase<PerturbSettings> = {
  columns(context) {
    operationsOf(context);
    return perturbColumns(context);
  },
  async start(context) {
    const { seed, name, settings } = context;
    const operations = operationsOf(context);
    const needsMorphology = operations.some((operation) => !SPAN_EDITORS[operation]);
    const all: Record<string, Editor> = { ...SPAN_EDITORS, ...(needsMorphology && (await morphologyOf(context))) };
    const editors = operations.map((operation): [string, Editor] => [operation, all[operation]!]);

    const childrenOf = (row: Row): Row[] => {
      const source = textIn(row, "text");
      const random = new Random(`${seed}/${name}/${row.id}`);
      const most = settings.method === "trad_single" ? 1 : mostEdits(countCharacters(source));
      const children: Row[] = [];
      for (let tries = 0; children.length < settings.copies && tries < TRIES * settings.copies; tries++) {
        const { text, edits } = applyEdits(source, drawEdits(source, 1 + random.below(most), editors, random));
        if (edits.length === 0) break;
        if (text === source || children.some((child) => child.text === text)) continue;
        const used = edits.map(({ operation }) => operation!);
        for (const operation of used) context.count(operation);
        children.push({
          text,
          ...placeBelow(row, context),
          operations: used,
          dimensions: DIMENSIONS.filter((each) => used.some((name) => TRADITIONAL_DIMENSIONS[name]!.includes(each))),
          edit_count: edits.length,
          edits,
        });
      }
      return children;
    };
    return (rows) =>
      rows.map(childrenOf).map((children) => (children[0] ? { children } : { reason: "no_operation_fits" }));
  },
};
