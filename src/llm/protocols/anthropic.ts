/** Anthropic's Messages and Message Batches. */
import { readFileSync } from "node:fs";
import { type ChatTask, failedReply, faultOf, LEAST_THINKING_BUDGET, outputLimit, type Reply } from "../chat.ts";
import { Connection } from "../connection.ts";
import type { Model } from "../settings.ts";
import type { BatchProtocol, Protocol, Wire } from "./protocol.ts";
import { isClosed, narrowed, perSchema } from "./schemas.ts";

const BATCHES = "/v1/messages/batches";
/** A request must have a limit. */
const DEFAULT_MAX_TOKENS = 4096;
const FINISHES = {
  normal: ["end_turn", "stop_sequence"],
  cutOff: ["max_tokens", "model_context_window_exceeded"],
  refused: ["refusal"],
};
const ERRORS_THAT_PASS = ["rate_limit_error", "timeout_error", "api_error", "overloaded_error", "billing_error"];

function replyOf({ content, stop_reason, stop_details, usage }: Wire): Reply | undefined {
  if (!Array.isArray(content)) return undefined;
  const joined = (type: string): string =>
    content.map((block: Wire) => (block.type === type ? block[type] : "")).join("");
  const fault = faultOf(stop_reason, FINISHES);
  if (fault && stop_details?.category) fault.detail += ` Its category is "${stop_details.category}".`;
  const [cached, cacheWrite] = [usage?.cache_read_input_tokens ?? 0, usage?.cache_creation_input_tokens ?? 0];
  return {
    text: joined("text"),
    reasoning: joined("thinking") || undefined,
    fault,
    usage: usage
      ? {
          input: (usage.input_tokens ?? 0) + cached + cacheWrite,
          output: usage.output_tokens ?? 0,
          cached: cached || undefined,
          cacheWrite: cacheWrite || undefined,
          reasoning: usage.output_tokens_details?.thinking_tokens || undefined,
        }
      : undefined,
  };
}

function batchOf(connection: Connection, body: Protocol["body"]): BatchProtocol {
  return {
    maxRequests: 100_000,
    maxBytes: 255e6,
    isUntagged: true,
    line: (id, task) => ({ custom_id: id, params: body(task) }),
    // There is nothing to upload. The newest job's id marks where ours will be listed, with no clocks to compare.
    upload: async () => (await connection.get(`${BATCHES}?limit=1`)).data?.[0]?.id ?? "",
    async create(_, file) {
      const requests = (): string => `{"requests":[${readFileSync(file, "utf8").trimEnd().replaceAll("\n", ",")}]}`;
      return (await connection.post(BATCHES, {}, { body: requests, attempts: 1 })).id;
    },
    async find({ upload: newestBefore, requests }) {
      const found: string[] = [];
      for (let after = ""; ;) {
        const { data = [], has_more } = await connection.get(`${BATCHES}?limit=100${after}`);
        for (const { id, request_counts } of data) {
          if (id === newestBefore) return found;
          if (Object.values<number>(request_counts ?? {}).reduce((a, b) => a + b, 0) === requests) found.unshift(id);
        }
        if (!has_more || data.length === 0) return found;
        after = `&after_id=${encodeURIComponent(data.at(-1).id)}`;
      }
    },
    async poll(id) {
      const job = await connection.get(`${BATCHES}/${id}`);
      return {
        state: job.processing_status,
        isOver: job.processing_status === "ended",
        wasCancelled: Boolean(job.cancel_initiated_at) || job.request_counts?.canceled > 0,
        results: job.results_url && !job.archived_at ? [job.results_url] : [],
      };
    },
    result({ custom_id: id, result }) {
      const reply = result?.type === "succeeded" && replyOf(result.message ?? {});
      if (reply) return { id, reply };
      const error = result?.error?.error ?? result?.error;
      const detail = error ? `${error.type}: ${error.message}` : `The request was ${result?.type}.`;
      return {
        id,
        reply: failedReply(connection.withoutKey(detail)),
        mayPass: !error || ERRORS_THAT_PASS.includes(error.type),
      };
    },
    cancel: (id) => connection.post(`${BATCHES}/${id}/cancel`, {}),
  };
}

export function anthropic(model: Model): Protocol {
  const connection = new Connection(model, {
    url: "https://api.anthropic.com",
    urlVariable: "ANTHROPIC_BASE_URL",
    keyVariables: ["ANTHROPIC_API_KEY"],
    version: /\/v1$/,
    headers: (key) => ({ "anthropic-version": "2023-06-01", ...(key && { "x-api-key": key }) }),
  });
  const { name, temperature, top_p, top_k, stop, reasoning_effort: effort, extra_body } = model;
  const formatOf = perSchema((schema) =>
    isClosed(schema, false) ? { type: "json_schema", schema: narrowed(schema) } : undefined,
  );
  const body = ({ request }: ChatTask): object => {
    const { messages, schema, thinkingBudget: asked } = request;
    const thinkingBudget = asked && Math.max(asked, LEAST_THINKING_BUDGET);
    const format = schema && formatOf(schema);
    let thinking: object | undefined = effort ? { type: "adaptive" } : undefined;
    if (asked !== undefined)
      thinking = asked > 0 ? { type: "enabled", budget_tokens: thinkingBudget } : { type: "disabled" };
    return {
      model: name,
      max_tokens: outputLimit({ ...request, thinkingBudget }, DEFAULT_MAX_TOKENS),
      system: messages.flatMap(({ role, content }) => (role === "system" ? [content] : [])).join("\n\n") || undefined,
      messages: messages.filter(({ role }) => role !== "system"),
      temperature,
      top_p,
      top_k,
      stop_sequences: stop,
      thinking,
      output_config: format || effort ? { format, effort } : undefined,
      ...extra_body,
    };
  };
  return { connection, chatPath: () => "/v1/messages", body, reply: replyOf, batch: batchOf(connection, body) };
}
