/** Remote paths of every kind: listed once, locked, and fetched into the cache. */
import { join } from "node:path";
import { cacheDir } from "../util/cache-dir.ts";
import { UserError } from "../util/errors.ts";
import { readJsonCache, sha256OfJson, writeJson } from "../util/files.ts";
import { shownUrl, UnreachableError } from "./http.ts";
import type { Address, Listing, RemoteFile, Service } from "./listing.ts";

const SERVICES: Record<string, () => Promise<Service>> = {
  http: async () => (await import("./web.ts")).web,
  https: async () => (await import("./web.ts")).web,
  hf: async () => (await import("./hub.ts")).hub,
  opus: async () => (await import("./opus.ts")).opus,
  s3: async () => (await import("./s3.ts")).s3,
};

export function isRemote(path: string): boolean {
  return /^[a-z][a-z\d]+:\/\//i.test(path);
}

export async function withService<T>(url: string, work: (service: Service) => Promise<T>): Promise<T> {
  const load = SERVICES[url.split(":", 1)[0]!.toLowerCase()];
  if (!load)
    throw new UserError(
      `${shownUrl(url)}: only https://, hf://, opus:// and s3:// are read. For R2, use s3:// with an "endpoint".`,
    );
  const service = await load();
  return work(service).catch((error: unknown) => Promise.reject(service.explain?.(error) ?? error));
}

function listingName(address: Address): string {
  return `${sha256OfJson(address).slice(0, 16)}.json`;
}

/** Where a project keeps what an address named when it was first read. */
export function lockPath(workDir: string, address: Address): string {
  return join(workDir, "remote", listingName(address));
}

export function lockedListing(workDir: string, address: Address): Listing | undefined {
  return readJsonCache<Listing>(lockPath(workDir, address));
}

/** Asks the service what an address names, unless the project knows already and `refresh` is off. */
export async function lockListing(workDir: string, address: Address, refresh = false): Promise<Listing> {
  const locked = refresh ? undefined : lockedListing(workDir, address);
  if (locked) return locked;
  const { forget } = await import("./download.ts");
  const shared = join(cacheDir(), "listings", listingName(address));
  let listing: Listing;
  try {
    listing = await withService(address.url, (service) => service.list(address));
    writeJson(shared, listing);
  } catch (error) {
    const last = error instanceof UnreachableError && !refresh ? readJsonCache<Listing>(shared) : undefined;
    if (!last) throw error;
    listing = {
      ...last,
      notes: [...last.notes, `${shownUrl(address.url)} could not be reached, so the copy in the cache was used.`],
    };
  }
  // A file with nothing to tell its versions apart can only be refreshed by fetching it again.
  const unversioned =
    refresh && !listing.revision ? listing.files.filter(({ version, checksum }) => !version && !checksum) : [];
  for (const file of unversioned) forget(file);
  writeJson(
    lockPath(workDir, address),
    unversioned.length > 0 ? { ...listing, refreshed: new Date().toISOString() } : listing,
  );
  return listing;
}

/** The local path of one of a listing's files, downloading it if need be. */
export async function fetchFile(
  address: Address,
  listing: Listing,
  file: RemoteFile,
  onProgress?: (bytes: number) => void,
): Promise<string> {
  const { download } = await import("./download.ts");
  return withService(address.url, (service) =>
    download(file, { authorize: service.authorizer?.(listing), onProgress }),
  );
}
