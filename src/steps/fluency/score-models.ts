/** The methods that run a model in this process. */
import { join } from "node:path";
import { modelFolder, modelHooks, modelIdentity, tokenLimit } from "../../engine/model-setting.ts";
import { inSetting } from "../../engine/setting-files.ts";
import type { FetchContext, PlanContext, StepReference, TableContext } from "../../engine/step.ts";
import { bertScorer, upToLayer } from "../../nn/inference/bertscore.ts";
import { classifierScorer } from "../../nn/inference/classifier.ts";
import { embeddingScorer } from "../../nn/inference/embedding.ts";
import type { Loaded } from "../../nn/inference/forward.ts";
import { likelihoodScorer } from "../../nn/inference/likelihood.ts";
import { sentenceModelIn } from "../../nn/inference/sentence-model.ts";
import type { TextScorer } from "../../nn/inference/text-scorer.ts";
import { Model, readConfig } from "../../nn/model.ts";
import { openDevice } from "../../nn/runtime/device.ts";
import { Tokenizer } from "../../nn/tokenizer.ts";
import type { Run } from "../../store/project.ts";
import { SettingError } from "../../util/errors.ts";
import type { Method, MethodSettings } from "./score-settings.ts";

const MOST_TOKENS_BY_DEFAULT = 8192;
const DEFAULT_DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct";

const MODEL_METHODS: Partial<
  Record<Method, { model?: string; open(loaded: Loaded, settings: MethodSettings): TextScorer }>
> = {
  perplexity: { model: DEFAULT_DECODER, open: likelihoodScorer },
  gptscore: { model: DEFAULT_DECODER, open: likelihoodScorer },
  bertscore: { model: "FacebookAI/roberta-base", open: bertScorer },
  embedding: {
    model: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    open: (loaded, { prefix }) => embeddingScorer(loaded, prefix),
  },
  classifier: { open: (loaded, { label }) => classifierScorer(loaded, label) },
  scorer: { open: (loaded) => classifierScorer(loaded) },
};

type Context = TableContext<MethodSettings>;

/** A scorer's `model` may name the step that trained or picked it. */
export function trainedModelReferences(
  settings: MethodSettings | undefined,
  earlier: readonly string[],
): StepReference[] {
  const step = earlier.find((name) => settings?.method === "scorer" && settings.model === name);
  return step ? [{ step, path: ["model"] }] : [];
}

/** The folder of the model that a run trained or picked. */
export function modelOfRun(workDir: string, { step, report }: Run): string {
  const { model } = report.findings;
  if (typeof model !== "string") throw new SettingError(["model"], `step "${step}" has no trained model.`);
  return join(workDir, model);
}

/**
 * The context as the hooks of a model take it; undefined for a method that runs none. While a run is planned, its inputs
 * are only names, and a step's model needs no hook: it is part of that step's table.
 */
function withModel<C extends PlanContext<MethodSettings> & { inputs?: readonly (string | Run)[] }>(
  context: C,
): (Omit<C, "settings"> & { settings: { model: string } }) | undefined {
  const { settings, inputs = [], workDir } = context;
  const method = MODEL_METHODS[settings.method];
  const isNamed = (input: string | Run): boolean => (typeof input === "string" ? input : input.step) === settings.model;
  const trained = settings.method === "scorer" ? inputs.find(isNamed) : undefined;
  if (!method || typeof trained === "string") return undefined;
  const model = trained ? modelOfRun(workDir, trained) : ((settings.model as string | undefined) ?? method.model!);
  return { ...context, settings: { model } };
}

export const scoringModelHooks = {
  async fetch(context: PlanContext<MethodSettings> & FetchContext): Promise<void> {
    if (withModel(context)) await modelHooks.fetch(withModel(context)!);
  },
  usesGpu: async (settings: MethodSettings): Promise<boolean> =>
    settings.method in MODEL_METHODS && modelHooks.usesGpu(settings),
  files: (context: PlanContext<MethodSettings>): string[] =>
    withModel(context) ? modelHooks.files(withModel(context)!) : [],
};

/** All that a score depends on, beside its texts. */
export async function scorerIdentity(context: Context): Promise<unknown> {
  const { method, long_texts, max_tokens, precision, layer, prefix, label } = context.settings;
  return [method, await modelIdentity(withModel(context)!), long_texts, max_tokens, precision, layer, prefix, label];
}

export async function openScorer(
  context: PlanContext<MethodSettings> & Pick<Context, "threads" | "progress" | "note" | "finding">,
): Promise<TextScorer> {
  const { settings, threads } = context;
  const { method } = settings;
  const device = await openDevice(settings.device, settings.precision, { threads });
  const folder = await modelFolder(withModel(context)!);
  const config = method === "bertscore" ? upToLayer(readConfig(folder), settings.layer) : undefined;
  const [model, tokenizer] = await Promise.all([Model.open(folder, config), Tokenizer.open(folder)]);
  const meantFor = (method === "embedding" && sentenceModelIn(folder).maxTokens) || tokenizer.maxLength;
  const maxTokens = tokenLimit(settings.max_tokens, model, MOST_TOKENS_BY_DEFAULT, meantFor);
  if (device.note) context.note(device.note);
  context.finding("device", `${device.provider}, ${device.precision}`);
  context.finding("max_tokens", maxTokens);
  const loaded = {
    model,
    tokenizer,
    device,
    maxTokens,
    longTexts: settings.long_texts,
    batchTokens: settings.batch_tokens,
  };
  return inSetting(["model"], () => MODEL_METHODS[method]!.open(loaded, settings));
}
