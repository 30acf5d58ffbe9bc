/** The commands that look after a project without running it: show, trace, verify and gc. */
import type { Row } from "../sql/database.ts";
import { identifier, isNumeric, literal, type TypedColumn } from "../sql/quote.ts";
import { type Collected, collectGarbage } from "../store/gc.ts";
import { Project, type Run } from "../store/project.ts";
import { type Trace, traceRow } from "../store/trace.ts";
import { type Finding, verifyProject } from "../store/verify.ts";
import { createViews } from "../store/views.ts";
import { UserError } from "../util/errors.ts";
import { acquireLock } from "../util/lock.ts";
import { assertNoLiveTasks } from "./cluster/slurm-client.ts";
import { type Pipeline, stepNamed } from "./pipeline.ts";
import { type InspectOptions, usableRun, withDatabase } from "./reading.ts";
import { notRunYet, resolveSteps } from "./status.ts";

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
  if (!run) throw notRunYet(step);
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
  if (runs.length === 0) throw new UserError('There is nothing to trace yet. Run "corpusmith run" first.');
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

/** Removes unfinished work, and the runs that the config neither resolves to nor last made, with their models and indexes. */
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
    const unfinished = pipeline.steps
      .filter((_, index) => !resolved[index]!.current)
      .map(({ name, settings }) => ({ name, settings }));
    return collectGarbage(
      project,
      roots.filter((id) => id !== undefined),
      { ...options, unfinished },
    );
  } finally {
    lock.release();
  }
}
