import { defineStep } from "../../engine/step.ts";
import { type PerturbSettings, perturbSettings } from "./perturb-settings.ts";
import { traditionalRows, unimorphFiles } from "./perturb-traditional.ts";

export const perturb = defineStep<PerturbSettings>({
  uses: "perturb",
  summary: "Makes less fluent versions of documents, as their children, one layer down.",
  description: `Its input may be originals or another \`perturb\` step, so methods chain. Only the edited stretches change.
A text that no operation fits is rejected as \`no_operation_fits\`. See [Fluency data](fluency.md) for the operations.

Adds \`layer\`, \`base_id\`, \`perturb_method\`, \`perturb_step\`, \`operations\`, \`dimensions\`, \`severity\`, \`edit_count\`, \`edits\` and
\`reported_edits\`.`,
  version: 1,
  shape: "row",
  makesChildren: true,
  settings: perturbSettings,
  files: unimorphFiles,
  rows: traditionalRows,
});
