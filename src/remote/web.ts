/** One file at an http or https URL. */
import { posix } from "node:path";
import { unescape as unescapeUrl } from "node:querystring";
import { HttpError, request } from "./http.ts";
import type { Service } from "./listing.ts";

export const web: Service = {
  async list({ url, sha256 }) {
    // Signed URLs are often good for GET alone, and some servers know no HEAD.
    const response = await request(url, { method: "HEAD" }).catch((error: unknown) => {
      if (error instanceof HttpError) return request(url, { headers: { range: "bytes=0-0" } });
      throw error;
    });
    response.body.on("error", () => {}).destroy();
    const size =
      response.statusCode === 206
        ? /\/(\d+)$/.exec(response.header("content-range") ?? "")?.[1]
        : response.header("content-length");
    const offered = /filename="?([^";]+)/.exec(response.header("content-disposition") ?? "")?.[1];
    const inUrl = unescapeUrl(posix.basename(new URL(url).pathname));
    const etag = response.header("etag");
    const file = {
      name: offered ? posix.basename(offered) : inUrl || "index.html",
      url,
      size: Number(size) || undefined,
      version: etag ? etag.replace(/^(?!W\/|")(.*)$/, '"$1"') : response.header("last-modified"),
      checksum: sha256 ? { kind: "sha256" as const, hex: sha256 } : undefined,
    };
    const isPage = /^text\/html/.test(response.header("content-type") ?? "") && !/\.\w{2,7}$/.test(file.name);
    return { files: [isPage ? { ...file, name: `${file.name}.html` } : file], isFolder: false, notes: [] };
  },
};
