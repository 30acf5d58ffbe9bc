/** Joins the LLM client to the journal, for any step that asks a model about each row. */
import * as z from "zod";
import { Budget } from "../llm/budget.ts";
import { type ChatBacklog, type ChatRequest, estimatedTokens, type JsonSchema, type Reply } from "../llm/chat.ts";
import { readJobs } from "../llm/jobs.ts";
import { pricerFor } from "../llm/prices.ts";
import { perSchema } from "../llm/protocols/schemas.ts";
import { identityOf, type Model, modelSettings } from "../llm/settings.ts";
import type { Row } from "../sql/database.ts";
import { journalKey } from "../store/journal.ts";
import { columnNamed } from "../store/record.ts";
import { sum } from "../util/collections.ts";
import { SettingError, UserError } from "../util/errors.ts";
import { sha256OfJson } from "../util/files.ts";
import { requireColumn } from "./columns.ts";
import { estimate } from "./llm-estimate.ts";
import { fetchModel, localModel, modelFiles } from "./llm-model-file.ts";
import { rejectMissing } from "./row-template.ts";
import type { CostlyWork, JournaledContext, StepContext, Stop, Verdict } from "./step.ts";
import { validityOf } from "./validity.ts";

/** Spread into a step's settings. */
export const llmSettings = {
  model: modelSettings,
  max_cost: z
    .number()
    .min(0)
    .optional()
    .describe("In US dollars, the most that this step's replies may cost, those of earlier runs included."),
};
export type LlmSettings = { model: Model; max_cost?: number };

/** Spread into a step's definition. */
export const llmHooks = {
  isPaid: true,
  fetch: fetchModel,
  files: modelFiles,
  needsOneProcess: ({ model, max_cost }: LlmSettings): boolean => model.mode !== "online" || max_cost !== undefined,
  usesGpu: async ({ model }: LlmSettings): Promise<boolean> => model.api === "local" || model.server !== undefined,
};

/** The step's own part. A request's limits and seed come from the model's settings, unless it has its own. */
export interface Asking {
  /** It may throw `MissingValue`, which rejects the row. */
  requests(row: Row): ChatRequest[] | Verdict | Promise<ChatRequest[] | Verdict>;
  verdict(row: Row, replies: Reply[], requests: ChatRequest[]): Verdict | undefined;
  /** Whether `--retry-failed` asks again. */
  isFailure(reply: Reply, request: ChatRequest): boolean;
}

const PER_ROW = { maxTokens: "max_tokens", thinkingBudget: "thinking_budget", seed: "seed" } as const;

/** The columns that `llmWork` reads, beside the step's own. */
export function llmReads({ settings: { model }, input }: StepContext<LlmSettings>): string[] {
  const named = Object.values(PER_ROW).flatMap((key) => {
    const setting = model[key];
    return typeof setting === "object" ? [requireColumn(input, setting.column, ["model", key, "column"]).name] : [];
  });
  return ["id", ...named, ...validityOf(input).reads];
}

function withModelSettings({
  settings: { model },
  input,
}: StepContext<LlmSettings>): (request: ChatRequest, row: Row) => ChatRequest {
  const [maxTokens, thinkingBudget, seed] = Object.values(PER_ROW).map((key): ((row: Row) => number | undefined) => {
    const setting = model[key];
    if (setting === "row") return (row) => Number.parseInt(journalKey(row.id as string).slice(0, 7), 16);
    if (typeof setting !== "object") return () => (typeof setting === "number" ? setting : undefined);
    const { name } = columnNamed(input, setting.column)!;
    return (row) => {
      if (row[name] === null) return undefined;
      if (/^\d+$/.test(String(row[name]))) return Number(row[name]);
      throw new SettingError(["model", key, "column"], `row ${row.id} has no whole number in "${name}".`);
    };
  });
  return (request, row) => ({
    messages: request.messages,
    schema: request.schema,
    sample: request.sample,
    maxTokens: request.maxTokens ?? maxTokens!(row),
    thinkingBudget: request.thinkingBudget ?? thinkingBudget!(row),
    seed: request.seed ?? seed!(row),
  });
}

