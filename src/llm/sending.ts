import type { Budget } from "./budget.ts";
import type { ChatBacklog, Reply } from "./chat.ts";
import type { Protocol } from "./protocols/protocol.ts";
import type { Model } from "./settings.ts";

/** What every way of sending a backlog is given. */
export interface Sending {
  /** The step's name. */
  name: string;
  workDir: string;
  /** The journal that the replies go to. Jobs are collected by any step that uses it. */
  journal: string;
  model: Model;
  protocol: Protocol;
  backlog: ChatBacklog;
  /** Absent where there is no cap. */
  budget?: Budget;
  wait: boolean;
  signal?: AbortSignal;
  cost(reply: Reply): number;
  count(what: string, times?: number): void;
  say(message: string): void;
}
