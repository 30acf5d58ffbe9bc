/** The requests and replies that the Gemini API and Vertex AI share. */
import { type ChatTask, failedReply, faultOf, outputLimit, type Reply, seedOf } from "../chat.ts";
import type { Connection } from "../connection.ts";
import type { Model } from "../settings.ts";
import { type JobResult, type JobState, statusMayPass, type Wire } from "./protocol.ts";
import { BOUNDS, isClosed, narrowed, perSchema } from "./schemas.ts";

const FINISHES = {
  normal: ["STOP"],
  cutOff: ["MAX_TOKENS", "CONTINUATION"],
  refused: ["SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE"],
};
/** gRPC's cancelled, unknown, deadline exceeded, exhausted, aborted, internal and unavailable. */
const CODES_THAT_PASS = [1, 2, 4, 8, 10, 13, 14];

export function googleBody(model: Model): (task: ChatTask) => object {
  const { temperature, top_p: topP, top_k: topK, stop: stopSequences, reasoning_effort: effort, extra_body } = model;
  const schemaOf = perSchema((schema) => (isClosed(schema, false) ? narrowed(schema, BOUNDS) : undefined));
  return (task) => {
    const { messages, schema, thinkingBudget } = task.request;
    const system = messages.filter(({ role }) => role === "system").map(({ content }) => ({ text: content }));
    const generationConfig = {
      temperature,
      topP,
      topK,
      stopSequences,
      maxOutputTokens: outputLimit(task.request),
      seed: model.seed === "none" ? undefined : seedOf(task),
      responseMimeType: schema && "application/json",
      responseJsonSchema: schema && schemaOf(schema),
      thinkingConfig:
        thinkingBudget === undefined && !effort
          ? undefined
          : { thinkingBudget, thinkingLevel: effort?.toUpperCase(), includeThoughts: thinkingBudget !== 0 },
      ...(extra_body?.generationConfig as object | undefined),
    };
    return {
      contents: messages
        .filter(({ role }) => role !== "system")
        .map(({ role, content }) => ({ role: role === "user" ? role : "model", parts: [{ text: content }] })),
      systemInstruction: system.length > 0 ? { parts: system } : undefined,
      ...extra_body,
      // Vertex fails a whole job on an empty object.
      generationConfig: Object.values(generationConfig).some((value) => value !== undefined)
        ? generationConfig
        : undefined,
    };
  };
}

export function googleReply({ candidates, promptFeedback, usageMetadata: usage }: Wire): Reply | undefined {
  const candidate = candidates?.[0];
  if (!candidate && !promptFeedback && !usage) return undefined;
  const joined = (isThought: boolean): string =>
    (candidate?.content?.parts ?? [])
      .map((part: Wire) => (Boolean(part.thought) === isThought ? (part.text ?? "") : ""))
      .join("");
  return {
    text: joined(false),
    reasoning: joined(true) || undefined,
    fault: candidate
      ? faultOf(candidate.finishReason, FINISHES)
      : { reason: "refused", detail: `The prompt was blocked: ${promptFeedback?.blockReason ?? "no cause is given"}.` },
    usage: usage
      ? {
          input: usage.promptTokenCount ?? 0,
          // Thoughts are billed as output, but counted apart from it.
          output: (usage.candidatesTokenCount ?? 0) + (usage.thoughtsTokenCount ?? 0),
          cached: usage.cachedContentTokenCount || undefined,
          reasoning: usage.thoughtsTokenCount || undefined,
        }
      : undefined,
  };
}

/** `error` is an object, or text with one inside. */
export function googleResult(connection: Connection, id: unknown, response: Wire, error: unknown): JobResult {
  const reply = !error && googleReply(response ?? {});
  if (reply) return { id, reply };
  const detail = typeof error === "string" ? error : JSON.stringify(error ?? "The result is empty.");
  const code = Number(/"code"\s*:\s*(\d+)/.exec(detail)?.[1] ?? 2);
  return {
    id,
    reply: failedReply(connection.withoutKey(detail)),
    mayPass: code < 100 ? CODES_THAT_PASS.includes(code) : statusMayPass(code),
  };
}

/** Every item of a listing that is paged by tokens. `address` must have a query. */
export async function listAll(
  connection: Connection,
  address: string,
  field: string,
  trusted?: string,
): Promise<Wire[]> {
  let items: Wire[] = [];
  for (let token: string | undefined = ""; token !== undefined;) {
    const page = await connection.get(address + (token && `&pageToken=${encodeURIComponent(token)}`), trusted);
    items = items.concat(page[field] ?? []);
    token = page.nextPageToken || undefined;
  }
  return items;
}

export function stateOf(state: string | undefined, error: Wire): Omit<JobState, "results"> {
  const name = (state ?? "pending").replace(/^(BATCH|JOB)_STATE_/, "").toLowerCase();
  return {
    state: name,
    isOver: ["succeeded", "partially_succeeded", "failed", "cancelled", "expired"].includes(name),
    hasSucceeded: name.endsWith("succeeded"),
    wasCancelled: name === "cancelled",
    failure: name === "failed" ? (error?.message ?? "no cause is given.") : undefined,
  };
}
