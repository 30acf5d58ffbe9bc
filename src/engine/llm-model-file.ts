/** The GGUF file of an `api: local` model: one on disk or on the Hub, or one made from a model's safetensors. */
import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Model } from "../llm/settings.ts";
import type { Address } from "../remote/listing.ts";
import { fetchFile, isRemote, lockedListing, lockListing, lockPath } from "../remote/remote.ts";
import { cacheDir } from "../util/cache-dir.ts";
import { sha256OfJson } from "../util/files.ts";
import { modelFolder, modelHooks, modelIdentity } from "./model-setting.ts";
import { settingFile } from "./setting-files.ts";
import type { FetchContext, JournaledContext, PlanContext } from "./step.ts";

type Context = PlanContext<{ model?: Model }>;

function locate<C extends Context>(
  context: C,
): { file?: string; address?: Address; unconverted?: Omit<C, "settings"> & { settings: { model: string } } } {
  const {
    settings: { model },
    baseDir,
  } = context;
  if (model?.api !== "local") return {};
  if (isRemote(model.name))
    return { address: { url: model.name.replace(/^hf:\/\/(?!models\/|datasets\/)/, "hf://models/"), languages: [] } };
  if (/\.gguf$/i.test(model.name)) return { file: settingFile(baseDir, model.name, ["model", "name"]) };
  return { unconverted: { ...context, settings: { model: model.name } } };
}

export async function fetchModel(context: Context & FetchContext): Promise<void> {
  const { address, unconverted } = locate(context);
  if (address) {
    const listing = await lockListing(context.workDir, address, context.refresh);
    if (context.download) await fetchFile(address, listing, listing.files[0]!);
  }
  if (unconverted) await modelHooks.fetch(unconverted);
}

export function modelFiles(context: Context): string[] {
  const { file, address, unconverted } = locate(context);
  if (unconverted) return modelHooks.files(unconverted);
  if (address) return lockedListing(context.workDir, address) ? [lockPath(context.workDir, address)] : [];
  return file ? [file] : [];
}

async function converted(
  digest: string,
  folder: () => Promise<string>,
  say: (message: string) => void,
): Promise<string> {
  const [{ writeGguf }, { Model }] = await Promise.all([import("../nn/checkpoint/gguf.ts"), import("../nn/model.ts")]);
  const path = join(cacheDir(), "gguf", `${sha256OfJson(digest).slice(0, 32)}.gguf`);
  if (existsSync(path)) return path;
  say("fetching the model and converting it for llama.cpp, which is done once");
  const unfinished = `${path}.${process.pid}.tmp`;
  mkdirSync(dirname(path), { recursive: true });
  try {
    await writeGguf(await Model.open(await folder()), unfinished);
    renameSync(unfinished, path);
  } finally {
    rmSync(unfinished, { force: true });
  }
  return path;
}

/** `digest` names the weights wherever they lie. `path` downloads and converts them if need be. */
export async function localModel(
  context: JournaledContext<{ model?: Model }>,
): Promise<{ digest: unknown; path(): Promise<string> }> {
  const { file, address, unconverted } = locate(context);
  if (file) return { digest: await context.project.digests.of(file), path: async () => file };
  if (unconverted) {
    const digest = await modelIdentity(unconverted);
    return { digest, path: () => converted(digest, () => modelFolder(unconverted), context.say) };
  }
  const listing = await lockListing(context.workDir, address!);
  const listed = listing.files[0]!;
  return {
    digest: listed.checksum?.hex ?? [listed.url, listed.version],
    path: () =>
      fetchFile(address!, listing, listed, (bytes) => context.progress(0, listed.size && bytes / listed.size)),
  };
}
