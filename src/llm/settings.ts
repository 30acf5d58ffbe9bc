import * as z from "zod";

export const address = z
  .string()
  .refine(
    (url) => /^https?:\/\/[^\s/]/.test(url) && URL.canParse(url),
    'expected an address such as "http://127.0.0.1:8000/v1".',
  )
  .refine(
    (url) => !/^[^/]*\/\/[^/]*@|\?/.test(url),
    'a key does not belong in the address. Name its variable in "api_key_env".',
  );

const perRow = z.strictObject({ column: z.string().describe("The column that holds each row's value.") });
const rate = z.number().min(0);

export const modelFields = z.strictObject({
  api: z
    .enum(["openai", "anthropic", "gemini", "vertex", "local"])
    .describe(
      "`openai` also serves vLLM, llama.cpp, Ollama and other compatible servers. `local` runs the model in this process.",
    ),
  name: z
    .string()
    .min(1)
    .describe("The model. For `local`: a GGUF file, `hf://OWNER/NAME/FILE.gguf`, or a SmolLM2 model's name or folder."),
  mode: z
    .enum(["online", "batch", "offline"])
    .default("online")
    .describe(
      "`batch` uses the provider's half-price jobs. `offline` writes request files, and reads the results that you put beside them.",
    ),
  base_url: z
    .union([address, z.array(address).min(1)])
    .optional()
    .describe("The server, or several that share the load."),
  server: z
    .array(z.coerce.string())
    .refine((words) => words.some((word) => word.includes("{port}")), 'expected a command that listens on "{port}".')
    .optional()
    .describe(
      "Instead, a command that starts an OpenAI-compatible server on `{port}`. Each process of the step starts and stops its own.",
    ),
  server_timeout: z.number().positive().optional().describe("Seconds that it may take to start. Default: 1800."),
  api_key_env: z
    .string()
    .regex(
      /^[A-Z_][A-Z\d_]*$/,
      "expected the name of an environment variable, such as MY_API_KEY, and not the key itself.",
    )
    .optional()
    .describe("The environment variable that holds the key."),
  temperature: z.number().min(0).optional().describe("Like the other sampling settings, it is sent only if set."),
  top_p: z.number().min(0).max(1).optional(),
  top_k: z.int().min(0).optional(),
  stop: z.array(z.string().min(1)).optional().describe("Texts that end a reply."),
  max_tokens: z
    .union([z.int().min(1), perRow])
    .optional()
    .describe("The most tokens of an answer. A thinking budget comes on top."),
  thinking_budget: z
    .union([z.int().min(0), perRow])
    .optional()
    .describe("The most tokens of thinking; 0 turns it off."),
  reasoning_effort: z
    .string()
    .optional()
    .describe("Such as `low` or `high`, for models that take a level and no budget."),
  seed: z
    .union([z.enum(["prompt", "row", "none"]), z.int().min(0), perRow])
    .default("prompt")
    .describe(
      "What a request's seed follows from. With `row`, rows that have the same prompt get different replies. `none` sends no seed.",
    ),
  extra_body: z
    .record(z.string(), z.unknown())
    .refine(({ stream }) => !stream, 'replies cannot be streamed. Leave out "stream".')
    .optional()
    .describe("More fields for each request, such as `chat_template_kwargs`."),
  concurrency: z
    .int()
    .min(1)
    .optional()
    .describe("The most requests at once, for each server. Default: 64, or 4 for `local`."),
  max_retries: z
    .int()
    .min(0)
    .default(3)
    .describe("How often a request is sent again after a server error, or after a job lost it."),
  timeout: z.number().positive().default(600).describe("Seconds to wait for one reply."),
  tokens_per_part: z
    .int()
    .min(1)
    .optional()
    .describe("The most estimated prompt tokens in one batch job or request file."),
  parts: z.enum(["together", "one_at_a_time"]).default("together").describe("How batch jobs are submitted."),
  price: z
    .strictObject({ input: rate, output: rate, cached_input: rate.optional() })
    .optional()
    .describe("US dollars for a million tokens online, where the built-in list lacks the model. Batch jobs cost half."),
  project: z.string().optional().describe("For Vertex. The default is `GOOGLE_CLOUD_PROJECT`."),
  location: z
    .string()
    .regex(/^[a-z\d-]+$/)
    .optional()
    .describe("For Vertex. The default is `GOOGLE_CLOUD_LOCATION`, or `global`."),
  bucket: z
    .string()
    .optional()
    .describe("For Vertex batch jobs: `gs://BUCKET/FOLDER`. The default is `GOOGLE_CLOUD_BUCKET`."),
  storage_url: address.optional().describe("For Vertex batch jobs: another Cloud Storage server."),
});

export const modelSettings = modelFields
  .refine(({ api, mode }) => api !== "local" || mode === "online", {
    path: ["mode"],
    message: "a local model has no batch jobs.",
  })
  .refine(({ api, base_url }) => api !== "local" || !base_url, {
    path: ["base_url"],
    message: 'for a server, use "api: openai".',
  })
  .refine(({ api, server, base_url, mode }) => !server || (api === "openai" && mode === "online" && !base_url), {
    path: ["server"],
    message: 'it goes with "api: openai", and with neither "base_url" nor "mode".',
  })
  .describe("The language model, and how to reach it.");

export type Model = z.infer<typeof modelSettings>;

/** The settings that shape every reply. The address, the mode and the pace do not. */
export function identityOf({
  api,
  name,
  temperature,
  top_p,
  top_k,
  stop,
  reasoning_effort,
  extra_body,
}: Model): object {
  return { api, name, temperature, top_p, top_k, stop, reasoning_effort, extra_body };
}
