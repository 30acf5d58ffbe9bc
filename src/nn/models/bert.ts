/** BERT, and the encoders that differ from it in their embeddings and heads: RoBERTa, XLM-R and ELECTRA. */
import * as z from "zod";
import { add, gelu, tanh } from "../graph/ops.ts";
import type { Tensor } from "../graph/tensor.ts";
import type { Architecture } from "./architecture.ts";
import { attention } from "./attention.ts";
import { activation, only, parseConfig, quotientOf, type RawConfig, size } from "./config.ts";
import type { Parts } from "./parts.ts";

const bertConfig = z.object({
  vocab_size: size,
  hidden_size: size,
  embedding_size: size.nullish(),
  intermediate_size: size,
  num_hidden_layers: size,
  num_attention_heads: size,
  hidden_act: activation("gelu"),
  max_position_embeddings: size.default(512),
  type_vocab_size: size.default(2),
  layer_norm_eps: z.number().default(1e-12),
  position_embedding_type: only("absolute"),
  is_decoder: only(false),
  add_cross_attention: only(false),
});

/** What an encoder's layer calls its modules. */
export type LayerNames = Record<
  "query" | "key" | "value" | "mixed" | "attentionNorm" | "inner" | "outer" | "outerNorm",
  string
>;

const BERT_NAMES: LayerNames = {
  query: "attention.self.query",
  key: "attention.self.key",
  value: "attention.self.value",
  mixed: "attention.output.dense",
  attentionNorm: "attention.output.LayerNorm",
  inner: "intermediate.dense",
  outer: "output.dense",
  outerNorm: "output.LayerNorm",
};

export interface EncoderSizes {
  width: number;
  innerWidth: number;
  headSize: number;
  epsilon: number;
  maxPositions: number;
  activate(x: Tensor): Tensor;
}

export function dense(parts: Parts, name: string, x: Tensor, outputs: number): Tensor {
  return parts.linear(name, x, outputs, { bias: true });
}

/** Attention in both directions, with each sublayer normalized after its residual. */
export function encoderLayer(
  names: LayerNames,
  sizes: EncoderSizes,
  tokens: Parameters<Architecture["hidden"]>[1],
): (parts: Parts, x: Tensor) => Tensor {
  const { width, innerWidth, headSize, epsilon, activate } = sizes;
  const visibility = tokens.visibility({ before: Infinity, after: Infinity, longest: sizes.maxPositions });
  return (parts, x) => {
    const projections = [names.query, names.key, names.value].map((name) => dense(parts, name, x, width));
    const mixed = dense(parts, names.mixed, attention(projections, headSize, visibility), width);
    const attended = parts.layerNorm(names.attentionNorm, add(x, mixed), epsilon);
    const inner = activate(dense(parts, names.inner, attended, innerWidth));
    return parts.layerNorm(names.outerNorm, add(attended, dense(parts, names.outer, inner, width)), epsilon);
  };
}

interface Variant {
  prefix: string;
  /** The number of the first position. */
  firstPosition?: number;
  /** The two layers of its classification head, and what lies between them. */
  head: [hidden: string, activate: (x: Tensor) => Tensor, output: string];
}

function encoder(raw: RawConfig, { prefix, firstPosition = 0, head }: Variant): Architecture {
  const config = parseConfig(bertConfig, raw);
  const { hidden_size: width, layer_norm_eps: epsilon } = config;
  const embeddingWidth = config.embedding_size ?? width;
  const sizes = {
    width,
    epsilon,
    maxPositions: config.max_position_embeddings - firstPosition,
    innerWidth: config.intermediate_size,
    headSize: quotientOf(config, "hidden_size", "num_attention_heads"),
    activate: config.hidden_act,
  };
  return {
    prefix,
    vocabularySize: config.vocab_size,
    maxPositions: sizes.maxPositions,
    classify: (parts, first, labels) => dense(parts, head[2], head[1](dense(parts, head[0], first, width)), labels),
    hidden(model, tokens) {
      const embed = (name: string, indices: Tensor, rows: number): Tensor =>
        model.embedding(`embeddings.${name}_embeddings`, indices, [rows, embeddingWidth]);
      const positions = tokens.perToken("shifted positions", "int64", (row, { start }) => firstPosition + row - start);
      const segments = tokens.perToken("segments", "int64", (row, { sequence, start }) =>
        Math.min(config.type_vocab_size - 1, (sequence as { segments?: number[] }).segments?.[row - start] ?? 0),
      );
      const words = add(
        embed("word", tokens.ids, config.vocab_size),
        embed("token_type", segments, config.type_vocab_size),
      );
      const placed = add(words, embed("position", positions, config.max_position_embeddings));
      const embedded = model.layerNorm("embeddings.LayerNorm", placed, epsilon);
      const widened = embeddingWidth === width ? embedded : dense(model, "embeddings_project", embedded, width);
      return model.stack("encoder.layer", config.num_hidden_layers, widened, encoderLayer(BERT_NAMES, sizes, tokens));
    },
  };
}

export function bert(raw: RawConfig): Architecture {
  return encoder(raw, { prefix: "bert.", head: ["pooler.dense", tanh, "classifier"] });
}

/** XLM-R is the same. Positions are numbered from after the padding token's id. */
export function roberta(raw: RawConfig): Architecture {
  const { pad_token_id } = parseConfig(z.object({ pad_token_id: z.int().min(0).default(1) }), raw);
  return encoder(raw, {
    prefix: "roberta.",
    firstPosition: pad_token_id + 1,
    head: ["classifier.dense", tanh, "classifier.out_proj"],
  });
}

export function electra(raw: RawConfig): Architecture {
  return encoder(
    { embedding_size: 128, ...raw },
    { prefix: "electra.", head: ["classifier.dense", gelu, "classifier.out_proj"] },
  );
}
