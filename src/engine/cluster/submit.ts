/** Submits what a pipeline lacks to Slurm, as jobs that wait for the ones that they read. */
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { Project } from "../../store/project.ts";
import { UserError } from "../../util/errors.ts";
import { writeJson } from "../../util/files.ts";
import { acquireLock } from "../../util/lock.ts";
import { explainFailure, type Pipeline } from "../pipeline.ts";
import { Plan } from "../plan.ts";
import { stepsToRun } from "../run.ts";
import type { RunOptions } from "../run-options.ts";
import { inStep } from "../step-failure.ts";
import {
  arrayLimit,
  cancelTasks,
  jobName,
  type LiveTask,
  liveTasks,
  NoSlurmError,
  submitScript,
} from "./slurm-client.ts";
import { jobScript, shellWord } from "./slurm-script.ts";
import { resourcesOf, type Stage, stagesOf } from "./stages.ts";
import { indexesOf, PHASES, type Phase, StageFolder, TASKS_DIR } from "./task-files.ts";

export interface SubmitOptions extends RunOptions {
  /** Gives the scripts, and submits and downloads nothing. */
  dryRun?: boolean;
}

export interface SubmittedJob {
  /** In a dry run, a name that stands for it. */
  id: string;
  steps: string[];
  phase: Phase;
  tasks: number;
  /** How it is submitted, with the script as its input. */
  command: string;
  script: string;
}

/** What the next jobs must wait for, and whether any of that is new, in which case jobs that waited for the old are doomed. */
interface Before {
  ids: string[];
  isNew: boolean;
}

class Submission {
  readonly jobs: SubmittedJob[] = [];
  private readonly ends = new Map<string, Before>();

  constructor(
    private readonly plan: Plan,
    private readonly live: LiveTask[],
    private readonly options: SubmitOptions,
  ) {}

  private async isCurrent({ steps }: Stage, hasEnded: boolean): Promise<boolean> {
    // While its jobs are still under way, what a submission has finished is not asked for again.
    const isSettled = hasEnded && this.live.length > 0;
    for (const step of steps) {
      const run = await this.plan.resolve(step, { evenPartial: isSettled });
      const isRetried = this.options.retryFailed && step.definition.shape === "journaled" && !isSettled;
      if (!run || (isRetried && run.report.rejected > 0)) return false;
      if (!this.options.dryRun && this.live.length === 0) this.plan.project.adopt(run);
    }
    return true;
  }

  async add(stage: Stage): Promise<void> {
    const folder = new StageFolder(this.plan.pipeline.workDir, stage.name);
    const inputs = stage.needs.flatMap((name) => this.ends.get(name) ?? []);
    const stored = folder.read();
    const isSame = stored?.signature === stage.file.signature;
    const hasEnded = isSame && folder.reportOf("commit", 0) !== undefined;
    if (inputs.length === 0 && (await this.isCurrent(stage, hasEnded))) return;

    let before: Before = { ids: inputs.flatMap(({ ids }) => ids), isNew: inputs.some(({ isNew }) => isNew) };
    const own = this.live.filter((task) => task.stage === stage.name);
    const goesOn =
      isSame && !hasEnded && !before.isNew && (own.length > 0 || stored.phases.shards === stage.file.phases.shards);
    // Tasks that are under way have their shares already.
    const file = goesOn ? { ...stage.file, phases: stored.phases } : stage.file;
    if (!this.options.dryRun) {
      if (!goesOn) {
        await cancelTasks(own);
        folder.clear();
      }
      writeJson(folder.file, file);
    }
    for (const phase of PHASES.filter((each) => file.phases[each])) {
      const open = indexesOf(file, phase).filter((index) => !goesOn || !folder.reportOf(phase, index));
      const queued = goesOn ? own.filter((task) => task.phase === phase && open.includes(task.index)) : [];
      if (before.isNew && !this.options.dryRun) await cancelTasks(queued);
      const kept = before.isNew ? [] : queued;
      const missing = open.filter((index) => !kept.some((task) => task.index === index));
      const added =
        missing.length > 0 ? [await this.submit({ ...stage, file }, folder, phase, missing, before.ids)] : [];
      if (open.length > 0) before = { ids: [...kept.map(({ id }) => id), ...added], isNew: added.length > 0 };
    }
    this.ends.set(stage.name, before);
  }

