/** The heads that transformers puts on a model to classify a text. */
import type { Tensor } from "../graph/tensor.ts";
import type { Model } from "../model.ts";
import type { RawConfig } from "../models/config.ts";
import type { Parts } from "../models/parts.ts";
import type { Pooling } from "./pooling.ts";

export function labelsOf(config: RawConfig): string[] {
  const named = Object.values((config.id2label ?? {}) as Record<string, string>);
  return named.length > 0
    ? named
    : Array.from({ length: (config.num_labels as number | undefined) ?? 2 }, (_, index) => `LABEL_${index}`);
}

export function labelsTokens(config: RawConfig): boolean {
  return /ForTokenClassification$/.test(String(config.architectures));
}

/** A model that gives each token one number scores a text by their mean. */
export function classifierPooling({ config, architecture }: Model): Pooling {
  if (labelsTokens(config) && labelsOf(config).length === 1) return "mean";
  return architecture.classify ? "cls" : "last";
}

export function classify(model: Model, parts: Parts, vectors: Tensor, pooling: Pooling, labels: number): Tensor {
  const { architecture, config } = model;
  if (pooling === "cls") return architecture.classify!(parts, vectors, labels);
  if (pooling === "last") return parts.linear("score", vectors, labels);
  const name = architecture.classify || config.model_type === "gpt2" ? "classifier" : "score";
  return parts.linear(name, vectors, labels, { bias: true });
}
