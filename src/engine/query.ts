/** A user's SQL over the steps' tables. */
import { type Database, QueryError, type Row } from "../sql/database.ts";
import { jsonObjectOf, type TypedColumn } from "../sql/quote.ts";
import { Project } from "../store/project.ts";
import { createViews, mentions, userQuery } from "../store/views.ts";
import { ConfigError, type UserError } from "../util/errors.ts";
import { suggest } from "../util/suggest.ts";
import type { Pipeline } from "./pipeline.ts";
import { type InspectOptions, openForReading, usableRun, withDatabase } from "./reading.ts";
import { notRunYet, type ResolvedStep, resolveSteps } from "./status.ts";

export interface Answer {
  columns: TypedColumn[];
  /** Batches of rows, each as JSON text, so that no number loses digits on the way. */
  json: AsyncIterable<string[]>;
  /** Or, batches of rows as JavaScript values. Read only one of the two. */
  rows: AsyncIterable<Row[]>;
}

/** DuckDB's reason for refusing a query, with what to do about it. */
function explainRefusal({ summary, missingTable: table }: QueryError, sql: string, steps: ResolvedStep[]): UserError {
  const names = steps.map(({ status }) => status.step);
  if (table !== undefined) {
    const unrun = steps.find(({ run, status }) => !run && mentions(table, status.step));
    if (unrun) return notRunYet(unrun.status.step);
    return new ConfigError(`There is no step "${table}". ${suggest(table, names)}`);
  }
  const [, column] = /^Binder Error: Referenced column "(.*)" not found/.exec(summary) ?? [];
  if (column !== undefined) {
    const quotes = sql.includes(`"${column}"`) ? " Text goes in single quotes, and only names in double." : "";
    return new ConfigError(`${summary}\n"corpusmith show STEP" lists a step's columns.${quotes}`);
  }
  const [, near] = /^Parser Error: syntax error at or near "(.*)"/.exec(summary) ?? [];
  const bare = names.find((name) => (name === near || (near === "-" && name.includes(near))) && mentions(sql, name));
  if (bare) return new ConfigError(`${summary}\nIn SQL, this step's name needs double quotes: "${bare}"`);
  const example = `\nGive one query, such as: SELECT * FROM "${names[0]}" LIMIT 5`;
  return new ConfigError(summary.startsWith("Parser Error") ? summary + example : summary);
}

async function answerTo(database: Database, pipeline: Pipeline, sql: string, options: InspectOptions): Promise<Answer> {
  const project = new Project(pipeline.workDir);
  const steps = await resolveSteps(pipeline, project);
  const listsTables = /\b(show|information_schema|duckdb_\w+)\b/i.test(sql);
  for (const step of steps.filter(({ status }) => listsTables || mentions(sql, status.step))) {
    const run = usableRun(step, options);
    if (run) await createViews(database, project, run);
  }
  const relation = userQuery(sql);
  const columns = await database.describe(`FROM ${relation}`).catch((error: unknown) => {
    throw error instanceof QueryError ? explainRefusal(error, sql, steps) : error;
  });
  async function* json(): AsyncGenerator<string[]> {
    for await (const batch of database.batches<[string]>(`SELECT ${jsonObjectOf(columns)} FROM ${relation}`))
      yield batch.flat();
  }
  async function* rows(): AsyncGenerator<Row[]> {
    for await (const batch of database.batches(`FROM ${relation}`)) {
      yield batch.map((values) => Object.fromEntries(columns.map(({ name }, index) => [name, values[index]])));
    }
  }
  return { columns, json: json(), rows: rows() };
}

/** Runs one SELECT over the steps' views, and gives `use` its result while the database is open. */
export function query<T>(
  pipeline: Pipeline,
  sql: string,
  use: (answer: Answer) => Promise<T>,
  options: InspectOptions = {},
): Promise<T> {
  return withDatabase(pipeline, async (database) => use(await answerTo(database, pipeline, sql, options)));
}

/**
 * Streams the rows of a query, of any number.
 * @example for await (const row of iterate(pipeline, "FROM filtered")) console.log(row.id);
 */
export async function* iterate<T = Row>(
  pipeline: Pipeline,
  sql: string,
  options: InspectOptions = {},
): AsyncGenerator<T> {
  const { database, close } = await openForReading(pipeline);
  try {
    for await (const batch of (await answerTo(database, pipeline, sql, options)).rows) yield* batch as T[];
  } finally {
    close();
  }
}

/**
 * The whole result of a query. For one that may not fit in memory, use `iterate`.
 * @example await rows(pipeline, "SELECT reason, count(*) AS n FROM filtered_rejected GROUP BY reason")
 */
export function rows<T = Row>(pipeline: Pipeline, sql: string, options?: InspectOptions): Promise<T[]> {
  return Array.fromAsync(iterate<T>(pipeline, sql, options));
}
