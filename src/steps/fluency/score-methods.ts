/** Every scoring method as costly work over candidates, for any step that has texts to score. */

import { type LlmSettings, llmHooks, llmWork } from "../../engine/llm-step.ts";
import { inSetting } from "../../engine/setting-files.ts";
import type {
  Backlog,
  CostlyWork,
  FetchContext,
  JournaledContext,
  PlanContext,
  Task,
  Verdict,
} from "../../engine/step.ts";
import { resolvePath } from "../../formats/paths.ts";
import { scaleRater } from "../../llm/rating.ts";
import { gaveNothing, readReply } from "../../llm/reading.ts";
import { type Candidate, isUnscored, type Scored, type TextScorer } from "../../nn/inference/text-scorer.ts";
import type { Row } from "../../sql/database.ts";
import { chrf } from "../../text/chrf.ts";
import { Template } from "../../text/template.ts";
import { sum } from "../../util/collections.ts";
import { SettingError } from "../../util/errors.ts";
import { isFile, sha256OfJson } from "../../util/files.ts";
import type { Ticket } from "../../util/tasks.ts";
import { scoreByCommand } from "./score-command.ts";
import { openScorer, scorerIdentity, scoringModelHooks } from "./score-models.ts";
import type { Method, MethodSettings } from "./score-settings.ts";

export const NEEDS_REFERENCE: Method[] = ["gptscore", "bertscore", "chrf", "embedding"];

/** Enough text to fill several batches, and little enough that a killed run loses little. */
const CHARACTERS_AT_ONCE = 24_000;
const GPTSCORE_PROMPT =
  "Here is a text.\n\n{{ reference }}\n\nHere is the same text in fluent, grammatical and natural language.\n\n";
const FLUENCY_RUBRIC = `Rate fluency alone: grammar, word choice, and how smoothly each sentence leads to the next. Leave aside truth, topic and length.
First read the whole text. Then note each place where a reader would stumble, and weigh those against the text's length.
5: It reads like a careful native writer's work.
4: It has a slip or an awkward phrase, which does not slow the reader.
3: It has errors or awkwardness that make the reader go back.
2: It is often hard to follow.
1: It can barely be understood.`;

/** The step's own part. */
export interface Scoring {
  /** A row's texts to score, or its verdict where it has none. */
  candidates(row: Row): Candidate[] | Verdict;
  verdict(row: Row, scores: Scored[]): Verdict | undefined;
}

type Context = JournaledContext<MethodSettings>;

function commandFiles({ settings: { command = [] }, baseDir }: PlanContext<MethodSettings>): string[] {
  return command.map((word) => resolvePath(baseDir, word)).filter(isFile);
}

/** Spread into a step's definition. */
export const methodHooks = {
  needsOneProcess: (settings: MethodSettings): boolean =>
    settings.method === "judge" && llmHooks.needsOneProcess(settings as LlmSettings),
  usesGpu: (settings: MethodSettings): Promise<boolean> =>
    settings.method === "judge" ? llmHooks.usesGpu(settings as LlmSettings) : scoringModelHooks.usesGpu(settings),
  fetch: (context: PlanContext<MethodSettings> & FetchContext): Promise<void> =>
    context.settings.method === "judge"
      ? llmHooks.fetch(context as typeof context & PlanContext<LlmSettings>)
      : scoringModelHooks.fetch(context),
  files: (context: PlanContext<MethodSettings>): string[] =>
    context.settings.method === "judge"
      ? llmHooks.files(context as PlanContext<LlmSettings>)
      : [...scoringModelHooks.files(context), ...commandFiles(context)],
};

function judgeWork(context: Context, { candidates, verdict }: Scoring): Promise<CostlyWork<unknown, unknown>> {
  const { rubric = FLUENCY_RUBRIC, samples = 1 } = context.settings;
  const { reader, request } = scaleRater(rubric, [1, 5]);
  return llmWork(context as JournaledContext<LlmSettings>, {
    requests(row) {
      const asked = candidates(row);
      if (!Array.isArray(asked)) return asked;
      return asked.flatMap(({ text, reference }) =>
        Array.from({ length: samples }, (_, sample) => ({
          ...request({ ...(reference && { reference }), text }),
          sample,
        })),
      );
    },
    verdict(row, replies) {
      const items = replies.map((reply) => readReply(reader, reply)[0]!);
      const scores = Array.from({ length: items.length / samples }, (_, index): Scored => {
        const own = items.slice(index * samples, (index + 1) * samples);
        const ratings = own.flatMap((item) => ("values" in item ? [item.values.score as number] : []));
        return own.every((item) => "fault" in item) ? own[0]!.fault : { score: sum(ratings) / ratings.length };
      });
      return verdict(row, scores);
    },
    isFailure: (reply) => gaveNothing(reader, reply),
  });
}

