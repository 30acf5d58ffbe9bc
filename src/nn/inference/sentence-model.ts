/** What the files of sentence-transformers say about a model. */
import { join } from "node:path";
import { UserError } from "../../util/errors.ts";
import { readJson } from "../../util/files.ts";
import type { Pooling } from "./pooling.ts";

const FILES = { modules: "modules.json", pooling: "1_Pooling/config.json", limits: "sentence_bert_config.json" };
export const SENTENCE_MODEL_FILES = Object.values(FILES);

const POOLINGS: Record<string, Pooling> = {
  cls: "cls",
  cls_token: "cls",
  mean: "mean",
  mean_tokens: "mean",
  lasttoken: "last",
};

export interface SentenceModel {
  pooling?: Pooling;
  maxTokens?: number;
  isLowerCase?: boolean;
}

export function sentenceModelIn(folder: string): SentenceModel {
  const modules = readJson<{ type: string }[]>(join(folder, FILES.modules)) ?? [];
  const other = modules.find(({ type }) => !/\.(Transformer|Pooling|Normalize)$/.test(type));
  if (other) throw new UserError(`The model has a ${other.type.split(".").at(-1)} module, which is not supported.`);
  const config = readJson<Record<string, unknown>>(join(folder, FILES.pooling));
  const flagged = Object.keys(config ?? {}).filter((key) => key.startsWith("pooling_mode_") && config![key]);
  const mode = String(config?.pooling_mode ?? flagged.map((key) => key.slice("pooling_mode_".length)));
  if (config && !POOLINGS[mode]) throw new UserError(`The model's pooling, "${mode}", is not supported.`);
  const limits = readJson<{ max_seq_length?: number; do_lower_case?: boolean }>(join(folder, FILES.limits));
  return {
    pooling: POOLINGS[mode],
    maxTokens: limits?.max_seq_length ?? undefined,
    isLowerCase: limits?.do_lower_case,
  };
}
