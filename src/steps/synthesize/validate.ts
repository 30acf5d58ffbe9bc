import * as z from "zod";
import { claimColumns, requireColumn } from "../../engine/columns.ts";
import { defineStep, type RowStep, type StepContext, type TableStep, type Verdict } from "../../engine/step.ts";
import { validityOf } from "../../engine/validity.ts";
import type { Row } from "../../sql/database.ts";
import { identifier } from "../../sql/quote.ts";
import { columnNamed, ROW_KEY } from "../../store/record.ts";
import { DETAIL, type LayerColumns, REASON } from "../../store/table.ts";
import { answerKey, STRATEGIES } from "../../text/answers.ts";
import type { KeyPath } from "../../util/errors.ts";
import { isBlank, parseCondition } from "./conditions.ts";

const NUMBERED = Array.from({ length: 20 }, (_, index) => `filter_${index + 1}`);

export const validationFields = {
  compare_fields: z
    .strictObject({ predicted: z.string(), ground_truth: z.string() })
    .optional()
    .describe("Two columns that must agree."),
  strategy: z
    .enum(STRATEGIES)
    .default("exact_match")
    .describe("When two answers agree. Space around them never counts."),
  required: z.array(z.string()).default([]).describe("Columns that may be neither null nor blank."),
  vote: z
    .string()
    .optional()
    .describe("A column in which a row must agree with most of its siblings, such as the replies of `n: 5`."),
  min_votes: z.int().min(1).default(2).describe("The fewest siblings that make a majority."),
  filter: z
    .enum(["correct_only", "all"])
    .default("correct_only")
    .describe("`all` keeps rows that fail those checks, with `is_valid` false."),
  filters: z
    .array(z.string())
    .default([])
    .describe(
      "Conditions that a row must meet to be kept. They may also be given as `filter_1`, `filter_2` and so on.",
    ),
  ...Object.fromEntries(NUMBERED.map((name) => [name, z.string().optional().meta({ isListed: false })])),
};

export const settings = z
  .strictObject(validationFields)
  .refine((given) => given.compare_fields || given.vote || given.required.length + conditionsIn(given).length > 0, {
    message: 'give something to check: "compare_fields", "required", "vote" or "filters".',
  });
type Settings = z.infer<z.ZodObject<typeof validationFields>>;
type Context = StepContext<Settings>;

function conditionsIn(given: Settings): [string, KeyPath][] {
  const numbered = NUMBERED.flatMap((name): [string, KeyPath][] =>
    name in given ? [[(given as Row)[name] as string, [name]]] : [],
  );
  return [...given.filters.map((source, index): [string, KeyPath] => [source, ["filters", index]]), ...numbered];
}

interface Checks {
  reads: string[];
  /** Why the row is not valid; and, with `isDropped`, why it cannot be kept at all. */
  faultOf(row: Row): (Verdict & { isDropped?: boolean }) | undefined;
}

function checksOf({ settings, input }: Context): Checks {
  const { strategy, compare_fields: fields } = settings;
  const nameOf = (name: string, ...key: KeyPath): string => requireColumn(input, name, key).name;
  const agree = (a: unknown, b: unknown): boolean => {
    const key = answerKey(a, strategy);
    return key !== undefined && key === answerKey(b, strategy);
  };
  const conditions = conditionsIn(settings).map(([source, key]) => ({
    source,
    ...parseCondition(source, input, key, agree),
  }));
  const compared = fields
    ? (["predicted", "ground_truth"] as const).map((role) => nameOf(fields[role], "compare_fields", role))
    : [];
  const required = settings.required.map((name, index) => nameOf(name, "required", index));
  const earlier = validityOf(input);
  return {
    reads: [...conditions.flatMap(({ reads }) => reads), ...compared, ...required, ...earlier.reads],
    faultOf(row) {
      const unmet = conditions.find(({ holds }) => !holds(row));
      if (unmet) return { reason: "filtered", detail: unmet.source, isDropped: true };
      if (earlier.isInvalid(row)) return { reason: "invalid", detail: "It was not valid before." };
      const missing =
        required.find((name) => isBlank(row[name])) ??
        compared.find((name) => answerKey(row[name], strategy) === undefined);
      if (missing)
        return {
          reason: "missing_value",
          detail: `"${missing}" holds no ${strategy === "numeric" && compared.includes(missing) ? "number" : "value"}.`,
        };
      return fields && !agree(row[compared[0]!], row[compared[1]!]) ? { reason: "mismatch" } : undefined;
    },
  };
}

/** A verdict of an earlier step, or of the user's, is built on and not replaced. */
function validity({ input }: Context): LayerColumns & { name: string; isText: boolean } {
  const { name, column: existing } = validityOf(input);
  return {
    name,
    isText: existing?.type === "VARCHAR",
    ...(existing ? { edits: [name] } : { adds: [{ name, type: "BOOLEAN" }] }),
  };
}

