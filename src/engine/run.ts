import { mkdirSync, rmSync } from "node:fs";
import { availableParallelism, totalmem } from "node:os";
import { join } from "node:path";
import { Database, type DatabaseOptions } from "../sql/database.ts";
import { Project, type Run } from "../store/project.ts";
import { shardBytes } from "../store/writer.ts";
import { acquireLock } from "../util/lock.ts";
import type { RunEvent } from "./events.ts";
import { checkColumnsAhead } from "./look-ahead.ts";
import { runChain, type Session } from "./pass.ts";
import { ancestorsOf, explainFailure, type Pipeline, type PipelineStep, stepNamed } from "./pipeline.ts";
import { fusedSteps, Plan } from "./plan.ts";
import type { Estimate } from "./step.ts";
import { inStep } from "./step-failure.ts";
import { ThreadPool } from "./threads.ts";

export interface RunOptions {
  /** Runs only this step and what it needs. */
  step?: string;
  /** A trial run on the first rows of the sources. Its runs are marked partial. */
  limit?: number;
  /** The default is every core. */
  threads?: number;
  /** Asks remote sources again what they hold. By default a project keeps to what it first saw. */
  refresh?: boolean;
  /** Asks again for the costly results that failed. */
  retryFailed?: boolean;
  /** Whether to wait for batch jobs, as it does by default. If not, a later run collects them. */
  wait?: boolean;
  onEvent?(event: RunEvent): void;
}

const MEMORY_PER_THREAD = 256e6;

export function databaseOptions(
  pipeline: Pipeline,
  spillDir: string,
  threads = availableParallelism(),
): DatabaseOptions {
  const granted = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  const memoryBytes = pipeline.memoryBytes ?? Math.min(granted / 2, Math.max(2, threads) * MEMORY_PER_THREAD);
  return { threads, memoryBytes, spillDir };
}

export function stepsToRun(pipeline: Pipeline, target?: string): PipelineStep[] {
  if (target === undefined) return pipeline.steps;
  const step = stepNamed(pipeline, target);
  return [...ancestorsOf(pipeline, step), step];
}

/** Runs what is out of date, and returns the run that each step resolved to. */
export async function runPipeline(pipeline: Pipeline, options: RunOptions = {}): Promise<Run[]> {
  return runSteps(pipeline, stepsToRun(pipeline, options.step), options);
}

/** With `estimates`, it is a rehearsal: costly work is estimated and not done, nothing is published, and no run is kept. */
export async function runSteps(
  pipeline: Pipeline,
  steps: PipelineStep[],
  options: RunOptions,
  estimates?: Map<string, Estimate>,
): Promise<Run[]> {
  const emit = options.onEvent ?? ((): void => {});
  const { retryFailed = false, wait = true } = options;
  const waiting = new Set<string>();
  const lock = await acquireLock(pipeline.workDir);
  const spill = join(pipeline.workDir, "staging", "spill");
  const resources = databaseOptions(pipeline, join(spill, "main"), options.threads);
  const pool = new ThreadPool(pipeline.registry, resources);
  let session: Session | undefined;
  let plan: Plan | undefined;
  try {
    plan = new Plan(pipeline, new Project(pipeline.workDir, estimates && "staging/spill"), options.limit);
    // A missing file of the last step should stop the run before the first step, not after hours.
    for (const step of steps) {
      await inStep(step.name, () => step.definition.fetch?.({ ...step, refresh: options.refresh ?? false }));
      await plan.filesOf(step);
    }
    for (const [index, step] of steps.entries()) {
      if (plan.runs.has(step.name)) continue;
      if (step.inputs.some((input) => waiting.has(input))) {
        waiting.add(step.name);
        continue;
      }
      const isJournaled = step.definition.shape === "journaled";
      const current = await plan.resolve(step);
      if (current && !(isJournaled && retryFailed && current.report.rejected > 0)) {
        plan.project.adopt(current);
        emit({ type: "current", run: current });
        continue;
      }
      if (estimates && step.definition.isInPlace) {
        waiting.add(step.name);
        continue;
      }
      if (isJournaled) await checkColumnsAhead(pipeline, steps, step, plan.runs.get(step.inputs[0]!)!.table);
      if (!options.limit && index < steps.length - 1)
        pool.warm(Math.ceil((await plan.filesOf(step)).bytes / shardBytes(0)));
      if (!session) {
        rmSync(spill, { recursive: true, force: true });
        mkdirSync(spill, { recursive: true });
        session = {
          plan,
          database: await Database.open(resources),
          pool,
          lock,
          threads: resources.threads,
          retryFailed,
          wait,
          waiting,
          estimates,
          emit,
        };
      }
      plan.project.digests.save();
      await runChain(session, fusedSteps(steps.slice(index)));
    }
    return [...plan.runs.values()];
  } catch (error) {
    throw explainFailure(pipeline, error);
  } finally {
    const closing = pool.close();
    session?.database.close();
    await closing;
    try {
      if (session) rmSync(spill, { recursive: true, force: true });
      plan?.project.digests.save();
    } finally {
      lock.release();
    }
  }
}
