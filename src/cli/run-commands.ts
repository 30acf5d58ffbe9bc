import * as corpusmith from "../index.ts";
import { plural } from "../util/units.ts";
import { Interruption } from "./interruption.ts";
import { type Options, print } from "./output.ts";
import { progressDisplay } from "./progress.ts";
import { jobTable, planText, statusTable } from "./step-tables.ts";

async function runOnSlurm(pipeline: corpusmith.Pipeline, options: Options & { step?: string }): Promise<void> {
  const { onEvent, clear } = progressDisplay(process.stderr);
  const jobs = await corpusmith.submit(pipeline, { ...options, onEvent }).finally(clear);
  if (options.dryRun)
    return print(
      options,
      jobs,
      () =>
        jobs.map(({ id, command, script }) => `# ${id}: ${command}\n${script}`).join("\n") ||
        "There is nothing to submit.",
    );
  for (const { id, steps, phase, tasks } of jobs)
    console.error(`${steps.join(" + ")}: job ${id}, ${phase === "shards" ? plural(tasks, "task") : phase}`);
  if (!options.wait) {
    console.error(`${jobs.length > 0 ? "" : "Nothing was missing. "}To follow it: corpusmith status`);
    if (options.json) print(options, jobs, () => "");
    return;
  }
  await corpusmith.waitForSlurm(pipeline);
  const steps = await corpusmith.status(pipeline);
  print(options, steps, () => statusTable(steps));
  if (steps.some(({ tasks }) => tasks))
    throw new corpusmith.UserError("Not every job ended well. Running again submits what is missing.");
}

export async function task(options: Options, file: string, phase: string, index: string): Promise<void> {
  // A worker on one of a machine's GPUs ends with the run that started it.
  process.once("disconnect", () => process.exit(1));
  process.channel?.unref();
  const { onEvent } = progressDisplay(process.stderr);
  await corpusmith.runTask(file, phase as corpusmith.TaskStatus["phase"], Number(index), {
    threads: options.threads,
    onEvent,
  });
}

export async function run(options: Options, named?: string): Promise<void> {
  const step = options.round === undefined ? named : corpusmith.roundStep(options.round);
  const pipeline = corpusmith.loadPipeline(options.config);
  if (options.round !== undefined && !pipeline.steps.some(({ name }) => name === step)) {
    throw new corpusmith.ConfigError(
      `There is no round "${options.round}" under "data_gen_procedures". To run up to a step: corpusmith run STEP`,
    );
  }
  const { limit, threads, refresh, retryFailed, wait } = options;
  if (options.on === "slurm") return runOnSlurm(pipeline, { ...options, step });
  if (options.dryRun) {
    const steps = await corpusmith.plannedSteps(pipeline, { step, limit, threads, retryFailed });
    return print(options, steps, () => planText(steps));
  }
  const display = progressDisplay(process.stderr);
  const interruption = new Interruption(pipeline, display.clear);
  const onEvent = (event: corpusmith.RunEvent): void => {
    display.onEvent(event);
    interruption.follow(event);
  };
  const runs = await corpusmith
    .run(pipeline, { step, limit, threads, refresh, retryFailed, wait, onEvent, signal: interruption.signal })
    .finally(() => interruption.end());
  const reports = runs.map(({ step, uses, id, partial, report }) => ({ step, uses, run: id, partial, ...report }));
  if (options.json) print(options, reports, () => "");
}

export async function status(options: Options): Promise<void> {
  const steps = await corpusmith.status(corpusmith.loadPipeline(options.config));
  print(options, steps, () => statusTable(steps));
}

export async function cancel(options: Options, step?: string): Promise<void> {
  const jobs = await corpusmith.cancel(corpusmith.loadPipeline(options.config), step);
  print(options, jobs, () => (jobs.length > 0 ? jobTable(jobs) : "There is no open job."));
  if (jobs.some(({ problem }) => problem)) process.exitCode = 1;
}
