/** Requests and replies, whoever the provider is. */
import type { Backlog, Task } from "../util/tasks.ts";

export interface Message {
  role: "system" | "user" | "assistant";
  content: string;
}

export type JsonSchema = Record<string, unknown>;

/** What may differ from row to row. The rest comes from the model's settings. */
export interface ChatRequest {
  messages: Message[];
  /** Of an object. */
  schema?: JsonSchema;
  /** Tells apart several replies to one prompt. */
  sample?: number;
  /** For the answer. The thinking budget comes on top. */
  maxTokens?: number;
  thinkingBudget?: number;
  seed?: number;
}

export interface Usage {
  /** Cached tokens included. */
  input: number;
  /** Reasoning included. */
  output: number;
  cached?: number;
  cacheWrite?: number;
  reasoning?: number;
}

export interface Fault {
  reason: "cut_off" | "refused" | "request_failed" | "unparseable";
  detail: string;
}

/** As the journal stores it. */
export interface Reply {
  text?: string;
  reasoning?: string;
  /** Absent only where the model came to a normal stop. */
  fault?: Fault;
  usage?: Usage;
  isBatch?: boolean;
}

/** Anthropic takes no smaller one. */
export const LEAST_THINKING_BUDGET = 1024;

export type ChatTask = Task<ChatRequest>;
export type ChatBacklog = Backlog<ChatRequest, Reply>;

export function failedReply(detail: string): Reply {
  return { fault: { reason: "request_failed", detail: detail.slice(0, 1000) } };
}

/** Finish reasons are an open set, so any that is not known to be normal is a fault. */
export function faultOf(finish: unknown, known: Record<"normal" | "cutOff" | "refused", string[]>): Fault | undefined {
  const is = (names: string[]): boolean => names.includes(finish as string);
  if (is(known.normal)) return undefined;
  const reason = is(known.cutOff) ? "cut_off" : is(known.refused) ? "refused" : "request_failed";
  return { reason, detail: `The reply ended with "${finish}".` };
}

/** The most that a request may write, thinking included. */
export function outputLimit({ maxTokens, thinkingBudget = 0 }: ChatRequest, fallback?: number): number | undefined {
  const answer = maxTokens ?? fallback;
  return answer === undefined ? undefined : answer + Math.max(0, thinkingBudget);
}

/** A request's seed follows from its content unless it has one, and changes with each retry. */
export function seedOf({ key, attempt, request }: ChatTask): number {
  return ((request.seed ?? Number.parseInt(key.slice(0, 8), 16)) + attempt * 1_000_003) % 2 ** 31;
}

/** No tokenizer makes more tokens than this of a prompt; about a quarter as many is usual. */
export function promptBytes({ messages, schema }: ChatRequest): number {
  const framing = 32;
  let bytes = schema ? JSON.stringify(schema).length : 0;
  for (const { content } of messages) bytes += Buffer.byteLength(content) + framing;
  return bytes;
}

export function estimatedTokens(request: ChatRequest): number {
  return Math.ceil(promptBytes(request) / 4);
}

export async function* eachTask(backlog: ChatBacklog): AsyncGenerator<ChatTask> {
  for await (const batch of backlog.tasks()) yield* batch;
}
