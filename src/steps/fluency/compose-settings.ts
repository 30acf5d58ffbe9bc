import * as z from "zod";
import type { TableContext } from "../../engine/step.ts";
import { toArray } from "../../util/collections.ts";

export function oneOrMore<Item>(item: z.ZodType<Item>): z.ZodOptional<z.ZodType<Item[]>> {
  return z
    .union([item, z.array(item).min(1)])
    .transform((given) => toArray<Item>(given))
    .optional();
}

const amount = z
  .number()
  .min(0)
  .refine((value) => value < 1 || Number.isInteger(value), "expected a whole number of rows, or a fraction below 1.");

export const composeSettings = z
  .strictObject({
    rows: z
      .enum(["grouped", "pairwise", "regression", "binary"])
      .default("grouped")
      .describe("A row for each source or pair with aligned arrays, or flat rows for one kind of training."),
    pairs: z
      .enum(["none", "parent_child", "original_only", "all_unequal_layers", "cross_source_unmatched"])
      .optional()
      .describe("Which candidates are paired. Default: `all_unequal_layers` for pairwise rows, or else `none`."),
    reuse_limit: z.int().min(1).max(100).default(5).describe("The most cross-source pairs that a candidate is in."),
    composition: z
      .enum(["all", "balanced", "weighted", "fixed_per_source", "source_exclusive"])
      .default("all")
      .describe("Which of a source's perturbations are taken."),
    per_method: z.int().min(1).default(1).describe("How many, for `fixed_per_source` and `weighted`."),
    weights: z
      .record(z.string(), z.number().min(0))
      .optional()
      .describe("By method, for `weighted` (where one left out has 0) and `source_exclusive` (where it has 1)."),
    datasets: oneOrMore(z.string()).describe("Takes only these datasets."),
    methods: oneOrMore(z.string()).describe("Takes only perturbations by these methods."),
    steps: oneOrMore(z.string()).describe("Takes only perturbations by these steps."),
    layers: oneOrMore(z.int().min(0)).describe("Takes only perturbations at these layers."),
    scores: z
      .record(z.string(), z.strictObject({ min: z.number().optional(), max: z.number().optional() }))
      .optional()
      .describe("Takes only perturbations with these scores, such as `{ meaning: { min: 0.9 } }` for `score_meaning`."),
    target: z.string().optional().describe("The score that regression rows have as `label`. Default: the only one."),
    sample: z
      .union([amount, z.record(z.string(), amount)])
      .optional()
      .describe("Keeps so many rows, or that share: of all, or by split, as in `{ train: 5000 }`."),
  })
  .refine(({ rows, pairs = "none" }) => pairs === "none" || rows === "grouped" || rows === "pairwise", {
    path: ["pairs"],
    message: 'regression and binary rows hold one text each. Remove "pairs".',
  })
  .refine(({ rows, pairs }) => rows !== "pairwise" || pairs !== "none", {
    path: ["pairs"],
    message: "pairwise rows need a policy that makes pairs.",
  })
  .refine(({ weights, composition }) => !weights || composition === "weighted" || composition === "source_exclusive", {
    path: ["weights"],
    message: 'they are only used with "composition: weighted" or "source_exclusive".',
  })
  .refine(({ rows, target }) => !target || rows === "regression", {
    path: ["target"],
    message: 'it is only used with "rows: regression".',
  });
export type ComposeSettings = z.infer<typeof composeSettings>;
export type ComposeContext = TableContext<ComposeSettings>;
