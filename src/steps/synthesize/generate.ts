import { llmHooks, llmReads, llmWork } from "../../engine/llm-step.ts";
import { inSetting, settingFile, valueOrFile } from "../../engine/setting-files.ts";
import { defineJournaledStep, type PlanContext } from "../../engine/step.ts";
import type { ChatRequest, Message, Reply } from "../../llm/chat.ts";
import { extractionSettings, patternReader } from "../../llm/extraction.ts";
import { jsonReader } from "../../llm/json-reply.ts";
import { gaveNothing, type ReplyReader } from "../../llm/reading.ts";
import { GeneratedRows } from "./generate-rows.ts";
import { type GenerateSettings, generateSettings, jsonSchemaSetting } from "./generate-settings.ts";
import { needingField } from "./generated-pair.ts";
import { buildPrompt, promptFiles } from "./prompt.ts";

function plainReader({
  settings: { extract, schema, list, output },
  baseDir,
}: PlanContext<GenerateSettings>): ReplyReader {
  if (extract) return patternReader(valueOrFile(baseDir, extract, extractionSettings, ["extract"]));
  if (schema) {
    const given = valueOrFile(baseDir, schema, jsonSchemaSetting, ["schema"]);
    return inSetting(["schema"], () => jsonReader(given, list));
  }
  return {
    columns: output ? [{ name: output, type: "VARCHAR" }] : [],
    isList: false,
    read: (text) => [{ values: output ? { [output]: text.trim() } : {} }],
  };
}

function readerOf(context: PlanContext<GenerateSettings>): ReplyReader {
  const field = context.settings.pair?.field;
  return field ? needingField(plainReader(context), field) : plainReader(context);
}

export const generate = defineJournaledStep<GenerateSettings, ChatRequest, Reply>({
  uses: "generate",
  summary: "Sends a prompt for each row to a language model, and reads the reply into columns or children.",
  description: `[Synthetic data](synthetic.md) is the guide, and [Language model providers](providers.md) covers \`model\`.

Adds what it extracts, and \`prompt\`, \`reply\` and \`reasoning\`; with several turns \`prompt_turns\`, and with several replies
\`sample_index\`. These replace an earlier round's. If one of those names is yours, the step's has its name in front: \`<step>_prompt\`.

Rejects: \`cut_off\`, \`refused\`, \`unparseable\` and \`request_failed\`, each with the raw \`reply\`. Rows are not sent if \`is_valid\` is
false (\`invalid\`), or if the prompt needs a value that is null (\`missing_value\`).`,
  version: 2,
  shape: "journaled",
  settings: generateSettings,
  ...llmHooks,
  files(context) {
    const named = (["extract", "schema"] as const).flatMap((key) => {
      const value = context.settings[key];
      return typeof value === "string" ? [settingFile(context.baseDir, value, [key])] : [];
    });
    return [...promptFiles(context), ...named, ...llmHooks.files(context)];
  },
  columns(context) {
    const prompt = buildPrompt(context);
    const { columns } = new GeneratedRows(context, readerOf(context), prompt.hasTurns);
    return { ...columns, reads: [...columns.reads, ...prompt.reads, ...llmReads(context)] };
  },
  start(context) {
    const prompt = buildPrompt(context);
    const reader = readerOf(context);
    const rows = new GeneratedRows(context, reader, prompt.hasTurns);
    const samples = Array.from({ length: context.settings.n }, (_, sample) => sample);
    const requestsOf = (messages: Message[]): ChatRequest[] =>
      samples.map((sample) => ({ messages, schema: reader.schema, sample }));
    return llmWork(context, {
      requests(row) {
        rows.pair?.check(row);
        const messages = prompt.messages(row);
        return Array.isArray(messages) ? requestsOf(messages) : messages.then(requestsOf);
      },
      verdict: (row, replies, requests) => rows.verdict(row, replies, requests),
      isFailure: (reply) => gaveNothing(reader, reply),
    });
  },
});
