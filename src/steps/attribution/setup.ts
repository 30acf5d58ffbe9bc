/** All that is settled before the model runs, so that a mistake costs seconds. */
import { join } from "node:path";
import { randomDrawSql } from "../../engine/fit.ts";
import { modelFolder, modelIdentity, tokenLimit } from "../../engine/model-setting.ts";
import type { JournaledContext } from "../../engine/step.ts";
import { Model } from "../../nn/model.ts";
import { openDevice } from "../../nn/runtime/device.ts";
import { Tokenizer } from "../../nn/tokenizer.ts";
import { fetchRows } from "../../sql/transfer.ts";
import { INDEX_DIR } from "../../store/gc.ts";
import { ROW_KEY } from "../../store/record.ts";
import { tableDigest } from "../../store/table.ts";
import { sum } from "../../util/collections.ts";
import { SettingError } from "../../util/errors.ts";
import { sha256OfJson } from "../../util/files.ts";
import { ADAFACTOR_ROWS } from "./adafactor.ts";
import { type Encode, type Example, type ExampleReader, encode, isRefusal } from "./examples.ts";
import { chooseModules } from "./gradient-graph.ts";
import type { Job } from "./gradient-pass.ts";
import { type QuerySet, readQuerySets, warn } from "./query-sets.ts";
import { requireRoomForQueries } from "./scorer.ts";
import { DEFAULT_MAX_TOKENS, type ModelSettings } from "./settings.ts";
import { type Layout, requireRoomForMoments } from "./trackstar.ts";

/** Raise it whenever an example's feature changes, so that no stored one is used again. */
const FEATURE_VERSION = 1;

export interface Setup {
  job: Job;
  layout: Layout;
  encode: Encode;
  sets: QuerySet[];
  /** The documents that trackstar and adafactor learn from, in random order. */
  sample: Example[];
  /** Named after all that a feature depends on, beside its example. */
  indexFolder: string;
  /** Stands for all that a document's result depends on, beside the document. */
  scoring: string;
}

type Context = JournaledContext<ModelSettings>;

async function drawSample(context: Context, { reads, read }: ExampleReader, size: number): Promise<Example[]> {
  const { database, project, table } = context;
  const drawn = `SELECT ${ROW_KEY}, ${randomDrawSql(context, "id")} AS _cs_draw
    FROM ${project.view(table, { keyed: true, columns: ["id"] })} ORDER BY _cs_draw, ${ROW_KEY} LIMIT ${size}`;
  const relation = `(FROM ${project.view(table, { keyed: true, columns: reads })} JOIN (${drawn}) USING (${ROW_KEY}))`;
  const columns = [...table.columns.filter(({ name }) => reads.includes(name)), { name: "_cs_draw", type: "DOUBLE" }];
  const rows = await fetchRows(database, relation, columns);
  const examples = rows.sort((a, b) => (a._cs_draw as number) - (b._cs_draw as number)).map(read);
  return examples.filter((example): example is Example => !isRefusal(example));
}

export async function setUp(context: Context, documents: ExampleReader): Promise<Setup> {
  const { settings, threads, limit } = context;
  // The job that gathers the results runs no model, and has no GPU.
  const device = await (context.role === "gather"
    ? openDevice("cpu")
    : openDevice(settings.device, settings.precision, { threads }));
  if (device.note) warn(context, device.note);
  const folder = await modelFolder(context);
  const [model, tokenizer] = await Promise.all([Model.open(folder), Tokenizer.open(folder)]);
  if (!model.architecture.head) throw new SettingError(["model"], "this needs a model that predicts the next token.");
  const maxTokens = tokenLimit(settings.max_tokens, model, DEFAULT_MAX_TOKENS, tokenizer.maxLength);
  const modules = chooseModules(model, settings);
  const layout = { modules: modules.length, size: settings.projection_dim ** 2, threads };
  const encodeExample: Encode = (example) => encode(tokenizer, example, maxTokens);
  const sets = await readQuerySets(context, encodeExample);

  const [isTrackstar, isAdafactor] = [settings.method === "trackstar", settings.normalizer === "adafactor"];
  if (isTrackstar) requireRoomForMoments(layout, sets.length);
  if (settings.per_query) requireRoomForQueries(layout, sum(sets.map(({ queries }) => queries.length)));
  const sampleSize = Math.min(settings.fit_rows, limit ?? Infinity, isTrackstar ? Infinity : ADAFACTOR_ROWS);
  const sample = isTrackstar || isAdafactor ? await drawSample(context, documents, sampleSize) : [];
  const contentsOf = (examples: Example[]): string[] => examples.map(sha256OfJson).sort();
  const features = sha256OfJson([
    FEATURE_VERSION,
    await modelIdentity(context),
    settings.precision,
    modules,
    settings.projection_dim,
    settings.projection_scale,
    maxTokens,
    settings.loss_reduction,
    isAdafactor && contentsOf(sample.slice(0, ADAFACTOR_ROWS)),
  ]);
  const scoring = sha256OfJson([
    features,
    sets.map(({ queries }) => queries.map(({ example }) => sha256OfJson(example))),
    settings.unit_normalize,
    isTrackstar && [settings.downweight_components, contentsOf(sample)],
    settings.index,
    // A result lists only the queries for which the document led when it was scored, so it holds only among the same rivals.
    settings.per_query && [settings.per_query, tableDigest(context.table), documents.reads, limit],
  ]);
  return {
    job: { model, modules, device, maxTokens, settings },
    layout,
    encode: encodeExample,
    sets,
    sample,
    indexFolder: join(context.workDir, INDEX_DIR, features.slice(0, 16)),
    scoring,
  };
}
