/** The methods that run a model in this process. */
import { modelFolder, modelHooks, modelIdentity } from "../../engine/model-setting.ts";
import { inSetting } from "../../engine/setting-files.ts";
import type { FetchContext, PlanContext, TableContext } from "../../engine/step.ts";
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
};

type Context = TableContext<MethodSettings>;

/** The context as the hooks of a model take it; undefined for a method that runs none. */
function withModel<C extends PlanContext<MethodSettings>>(
  context: C,
): (Omit<C, "settings"> & { settings: { model: string } }) | undefined {
  const method = MODEL_METHODS[context.settings.method];
  return method && { ...context, settings: { model: (context.settings.model as string | undefined) ?? method.model! } };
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

export async function openScorer(context: Context): Promise<TextScorer> {
  const { settings, threads } = context;
  const { method } = settings;
  const device = await openDevice(settings.device, settings.precision, { threads });
  const folder = await modelFolder(withModel(context)!);
  const config = method === "bertscore" ? upToLayer(readConfig(folder), settings.layer) : undefined;
  const [model, tokenizer] = await Promise.all([Model.open(folder, config), Tokenizer.open(folder)]);
  const { maxPositions } = model.architecture;
  if ((settings.max_tokens ?? 0) > maxPositions)
    throw new SettingError(["max_tokens"], `the model takes at most ${maxPositions} tokens.`);
  const meantFor = (method === "embedding" && sentenceModelIn(folder).maxTokens) || tokenizer.maxLength;
  const maxTokens = settings.max_tokens ?? Math.min(MOST_TOKENS_BY_DEFAULT, maxPositions, meantFor);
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
