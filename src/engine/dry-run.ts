import { mkdirSync, readdirSync, rmdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { ConfigError } from "../util/errors.ts";
import { lockHolder } from "../util/lock.ts";
import { ancestorsOf, type Pipeline, type PipelineStep } from "./pipeline.ts";
import { runSteps, stepsToRun } from "./run.ts";
import type { RunOptions } from "./run-options.ts";
import { resolveSteps, type StepStatus } from "./status.ts";
import type { Estimate } from "./step.ts";

export interface PlannedStep extends StepStatus {
  /** It sends paid requests. */
  paid?: boolean;
  /** What it would send. Absent where its rows depend on replies that are not there yet. */
  estimate?: Estimate;
}

async function estimatesFor(
  pipeline: Pipeline,
  paid: PipelineStep[],
  options: RunOptions,
): Promise<Map<string, Estimate>> {
  const estimates = new Map<string, Estimate>();
  if (paid.length === 0 || lockHolder(pipeline.workDir)) return estimates;
  const needed = new Set(paid.flatMap((step) => [step, ...ancestorsOf(pipeline, step)]));
  const firstMade = mkdirSync(pipeline.workDir, { recursive: true });
  try {
    await runSteps(
      pipeline,
      pipeline.steps.filter((step) => needed.has(step)),
      { ...options, onEvent: undefined },
      estimates,
    );
  } finally {
    if (firstMade && !lockHolder(pipeline.workDir)) {
      rmSync(pipeline.workDir, { recursive: true });
      for (
        let folder = dirname(pipeline.workDir);
        folder.startsWith(firstMade) && readdirSync(folder).length === 0;
        folder = dirname(folder)
      )
        rmdirSync(folder);
    }
  }
  return estimates;
}

/**
 * What `runPipeline` would do, with nothing sent or kept. "done" steps would be left as they are. To show a paid step's
 * prompts, the free steps before it are run, and their rows thrown away.
 */
export async function plannedSteps(pipeline: Pipeline, options: RunOptions = {}): Promise<PlannedStep[]> {
  const steps = stepsToRun(pipeline, options.step);
  const resolved = await resolveSteps({ ...pipeline, steps }, undefined, options.limit);
  const problems = resolved.flatMap(({ status }) => status.problem ?? []);
  if (problems.length > 0) throw new ConfigError(problems.join("\n"));
  const paid = steps.filter(
    ({ definition }, index) => definition.isPaid && (options.retryFailed || !resolved[index]!.current),
  );
  const estimates = await estimatesFor(pipeline, paid, options);
  return resolved.map(({ status, current }, index) => {
    const estimate = estimates.get(status.step);
    const state = !current ? status.state : estimate?.requests ? "stale" : "done";
    return { ...status, state, paid: steps[index]!.definition.isPaid, estimate };
  });
}
