import * as z from "zod";
import { requireText } from "../../engine/columns.ts";
import { llmSettings } from "../../engine/llm-step.ts";
import type { RowColumns, StepContext } from "../../engine/step.ts";
import { tokenizerSetting } from "../../engine/tokenizer-setting.ts";
import type { Row } from "../../sql/database.ts";
import { isPerturbed, PERTURB_COLUMNS } from "../../store/candidates.ts";
import { holdsPairs } from "../../store/record.ts";
import { operationList, SEVERITIES, type Severity } from "../../text/perturb/catalogue.ts";
import { SettingError } from "../../util/errors.ts";
import { suggest } from "../../util/suggest.ts";

const LLM_ONLY = ["model", "max_cost", "catalogue", "severities", "pilot", "tokenizer"] as const;
const TRADITIONAL_ONLY = ["language", "unimorph"] as const;

export function usesModel({ method }: { method: string }): boolean {
  return method.startsWith("llm_");
}

export const perturbSettings = z
  .strictObject({
    method: z
      .enum(["trad_single", "trad_sampled", "llm_single", "llm_sampled"])
      .default("trad_single")
      .describe(
        "A `single` method makes one edit. A `sampled` one makes from 1 up to one for each 500 characters, at most 5.",
      ),
    operations: z
      .array(z.string())
      .min(1)
      .optional()
      .describe("Uses only these. The default is all, but for the four traditional ones that must be named."),
    copies: z.int().min(1).max(1000).default(1).describe("How many children to make from each row."),
    language: z.string().min(2).optional().describe("The default is the input's language, or else English."),
    unimorph: z
      .string()
      .min(1)
      .optional()
      .describe("A UniMorph table, for agreement and inflection in a language other than English."),
    catalogue: z
      .union([operationList, z.string().min(1)])
      .optional()
      .describe("More operations for a model, or a YAML or JSON file with a list of them."),
    severities: z
      .array(z.enum(Object.keys(SEVERITIES) as Severity[]))
      .min(1)
      .optional()
      .describe("Uses only these of `weak`, `medium` and `strong`."),
    pilot: z
      .boolean()
      .optional()
      .describe("Asks for each operation once at each severity, on as few rows as that takes."),
    tokenizer: tokenizerSetting.describe(
      "Measures texts for the token budgets: a model on the Hub, or a folder. The default is a generous estimate.",
    ),
    ...llmSettings,
    model: llmSettings.model.optional().describe("For the `llm` methods: the language model, as in `generate`."),
  })
  .superRefine((settings, { addIssue }) => {
    const problem = (key: string, message: string): void => addIssue({ code: "custom", path: [key], message });
    const unused = (usesModel(settings) ? TRADITIONAL_ONLY : LLM_ONLY).find((key) => settings[key] !== undefined);
    if (unused) problem(unused, `it is not used with "method: ${settings.method}".`);
    if (usesModel(settings) && !settings.model) problem("method", `"${settings.method}" needs a "model".`);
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

/** Those of `known` that the settings choose, in its order. */
export function chosenOperations({ operations }: PerturbSettings, known: string[]): string[] {
  const unknown = operations?.find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new SettingError(["operations"], `there is no operation "${unknown}". ${suggest(unknown, known)}`);
  return known.filter((name) => operations?.includes(name) ?? true);
}