export async function llmWork(
  context: JournaledContext<LlmSettings>,
  asking: Asking,
): Promise<CostlyWork<ChatRequest, Reply>> {
  const {
    settings: { model, max_cost },
    input,
    count,
  } = context;
  const local = model.api === "local" ? await localModel(context) : undefined;
  const identity = { ...identityOf(model), ...(local && { name: local.digest }) };
  const journal = `replies-${sha256OfJson([model.api, local?.digest ?? model.name]).slice(0, 16)}`;
  const price = await pricerFor(model);
  const othersJobs = readJobs(context.workDir).filter((job) => job.step !== context.name && !job.isCollected);
  const cap = Math.min(
    max_cost ?? Infinity,
    (context.allowance ?? Infinity) - sum(othersJobs.map(({ reserved }) => reserved)),
  );
  const unpriced = `the price of "${model.name}" is not known. Give it as price: { input: X, output: Y }, in dollars for a million tokens.`;
  if (!price && cap < Infinity) throw new SettingError(["model"], `max_cost cannot be kept, since ${unpriced}`);
  const cost = ({ usage, isBatch }: Reply): number => (usage && price ? price(usage, isBatch) : 0);
  const complete = withModelSettings(context);
  const validity = validityOf(input);
  const prefix = JSON.stringify(identity);
  const digestOf = perSchema((schema: JsonSchema) => sha256OfJson(schema));
  const tokens = { input_tokens: 0, output_tokens: 0, cached_tokens: 0, reasoning_tokens: 0 };

  const compute = async (backlog: ChatBacklog): Promise<Stop | undefined> => {
    if (local) {
      const { runLocally } = await import("../llm/local.ts");
      if (backlog.size > 0)
        context.finding("device", await runLocally(model, await local.path(), backlog, context.threads));
      return undefined;
    }
    const { sendBacklog } = await import("../llm/send.ts");
    const budget = price && cap < Infinity ? new Budget(cap, backlog, price) : undefined;
    if (context.role && readJobs(context.workDir).some((job) => job.journal === journal && !job.isCollected)) {
      throw new UserError('its model has batch jobs that are still open. Collect them first, with "mode: batch".');
    }
    const send = (reached: Model): Promise<Stop | undefined> =>
      sendBacklog({ ...context, journal, model: reached, backlog, budget, cost });
    if (!model.server) return send(model);
    if (backlog.size === 0) return undefined;
    const { withOwnServer } = await import("../llm/own-server.ts");
    context.say("starting the server");
    return withOwnServer(model, context.baseDir, context.signal, (base_url) => send({ ...model, base_url }));
  };
  return {
    journal,
    async requests(row) {
      if (validity.isInvalid(row))
        return { reason: "invalid", detail: `"${validity.name}" is false, so it was not sent.` };
      try {
        const asked = await asking.requests(row);
        return Array.isArray(asked) ? asked.map((request) => complete(request, row)) : asked;
      } catch (error) {
        return rejectMissing(error);
      }
    },
    content({ messages, schema, sample = 0, maxTokens, thinkingBudget, seed }) {
      let content = `${prefix}${sample},${maxTokens},${thinkingBudget},${seed},${schema && digestOf(schema)}`;
      for (const message of messages) content += `\n${message.role} ${message.content.length} ${message.content}`;
      return content;
    },
    compute,
    verdict(row, replies, requests) {
      // Ollama drops the start of a prompt that is longer than its context, and says nothing.
      const [used, sent] = [replies[0]?.usage?.input, requests[0] ? estimatedTokens(requests[0]) : 0];
      if (used && used >= 2000 && sent > 2 * used) count("prompts_perhaps_truncated");
      return asking.verdict(row, replies, requests);
    },
    isFailure: asking.isFailure,
    cost,
    tally({ usage }) {
      tokens.input_tokens += usage?.input ?? 0;
      tokens.output_tokens += usage?.output ?? 0;
      tokens.cached_tokens += usage?.cached ?? 0;
      tokens.reasoning_tokens += usage?.reasoning ?? 0;
    },
    estimate: (backlog) => estimate(backlog, model, price),
    async finish(outcome) {
      for (const [name, total] of Object.entries(tokens)) count(name, total);
      if (!price && !model.base_url) context.note(`The cost is left out, since ${unpriced}`);
      return outcome;
    },
  };
}
