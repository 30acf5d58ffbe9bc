import { existsSync, readdirSync, rmSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { join, posix, relative } from "node:path";
import { modelHooks, modelIdentity } from "../../engine/model-setting.ts";
import { isPublished, publish } from "../../engine/publish.ts";
import { defineStep } from "../../engine/step.ts";
import { resolvePath } from "../../formats/paths.ts";
import { WEIGHTS_FILE } from "../../nn/checkpoint/safetensors.ts";
import { CONFIG_FILE } from "../../nn/model.ts";
import { checkpointPath, type Progress, readProgress } from "../../nn/training/training-folder.ts";
import { MODELS_DIR } from "../../store/gc.ts";
import type { OutputFile } from "../../store/project.ts";
import { type Table, tableDigest } from "../../store/table.ts";
import { sum } from "../../util/collections.ts";
import { sha256OfJson } from "../../util/files.ts";
import { plural } from "../../util/units.ts";
import { writeRecords } from "./scorer-records.ts";
import { type TrainContext, type TrainSettings, trainSettings } from "./train-settings.ts";

const VERSION = 1;

/** Named by all that decides the result. So a run goes on, and a model stays, when only the devices or `to` change. */
async function trainingFolder(context: TrainContext): Promise<string> {
  const { model, to, device, batch_tokens, ...settings } = context.settings;
  const identity = [VERSION, settings, context.seed, await modelIdentity(context), tableDigest(context.table)];
  return posix.join(MODELS_DIR, `${context.name}-${sha256OfJson(identity).slice(0, 16)}`);
}

function isWholeModel(folder: string): boolean {
  return [WEIGHTS_FILE, CONFIG_FILE].every((name) => existsSync(join(folder, name)));
}

/** A finished run whose model was removed or altered starts again. */
async function discardIfDamaged({ project }: TrainContext, folder: string): Promise<void> {
  const { ended, best = 0, updates = [] } = readProgress(folder) ?? {};
  const model = join(folder, checkpointPath(best));
  if (!ended) return;
  if (isWholeModel(model) && (await project.digests.of(join(model, WEIGHTS_FILE))) === updates[best - 1]!.sha256)
    return;
  rmSync(folder, { recursive: true });
}

function writeHistory(context: TrainContext, { updates, kept, best }: Progress, metric: string): Promise<Table> {
  const types = {
    update: "INTEGER",
    epoch: "DOUBLE",
    learning_rate: "DOUBLE",
    loss: "DOUBLE",
    gradient_norm: "DOUBLE",
    tokens: "INTEGER",
    dev_loss: "DOUBLE",
    [`dev_${metric}`]: "DOUBLE",
    checkpoint: "VARCHAR",
    sha256: "VARCHAR",
    is_best: "BOOLEAN",
  };
  const records = updates.map((record) => ({
    ...record,
    [`dev_${metric}`]: record.dev_metric,
    checkpoint: kept.includes(record.update) ? checkpointPath(record.update) : null,
    is_best: record.update === best,
  }));
  return writeRecords(context, "history", types, records);
}

async function copyOut(context: TrainContext, model: string): Promise<OutputFile[] | undefined> {
  if (context.settings.to === undefined) return undefined;
  const target = resolvePath(context.baseDir, context.settings.to);
  const files = readdirSync(model).map((name) => ({
    path: join(target, name),
    write: (path: string) => copyFile(join(model, name), path),
  }));
  return publish(context, [target], files);
}

export const train = defineStep<TrainSettings>({
  uses: "train",
  summary: "Fine-tunes a scorer that reads a text alone: a backbone, pooling and one linear output.",
  description: `| Objective | Losses | Rows |
|---|---|---|
| \`pairwise\` | \`logistic\`, \`hinge\`, \`gap_weighted\` | Those of \`compose\`, or \`chosen\` and \`rejected\` |
| \`regression\` | \`huber\`, \`mse\`, \`mae\` | \`text\` and \`label\` |
| \`binary\` | \`cross_entropy\` | Those of \`compose\`, or \`text\` and a \`label\` of 0 or 1 |

It learns from the train split, validates on the dev split, and never reads the test split. The result is a Hugging Face model folder,
which \`score\` and \`evaluate\` take by this step's name. Its table has a row for each update. A killed run resumes exactly.
See [Scorers](scorers.md).

\`\`\`yaml
scorer: { uses: train, model: distilbert/distilbert-base-uncased, objective: pairwise }
\`\`\``,
  version: VERSION,
  shape: "table",
  settings: trainSettings,
  takesPlainTables: true,
  fetch: modelHooks.fetch,
  files: modelHooks.files,
  isInPlace: (run, context) =>
    isWholeModel(join(context.workDir, run.report.findings.model as string)) && isPublished(run, context),
  async run(given) {
    const context = given as TrainContext;
    const { workDir, baseDir, finding } = context;
    const folder = await trainingFolder(context);
    await discardIfDamaged(context, join(workDir, folder));
    const { runTraining } = await import("./train-run.ts");
    const { progress, metric, rejects } = await runTraining(context, join(workDir, folder));
    const { updates, best, kept, ended } = progress;
    const pathOf = (update: number): string => posix.join(folder, checkpointPath(update));
    const model = join(workDir, pathOf(best!));
    finding("folder", folder);
    finding("model", pathOf(best!));
    finding("checkpoints", kept.map(pathOf));
    finding("ended_by", ended);
    finding(`dev_${metric}`, updates[best! - 1]!.dev_metric);
    finding("training_seconds", Math.round(10 * progress.seconds) / 10);
    finding("bytes_moved_per_update", Math.round(progress.bytesMoved / updates.length));
    context.count("tokens", sum(updates.map(({ tokens }) => tokens)));
    context.note(`The model is update ${best} of ${plural(updates.length, "update")}: ${relative(baseDir, model)}`);
    return { table: await writeHistory(context, progress, metric), rejects, outputs: await copyOut(context, model) };
  },
});
