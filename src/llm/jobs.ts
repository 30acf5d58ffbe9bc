/** The records of batch jobs. One is on disk before its job can exist, so no crash can lose a job that is being paid for. */
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { readJson, writeJson } from "../util/files.ts";
import type { JobPlan } from "./protocols/protocol.ts";
import type { Model } from "./settings.ts";

export const JOBS_DIR = "jobs";

export interface Job extends JobPlan {
  step: string;
  journal: string;
  /** How to reach its provider, whatever the config says by then. It holds no key. */
  model: Model;
  /** The most that it can cost. */
  reserved: number;
  tokens: number;
  /** When its creation was last asked for. A job that has this and no id may or may not exist. */
  askedAt?: string;
  id?: string;
  /** Its id was found by a search that cannot tell it from a stranger's job of the same size. */
  isUnconfirmed?: boolean;
  strangers?: string[];
  /** In the provider's words, when it was last asked. */
  state: string;
  /** Its results are in the journal. Its ids are then those that it lost. */
  isCollected?: boolean;
}

export function jobFile(workDir: string, tag: string, ending: "json" | "ids" | "jsonl"): string {
  return join(workDir, JOBS_DIR, `${tag}.${ending}`);
}

/** Oldest first. */
export function readJobs(workDir: string): Job[] {
  const folder = join(workDir, JOBS_DIR);
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => /^corpusmith-.*\.json$/.test(name)) : [];
  return names.sort().flatMap((name) => readJson<Job>(join(folder, name)) ?? []);
}

export function saveJob(workDir: string, job: Job): void {
  writeJson(jobFile(workDir, job.tag, "json"), job, { durable: true });
}

export function idsOf(workDir: string, { tag }: Job): string[] {
  return readFileSync(jobFile(workDir, tag, "ids"), "latin1")
    .split("\n")
    .filter(Boolean);
}

export function forgetJob(workDir: string, { tag }: Job): void {
  for (const ending of ["json", "ids", "jsonl"] as const) rmSync(jobFile(workDir, tag, ending), { force: true });
}
