/** The one pass over the corpus, which scores every query set. */
import type { Backlog, JournaledContext } from "../../engine/step.ts";
import { UserError } from "../../util/errors.ts";
import { formatBytes, plural } from "../../util/units.ts";
import { ADAFACTOR_ROWS, withAdafactorScales } from "./adafactor.ts";
import { type Encoded, type Example, isRefusal, type Refusal } from "./examples.ts";
import type { Facts, FeatureStore } from "./feature-store.ts";
import { type Featured, Features } from "./features.ts";
import type { Job } from "./gradient-pass.ts";
import { Leaders } from "./per-query.ts";
import { Scorer } from "./scorer.ts";
import type { ModelSettings } from "./settings.ts";
import type { Setup } from "./setup.ts";
import { momentsOf, preconditioner, queryShare } from "./trackstar.ts";

export interface Scored extends Facts {
  /** For each set; null for one that was left out. */
  scores: (number | null)[];
  /** With `per_query`, for each set: the queries for which the document was among the leaders, and its scores. */
  leads?: [query: number, score: number][][];
}
export type Result = Scored | Refusal;

type Context = JournaledContext<ModelSettings>;

async function normalizedJob(context: Context, { job, sample, encode, indexFolder }: Setup): Promise<Job> {
  if (context.settings.normalizer === "none") return job;
  const encoded = async (): Promise<Encoded[]> => {
    const all = await Promise.all(sample.slice(0, ADAFACTOR_ROWS).map(encode));
    context.say(`Estimating Adafactor's moments from ${plural(all.length, "document")}.`);
    return all.filter((each): each is Encoded => !isRefusal(each));
  };
  const progress = (share: number): void => context.progress(0, share);
  return { ...job, modules: await withAdafactorScales(job, encoded, indexFolder, progress) };
}

async function* withProgress<Item>(
  context: Context,
  batches: AsyncIterable<Item[]>,
  total: number,
): AsyncGenerator<Item[]> {
  let done = 0;
  for await (const batch of batches) {
    done += batch.length;
    context.progress(0, done / total);
    yield batch;
  }
}

/** Fills `scorers` with one for each set that has queries. */
async function openScorers(context: Context, setup: Setup, features: Features, scorers: Scorer[]): Promise<void> {
  const { settings } = context;
  const { layout, sets, sample } = setup;
  const featuresOf = <Item extends { example: Example }>(
    items: Item[],
    store: FeatureStore,
  ): AsyncIterable<Featured<Item>[]> => {
    store.requireRoom(items.filter(({ example }) => !store.has(example)).length);
    return withProgress(context, features.of(items, store), items.length);
  };
  const components = settings.downweight_components;
  const fitDocuments = (): ReturnType<typeof momentsOf> => {
    context.say(`Fitting the preconditioner on ${plural(sample.length, "document")}.`);
    const items = sample.map((example) => ({ example }));
    return momentsOf(featuresOf(items, settings.index ? features.index : features.scratch), layout, components);
  };
  const documents = settings.method === "trackstar" ? await fitDocuments() : undefined;
  const shares: Record<string, number> = {};
  for (const [index, { name, queries }] of sets.entries()) {
    if (queries.length === 0) continue;
    const own = documents && (await momentsOf(featuresOf(queries, features.index), layout, components));
    if (own) shares[name] = queryShare(documents, own);
    scorers[index] = await Scorer.open(featuresOf(queries, features.index), {
      layout,
      preconditioner: own && preconditioner(documents, own, layout),
      unitNormalize: settings.unit_normalize,
      singleQueries: settings.per_query ? queries.length : 0,
    });
  }
  if (documents) context.finding("query_share_of_preconditioner", shares);
}

async function announceIndex(context: Context, backlog: Backlog<Example, Result>, index: FeatureStore): Promise<void> {
  let missing = 0;
  for await (const tasks of backlog.tasks()) missing += tasks.filter(({ request }) => !index.has(request)).length;
  const bytes = index.requireRoom(missing);
  if (missing > 0) context.say(`The index will grow by ${formatBytes(bytes)}, for ${plural(missing, "document")}.`);
}

async function openFeatures(context: Context, setup: Setup): Promise<Features> {
  const folders = { index: setup.indexFolder, scratch: context.writer.path("sample") };
  return Features.open(await normalizedJob(context, setup), setup.encode, folders);
}

/** Stores the gradients of the queries and of the sample, so that tasks that share the corpus need not each compute them. */
export async function storeSharedFeatures(context: Context, setup: Setup): Promise<void> {
  const features = await openFeatures(context, setup);
  const scorers: Scorer[] = [];
  try {
    await openScorers(context, setup, features, scorers);
  } finally {
    await Promise.all([features.close(), ...scorers.map((scorer) => scorer.close())]);
  }
}

export async function scoreBacklog(context: Context, setup: Setup, backlog: Backlog<Example, Result>): Promise<void> {
  const { index: isIndexed, per_query: perQuery } = context.settings;
  const features = await openFeatures(context, setup);
  const scorers: Scorer[] = [];
  const leaders = perQuery ? setup.sets.map(({ queries }) => new Leaders<undefined>(queries.length, perQuery)) : [];
  const leadsOf = (scores: Float32Array | undefined, set: number): [number, number][] =>
    [...(scores?.subarray(1).entries() ?? [])].filter(([query, score]) => leaders[set]!.offer(query, score, undefined));
  try {
    if (isIndexed) await announceIndex(context, backlog, features.index);
    await openScorers(context, setup, features, scorers);
    for await (const tasks of backlog.tasks()) {
      const items = tasks.map((task) => ({ task, example: task.request }));
      const keepIn = isIndexed ? features.index : undefined;
      for await (const batch of features.of(items, keepIn, ({ task }, refusal) => backlog.record(task, refusal))) {
        const bySet = await Promise.all(setup.sets.map((_, set) => scorers[set]?.score(batch)));
        const recording = batch.map(({ item, feature: { values, ...facts } }, row) => {
          const own = bySet.map((scores) => scores?.[row]);
          if (own.some((scores) => scores && !scores.every(Number.isFinite)))
            throw new UserError('A score is too large for fp32. Set "unit_normalize: true", or "normalizer: none".');
          const scores = own.map((each) => each?.[0] ?? null);
          return backlog.record(item.task, { ...facts, scores, leads: perQuery ? own.map(leadsOf) : undefined });
        });
        await Promise.all(recording);
      }
    }
    context.count("gradients_computed", features.computed.examples);
    context.count("tokens_computed", features.computed.tokens);
    const { batchTokens, recomputesLayers } = features.pass;
    context.finding("batches", { tokens: batchTokens, layers_recomputed: recomputesLayers });
  } finally {
    await Promise.all([features.close(), ...scorers.map((scorer) => scorer.close())]);
  }
}
