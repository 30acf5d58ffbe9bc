/** A config as TypeScript sees it. Every type follows from the schema that validates it. */
import type * as z from "zod";
import type { commonSettings, projectSettings } from "../engine/pipeline.ts";

interface Schemas {
  read: typeof import("./acquire/read.ts").settings;
  chunk: typeof import("./acquire/chunk.ts").settings;
  dedup: typeof import("./curate/dedup.ts").settings;
  normalize: typeof import("./curate/normalize.ts").settings;
  language: typeof import("./curate/language.ts").settings;
  filter: typeof import("./curate/filter.ts").settings;
  align: typeof import("./curate/align.ts").settings;
  "near-dedup": typeof import("./curate/near-dedup.ts").settings;
  decontaminate: typeof import("./curate/decontaminate.ts").settings;
  split: typeof import("./curate/split.ts").settings;
  sample: typeof import("./synthesize/sample.ts").settings;
  validate: typeof import("./synthesize/validate.ts").settings;
  judge: typeof import("./synthesize/judge.ts").settings;
  select: typeof import("./release/select.ts").settings;
  export: typeof import("./release/export.ts").settings;
  sql: typeof import("./escape/sql.ts").settings;
  map: typeof import("./escape/map.ts").settings;
  generate: typeof import("./synthesize/generate-settings.ts").generateSettings;
  perturb: typeof import("./fluency/perturb-settings.ts").perturbSettings;
  score: typeof import("./fluency/score-settings.ts").scoreSettings;
  compose: typeof import("./fluency/compose-settings.ts").composeSettings;
  train: typeof import("./fluency/train-settings.ts").trainSettings;
  evaluate: typeof import("./fluency/evaluate-settings.ts").evaluateSettings;
  attribute: typeof import("./attribution/settings.ts").settings;
}

type Common = Omit<z.input<typeof commonSettings>, "uses">;

/** The config of one kind of step, as in `StepConfig<"split">`, or of any. */
export type StepConfig<Uses extends keyof Schemas = keyof Schemas> = {
  [Each in Uses]: { uses: Each } & Common & z.input<Schemas[Each]>;
}[Uses];

/** Its module checks its settings. */
type CustomStepConfig = { uses: `${string}.${"ts" | "mts" | "js" | "mjs"}` } & Common & Record<string, unknown>;

export interface PipelineConfig extends Omit<z.input<typeof projectSettings>, "steps"> {
  steps: Record<string, StepConfig | CustomStepConfig>;
}
