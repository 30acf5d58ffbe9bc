/** What a dry run shows of the requests that a step would send. */
import { type ChatBacklog, eachTask, estimatedTokens, outputLimit } from "../llm/chat.ts";
import type { Pricer } from "../llm/prices.ts";
import type { Model } from "../llm/settings.ts";
import type { Estimate } from "./step.ts";

const SHOWN_PROMPTS = 3;

export async function estimate(backlog: ChatBacklog, { mode }: Model, price?: Pricer): Promise<Estimate> {
  const total = { input: 0, output: 0, inputCost: 0, maxCost: 0 };
  const prompts: string[] = [];
  for await (const { request } of eachTask(backlog)) {
    const [input, output] = [estimatedTokens(request), outputLimit(request) ?? Number.NaN];
    total.input += input;
    total.output += output;
    total.inputCost += price?.({ input, output: 0 }, mode !== "online") ?? Number.NaN;
    total.maxCost += price?.({ input, output }, mode !== "online") ?? Number.NaN;
    if (prompts.length < SHOWN_PROMPTS && !request.sample)
      prompts.push(request.messages.map(({ role, content }) => `[${role}] ${content}`).join("\n"));
  }
  const known = (value: number): number | undefined => (Number.isNaN(value) ? undefined : value);
  return {
    requests: backlog.size,
    input_tokens: total.input,
    max_output_tokens: known(total.output),
    input_cost: known(total.inputCost),
    max_cost: known(total.maxCost),
    prompts,
  };
}