async function computeWith(scorer: TextScorer, backlog: Backlog<Candidate, Scored>): Promise<void> {
  let [held, characters]: [Task<Candidate>[], number] = [[], 0];
  const flush = async (): Promise<void> => {
    const scores = await scorer.score(held.map(({ request }) => request));
    const finite = (result: Scored): Scored =>
      isUnscored(result) || Number.isFinite(result.score)
        ? result
        : { reason: "score_failed", detail: "The score is not a number." };
    await Promise.all(held.map((task, index) => backlog.record(task, finite(scores[index]!))));
    [held, characters] = [[], 0];
  };
  try {
    for await (const batch of backlog.tasks()) {
      for (const task of batch) {
        held.push(task);
        characters += task.request.text.length;
        if (characters >= CHARACTERS_AT_ONCE) await flush();
      }
    }
    await flush();
  } finally {
    await scorer.close();
  }
}

async function computeByCommand(
  { settings, baseDir, progress }: Context,
  backlog: Backlog<Candidate, Scored>,
): Promise<void> {
  const tickets: Ticket[] = [];
  async function* candidates(): AsyncGenerator<Candidate[]> {
    for await (const batch of backlog.tasks()) {
      for (const { key, attempt } of batch) tickets.push({ key, attempt });
      yield batch.map(({ request }) => request);
    }
  }
  const sign = settings.lower_is_better ? -1 : 1;
  const scores = await scoreByCommand(settings.command!, baseDir, sign, candidates(), (lines) =>
    progress(lines, lines / backlog.size),
  );
  await Promise.all(tickets.map((ticket, index) => backlog.record(ticket, scores[index]!)));
}

const CHRF: TextScorer = {
  score: async (candidates) => candidates.map(({ text, reference }) => ({ score: chrf(text, reference!) })),
  close: async () => {},
};

/** GPTScore is the likelihood of a text after a prompt that shows its reference. */
function promptedBy({ method, template = GPTSCORE_PROMPT }: MethodSettings): (candidate: Candidate) => Candidate {
  if (method !== "gptscore") return (candidate) => candidate;
  // Jinja drops one last line break, and here it matters.
  const prompt = inSetting(["template"], () => new Template(`${template}\n`));
  if ([...prompt.variables.keys()].some((name) => name !== "reference"))
    throw new SettingError(["template"], 'its only variable is "reference".');
  return ({ text, reference }) => ({ text, reference: prompt.render({ reference }) });
}

async function identityOf(context: Context): Promise<unknown> {
  const { method, command, lower_is_better } = context.settings;
  if (method === "chrf") return method;
  if (method !== "command") return scorerIdentity(context);
  return [
    command,
    lower_is_better ?? false,
    await Promise.all(commandFiles(context).map((path) => context.project.digests.of(path))),
  ];
}

export async function scoringWork(context: Context, scoring: Scoring): Promise<CostlyWork<unknown, unknown>> {
  const { method } = context.settings;
  if (method === "judge") return judgeWork(context, scoring);
  const prompted = promptedBy(context.settings);
  const work: CostlyWork<Candidate, Scored> = {
    journal: `scores-${sha256OfJson(await identityOf(context)).slice(0, 16)}`,
    requests(row) {
      const asked = scoring.candidates(row);
      return Array.isArray(asked) ? asked.map(prompted) : asked;
    },
    content: ({ text, reference }) => `${reference?.length} ${reference}${text}`,
    async compute(backlog) {
      if (backlog.size === 0) return;
      if (method === "command") await computeByCommand(context, backlog);
      else await computeWith(method === "chrf" ? CHRF : await openScorer(context), backlog);
    },
    verdict: scoring.verdict,
    isFailure: (result) => isUnscored(result) && result.reason === "score_failed",
  };
  return work;
}
