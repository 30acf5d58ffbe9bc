/** The work of `train`: from its settings and rows to a trained model in its folder. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { modelFolder, tokenLimit } from "../../engine/model-setting.ts";
import { classifierPooling } from "../../nn/inference/classification-head.ts";
import type { Pooling } from "../../nn/inference/pooling.ts";
import { sentenceModelIn } from "../../nn/inference/sentence-model.ts";
import { Model } from "../../nn/model.ts";
import { type Device, type DeviceChoice, openDevice } from "../../nn/runtime/device.ts";
import { Tokenizer } from "../../nn/tokenizer.ts";
import { Learner } from "../../nn/training/learner.ts";
import { OBJECTIVES } from "../../nn/training/objectives.ts";
import type { Scorer } from "../../nn/training/scorer-folder.ts";
import { type Course, trainScorer } from "../../nn/training/trainer.ts";
import { type Progress, readProgress, type UpdateRecord } from "../../nn/training/training-folder.ts";
import type { Table } from "../../store/table.ts";
import { toArray } from "../../util/collections.ts";
import { SettingError } from "../../util/errors.ts";
import { formatCount } from "../../util/units.ts";
import { CARD_FILE, cardWriter, devMetricName } from "./train-card.ts";
import { readExamples } from "./train-examples.ts";
import { LEARNING_RATES, type TrainContext } from "./train-settings.ts";

const MOST_TOKENS_BY_DEFAULT = 32_768;

function poolingOf({ settings }: TrainContext, model: Model): Pooling {
  const pooling = settings.pooling ?? sentenceModelIn(model.folder).pooling ?? classifierPooling(model);
  const [kind, own] = model.architecture.classify ? ["an encoder", "cls"] : ["a decoder", "last"];
  if (pooling !== own && pooling !== "mean")
    throw new SettingError(["pooling"], `the model is ${kind}, which takes "${own}" or "mean".`);
  return pooling;
}

async function openScorer(context: TrainContext): Promise<Scorer> {
  const { objective, tune, lora_rank, lora_alpha, frozen_layers, dropout, max_tokens } = context.settings;
  const folder = await modelFolder(context);
  const [model, tokenizer] = await Promise.all([Model.open(folder), Tokenizer.open(folder)]);
  const maxTokens = tokenLimit(max_tokens, model, MOST_TOKENS_BY_DEFAULT, tokenizer.maxLength);
  const pooling = poolingOf(context, model);
  // A bias cancels in a pair, and the head that transformers gives a decoder has none.
  const hasBias = objective !== "pairwise" && pooling !== "last";
  const lora = { rank: lora_rank, alpha: lora_alpha };
  const design = { pooling, hasBias, tune, lora, frozenLayers: frozen_layers, dropout };
  return { model, tokenizer, design, objective, maxTokens };
}

async function openDevices(context: TrainContext): Promise<Device[]> {
  const names = toArray(context.settings.device);
  const threads = Math.max(1, Math.floor(context.threads / names.length));
  const devices: Device[] = [];
  for (const [choice, deviceId = 0] of names.map((name) => name.split(":")))
    devices.push(
      await openDevice(choice as DeviceChoice, context.settings.precision, { threads, deviceId: +deviceId }),
    );
  if (devices[0]!.note) context.note(devices[0]!.note);
  context.finding("device", `${devices.map(({ provider }) => provider).join(" + ")}, ${devices[0]!.precision}`);
  return devices;
}

function courseOf({ settings, seed, name }: TrainContext): Course {
  return {
    seed: `${seed} ${name}`,
    batchSize: settings.batch_size,
    epochs: settings.epochs,
    maxUpdates: settings.max_updates,
    budgetSeconds: settings.max_minutes && 60 * settings.max_minutes,
    shuffles: settings.shuffle,
    learningRate: settings.learning_rate ?? LEARNING_RATES[settings.tune],
    warmup: settings.warmup,
    decay: settings.decay,
    weightDecay: settings.weight_decay,
    clip: settings.clip || Infinity,
    validateEvery: settings.validate_every,
    checkpointEvery: settings.checkpoint_every,
    patience: settings.patience,
    keep: settings.keep_checkpoints,
  };
}

export async function runTraining(
  context: TrainContext,
  folder: string,
): Promise<{ progress: Progress; metric: string; rejects: Table }> {
  const { settings } = context;
  const devices = await openDevices(context);
  const scorer = await openScorer(context);
  const examples = await readExamples(context, scorer.tokenizer, scorer.maxTokens);
  const { train, dev, rejects } = examples;
  if (dev.examples.length === 0) {
    if (settings.patience) throw new SettingError(["patience"], "it needs a dev split, and the input has none.");
    context.note("There is no dev split, so nothing was validated, and the model is the last checkpoint.");
  }
  context.finding("pooling", scorer.design.pooling);
  context.finding("max_tokens", scorer.maxTokens);
  context.finding("label_range", examples.labelRange);
  const earlier = readProgress(folder);
  if (earlier && !earlier.ended) context.say(`resuming after update ${formatCount(earlier.updates.length)}`);

  const metric = devMetricName(scorer);
  const card = await cardWriter(context, scorer, examples);
  const lengthOf = (text = -1): number => train.texts[text]?.length ?? 0;
  const longest = train.examples.reduce((most, { text, worse }) => Math.max(most, lengthOf(text) + lengthOf(worse)), 0);
  const { loss: name = OBJECTIVES[settings.objective][0], scale, margin, delta, batch_tokens: callTokens } = settings;
  const loss = { name, scale, margin, delta };
  const learner = await Learner.open(scorer.model, { design: scorer.design, loss, devices, callTokens, longest });
  context.finding("trained_weights", learner.parameters.values.length);
  const onUpdate = ({ update, dev_loss, dev_metric }: UpdateRecord, share: number): void => {
    context.progress(update * settings.batch_size, share);
    if (dev_loss === undefined) return;
    const value = dev_metric?.toFixed(4) ?? "undefined, as the scores or the labels are all alike";
    context.say(`update ${formatCount(update)}: dev loss ${dev_loss.toFixed(4)}, ${metric} ${value}`);
  };
  const onCheckpoint = (path: string, record: UpdateRecord): void => writeFileSync(join(path, CARD_FILE), card(record));
  const training = { folder, scorer, learner, train, dev, course: courseOf(context), onUpdate, onCheckpoint };
  return { progress: await trainScorer(training).finally(() => learner.close()), metric, rejects };
}
