/** Reading a model's config.json. A value that we do not implement is refused by name. */
import * as z from "zod";
import { UserError } from "../../util/errors.ts";
import { gelu, silu } from "../graph/ops.ts";
import type { Tensor } from "../graph/tensor.ts";

export type RawConfig = Record<string, unknown>;

export const size = z.int().positive();

const ACTIVATIONS = {
  silu,
  swish: silu,
  gelu: (x: Tensor): Tensor => gelu(x),
  gelu_new: (x: Tensor): Tensor => gelu(x, "tanh"),
  gelu_pytorch_tanh: (x: Tensor): Tensor => gelu(x, "tanh"),
};
type ActivationName = keyof typeof ACTIVATIONS;

export function activation(fallback: ActivationName): z.ZodType<(x: Tensor) => Tensor> {
  const names = Object.keys(ACTIVATIONS) as ActivationName[];
  return z
    .enum(names)
    .default(fallback)
    .transform((name) => ACTIVATIONS[name]);
}

/** A setting of which only the default is implemented. */
export function only<const Value extends boolean | number | string>(value: Value): z.ZodType<Value | null | undefined> {
  return z.literal(value).nullish();
}

/** `within` is the key that `raw` lies under. */
export function parseConfig<Config>(schema: z.ZodType<Config>, raw: unknown, within?: string): Config {
  const result = schema.safeParse(raw);
  if (result.success) return result.data;
  const issue = result.error.issues[0]!;
  const path = [...issue.path, ...(issue.code === "unrecognized_keys" ? [issue.keys[0]!] : [])];
  const value = path.reduce((inner: unknown, key) => (inner as RawConfig | undefined)?.[key as string], raw);
  const name = [...(within ? [within] : []), ...path].join(".");
  throw new UserError(
    value === undefined
      ? `The model's config.json lacks "${name}".`
      : `The model's config.json has ${name} = ${JSON.stringify(value).slice(0, 80)}, which is not supported.`,
  );
}

/** One of the config's sizes over another, which must divide it. */
export function quotientOf<Key extends string>(config: Record<Key, number>, whole: Key, parts: Key): number {
  if (config[whole] % config[parts] === 0) return config[whole] / config[parts];
  throw new UserError(
    `The model's config.json has ${parts} = ${config[parts]}, which does not divide ${whole} = ${config[whole]}.`,
  );
}
