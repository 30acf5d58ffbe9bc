import { mkdirSync, rmSync } from "node:fs";
import { availableParallelism, totalmem } from "node:os";
import { join } from "node:path";
import { Database, type DatabaseOptions } from "../sql/database.ts";
import { Project, type Run } from "../store/project.ts";
import { shardBytes } from "../store/writer.ts";
import { acquireLock } from "../util/lock.ts";
import { computeOnGpus } from "./cluster/gpu-workers.ts";
import { assertNoLiveTasks } from "./cluster/slurm-client.ts";
import type { RunEvent } from "./events.ts";
import { LiveProgress } from "./live-progress.ts";
import { checkColumnsAhead } from "./look-ahead.ts";
import { runChain } from "./pass.ts";
import { ancestorsOf, explainFailure, type Pipeline, type PipelineStep, stepNamed } from "./pipeline.ts";
import { fusedSteps, Plan } from "./plan.ts";
import type { RunOptions } from "./run-options.ts";
import type { Session } from "./session.ts";
import type { Estimate } from "./step.ts";
import { inStep } from "./step-failure.ts";
import { ThreadPool } from "./threads.ts";

const MEMORY_PER_THREAD = 256e6;
const SPILL_DIR = "staging/spill";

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

/** Opens what steps need, once the first of them has work to do, and closes it after. */
export async function withSession<T>(
  plan: Plan,
  { threads, retryFailed = false, wait = true, signal, onEvent }: RunOptions,
  spillDir: string,
  own: Pick<Session, "exclusively" | "part" | "estimates" | "waiting">,
  work: (open: () => Promise<Session>, pool: ThreadPool) => Promise<T>,
): Promise<T> {
  const { pipeline } = plan;
  const spill = join(pipeline.workDir, spillDir);
  const resources = databaseOptions(pipeline, join(spill, "main"), threads);
  const pool = new ThreadPool(pipeline.registry, resources, signal);
  let session: Session | undefined;
  const open = async (): Promise<Session> => {
    if (session) return session;
    rmSync(spill, { recursive: true, force: true });
    mkdirSync(spill, { recursive: true });
    const database = await Database.open(resources);
    session = {
      ...own,
      plan,
      database,
      pool,
      threads: resources.threads,
      retryFailed,
      wait,
      signal,
      emit: (event) => onEvent?.(event),
    };
    return session;
  };
  const interrupt = (): void => session?.database.connection.interrupt();
  signal?.addEventListener("abort", interrupt);
  try {
    return await work(open, pool);
  } catch (error) {
    throw signal?.aborted ? signal.reason : explainFailure(pipeline, error);
  } finally {
    signal?.removeEventListener("abort", interrupt);
    const closing = pool.close();
    session?.database.close();
    await closing;
    if (session) rmSync(spill, { recursive: true, force: true });
  }
}

/** The step's run, unless it is out of date or has failures to ask about again. */
export async function currentRun(plan: Plan, step: PipelineStep, retryFailed = false): Promise<Run | undefined> {
  const run = await plan.resolve(step);
  return retryFailed && step.definition.shape === "journaled" && run?.report.rejected ? undefined : run;
}

/** With `estimates`, it is a rehearsal: costly work is estimated and not done, nothing is published, and no run is kept. */
export async function runSteps(
  pipeline: Pipeline,
  steps: PipelineStep[],
  options: RunOptions,
  estimates?: Map<string, Estimate>,
): Promise<Run[]> {
  const { limit, refresh = false, retryFailed, signal } = options;
  const live = new LiveProgress(pipeline.workDir);
  const onEvent = (event: RunEvent): void => {
    live.follow(event);
    options.onEvent?.(event);
  };
  const waiting = new Set<string>();
  const lock = await acquireLock(pipeline.workDir);
  const exclusively = async <T>(change: () => T): Promise<T> => {
    lock.assertHeld();
    return change();
  };
  let project: Project | undefined;
  try {
    await assertNoLiveTasks(pipeline.workDir);
    project = new Project(pipeline.workDir, estimates && SPILL_DIR);
    const plan = new Plan(pipeline, project, limit);
    await withSession(
      plan,
      { ...options, onEvent },
      SPILL_DIR,
      { exclusively, estimates, waiting },
      async (open, pool) => {
        // A missing file of the last step should stop the run before the first step, not after hours.
        for (const step of steps) {
          await inStep(step.name, () => step.definition.fetch?.({ ...step, refresh }));
          await plan.filesOf(step);
        }
        for (const [index, step] of steps.entries()) {
          if (plan.runs.has(step.name)) continue;
          signal?.throwIfAborted();
          const isHeld = step.inputs.some((input) => waiting.has(input));
          const current = isHeld ? undefined : await currentRun(plan, step, retryFailed);
          if (current) {
            plan.project.adopt(current);
            onEvent?.({ type: "current", run: current });
            continue;
          }
          if (isHeld || (estimates && step.definition.isInPlace)) {
            waiting.add(step.name);
            continue;
          }
          if (step.definition.shape === "journaled")
            await checkColumnsAhead(pipeline, steps, step, plan.runs.get(step.inputs[0]!)!.table);
          // Reading leaves gaps on the other cores, in which the workers can load.
          if (!limit && steps.slice(index + 1).some(({ definition }) => definition.rows))
            pool.warm(Math.ceil((await plan.filesOf(step)).bytes / shardBytes(0)));
          const session = await open();
          plan.project.digests.save();
          const part = estimates
            ? undefined
            : await inStep(step.name, () => computeOnGpus(pipeline, step, { ...options, threads: session.threads }));
          await runChain({ ...session, part }, fusedSteps(steps.slice(index)));
        }
      },
    );
    return [...plan.runs.values()];
  } finally {
    try {
      live.end();
      project?.digests.save();
    } finally {
      lock.release();
    }
  }
}
