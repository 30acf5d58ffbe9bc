/** HTTP with retries, redirects and the usual proxy variables. Bodies arrive as sent, never decompressed. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Dispatcher } from "undici";
import { errorCode, messageOf, UserError } from "../util/errors.ts";

export type Headers = Record<string, string>;
export type Response = Dispatcher.ResponseData & { url: string; header(name: string): string | undefined };

/** The headers that prove who is asking. They are made anew for each attempt, and sent to the first host only. */
export type Authorize = (url: string, method: string) => Headers | Promise<Headers>;

const ATTEMPTS = 5;
const MAX_REDIRECTS = 10;
const MAX_WAIT_SECONDS = 120;
const PASSING_FAULTS = new Set([408, 429, 500, 502, 503, 504]);

/** A URL that is safe to show: a query or a user name may be a credential. */
export function shownUrl(url: string): string {
  return url.replace(/(?<=\/\/)[^/]*@|[?#].*/g, "");
}

export class HttpError extends UserError {
  constructor(
    readonly response: Response,
    readonly body: string,
  ) {
    super(`${shownUrl(response.url)} answered with HTTP ${response.statusCode}.`);
  }
}

export class UnreachableError extends UserError {}

let agent: Dispatcher | undefined;

async function follow(url: string, method: "GET" | "HEAD", headers: Headers, authorize?: Authorize): Promise<Response> {
  const undici = await import("undici");
  agent ??= new undici.EnvHttpProxyAgent({ headersTimeout: 60_000, bodyTimeout: 120_000 });
  const first = new URL(url);
  const basic = `${decodeURIComponent(first.username)}:${decodeURIComponent(first.password)}`;
  let current = first;
  for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
    const credentials = first.username
      ? { authorization: `Basic ${Buffer.from(basic).toString("base64")}` }
      : await authorize?.(current.href, method);
    const sent = {
      "user-agent": "corpusmith",
      "accept-encoding": "identity",
      ...headers,
      ...(current.origin === first.origin && credentials),
    };
    const response = await undici.request(current.origin + current.pathname + current.search, {
      method,
      headers: sent,
      dispatcher: agent,
    });
    const header = (name: string): string | undefined => response.headers[name]?.toString();
    const location = header("location");
    if (![301, 302, 303, 307, 308].includes(response.statusCode) || !location) return { ...response, url, header };
    await response.body.dump();
    const next = new URL(location, current);
    if (current.protocol === "https:" && next.protocol !== "https:")
      throw new UserError(`${shownUrl(url)} redirects to an unencrypted address.`);
    current = next;
  }
  throw new UserError(`${shownUrl(url)} redirects without end.`);
}

export function backOff(attempt: number, retryAfter?: string): Promise<void> {
  const asked =
    retryAfter && (/^\d+$/.test(retryAfter) ? Number(retryAfter) : (Date.parse(retryAfter) - Date.now()) / 1000);
  return sleep(1000 * Math.min(MAX_WAIT_SECONDS, Math.max(asked || 0, 0.1 * 3 ** (attempt - 1))));
}

export interface RequestOptions {
  method?: "GET" | "HEAD";
  headers?: Headers;
  authorize?: Authorize;
}

/** A successful response. Faults that may pass are tried again; any other status is an `HttpError`. */
export async function request(
  url: string,
  { method = "GET", headers = {}, authorize }: RequestOptions = {},
): Promise<Response> {
  for (let attempt = 1; ; attempt++) {
    let response: Response;
    try {
      response = await follow(url, method, headers, authorize);
    } catch (error) {
      if (error instanceof UserError) throw error;
      const isHopeless = /^(ENOTFOUND|ECONNREFUSED|ERR_INVALID_URL)$|CERT/.test(errorCode(error) ?? "");
      if (attempt >= (isHopeless ? 2 : ATTEMPTS))
        throw new UnreachableError(`Cannot reach ${shownUrl(url)}: ${messageOf(error) || errorCode(error)}`);
      await backOff(attempt);
      continue;
    }
    if (response.statusCode < 300) return response;
    const body = await response.body.text().catch(() => "");
    if (!PASSING_FAULTS.has(response.statusCode) || attempt === ATTEMPTS) throw new HttpError(response, body);
    await backOff(attempt, response.header("retry-after"));
  }
}

export async function jsonOf<T>(response: Response): Promise<T> {
  try {
    return (await response.body.json()) as T;
  } catch {
    throw new UserError(`${shownUrl(response.url)} did not answer with JSON.`);
  }
}

export function encodePath(path: string): string {
  return path.split("/").map(encodeURIComponent).join("/");
}
