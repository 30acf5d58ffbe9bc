/** What the training benchmarks share. */
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { CLI, corpusmithCommand, execute, modelPython } from "./support.ts";

export const ROWS = { uses: "read", sources: [{ path: "rows.jsonl", columns: { text: "text" } }] };

/** Writes the job for a command of train_peers.py, and returns that command. */
export function peerCommand(folder: string, verb: string, job: object): string[] {
  const packages = ["torch==2.16.0", "transformers==5.27.1", "accelerate", "peft"];
  writeFileSync(join(folder, "job.json"), JSON.stringify(job));
  return [modelPython("trainer", packages), resolve("bench/train_peers.py"), verb];
}

export function lastLine<T>(output: string): T {
  return JSON.parse(output.trimEnd().split("\n").at(-1)!);
}

export interface StepReport {
  step: string;
  seconds: number;
  settings: object;
  findings: Record<string, string>;
}

export function reportsOf(folder: string, steps: object): Record<string, StepReport> {
  const reports = JSON.parse(execute([...corpusmithCommand(folder, steps), "--json"], folder)) as StepReport[];
  return Object.fromEntries(reports.map((report) => [report.step, report]));
}

export function column(folder: string, sql: string): number[] {
  const rows = JSON.parse(execute([process.execPath, CLI, "sql", "--json", sql], folder)) as object[];
  return rows.map((row) => Object.values(row)[0]);
}
