import * as z from "zod";
import type { JournaledContext } from "../../engine/step.ts";
import { LAYOUTS, type LayoutName, ROLES } from "../../formats/labelled/layouts.ts";
import { checkMethod, type MethodSettings, methodFields } from "./score-settings.ts";

const oneOrTwo = z.union([z.string(), z.array(z.string()).min(1).max(2)]).optional();
const names = z.union([z.string(), z.array(z.string()).min(1)]).optional();
const value = z.union([z.string(), z.number(), z.boolean()]);

const columns = z.strictObject({
  text: oneOrTwo.describe("The text, or the two of a pair. The default is `text`, or `[chosen, rejected]`."),
  rating: names.describe("One or more, where higher is better. The default is `rating`."),
  preference: z.string().optional().describe("Which of a pair is better: 1, 2, a, b, or tie. Without it, the first."),
  group: z.string().optional().describe("What items share, such as their article."),
  reference: z.string().optional().describe("For methods that compare a text with another."),
  score: names.describe("Scores that are there already, to evaluate too: one for each rating, or each text of a pair."),
});

const labelledSet = z
  .strictObject({
    path: z.string().min(1).optional().describe("A file, folder or glob."),
    step: z.string().optional().describe("Instead, an earlier step."),
    name: z.string().min(1).optional().describe("The default is made from the format and the file's name."),
    format: z
      .enum([...(Object.keys(LAYOUTS) as LayoutName[]), "table"])
      .optional()
      .describe("The default follows from the columns."),
    role: z.enum(ROLES).optional().describe("A published set has its own. For any other, the default is `final`."),
    aspects: z.array(z.string()).min(1).optional().describe("Which ratings. The default is those about language."),
    columns: columns.optional().describe("For a table. A name may be a path, as in `scores.naturalness`."),
    where: z
      .record(z.string(), z.union([value, z.array(value)]))
      .optional()
      .describe("Takes only records with these values, as in `{ split: test }`."),
  })
  .refine(({ path, step }) => (path === undefined) !== (step === undefined), 'give "path" or "step".');
export type SetSettings = z.infer<typeof labelledSet>;

const fields = z.strictObject({
  sets: z
    .array(z.union([z.string().min(1), labelledSet]))
    .min(1)
    .describe("The labelled sets. A path alone will do for a published one."),
  ...methodFields,
  method: methodFields.method
    .unwrap()
    .optional()
    .describe("As in `score`. The default is `scorer` if there is a `model`, and otherwise none."),
  checkpoints: z
    .enum(["best", "all"])
    .default("best")
    .describe("With `all`, every kept checkpoint of a `train` step runs on the external-dev sets, and one is picked."),
  bootstrap: z.int().min(0).max(100_000).default(1000).describe("How many samples an interval is from."),
});
export type EvaluateSettings = z.infer<typeof fields>;
export type EvaluateContext = JournaledContext<EvaluateSettings>;

export function setsOf({ sets }: EvaluateSettings): SetSettings[] {
  return sets.map((set) => (typeof set === "string" ? { path: set } : set));
}

/** Undefined where only the data's own scores are evaluated. */
export function methodOf(settings: EvaluateSettings): MethodSettings | undefined {
  const { method = settings.model ? "scorer" : undefined } = settings;
  return method && { ...settings, method };
}

export const evaluateSettings = fields.superRefine((settings, context) => {
  const method = methodOf(settings);
  if (method) checkMethod(method, context);
  if (settings.checkpoints === "all" && method?.method !== "scorer")
    context.addIssue({ code: "custom", path: ["checkpoints"], message: 'it needs a train step as "model".' });
});
