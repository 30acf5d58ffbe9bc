/** Llama 1 to 3, SmolLM2 and Mistral. */
import * as z from "zod";
import type { Architecture } from "./architecture.ts";
import { parseConfig, type RawConfig, size } from "./config.ts";
import { rotaryConfig, rotaryDecoder } from "./rotary-decoder.ts";

const llamaConfig = rotaryConfig.extend({ mlp_bias: z.boolean().default(false) });

export function llama(raw: RawConfig): Architecture {
  const config = parseConfig(llamaConfig, raw);
  return rotaryDecoder(config, { norms: "before", bias: { mlp: config.mlp_bias } });
}

const mistralConfig = rotaryConfig.extend({
  num_key_value_heads: size.nullable().default(8),
  max_position_embeddings: size.default(131_072),
  sliding_window: size.nullable().default(4096),
  layer_types: z.null().optional(),
});

export function mistral(raw: RawConfig): Architecture {
  const config = parseConfig(mistralConfig, raw);
  return rotaryDecoder(config, { norms: "before", window: () => config.sliding_window });
}
