/** Qwen2 (and 2.5), which gives queries, keys and values a bias, and Qwen3, which normalizes each head instead. */
import * as z from "zod";
import { reshape } from "../graph/ops.ts";
import { sizeOf } from "../graph/tensor.ts";
import type { Architecture } from "./architecture.ts";
import { parseConfig, type RawConfig, size } from "./config.ts";
import { layerTypes, rotaryConfig, rotaryDecoder, type Variant } from "./rotary-decoder.ts";

const qwenConfig = rotaryConfig.extend({
  max_position_embeddings: size.default(32_768),
  use_sliding_window: z.boolean().default(false),
  sliding_window: size.nullable().default(4096),
  max_window_layers: z.int().default(28),
  layer_types: layerTypes,
});

function windowOf(config: z.infer<typeof qwenConfig>): Variant["window"] {
  const slides = (layer: number): boolean =>
    config.layer_types ? config.layer_types[layer] === "sliding_attention" : layer >= config.max_window_layers;
  return (layer) => (config.use_sliding_window && slides(layer) ? config.sliding_window : undefined);
}

export function qwen2(raw: RawConfig): Architecture {
  const config = parseConfig(qwenConfig, raw);
  return rotaryDecoder(config, {
    norms: "before",
    bias: { projections: true, output: false },
    window: windowOf(config),
  });
}

export function qwen3(raw: RawConfig): Architecture {
  const config = parseConfig(qwenConfig, { head_dim: 128, ...raw });
  return rotaryDecoder(config, {
    norms: "before",
    window: windowOf(config),
    normalizeProjection(parts, name, x, headSize) {
      const byHead = reshape(x, [x.shape[0]!, sizeOf(x, 1) / headSize, headSize]);
      return reshape(parts.rmsNorm(name, byHead, config.rms_norm_eps), x.shape);
    },
  });
}
