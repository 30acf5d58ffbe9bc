/** On one machine with several GPUs, gives each a process with its share of a journaled step. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { lineBatches } from "../../formats/lines.ts";
import { UserError } from "../../util/errors.ts";
import { packagePath, writeJson } from "../../util/files.ts";
import type { Pipeline, PipelineStep } from "../pipeline.ts";
import type { RunOptions } from "../run-options.ts";
import { gpuCount } from "./resources.ts";
import { isDivisible, stageFile } from "./stages.ts";
import { type Part, type Phase, StageFolder } from "./task-files.ts";

/** The GPUs of each worker, as CUDA_VISIBLE_DEVICES lists them. */
async function gpuShares(pipeline: Pipeline, step: PipelineStep): Promise<string[]> {
  if (!step.definition.usesGpu || !isDivisible(pipeline, step)) return [];
  const { nvidiaGpus } = await import("../../nn/runtime/device.ts");
  const ids = nvidiaGpus().map(({ id }) => id);
  const each = gpuCount({ ...pipeline.resources, ...step.resources }) || 1;
  if (ids.length < 2 * each || !(await step.definition.usesGpu(step.settings))) return [];
  return Array.from({ length: Math.floor(ids.length / each) }, (_, worker) =>
    ids.slice(worker * each, (worker + 1) * each).join(),
  );
}

/** Returns the part that is left to the caller, the commit; undefined if the step is not one to share out. */
export async function computeOnGpus(
  pipeline: Pipeline,
  step: PipelineStep,
  options: RunOptions & { threads: number },
): Promise<Part | undefined> {
  const shares = await gpuShares(pipeline, step);
  if (shares.length === 0) return undefined;
  const folder = new StageFolder(pipeline.workDir, step.name);
  const file = stageFile(pipeline, [step], shares.length, options);
  folder.clear();
  writeJson(folder.file, file);
  const threads = Math.max(1, Math.floor(options.threads / shares.length));
  const work = async (phase: Phase, index: number): Promise<void> => {
    const args = [packagePath("dist", "cli.js"), "task", folder.file, phase, `${index}`, "--threads", `${threads}`];
    // A worker ends when its channel to this process closes.
    const child = spawn(process.execPath, args, {
      env: { ...process.env, CUDA_VISIBLE_DEVICES: shares[index] },
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    const ended = once(child, "close");
    const stop = (): boolean => child.kill();
    options.signal?.addEventListener("abort", stop);
    child.once("close", () => options.signal?.removeEventListener("abort", stop));
    for await (const lines of lineBatches({ name: "a worker's log", bytes: () => child.stderr! })) {
      for (const line of lines)
        options.onEvent?.({
          type: "message",
          step: step.name,
          message: `worker ${index}: ${line.replace(`${step.name}: `, "")}`,
        });
    }
    if ((await ended)[0] !== 0)
      throw new UserError(`its worker on ${shares[index]} failed. What the workers computed is kept.`);
  };
  if (file.phases.prepare) await work("prepare", 0);
  for (const ended of await Promise.allSettled(shares.map((_, index) => work("shards", index))))
    if (ended.status === "rejected") throw ended.reason;
  return { ...file, phase: "commit", index: 0 };
}
