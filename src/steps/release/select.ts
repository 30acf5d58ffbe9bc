import * as z from "zod";
import { requireColumn, requireText } from "../../engine/columns.ts";
import { randomDrawSql } from "../../engine/fit.ts";
import { defineStep, type TableContext } from "../../engine/step.ts";
import { NEEDS_TOKENIZER, tokenCounter, tokenizerHooks, tokenizerSetting } from "../../engine/tokenizer-setting.ts";
import { QueryError } from "../../sql/database.ts";
import { identifier, literal, literalList } from "../../sql/quote.ts";
import { columnNamed, ROW_KEY } from "../../store/record.ts";
import { textIn } from "../../store/sides.ts";
import { DETAIL, REASON } from "../../store/table.ts";
import { sum, toArray } from "../../util/collections.ts";
import { SettingError } from "../../util/errors.ts";
import { suggest } from "../../util/suggest.ts";
import { formatCount } from "../../util/units.ts";

const names = z.union([z.string(), z.array(z.string()).min(1)]).optional();

export const settings = z
  .strictObject({
    by: z
      .string()
      .min(1)
      .optional()
      .describe("A column, or a SQL expression, to rank by. The default is a seeded random order."),
    order: z.enum(["highest", "lowest"]).default("highest").describe("Which end of `by` is best."),
    min: z.number().optional().describe("Rejects rows whose `by` is lower."),
    max: z.number().optional().describe("Rejects rows whose `by` is higher."),
    where: z.string().min(1).optional().describe("A SQL condition that rows must meet."),
    licenses: names.describe("Keeps only rows under these licences, in any case. `*` is a wildcard, as in `CC-BY-*`."),
    exclude_licenses: names.describe("Rejects rows under these, such as `[unknown, '*-NC*']`."),
    top: z.int().min(0).optional().describe("Keeps this many of the best rows."),
    fraction: z.number().min(0).max(1).optional().describe("Keeps this share of the rows that pass the conditions."),
    tokens: z.int().min(0).optional().describe("Keeps the best rows for as long as they fit in this many tokens."),
    tokenizer: tokenizerSetting,
    per: z.string().optional().describe("A column. `top`, `fraction` or `tokens` then holds for each of its values."),
    quota: z
      .union([z.int().min(0), z.record(z.string(), z.int().min(0))])
      .optional()
      .describe("The most rows for each group, or for the groups named."),
    mix: z
      .record(z.string(), z.number().min(0))
      .optional()
      .describe("A weight for each group. The budget is shared out by them, and other groups get none."),
    groups: z
      .string()
      .optional()
      .describe("The column that `quota` and `mix` group by. The default is `per`, or else `dataset`."),
  })
  .refine(
    ({ top, fraction, tokens }) => [top, fraction, tokens].filter((budget) => budget !== undefined).length < 2,
    'give only one of "top", "fraction" and "tokens".',
  )
  .refine(({ tokens, tokenizer }) => tokens === undefined || tokenizer, NEEDS_TOKENIZER)
  .refine(({ by, min, max }) => by || (min === undefined && max === undefined), '"min" and "max" need "by".')
  .refine(({ mix }) => !mix || sum(Object.values(mix)) > 0, {
    path: ["mix"],
    message: "at least one weight must be above 0.",
  })
  .refine(({ per, mix }) => !(per && mix), {
    path: ["per"],
    message: '"mix" shares out one budget. Name its column with "groups".',
  });
type Context = TableContext<z.infer<typeof settings>>;

const TOKENS = "_cs_tokens";
/** Numbers, flags and times, but no list or struct of them. */
const RANKABLE = /^(\w*INT\w*|DOUBLE|FLOAT|DECIMAL\(.*\)|BOOLEAN|DATE|TIME[\w ]*)$/;

function groupSql({ input, settings }: Context, key: "per" | "groups"): string {
  const name = key === "per" ? settings.per : (settings.groups ?? settings.per ?? "dataset");
  return name ? `coalesce(${identifier(requireColumn(input, name, [key]).name)}::VARCHAR, '')` : "''";
}

