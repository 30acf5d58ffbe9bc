/** What all readers of a project share: a database of their own, and the choice of the run to read. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Database } from "../sql/database.ts";
import type { Run } from "../store/project.ts";
import { UserError } from "../util/errors.ts";
import type { Pipeline } from "./pipeline.ts";
import { databaseOptions } from "./run.ts";
import type { ResolvedStep } from "./status.ts";

export interface InspectOptions {
  /** Told when an answer comes from a run that no longer matches the config, or from a trial run. */
  onWarning?(message: string): void;
}

/** Its spill folder is not in the work folder: looking must work where that is read-only. */
export async function openForReading(pipeline: Pipeline): Promise<{ database: Database; close(): void }> {
  const spillDir = mkdtempSync(join(tmpdir(), "corpusmith-"));
  const database = await Database.open(databaseOptions(pipeline, spillDir));
  const close = (): void => {
    database.close();
    rmSync(spillDir, { recursive: true, force: true });
  };
  return { database, close };
}

export async function withDatabase<T>(pipeline: Pipeline, work: (database: Database) => Promise<T>): Promise<T> {
  const { database, close } = await openForReading(pipeline);
  return work(database).finally(close);
}

export function usableRun(
  { status: { step, state }, run }: ResolvedStep,
  { onWarning }: InspectOptions,
): Run | undefined {
  if (state === "damaged")
    throw new UserError(`The stored rows of "${step}" are damaged. "corpusmith run" makes them again.`);
  if (run && state !== "done") {
    onWarning?.(
      run.partial
        ? `"${step}" is partial: its run was cut short by a limit, a cost cap or pending jobs.`
        : `"${step}" is out of date. These are the rows of its last run.`,
    );
  }
  return run;
}
