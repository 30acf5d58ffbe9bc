/** What Llama and its descendants share: the config, rotary self-attention, the gated MLP and the stack. */
import * as z from "zod";
import { add, mul, rotate } from "../graph/ops.ts";
import { recomputed, type Tensor } from "../graph/tensor.ts";
import type { Architecture } from "./architecture.ts";
import { attention } from "./attention.ts";
import { activation, only, quotientOf, type RawConfig, size } from "./config.ts";
import type { Parts } from "./parts.ts";
import { rotationOf } from "./rope.ts";

const section = z.record(z.string(), z.unknown()).nullish();

/** The defaults are those of transformers for Llama. */
export const rotaryConfig = z.object({
  vocab_size: size,
  hidden_size: size,
  intermediate_size: size,
  num_hidden_layers: size,
  num_attention_heads: size,
  num_key_value_heads: size.nullish(),
  head_dim: size.multipleOf(2).nullish(),
  hidden_act: activation("silu"),
  max_position_embeddings: size.default(2048),
  original_max_position_embeddings: size.nullish(),
  rms_norm_eps: z.number().default(1e-6),
  tie_word_embeddings: z.boolean().default(false),
  attention_bias: z.boolean().default(false),
  rope_theta: z.number().default(10_000),
  rope_scaling: section,
  rope_parameters: section,
  partial_rotary_factor: only(1),
  rope_interleaved: only(false),
  is_causal: only(true),
});
export type RotaryConfig = z.infer<typeof rotaryConfig>;

export const layerTypes = z.array(z.enum(["full_attention", "sliding_attention"])).nullish();

/** The ways in which the descendants differ. */
export interface Variant {
  /** Whether a sublayer's input or its output is normalized. */
  norms: "before" | "after";
  /** Normalizes the queries or the keys. `name` is that of the weight. */
  normalizeProjection?(parts: Parts, name: string, x: Tensor, headSize: number): Tensor;
  bias?: Partial<Record<"projections" | "output" | "mlp", boolean>>;
  /** How many tokens one sees in a layer, itself included, where that is limited. */
  window?(layer: number): number | null | undefined;
  rope?(layer: number): RawConfig | null | undefined;
}

export function rotaryDecoder(config: RotaryConfig, variant: Variant): Architecture {
  const { hidden_size: width, num_attention_heads: heads, rms_norm_eps: epsilon } = config;
  const headSize = config.head_dim ?? Math.floor(width / heads);
  const grouped = { num_attention_heads: heads, num_key_value_heads: config.num_key_value_heads ?? heads };
  const keyWidth = (heads * headSize) / quotientOf(grouped, "num_attention_heads", "num_key_value_heads");
  const bias = { projections: config.attention_bias, output: config.attention_bias, ...variant.bias };
  const embeddingShape = [config.vocab_size, width] as const;
  const rotations = Array.from({ length: config.num_hidden_layers }, (_, layer) =>
    rotationOf(variant.rope ? variant.rope(layer) : (config.rope_scaling ?? config.rope_parameters), config, headSize),
  );

  const mlp = (parts: Parts, x: Tensor): Tensor => {
    const gate = parts.linear("gate_proj", x, config.intermediate_size, { bias: bias.mlp });
    const up = parts.linear("up_proj", x, config.intermediate_size, { bias: bias.mlp });
    const gated = recomputed(() => mul(config.hidden_act(gate), up));
    return parts.linear("down_proj", gated, width, { bias: bias.mlp });
  };

  return {
    prefix: "model.",
    vocabularySize: config.vocab_size,
    maxPositions: config.max_position_embeddings,
    head: (parts) => parts.weight(`${config.tie_word_embeddings ? "embed_tokens" : "lm_head"}.weight`, embeddingShape),
    hidden(model, tokens) {
      const selfAttention = (parts: Parts, x: Tensor, layer: number): Tensor => {
        const project = (name: string, size: number): Tensor =>
          parts.linear(`${name}_proj`, x, size, { bias: bias.projections });
        const placed = (name: string, size: number): Tensor => {
          const projected = project(name, size);
          const normalized = variant.normalizeProjection?.(parts, `${name}_norm`, projected, headSize);
          return rotate(normalized ?? projected, tokens.angles(rotations[layer]!));
        };
        const visibility = tokens.visibility({ before: (variant.window?.(layer) ?? Infinity) - 1, after: 0 });
        const projections = [placed("q", heads * headSize), placed("k", keyWidth), project("v", keyWidth)];
        return parts.linear("o_proj", attention(projections, headSize, visibility), width, { bias: bias.output });
      };

      const embedded = model.embedding("embed_tokens", tokens.ids, embeddingShape);
      const last = model.stack("layers", config.num_hidden_layers, embedded, (parts, x, layer) => {
        const norm = (name: string, each: Tensor): Tensor => parts.rmsNorm(`${name}_layernorm`, each, epsilon);
        const attend = (each: Tensor): Tensor => selfAttention(parts.within("self_attn"), each, layer);
        if (variant.norms === "before") {
          const attended = add(x, attend(norm("input", x)));
          return add(attended, mlp(parts.within("mlp"), norm("post_attention", attended)));
        }
        const attended = add(x, norm("post_attention", attend(x)));
        return add(attended, norm("post_feedforward", mlp(parts.within("mlp"), attended)));
      });
      return model.rmsNorm("norm", last, epsilon);
    },
  };
}