const base = {
  uses: "validate",
  summary: "Checks answers against a ground truth, against their siblings, or by conditions, and sets `is_valid`.",
  description: `\`numeric\` compares the number that each text gives as its answer: the one after the last \`####\`, \`\\boxed\`, "A:" or "answer is",
or else the last. \`$1,250.00\` equals \`1250\`, and \`3/4\` equals \`0.75\`.

A condition compares columns, numbers, quoted texts, \`null\` and \`len(column)\` with \`==\`, \`!=\`, \`<\`, \`<=\`, \`>\` or \`>=\`, joined by
\`and\` or \`or\`. Blank text counts as null, and \`==\` follows \`strategy\`.

\`vote\` adds \`votes\` (how many siblings gave the row's answer) and \`majority_answer\`. Siblings have one parent. A tie has no majority.

Rejects: \`mismatch\`, \`missing_value\`, \`filtered\`, \`outvoted\`, \`no_majority\`, and \`invalid\` for a row that was so before.`,
  version: 2,
  settings,
};

const byRow: RowStep<Settings, undefined> = {
  ...base,
  shape: "row",
  rows: {
    columns(context) {
      const { adds, edits } = validity(context);
      return { reads: checksOf(context).reads, adds, edits };
    },
    start(context) {
      const { faultOf } = checksOf(context);
      const { name, isText } = validity(context);
      return (rows) =>
        rows.map((row) => {
          const fault = faultOf(row);
          const set = { [name]: isText ? String(!fault) : !fault };
          if (fault && (fault.isDropped || context.settings.filter === "correct_only")) return { ...fault, set };
          if (fault) context.count(fault.reason!);
          return { set };
        });
    },
  },
};

const byVote: TableStep<Settings, undefined> = {
  ...base,
  shape: "table",
  rows: {
    columns: (context) => ({
      reads: [...checksOf(context).reads, requireColumn(context.input, context.settings.vote!, ["vote"]).name],
      adds: ["_cs_key", "_cs_fault", "_cs_why"].map((name) => ({ name, type: "VARCHAR" })),
    }),
    start(context) {
      const { faultOf } = checksOf(context);
      const { name } = columnNamed(context.input, context.settings.vote!)!;
      return (rows) =>
        rows.map((row) => {
          const fault = faultOf(row);
          // A wrong answer is still a vote.
          const _cs_key = fault?.isDropped ? undefined : answerKey(row[name], context.settings.strategy);
          return { set: { _cs_key, _cs_fault: fault?.reason, _cs_why: fault?.detail } };
        });
    },
  },
  async run(context) {
    const { database, project, writer, table, settings } = context;
    const { name, adds = [], edits } = validity(context);
    const vote = columnNamed(table, settings.vote!)!.name;
    const rows = project.view(table, {
      keyed: true,
      columns: ["id", "parent_id", "_cs_key", "_cs_fault", "_cs_why", vote],
    });
    const verdicts = `WITH answers AS (SELECT *, coalesce(parent_id, id) AS _cs_family FROM ${rows}),
      tallies AS (SELECT _cs_family, _cs_key, count(*) AS votes, arg_min(${identifier(vote)}::VARCHAR, ${ROW_KEY}) AS _cs_answer
        FROM answers WHERE _cs_key IS NOT NULL GROUP BY ALL),
      leaders AS (FROM tallies QUALIFY votes = max(votes) OVER (PARTITION BY _cs_family)),
      winners AS (FROM leaders QUALIFY count(*) OVER (PARTITION BY _cs_family) = 1 AND votes >= ${settings.min_votes}),
      judged AS (SELECT ${ROW_KEY}, _cs_why AS ${DETAIL}, coalesce(own.votes, 0) AS votes, winners._cs_answer AS majority_answer,
          coalesce(_cs_fault, CASE WHEN answers._cs_key IS NULL THEN 'missing_value' WHEN winners._cs_key IS NULL THEN 'no_majority'
            WHEN winners._cs_key <> answers._cs_key THEN 'outvoted' END) AS fault
        FROM answers LEFT JOIN tallies own ON own._cs_family = answers._cs_family AND own._cs_key = answers._cs_key
          LEFT JOIN winners ON winners._cs_family = answers._cs_family)
      SELECT *, fault IS NULL AS ${identifier(name)},
        CASE WHEN ${settings.filter === "correct_only"} OR fault = 'filtered' THEN fault END AS ${REASON} FROM judged`;
    const counted = [
      { name: "votes", type: "INTEGER" },
      { name: "majority_answer", type: "VARCHAR" },
    ];
    return writer.writeVerdicts(database, table, verdicts, {
      adds: claimColumns(base.uses, context, [...adds, ...counted]),
      edits,
    });
  },
};

export const validate = defineStep<Settings>({
  ...byRow,
  variant: ({ vote }) => (vote ? byVote : undefined),
});
