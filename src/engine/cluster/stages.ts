/** Divides a pipeline into stages: a step, or neighbouring row steps that share a pass and their resources. */
import { sha256OfJson } from "../../util/files.ts";
import type { Pipeline, PipelineStep } from "../pipeline.ts";
import { fusedSteps, type Plan } from "../plan.ts";
import type { RunOptions } from "../run-options.ts";
import { type Resources, resourcesFor, withoutGpus } from "./resources.ts";
import type { Phase, StageFile } from "./task-files.ts";

const DEFAULT_SHARDS = 4;

export interface Stage {
  name: string;
  steps: PipelineStep[];
  /** The stages that it reads. */
  needs: string[];
  file: StageFile;
}

/** Whether several processes can share a journaled step. A cap on cost, or a set of batch jobs, needs one keeper. */
export function isDivisible({ maxCost }: Pipeline, { definition, settings }: PipelineStep): boolean {
  return (
    definition.shape === "journaled" &&
    !(definition.isPaid && maxCost !== undefined) &&
    !definition.needsOneProcess?.(settings)
  );
}

export function stageFile(
  pipeline: Pipeline,
  steps: PipelineStep[],
  tasks: number,
  { limit, retryFailed }: RunOptions,
  signature = "",
): StageFile {
  const { definition } = steps[0]!;
  const isShared = definition.rows !== undefined || isDivisible(pipeline, steps[0]!);
  const prepares =
    definition.shape === "journaled" ? definition.prepare : steps.some((step) => step.definition.rows?.fit);
  const phases = { ...(isShared && prepares && { prepare: 1 }), ...(isShared && { shards: tasks }), commit: 1 };
  const { config, baseDir, name } = pipeline;
  return { config, baseDir, name, steps: steps.map((step) => step.name), phases, signature, limit, retryFailed };
}

export function resourcesOf(
  pipeline: Pipeline,
  { steps: [step], file }: Pick<Stage, "steps" | "file">,
  phase: Phase,
): Resources {
  const own = resourcesFor(
    pipeline.resources,
    step!.resources,
    (step!.settings as { device?: string }).device === "cuda",
  );
  const isGathering = phase === "commit" && file.phases.shards !== undefined && step!.definition.shape === "journaled";
  return isGathering ? withoutGpus(pipeline.resources, { ...step!.resources, gpus: own.gpus }) : own;
}

/** They do not depend on what has run, so a later submission finds its jobs under the same names. */
export async function stagesOf(
  plan: Plan,
  steps: PipelineStep[],
  options: RunOptions,
  mostTasks: number,
): Promise<Stage[]> {
  const { pipeline } = plan;
  const stages: Stage[] = [];
  const stageOf = new Map<string, Stage>();
  for (let next = 0; next < steps.length; next += stages.at(-1)!.steps.length) {
    const { name, resources } = steps[next]!;
    const fused = fusedSteps(steps.slice(next));
    const apart = fused.findIndex((step) => sha256OfJson(step.resources) !== sha256OfJson(resources));
    const chain = apart < 0 ? fused : fused.slice(0, apart);
    const needed = [...new Set(chain.flatMap(({ inputs }) => inputs.flatMap((input) => stageOf.get(input) ?? [])))];
    const tasks = Math.min(mostTasks, resources.shards ?? pipeline.resources.shards ?? DEFAULT_SHARDS);
    const identities = await Promise.all(chain.map((step) => plan.identityOf(step)));
    const signature = sha256OfJson([
      identities,
      chain.map(({ inputs }) => inputs),
      needed.map(({ file }) => file.signature),
    ]).slice(0, 8);
    const file = stageFile(pipeline, chain, tasks, options, signature);
    stages.push({ name, steps: chain, needs: needed.map((stage) => stage.name), file });
    for (const step of chain) stageOf.set(step.name, stages.at(-1)!);
  }
  return stages;
}