/** Creates `_cs_ranked`: each row's score, groups and cost, and the condition that it fails, if any. */
async function applyConditions(context: Context): Promise<void> {
  const { database, project, table, settings } = context;
  const { by, min, max, where, licenses, exclude_licenses } = settings;
  const rows = project.view(table, { keyed: true, columns: table.columns.map(({ name }) => name) });
  const expression = async (key: "by" | "where", text: string, wanted: RegExp, what: string): Promise<string> => {
    // The line break ends any comment in it.
    const sql = columnNamed(table, text) ? identifier(text) : `(${text}\n)`;
    const [column] = await database.describe(`SELECT ${sql} FROM ${project.view(table)}`).catch((error: unknown) => {
      throw error instanceof QueryError ? new SettingError([key], error.summary) : error;
    });
    if (!wanted.test(column!.type))
      throw new SettingError(
        [key],
        `it gives ${column!.type}, not ${what}. Text can be cast: TRY_CAST(${text} AS DOUBLE)`,
      );
    return sql;
  };
  const score = by ? await expression("by", by, RANKABLE, "a number") : "0";
  const isLicensed = (patterns: string | string[]): string => {
    const likes = toArray(patterns).map((pattern) => pattern.replace(/[\\%_]/g, "\\$&").replaceAll("*", "%"));
    return `(${likes.map((like) => `license ILIKE ${literal(like)} ESCAPE '\\'`).join(" OR ")})`;
  };
  const failures = [
    licenses && [`NOT ${isLicensed(licenses)}`, "license"],
    exclude_licenses && [isLicensed(exclude_licenses), "license"],
    where && [`${await expression("where", where, /^BOOLEAN$/, "true or false")} IS NOT TRUE`, "condition"],
    ["_cs_score IS NULL OR _cs_score::VARCHAR IN ('nan', '-nan')", "no_score"],
    min !== undefined && [`_cs_score < ${min}`, "below_min"],
    max !== undefined && [`_cs_score > ${max}`, "above_max"],
  ].filter((failure) => Array.isArray(failure));
  await database.run(
    `CREATE OR REPLACE TABLE _cs_ranked AS
     SELECT ${ROW_KEY}, _cs_score AS score, ${by ? "0" : randomDrawSql(context, "id")} AS draw, ${groupSql(context, "per")} AS per,
       ${groupSql(context, "groups")} AS class, ${settings.tokens === undefined ? "1" : TOKENS} AS cost,
       CASE ${failures.map(([condition, reason]) => `WHEN ${condition} THEN '${reason}'`).join(" ")} END AS reason
     FROM (SELECT *, ${score} AS _cs_score FROM ${rows})`,
  );
}

/** SQL that looks a row's group up in a mapping from the config, after checking that each group exists. */
async function byGroup(
  { database, limit }: Context,
  key: "quota" | "mix",
  values: Record<string, number>,
  otherwise: string,
): Promise<string> {
  const named = Object.keys(values);
  const [found] = await database.rows<{ present: string[] | null }>(
    `SELECT list(DISTINCT class) AS present FROM _cs_ranked WHERE list_contains(${literalList(named)}, class)`,
  );
  const unknown = named.find((name) => !found!.present?.includes(name));
  if (unknown !== undefined && limit === undefined) {
    const some = await database.rows<{ class: string }>(
      "SELECT DISTINCT class FROM _cs_ranked WHERE length(class) < 60 ORDER BY 1 LIMIT 30",
    );
    throw new SettingError(
      [key, unknown],
      `no row is in a group "${unknown}". ${suggest(
        unknown,
        some.map((row) => row.class),
      )}`,
    );
  }
  return named.length === 0
    ? otherwise
    : `CASE class ${named.map((name) => `WHEN ${literal(name)} THEN ${values[name]}`).join(" ")} ELSE ${otherwise} END`;
}

/** Gives `reason` to the open rows that come after `allowance` is spent, in each part, best rows first. */
async function spend(
  { database, settings }: Context,
  part: string,
  cost: string,
  allowance: string,
  reason: string,
): Promise<void> {
  const order = `score ${settings.order === "highest" ? "DESC" : "ASC"}, draw, ${ROW_KEY}`;
  await database.run(
    `CREATE OR REPLACE TABLE _cs_ranked AS FROM _cs_ranked WHERE reason IS NOT NULL UNION ALL
     SELECT * REPLACE (CASE WHEN sum(${cost}) OVER (PARTITION BY ${part} ORDER BY ${order} ROWS UNBOUNDED PRECEDING) > ${allowance} THEN '${reason}' END AS reason)
     FROM _cs_ranked WHERE reason IS NULL`,
  );
}

