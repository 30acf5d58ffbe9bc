import { stringify } from "lossless-json";
import * as z from "zod";
import { requireColumn, requireText } from "../../engine/columns.ts";
import { type Asking, llmHooks, llmReads, llmSettings, llmWork } from "../../engine/llm-step.ts";
import { rowTemplate } from "../../engine/row-template.ts";
import { defineJournaledStep, type RowColumns, type StepContext, type Verdict } from "../../engine/step.ts";
import type { ChatRequest, Reply } from "../../llm/chat.ts";
import { pairRater, type Rater, scaleRater } from "../../llm/rating.ts";
import { gaveNothing, readReply } from "../../llm/reading.ts";
import type { Row } from "../../sql/database.ts";
import { columnNamed } from "../../store/record.ts";
import { MissingValue } from "../../text/template.ts";

export const settings = z
  .strictObject({
    rubric: z
      .string()
      .min(1)
      .default("It is correct, relevant, complete and clear.")
      .describe("What makes a row good."),
    template: z
      .string()
      .min(1)
      .optional()
      .describe(
        "What the model sees of a row; with `compare`, the task that the answers are to. The default is `question` and `answer`, or the text.",
      ),
    scale: z
      .tuple([z.int(), z.int()])
      .refine(([lowest, highest]) => lowest < highest, "expected [lowest, highest].")
      .default([1, 5])
      .describe("The lowest and highest rating. `[0, 1]` is fail or pass."),
    min_score: z.number().optional().describe("Rejects rows rated lower, as `low_score`."),
    compare: z
      .tuple([z.string(), z.string()])
      .optional()
      .describe("Instead of rating: two columns with answers to compare."),
    ...llmSettings,
  })
  .refine(({ compare, min_score }) => !compare || min_score === undefined, {
    path: ["min_score"],
    message: 'it is not used with "compare".',
  });
type Context = StepContext<z.infer<typeof settings>>;

type Judging = Omit<Asking, "verdict" | "isFailure"> & {
  rater: Rater;
  columns: RowColumns;
  /** `ratings` has the values of each reply. */
  decide(row: Row, ratings: Row[]): Verdict;
};

/** An answer may be a chat, or any other list or struct. */
function answerIn(row: Row, name: string): string {
  if (row[name] === null) throw new MissingValue(`"${name}" has no value.`);
  return typeof row[name] === "object" ? stringify(row[name])! : String(row[name]);
}

function shownTemplate({ settings, input }: Context): string {
  if (settings.template) return settings.template;
  const named = (name: string): string | undefined => columnNamed(input, name)?.name;
  const [asked, answer] = [named("question") ?? named("instruction"), named("answer")];
  if (settings.compare) return `{{ ${asked ?? named("prompt") ?? requireText(input)[0]} }}`;
  const shown = asked && answer ? [asked, answer] : requireText(input);
  return shown.map((name) => `${shown.length > 1 ? `${name}: ` : ""}{{ ${name} }}`).join("\n");
}

function judging(context: Context): Judging {
  const { settings, input, name: step } = context;
  const shown = rowTemplate(shownTemplate(context), input, ["template"]);
  const why = { name: `${step}_reason`, type: "VARCHAR" };
  const explains = [{ name: `${step}_reply`, type: "VARCHAR" }];
  const reads = [...shown.reads, ...llmReads(context)];
  if (!settings.compare) {
    const rater = scaleRater(settings.rubric, settings.scale);
    const scored = { name: `score_${step}`, type: "DOUBLE" };
    return {
      rater,
      columns: { reads, adds: [scored, why], explains, isBulky: true },
      requests: (row) => [rater.request({ material: shown.render(row) })],
      decide: (_, [rating]) => ({
        reason: (rating!.score as number) < (settings.min_score ?? -Infinity) ? "low_score" : undefined,
        set: { [scored.name]: rating!.score, [why.name]: rating!.reason },
      }),
    };
  }
  const rater = pairRater(settings.rubric);
  const names = settings.compare.map((name, index) => requireColumn(input, name, ["compare", index]).name);
  const adds = ["winner", "chosen", "rejected"].map((name) => ({ name, type: "VARCHAR" }));
  return {
    rater,
    columns: { reads: [...reads, ...names], adds: [...adds, why], explains, isBulky: true },
    requests(row) {
      const [first, second] = names.map((name) => answerIn(row, name)) as [string, string];
      if (first.trim() === second.trim()) return { reason: "tie", detail: "The answers are the same." };
      const task = shown.render(row);
      return [
        rater.request({ task, answer_A: first, answer_B: second }),
        rater.request({ task, answer_A: second, answer_B: first }),
      ];
    },
    decide(row, [forward, backward]) {
      const set: Row = { [why.name]: forward!.reason };
      const votes = [["A", "B"].indexOf(forward!.winner as string), ["B", "A"].indexOf(backward!.winner as string)];
      if (votes[0] !== votes[1])
        return { reason: "inconsistent", detail: "The verdict changed with the order of the answers.", set };
      if (votes[0] === -1) return { reason: "tie", set };
      const [winner, loser] = votes[0] === 0 ? names : names.toReversed();
      return { set: { ...set, winner, chosen: answerIn(row, winner!), rejected: answerIn(row, loser!) } };
    },
  };
}

export const judge = defineJournaledStep<z.infer<typeof settings>, ChatRequest, Reply>({
  uses: "judge",
  summary: "Has a language model rate each row by a rubric, or choose the better of two answers.",
  description: `A rating adds \`score_<step>\` and \`<step>_reason\`.

With \`compare\`, the two answers are shown in both orders, since models favour a position. If both verdicts agree, it adds \`winner\` (the
column's name), \`chosen\`, \`rejected\` and \`<step>_reason\`. Otherwise the row is rejected as \`inconsistent\`, or as a \`tie\`.

Failed replies are rejects as in \`generate\`, with the raw \`<step>_reply\`.`,
  version: 2,
  shape: "journaled",
  settings,
  ...llmHooks,
  columns: (context) => judging(context).columns,
  start(context) {
    const { rater, requests, decide } = judging(context);
    return llmWork(context, {
      requests,
      verdict(row, replies) {
        const ratings: Row[] = [];
        for (const reply of replies) {
          const item = readReply(rater.reader, reply)[0]!;
          if ("fault" in item) return { ...item.fault, set: { [`${context.name}_reply`]: reply.text } };
          ratings.push(item.values);
        }
        return decide(row, ratings);
      },
      isFailure: (reply) => gaveNothing(rater.reader, reply),
    });
  },
});
