import * as z from "zod";
import { deviceSettings, modelSetting } from "../../engine/model-setting.ts";
import type { JournaledContext } from "../../engine/step.ts";
import { POOLINGS } from "../../nn/inference/pooling.ts";
import { OBJECTIVES, type Objective } from "../../nn/training/objectives.ts";
import { toArray } from "../../util/collections.ts";

export const LEARNING_RATES = { full: 2e-5, lora: 3e-4, head: 1e-3 };

const count = z.int().min(1);
const positive = z.number().positive();
const device = z
  .string()
  .regex(/^(auto|cpu|webgpu|cuda(:\d+)?)$/, "expected auto, cpu, webgpu, cuda, or one GPU such as cuda:1.");

const fields = z.strictObject({
  model: modelSetting.describe("The backbone: a name on the Hugging Face Hub, or a folder."),
  objective: z
    .enum(Object.keys(OBJECTIVES) as Objective[])
    .default("pairwise")
    .describe("See the table above."),
  loss: z.enum(Object.values(OBJECTIVES).flat()).optional().describe("The default is the objective's first."),
  scale: positive.default(5).describe("Multiplies a pair's difference, in the losses `logistic` and `gap_weighted`."),
  margin: positive.default(0.2).describe("For `hinge`."),
  delta: positive.default(1).describe("For `huber`."),
  label: z.string().optional().describe("For `regression` and `binary`: the column to learn. Default: `label`."),
  pooling: z
    .enum(POOLINGS)
    .optional()
    .describe("The default is what a sentence model names, or else `cls` for an encoder and `last` for a decoder."),
  max_tokens: z
    .int()
    .min(8)
    .optional()
    .describe("Longer texts are cut. The default is the model's limit, up to 32768."),
  tune: z.enum(["full", "lora", "head"]).default("full").describe("Which weights are trained."),
  lora_rank: count.default(16).describe("Of the adapter on each linear layer."),
  lora_alpha: positive.default(32).describe("An adapter is multiplied by this over its rank."),
  frozen_layers: z
    .int()
    .min(0)
    .default(0)
    .describe("So many of the lowest layers stay as they are, and the embeddings."),
  dropout: z.number().min(0).max(0.9).default(0.1).describe("Of what each sublayer adds to the residual stream."),
  learning_rate: z
    .number()
    .min(0)
    .optional()
    .describe(
      `For AdamW. Defaults: ${Object.entries(LEARNING_RATES)
        .map(([tune, rate]) => `${rate.toExponential()} for \`${tune}\``)
        .join(", ")}.`,
    ),
  warmup: z.number().min(0).default(0.03).describe("A number of updates, or a share of them below 1."),
  decay: z.enum(["linear", "cosine", "none"]).default("linear").describe("How the learning rate falls to zero."),
  weight_decay: z.number().min(0).default(0.01).describe("Of matrices, but for the token embeddings."),
  clip: z.number().min(0).default(1).describe("The longest gradient. 0 turns clipping off."),
  batch_size: count.default(32).describe("Pairs or texts in an update, over all devices."),
  epochs: positive.default(3).describe("The most passes over the train split."),
  max_updates: count.optional().describe("Ends sooner."),
  max_minutes: positive.optional().describe("A time budget. The learning rate decays in time for it."),
  shuffle: z.boolean().default(true).describe("If not, examples are taken in the order of their rows."),
  validate_every: count.optional().describe("In updates. Each checkpoint is validated anyway."),
  checkpoint_every: count.optional().describe("In updates. The default is once an epoch."),
  patience: count.optional().describe("Stops after so many checkpoints in a row that are no better on the dev split."),
  keep_checkpoints: count.default(3).describe("The best one and the latest others."),
  device: z
    .union([device, z.array(device).min(1)])
    .default("auto")
    .describe("`auto`, `cpu`, `webgpu`, `cuda` or `cuda:N`. With a list, each batch is shared among them."),
  precision: deviceSettings.precision,
  batch_tokens: count
    .optional()
    .describe("How many tokens a device takes at once. Gradients accumulate, so it changes only speed and memory."),
  to: z.string().min(1).optional().describe("A folder to copy the trained model to."),
});
export type TrainSettings = z.infer<typeof fields>;
export type TrainContext = JournaledContext<TrainSettings>;

export const trainSettings = fields.superRefine((settings, { addIssue }) => {
  const { objective, loss, label, precision } = settings;
  const refuse = (key: string, message: string): void => addIssue({ code: "custom", path: [key], message });
  const losses: readonly string[] = OBJECTIVES[objective];
  if (loss && !losses.includes(loss)) refuse("loss", `the objective "${objective}" has: ${losses.join(", ")}.`);
  if (label && objective === "pairwise") refuse("label", "it is only used by regression and binary training.");
  if (precision === "fp16") refuse("precision", "gradients underflow in fp16. Use bf16.");
  const devices = toArray(settings.device);
  if (new Set(devices.map((name) => name.split(":")[0])).size > 1 || (devices.length > 1 && devices[0] === "auto"))
    refuse("device", "list devices of one kind, such as [cuda:0, cuda:1].");
});
