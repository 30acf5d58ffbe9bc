import * as z from "zod";
import { requireText } from "../../engine/columns.ts";
import type { RowColumns, StepContext } from "../../engine/step.ts";
import type { Row } from "../../sql/database.ts";
import { isPerturbed, PERTURB_COLUMNS } from "../../store/candidates.ts";
import { holdsPairs } from "../../store/record.ts";
import { TRADITIONAL_DIMENSIONS } from "../../text/perturb/traditional.ts";
import { SettingError } from "../../util/errors.ts";
import { suggest } from "../../util/suggest.ts";

export const perturbSettings = z
  .strictObject({
    method: z
      .enum(["trad_single", "trad_sampled"])
      .default("trad_single")
      .describe(
        "A `single` method makes one edit. A `sampled` one makes from 1 up to one for each 500 characters, at most 5.",
      ),
    operations: z.array(z.string()).min(1).optional().describe("Uses only these. The default is all of the method's."),
    copies: z.int().min(1).max(1000).default(1).describe("How many children to make from each row."),
    language: z.string().min(2).optional().describe("The default is the input's language, or else English."),
    unimorph: z
      .string()
      .min(1)
      .optional()
      .describe("A UniMorph table, for agreement and inflection in a language other than English."),
  })
  .superRefine(({ operations = [] }, { addIssue }) => {
    const known = Object.keys(TRADITIONAL_DIMENSIONS);
    const unknown = operations.find((name) => !known.includes(name));
    if (unknown === undefined) return;
    addIssue({
      code: "custom",
      path: ["operations"],
      message: `there is no operation "${unknown}". ${suggest(unknown, known)}`,
    });
  });
export type PerturbSettings = z.infer<typeof perturbSettings>;
export type PerturbContext = StepContext<PerturbSettings>;

export function perturbColumns({ input }: PerturbContext): RowColumns {
  if (holdsPairs(input)) throw new SettingError([], "it edits documents, and its input holds pairs.");
  return {
    reads: ["id", ...requireText(input), ...(isPerturbed(input) ? ["layer", "base_id"] : [])],
    children: [{ name: "text", type: "VARCHAR" }, ...PERTURB_COLUMNS],
  };
}

/** The columns that put a child one layer below its parent. */
export function placeBelow(parent: Row, { name, settings, input }: PerturbContext): Row {
  const above = isPerturbed(input) ? parent : {};
  return {
    layer: Number(above.layer ?? 0) + 1,
    base_id: above.base_id ?? parent.id,
    perturb_method: settings.method,
    perturb_step: name,
  };
}
