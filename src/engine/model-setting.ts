/** The settings of steps that run a model: which one, from a folder or the Hub, and on what device. */
import { existsSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import * as z from "zod";
import { resolvePath } from "../formats/paths.ts";
import { WEIGHTS_FILE, WEIGHTS_INDEX, weightFiles } from "../nn/checkpoint/safetensors.ts";
import { lacksPoolingFile, POOLING_FOLDER, SENTENCE_MODEL_FILES } from "../nn/inference/sentence-model.ts";
import { CONFIG_FILE, type Model, readConfig } from "../nn/model.ts";
import { architectureOf } from "../nn/models/registry.ts";
import type { DeviceChoice, Precision } from "../nn/runtime/device.ts";
import { TOKENIZER_FILE, TOKENIZER_FILES } from "../nn/tokenizer-files.ts";
import { fetchModelFile, listModel, resolveRevision, snapshotDir } from "../remote/hub-cache.ts";
import type { RemoteFile } from "../remote/listing.ts";
import { lockPath } from "../remote/remote.ts";
import { sum } from "../util/collections.ts";
import { SettingError } from "../util/errors.ts";
import { readJsonCache, sha256OfJson, writeJson } from "../util/files.ts";
import type { FetchContext, PlanContext, TableContext } from "./step.ts";

export const modelSetting = z
  .string()
  .min(1)
  .describe("A model's name on the Hugging Face Hub, as OWNER/NAME or OWNER/NAME@REVISION, or its folder.");

export const deviceSettings = {
  device: z
    .enum(["auto", "cpu", "cuda", "webgpu"])
    .default("auto")
    .describe("Where the model runs. `auto` is CUDA where that works, and otherwise the CPU."),
  precision: z
    .enum(["fp32", "tf32", "fp16", "bf16"])
    .default("fp32")
    .describe(
      "Of the weight matrices and their products. `tf32`, `fp16` and `bf16` need a GPU, and change the results a little.",
    ),
};

type Context = PlanContext<{ model: string }>;

interface HubModel {
  repository: string;
  revision: string;
  /** The file in which the project keeps the commit that it first saw. */
  lock: string;
}

const SMALL_FILES = [CONFIG_FILE, WEIGHTS_INDEX, ...TOKENIZER_FILES, ...SENTENCE_MODEL_FILES];

function locate({ settings: { model }, baseDir, workDir }: Context): string | HubModel {
  const path = resolvePath(baseDir, model);
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) return path;
  const [, repository, revision = "main"] = /^(\w[\w.-]*\/\w[\w.-]*)(?:@(\w[\w.-]*))?$/.exec(model) ?? [];
  if (!repository || existsSync(path))
    throw new SettingError(["model"], `there is no folder at ${path}. A model on the Hub is named OWNER/NAME.`);
  return { repository, revision, lock: lockPath(workDir, { url: `hf://models/${model}`, languages: [] }) };
}

function lockedCommit({ lock }: HubModel): string | undefined {
  return readJsonCache<{ commit: string }>(lock)?.commit;
}

function filesIn(folder: string): string[] {
  readConfig(folder);
  return [...SMALL_FILES, ...weightFiles(folder)].map((name) => join(folder, name)).filter(existsSync);
}

async function fetchSmallFiles({ repository }: HubModel, commit: string, files: RemoteFile[]): Promise<void> {
  const fetchFrom = (listed: RemoteFile[]): Promise<unknown> =>
    Promise.all(
      listed.filter(({ name }) => SMALL_FILES.includes(name)).map((file) => fetchModelFile(repository, commit, file)),
    );
  await fetchFrom(files);
  // A listing leaves out what lies in folders.
  if (lacksPoolingFile(snapshotDir(repository, commit)))
    await fetchFrom((await listModel(`${repository}/${POOLING_FOLDER}`, commit)).files);
}

/** The hooks that make the model part of a step's run id. One that cannot run is refused before its weights are fetched. */
export const modelHooks = {
  async fetch(context: Context & FetchContext): Promise<void> {
    const place = locate(context);
    if (typeof place === "string") architectureOf(readConfig(place));
    else if (context.refresh || !lockedCommit(place)) {
      const { commit, files = [] } = await resolveRevision(place.repository, place.revision);
      await fetchSmallFiles(place, commit, files);
      architectureOf(readConfig(snapshotDir(place.repository, commit)));
      writeJson(place.lock, { repository: place.repository, commit });
    }
    if (context.download) await modelFolder({ ...context, ...context.download });
  },
  async usesGpu({ device, precision }: { device: DeviceChoice; precision: Precision }): Promise<boolean> {
    const { openDevice } = await import("../nn/runtime/device.ts");
    return (await openDevice(device, precision)).provider === "cuda";
  },
  files(context: Context): string[] {
    const place = locate(context);
    if (typeof place === "string") return filesIn(place);
    return lockedCommit(place) ? [place.lock] : [];
  },
};

/** Changes whenever the model does, and not when its folder is moved. For the keys of stored results. */
export async function modelIdentity(context: Context & Pick<TableContext<unknown>, "project">): Promise<string> {
  const place = locate(context);
  if (typeof place !== "string") return `${place.repository}@${lockedCommit(place)}`;
  const digests = filesIn(place).map(async (path) => [basename(path), await context.project.digests.of(path)]);
  return sha256OfJson(await Promise.all(digests));
}

function isWhole(snapshot: string): boolean {
  const has = (name: string): boolean => existsSync(join(snapshot, name));
  return (
    has(CONFIG_FILE) &&
    [TOKENIZER_FILE.tokenizer, TOKENIZER_FILE.vocabulary].some(has) &&
    !lacksPoolingFile(snapshot) &&
    [WEIGHTS_FILE, WEIGHTS_INDEX].some(has) &&
    weightFiles(snapshot).every(has)
  );
}

/** The model's folder, with whatever the cache lacks downloaded. */
export async function modelFolder(context: Context & Pick<TableContext<unknown>, "progress">): Promise<string> {
  const place = locate(context);
  if (typeof place === "string") return place;
  if (!lockedCommit(place)) await modelHooks.fetch({ ...context, refresh: false });
  const commit = lockedCommit(place)!;
  const snapshot = snapshotDir(place.repository, commit);
  if (isWhole(snapshot)) return snapshot;

  const { files } = await listModel(place.repository, commit);
  await fetchSmallFiles(place, commit, files);
  const wanted = files.some(({ name }) => name === WEIGHTS_FILE) ? [WEIGHTS_FILE] : weightFiles(snapshot);
  const weights = files.filter(({ name }) => wanted.includes(name));
  const total = sum(weights.map(({ size = 0 }) => size));
  let done = 0;
  for (const file of weights) {
    await fetchModelFile(place.repository, commit, file, (bytes) => context.progress(0, (done + bytes) / total));
    done += file.size ?? 0;
  }
  return snapshot;
}

/** The `max_tokens` that was set or, failing that, the least of the model's limit and `defaults`. */
export function tokenLimit(wanted: number | undefined, { architecture }: Model, ...defaults: number[]): number {
  const { maxPositions } = architecture;
  if ((wanted ?? 0) > maxPositions)
    throw new SettingError(["max_tokens"], `the model takes at most ${maxPositions} tokens.`);
  return wanted ?? Math.min(maxPositions, ...defaults);
}
