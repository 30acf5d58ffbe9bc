/** A small file by which other processes follow a run. */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { readJsonCache, writeJson } from "../util/files.ts";
import { lockHolder } from "../util/lock.ts";
import type { RunEvent } from "./events.ts";

const FILE = "progress.json";
const WRITE_MS = 500;

export interface Underway {
  steps: string[];
  rows: number;
  share?: number;
}

export class LiveProgress {
  private writtenAt = 0;

  constructor(private readonly workDir: string) {}

  follow(event: RunEvent): void {
    if (event.type !== "start" && (event.type !== "progress" || performance.now() - this.writtenAt < WRITE_MS)) return;
    const { type, ...underway } = event;
    this.writtenAt = performance.now();
    writeJson(join(this.workDir, FILE), { rows: 0, ...underway, pid: process.pid });
  }

  end(): void {
    rmSync(join(this.workDir, FILE), { force: true });
  }
}

/** What the run that holds the project is doing. It names no steps before the first has begun. */
export function underway(workDir: string): Underway | undefined {
  const holder = lockHolder(workDir);
  if (!holder) return undefined;
  const { pid, ...written } = readJsonCache<Underway & { pid: number }>(join(workDir, FILE)) ?? {};
  // A killed run leaves its file behind.
  return pid === holder.pid ? (written as Underway) : { steps: [], rows: 0 };
}
