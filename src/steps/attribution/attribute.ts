import { modelHooks } from "../../engine/model-setting.ts";
import { isPublished } from "../../engine/publish.ts";
import { defineJournaledStep, defineStep, type Step } from "../../engine/step.ts";
import { type Example, exampleReader } from "./examples.ts";
import { importedFiles, importScores } from "./imported-scores.ts";
import { addedColumns } from "./outputs.ts";
import type { Result } from "./scoring-pass.ts";
import { type ModelSettings, querySources, settings } from "./settings.ts";

const common = {
  uses: "attribute",
  summary: "Scores each document by how much training on it would help the model on sets of queries.",
  description: `Adds \`score_<set>\` for each query set, \`length\` in tokens, and \`loss\`. A positive score marks a proponent: a small
training step on the document would lower the loss of the set's queries. One pass over the documents scores every set, and a
killed run resumes by row. Rankings and summaries go to the folder \`to\`. See [Attribution](attribution.md) and
[Models and devices](models.md).

A row with nothing to predict is rejected as \`empty\`, \`too_short\`, \`no_completion\` or \`completion_cut\`, and one that cannot
be read as \`not_text\`, \`bad_messages\` or \`chat_template\`.`,
  version: 1,
  isInPlace: isPublished,
};

const imported = defineStep({ ...common, shape: "table", settings, files: importedFiles, run: importScores });

export const attribute = defineJournaledStep<ModelSettings, Example, Result>({
  ...common,
  shape: "journaled",
  // Without `bergson_scores`, the schema requires the model and the queries.
  settings: settings as unknown as Step<ModelSettings>["settings"],
  variant: ({ bergson_scores }) => bergson_scores && (imported as unknown as Step<ModelSettings, undefined>),
  references: (given) => querySources(given).map(({ name, from }) => ({ step: from, path: ["queries", name] })),
  ...modelHooks,
  columns: (context) => ({
    reads: [...new Set(["id", ...exampleReader(context.input, context.settings.columns, ["columns"]).reads])],
    adds: addedColumns(context),
  }),
  prepare: async (context) => (await import("./attribution-work.ts")).prepareAttribution(context),
  start: async (context) => (await import("./attribution-work.ts")).attributionWork(context),
});
