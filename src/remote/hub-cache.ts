/** Models on the Hugging Face Hub, kept in the cache that its other clients use. */
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { errorCode, UserError } from "../util/errors.ts";
import { sha256OfJson, writeAtomically } from "../util/files.ts";
import { download } from "./download.ts";
import { UnreachableError } from "./http.ts";
import { hubHome } from "./hub.ts";
import type { Listing, RemoteFile } from "./listing.ts";
import { withService } from "./remote.ts";

const COMMIT = /^[\da-f]{40}$/;

export function hubCacheDir(): string {
  return process.env.HF_HUB_CACHE || process.env.HUGGINGFACE_HUB_CACHE || join(hubHome(), "hub");
}

export function isOffline(): boolean {
  return /^(1|on|yes|true)$/i.test(process.env.HF_HUB_OFFLINE || process.env.TRANSFORMERS_OFFLINE || "");
}

function repositoryDir(repository: string): string {
  return join(hubCacheDir(), `models--${repository.replace("/", "--")}`);
}

export function snapshotDir(repository: string, commit: string): string {
  return join(repositoryDir(repository), "snapshots", commit);
}

/** The files at the top of a repository. */
export function listModel(repository: string, revision: string): Promise<Listing> {
  if (isOffline())
    throw new UnreachableError(
      `HF_HUB_OFFLINE is set, and the cache in ${hubCacheDir()} lacks files of ${repository}.`,
    );
  const url = `hf://models/${repository}/*`;
  return withService(url, (service) => service.list({ url, revision, languages: [] }));
}

/** What a branch or tag names now, with its files. Without a connection, it is what the cache last saw. */
export async function resolveRevision(
  repository: string,
  revision: string,
): Promise<{ commit: string; files?: RemoteFile[] }> {
  const reference = join(repositoryDir(repository), "refs", revision);
  try {
    const { revision: commit = "", files } = await listModel(repository, revision);
    if (!COMMIT.test(commit)) throw new UserError(`The Hub named no commit for ${repository}.`);
    if (!COMMIT.test(revision) && !existsSync(reference)) writeAtomically(reference, commit);
    return { commit, files };
  } catch (error) {
    const commit = existsSync(reference) ? readFileSync(reference, "utf8").trim() : revision;
    if (error instanceof UnreachableError && existsSync(snapshotDir(repository, commit))) return { commit };
    throw error;
  }
}

/** Puts a file into its snapshot, unless it is there. */
export async function fetchModelFile(
  repository: string,
  commit: string,
  file: RemoteFile,
  onProgress?: (bytes: number) => void,
): Promise<void> {
  const snapshot = snapshotDir(repository, commit);
  const path = join(snapshot, file.name);
  if (existsSync(path)) return;
  const blobs = join(repositoryDir(repository), "blobs");
  for (const folder of [blobs, dirname(path)]) mkdirSync(folder, { recursive: true });
  const to = join(blobs, file.checksum?.hex ?? sha256OfJson(file.url));
  await withService("hf://", (service) => download(file, { authorize: service.authorizer?.({}), to, onProgress }));
  // A link whose blob was deleted may be in the way.
  if (!existsSync(path)) rmSync(path, { force: true });
  try {
    symlinkSync(relative(dirname(path), to), path);
  } catch (error) {
    // Windows allows links only to some users.
    if (errorCode(error) !== "EEXIST") copyFileSync(to, path);
  }
}
