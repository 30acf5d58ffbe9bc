/** Scores labelled items by any method of `score`, through the same journal. */
import { RowBacklog } from "../../engine/backlog.ts";
import type { Item } from "../../formats/labelled/layouts.ts";
import { type Candidate, isUnscored } from "../../nn/inference/text-scorer.ts";
import { Journal } from "../../store/journal.ts";
import { SettingError, UserError } from "../../util/errors.ts";
import type { LoadedSet } from "./evaluate-sets.ts";
import type { EvaluateContext } from "./evaluate-settings.ts";
import { NEEDS_REFERENCE, scoringWork } from "./score-methods.ts";
import { type MethodSettings, takesReference } from "./score-settings.ts";
import { writeRecords } from "./scorer-records.ts";

/** A text's score, or the lead of a pair's better text. NaN where there is none. */
export type ItemScore = (item: Item) => number;

export function itemScore(scoreOf: (text: string, item: Item) => number): ItemScore {
  return (item) => scoreOf(item.text, item) - (item.worse === undefined ? 0 : scoreOf(item.worse, item));
}

export async function scoreSets(
  context: EvaluateContext,
  settings: MethodSettings,
  sets: LoadedSet[],
): Promise<{ score: ItemScore; cost: number }> {
  const { method } = settings;
  const comparing = sets.filter(
    (set) => NEEDS_REFERENCE.includes(method) || (set.namesReference && takesReference(method)),
  );
  const lacking = comparing.find(({ items }) => !items.some(({ reference }) => reference));
  if (lacking)
    throw new SettingError(["method"], `it needs a reference for each text, and "${lacking.name}" has none.`);
  const compared = new Set(comparing.flatMap(({ items }) => items));
  const referenceOf = (item: Item): string | undefined => (compared.has(item) ? (item.reference ?? "") : undefined);
  const keyOf = (text: string, item: Item): string => JSON.stringify([text, referenceOf(item)]);
  const candidates = new Map<string, Candidate & { id: number }>();
  for (const item of sets.flatMap(({ items }) => items).filter((each) => referenceOf(each) !== "")) {
    for (const text of item.worse === undefined ? [item.text] : [item.text, item.worse]) {
      const key = keyOf(text, item);
      if (!candidates.has(key)) candidates.set(key, { id: candidates.size, text, reference: referenceOf(item) });
    }
  }

  const listed = [...candidates.values()];
  const scores = new Float64Array(listed.length).fill(Number.NaN);
  const table = await writeRecords(context, "candidates", { id: "INTEGER" }, listed);
  const inner = { ...context, settings, table, input: table, limit: undefined };
  const work = await scoringWork(inner, {
    candidates: ({ id }) => [listed[id as number]!],
    verdict({ id }, [result]) {
      if (isUnscored(result!)) context.count(result.reason);
      else scores[id as number] = result!.score;
      return undefined;
    },
  });
  const journal = await Journal.open(context.workDir, work.journal);
  try {
    const backlog = new RowBacklog(inner, ["id"], work, journal);
    await backlog.survey(context.retryFailed);
    const stopped = await work.compute(backlog);
    backlog.flush();
    if (backlog.size > 0) throw new UserError(`not every text has a score yet. ${stopped?.why ?? ""}`);
    for (const { id } of listed) await backlog.verdict({ id }, "");
    context.count("results_computed", backlog.computed);
    const score = itemScore((text, item) => scores[candidates.get(keyOf(text, item))?.id ?? -1] ?? Number.NaN);
    return { score, cost: backlog.cost };
  } finally {
    await Promise.all([journal.close(), work.close?.()]);
  }
}
