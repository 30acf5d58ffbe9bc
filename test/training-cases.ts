/** Small training runs that between them use every loss, pooling, kind of head and way of tuning. */
import { TINY_CLASSIFIERS, TINY_CONFIGS } from "./tiny-models.ts";

const backbone = ({ id2label, problem_type, ...config }) => config;
const encoders = Object.fromEntries(Object.entries(TINY_CLASSIFIERS).map(([name, config]) => [name, backbone(config)]));
const lora = { tune: "lora", lora_rank: 4, lora_alpha: 8, learning_rate: 0.01 };

export const TRAINING_CASES = {
  logistic: [encoders.distilbert, {}],
  hinge: [encoders.roberta, { loss: "hinge", decay: "cosine" }],
  gap_weighted: [TINY_CONFIGS.qwen3, { loss: "gap_weighted" }],
  huber: [encoders.bert, { objective: "regression", delta: 0.2, frozen_layers: 1 }],
  mse: [encoders.electra, { objective: "regression", loss: "mse", clip: 0 }],
  mae: [TINY_CONFIGS.llama, { objective: "regression", loss: "mae", pooling: "mean", tune: "head" }],
  cross_entropy: [encoders["xlm-roberta"], { objective: "binary", pooling: "mean", ...lora }],
  "logistic, GPT-2": [TINY_CONFIGS.gpt2, lora],
};

export const TRAINING_SETTINGS = {
  uses: "train",
  dropout: 0,
  shuffle: false,
  batch_size: 4,
  epochs: 4,
  learning_rate: 0.002,
  warmup: 0.1,
  weight_decay: 0.1,
  checkpoint_every: 20,
};

const SENTENCES = [
  "The tide is out.",
  "We mended two nets before noon.",
  "A lamp burns on the pier all night.",
  "Gulls follow the boat.",
  "She rows across when the wind drops.",
  "Bread is sold at six.",
  "Nobody swims here in March.",
  "The keeper's dog sleeps by the stove.",
  "It rained for 9 days.",
  "Café chairs stand in the sun.",
];

/** Twenty rows that any objective can read, two for each original. */
export const TRAINING_ROWS = SENTENCES.flatMap((chosen, index) =>
  [chosen.split(" ").reverse().join(" "), chosen.replace(/ (\w+)/, " $1 $1")].map((rejected, side) => ({
    chosen,
    rejected,
    weight: 1 + ((index + side) % 3),
    text: side === 0 ? chosen : rejected,
    label: 1 - side,
    grade: 2 + (index % 4) - side,
  })),
);

export function caseSettings(name) {
  const settings = TRAINING_CASES[name][1];
  return { ...TRAINING_SETTINGS, ...(settings.objective === "regression" && { label: "grade" }), ...settings };
}
