/** The LLM methods of `perturb`: a journaled step, which asks for each of a row's frozen assignments. */
import { type LlmSettings, llmHooks, llmReads, llmWork } from "../../engine/llm-step.ts";
import { settingFile, valueOrFile } from "../../engine/setting-files.ts";
import type { JournaledStep, PlanContext } from "../../engine/step.ts";
import { tokenCounter, tokenizerHooks } from "../../engine/tokenizer-setting.ts";
import type { ChatRequest, Reply } from "../../llm/chat.ts";
import type { Model } from "../../llm/settings.ts";
import type { Row } from "../../sql/database.ts";
import { textIn } from "../../store/sides.ts";
import { DETAIL, REASON } from "../../store/table.ts";
import type { Assignment } from "../../text/perturb/assignments.ts";
import { catalogueWith, type Operation, operationList } from "../../text/perturb/catalogue.ts";
import { applyEdits, DIMENSIONS } from "../../text/perturb/edits.ts";
import { sum } from "../../util/collections.ts";
import { planAssignments } from "./perturb-plan.ts";
import { perturbMessages, REPLY_SCHEMA, readRewrite } from "./perturb-prompt.ts";
import { chosenOperations, type PerturbSettings, perturbColumns, placeBelow } from "./perturb-settings.ts";

export type LlmPerturbSettings = PerturbSettings & LlmSettings;

/** Room for the edits, the JSON around the text, and the counts. */
const SLACK_SHARE = 0.15;
const SLACK_TOKENS = 384;

/** More than real tokenizers make of prose: English takes about four characters a token, a rare script one a byte. */
function generousTokens(text: string): number {
  const ascii = text.replace(/\P{ASCII}/gu, "").length;
  return ascii / 3 + Buffer.byteLength(text) - ascii;
}

/** A limit that the model's settings give for answers holds as it is. One for thinking is a cap. */
function budgetsFor(tokens: number, model: Model): Pick<ChatRequest, "maxTokens" | "thinkingBudget"> {
  const rounded = (count: number): number => 64 * Math.ceil(count / 64);
  return {
    maxTokens: model.max_tokens === undefined ? rounded(tokens * (1 + SLACK_SHARE) + SLACK_TOKENS) : undefined,
    thinkingBudget:
      typeof model.thinking_budget === "number" ? Math.min(model.thinking_budget, rounded(tokens)) : undefined,
  };
}

function catalogueOf({ settings, baseDir }: PlanContext<PerturbSettings>): Map<string, Operation> {
  const all = catalogueWith(valueOrFile(baseDir, settings.catalogue ?? [], operationList, ["catalogue"]));
  return new Map(chosenOperations(settings, [...all.keys()]).map((id) => [id, all.get(id)!]));
}

type LlmParts = Pick<
  JournaledStep<LlmPerturbSettings, ChatRequest, Reply>,
  "shape" | "isPaid" | "fetch" | "files" | "columns" | "prepare" | "start"
>;

export const llmParts: LlmParts = {
  shape: "journaled",
  ...llmHooks,
  async fetch(context) {
    await llmHooks.fetch(context);
    await tokenizerHooks.fetch(context);
  },
  files(context) {
    const { catalogue } = context.settings;
    const own = typeof catalogue === "string" ? [settingFile(context.baseDir, catalogue, ["catalogue"])] : [];
    return [...own, ...llmHooks.files(context), ...tokenizerHooks.files(context)];
  },
  columns(context) {
    catalogueOf(context);
    const columns = perturbColumns(context);
    return { ...columns, reads: [...columns.reads, ...llmReads(context)] };
  },
  prepare: async (context) => (await planAssignments(context, [...catalogueOf(context).keys()])).freeze(),
  async start(context) {
    const { settings, count, note } = context;
    const catalogue = catalogueOf(context);
    const plan = await planAssignments(context, [...catalogue.keys()]);
    const measure = settings.tokenizer ? await tokenCounter(context) : generousTokens;
    const operationsOf = ({ operations }: Assignment): Operation[] => operations.map((id) => catalogue.get(id)!);

    const childOf = (row: Row, assignment: Assignment, reply: Reply, request: ChatRequest): Row => {
      const { operations, severity } = assignment;
      const dimensions = DIMENSIONS.filter((name) =>
        operationsOf(assignment).some((each) => each.dimensions.includes(name)),
      );
      const asked = { ...placeBelow(row, context), operations, dimensions, severity, edit_count: operations.length };
      const rewrite = readRewrite(reply, request);
      if ("fault" in rewrite) {
        if (rewrite.fault.reason === "cut_off" && reply.usage?.reasoning && request.thinkingBudget === undefined)
          note('Some replies ran out of room after thinking. Give the model a "thinking_budget".');
        return { ...asked, text: reply.text, [REASON]: rewrite.fault.reason, [DETAIL]: rewrite.fault.detail };
      }
      const source = textIn(row, "text");
      if (sum(rewrite.changes.map(({ start, end }) => end - start)) > source.length / 2) {
        count("mostly_rewritten");
        note("Some children keep less than half of their parent. Score their meaning, and select by it in compose.");
      }
      const operation = operations.length === 1 ? operations[0]! : null;
      const edits = rewrite.changes.map((change) => ({ ...change, operation }));
      return { ...asked, ...applyEdits(source, edits), reported_edits: rewrite.reported };
    };

    const work = await llmWork(context, {
      async requests(row) {
        const text = textIn(row, "text");
        const assignments = plan.of(row.id as string);
        if (text.trim() === "") return { reason: "empty" };
        if (assignments.length === 0) return { reason: "not_in_pilot" };
        const budgets = budgetsFor(await measure(text), settings.model);
        return assignments.map((assignment, sample) => ({
          messages: perturbMessages(text, operationsOf(assignment), assignment.severity),
          schema: REPLY_SCHEMA,
          sample,
          ...budgets,
        }));
      },
      verdict: (row, replies, requests) => ({
        children: plan.of(row.id as string).map((each, index) => childOf(row, each, replies[index]!, requests[index]!)),
      }),
      isFailure: (reply, request) => "fault" in readRewrite(reply, request),
    });
    return {
      ...work,
      async compute(backlog) {
        await plan.freeze();
        return work.compute(backlog);
      },
    };
  },
};
