import type { RunEvent } from "./events.ts";

export interface RunOptions {
  /** Runs only this step and what it needs. */
  step?: string;
  /** A trial run on the first rows of the sources. Its runs are marked partial. */
  limit?: number;
  /** The default is every core. */
  threads?: number;
  /** Asks remote sources again what they hold. By default a project keeps to what it first saw. */
  refresh?: boolean;
  /** Asks again for the costly results that failed. */
  retryFailed?: boolean;
  /** Whether to wait for batch jobs, as it does by default. If not, a later run collects them. */
  wait?: boolean;
  /** Stops the run at its next shard, batch or update. Replies on their way are kept, and the next run resumes. */
  signal?: AbortSignal;
  onEvent?(event: RunEvent): void;
}
