import type { Database } from "../sql/database.ts";
import type { Part } from "./cluster/task-files.ts";
import type { RunEvent } from "./events.ts";
import type { Plan } from "./plan.ts";
import type { Estimate } from "./step.ts";
import type { ThreadPool } from "./threads.ts";

/** What the steps of one process share. */
export interface Session {
  plan: Plan;
  database: Database;
  pool: ThreadPool;
  /** Changes the manifest, while no other process can. */
  exclusively<T>(change: () => T): Promise<T>;
  /** Where several processes share the work, this one's part. */
  part?: Part;
  threads: number;
  retryFailed: boolean;
  wait: boolean;
  /** Steps whose results are still on their way, and the steps held back for them. */
  waiting: Set<string>;
  /** In a rehearsal, where the estimates go. */
  estimates?: Map<string, Estimate>;
  signal?: AbortSignal;
  emit(event: RunEvent): void;
}

export function secondsSince(start: number): number {
  return (performance.now() - start) / 1000;
}
