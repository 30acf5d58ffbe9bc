import type { Run } from "../store/project.ts";

/** What a run tells its front end. No event holds dataset text. */
export type RunEvent =
  | { type: "current"; run: Run }
  /** Steps that share a pass start, and progress, together. */
  | { type: "start"; steps: string[] }
  | { type: "progress"; steps: string[]; rows: number; share?: number }
  | { type: "resumed"; steps: string[]; shardsDone: number; shards: number }
  | { type: "message"; step: string; message: string }
  | { type: "done"; run: Run };
