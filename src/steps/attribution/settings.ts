import * as z from "zod";
import { deviceSettings, modelSetting } from "../../engine/model-setting.ts";

export const DEFAULT_MAX_TOKENS = 1024;

const names = z.union([z.string().min(1), z.array(z.string().min(1)).min(1)]);
const setName = z.string().regex(/^[A-Za-z\d][\w-]*$/, "a query set's name is letters, digits, _ or -.");

const columnChoice = z.strictObject({
  text: z.string().optional().describe("The column of a plain text, all of which is predicted."),
  prompt: z.string().optional().describe("The column of the user's turn."),
  completion: z.string().optional().describe("The column of the assistant's reply to it, which is what is predicted."),
  messages: z.string().optional().describe("The column of a chat: a list of `role` and `content`."),
});
export type ColumnChoice = z.infer<typeof columnChoice>;

const querySet = z.union([z.string(), columnChoice.extend({ from: z.string().describe("The step that holds them.") })]);

export const settings = z
  .strictObject({
    model: modelSetting.optional(),
    queries: z
      .record(setName, querySet)
      .optional()
      .describe(
        "For each query set, the step that holds it, or `{ from: STEP }` with columns named as in `columns`. Each adds `score_<set>`.",
      ),
    columns: columnChoice
      .default({})
      .describe(
        "What a document is. Default: the first that a row has of `text`, `prompt` with `completion`, and `messages`.",
      ),
    method: z
      .enum(["cosine", "trackstar"])
      .default("cosine")
      .describe("`trackstar` first turns down the directions that most documents, or most queries, have in common."),
    downweight_components: z
      .int()
      .min(0)
      .default(1000)
      .describe("For `trackstar`: about how many of the queries' common directions are turned down."),
    fit_rows: z
      .int()
      .min(1)
      .default(10_000)
      .describe("How many documents `trackstar` learns from; `adafactor` takes up to 1,000 of them."),
    projection_dim: z
      .int()
      .min(1)
      .max(256)
      .default(16)
      .describe("Each module's gradient is reduced to a square of this side."),
    projection_scale: z
      .enum(["jl", "row_norm"])
      .default("jl")
      .describe(
        "`jl` keeps each module's share of the gradient. `row_norm`, as in Bergson before 0.13.1, gives wide modules less.",
      ),
    modules: names.default("*").describe("Globs of the linear modules to use, such as `layers.2?.mlp.*`."),
    exclude_modules: names.optional().describe("Globs of modules to leave out."),
    max_tokens: z
      .int()
      .min(2)
      .optional()
      .describe(
        `A longer document or query is cut to this. Default: ${DEFAULT_MAX_TOKENS}, or the model's limit if that is less.`,
      ),
    loss_reduction: z.enum(["mean", "sum"]).default("mean").describe("Over the tokens that are predicted."),
    unit_normalize: z.boolean().default(true).describe("With `false`, a score is a dot product instead of a cosine."),
    normalizer: z
      .enum(["none", "adafactor"])
      .default("none")
      .describe("`adafactor` divides each gradient by the usual size of its rows and columns, before it is projected."),
    index: z
      .boolean()
      .default(false)
      .describe("Stores every document's gradient, so that new queries need no second pass."),
    ...deviceSettings,
    batch_tokens: z
      .int()
      .min(1)
      .optional()
      .describe(
        "Tokens computed at once. It changes memory and speed, not scores. Default: 1024; on a GPU, up to 4096 as fits.",
      ),
    to: z
      .string()
      .min(1)
      .optional()
      .describe("The folder for the rankings and summaries. The default is the step's name."),
    top_k: z.int().min(1).default(100).describe("How many proponents and opponents are listed for each set."),
    per_query: z.int().min(1).max(10_000).optional().describe("Also lists this many of each for every single query."),
    summarize_by: names.optional().describe("Label columns to summarize the scores by."),
    bergson: z.boolean().default(false).describe("Also writes each set's scores as Bergson does, to `bergson/<set>`."),
    bergson_scores: z
      .record(setName, names)
      .optional()
      .describe(
        "Instead of `model` and `queries`: for each set, the score folders that Bergson wrote for the input's rows, in order.",
      ),
  })
  .superRefine((given, context) => {
    const complain = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
    const source = given.bergson_scores ? "bergson_scores" : "queries";
    const sets = Object.keys(given[source] ?? {});
    if (sets.length === 0) complain(source, "name at least one query set, such as queries: { math: math_queries }.");
    if (new Set(sets.map((set) => set.toLowerCase())).size < sets.length)
      complain(source, "two sets' names differ only in case, which SQL ignores.");
    if (!given.bergson_scores && !given.model)
      complain("model", "name the model, by its folder or its name on the Hub.");
    for (const key of given.bergson_scores ? (["model", "queries", "per_query"] as const) : [])
      if (given[key]) complain(key, 'this has no use beside "bergson_scores", which are computed already.');
  });

export type Settings = z.infer<typeof settings>;
/** The settings of a step that runs a model. */
export type ModelSettings = Settings & Required<Pick<Settings, "model" | "queries">>;

export function setNames({ queries, bergson_scores }: Settings): string[] {
  return Object.keys(bergson_scores ?? queries!);
}

export function querySources({ queries }: ModelSettings): { name: string; from: string; columns: ColumnChoice }[] {
  return Object.entries(queries).map(([name, set]) => {
    const { from, ...columns } = typeof set === "string" ? { from: set } : set;
    return { name, from, columns };
  });
}
