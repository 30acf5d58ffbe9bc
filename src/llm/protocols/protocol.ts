/** What each provider's protocol supplies. */
import type { Ticket } from "../../util/tasks.ts";
import type { ChatTask, Reply } from "../chat.ts";
import type { Connection } from "../connection.ts";

/** Parsed JSON from a provider. Each protocol reads only the fields that it knows, and expects any to be absent. */
// biome-ignore lint/suspicious/noExplicitAny: the wire formats are large, open-ended and not ours
export type Wire = any;

/** A batch job, from before the provider knows of it. */
export interface JobPlan {
  /** Ours, and unique. */
  tag: string;
  requests: number;
  /** What `upload` returned. */
  upload?: string;
}

export interface JobState {
  /** In the provider's words. */
  state: string;
  isOver: boolean;
  /** It ran to its end, so it has results and was billed for them. */
  hasSucceeded?: boolean;
  wasCancelled?: boolean;
  /** Why the job as a whole failed. */
  failure?: string;
  /** The addresses of its result files. */
  results: string[];
}

export interface JobResult {
  id: unknown;
  reply: Reply;
  /** The request was not at fault, so it may be sent again. */
  mayPass?: boolean;
}

export interface BatchProtocol {
  maxRequests: number;
  maxBytes: number;
  /** Jobs carry no tag, so one that `find` gives is known to be ours only by its results. */
  isUntagged?: boolean;
  /** Another server that result files are on, and that takes the same key. */
  storage?: string;
  line(id: string, task: ChatTask): object;
  /** All that comes before the creation of a job. It costs nothing, so it may be repeated. */
  upload(job: JobPlan, file: string): Promise<string>;
  /** Sends one request, never more: a second would make a second job. Returns the job's id. */
  create(job: JobPlan, file: string): Promise<string>;
  /** The ids of the jobs that an unanswered `create` may have made. */
  find(job: JobPlan): Promise<string[]>;
  poll(id: string, job: JobPlan): Promise<JobState>;
  result(line: Wire): JobResult;
  cancel(id: string): Promise<unknown>;
}

export interface Protocol {
  connection: Connection;
  /** Below a base URL. */
  chatPath(): string;
  body(task: ChatTask): object;
  /** Undefined for a body that holds no reply. */
  reply(body: Wire): Reply | undefined;
  batch: BatchProtocol;
}

/** It meets every provider's rules: a letter first, then at most 62 small letters, digits and hyphens. */
export function wireId({ key, attempt }: Ticket): string {
  return `r${key}-${attempt}`;
}

export function ticketOf(id: unknown): Ticket | undefined {
  const [, key, attempt] = /^r([\da-f]{32})-(\d+)$/.exec(String(id)) ?? [];
  return key ? { key, attempt: Number(attempt) } : undefined;
}

/** Whether an HTTP status tells of a fault that may pass. */
export function statusMayPass(status: number): boolean {
  return status >= 500 || [408, 409, 429].includes(status);
}
