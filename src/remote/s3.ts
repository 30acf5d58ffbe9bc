/** s3://BUCKET/KEY, a folder or a glob, on Amazon S3 or any store that speaks its protocol, such as Cloudflare R2. */
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, posix } from "node:path";
import { Readable } from "node:stream";
import { AwsV4Signer } from "aws4fetch";
import { compareNames } from "../formats/paths.ts";
import { childrenNamed, textOf, xmlUnits } from "../formats/xml-units.ts";
import { UserError } from "../util/errors.ts";
import { type Authorize, encodePath, HttpError, request } from "./http.ts";
import type { Address, Listing, RemoteFile, Service } from "./listing.ts";
import { literalStart, pathMatcher } from "./patterns.ts";

/** A setting from the environment, or from the profile in the credentials file. No metadata server is ever asked. */
function credential(name: string): string | undefined {
  const { AWS_ACCESS_KEY_ID, AWS_SHARED_CREDENTIALS_FILE, AWS_PROFILE = "default" } = process.env;
  if (AWS_ACCESS_KEY_ID) return process.env[name.toUpperCase()];
  const file = AWS_SHARED_CREDENTIALS_FILE ?? join(homedir(), ".aws", "credentials");
  const profile = (existsSync(file) ? readFileSync(file, "utf8") : "")
    .split(/^\[/m)
    .find((section) => section.startsWith(`${AWS_PROFILE}]`));
  return new RegExp(`^${name}\\s*=\\s*(\\S+)`, "m").exec(profile ?? "")?.[1];
}

function authorizer({ region }: Pick<Listing, "region">): Authorize {
  return async (url, method) => {
    const [accessKeyId, secretAccessKey, sessionToken] = [
      "aws_access_key_id",
      "aws_secret_access_key",
      "aws_session_token",
    ].map(credential);
    if (!accessKeyId || !secretAccessKey) return {};
    const { headers } = await new AwsV4Signer({
      url,
      method,
      accessKeyId,
      secretAccessKey,
      sessionToken,
      service: "s3",
      region,
    }).sign();
    return Object.fromEntries(headers);
  };
}

function explain(error: unknown): unknown {
  if (!(error instanceof HttpError)) return error;
  const code = /<Code>(\w+)<\/Code>/.exec(error.body)?.[1];
  const advice = [401, 403].includes(error.response.statusCode)
    ? " Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
    : "";
  return new UserError(`${error.message}${code ? ` The store says ${code}.` : ""}${advice}`);
}

function objectAt(base: string, key: string, name: string, size: string | undefined, etag = ""): RemoteFile {
  const tag = etag.replaceAll('"', "");
  // The ETag of an object that was uploaded in parts has a suffix, and is no MD5.
  const checksum = /^[\da-f]{32}$/.test(tag) ? { kind: "md5" as const, hex: tag } : undefined;
  return {
    name,
    url: `${base}/${encodePath(key)}`,
    size: Number(size),
    version: tag ? `"${tag}"` : undefined,
    checksum,
  };
}

async function listObjects(base: string, pattern: string, authorize: Authorize): Promise<RemoteFile[]> {
  const start = literalStart(pattern);
  // Given half a folder's name, SeaweedFS ends a paged listing at the first folder. So a glob over folders lists their parent.
  const spansFolders = /\/|\*\*/.test(pattern.slice(start.length));
  const prefix = spansFolders ? start.replace(/[^/]*$/, "") : start;
  const matches = pathMatcher(pattern);
  const files: RemoteFile[] = [];
  let token: string | undefined;
  do {
    const continuation = token ? `continuation-token=${encodeURIComponent(token)}&` : "";
    const { body } = await request(`${base}/?${continuation}list-type=2&prefix=${encodeURIComponent(prefix)}`, {
      authorize,
    });
    token = undefined;
    const layout = { root: "ListBucketResult", units: ["Contents", "NextContinuationToken"], contexts: [] };
    const page = Buffer.from(await body.arrayBuffer());
    for await (const units of xmlUnits({ name: base, bytes: () => Readable.from([page]) }, layout)) {
      for (const { element } of units) {
        if (!element) throw new UserError(`${base} gave a listing that is not well-formed XML.`);
        if (element.name !== "Contents") token = textOf(element);
        const [key, size, etag] = ["Key", "Size", "ETag"].map((name) => childrenNamed(element, name).map(textOf)[0]);
        if (!key || !matches(key) || /\/$|(^|\/)\.[^/]*$/.test(key)) continue;
        const root = prefix === pattern && key.startsWith(`${prefix}/`) ? `${prefix}/` : prefix.replace(/[^/]*$/, "");
        files.push(objectAt(base, key, key.slice(root.length), size, etag));
      }
    }
  } while (token);
  return files.sort((a, b) => compareNames(a.name, b.name));
}

async function listIn(region: string, address: Address): Promise<Listing> {
  const [, bucket, pattern = ""] = /^s3:\/\/([\w.-]+)(?:\/(.*))?$/s.exec(address.url) ?? [];
  if (!bucket) throw new UserError(`${address.url} is not of the form s3://BUCKET/KEY.`);
  const endpoint =
    address.endpoint ??
    process.env.AWS_ENDPOINT_URL_S3 ??
    process.env.AWS_ENDPOINT_URL ??
    `https://s3.${region}.amazonaws.com`;
  const base = `${endpoint.replace(/\/$/, "")}/${bucket}`;
  const authorize = authorizer({ region });
  let files: RemoteFile[];
  try {
    files = await listObjects(base, pattern, authorize);
  } catch (error) {
    // One may be allowed to read an object, but not to list its bucket.
    if (!(error instanceof HttpError && error.response.statusCode === 403) || !/\.\w+$/.test(pattern)) throw error;
    const head = await request(`${base}/${encodePath(pattern)}`, { method: "HEAD", authorize }).catch(() =>
      Promise.reject(error),
    );
    files = [objectAt(base, pattern, posix.basename(pattern), head.header("content-length"), head.header("etag"))];
  }
  if (files.length === 0) throw new UserError(`There is no object at ${address.url}.`);
  return { files, isFolder: files[0]!.url !== `${base}/${encodePath(pattern)}`, region, notes: [] };
}

export const s3: Service = {
  async list(address) {
    // R2 takes us-east-1 to mean its only region.
    const region = process.env.AWS_REGION ?? process.env.AWS_DEFAULT_REGION ?? "us-east-1";
    return listIn(region, address).catch((error: unknown) => {
      const actual = error instanceof HttpError && error.response.header("x-amz-bucket-region");
      if (actual && actual !== region && /^[\w-]+$/.test(actual)) return listIn(actual, address);
      throw error;
    });
  },
  authorizer,
  explain,
};
