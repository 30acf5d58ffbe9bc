/** What the files of sentence-transformers say about a model. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../../util/errors.ts";
import { readJson } from "../../util/files.ts";
import type { Pooling } from "./pooling.ts";

export const POOLING_FOLDER = "1_Pooling";
const FILES = {
  modules: "modules.json",
  pooling: `${POOLING_FOLDER}/config.json`,
  limits: "sentence_bert_config.json",
};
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

function modulesIn(folder: string): string[] {
  return (readJson<{ type: string }[]>(join(folder, FILES.modules)) ?? []).map(({ type }) => type.split(".").at(-1)!);
}

/** The model has a pooling of its own, but the file that names it is not there. */
export function lacksPoolingFile(folder: string): boolean {
  return modulesIn(folder).includes("Pooling") && !existsSync(join(folder, FILES.pooling));
}

export function sentenceModelIn(folder: string): SentenceModel {
  const other = modulesIn(folder).find((name) => !["Transformer", "Pooling", "Normalize"].includes(name));
  if (other) throw new UserError(`The model has a ${other} module, which is not supported.`);
  if (lacksPoolingFile(folder))
    throw new UserError(
      `${folder} lacks ${FILES.pooling}, which says how the model pools. Copy the model's whole folder.`,
    );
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
