/** Everything that looks at a project without running it. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Database, type Row } from "../sql/database.ts";
import { identifier, isNumeric, jsonObjectOf, literal, type TypedColumn } from "../sql/quote.ts";
import { type Collected, collectGarbage } from "../store/gc.ts";
import { Project, type Run } from "../store/project.ts";
import { type Trace, traceRow } from "../store/trace.ts";
import { type Finding, verifyProject } from "../store/verify.ts";
import { createViews, mentions, userQuery } from "../store/views.ts";
import { UserError } from "../util/errors.ts";
import { acquireLock } from "../util/lock.ts";
import { assertNoLiveTasks } from "./cluster/slurm-client.ts";
import { type Pipeline, stepNamed } from "./pipeline.ts";
import { databaseOptions } from "./run.ts";
import { type ResolvedStep, resolveSteps } from "./status.ts";

export interface InspectOptions {
  /** Told when an answer comes from a run that no longer matches the config, or from a trial run. */
  onWarning?(message: string): void;
}

export interface Answer {
  columns: TypedColumn[];
  /** Batches of rows, each as JSON text, so that no number loses digits on the way. */
  json: AsyncIterable<string[]>;
  /** Or, batches of rows as JavaScript values. Read only one of the two. */
  rows: AsyncIterable<Row[]>;
}

/** Its spill folder is not in the work folder: looking must work where that is read-only. */
export async function openForReading(pipeline: Pipeline): Promise<{ database: Database; close(): void }> {
  const spillDir = mkdtempSync(join(tmpdir(), "corpusmith-"));
  const database = await Database.open(databaseOptions(pipeline, spillDir));
  const close = (): void => {
    database.close();
    rmSync(spillDir, { recursive: true, force: true });
  };
  return { database, close };
}

async function withDatabase<T>(pipeline: Pipeline, work: (database: Database) => Promise<T>): Promise<T> {
  const { database, close } = await openForReading(pipeline);
  return work(database).finally(close);
}

function usableRun({ status: { step, state }, run }: ResolvedStep, { onWarning }: InspectOptions): Run | undefined {
  if (state === "damaged")
    throw new UserError(`The stored rows of "${step}" are damaged. "corpusmith run" makes them again.`);
  if (run && state !== "done") {
    onWarning?.(
      run.partial
        ? `"${step}" is partial: its run was cut short by a limit, a cost cap or pending jobs.`
        : `"${step}" is out of date. These are the rows of its last run.`,
    );
  }
  return run;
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
  const columns = await database.describe(`FROM ${relation}`).catch((error: Error) => {
    const unrun = steps.find(
      ({ run, status }) =>
        !run && new RegExp(`name "?${status.step}(_rejected)?"? does not exist`, "i").test(error.message),
    );
    if (unrun)
      throw new UserError(`"${unrun.status.step}" has not run yet. Run "corpusmith run ${unrun.status.step}" first.`);
    if (/^Catalog Error: Table/.test(error.message)) {
      throw new UserError(
        `${error.message.split("\n")[0]} The steps are ${steps.map(({ status }) => status.step).join(", ")}.`,
      );
    }
    throw error;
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

export interface ColumnSummary extends TypedColumn {
  nulls: number;
  /** For numbers, the least, mean and greatest value; for text, the same of its length. */
  min?: number;
  mean?: number;
  max?: number;
}

export interface Overview {
  step: string;
  rows: number;
  columns: ColumnSummary[];
  first: Row[];
  report: Run["report"];
}

/** A step's schema, summary and first rows. */
export async function overview(
  pipeline: Pipeline,
  step: string,
  options: InspectOptions & { rejected?: boolean; rows?: number } = {},
): Promise<Overview> {
  stepNamed(pipeline, step);
  const project = new Project(pipeline.workDir);
  const run = usableRun((await resolveSteps(pipeline, project)).find(({ status }) => status.step === step)!, options);
  if (!run) throw new UserError(`"${step}" has not run yet. Run "corpusmith run ${step}" first.`);
  const view = identifier(options.rejected ? `${step}_rejected` : step);
  return withDatabase(pipeline, async (database) => {
    await createViews(database, project, run);
    const columns = await database.describe(`FROM ${view}`);
    const summaries = columns.map(({ name, type }) => {
      const column = identifier(name);
      const measure =
        type === "VARCHAR" ? `length(${column})` : isNumeric({ name, type }) ? `${column}::DOUBLE` : "NULL::DOUBLE";
      return `{name: ${literal(name)}, type: ${literal(type)}, nulls: count(*) - count(${column}), min: min(${measure}), mean: avg(${measure}), max: max(${measure})}`;
    });
    const [totals] = await database.rows(
      `SELECT count(*) AS rows, ${summaries.map((each, index) => `${each} AS c${index}`).join(", ")} FROM ${view}`,
    );
    const first = await database.jsonRows(columns, `${view} LIMIT ${options.rows ?? 5}`);
    return {
      step,
      rows: totals!.rows as number,
      columns: columns.map((_, index) => totals![`c${index}`] as ColumnSummary),
      first,
      report: run.report,
    };
  });
}

export async function trace(pipeline: Pipeline, id: string, options: InspectOptions = {}): Promise<Trace> {
  const project = new Project(pipeline.workDir);
  const runs = (await resolveSteps(pipeline, project)).flatMap((step) => usableRun(step, options) ?? []);
  return withDatabase(pipeline, (database) => traceRow(database, project, runs, id));
}

/** Checks checksums and lineage. No findings means that all is well. */
export async function verify(pipeline: Pipeline): Promise<{ runs: number; findings: Finding[] }> {
  const project = new Project(pipeline.workDir);
  const runs = Object.keys(project.manifest.runs).length;
  if (runs === 0) throw new UserError(`There is nothing to verify in ${pipeline.workDir}. Run "corpusmith run" first.`);
  const latest = pipeline.steps.flatMap(({ name }) => project.latestRun(name) ?? []);
  return {
    runs,
    findings: await withDatabase(pipeline, (database) => verifyProject(database, project, pipeline.baseDir, latest)),
  };
}

/** Removes unfinished work, and the runs that the config neither resolves to nor last made. */
export async function gc(
  pipeline: Pipeline,
  options: { dryRun?: boolean; journal?: boolean } = {},
): Promise<Collected> {
  const lock = await acquireLock(pipeline.workDir);
  try {
    await assertNoLiveTasks(pipeline.workDir);
    const project = new Project(pipeline.workDir);
    const resolved = await resolveSteps(pipeline, project);
    const roots = resolved.flatMap(({ status, current }) => [current?.id, project.manifest.steps[status.step]]);
    return collectGarbage(
      project,
      roots.filter((id) => id !== undefined),
      options,
    );
  } finally {
    lock.release();
  }
}
