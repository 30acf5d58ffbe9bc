/** Attribution as journaled work: a request is a document, and its result is its scores for every set. */
import { basename, join } from "node:path";
import type { PlannedFile } from "../../engine/publish.ts";
import type { CostlyWork, JournaledContext } from "../../engine/step.ts";
import { type Example, exampleReader, isRefusal } from "./examples.ts";
import { outputFolder, publishOutputs, rankingName, recordsFile, scoreColumn } from "./outputs.ts";
import { Leaders, SIDES, type Side } from "./per-query.ts";
import type { QuerySet } from "./query-sets.ts";
import { type Result, scoreBacklog, storeSharedFeatures } from "./scoring-pass.ts";
import type { ModelSettings } from "./settings.ts";
import { setUp } from "./setup.ts";

function perQueryFiles(
  folder: string,
  { name, queries }: QuerySet,
  leaders: Leaders<string>,
  size: number,
): PlannedFile[] {
  return (Object.keys(SIDES) as Side[]).map((side) =>
    recordsFile(
      join(folder, "per_query", rankingName(name, side, size)),
      queries.flatMap(({ id, place }) =>
        leaders.lists[side][place]!.map(({ item, score }, index) => ({
          query_id: id,
          rank: index + 1,
          score,
          id: item,
        })),
      ),
    ),
  );
}

export async function prepareAttribution(context: JournaledContext<ModelSettings>): Promise<void> {
  const documents = exampleReader(context.input, context.settings.columns, ["columns"]);
  await storeSharedFeatures(context, await setUp(context, documents));
}

export async function attributionWork(context: JournaledContext<ModelSettings>): Promise<CostlyWork<Example, Result>> {
  const { per_query: perQuery = 0, columns, projection_dim } = context.settings;
  const documents = exampleReader(context.input, columns, ["columns"]);
  const setup = await setUp(context, documents);
  const { sets, job } = setup;
  context.finding("device", job.device.provider);
  context.finding("precision", job.device.precision);
  // gc keeps the folders that a run names.
  context.finding("index", basename(setup.indexFolder));
  context.finding("max_tokens", job.maxTokens);
  context.finding("modules", job.modules.length);
  context.finding("values_per_gradient", job.modules.length * projection_dim ** 2);
  const leaders = sets.map(({ queries }) => new Leaders<string>(queries.length, perQuery));

  return {
    journal: `attribute-${setup.scoring.slice(0, 16)}`,
    requests(row) {
      const example = documents.read(row);
      return isRefusal(example) ? example : [example];
    },
    content: (example) => setup.scoring + JSON.stringify(example),
    async compute(backlog) {
      if (backlog.size > 0) await scoreBacklog(context, setup, backlog);
      return undefined;
    },
    verdict(row, [result]) {
      if (isRefusal(result!)) return result;
      const { scores, leads = [], length, loss, isTruncated } = result!;
      context.count("truncated", Number(isTruncated));
      for (const [set, led] of leads.entries())
        for (const [query, score] of led) leaders[set]!.offer(query, score, row.id as string);
      const named = sets.map(({ name }, set) => [scoreColumn(name), scores[set]]);
      return { set: { ...Object.fromEntries(named), length, loss } };
    },
    finish(outcome) {
      const folder = outputFolder(context);
      const scored = sets.filter(({ problem }) => !problem);
      const rejects = sets.flatMap(({ name, rejects }) => rejects.map((reject) => ({ query_set: name, ...reject })));
      const others = [
        ...(rejects.length > 0 ? [recordsFile(join(folder, "rejected_queries.jsonl"), rejects)] : []),
        ...(perQuery ? scored.flatMap((set) => perQueryFiles(folder, set, leaders[sets.indexOf(set)]!, perQuery)) : []),
      ];
      const names = scored.map(({ name }) => name);
      return publishOutputs(context, outcome, names, others);
    },
  };
}
