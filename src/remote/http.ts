/** HTTP with retries, redirects and the usual proxy variables. Bodies arrive as sent, never decompressed. */
import { createReadStream, statSync } from "node:fs";
import { Readable } from "node:stream";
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
const PASSING_FAULTS = new Set([408, 429, 500, 502, 503, 504, 529]);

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

export async function newAgent(timeoutSeconds: number): Promise<Dispatcher> {
  const { EnvHttpProxyAgent } = await import("undici");
  const exempt = process.env.no_proxy ?? process.env.NO_PROXY ?? "";
  return new EnvHttpProxyAgent({
    // A proxy cannot reach a server on this machine, and should not see what is meant for it.
    noProxy: exempt === "*" ? exempt : `${exempt},localhost,127.0.0.1,[::1]`,
    headersTimeout: 1000 * timeoutSeconds,
    bodyTimeout: 1000 * Math.max(120, timeoutSeconds),
  });
}

/** Whether a request failed before it could be sent. */
export function isUnreachable(error: unknown): boolean {
  return /^(ENOTFOUND|ECONNREFUSED|ERR_INVALID_URL|E(HOST|NET)UNREACH|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$|CERT/.test(
    errorCode(error) ?? "",
  );
}

async function follow(
  url: string,
  { method = "GET", headers, authorize, body, timeoutSeconds }: RequestOptions,
): Promise<Response> {
  const undici = await import("undici");
  agent ??= await newAgent(60);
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
      body: body?.(),
      headersTimeout: timeoutSeconds && 1000 * timeoutSeconds,
      dispatcher: agent,
    });
    const header = (name: string): string | undefined => response.headers[name]?.toString();
    const location = header("location");
    if (![301, 302, 303, 307, 308].includes(response.statusCode) || !location || body)
      return { ...response, url, header };
    await response.body.dump();
    const next = new URL(location, current);
    if (current.protocol === "https:" && next.protocol !== "https:")
      throw new UserError(`${shownUrl(url)} redirects to an unencrypted address.`);
    current = next;
  }
  throw new UserError(`${shownUrl(url)} redirects without end.`);
}

/** A retry-after header holds seconds or a date. */
export function retryAfterMs(value: string | undefined): number | undefined {
  const wait = /^[\d.]+$/.test(value ?? "") ? 1000 * Number(value) : Date.parse(value ?? "") - Date.now();
  return wait >= 0 ? wait : undefined;
}

export function backOff(attempt: number, retryAfter?: string): Promise<void> {
  return sleep(Math.min(1000 * MAX_WAIT_SECONDS, Math.max(retryAfterMs(retryAfter) ?? 0, 100 * 3 ** (attempt - 1))));
}

export interface RequestOptions {
  method?: "GET" | "HEAD" | "POST";
  headers?: Headers;
  authorize?: Authorize;
  /** Called for each attempt. */
  body?(): string | Readable;
  /** 1 for a request that must not be repeated. */
  attempts?: number;
  timeoutSeconds?: number;
}

/** Posts a file between `head` and `tail`, without holding it in memory. */
export function fileBody(path: string, headers: Headers, head = "", tail = ""): RequestOptions {
  async function* bytes(): AsyncGenerator<Buffer> {
    if (head) yield Buffer.from(head);
    yield* createReadStream(path);
    if (tail) yield Buffer.from(tail);
  }
  const length = statSync(path).size + Buffer.byteLength(head + tail);
  return {
    method: "POST",
    headers: { ...headers, "content-length": `${length}` },
    body: () => Readable.from(bytes(), { objectMode: false }),
  };
}

/** A successful response. Faults that may pass are tried again; any other status is an `HttpError`. */
export async function request(url: string, options: RequestOptions = {}): Promise<Response> {
  const { attempts = ATTEMPTS } = options;
  for (let attempt = 1; ; attempt++) {
    let response: Response;
    try {
      response = await follow(url, options);
    } catch (error) {
      if (error instanceof UserError) throw error;
      if (attempt >= Math.min(attempts, isUnreachable(error) ? 2 : attempts))
        throw new UnreachableError(`Cannot reach ${shownUrl(url)}: ${messageOf(error) || errorCode(error)}`);
      await backOff(attempt);
      continue;
    }
    if (response.statusCode < 300) return response;
    const body = await response.body.text().catch(() => "");
    if (!PASSING_FAULTS.has(response.statusCode) || attempt === attempts) throw new HttpError(response, body);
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
