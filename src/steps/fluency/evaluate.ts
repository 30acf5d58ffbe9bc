import { defineStep } from "../../engine/step.ts";
import { setFiles } from "./evaluate-sets.ts";
import {
  type EvaluateContext,
  type EvaluateSettings,
  evaluateSettings,
  methodOf,
  setsOf,
} from "./evaluate-settings.ts";
import { methodHooks } from "./score-methods.ts";
import { trainedModelReferences } from "./score-models.ts";

export const evaluate = defineStep<EvaluateSettings>({
  uses: "evaluate",
  summary: "Measures how well a scoring method, or each checkpoint of a scorer, agrees with human ratings.",
  description: `Its table has a row for each figure, with a bootstrap interval, the same figure for length alone, and the data's checksum.
Only \`external-dev\` sets can pick a checkpoint. \`score\` takes the picked one by this step's name. [Scorers](scorers.md) lists the
published sets that it reads, and their roles.

\`\`\`yaml
picked: { uses: evaluate, model: scorer, checkpoints: all, sets: [jfleg/dev, cohesentia/TrainData.json] }
baseline: { uses: evaluate, method: perplexity, sets: [{ path: mine.csv, columns: { text: essay, rating: grade } }] }
\`\`\``,
  version: 2,
  shape: "table",
  settings: evaluateSettings,
  takesPlainTables: true,
  ignoresInput: () => true,
  references: (settings, earlier) => [
    ...trainedModelReferences(methodOf(settings), earlier),
    ...setsOf(settings).flatMap(({ step }, index) => (step ? [{ step, path: ["sets", index, "step"] }] : [])),
  ],
  async fetch(context) {
    const settings = methodOf(context.settings);
    if (settings) await methodHooks.fetch({ ...context, settings });
  },
  files(context) {
    const settings = methodOf(context.settings);
    return [...setFiles(context), ...(settings ? methodHooks.files({ ...context, settings }) : [])];
  },
  // Its scores stay in the journal, outside its run. So a dry run leaves it out, and sends nothing.
  isInPlace: () => true,
  run: async (context) => (await import("./evaluate-run.ts")).runEvaluation(context as EvaluateContext),
});
