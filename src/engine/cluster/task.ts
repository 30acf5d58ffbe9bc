/** One process's part of a stage: a task of a Slurm job, or a worker on one of a machine's GPUs. */
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { Project } from "../../store/project.ts";
import { UserError } from "../../util/errors.ts";
import { readJson } from "../../util/files.ts";
import { whileLocked } from "../../util/lock.ts";
import { runChain } from "../pass.ts";
import { buildPipeline, stepNamed } from "../pipeline.ts";
import { fusedSteps, Plan } from "../plan.ts";
import { currentRun, stepsToRun, withSession } from "../run.ts";
import type { RunOptions } from "../run-options.ts";
import type { Registry } from "../step.ts";
import { type Phase, type StageFile, StageFolder, TASKS_DIR, type TaskReport } from "./task-files.ts";

export async function runTask(
  registry: Registry,
  path: string,
  phase: Phase,
  index: number,
  options: Pick<RunOptions, "threads" | "onEvent">,
): Promise<void> {
  const file = readJson<StageFile>(path);
  if (!file) throw new UserError(`There is no file at ${path}.`);
  const pipeline = buildPipeline({ data: file.config, locate: () => "" }, registry, file.baseDir, file.name);
  const { workDir } = pipeline;
  const own = file.steps.map((name) => stepNamed(pipeline, name));
  const project = new Project(workDir);
  const plan = new Plan(pipeline, project, file.limit);
  const part = { ...file, phase, index };
  const waiting = new Set<string>();
  // Branches of a pipeline commit at the same time.
  const exclusively = <T>(change: () => T): Promise<T> =>
    whileLocked(join(workDir, TASKS_DIR, ".manifest"), () => {
      project.reload();
      return change();
    });
  const spillDir = `staging/spill-${randomBytes(8).toString("hex")}`;
  const report = await withSession(
    plan,
    { ...options, retryFailed: file.retryFailed },
    spillDir,
    { exclusively, part, waiting },
    async (open): Promise<Partial<TaskReport> | undefined> => {
      project.reload();
      for (const step of stepsToRun(pipeline, file.steps.at(-1)).filter((each) => !own.includes(each))) {
        if (await plan.resolve(step, { evenPartial: true })) continue;
        throw new UserError(
          `"${step.name}" is out of date, so a file has changed since this job was submitted. Run again.`,
        );
      }
      for (const [place, step] of own.entries()) {
        const current = await currentRun(plan, step, file.retryFailed);
        if (!current) return runChain(await open(), fusedSteps(own.slice(place)));
        if (phase === "commit") await exclusively(() => project.adopt(current));
      }
      return undefined;
    },
  );
  if (waiting.size > 0)
    throw new UserError(`"${own[0]!.name}" waits for results from elsewhere. Submit again when they are there.`);
  if (phase === "commit") await exclusively(() => project.digests.save());
  new StageFolder(workDir, own[0]!.name).markDone(part, report);
}
