/** Sends requests one by one, as fast as the servers take them. */
import type { Dispatcher } from "undici";
import { isUnreachable, newAgent, retryAfterMs } from "../remote/http.ts";
import { errorCode, messageOf, UserError } from "../util/errors.ts";
import type { Stop } from "../util/tasks.ts";
import type { Budget } from "./budget.ts";
import { type ChatTask, failedReply, type Reply } from "./chat.ts";
import { type Protocol, statusMayPass } from "./protocols/protocol.ts";
import type { Sending } from "./sending.ts";
import { type Server, Servers } from "./servers.ts";

const DEFAULT_CONCURRENCY = 64;
const MAX_OUTAGES = 4;
const MAX_THROTTLES = 40;
const MAX_WAIT_MS = 15 * 60_000;
const MAX_FAILURES_IN_A_ROW = 200;
/** Refusals that no wait and no other row will get past: no credit, a daily quota, a bad key. */
const HOPELESS = /insufficient_quota|billing_error|spend_limit|credit balance is too low|PerDay|API_KEY_INVALID/;

interface Answer {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  body: string;
}

/** The lowest of undici's interfaces: a stream for each reply would cost as much as all else together. */
function post(
  agent: Dispatcher,
  { origin, path }: Server,
  headers: Record<string, string>,
  body: string,
): Promise<Answer> {
  return new Promise((resolve, reject) => {
    const answer: Answer = { status: 0, headers: {}, body: "" };
    const chunks: Buffer[] = [];
    agent.dispatch(
      { origin, path, method: "POST", headers, body },
      {
        onRequestStart(): void {},
        onResponseStart(_, status, received): void {
          answer.status = status;
          answer.headers = received;
        },
        onResponseData: (_, chunk) => void chunks.push(chunk),
        onResponseEnd(): void {
          answer.body = (chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks)).toString();
          resolve(answer);
        },
        onResponseError: (_, error) => reject(error),
      },
    );
  });
}

function backOffMs(tries: number): number {
  return Math.min(30_000, 250 * 2 ** tries) * (1 - Math.random() / 4);
}

function askedWaitMs({ headers, body }: Answer): number | undefined {
  const inBody = /"retryDelay"\s*:\s*"([\d.]+)s"/.exec(body)?.[1];
  return Number(headers["retry-after-ms"]) || retryAfterMs(headers["retry-after"]?.toString() ?? inBody);
}

function parsed(protocol: Protocol, body: string): Reply | undefined {
  try {
    return protocol.reply(JSON.parse(body));
  } catch {
    return undefined;
  }
}

class OnlineSender {
  private failuresInARow = 0;
  private hasSucceeded = false;
  readonly servers: Servers;

  constructor(
    private readonly sending: Sending,
    private readonly agent: Dispatcher,
    concurrency: number,
  ) {
    const { protocol } = sending;
    this.servers = new Servers(
      protocol.connection.urls.map((url) => url + protocol.chatPath()),
      concurrency,
    );
  }

  /** A reply, or why there is none and whether another try counts against `max_retries`. */
  private async tryOn(
    server: Server,
    body: string,
    throttles: number,
  ): Promise<Reply | "throttled" | { mayPass: string; waitMs?: number }> {
    const { protocol, model, count } = this.sending;
    const { connection } = protocol;
    const headers = { "content-type": "application/json", "user-agent": "corpusmith", ...(await connection.headers()) };
    const sentAt = performance.now();
    let answer: Answer;
    try {
      answer = await post(this.agent, server, headers, body);
    } catch (error) {
      const cause = messageOf(error) || errorCode(error);
      if (!isUnreachable(error)) {
        server.shrink(sentAt);
        const isLate = errorCode(error) === "UND_ERR_HEADERS_TIMEOUT";
        const late = `There was no reply in ${model.timeout} seconds. Raise "timeout", or lower "concurrency".`;
        return { mayPass: isLate ? late : `The connection failed: ${cause}` };
      }
      if (server.shrink(sentAt, backOffMs(server.outages))) server.outages++;
      if (this.servers.all.some(({ outages }) => outages < MAX_OUTAGES)) return "throttled";
      throw new UserError(`Cannot reach ${server.origin}: ${cause}. Is the server running?`);
    }
    server.outages = 0;
    const { status } = answer;
    if (status < 300) {
      // A server that queues what it cannot take pushes back only by being slow.
      if (performance.now() - sentAt > (model.timeout * 1000) / 4) server.shrink(sentAt);
      else server.grow();
      return (
        parsed(protocol, answer.body) ?? { mayPass: `It is not a reply. ${connection.explain(status, answer.body)}` }
      );
    }
    const detail = connection.explain(status, answer.body);
    const waitMs = askedWaitMs(answer);
    const isMisdirected =
      status < 400 || [401, 402].includes(status) || ([403, 404, 405].includes(status) && !this.hasSucceeded);
    if (isMisdirected || HOPELESS.test(answer.body) || throttles >= MAX_THROTTLES || (waitMs ?? 0) > MAX_WAIT_MS) {
      const advice = status === 404 ? ` Check the model's "name", and "base_url", which often ends in /v1.` : "";
      throw new UserError(`${server.origin}${server.path} answered with ${detail}${advice}`);
    }
    if (status === 429 || /Loading model/.test(answer.body)) {
      count("rate_limited");
      server.shrink(sentAt, waitMs ?? backOffMs(throttles));
      return "throttled";
    }
    if (status === 503 || status === 529) server.shrink(sentAt, waitMs);
    return statusMayPass(status) ? { mayPass: detail, waitMs } : failedReply(detail);
  }

