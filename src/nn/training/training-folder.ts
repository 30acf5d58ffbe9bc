/**
 * What a training run keeps on disk. Nothing counts until progress.json names it, and that is replaced last.
 *
 *     progress.json                every update so far
 *     checkpoints/update-000195/   a model's folder
 *     resume-000195/               the trained weights and the optimizer's state
 */
import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { join, posix } from "node:path";
import { UserError } from "../../util/errors.ts";
import { readJson, sha256OfFile, writeJson } from "../../util/files.ts";
import { listTensors, readTensor, WEIGHTS_FILE } from "../checkpoint/safetensors.ts";
import { writeSafetensors } from "../checkpoint/safetensors-writer.ts";
import { type Parameters, partOf } from "./parameters.ts";

const PROGRESS_FILE = "progress.json";
const CHECKPOINTS = "checkpoints";

export interface UpdateRecord {
  update: number;
  /** How many passes over the examples are done. */
  epoch: number;
  learning_rate: number;
  loss: number;
  gradient_norm: number;
  tokens: number;
  /** Since training began, without the time that it was stopped. */
  seconds: number;
  dev_loss?: number;
  /** Absent where it is undefined, as a correlation with a constant is. */
  dev_metric?: number;
  /** Where a checkpoint was saved: of its weights. */
  sha256?: string;
}

export interface Progress {
  updates: UpdateRecord[];
  /** The updates whose checkpoints are on disk. */
  kept: number[];
  best?: number;
  seconds: number;
  bytesMoved: number;
  /** Why it ended, once it has. */
  ended?: "epochs" | "max_updates" | "patience" | "time_budget";
  stateSha256?: string;
}

const numbered = (update: number): string => String(update).padStart(6, "0");
const stateName = ({ updates }: Progress): string => `resume-${numbered(updates.length)}`;

export function checkpointPath(update: number): string {
  return posix.join(CHECKPOINTS, `update-${numbered(update)}`);
}

export function readProgress(folder: string): Progress | undefined {
  return readJson<Progress>(join(folder, PROGRESS_FILE));
}

function stateOf({ list, values, firstMoments, secondMoments }: Parameters): [string, number[], Float32Array][] {
  const arrays = Object.entries({ "": values, ".exp_avg": firstMoments, ".exp_avg_sq": secondMoments });
  return arrays.flatMap(([suffix, array]) =>
    list.map((each): [string, number[], Float32Array] => [each.name + suffix, each.shape, partOf(array, each)]),
  );
}

/** Saves all that is needed to go on, and then removes what is no longer named. */
export async function saveProgress(folder: string, progress: Progress, parameters: Parameters): Promise<void> {
  const state = join(folder, stateName(progress));
  for (const each of [state, join(folder, CHECKPOINTS)]) mkdirSync(each, { recursive: true });
  const tensors = stateOf(parameters).map(([name, shape, values]) => ({ name, shape, values: () => values }));
  const stateSha256 = await writeSafetensors(join(state, WEIGHTS_FILE), tensors);
  writeJson(join(folder, PROGRESS_FILE), { ...progress, stateSha256 }, { durable: true });
  const named = [stateName(progress), ...progress.kept.map(checkpointPath)];
  const present = [
    ...readdirSync(folder).filter((name) => name.startsWith("resume-")),
    ...readdirSync(join(folder, CHECKPOINTS)).map((name) => posix.join(CHECKPOINTS, name)),
  ];
  for (const name of present) if (!named.includes(name)) rmSync(join(folder, name), { recursive: true });
}

export async function loadState(folder: string, progress: Progress, parameters: Parameters): Promise<void> {
  const state = join(folder, stateName(progress));
  const file = join(state, WEIGHTS_FILE);
  if (!existsSync(file) || (await sha256OfFile(file)) !== progress.stateSha256)
    throw new UserError(`${file} is missing or damaged, so training cannot go on. To start again, remove ${folder}.`);
  const stored = await listTensors(state);
  for (const [name, , values] of stateOf(parameters))
    values.set(new Float32Array(await readTensor(stored.get(name)!, "float32")));
}
