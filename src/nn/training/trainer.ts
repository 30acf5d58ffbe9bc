/** The training loop: the schedule, validation, checkpoints and when to stop. All of it follows from the update's number. */
import { join } from "node:path";
import { pairAccuracy, spearman } from "../../util/agreement.ts";
import { UserError } from "../../util/errors.ts";
import { type ExampleSet, shuffledByFamily } from "./batches.ts";
import { type Learner, NotFinite } from "./learner.ts";
import { type DECAYS, scheduleAt } from "./optimizer.ts";
import { initialize } from "./parameters.ts";
import { type Scorer, saveScorer } from "./scorer-folder.ts";
import {
  checkpointPath,
  loadState,
  type Progress,
  readProgress,
  saveProgress,
  type UpdateRecord,
} from "./training-folder.ts";

/** Between checkpoints, the state is saved at most this often, and so that it takes at most this share of the time. */
const [SAVE_SECONDS, SAVE_SHARE] = [60, 0.02];

export interface Course {
  seed: string;
  batchSize: number;
  epochs: number;
  maxUpdates?: number;
  budgetSeconds?: number;
  shuffles: boolean;
  learningRate: number;
  warmup: number;
  decay: keyof typeof DECAYS;
  weightDecay: number;
  clip: number;
  validateEvery?: number;
  /** The default is at the end of each epoch. */
  checkpointEvery?: number;
  /** In checkpoints. */
  patience?: number;
  keep: number;
}

export interface Training {
  folder: string;
  scorer: Scorer;
  learner: Learner;
  train: ExampleSet;
  dev: ExampleSet;
  course: Course;
  onUpdate(record: UpdateRecord, share: number): void;
  /** A checkpoint's folder is whole, but for what this adds. */
  onCheckpoint(folder: string, record: UpdateRecord): void;
}

async function validate({ learner, dev, scorer }: Training): Promise<Partial<UpdateRecord>> {
  if (dev.examples.length === 0) return {};
  const { loss, predictions, targets } = await learner.predict(dev);
  const metric = scorer.objective === "pairwise" ? pairAccuracy(predictions, 0.5) : spearman(predictions, targets);
  return { dev_loss: loss, dev_metric: Number.isNaN(metric) ? undefined : metric };
}

/** By the metric, and then by the loss. With no dev split, the later one. */
function isBetter(record: UpdateRecord, best?: UpdateRecord): boolean {
  if (!best || record.dev_loss === undefined) return true;
  const [own, other] = [record.dev_metric ?? -Infinity, best.dev_metric ?? -Infinity];
  return own === other ? record.dev_loss < best.dev_loss! : own > other;
}

/** Saves the latest update as a model. The oldest checkpoints make room, but never the best. */
async function checkpoint(training: Training, progress: Progress, record: UpdateRecord): Promise<void> {
  const folder = join(training.folder, checkpointPath(record.update));
  record.sha256 = await saveScorer(folder, training.scorer, training.learner.parameters);
  training.onCheckpoint(folder, record);
  if (isBetter(record, progress.updates[(progress.best ?? 0) - 1])) progress.best = record.update;
  const others = [...progress.kept, record.update].filter((update) => update !== progress.best);
  const latest = others.slice(Math.max(0, others.length - (training.course.keep - 1)));
  progress.kept = [progress.best!, ...latest].sort((a, b) => a - b);
}

function hasLostPatience({ updates, best }: Progress, patience = Infinity): boolean {
  const metric = updates[best! - 1]!.dev_metric;
  // A checkpoint that only ties is no improvement, though its loss may make it the best.
  const saved = updates.filter(({ sha256, dev_loss }) => sha256 && dev_loss !== undefined);
  return saved.length - 1 - saved.findIndex(({ dev_metric }) => dev_metric === metric) >= patience;
}

function explained(error: unknown, update: number, { course, folder }: Training): unknown {
  if (!(error instanceof NotFinite)) return error;
  const cause =
    update === 1
      ? "No weight has changed yet, so the cause is the model's own weights, or the precision."
      : `Training has diverged: lower "learning_rate", which is ${course.learningRate}.`;
  return new UserError(`At update ${update}, ${error.message}. ${cause} Any checkpoints so far are in ${folder}.`);
}

async function begin({ folder, learner, scorer, course }: Training): Promise<Progress> {
  const progress = readProgress(folder);
  if (!progress) await initialize(learner.parameters, scorer.model, course.seed);
  else if (!progress.ended) {
    await loadState(folder, progress, learner.parameters);
    learner.recallSeenTokens();
  }
  return progress ?? { updates: [], kept: [], seconds: 0, bytesMoved: 0 };
}

/** Trains to the end, from wherever an earlier run in the folder got to. */
export async function trainScorer(training: Training): Promise<Progress> {
  const { folder, learner, train, course } = training;
  const { seed, batchSize, weightDecay, budgetSeconds = Infinity } = course;
  const perEpoch = Math.ceil(train.examples.length / batchSize);
  const total = Math.min(Math.ceil(course.epochs * perEpoch), course.maxUpdates ?? Infinity);
  const progress = await begin(training);
  const now = (): number => performance.now() / 1000;
  const began = now() - progress.seconds;
  let saveAfter = now() + SAVE_SECONDS;
  let order: ExampleSet["examples"] | undefined;

  const advance = async (update: number): Promise<void> => {
    const [epoch, place] = [Math.floor((update - 1) / perEpoch), (update - 1) % perEpoch];
    if (!order || place === 0)
      order = course.shuffles ? shuffledByFamily(train.examples, `${seed} epoch ${epoch}`) : train.examples;
    const batch = { texts: train.texts, examples: order.slice(place * batchSize, (place + 1) * batchSize) };
    // When time runs short the schedule is hurried, so that the rate has still decayed at the end.
    const done = Math.max(update - 1, Math.floor((total * progress.seconds) / budgetSeconds));
    const learningRate = course.learningRate * scheduleAt(done, total, course.warmup, course.decay);
    const step = { number: update, learningRate, weightDecay };
    const { loss, gradientNorm, tokens, bytesMoved } = await learner.learn(
      batch,
      `${seed} ${update}`,
      step,
      course.clip,
    );
    const record: UpdateRecord = {
      update,
      epoch: update / perEpoch,
      learning_rate: learningRate,
      loss,
      gradient_norm: gradientNorm,
      tokens,
      seconds: now() - began,
    };
    progress.updates.push(record);
    progress.bytesMoved += bytesMoved;
    if (update === total) progress.ended = total === course.maxUpdates ? "max_updates" : "epochs";
    else if (now() - began >= budgetSeconds) progress.ended = "time_budget";

    const isCheckpoint = progress.ended !== undefined || update % (course.checkpointEvery ?? perEpoch) === 0;
    if (isCheckpoint || update % (course.validateEvery ?? Infinity) === 0)
      Object.assign(record, await validate(training));
    if (isCheckpoint) await checkpoint(training, progress, record);
    if (isCheckpoint && hasLostPatience(progress, course.patience)) progress.ended ??= "patience";
    progress.seconds = now() - began;
    if (isCheckpoint || now() > saveAfter) {
      const start = now();
      await saveProgress(folder, progress, learner.parameters);
      saveAfter = now() + Math.max(SAVE_SECONDS, (now() - start) / SAVE_SHARE);
    }
    training.onUpdate(record, Math.min(1, Math.max(update / total, progress.seconds / budgetSeconds)));
  };

  for (let update = progress.updates.length + 1; !progress.ended; update++) {
    await advance(update).catch((error: unknown) => {
      throw explained(error, update, training);
    });
  }
  return progress;
}
