/** Adafactor's factored second moments, estimated from documents, as scales for each module's inputs and outputs. */
import { join } from "node:path";
import { sum } from "../../util/collections.ts";
import { readJsonCache, writeJson } from "../../util/files.ts";
import type { Encoded } from "./examples.ts";
import { type Module, momentGraph } from "./gradient-graph.ts";
import { GradientPass, type Job } from "./gradient-pass.ts";

export const ADAFACTOR_ROWS = 1000;
const EPSILON = 1e-30;

/** The means over the sample of what `momentGraph` gives. */
async function estimate(job: Job, sample: Encoded[], progress: (share: number) => void): Promise<number[]> {
  const means = new Float64Array(sum(job.modules.map(({ inputs, outputs }) => inputs + outputs)));
  const pass = new GradientPass(job, momentGraph, 1);
  let done = 0;
  try {
    for await (const [passed] of pass.run(sample.map((encoded) => ({ encoded })))) {
      const { values, scale } = passed!;
      for (let index = 0; index < means.length; index++) means[index]! += (values[index]! * scale ** 2) / sample.length;
      progress(++done / sample.length);
    }
  } finally {
    await pass.close();
  }
  return [...means];
}

/** The job's modules with their scales. The moments are kept in `folder`, beside the features that depend on them. */
export async function withAdafactorScales(
  job: Job,
  sample: () => Promise<Encoded[]>,
  folder: string,
  progress: (share: number) => void,
): Promise<Module[]> {
  const path = join(folder, "adafactor.json");
  let moments = readJsonCache<number[]>(path);
  if (!moments) {
    moments = await estimate(job, await sample(), progress);
    writeJson(path, moments);
  }
  let end = 0;
  const next = (count: number, across: number): number[] => {
    end += count;
    return moments.slice(end - count, end).map((total) => total / across + EPSILON);
  };
  return job.modules.map((module) => {
    const [rows, columns] = [next(module.outputs, module.inputs), next(module.inputs, module.outputs)];
    const meanRow = sum(rows) / rows.length;
    const left = Float32Array.from(rows, (row) => Math.sqrt(meanRow / row));
    return { ...module, scales: { left, right: Float32Array.from(columns, (column) => column ** -0.5) } };
  });
}
