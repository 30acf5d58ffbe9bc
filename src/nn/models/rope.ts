/** The frequencies of rotary position embeddings, with the ways that models stretch them for long texts. */
import * as z from "zod";
import { parseConfig, type RawConfig, size } from "./config.ts";
import type { Rotation } from "./tokens.ts";

const positive = z.number().positive();
const common = { rope_theta: positive, partial_rotary_factor: z.literal(1).nullish() };
const stretched = { ...common, factor: positive, original_max_position_embeddings: size.optional() };

const ropeSchema = z.discriminatedUnion("rope_type", [
  z.strictObject({ rope_type: z.literal("default"), ...common }),
  z.strictObject({ rope_type: z.literal("linear"), ...stretched }),
  z.strictObject({
    rope_type: z.literal("llama3"),
    ...stretched,
    low_freq_factor: positive,
    high_freq_factor: positive,
  }),
  z.strictObject({
    rope_type: z.literal("yarn"),
    ...stretched,
    attention_factor: positive.nullish(),
    beta_fast: positive.nullish(),
    beta_slow: positive.nullish(),
    truncate: z.literal(true).optional(),
  }),
]);

const clamp = (value: number): number => Math.min(1, Math.max(0, value));

/** What the config says outside its rope parameters. */
interface Surroundings {
  rope_theta: number;
  max_position_embeddings: number;
  original_max_position_embeddings?: number | null;
}

/** `parameters` is `rope_parameters` of a config, or the `rope_scaling` of an older one. */
export function rotationOf(parameters: RawConfig | null | undefined, config: Surroundings, headSize: number): Rotation {
  const { type = "default", ...given } = parameters ?? {};
  const rope = parseConfig(ropeSchema, { rope_theta: config.rope_theta, rope_type: type, ...given }, "rope_parameters");
  // Rounded step by step as in training: at far positions, the last bit of a frequency shows.
  const plain = Array.from({ length: headSize / 2 }, (_, pair) =>
    Math.fround(1 / Math.fround(rope.rope_theta ** Math.fround((2 * pair) / headSize))),
  );
  if (rope.rope_type === "default") return { frequencies: plain, gain: 1 };

  const trainedLength =
    config.original_max_position_embeddings ?? rope.original_max_position_embeddings ?? config.max_position_embeddings;
  /** Slows each frequency by the factor, to the share given. */
  const slowed = (share: (frequency: number, pair: number) => number): number[] =>
    plain.map((frequency, pair) => Math.fround(frequency * (1 + share(frequency, pair) * (1 / rope.factor - 1))));
  if (rope.rope_type === "linear") return { frequencies: slowed(() => 1), gain: 1 };
  if (rope.rope_type === "llama3") {
    const { low_freq_factor: low, high_freq_factor: high } = rope;
    const turns = (frequency: number): number => (trainedLength * frequency) / (2 * Math.PI);
    return { frequencies: slowed((frequency) => clamp((high - turns(frequency)) / (high - low))), gain: 1 };
  }
  const pairTurning = (turns: number): number =>
    (headSize * Math.log(trainedLength / (turns * 2 * Math.PI))) / (2 * Math.log(rope.rope_theta));
  const low = Math.max(0, Math.floor(pairTurning(rope.beta_fast ?? 32)));
  const high = Math.min(headSize - 1, Math.ceil(pairTurning(rope.beta_slow ?? 1)));
  return {
    frequencies: slowed((_, pair) => clamp((pair - low) / (high - low || 0.001))),
    gain: rope.attention_factor ?? 1 + 0.1 * Math.log(Math.max(1, rope.factor)),
  };
}
