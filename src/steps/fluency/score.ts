import { requireColumn, requireText } from "../../engine/columns.ts";
import { type LlmSettings, llmReads } from "../../engine/llm-step.ts";
import { defineStep, type JournaledStep, type StepContext } from "../../engine/step.ts";
import { isUnscored } from "../../nn/inference/text-scorer.ts";
import type { Row } from "../../sql/database.ts";
import { isPerturbed, ORIGINAL, PLACE_COLUMNS } from "../../store/candidates.ts";
import { holdsPairs } from "../../store/record.ts";
import { textIn } from "../../store/sides.ts";
import { toArray } from "../../util/collections.ts";
import { type KeyPath, SettingError } from "../../util/errors.ts";
import { plural } from "../../util/units.ts";
import { methodHooks, NEEDS_REFERENCE, scoringWork } from "./score-methods.ts";
import { trainedModelReferences } from "./score-models.ts";
import { AncestorTexts } from "./score-references.ts";
import { type ScoreSettings, scoreSettings } from "./score-settings.ts";

const LONG_TEXT_FATES = { window: "scored in windows", truncate: "only the start was scored", reject: "" };

interface Plan {
  name: string;
  text: string;
  /** The reference is in this column of the row itself, */
  referenceColumn?: string;
  /** or it is the text of the row with this id. */
  referenceId?(row: Row): string;
  isChosen(row: Row): boolean;
}

function planOf({ settings, input, name }: StepContext<ScoreSettings>): Plan {
  const { method, column, methods, steps, layers } = settings;
  const textColumn = (given: string, key: KeyPath): string => {
    const found = requireColumn(input, given, key);
    if (found.type !== "VARCHAR") throw new SettingError(key, `"${given}" is not text.`);
    return found.name;
  };
  const usesPair = holdsPairs(input) && (NEEDS_REFERENCE.includes(method) || method === "command");
  const usual = usesPair ? { column: "source_text" } : NEEDS_REFERENCE.includes(method) ? "original" : undefined;
  const { reference = usual } = settings;
  const placeOf = (row: Row): Row => (isPerturbed(input) ? row : {});
  const among = (wanted: unknown, value: unknown): boolean =>
    wanted === undefined || toArray<unknown>(wanted).includes(value);
  return {
    name: `score_${settings.name ?? name}`,
    text: column ? textColumn(column, ["column"]) : requireText(input).at(-1)!,
    referenceColumn: typeof reference === "object" ? textColumn(reference.column, ["reference", "column"]) : undefined,
    referenceId:
      typeof reference === "string"
        ? (row): string => {
            const { base_id, layer } = placeOf(row);
            return ((reference === "original" ? base_id : layer === 0 ? null : row.parent_id) ?? row.id) as string;
          }
        : undefined,
    isChosen(row) {
      const { perturb_method, perturb_step, layer } = placeOf(row);
      return among(methods, perturb_method ?? ORIGINAL) && among(steps, perturb_step) && among(layers, layer ?? 0);
    },
  };
}

const definition: JournaledStep<ScoreSettings, unknown, unknown> = {
  uses: "score",
  summary: "Adds a score for each text, from a model, a metric, a judge or your own program. Higher is always better.",
  description: `| Method | Score | Default model |
|---|---|---|
| \`perplexity\` | The mean log-probability of the tokens after the first: the negative log of perplexity. | SmolLM2-135M-Instruct |
| \`gptscore\` | The mean log-probability of the tokens, after a prompt that shows the reference. | SmolLM2-135M-Instruct |
| \`bertscore\` | BERTScore's F1 against the reference, not rescaled. | roberta-base |
| \`chrf\` | chrF against the reference, from 0 to 100. | |
| \`embedding\` | The cosine of the text's embedding and the reference's. | paraphrase-multilingual-MiniLM-L12-v2 |
| \`classifier\` | A regression model's output, or the probability of \`label\`. With a reference, the model gets the two as a pair. | |
| \`scorer\` | The output of a model that \`train\` made. \`model\` is its folder, that step, or the \`evaluate\` step that picked it. | |
| \`judge\` | A language model's rating from 1 to 5. | |
| \`command\` | What your program prints. | |

Adds \`score_<step>\` and, where the reference is another row, its id as \`score_<step>_reference\`. Rows that \`methods\`, \`steps\` and
\`layers\` leave out are kept, with no score. A text that cannot be scored is a reject. [Scoring](scoring.md) has the rule for long
texts, and the protocol of \`command\`.`,
  version: 2,
  shape: "journaled",
  settings: scoreSettings,
  ...methodHooks,
  references: trainedModelReferences,
  describesAncestors: ({ method, reference }) => typeof reference === "string" || NEEDS_REFERENCE.includes(method),
  columns(context) {
    const { name, text, referenceColumn, referenceId } = planOf(context);
    const judged = context.settings.method === "judge" ? llmReads(context as StepContext<LlmSettings>) : [];
    const places = ["id", "parent_id", "position", ...PLACE_COLUMNS.map((column) => column.name)];
    const adds = [{ name, type: "DOUBLE" }, ...(referenceId ? [{ name: `${name}_reference`, type: "VARCHAR" }] : [])];
    return {
      reads: [...places, text, referenceColumn ?? text, ...judged],
      adds: adds.map((column) => ({ ...column, describesText: true })),
    };
  },
  async start(context) {
    const { name, text, referenceColumn, referenceId, isChosen } = planOf(context);
    const ancestors = new AncestorTexts(context, text);
    let references = new Map<string, string>();
    const referenceOf = (row: Row, id?: string): string | undefined => {
      if (id === undefined) return referenceColumn && textIn(row, referenceColumn);
      return id === row.id ? textIn(row, text) : (references.get(id) ?? "");
    };
    const tally = { scored: 0, long: 0, selfCompared: 0 };
    const work = await scoringWork(context, {
      candidates(row) {
        if (!isChosen(row)) return {};
        const id = referenceId?.(row);
        const candidate = { text: textIn(row, text), reference: referenceOf(row, id) };
        if (candidate.text.trim() === "") return { reason: "empty" };
        if (candidate.reference?.trim() === "")
          return { reason: "no_reference", detail: id && `No earlier step has a text for ${id}.` };
        return [candidate];
      },
      verdict(row, [result]) {
        if (isUnscored(result!)) return result;
        tally.scored++;
        if (result!.isLong) tally.long++;
        if (referenceId?.(row) === row.id) tally.selfCompared++;
        return { set: { [name]: result!.score, [`${name}_reference`]: referenceId?.(row) } };
      },
    });
    return {
      ...work,
      async prepare(rows) {
        const wanted = referenceId ? rows.filter((row) => isChosen(row) && referenceId(row) !== row.id) : [];
        references = await ancestors.find(wanted, new Set(wanted.map((row) => referenceId!(row))));
      },
      async finish(outcome) {
        context.count("scored", tally.scored);
        context.count("long_texts", tally.long);
        if (tally.long > 0)
          context.note(
            `${plural(tally.long, "text")} did not fit the model: ${LONG_TEXT_FATES[context.settings.long_texts]}.`,
          );
        if (tally.scored === 0) context.note("No row was scored.");
        else if (tally.selfCompared === tally.scored)
          context.note('Every text is its own reference. To compare it with another, set "reference".');
        return (await work.finish?.(outcome)) ?? outcome;
      },
    };
  },
};

export const score = defineStep<ScoreSettings>({
  ...definition,
  variant: ({ method }) => (method === "judge" ? { ...definition, isPaid: true } : undefined),
});
