/** What a step asks of a cluster. None of it is part of a run's id. */
import * as z from "zod";
import { ConfigError } from "../../util/errors.ts";
import { validate } from "../validation.ts";

/** These go into a script's #SBATCH lines, where a space or a quote would be read as syntax. */
const word = (example: string): z.ZodString =>
  z.string().regex(/^[\w.,:+&|*@/=()[\]-]+$/, `expected a value such as ${example}, with no spaces or quotes.`);

export const resourceSettings = z
  .strictObject({
    shards: z.int().min(1).describe("How many tasks share the step's rows. Default: 4."),
    throttle: z.int().min(1).describe("The most of those that run at once."),
    cpus: z.int().min(1).describe("For each task. Default: `CPUS_PER_TASK`, or 1."),
    gpus: z
      .union([z.int().min(0), word('"h100:2"')])
      .describe("For each task, as a number or `TYPE:NUMBER`. Default: 1 with `device: cuda`, or else 0."),
    memory: z
      .string()
      .regex(/^\d+ ?([KMGT]i?B?)?$/i, 'expected a size such as "64G".')
      .describe("For each task. Default: `MEM`."),
    time: z
      .union([
        z.int().min(1),
        z.string().regex(/^(\d+-)?\d+(:\d+){0,2}$/, 'expected a time such as "12:00:00" or "2-00".'),
      ])
      .describe("For each task, as `12:00:00` or in minutes. Default for a task with a GPU: `GPU_WALLTIME`."),
    partition: word("gpu").describe("Default: `SLURM_PARTITION`."),
    account: word("my-lab").describe("Default: `SLURM_ACCOUNT`."),
    qos: word("normal").describe("Default: `SLURM_QOS`."),
    constraint: word("h100").describe("Default for a task with a GPU: `SLURM_CONSTRAINT`."),
    setup: z.array(z.string()).describe("Shell lines that run first, such as `module load cuda`."),
    options: z.array(word("--mail-type=FAIL").startsWith("--")).describe("More options for `sbatch`."),
  })
  .partial();
export type Resources = z.infer<typeof resourceSettings>;

const FOR_ALL = {
  cpus: "CPUS_PER_TASK",
  memory: "MEM",
  partition: "SLURM_PARTITION",
  account: "SLURM_ACCOUNT",
  qos: "SLURM_QOS",
};
const FOR_GPUS = { time: "GPU_WALLTIME", constraint: "SLURM_CONSTRAINT" };

function fromEnvironment(variables: Record<string, string>): Resources {
  const entries = Object.entries(variables).flatMap(([key, name]) => {
    const text = process.env[name]?.trim();
    return text ? [[key, key === "cpus" ? Number(text) : text]] : [];
  });
  const { value, problems } = validate(resourceSettings, Object.fromEntries(entries), []);
  if (!value)
    throw new ConfigError(`The environment variable ${variables[problems[0]!.path[0]!]}: ${problems[0]!.message}`);
  return value;
}

export function gpuCount({ gpus = 0 }: Resources): number {
  // A type alone, such as h100, asks for one.
  return Number(/(?<=^|:)\d+$/.exec(String(gpus))?.[0] ?? 1);
}

/** A step's own, over the config's, over the environment's. */
export function resourcesFor(project: Resources, own: Resources, needsGpu: boolean): Resources {
  const given = { gpus: needsGpu ? 1 : 0, ...project, ...own };
  return { ...fromEnvironment({ ...FOR_ALL, ...(gpuCount(given) > 0 && FOR_GPUS) }), ...given };
}

/** For the job that gathers what a step's tasks computed, which should not hold a GPU. */
export function withoutGpus(project: Resources, own: Resources): Resources {
  const { partition, constraint, gpus, ...rest } = own;
  const general = resourcesFor(project, { ...rest, gpus: 0 }, false);
  return gpus
    ? {
        ...general,
        constraint: project.gpus ? undefined : project.constraint,
        partition: general.partition ?? partition,
      }
    : { ...general, ...own };
}
