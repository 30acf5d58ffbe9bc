/** GPT-2: learned positions, layer norms, and weights that are stored as [inputs, outputs]. */
import * as z from "zod";
import { add, split } from "../graph/ops.ts";
import type { Tensor } from "../graph/tensor.ts";
import type { Architecture } from "./architecture.ts";
import { attention } from "./attention.ts";
import { activation, only, parseConfig, quotientOf, type RawConfig, size } from "./config.ts";

const gpt2Config = z.object({
  vocab_size: size.default(50_257),
  n_positions: size.default(1024),
  n_embd: size.default(768),
  n_layer: size.default(12),
  n_head: size.default(12),
  n_inner: size.nullish(),
  activation_function: activation("gelu_new"),
  layer_norm_epsilon: z.number().default(1e-5),
  tie_word_embeddings: z.boolean().default(true),
  scale_attn_weights: only(true),
  scale_attn_by_inverse_layer_idx: only(false),
  add_cross_attention: only(false),
  is_causal: only(true),
});

export function gpt2(raw: RawConfig): Architecture {
  const config = parseConfig(gpt2Config, raw);
  const { n_embd: width, layer_norm_epsilon: epsilon } = config;
  const headSize = quotientOf(config, "n_embd", "n_head");
  const embeddingShape = [config.vocab_size, width] as const;
  return {
    prefix: "transformer.",
    vocabularySize: config.vocab_size,
    maxPositions: config.n_positions,
    head: (parts) => parts.weight(`${config.tie_word_embeddings ? "wte" : "lm_head"}.weight`, embeddingShape),
    hidden(model, tokens) {
      const visibility = tokens.visibility({ before: Infinity, after: 0 });
      const embedded = add(
        model.embedding("wte", tokens.ids, embeddingShape),
        model.embedding("wpe", tokens.positions, [config.n_positions, width]),
      );
      const last = model.stack("h", config.n_layer, embedded, (parts, x) => {
        const linear = (name: string, input: Tensor, outputs: number): Tensor =>
          parts.linear(name, input, outputs, { bias: true, inputsFirst: true });
        const projected = linear("attn.c_attn", parts.layerNorm("ln_1", x, epsilon), 3 * width);
        const mixed = attention(split(projected, [width, width, width], 1), headSize, visibility);
        const attended = add(x, linear("attn.c_proj", mixed, width));
        const inner = linear("mlp.c_fc", parts.layerNorm("ln_2", attended, epsilon), config.n_inner ?? 4 * width);
        return add(attended, linear("mlp.c_proj", config.activation_function(inner), width));
      });
      return model.layerNorm("ln_f", last, epsilon);
    },
  };
}
