/** Finds the files of a source, on disk or remote. */
import { existsSync } from "node:fs";
import { join, posix, relative, sep } from "node:path";
import type { PlanContext, TableContext } from "../../engine/step.ts";
import { LINEAGE_SUFFIX } from "../../formats/lineage-file.ts";
import { findFiles, resolvePath } from "../../formats/paths.ts";
import { shownUrl } from "../../remote/http.ts";
import { type Address, type Listing, NoSuchCorpusError } from "../../remote/listing.ts";
import { fetchFile, isRemote, lockedListing, lockListing, lockPath } from "../../remote/remote.ts";
import { mapConcurrently, sum, toArray } from "../../util/collections.ts";
import { SettingError, UserError } from "../../util/errors.ts";
import { knownCorpus } from "./known-corpora.ts";
import { pathsByLanguage, pathsOf, type Source } from "./source.ts";

const PARALLEL_DOWNLOADS = 8;

export interface LocatedFile {
  path: string;
  /** How messages and rejects name it. */
  name: string;
  /** Its path below the folder that it was found in; undefined if the user named it. */
  below?: string;
}

/** What one of a source's paths names. */
export interface Located {
  files: LocatedFile[];
  listing?: Listing;
}

/** A source, its place in the settings, and the step's languages in its direction. */
export interface PlacedSource {
  source: Source;
  at: number;
  languages: string[];
}

function addressOf({ source, languages }: PlacedSource, url: string): Address {
  const { revision, config, split, endpoint, sha256 } = source;
  return {
    url,
    languages,
    revision,
    config,
    splits: split === undefined ? undefined : toArray(split),
    endpoint,
    sha256,
  };
}

function onDisk({ baseDir, workDir }: PlanContext<unknown>, path: string, at: number): LocatedFile[] {
  const { files: found, root } = findFiles(baseDir, path);
  // A source such as "." must not take in the project's own work.
  const files = found.filter(
    (file) => !root || !workDir.startsWith(join(root, sep)) || !file.startsWith(workDir + sep),
  );
  if (files.length === 0)
    throw new SettingError(["sources", at, "path"], `there is no file at ${resolvePath(baseDir, path)}.`);
  const from = (folder: string, file: string): string => relative(folder, file).replaceAll(sep, "/");
  const sidecars = new Set(files.map((file) => file.replace(/(\.[^./\\]*)?$/, LINEAGE_SUFFIX)));
  const all = new Set([...files, ...[...sidecars].filter((sidecar) => existsSync(sidecar))]);
  return [...all].map((file) => {
    const name = from(baseDir, file);
    return { path: file, name: name.startsWith("../../") ? file : name, below: root && from(root, file) };
  });
}

/** Locks what a source's remote paths name. */
export async function lockSource(
  { workDir }: PlanContext<unknown>,
  placed: PlacedSource,
  refresh: boolean,
): Promise<void> {
  for (const url of pathsOf(placed.source).filter(isRemote)) {
    await lockListing(workDir, addressOf(placed, url), refresh).catch((error: unknown) => {
      const elsewhere = error instanceof NoSuchCorpusError && knownCorpus(undefined, url)?.elsewhere;
      throw elsewhere ? new UserError(`${error.message} ${elsewhere}`) : error;
    });
  }
}

/** The files whose contents identify a source. For a remote path that is its listing, so the downloads need not be kept. */
export function identifyingFiles(context: PlanContext<unknown>, placed: PlacedSource): string[] {
  return pathsOf(placed.source).flatMap((path) =>
    isRemote(path)
      ? [lockPath(context.workDir, addressOf(placed, path))].filter((lock) => existsSync(lock))
      : onDisk(context, path, placed.at).map((file) => file.path),
  );
}

/** For each source, what each of its paths names. Remote files are downloaded side by side; in a trial run, only the first. */
export async function locateSources(
  context: PlanContext<unknown> & Pick<TableContext<unknown>, "limit" | "progress">,
  sources: PlacedSource[],
): Promise<{ located: Located[][]; isCutShort: boolean }> {
  const { workDir, limit } = context;
  const downloads: { size: number; fetch(onProgress: (bytes: number) => void): Promise<void> }[] = [];
  let isCutShort = false;
  const located = sources.map((placed) =>
    pathsOf(placed.source).map((path): Located => {
      if (!isRemote(path)) return { files: onDisk(context, path, placed.at) };
      const address = addressOf(placed, path);
      const listing = lockedListing(workDir, address)!;
      // A few, where they may be the sides of a Moses corpus.
      const first = listing.files.slice(
        0,
        /\.(parquet|jsonl?|zip)\b/.test(listing.files[0]!.name) || pathsByLanguage(placed.source) ? 1 : 8,
      );
      const wanted = limit === undefined ? listing.files : first;
      isCutShort ||= wanted.length < listing.files.length;
      const files = wanted.map((file) => {
        const local = {
          path: "",
          name: shownUrl(file.url).replace(/[^/]*$/, () => posix.basename(file.name)),
          below: listing.isFolder ? file.name : undefined,
        };
        const fetch = async (onProgress: (bytes: number) => void): Promise<void> => {
          local.path = await fetchFile(address, listing, file, onProgress);
          onProgress(file.size ?? 0);
        };
        downloads.push({ size: file.size ?? 0, fetch });
        return local;
      });
      return { files, listing };
    }),
  );
  const total = sum(downloads.map(({ size }) => size));
  let arrived = 0;
  await mapConcurrently(downloads, PARALLEL_DOWNLOADS, ({ size, fetch }) => {
    let counted = 0;
    return fetch((bytes) => {
      arrived += Math.min(size, bytes) - counted;
      counted = Math.min(size, bytes);
      if (total > 0) context.progress(0, arrived / total);
    });
  });
  return { located, isCutShort };
}
