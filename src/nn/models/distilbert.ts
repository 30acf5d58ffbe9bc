/** DistilBERT: BERT's layers under other names, with no segments. */
import * as z from "zod";
import { add, min, sub } from "../graph/ops.ts";
import type { Architecture } from "./architecture.ts";
import { dense, encoderLayer, type LayerNames } from "./bert.ts";
import { activation, parseConfig, quotientOf, type RawConfig, size } from "./config.ts";

const EPSILON = 1e-12;

const distilbertConfig = z.object({
  vocab_size: size.default(30_522),
  dim: size.default(768),
  hidden_dim: size.default(3072),
  n_layers: size.default(6),
  n_heads: size.default(12),
  activation: activation("gelu"),
  max_position_embeddings: size.default(512),
});

const NAMES: LayerNames = {
  query: "attention.q_lin",
  key: "attention.k_lin",
  value: "attention.v_lin",
  mixed: "attention.out_lin",
  attentionNorm: "sa_layer_norm",
  inner: "ffn.lin1",
  outer: "ffn.lin2",
  outerNorm: "output_layer_norm",
};

export function distilbert(raw: RawConfig): Architecture {
  const config = parseConfig(distilbertConfig, raw);
  const { dim: width, max_position_embeddings: maxPositions } = config;
  const sizes = {
    width,
    innerWidth: config.hidden_dim,
    headSize: quotientOf(config, "dim", "n_heads"),
    epsilon: EPSILON,
    maxPositions,
    activate: config.activation,
  };
  return {
    prefix: "distilbert.",
    vocabularySize: config.vocab_size,
    maxPositions,
    classify(parts, first, labels) {
      const inner = dense(parts, "pre_classifier", first, width);
      const rectified = sub(inner, min(inner, 0));
      return dense(parts, "classifier", rectified, labels);
    },
    hidden(model, tokens) {
      const placed = add(
        model.embedding("embeddings.word_embeddings", tokens.ids, [config.vocab_size, width]),
        model.embedding("embeddings.position_embeddings", tokens.positions, [maxPositions, width]),
      );
      const embedded = model.layerNorm("embeddings.LayerNorm", placed, EPSILON);
      return model.stack("transformer.layer", config.n_layers, embedded, encoderLayer(NAMES, sizes, tokens));
    },
  };
}
