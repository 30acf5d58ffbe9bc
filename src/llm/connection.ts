/** Where a provider is, and who is asking. Keys come from the environment, and are struck from every message. */
import { type Headers, HttpError, jsonOf, type RequestOptions, type Response, request } from "../remote/http.ts";
import { toArray } from "../util/collections.ts";
import { SettingError, UserError } from "../util/errors.ts";
import type { Wire } from "./protocols/protocol.ts";
import { type Model, address as serverAddress } from "./settings.ts";

export interface Service {
  url: string;
  urlVariable: string;
  keyVariables: string[];
  /** An ending that users may give the base URL, and that the paths have already. */
  version?: RegExp;
  headers(key: string | undefined): Headers;
  /** Another way to a key, for the provider's own servers only. */
  token?(): Promise<string>;
}

export class ProviderError extends UserError {
  constructor(
    message: string,
    readonly status: number,
    readonly retryAfter?: string,
  ) {
    super(message);
  }
}

export function isLoopback(url: string): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(url).hostname);
}

export class Connection {
  readonly urls: string[];
  /** The provider's own server. */
  readonly isOfficial: boolean;
  private key?: string;
  private usesToken?: boolean;

  constructor(
    private readonly model: Model,
    private readonly service: Service,
  ) {
    const urls = toArray(model.base_url ?? (process.env[service.urlVariable] || service.url));
    this.urls = urls.map((url) => url.replace(/\/+(chat\/completions\/?)?$/, "").replace(service.version ?? "", ""));
    // The address is shown in messages and kept in job records, so the environment's meets the config's rules.
    const [issue] = serverAddress.safeParse(this.url).error?.issues ?? [];
    if (issue) throw new UserError(`${service.urlVariable}: ${issue.message}`);
    this.isOfficial = this.urls.every((url) => this.isProviders(url));
    this.key = this.keyVariables.map((name) => process.env[name]?.trim()).find(Boolean);
  }

  get url(): string {
    return this.urls[0]!;
  }

  /** Whether an address is on one of the provider's own servers. */
  isProviders(url: string): boolean {
    const domainOf = (each: string): string => new URL(each).hostname.split(".").slice(-2).join(".");
    return url.startsWith("https:") && domainOf(url) === domainOf(this.service.url);
  }

  /** A provider's key is not for another company's server, unless the config asks for that. */
  private get keyVariables(): string[] {
    const { api_key_env: named, base_url } = this.model;
    if (named) return [named];
    return this.isOfficial || !base_url || this.urls.every(isLoopback) ? this.service.keyVariables : [];
  }

  /** Settings that reach the same server with the same key, whatever the environment's base URL is by then. */
  get pinned(): Partial<Model> {
    const source = this.keyVariables.find((name) => process.env[name]?.trim());
    return { base_url: this.url, api_key_env: this.isOfficial ? this.model.api_key_env : source };
  }

  async headers(): Promise<Headers> {
    const { token } = this.service;
    this.usesToken ??= !this.key && !this.model.api_key_env && this.isOfficial && token !== undefined;
    if (this.usesToken) this.key = await token!();
    if (!this.key && (this.isOfficial || this.model.api_key_env)) {
      throw new SettingError(["model"], `there is no key. Set the environment variable ${this.keyVariables[0]}.`);
    }
    if (/[^\x21-\x7e]/.test(this.key ?? ""))
      throw new SettingError(["model"], `${this.keyVariables[0]} holds a character that no key has.`);
    return this.service.headers(this.key);
  }

  withoutKey(text: string): string {
    return this.key && this.key.length >= 4 ? text.replaceAll(this.key, "(key)") : text;
  }

  /** A refusal, in the provider's words. */
  explain(status: number, body: string): string {
    const said = /"message"\s*:\s*"((?:[^"\\]|\\.)*)"/.exec(body)?.[1] ?? body;
    const advice = status === 401 && !this.key ? ' No key was sent: name its variable in "api_key_env".' : "";
    return `HTTP ${status}: ${this.withoutKey(said).slice(0, 500)}${advice}`;
  }

  /** `address` is a path below the base URL, or a whole address. Only `trusted` origins and the base URL's get the key. */
  async send(address: string, options: RequestOptions = {}, trusted?: string): Promise<Response> {
    const url = address.startsWith("/") ? this.url + address : address;
    const isTrusted = [this.url, trusted].some((each) => each && new URL(each).origin === new URL(url).origin);
    try {
      return await request(url, {
        timeoutSeconds: this.model.timeout,
        ...options,
        authorize: isTrusted ? () => this.headers() : undefined,
      });
    } catch (error) {
      if (!(error instanceof HttpError)) throw error;
      const { statusCode } = error.response;
      throw new ProviderError(
        `${error.message.replace(/HTTP \d+\.$/, "")}${this.explain(statusCode, error.body)}`,
        statusCode,
        error.response.header("retry-after"),
      );
    }
  }

  async get(address: string, trusted?: string): Promise<Wire> {
    return jsonOf(await this.send(address, {}, trusted));
  }

  async post(address: string, json: object, options: RequestOptions = {}): Promise<Wire> {
    const headers = { "content-type": "application/json" };
    return jsonOf(await this.send(address, { method: "POST", headers, body: () => JSON.stringify(json), ...options }));
  }
}