/** Each group's part of the budget. If one group has too little, all shrink, so that the mix is as asked. */
async function mixShares(context: Context, mix: Record<string, number>): Promise<Record<string, number>> {
  const { database, settings, note } = context;
  const supplies = await database.rows<{ class: string; supply: number }>(
    "SELECT class, sum(cost) AS supply FROM _cs_ranked WHERE reason IS NULL GROUP BY class",
  );
  const groups = Object.entries(mix).map(([name, weight]) => ({
    name,
    share: weight / sum(Object.values(mix)),
    supply: supplies.find((row) => row.class === name)?.supply ?? 0,
  }));
  const reach = (group: (typeof groups)[number]): number => (group.share > 0 ? group.supply / group.share : Infinity);
  const scarcest = groups.reduce((least, group) => (reach(group) < reach(least) ? group : least));
  const asked =
    settings.top ??
    settings.tokens ??
    (settings.fraction === undefined
      ? undefined
      : Math.round(settings.fraction * sum(supplies.map(({ supply }) => supply))));
  const total = Math.min(asked ?? Infinity, Math.floor(reach(scarcest) + 1e-9));
  if (asked !== undefined && total < asked)
    note(
      `The mix has ${formatCount(total)} of the ${formatCount(asked)} asked for, since "${scarcest.name}" has no more.`,
    );
  // Whole parts first, then what is left to the largest remainders.
  const parts = groups.map(({ name, share }) => ({
    name,
    whole: Math.floor(total * share + 1e-9),
    rest: (total * share + 1e-9) % 1,
  }));
  for (const part of parts.toSorted((a, b) => b.rest - a.rest).slice(0, total - sum(parts.map(({ whole }) => whole))))
    part.whole++;
  return Object.fromEntries(parts.map(({ name, whole }) => [name, whole]));
}

export const select = defineStep<z.infer<typeof settings>>({
  uses: "select",
  summary: "Keeps the best rows by any score, within conditions, quotas and a budget.",
  description: `It works in three stages, and each has its reasons for a reject.

1. Conditions: \`license\`, \`condition\`, \`no_score\`, \`below_min\`, \`above_max\`.
2. \`quota\`: \`over_quota\`.
3. The budget (\`top\`, \`fraction\` or \`tokens\`) and \`mix\`: \`over_budget\`.

\`\`\`yaml
best: { uses: select, by: "score_a + 0.5 * score_b", fraction: 0.1, exclude_licenses: [unknown] }
each: { uses: select, by: score_align, top: 1000, per: dataset }
blend: { uses: select, tokens: 2000000, tokenizer: words, mix: { books: 3, web: 1 } }
\`\`\`

Ties go to the earlier row. No row is repeated, so a mix is as large as its scarcest group allows. Kept rows stay in position order.`,
  version: 1,
  shape: "table",
  settings,
  ...tokenizerHooks,
  rows: {
    columns: ({ input, settings }) =>
      settings.tokens === undefined
        ? { reads: [] }
        : { reads: requireText(input), adds: [{ name: TOKENS, type: "BIGINT" }] },
    async start(context) {
      if (context.settings.tokens === undefined) return () => [];
      const count = await tokenCounter(context);
      const columns = requireText(context.input);
      return (rows) =>
        Promise.all(
          rows.map(async (row) => ({
            numbers: [sum(await Promise.all(columns.map((name) => count(textIn(row, name)))))],
          })),
        );
    },
  },
  async run(context: Context) {
    const { database, writer, table, settings } = context;
    const { quota, mix, top, tokens, fraction } = settings;
    await applyConditions(context);
    if (quota !== undefined)
      await spend(
        context,
        "class",
        "1",
        typeof quota === "number" ? `${quota}` : await byGroup(context, "quota", quota, "NULL"),
        "over_quota",
      );
    if (mix)
      await spend(
        context,
        "class",
        "cost",
        await byGroup(context, "mix", await mixShares(context, mix), "-1"),
        "over_budget",
      );
    else if (fraction !== undefined)
      await spend(
        context,
        "per",
        "cost",
        `round(${fraction}::DOUBLE * count(*) OVER (PARTITION BY per))`,
        "over_budget",
      );
    else if ((top ?? tokens) !== undefined) await spend(context, "per", "cost", `${top ?? tokens}`, "over_budget");
    if (tokens !== undefined)
      context.count(
        "tokens",
        await database.value("SELECT coalesce(sum(cost), 0) FROM _cs_ranked WHERE reason IS NULL"),
      );
    const verdicts = `SELECT ${ROW_KEY}, reason AS ${REASON}, NULL AS ${DETAIL} FROM _cs_ranked WHERE reason IS NOT NULL`;
    const outcome = await writer.writeVerdicts(database, table, verdicts);
    await database.run("DROP TABLE _cs_ranked");
    return outcome;
  },
});
