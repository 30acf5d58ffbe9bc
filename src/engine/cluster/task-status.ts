/** The tasks of a project on Slurm, as its users see them. */
import { closeSync, existsSync, fstatSync, openSync, readSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { UserError } from "../../util/errors.ts";
import { ancestorsOf, type Pipeline } from "../pipeline.ts";
import { cancelTasks, type LiveTask, liveTasks, liveTasksIfAny } from "./slurm-client.ts";
import { indexesOf, PHASES, type Phase, StageFolder } from "./task-files.ts";

export interface TaskStatus {
  /** The first of the steps that it runs. */
  step: string;
  phase: Phase;
  index: number;
  /** "done", "failed", "not run", or Slurm's state for one that waits or runs. */
  state: string;
  job?: string;
  log?: string;
  /** For one that failed. */
  log_end?: string;
}

const LOG_END = { bytes: 4096, lines: 10 };
const POLL_MS = { first: 500, most: 30_000 };
const MAX_FAILED_POLLS = 10;

function endOf(path: string): string {
  const descriptor = openSync(path, "r");
  try {
    const buffer = Buffer.alloc(LOG_END.bytes);
    const length = readSync(
      descriptor,
      buffer,
      0,
      buffer.length,
      Math.max(0, fstatSync(descriptor).size - buffer.length),
    );
    return buffer.toString("utf8", 0, length).trimEnd().split("\n").slice(-LOG_END.lines).join("\n");
  } finally {
    closeSync(descriptor);
  }
}

/** Of the stages that were submitted and have not ended well. */
export async function taskStatuses({ workDir, steps }: Pipeline): Promise<TaskStatus[]> {
  const live = await liveTasksIfAny(workDir);
  return steps.flatMap(({ name: step }) => {
    const folder = new StageFolder(workDir, step);
    const file = folder.read();
    if (!file?.signature || folder.reportOf("commit", 0)) return [];
    return PHASES.flatMap((phase) =>
      indexesOf(file, phase).map((index): TaskStatus => {
        const queued = live.find((task) => task.stage === step && task.phase === phase && task.index === index);
        const log = existsSync(folder.log(phase, index)) ? folder.log(phase, index) : undefined;
        const state = folder.reportOf(phase, index) ? "done" : (queued?.state ?? (log ? "failed" : "not run"));
        return {
          step,
          phase,
          index,
          state,
          job: queued?.id,
          log,
          log_end: state === "failed" ? endOf(log!) : undefined,
        };
      }),
    );
  });
}

/** Cancels the project's jobs, or those of one step and of all that waits for it. */
export async function cancelOnSlurm(pipeline: Pipeline, step?: string): Promise<LiveTask[]> {
  const dependents = pipeline.steps.filter((each) =>
    [each, ...ancestorsOf(pipeline, each)].some(({ name }) => name === step),
  );
  const isChosen = ({ stage }: LiveTask): boolean => {
    const steps = new StageFolder(pipeline.workDir, stage).read()?.steps ?? [stage];
    return step === undefined || dependents.some(({ name }) => steps.includes(name));
  };
  const chosen = (await liveTasksIfAny(pipeline.workDir)).filter(isChosen);
  await cancelTasks(chosen);
  return chosen;
}

/** Returns when the project has no job left in the queue. */
export async function waitForSlurm({ workDir }: Pipeline): Promise<void> {
  const began = Date.now();
  for (let failures = 0; ; await sleep(Math.min(POLL_MS.most, POLL_MS.first + (Date.now() - began) / 50))) {
    try {
      if ((await liveTasks(workDir)).length === 0) return;
      failures = 0;
    } catch (error) {
      // A busy controller sometimes does not answer.
      if (!(error instanceof UserError) || ++failures > MAX_FAILED_POLLS) throw error;
    }
  }
}
