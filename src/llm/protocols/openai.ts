/** OpenAI's Chat Completions and Batch, and the servers that copy them. */
import { fileBody, jsonOf } from "../../remote/http.ts";
import { SettingError } from "../../util/errors.ts";
import { type ChatTask, failedReply, faultOf, outputLimit, type Reply, seedOf } from "../chat.ts";
import { Connection } from "../connection.ts";
import type { Model } from "../settings.ts";
import { type BatchProtocol, type Protocol, statusMayPass, type Wire } from "./protocol.ts";
import { BOUNDS, isClosed, narrowed, perSchema } from "./schemas.ts";

const ENDPOINT = "/v1/chat/completions";
const FINISHES = {
  normal: ["stop", "eos", "eos_token", "stop_sequence", "end_turn"],
  cutOff: ["length", "repetition"],
  refused: ["content_filter"],
};

function replyOf({ choices, usage }: Wire): Reply | undefined {
  const { message, finish_reason: finish } = choices?.[0] ?? {};
  if (!message && !finish) return undefined;
  const content = message?.content ?? message?.refusal ?? "";
  let text: string = Array.isArray(content) ? content.map((part: Wire) => part.text ?? "").join("") : String(content);
  let reasoning: string | undefined = message?.reasoning_content || message?.reasoning || undefined;
  // Servers with no reasoning parser leave the thinking in the answer.
  const inline = reasoning === undefined && /^\s*<think>(.*?)<\/think>\s*/s.exec(text);
  if (inline) [reasoning, text] = [inline[1]!.trim(), text.slice(inline[0].length)];
  return {
    text,
    reasoning,
    fault: message?.refusal ? { reason: "refused", detail: "The model declined." } : faultOf(finish, FINISHES),
    usage: usage
      ? {
          input: usage.prompt_tokens ?? 0,
          output: usage.completion_tokens ?? 0,
          cached: usage.prompt_tokens_details?.cached_tokens || undefined,
          cacheWrite: usage.prompt_tokens_details?.cache_write_tokens || undefined,
          reasoning: usage.completion_tokens_details?.reasoning_tokens || undefined,
        }
      : undefined,
  };
}

function batchOf(connection: Connection, body: Protocol["body"]): BatchProtocol {
  return {
    maxRequests: 50_000,
    maxBytes: 200e6,
    line: (id, task) => ({ custom_id: id, method: "POST", url: ENDPOINT, body: body(task) }),
    async upload({ tag }, file) {
      const part = (name: string): string => `--${tag}\r\ncontent-disposition: form-data; name="${name}"`;
      const head = `${part("purpose")}\r\n\r\nbatch\r\n${part("file")}; filename="requests.jsonl"\r\ncontent-type: application/jsonl\r\n\r\n`;
      const form = fileBody(
        file,
        { "content-type": `multipart/form-data; boundary=${tag}` },
        head,
        `\r\n--${tag}--\r\n`,
      );
      return (await jsonOf<Wire>(await connection.send("/files", form))).id;
    },
    async create({ tag, upload }) {
      const job = {
        input_file_id: upload,
        endpoint: ENDPOINT,
        completion_window: "24h",
        metadata: { corpusmith: tag },
      };
      return (await connection.post("/batches", job, { attempts: 1 })).id;
    },
    async find({ tag, upload }) {
      for (let after = ""; ;) {
        const { data = [], has_more } = await connection.get(`/batches?limit=100${after}`);
        const found = data.find((job: Wire) => job.metadata?.corpusmith === tag || job.input_file_id === upload);
        if (found || !has_more || data.length === 0) return found ? [found.id] : [];
        after = `&after=${encodeURIComponent(data.at(-1).id)}`;
      }
    },
    async poll(id) {
      const { status, errors, output_file_id, error_file_id } = await connection.get(`/batches/${id}`);
      const first = errors?.data?.[0];
      return {
        state: status,
        isOver: ["completed", "failed", "expired", "cancelled"].includes(status),
        hasSucceeded: status === "completed",
        wasCancelled: status === "cancelled",
        failure:
          status === "failed" ? `${first?.code ?? "failed"}: ${first?.message ?? "no cause is given."}` : undefined,
        results: [output_file_id, error_file_id].filter(Boolean).map((file) => `/files/${file}/content`),
      };
    },
    result({ custom_id: id, response, error }) {
      const status: number = response?.status_code ?? 0;
      const reply = !error && status < 300 && replyOf(response?.body ?? {});
      if (reply) return { id, reply };
      const mayPass = status >= 400 ? statusMayPass(status) : !/invalid/.test(error?.code ?? "");
      return {
        id,
        reply: failedReply(connection.withoutKey(JSON.stringify(error ?? response?.body?.error ?? response))),
        mayPass,
      };
    },
    cancel: (id) => connection.post(`/batches/${id}/cancel`, {}),
  };
}

export function openai(model: Model): Protocol {
  const connection = new Connection(model, {
    url: "https://api.openai.com/v1",
    urlVariable: "OPENAI_BASE_URL",
    keyVariables: ["OPENAI_API_KEY"],
    headers: (key) => ({ ...(key && { authorization: `Bearer ${key}` }) }),
  });
  const { isOfficial } = connection;
  const { name, temperature, top_p, top_k, stop, reasoning_effort, extra_body } = model;
  for (const key of ["thinking_budget", "top_k"] as const) {
    if (isOfficial && model[key] !== undefined)
      throw new SettingError(["model", key], "OpenAI's models do not take this setting.");
  }
  // OpenAI's reasoning models refuse the old name, and Ollama knows no other.
  const limitName = isOfficial || /^(gpt-[5-9]|o\d)/.test(name) ? "max_completion_tokens" : "max_tokens";
  const formatOf = perSchema((schema) => ({
    type: "json_schema",
    json_schema: {
      name: "reply",
      strict: isClosed(schema, true),
      schema: narrowed(schema, isOfficial ? BOUNDS : [...BOUNDS, "minLength", "maxLength"]),
    },
  }));
  const body = (task: ChatTask): object => {
    const { messages, schema, thinkingBudget } = task.request;
    return {
      model: name,
      messages,
      temperature,
      top_p,
      top_k,
      stop,
      reasoning_effort,
      seed: model.seed === "none" ? undefined : seedOf(task),
      [limitName]: outputLimit(task.request),
      response_format: schema && formatOf(schema),
      // vLLM's name for it, then llama.cpp's.
      thinking_token_budget: isOfficial ? undefined : thinkingBudget,
      reasoning_budget_tokens: isOfficial ? undefined : thinkingBudget,
      ...extra_body,
    };
  };
  return { connection, chatPath: () => "/chat/completions", body, reply: replyOf, batch: batchOf(connection, body) };
}
