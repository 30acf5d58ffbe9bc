/** The library: everything that the command line does. */

import { resolve } from "node:path";
import { type InspectOptions, query } from "./engine/inspection.ts";
import { type JobStatus, jobs } from "./engine/jobs.ts";
import { buildPipeline, findConfig, type Pipeline } from "./engine/pipeline.ts";
import { resolveSteps, type StepStatus } from "./engine/status.ts";
import type { Row } from "./sql/database.ts";
import { registry } from "./steps/registry.ts";
import { expandRounds } from "./steps/synthesize/rounds.ts";

export { type Check, doctor } from "./doctor.ts";
export { type PlannedStep, plannedSteps } from "./engine/dry-run.ts";
export type { RunEvent } from "./engine/events.ts";
export {
  type Answer,
  gc,
  type InspectOptions,
  type Overview,
  overview,
  query,
  trace,
  verify,
} from "./engine/inspection.ts";
export { cancel, type JobStatus } from "./engine/jobs.ts";
export type { Pipeline } from "./engine/pipeline.ts";
export { type RunOptions, runPipeline as run } from "./engine/run.ts";
export type { StepState, StepStatus } from "./engine/status.ts";
export type { Estimate } from "./engine/step.ts";
export type { Message } from "./llm/chat.ts";
export { init, recipeNames } from "./recipes.ts";
export type { Row } from "./sql/database.ts";
export type { MapFunction, MapTools } from "./steps/escape/map.ts";
export type { PromptFunction } from "./steps/synthesize/prompt.ts";
export { roundStep } from "./steps/synthesize/rounds.ts";
export type { Report, Run } from "./store/project.ts";
export type { Fate, Trace } from "./store/trace.ts";
export type { Finding } from "./store/verify.ts";
export { ConfigError, UserError } from "./util/errors.ts";

/** Reads and checks a config file; by default, corpusmith.yaml or corpusmith.toml in the current folder. */
export function loadPipeline(configFile?: string): Pipeline {
  const { source, baseDir, name } = findConfig(configFile);
  return buildPipeline(expandRounds(source, baseDir, name), registry, baseDir, name);
}

/**
 * Checks a config that is given as an object. Its paths are relative to `baseDir`.
 * @example definePipeline({ steps: { raw: { uses: "read", sources: ["notes.jsonl"] }, unique: { uses: "dedup" } } })
 */
export function definePipeline(config: unknown, { baseDir = ".", name = "corpusmith" } = {}): Pipeline {
  return buildPipeline(
    expandRounds({ data: config, locate: () => "" }, resolve(baseDir), name),
    registry,
    resolve(baseDir),
    name,
  );
}

/** Each step's state and report. Providers are asked about the batch jobs that are still open. */
export async function status(pipeline: Pipeline): Promise<(StepStatus & { jobs?: JobStatus[] })[]> {
  const [steps, open] = await Promise.all([resolveSteps(pipeline), jobs(pipeline)]);
  const isOrphan = (job: JobStatus): boolean => !pipeline.steps.some(({ name }) => name === job.step);
  return steps.map(({ status }, index) => {
    // A job of a step that is no longer in the config is still being paid for.
    const own = open.filter((job) => job.step === status.step || (index === 0 && isOrphan(job)));
    return own.length > 0 ? { ...status, jobs: own } : status;
  });
}

/**
 * The whole result of a query. For one that may not fit in memory, use `query`.
 * @example await rows(pipeline, "SELECT reason, count(*) AS n FROM filtered_rejected GROUP BY reason")
 */
export function rows<T = Row>(pipeline: Pipeline, sql: string, options?: InspectOptions): Promise<T[]> {
  const gather = async (answer: { rows: AsyncIterable<Row[]> }): Promise<T[]> => {
    const all: Row[] = [];
    for await (const batch of answer.rows) all.push(...batch);
    return all as T[];
  };
  return query(pipeline, sql, gather, options);
}
