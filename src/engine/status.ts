import { Project, type Report, type Run } from "../store/project.ts";
import { UserError } from "../util/errors.ts";
import { type Underway, underway } from "./live-progress.ts";
import { explainFailure, type Pipeline } from "./pipeline.ts";
import { Plan } from "./plan.ts";

/**
 * - done: `run` has nothing to do here.
 * - partial: its last run was cut short by a limit, a cost cap or pending jobs.
 * - stale: it has a run, but its settings, files or inputs have changed since.
 * - damaged: a part of its last run is missing or altered, so `run` makes it again.
 * - running, pending: it is under way, or has never run.
 */
export type StepState = "done" | "partial" | "stale" | "damaged" | "running" | "pending";

export interface StepStatus extends Partial<Report> {
  step: string;
  uses: string;
  state: StepState;
  run?: string;
  /** Why it cannot run as the config stands. */
  problem?: string;
  /** While it runs on this project's own machine. */
  progress?: Omit<Underway, "steps">;
}

export interface ResolvedStep {
  status: StepStatus;
  /** The run that matches the config. */
  current?: Run;
  /** The run to look at: that one or, failing it, the last one made. */
  run?: Run;
}

export function notRunYet(step: string): UserError {
  return new UserError(`"${step}" has not run yet. Run "corpusmith run ${step}" first.`);
}

export async function resolveSteps(
  pipeline: Pipeline,
  project = new Project(pipeline.workDir),
  limit?: number,
): Promise<ResolvedStep[]> {
  const plan = new Plan(pipeline, project, limit);
  const live = underway(pipeline.workDir);
  let isStarting = live?.steps.length === 0;
  const resolved: ResolvedStep[] = [];
  for (const step of pipeline.steps) {
    let current: Run | undefined;
    let problem: string | undefined;
    try {
      await plan.filesOf(step);
      current = await plan.resolve(step);
    } catch (error) {
      // Finished work stays readable when, say, its source files have been moved away.
      const explained = explainFailure(pipeline, error);
      if (!(explained instanceof UserError)) throw explained;
      problem = explained.message;
    }
    const latest = project.latestRun(step.name);
    // A trial run is what the user just made, so it is what they expect to look at.
    const run = latest?.partial && limit === undefined ? latest : (current ?? latest);
    let state: StepState = "pending";
    if (current && current === run) state = "done";
    else if (isStarting || live?.steps.includes(step.name)) [state, isStarting] = ["running", false];
    else if (run && !(await project.isIntact(run))) state = "damaged";
    else if (run) state = run.partial ? "partial" : "stale";
    else if (project.manifest.steps[step.name]) state = "damaged";
    const progress = state === "running" ? { rows: live!.rows, share: live!.share } : undefined;
    resolved.push({
      current,
      run,
      status: { step: step.name, uses: step.definition.uses, state, run: run?.id, problem, progress, ...run?.report },
    });
  }
  return resolved;
}
