/** The library: everything that the command line does. */

import { resolve } from "node:path";
import { type InspectOptions, query } from "./engine/inspection.ts";
import { buildPipeline, type Pipeline, readPipeline } from "./engine/pipeline.ts";
import { resolveSteps, type StepStatus } from "./engine/status.ts";
import type { Row } from "./sql/database.ts";
import { registry } from "./steps/registry.ts";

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
export type { Pipeline } from "./engine/pipeline.ts";
export { plannedSteps, type RunOptions, runPipeline as run } from "./engine/run.ts";
export type { StepState, StepStatus } from "./engine/status.ts";
export { init, recipeNames } from "./recipes.ts";
export type { Row } from "./sql/database.ts";
export type { MapFunction, MapTools } from "./steps/escape/map.ts";
export type { Report, Run } from "./store/project.ts";
export type { Fate, Trace } from "./store/trace.ts";
export type { Finding } from "./store/verify.ts";
export { ConfigError, UserError } from "./util/errors.ts";

/** Reads and checks a config file; by default, corpusmith.yaml or corpusmith.toml in the current folder. */
export function loadPipeline(configFile?: string): Pipeline {
  return readPipeline(registry, configFile);
}

/**
 * Checks a config that is given as an object. Its paths are relative to `baseDir`.
 * @example definePipeline({ steps: { raw: { uses: "read", sources: ["notes.jsonl"] }, unique: { uses: "dedup" } } })
 */
export function definePipeline(config: unknown, { baseDir = ".", name = "corpusmith" } = {}): Pipeline {
  return buildPipeline({ data: config, locate: () => "" }, registry, resolve(baseDir), name);
}

export async function status(pipeline: Pipeline): Promise<StepStatus[]> {
  return (await resolveSteps(pipeline)).map((step) => step.status);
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
