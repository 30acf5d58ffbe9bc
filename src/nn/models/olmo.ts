/** OLMo-2 and OLMo-3. They normalize a sublayer's output, and the queries and keys of all heads together. */
import * as z from "zod";
import type { Architecture } from "./architecture.ts";
import { parseConfig, type RawConfig, size } from "./config.ts";
import { layerTypes, type RotaryConfig, rotaryConfig, rotaryDecoder, type Variant } from "./rotary-decoder.ts";

const olmo2Config = rotaryConfig.extend({ rms_norm_eps: z.number().default(1e-5) });

function olmoNorms({ rms_norm_eps }: RotaryConfig): Variant {
  return { norms: "after", normalizeProjection: (parts, name, x) => parts.rmsNorm(name, x, rms_norm_eps) };
}

export function olmo2(raw: RawConfig): Architecture {
  const config = parseConfig(olmo2Config, raw);
  return rotaryDecoder(config, olmoNorms(config));
}

const rope = rotaryConfig.shape.rope_scaling;
const olmo3Config = olmo2Config.extend({
  rope_theta: z.number().default(500_000),
  sliding_window: size.nullable().default(4096),
  layer_types: layerTypes,
});
const ropeByLayerType = z.strictObject({ full_attention: rope, sliding_attention: rope });

/** Three layers in four see a window. Only the others have their positions stretched. */
export function olmo3(raw: RawConfig): Architecture {
  const config = parseConfig(olmo3Config, raw);
  const given = config.rope_parameters ?? {};
  // Some releases of transformers saved one set of parameters for all layers.
  const ropes =
    "rope_type" in given
      ? { full_attention: given, sliding_attention: { rope_theta: given.rope_theta ?? config.rope_theta } }
      : parseConfig(ropeByLayerType, given, "rope_parameters");
  const slides = (layer: number): boolean =>
    config.layer_types ? config.layer_types[layer] === "sliding_attention" : layer % 4 !== 3;
  return rotaryDecoder(config, {
    ...olmoNorms(config),
    window: (layer) => (slides(layer) ? config.sliding_window : undefined),
    rope: (layer) => (slides(layer) ? ropes.sliding_attention : { ...ropes.full_attention, ...config.rope_scaling }),
  });
}
