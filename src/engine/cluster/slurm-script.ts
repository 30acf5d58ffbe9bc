import { packagePath } from "../../util/files.ts";
import { gpuCount, type Resources } from "./resources.ts";
import type { Phase } from "./task-files.ts";

export interface ScriptPlan {
  name: string;
  /** The stage's file. */
  file: string;
  phase: Phase;
  /** For an array. */
  indexes?: number[];
  resources: Resources;
}

/** Between single quotes, nothing is special to the shell. */
export function shellWord(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** 0, 1, 2, 5 as "0-2,5". */
function ranges(indexes: number[]): string {
  const has = new Set(indexes);
  return indexes
    .map((index) => (!has.has(index - 1) ? `,${index}` : has.has(index + 1) ? "" : `-${index}`))
    .join("")
    .slice(1);
}

/** No path passes through an #SBATCH line, whose quoting is not the shell's: those are arguments of sbatch. */
export function jobScript({ name, file, phase, indexes, resources }: ScriptPlan): string {
  const {
    cpus = 1,
    gpus,
    memory,
    time,
    partition,
    account,
    qos,
    constraint,
    throttle,
    setup = [],
    options = [],
  } = resources;
  const values = {
    "job-name": name,
    "open-mode": "append",
    array: indexes && ranges(indexes) + (throttle ? `%${throttle}` : ""),
    // A job whose input failed would otherwise wait for ever.
    "kill-on-invalid-dep": "yes",
    ntasks: 1,
    "cpus-per-task": cpus,
    gres: gpuCount(resources) > 0 ? `gpu:${gpus}` : undefined,
    mem: memory?.replace(/ |i?B$/gi, "").toUpperCase(),
    time,
    partition,
    account,
    qos,
    constraint,
  };
  const given = Object.entries(values).flatMap(([key, value]) => (value === undefined ? [] : [`--${key}=${value}`]));
  const command = [process.execPath, packagePath("dist", "cli.js"), "task", file].map(shellWord).join(" ");
  return [
    "#!/bin/bash",
    ...[...given, "--requeue", ...options].map((option) => `#SBATCH ${option}`),
    "set -e",
    ...setup,
    `exec ${command} ${phase} ${indexes ? '"$SLURM_ARRAY_TASK_ID"' : 0} --threads ${cpus}`,
    "",
  ].join("\n");
}
