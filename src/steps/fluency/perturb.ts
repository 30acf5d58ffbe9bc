import { defineJournaledStep, defineStep, type Step } from "../../engine/step.ts";
import { type LlmPerturbSettings, llmParts } from "./perturb-llm.ts";
import { type PerturbSettings, perturbSettings, usesModel } from "./perturb-settings.ts";
import { traditionalRows, unimorphFiles } from "./perturb-traditional.ts";

const common = {
  uses: "perturb",
  summary: "Makes less fluent versions of documents, as their children, one layer down.",
  description: `Its input may be originals or another \`perturb\` step, so methods chain. Only the edited words change: all else stays
byte for byte. [Fluency data](fluency.md) lists the operations, the columns and the reasons for a reject.

\`\`\`yaml
clumsy: { uses: perturb, method: trad_single }
dutch: { uses: perturb, from: artikelen, method: trad_sampled, unimorph: nld }
subtle: { uses: perturb, from: documents, method: llm_sampled, model: { api: openai, name: some-model } }
\`\`\``,
  version: 2,
  makesChildren: true,
};

const withModel = defineJournaledStep({
  ...common,
  ...llmParts,
  // The schema's own check makes sure of the model.
  settings: perturbSettings as unknown as Step<LlmPerturbSettings>["settings"],
}) as unknown as Step<PerturbSettings, undefined>;

export const perturb = defineStep<PerturbSettings>({
  ...common,
  shape: "row",
  settings: perturbSettings,
  files: unimorphFiles,
  rows: traditionalRows,
  variant: (settings) => (usesModel(settings) ? withModel : undefined),
});