  /** Records the task's reply, and returns it. A server's place is held until then, so only what is in flight can be lost. */
  async send(task: ChatTask): Promise<Reply | undefined> {
    const { protocol, model, backlog, count } = this.sending;
    const body = JSON.stringify(protocol.body(task));
    for (let retries = 0, throttles = 0; ;) {
      const server = await this.servers.take();
      if (!server) return undefined;
      let waitMs = 0;
      try {
        const outcome = await this.tryOn(server, body, throttles);
        if (outcome === "throttled") throttles++;
        else if ("mayPass" in outcome && retries < model.max_retries) {
          count("retries");
          waitMs = outcome.waitMs ?? backOffMs(retries);
          retries++;
        } else {
          const reply = "mayPass" in outcome ? failedReply(outcome.mayPass) : outcome;
          await backlog.record(task, reply);
          this.watchFailures(reply);
          return reply;
        }
      } finally {
        this.servers.release(server);
      }
      if (waitMs > 0) await this.servers.pause(waitMs);
    }
  }

  private watchFailures({ fault }: Reply): void {
    const hasFailed = fault?.reason === "request_failed";
    this.hasSucceeded ||= !hasFailed;
    this.failuresInARow = hasFailed ? this.failuresInARow + 1 : 0;
    if (this.failuresInARow < MAX_FAILURES_IN_A_ROW) return;
    throw new UserError(
      `${MAX_FAILURES_IN_A_ROW} requests failed in a row, the last with ${fault!.detail} Once that is mended, run again with --retry-failed.`,
    );
  }
}

async function sendWithin(budget: Budget, sender: OnlineSender, { cost }: Sending, task: ChatTask): Promise<boolean> {
  const reserved = await budget.reserve(task.request);
  if (reserved === undefined) return false;
  let reply: Reply | undefined;
  try {
    reply = await sender.send(task);
    if (reserved > 0 && reply?.text && !reply.usage)
      throw new UserError(
        'The server does not say how many tokens it bills, so "max_cost" cannot be kept. Remove it to go on.',
      );
  } catch (error) {
    // Before the release, which lets the requests that wait for it go.
    sender.servers.close();
    throw error;
  } finally {
    budget.release(reserved, reply ? cost(reply) : 0);
  }
  return true;
}

export async function sendOnline(sending: Sending, tasks: AsyncIterator<ChatTask>): Promise<Stop | undefined> {
  const { model, budget, signal } = sending;
  const concurrency = model.concurrency ?? DEFAULT_CONCURRENCY;
  const agent = await newAgent(model.timeout);
  signal?.throwIfAborted();
  const sender = new OnlineSender(sending, agent, concurrency);
  const errors: unknown[] = [];
  let stop: Stop | undefined;
  // After an error no more is sent, but the replies on their way are paid for, so they are awaited and kept.
  const lane = async (): Promise<void> => {
    try {
      while (errors.length === 0 && !stop) {
        const { done, value: task } = await tasks.next();
        if (done) return;
        if (!budget) await sender.send(task);
        else if (!(await sendWithin(budget, sender, sending, task))) stop = budget.stop;
      }
    } catch (error) {
      errors.push(error);
      sender.servers.close();
    }
  };
  const abort = (): void => {
    errors.push(signal!.reason);
    sender.servers.close();
  };
  signal?.addEventListener("abort", abort);
  await Promise.all(Array.from({ length: concurrency * sender.servers.all.length }, lane));
  signal?.removeEventListener("abort", abort);
  sender.servers.close();
  await agent.close();
  if (errors.length > 0) throw errors[0];
  return stop && budget?.stop;
}
