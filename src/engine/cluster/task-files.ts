/** How processes that share a stage's work find it, and say that they are done. Every file has one writer. */
import { rmSync } from "node:fs";
import { join } from "node:path";
import type { Report } from "../../store/project.ts";
import { readJsonCache, writeJson } from "../../util/files.ts";

export const TASKS_DIR = "tasks";

/** Shared preparation; then the rows, split among tasks; then the commit. A step with no row work has only the last. */
export const PHASES = ["prepare", "shards", "commit"] as const;
export type Phase = (typeof PHASES)[number];

/** All that a task needs, so that a later edit to the config does not reach it. */
export interface StageFile {
  config: unknown;
  baseDir: string;
  name: string;
  /** Steps that share a pass. */
  steps: string[];
  /** How many tasks each of its phases has. */
  phases: Partial<Record<Phase, number>>;
  /** Stands for all that its result depends on, as far as that is known before its inputs exist. */
  signature: string;
  limit?: number;
  retryFailed?: boolean;
}

/** One task's share of a stage. */
export interface Part extends Pick<StageFile, "steps" | "phases"> {
  phase: Phase;
  index: number;
}

/** What a task has to add to the report. */
export type TaskReport = Pick<Report, "counts" | "findings" | "notes" | "seconds">;

export class StageFolder {
  readonly path: string;

  /** A stage is named after its first step. */
  constructor(workDir: string, stage: string) {
    this.path = join(workDir, TASKS_DIR, stage);
  }

  get file(): string {
    return join(this.path, "stage.json");
  }

  read(): StageFile | undefined {
    return readJsonCache<StageFile>(this.file);
  }

  log(phase: Phase, index: number): string {
    return join(this.path, `${phase}-${index}.log`);
  }

  private marker(phase: Phase, index: number): string {
    return join(this.path, `${phase}-${index}.done`);
  }

  markDone({ phase, index }: Part, report: Partial<TaskReport> = {}): void {
    writeJson(this.marker(phase, index), report, { durable: true });
  }

  /** Undefined for a task that is not done. */
  reportOf(phase: Phase, index: number): Partial<TaskReport> | undefined {
    return readJsonCache(this.marker(phase, index));
  }

  forget(phase: Phase, index: number): void {
    for (const path of [this.marker(phase, index), this.log(phase, index)]) rmSync(path, { force: true });
  }

  /** Makes the next submission run every task again. Their logs stay. */
  forgetShards(): void {
    for (const index of indexesOf(this.read()!, "shards")) rmSync(this.marker("shards", index), { force: true });
  }

  clear(): void {
    rmSync(this.path, { recursive: true, force: true });
  }
}

export function indexesOf({ phases }: Pick<StageFile, "phases">, phase: Phase): number[] {
  return Array.from({ length: phases[phase] ?? 0 }, (_, index) => index);
}
