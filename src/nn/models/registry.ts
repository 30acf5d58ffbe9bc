import * as z from "zod";
import { UserError } from "../../util/errors.ts";
import type { Architecture } from "./architecture.ts";
import { bert, electra, roberta } from "./bert.ts";
import { parseConfig, type RawConfig } from "./config.ts";
import { distilbert } from "./distilbert.ts";
import { gpt2 } from "./gpt2.ts";
import { llama, mistral } from "./llama.ts";
import { olmo2, olmo3 } from "./olmo.ts";
import { qwen2, qwen3 } from "./qwen.ts";

/** By `model_type`. */
const ARCHITECTURES = new Map(
  Object.entries({
    gpt2,
    llama,
    mistral,
    olmo2,
    olmo3,
    qwen2,
    qwen3,
    bert,
    distilbert,
    electra,
    roberta,
    "xlm-roberta": roberta,
  }),
);

/** These would change what any architecture computes. */
const plainModel = z.object({
  model_type: z.string(),
  quantization_config: z.null().optional(),
  per_layer_config: z.null().optional(),
});

export function architectureOf(config: RawConfig): Architecture {
  const { model_type } = parseConfig(plainModel, config);
  const build = ARCHITECTURES.get(model_type);
  if (!build)
    throw new UserError(
      `The model's architecture, "${model_type}", is not supported. These are: ${[...ARCHITECTURES.keys()].join(", ")}.`,
    );
  return build(config);
}
