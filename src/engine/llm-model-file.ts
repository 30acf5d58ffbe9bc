/** The GGUF file of an `api: local` model, on disk or on the Hub. */
import type { Model } from "../llm/settings.ts";
import type { Address } from "../remote/listing.ts";
import { fetchFile, isRemote, lockedListing, lockListing, lockPath } from "../remote/remote.ts";
import { formatBytes } from "../util/units.ts";
import { settingFile } from "./setting-files.ts";
import type { FetchContext, JournaledContext, PlanContext } from "./step.ts";

type Context = PlanContext<{ model?: Model }>;

function locate({ settings: { model }, baseDir }: Context): string | Address | undefined {
  if (model?.api !== "local") return undefined;
  if (!isRemote(model.name)) return settingFile(baseDir, model.name, ["model", "name"]);
  return { url: model.name.replace(/^hf:\/\/(?!models\/|datasets\/)/, "hf://models/"), languages: [] };
}

export async function fetchModel(context: Context & FetchContext): Promise<void> {
  const place = locate(context);
  if (typeof place === "object") await lockListing(context.workDir, place, context.refresh);
}

export function modelFiles(context: Context): string[] {
  const place = locate(context);
  if (typeof place !== "object") return place ? [place] : [];
  return lockedListing(context.workDir, place) ? [lockPath(context.workDir, place)] : [];
}

/** `digest` names the weights wherever they lie. `path` downloads them if need be. */
export async function localModel(
  context: JournaledContext<{ model?: Model }>,
): Promise<{ digest: unknown; path(): Promise<string> }> {
  const place = locate(context)!;
  if (typeof place === "string") return { digest: await context.project.digests.of(place), path: async () => place };
  const listing = await lockListing(context.workDir, place);
  const file = listing.files[0]!;
  return {
    digest: file.checksum?.hex ?? [file.url, file.version],
    path() {
      context.say(`fetching ${file.name}${file.size ? ` (${formatBytes(file.size)})` : ""}, unless it is in the cache`);
      return fetchFile(place, listing, file);
    },
  };
}
