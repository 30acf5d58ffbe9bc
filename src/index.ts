/** The library: everything that the command line does. */

import { resolve } from "node:path";
import { runTask as runStageTask } from "./engine/cluster/task.ts";
import type { Phase } from "./engine/cluster/task-files.ts";
import { type TaskStatus, taskStatuses } from "./engine/cluster/task-status.ts";
import { type ConfigSource, findConfig } from "./engine/config-file.ts";
import { type JobStatus, jobs } from "./engine/jobs.ts";
import { buildPipeline, type Pipeline } from "./engine/pipeline.ts";
import type { RunOptions } from "./engine/run-options.ts";
import { resolveSteps, type StepStatus } from "./engine/status.ts";
import type { PipelineConfig } from "./steps/config-types.ts";
import { registry } from "./steps/registry.ts";
import { expandRounds } from "./steps/synthesize/rounds.ts";

export * as z from "zod";
export { type Check, doctor } from "./doctor.ts";
export { type SubmitOptions, type SubmittedJob, submit } from "./engine/cluster/submit.ts";
export { type TaskStatus, waitForSlurm } from "./engine/cluster/task-status.ts";
export { type CustomStep, defineCustomStep as defineStep, type RowVerdict } from "./engine/custom-step.ts";
export { type PlannedStep, plannedSteps } from "./engine/dry-run.ts";
export type { RunEvent } from "./engine/events.ts";
export { gc, type Overview, overview, trace, verify } from "./engine/inspection.ts";
export { cancel, type JobStatus } from "./engine/jobs.ts";
export type { Pipeline } from "./engine/pipeline.ts";
export { type Answer, iterate, query, rows } from "./engine/query.ts";
export type { InspectOptions } from "./engine/reading.ts";
export { runPipeline as run } from "./engine/run.ts";
export type { RunOptions } from "./engine/run-options.ts";
export type { StepState, StepStatus } from "./engine/status.ts";
export type { Estimate } from "./engine/step.ts";
export type { Histogram } from "./explore/distribution.ts";
export { type Explorer, explore, type Questions } from "./explore/explorer.ts";
export type { Heat } from "./explore/influence.ts";
export type { Outline, StepOutline, ViewName } from "./explore/outline.ts";
export type { Filter } from "./explore/paging.ts";
export type { Curves } from "./explore/summaries.ts";
export type { Message } from "./llm/chat.ts";
export { init, recipeNames } from "./recipes.ts";
export type { Row } from "./sql/database.ts";
export type { PipelineConfig, StepConfig } from "./steps/config-types.ts";
export type { MapFunction, MapTools } from "./steps/escape/map.ts";
export { loadPerturber, type Perturbed, type PerturberOptions } from "./steps/fluency/perturb-traditional.ts";
export { loadScorer, type Scorer, type ScorerOptions, textsIn } from "./steps/fluency/scorer-library.ts";
export type { PromptFunction } from "./steps/synthesize/prompt.ts";
export { roundStep } from "./steps/synthesize/rounds.ts";
export type { Report, Run } from "./store/project.ts";
export type { Fate, Trace } from "./store/trace.ts";
export type { Finding } from "./store/verify.ts";
export { identifyLanguage } from "./text/language-id.ts";
export { ConfigError, UserError } from "./util/errors.ts";

function pipelineOf(source: ConfigSource, baseDir: string, name: string): Pipeline {
  return buildPipeline(expandRounds(source, baseDir, name), registry, baseDir, name);
}

/** Reads and checks a config file; by default, corpusmith.yaml or corpusmith.toml in the current folder. */
export function loadPipeline(configFile?: string): Pipeline {
  const { source, baseDir, name } = findConfig(configFile);
  return pipelineOf(source, baseDir, name);
}

/**
 * Checks a config that is given as an object. Its paths are relative to `baseDir`.
 * @example definePipeline({ steps: { raw: { uses: "read", sources: ["notes.jsonl"] }, unique: { uses: "dedup" } } })
 */
export function definePipeline(config: PipelineConfig, { baseDir = ".", name = "corpusmith" } = {}): Pipeline {
  return pipelineOf({ data: config, locate: () => "" }, resolve(baseDir), name);
}

export type StepProgress = StepStatus & { jobs?: JobStatus[]; tasks?: TaskStatus[] };

/** Each step's state and report, with its batch jobs and Slurm tasks that are still open. */
export async function status(pipeline: Pipeline): Promise<StepProgress[]> {
  const [tasks, open] = await Promise.all([taskStatuses(pipeline), jobs(pipeline)]);
  const isOrphan = (job: JobStatus): boolean => !pipeline.steps.some(({ name }) => name === job.step);
  const some = <T>(items: T[]): T[] | undefined => (items.length > 0 ? items : undefined);
  return (await resolveSteps(pipeline)).map(({ status }, index) => {
    const own = tasks.filter((task) => task.step === status.step);
    return {
      ...status,
      state: own.some(({ state }) => state === "running") ? "running" : status.state,
      // A job of a step that is no longer in the config is still being paid for.
      jobs: some(open.filter((job) => job.step === status.step || (index === 0 && isOrphan(job)))),
      tasks: status.state === "done" && !own.some(({ job }) => job) ? undefined : some(own),
    };
  });
}

/** What a job's script calls. */
export function runTask(
  file: string,
  phase: Phase,
  index: number,
  options: Pick<RunOptions, "threads" | "onEvent">,
): Promise<void> {
  return runStageTask(registry, file, phase, index, options);
}
