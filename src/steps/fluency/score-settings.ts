import * as z from "zod";
import { llmSettings } from "../../engine/llm-step.ts";
import { deviceSettings, modelSetting } from "../../engine/model-setting.ts";
import { modelSettings } from "../../llm/settings.ts";
import { oneOrMore } from "./compose-settings.ts";

/** The settings that only some methods take. */
const TAKES = {
  perplexity: ["model", "max_tokens", "batch_tokens"],
  gptscore: ["model", "max_tokens", "batch_tokens", "reference", "template"],
  bertscore: ["model", "max_tokens", "batch_tokens", "reference", "layer"],
  chrf: ["reference"],
  embedding: ["model", "max_tokens", "batch_tokens", "reference", "prefix"],
  classifier: ["model", "max_tokens", "batch_tokens", "reference", "label"],
  scorer: ["model", "max_tokens", "batch_tokens"],
  judge: ["model", "reference", "rubric", "samples", "max_cost"],
  command: ["command", "reference", "lower_is_better"],
};
export type Method = keyof typeof TAKES;

export function takesReference(method: Method): boolean {
  return TAKES[method].includes("reference");
}

/** How a text is scored, whatever table it is from. */
export const methodFields = {
  method: z
    .enum(Object.keys(TAKES) as Method[])
    .default("perplexity")
    .describe("See the table above."),
  model: z
    .union([modelSetting, modelSettings])
    .optional()
    .describe(
      "A name on the Hugging Face Hub, or a folder. For `scorer`, also a step. For `judge`, a language model as in `generate`.",
    ),
  long_texts: z
    .enum(["window", "truncate", "reject"])
    .default("window")
    .describe("What happens to a text with more than `max_tokens`."),
  max_tokens: z.int().min(8).optional().describe("The default is the model's limit, and at most 8192."),
  batch_tokens: z
    .int()
    .min(1)
    .optional()
    .describe("How many tokens the model takes at once. It changes speed and memory, not scores."),
  ...deviceSettings,
  precision: z
    .enum([...deviceSettings.precision.unwrap().options, "int8"])
    .default("fp32")
    .describe(
      `${deviceSettings.precision.description} \`int8\` is for the CPU: [its speed and its cost](benchmarks.md#8-bit-scoring).`,
    ),
  template: z.string().min(1).optional().describe("For `gptscore`: the prompt, as a Jinja template of `reference`."),
  layer: z
    .int()
    .min(1)
    .optional()
    .describe("For `bertscore`. The default is the one that its authors chose for the model, or else the last."),
  prefix: z.string().optional().describe('For `embedding`: put before each text, such as `"query: "` for E5.'),
  label: z
    .string()
    .optional()
    .describe("For `classifier`: the label whose probability is the score. The default is the second of two."),
  rubric: z
    .string()
    .min(1)
    .optional()
    .describe("For `judge`: what makes a text good, from 1 to 5. The default is fluency."),
  samples: z.int().min(1).optional().describe("For `judge`: how many ratings to average. Default: 1."),
  max_cost: llmSettings.max_cost,
  command: z
    .array(z.string())
    .min(1)
    .optional()
    .describe("For `command`: the program and its arguments. No shell is used."),
  lower_is_better: z.boolean().optional().describe("For `command`: its numbers are negated."),
};
export type MethodSettings = z.infer<z.ZodObject<typeof methodFields>>;

export function checkMethod(settings: MethodSettings, { addIssue }: z.RefinementCtx): void {
  const { method, model, command } = settings;
  const refuse = (key: string, message: string): void => addIssue({ code: "custom", path: [key], message });
  for (const key of new Set(Object.values(TAKES).flat())) {
    if (key in settings && !TAKES[method].includes(key))
      refuse(key, `the method "${method}" does not take this setting.`);
  }
  if (method === "command" && !command) refuse("command", "this key is required.");
  if ((method === "classifier" || method === "scorer") && !model) refuse("model", "this key is required.");
  if (method === "judge" && typeof model !== "object")
    refuse("model", "expected a language model, such as { api: openai, name: NAME }.");
  if (method !== "judge" && typeof model === "object") refuse("model", "expected a model's name or folder.");
}

export const scoreSettings = z
  .strictObject({
    ...methodFields,
    name: z
      .string()
      .regex(/^\w+$/)
      .optional()
      .describe("The column is `score_<name>`. The default is the step's name."),
    column: z.string().optional().describe("The text to score. The default is `text`, or the target of a pair."),
    reference: z
      .union([z.enum(["original", "parent"]), z.strictObject({ column: z.string() })])
      .optional()
      .describe(
        "What the text is compared with. The default, for methods that need one, is `original`, or the source of a pair.",
      ),
    methods: oneOrMore(z.string()).describe("Scores only perturbations by these methods; `original` is layer 0."),
    steps: oneOrMore(z.string()).describe("Scores only perturbations by these steps."),
    layers: oneOrMore(z.int().min(0)).describe("Scores only rows at these layers."),
  })
  .superRefine(checkMethod);
export type ScoreSettings = z.infer<typeof scoreSettings>;
