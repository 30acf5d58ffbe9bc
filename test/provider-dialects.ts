/** What each provider's messages look like. Every reply bills 100 prompt tokens, 40 of them cached, and 30 of output, 10 of them thinking. */

const openai = {
  path: /\/chat\/completions$/,
  prompt: (body) => body.messages.at(-1).content,
  reply: ({ text, reasoning, finish }) => ({
    choices: [
      {
        message: { content: text, reasoning_content: reasoning },
        finish_reason: { cut_off: "length", refused: "content_filter" }[finish] ?? "stop",
      },
    ],
    usage: {
      prompt_tokens: 100,
      completion_tokens: 30,
      prompt_tokens_details: { cached_tokens: 40 },
      completion_tokens_details: { reasoning_tokens: 10 },
    },
  }),
  bodyIn: (line) => line.body,
  result({ custom_id }, outcome) {
    if (outcome.lost) return { custom_id, response: null, error: { code: "batch_expired", message: "It expired." } };
    const body = outcome.status ? { error: { message: "It failed." } } : openai.reply(outcome);
    return { custom_id, response: { status_code: outcome.status ?? 200, body }, error: null };
  },
  job: ({ id, state, sent, failure }) => ({
    ...sent,
    id,
    status: { running: "in_progress", done: "completed" }[state] ?? state,
    errors: failure ? { data: [{ code: failure, message: "It failed." }] } : null,
    ...(!["running", "failed"].includes(state) && { output_file_id: `${id}-out`, error_file_id: `${id}-errors` }),
  }),
};

const anthropic = {
  path: /^\/v1\/messages$/,
  prompt: openai.prompt,
  reply: ({ text, reasoning, finish }) => ({
    content: [...(reasoning ? [{ type: "thinking", thinking: reasoning }] : []), { type: "text", text }],
    stop_reason: { cut_off: "max_tokens", refused: "refusal" }[finish] ?? "end_turn",
    usage: {
      input_tokens: 60,
      cache_read_input_tokens: 40,
      output_tokens: 30,
      output_tokens_details: { thinking_tokens: 10 },
    },
  }),
  bodyIn: (line) => line.params,
  result({ custom_id }, outcome) {
    if (outcome.lost) return { custom_id, result: { type: "expired" } };
    if (!outcome.status) return { custom_id, result: { type: "succeeded", message: anthropic.reply(outcome) } };
    const type = { 400: "invalid_request_error", 429: "rate_limit_error" }[outcome.status] ?? "api_error";
    return { custom_id, result: { type: "errored", error: { type: "error", error: { type, message: "It failed." } } } };
  },
  job: ({ id, state, lines }, url) => ({
    id,
    processing_status: state === "running" ? "in_progress" : "ended",
    request_counts: { [state === "running" ? "processing" : "succeeded"]: lines.length },
    cancel_initiated_at: state === "cancelled" ? "2027-01-01T00:00:00Z" : null,
    results_url: state === "running" ? null : `${url}/results/${id}-out`,
  }),
};

const grpcError = ({ status }) => ({ code: { 400: 3, 429: 8 }[status] ?? 13, message: "It failed." });
const stateName = (state) => (state === "done" ? "SUCCEEDED" : state.toUpperCase());

const gemini = {
  path: /^\/v1beta\/models\/[^/]+:generateContent$/,
  prompt: (body) => body.contents.at(-1).parts[0].text,
  reply: ({ text, reasoning, finish }) => ({
    candidates: [
      {
        content: { parts: [...(reasoning ? [{ text: reasoning, thought: true }] : []), { text }] },
        finishReason: { cut_off: "MAX_TOKENS", refused: "SAFETY" }[finish] ?? "STOP",
      },
    ],
    usageMetadata: {
      promptTokenCount: 100,
      cachedContentTokenCount: 40,
      candidatesTokenCount: 20,
      thoughtsTokenCount: 10,
    },
  }),
  bodyIn: (line) => line.request,
  result: ({ key }, outcome) =>
    outcome.status || outcome.lost ? { key, error: grpcError(outcome) } : { key, response: gemini.reply(outcome) },
  job: ({ id, state, sent }) => ({
    name: `batches/${id}`,
    metadata: {
      displayName: sent.displayName,
      state: `BATCH_STATE_${stateName(state)}`,
      // An expired job gives nothing back.
      output: ["done", "cancelled"].includes(state) ? { responsesFile: `files/${id}-out` } : undefined,
    },
  }),
};

const vertex = {
  ...gemini,
  path: /^\/v1\/projects\/p\/locations\/global\/publishers\/google\/models\/[^/]+:generateContent$/,
  // Only the label comes back, not the line's own id.
  result: ({ request }, outcome) =>
    outcome.status || outcome.lost
      ? { request, response: {}, status: `Bad Request: ${JSON.stringify({ error: grpcError(outcome) })}` }
      : { request, response: gemini.reply(outcome), status: "" },
  job: ({ id, state, sent }) => ({
    ...sent,
    name: `projects/p/locations/global/batchPredictionJobs/${id}`,
    state: `JOB_STATE_${stateName(state)}`,
  }),
};

export const DIALECTS = { openai, anthropic, gemini, vertex };
