/** Runs a GGUF model in this process, through node-llama-cpp. */
import type { ChatHistoryItem, GbnfJsonObjectSchema, LlamaChat, LlamaContext, LlamaGrammar } from "node-llama-cpp";
import manifest from "../../package.json" with { type: "json" };
import { errorCode, messageOf, UserError } from "../util/errors.ts";
import {
  type ChatBacklog,
  type ChatTask,
  eachTask,
  failedReply,
  type JsonSchema,
  type Message,
  outputLimit,
  type Reply,
  seedOf,
} from "./chat.ts";
import { BOUNDS, mapSchema, narrowed, perSchema } from "./protocols/schemas.ts";
import type { Model } from "./settings.ts";

const DEFAULT_CONCURRENCY = 4;
const DEFAULT_MAX_TOKENS = 2048;
/** Room for what a chat template adds. */
const MARGIN_TOKENS = 16;

async function library(): Promise<typeof import("node-llama-cpp")> {
  try {
    return await import("node-llama-cpp");
  } catch (error) {
    if (errorCode(error) !== "ERR_MODULE_NOT_FOUND") throw error;
    throw new UserError(
      `"api: local" needs one more package. Install it beside corpusmith: npm install node-llama-cpp@${manifest.peerDependencies["node-llama-cpp"]}`,
    );
  }
}

function historyOf(messages: Message[]): ChatHistoryItem[] {
  const turns = messages.map(
    ({ role, content }): ChatHistoryItem =>
      role === "assistant" ? { type: "model", response: [content] } : { type: role, text: content },
  );
  return turns.at(-1)?.type === "model" ? turns : [...turns, { type: "model", response: [] }];
}

function grammarSchema(schema: JsonSchema): GbnfJsonObjectSchema {
  const convert = ({ anyOf, ...each }: JsonSchema): JsonSchema => {
    if (anyOf) return { oneOf: anyOf };
    // The grammar has no bounds for numbers, but a small range can be listed.
    const span = (each.maximum as number) - (each.minimum as number);
    if (each.type === "integer" && span <= 100)
      return { enum: Array.from({ length: span + 1 }, (_, index) => (each.minimum as number) + index) };
    return each.enum ? { enum: each.enum } : each;
  };
  return mapSchema(narrowed(schema, [...BOUNDS, "minLength", "maxLength"]), convert) as GbnfJsonObjectSchema;
}

/**
 * The library samples the sequences of a batch on several threads at once, while llama.cpp reorders its logits on the
 * first read. In that race two replies swap a token, with no error. There is no public way to take turns.
 */
function sampleInTurn(context: LlamaContext): void {
  const native = (context as unknown as { _ctx: { sampleToken(...given: unknown[]): Promise<unknown> } })._ctx;
  const sample = native.sampleToken.bind(native);
  let last: Promise<unknown> = Promise.resolve();
  const value = (...given: unknown[]): Promise<unknown> => {
    const next = (): Promise<unknown> => sample(...given);
    last = last.then(next, next);
    return last;
  };
  Object.defineProperty(native, "sampleToken", { value });
}

export async function runLocally(model: Model, file: string, backlog: ChatBacklog, threads: number): Promise<string> {
  const { getLlama, LlamaChat, LlamaLogLevel, resolveChatWrapper } = await library();
  // Left alone, it may download llama.cpp's source and compile it.
  const llama = await getLlama({
    build: "never",
    skipDownload: true,
    maxThreads: threads,
    logLevel: LlamaLogLevel.error,
    progressLogs: false,
  });
  try {
    const loaded = await llama.loadModel({ modelPath: file }).catch((error: unknown) => {
      throw new UserError(`${file} cannot be loaded as a GGUF model: ${messageOf(error)}`);
    });
    const chatWrapper = resolveChatWrapper(loaded);
    const promptTokens = ({ request }: ChatTask): number =>
      chatWrapper
        .generateContextState({ chatHistory: historyOf(request.messages) })
        .contextText.tokenize(loaded.tokenizer).length;
    let needed = 0;
    for await (const task of eachTask(backlog))
      needed = Math.max(needed, promptTokens(task) + outputLimit(task.request, DEFAULT_MAX_TOKENS)!);
    const contextSize = Math.min(loaded.trainContextSize, needed + MARGIN_TOKENS);
    const sequences = Math.min(backlog.size, model.concurrency ?? DEFAULT_CONCURRENCY);
    const context = await loaded.createContext({ contextSize, sequences, threads }).catch((error: unknown) => {
      throw new UserError(
        `${sequences} requests of ${contextSize} tokens do not fit in memory. Lower "concurrency" or "max_tokens". ${messageOf(error)}`,
      );
    });
    sampleInTurn(context);
    const grammarOf = perSchema(
      (schema): Promise<LlamaGrammar> => llama.createGrammarForJsonSchema(grammarSchema(schema)),
    );

    const answer = async (chat: LlamaChat, task: ChatTask): Promise<Reply> => {
      const { messages, schema, thinkingBudget } = task.request;
      const input = promptTokens(task);
      // A full context would be shifted, which drops part of the prompt without a word.
      const room = contextSize - MARGIN_TOKENS - input;
      if (room <= 0) return failedReply(`The prompt has ${input} tokens, and the model takes ${contextSize}.`);
      let output = 0;
      const { response, fullResponse, metadata } = await chat.generateResponse(historyOf(messages), {
        maxTokens: Math.min(room, outputLimit(task.request, DEFAULT_MAX_TOKENS)!),
        // The defaults of llama.cpp's server.
        temperature: model.temperature ?? 0.8,
        topP: model.top_p ?? 0.95,
        topK: model.top_k ?? 40,
        repeatPenalty: false,
        seed: seedOf(task),
        customStopTriggers: model.stop,
        budgets: { thoughtTokens: thinkingBudget },
        grammar: schema && (await grammarOf(schema)),
        onResponseChunk: ({ tokens }) => {
          output += tokens.length;
        },
      });
      const thoughts = fullResponse.map((part) =>
        typeof part !== "string" && part.segmentType === "thought" ? part.text : "",
      );
      return {
        text: response,
        reasoning: thoughts.join("").trim() || undefined,
        fault:
          metadata.stopReason === "maxTokens"
            ? { reason: "cut_off", detail: 'The reply ended with "length".' }
            : undefined,
        usage: { input, output },
      };
    };
    const tasks = eachTask(backlog);
    const lane = async (): Promise<void> => {
      const chat = new LlamaChat({ contextSequence: context.getSequence(), chatWrapper });
      for await (const task of tasks) await backlog.record(task, await answer(chat, task));
    };
    for (const ended of await Promise.allSettled(Array.from({ length: sequences }, lane)))
      if (ended.status === "rejected") throw ended.reason;
    return llama.gpu || "cpu";
  } finally {
    await llama.dispose();
  }
}
