/** Slurm's commands. Arguments are passed as they are, never through a shell. */
import { execFile } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { errorCode, UserError } from "../../util/errors.ts";
import { sha256OfJson } from "../../util/files.ts";
import { type Phase, TASKS_DIR } from "./task-files.ts";

export class NoSlurmError extends UserError {}

function slurm(command: string, args: string[], input = ""): Promise<string> {
  // Slurm's own variables would take the place of a script's options, or filter the queue.
  const env = Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(SQUEUE_|SCANCEL_|SBATCH_(JOB_NAME|OUTPUT|ARRAY_INX|WAIT)$)/.test(name),
    ),
  );
  return new Promise((resolve, reject) => {
    const child = execFile(command, args, { env, maxBuffer: 2 ** 30 }, (error, stdout, stderr) => {
      if (!error) resolve(stdout);
      else if (errorCode(error) === "ENOENT")
        reject(new NoSlurmError(`"${command}" is not on the PATH. Run this on a cluster's login node.`));
      else {
        const advice =
          command === "sbatch" ? 'Check "resources" in the config.' : 'See whether "sinfo" reaches the cluster.';
        reject(new UserError(`${stderr.trim() || `${command} failed.`}\n${advice}`));
      }
    });
    child.stdin!.on("error", () => {}).end(input);
  });
}

/** A job, or one task of an array. */
export interface LiveTask {
  id: string;
  stage: string;
  phase: Phase;
  index: number;
  signature: string;
  state: string;
}

function namePrefix(workDir: string): string {
  return `corpusmith.${sha256OfJson(existsSync(workDir) ? realpathSync(workDir) : workDir).slice(0, 10)}`;
}

/** The name says all about a job, so the queue itself is the record: no crash can leave a job that we do not know of. */
export function jobName(
  workDir: string,
  { stage, phase, signature }: Pick<LiveTask, "stage" | "phase" | "signature">,
): string {
  return [stage, phase, signature, namePrefix(workDir)].join(".");
}

/** A project's tasks that wait or run, whoever submitted them. */
export async function liveTasks(workDir: string): Promise<LiveTask[]> {
  const lines = (await slurm("squeue", ["--noheader", "--all", "--array", "--format=%i %T %j"])).split("\n");
  const ending = `.${namePrefix(workDir)}`;
  return lines.flatMap((line) => {
    const [id, state, name] = line.trim().split(" ") as [string, string, string?];
    if (!name?.endsWith(ending) || state === "COMPLETING") return [];
    const [stage, phase, signature] = name.split(".") as [string, Phase, string];
    return [{ id, stage, phase, signature, index: Number(id.split("_")[1] ?? 0), state: state.toLowerCase() }];
  });
}

/** The same, without asking where the project has never been on a cluster, or this machine is not part of one. */
export async function liveTasksIfAny(workDir: string): Promise<LiveTask[]> {
  if (!existsSync(join(workDir, TASKS_DIR, ".slurm"))) return [];
  return liveTasks(workDir).catch((error: unknown) => (error instanceof NoSlurmError ? [] : Promise.reject(error)));
}

export async function assertNoLiveTasks(workDir: string): Promise<void> {
  if ((await liveTasksIfAny(workDir)).length > 0)
    throw new UserError('This project has jobs on Slurm. Wait for them, or stop them with "corpusmith cancel".');
}

export async function submitScript(script: string, args: string[]): Promise<string> {
  return (await slurm("sbatch", ["--parsable", ...args], script)).trim().split("\n").at(-1)!.split(";")[0]!;
}

export async function cancelTasks(tasks: readonly LiveTask[]): Promise<void> {
  if (tasks.length > 0) await slurm("scancel", ["--quiet", ...tasks.map(({ id }) => id)]);
}

/** The most tasks that one array may have. */
export async function arrayLimit(): Promise<number> {
  const config = await slurm("scontrol", ["show", "config"]);
  const limits = [/^MaxArraySize\s*=\s*(\d+)/m, /max_array_tasks=(\d+)/].map((pattern) =>
    Number(pattern.exec(config)?.[1] ?? Infinity),
  );
  return Math.max(1, Math.min(...limits));
}
