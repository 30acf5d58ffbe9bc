/** A cache of remote files that all projects share. A download resumes where it broke off, and is checked before use. */
import { createHash } from "node:crypto";
import { createReadStream, createWriteStream, existsSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { cacheDir } from "../util/cache-dir.ts";
import { errorCode, messageOf, UserError } from "../util/errors.ts";
import { sha256OfJson } from "../util/files.ts";
import { waitForLock } from "../util/lock.ts";
import { type Authorize, backOff, HttpError, request, shownUrl } from "./http.ts";
import type { Checksum, RemoteFile } from "./listing.ts";

/** Breaks in a row that brought no new bytes. */
const MAX_FRUITLESS_BREAKS = 4;

/** Files with one checksum share a place, whatever their address. */
export function cachedPath({ url, version, size, checksum }: RemoteFile): string {
  const identity = checksum && checksum.kind !== "md5" ? checksum : [url, version, size];
  return join(cacheDir(), "downloads", sha256OfJson(identity).slice(0, 32), "file");
}

function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

async function matches(path: string, { kind, hex }: Checksum): Promise<boolean> {
  const digest = kind === "git" ? createHash("sha1").update(`blob ${sizeOf(path)}\0`) : createHash(kind);
  for await (const chunk of createReadStream(path)) digest.update(chunk as Buffer);
  return digest.digest("hex") === hex.toLowerCase();
}

export interface DownloadOptions {
  authorize?: Authorize;
  /** Where the file belongs, if not in our own cache. */
  to?: string;
  /** Told how many bytes of the file are there. */
  onProgress?(bytes: number): void;
}

/** Adds what is missing to `partial`. Returns whether its checksum still applies. */
async function fetchRest(
  file: RemoteFile,
  partial: string,
  { authorize, onProgress }: DownloadOptions,
): Promise<boolean> {
  // Without a way to tell that the file is the same, two halves could be of different files.
  const have = file.version || file.checksum ? sizeOf(partial) : 0;
  const response = await request(file.url, { authorize, headers: have > 0 ? { range: `bytes=${have}-` } : {} }).catch(
    (error: unknown) => {
      if (!(error instanceof HttpError && error.response.statusCode === 416)) throw error;
      return request(file.url, { authorize });
    },
  );
  const bare = (version?: string): string | undefined => version?.replace(/^W\/|"/g, "");
  const version = /^(W\/)?"/.test(file.version ?? "") ? response.header("etag") : response.header("last-modified");
  const start = response.statusCode === 206 ? Number(/\d+/.exec(response.header("content-range") ?? "")?.[0]) : 0;
  if ((file.version && version && bare(version) !== bare(file.version)) || (start !== 0 && start !== have)) {
    response.body.on("error", () => {}).destroy();
    rmSync(partial, { force: true });
    throw new UserError(
      `${shownUrl(file.url)} has changed since it was listed. To take the new one, use "corpusmith run --refresh".`,
    );
  }
  let bytes = start;
  async function* counted(): AsyncGenerator<Buffer> {
    for await (const chunk of response.body) {
      bytes += (chunk as Buffer).length;
      onProgress?.(bytes);
      yield chunk as Buffer;
    }
  }
  await pipeline(counted(), createWriteStream(partial, { flags: start > 0 ? "a" : "w", flush: true }));
  if (file.size !== undefined && bytes < file.size) throw new Error(`only ${bytes} of ${file.size} bytes arrived`);
  // With these kinds of encryption, S3's ETag only looks like an MD5.
  const isOpaque = /kms/.test(response.header("x-amz-server-side-encryption") ?? "");
  return !(isOpaque && file.checksum?.kind === "md5");
}

/** The path of the file in the cache, downloading it if it is not there. */
export async function download(file: RemoteFile, options: DownloadOptions = {}): Promise<string> {
  const path = options.to ?? cachedPath(file);
  const isPresent = (): boolean => existsSync(path) && sizeOf(path) === (file.size ?? sizeOf(path));
  if (isPresent()) return path;
  const lock = await waitForLock(join(cachedPath(file), ".."));
  const partial = `${path}.partial`;
  try {
    for (let fruitless = 0, mismatches = 0, furthest = sizeOf(partial); !isPresent();) {
      let isCheckable: boolean;
      try {
        isCheckable = await fetchRest(file, partial, options);
      } catch (error) {
        if (error instanceof UserError || (error as NodeJS.ErrnoException).path || errorCode(error) === "ENOSPC")
          throw error;
        // A download that cannot resume starts again, so only getting further than ever is progress.
        fruitless = sizeOf(partial) > furthest ? 0 : fruitless + 1;
        furthest = Math.max(furthest, sizeOf(partial));
        if (fruitless === MAX_FRUITLESS_BREAKS)
          throw new UserError(
            `The download of ${shownUrl(file.url)} keeps breaking off: ${messageOf(error)}. Run again to resume it.`,
          );
        await backOff(fruitless);
        continue;
      }
      const isRightSize = sizeOf(partial) === (file.size ?? sizeOf(partial));
      if (isRightSize && (!file.checksum || !isCheckable || (await matches(partial, file.checksum))))
        renameSync(partial, path);
      else {
        rmSync(partial);
        furthest = 0;
        if (++mismatches === 2)
          throw new UserError(
            `${shownUrl(file.url)} does not match its ${isRightSize ? "checksum" : "stated size"}, after two downloads.`,
          );
      }
    }
    return path;
  } finally {
    lock.release();
  }
}

export function forget(file: RemoteFile): void {
  rmSync(cachedPath(file), { force: true });
}