  private async submit(
    stage: Stage,
    folder: StageFolder,
    phase: Phase,
    indexes: number[],
    after: string[],
  ): Promise<string> {
    const { pipeline } = this.plan;
    const isArray = phase === "shards" && stage.file.phases.shards! > 1;
    const script = jobScript({
      name: jobName(pipeline.workDir, { stage: stage.name, phase, signature: stage.file.signature }),
      file: folder.file,
      phase,
      indexes: isArray ? indexes : undefined,
      resources: resourcesOf(pipeline, stage, phase),
    });
    // In this path, Slurm reads % as the start of a pattern.
    const log = folder
      .log(phase, 0)
      .replaceAll("%", "%%")
      .replace(/0(?=\.log$)/, isArray ? "%a" : "0");
    const args = [
      `--output=${log}`,
      `--chdir=${pipeline.baseDir}`,
      ...(after.length > 0 ? [`--dependency=afterok:${after.join(":")}`] : []),
    ];
    if (!this.options.dryRun) for (const index of indexes) folder.forget(phase, index);
    const id = this.options.dryRun
      ? `${stage.name}.${phase}`
      : await inStep(stage.name, () => submitScript(script, args));
    this.jobs.push({
      id,
      steps: stage.file.steps,
      phase,
      tasks: indexes.length,
      command: ["sbatch", ...args.map(shellWord)].join(" "),
      script,
    });
    return id;
  }
}

async function submitMissing(pipeline: Pipeline, options: SubmitOptions): Promise<SubmittedJob[]> {
  const { dryRun, limit, refresh = false, onEvent } = options;
  if (pipeline.workDir.includes("\\"))
    throw new UserError('Slurm cannot log to a path with a backslash. Choose another "work_dir".');
  const steps = stepsToRun(pipeline, options.step);
  const orElse =
    <T>(value: T) =>
    (error: unknown): T => {
      if (dryRun && error instanceof NoSlurmError) return value;
      throw error;
    };
  const mostTasks = await arrayLimit().catch(orElse(Infinity));
  // Compute nodes may have no internet.
  for (const step of dryRun ? [] : steps) {
    const download = {
      limit,
      progress: (rows: number, share?: number): void =>
        onEvent?.({ type: "progress", steps: [step.name], rows, share }),
    };
    await inStep(step.name, () => step.definition.fetch?.({ ...step, refresh, download }));
  }
  // The queue first: a task that ends in between is then seen as done, and not as lost.
  const live = await liveTasks(pipeline.workDir).catch(orElse([]));
  const plan = new Plan(pipeline, new Project(pipeline.workDir), limit);
  const stages = await stagesOf(plan, steps, options, mostTasks);
  const foreign = live.find(({ stage, signature }) => {
    const now = stages.find(({ file }) => file.steps.includes(stage));
    return now ? now.file.signature !== signature : !pipeline.steps.some(({ name }) => name === stage);
  });
  if (foreign)
    throw new UserError(
      `Job ${foreign.id} runs "${foreign.stage}" with other settings or files. Wait for it, or stop it with "corpusmith cancel".`,
    );
  // A mistake in the resources should leave no job behind.
  for (const stage of stages) resourcesOf(pipeline, stage, "shards");
  if (!dryRun) {
    mkdirSync(join(pipeline.workDir, TASKS_DIR, ".slurm"), { recursive: true });
    plan.project.digests.save();
  }
  const submission = new Submission(plan, live, options);
  for (const stage of stages) await submission.add(stage);
  return submission.jobs;
}

/** Downloads sources and models, submits what is neither done nor under way, and returns at once. */
export async function submit(pipeline: Pipeline, options: SubmitOptions = {}): Promise<SubmittedJob[]> {
  const lock = options.dryRun ? undefined : await acquireLock(pipeline.workDir);
  try {
    return await submitMissing(pipeline, options);
  } catch (error) {
    throw explainFailure(pipeline, error);
  } finally {
    lock?.release();
  }
}
