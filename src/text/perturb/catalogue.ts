/** The operations that a language model can be asked to apply, and how strongly. */
import * as z from "zod";
import builtIn from "./catalogue.json" with { type: "json" };
import { DIMENSIONS } from "./edits.ts";

export const SEVERITIES = {
  weak: "A skilled reader notices the flaws, but the text is still easy to read.",
  medium: "An average reader notices the flaws, and has to reread a little.",
  strong: "Even a beginner notices the flaws, and has to reread a lot.",
};
export type Severity = keyof typeof SEVERITIES;

const operation = z.strictObject({
  id: z
    .string()
    .regex(/^[\w-]+$/, "expected letters, digits, _ or -.")
    .describe("One with the id of a built-in operation replaces it."),
  dimensions: z.array(z.enum(DIMENSIONS)).min(1).describe("What it harms."),
  instruction: z.string().trim().min(1).describe("What the model is told to do."),
  example: z.tuple([z.string(), z.string()]).optional().describe("A sentence before and after."),
});
export type Operation = z.infer<typeof operation>;

export const operationList = z
  .array(operation)
  .min(1)
  .refine((list) => new Set(list.map(({ id }) => id)).size === list.length, "two operations have the same id.");

/** The built-in operations and the user's, by id. */
export function catalogueWith(own: Operation[]): Map<string, Operation> {
  return new Map([...(builtIn as Operation[]), ...own].map((each) => [each.id, each]));
}
