/** hf://datasets/OWNER/NAME[@REVISION][/PATH]: files of a dataset on the Hugging Face Hub. */

import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { compareNames } from "../formats/paths.ts";
import { toArray } from "../util/collections.ts";
import { UserError } from "../util/errors.ts";
import { parseHubAddress } from "./addresses.ts";
import { type Authorize, encodePath, HttpError, jsonOf, request } from "./http.ts";
import { type Card, chooseFiles } from "./hub-layout.ts";
import type { Address, Listing, RemoteFile, Service } from "./listing.ts";
import { literalStart, pathMatcher } from "./patterns.ts";

interface TreeEntry {
  type: string;
  path: string;
  size: number;
  oid?: string;
  lfs?: { oid: string; size: number };
}

export function hubHome(): string {
  return process.env.HF_HOME || join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "huggingface");
}

/** The token from the environment, or the one that "hf auth login" saved. */
export function hubToken(): string | undefined {
  const { HF_TOKEN, HF_TOKEN_PATH } = process.env;
  const saved = HF_TOKEN_PATH ?? join(hubHome(), "token");
  return (HF_TOKEN || (existsSync(saved) ? readFileSync(saved, "utf8") : "")).trim() || undefined;
}

export function hubEndpoint(given = process.env.HF_ENDPOINT || "https://huggingface.co"): string {
  return given.replace(/\/$/, "");
}

const authorize: Authorize = (): Record<string, string> => {
  const token = hubToken();
  return token ? { authorization: `Bearer ${token}` } : {};
};

function explain(error: unknown): unknown {
  if (!(error instanceof HttpError)) return error;
  const meanings: Record<string, string> = {
    RevisionNotFound: "The repository has no such revision.",
    EntryNotFound: "The repository has no such file or folder.",
    GatedRepo: "The repository is gated. Accept its terms on the Hub, and set HF_TOKEN.",
  };
  const isHidden = [401, 403, 404].includes(error.response.statusCode);
  const meaning =
    meanings[error.response.header("x-error-code") ?? ""] ??
    (isHidden && "The repository does not exist, or is private. If it is private, set HF_TOKEN.");
  return meaning ? new UserError(`${error.message} ${meaning}`) : error;
}

async function treeOf(url: string): Promise<TreeEntry[]> {
  let entries: TreeEntry[] = [];
  for (let page: string | undefined = url; page;) {
    const response = await request(page, {
      authorize: new URL(page).origin === new URL(url).origin ? authorize : undefined,
    });
    entries = entries.concat(await jsonOf<TreeEntry[]>(response));
    const next = /<([^>]+)>;\s*rel="next"/.exec(response.header("link") ?? "")?.[1];
    page = next && new URL(next, page).href;
  }
  return entries.filter(({ type }) => type === "file");
}

async function list(address: Address): Promise<Listing> {
  const parts = parseHubAddress(address.url);
  if (!parts) throw new UserError(`${address.url} is not of the form hf://datasets/OWNER/NAME.`);
  const { kind, repository, revision: pinned, path } = parts;
  const endpoint = hubEndpoint(address.endpoint);
  const api = `${endpoint}/api/${kind}/${repository}`;
  const wanted = address.revision ?? decodeURIComponent(pinned ?? "main");
  const { sha, cardData } = await jsonOf<{ sha: string; cardData?: Card }>(
    await request(`${api}/revision/${encodeURIComponent(wanted)}`, { authorize }),
  );

  // Only the folder that can hold the files is listed, since a repository may have a million.
  const entries = new Map<string, TreeEntry>();
  const listBelow = async (patterns: string[]): Promise<string[]> => {
    for (const folder of new Set(patterns.map((pattern) => literalStart(pattern).replace(/\/?[^/]*$/, "")))) {
      for (const entry of await treeOf(`${api}/tree/${sha}${folder && `/${encodePath(folder)}`}?recursive=true`))
        entries.set(entry.path, entry);
    }
    const matchers = patterns.map(pathMatcher);
    return [...entries.keys()].filter((name) => matchers.some((matches) => matches(name))).sort(compareNames);
  };
  const notes: string[] = [];
  const names = path ? await listBelow([path]) : await chooseFiles(address, cardData ?? {}, listBelow, notes);
  if (names.length === 0) throw new UserError(`${address.url} names no file at revision ${sha}.`);
  const files = names.map((name): RemoteFile => {
    const { size, oid, lfs } = entries.get(name)!;
    const url = `${endpoint}/${kind === "datasets" ? "datasets/" : ""}${repository}/resolve/${sha}/${encodePath(name)}`;
    // The sums of a gated repository's files are starred out.
    const checksum = lfs ? { kind: "sha256" as const, hex: lfs.oid } : { kind: "git" as const, hex: oid ?? "" };
    return {
      name,
      url,
      size: lfs?.size ?? size,
      checksum: /^[\da-f]{40,64}$/.test(checksum.hex) ? checksum : undefined,
    };
  });
  const licenses = toArray(cardData?.license).filter((license) => license !== "unknown");
  const license =
    licenses.map((each) => (each === "other" ? (cardData?.license_name ?? each) : each)).join(" AND ") || undefined;
  return { files, isFolder: names[0] !== path, revision: sha, license, notes };
}

export const hub: Service = { list, authorizer: () => authorize, explain };
