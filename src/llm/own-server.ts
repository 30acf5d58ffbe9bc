/** Starts the user's own server, such as vLLM or llama.cpp's, for as long as there are requests to send. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { HttpError, request } from "../remote/http.ts";
import { UserError } from "../util/errors.ts";
import type { Model } from "./settings.ts";

const DEFAULT_TIMEOUT_SECONDS = 1800;
const HEALTH_POLL_MS = 250;
const KEPT_LOG_CHARACTERS = 2000;
/** Stops the server and all that it started when our end of the pipe closes, which even kill -9 brings about. */
const WATCHDOG = `exec 3<&0; "$@" </dev/null & server=$!; (read -r _ <&3; trap '' TERM; kill -TERM 0; sleep 20; kill -KILL 0) >/dev/null 2>&1 & trap '' TERM; wait $server`;

export async function freePort(): Promise<number> {
  const probe = createServer();
  await once(probe.listen(0, "127.0.0.1"), "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

async function isHealthy(url: string): Promise<boolean> {
  try {
    await (await request(`${url}/models`, { attempts: 1, timeoutSeconds: 5 })).body.dump();
    return true;
  } catch (error) {
    // One that asks for a key is up. llama.cpp answers 503 while it loads.
    return error instanceof HttpError && error.response.statusCode < 500;
  }
}

/** Calls `use` with the server's base URL. */
export async function withOwnServer<T>(
  { server: command = [], server_timeout: timeoutSeconds = DEFAULT_TIMEOUT_SECONDS }: Model,
  cwd: string,
  signal: AbortSignal | undefined,
  use: (url: string) => Promise<T>,
): Promise<T> {
  const port = await freePort();
  const words = command.map((word) => word.replaceAll("{port}", `${port}`));
  const child = spawn("sh", ["-c", WATCHDOG, "sh", ...words], { cwd, detached: true });
  const ended = once(child, "exit");
  let log = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text: string) => {
      log = (log + text).slice(-KEPT_LOG_CHARACTERS);
    });
  }
  const url = `http://127.0.0.1:${port}/v1`;
  const stopped = (): UserError =>
    new UserError(`the server ended with status ${child.exitCode}. The end of its log:\n${log}`);
  try {
    for (const deadline = Date.now() + 1000 * timeoutSeconds; !(await isHealthy(url)); await sleep(HEALTH_POLL_MS)) {
      signal?.throwIfAborted();
      if (child.exitCode !== null) throw stopped();
      if (Date.now() > deadline)
        throw new UserError(
          `the server did not answer in ${timeoutSeconds} seconds. Raise "server_timeout". The end of its log:\n${log}`,
        );
    }
    return await use(url).catch((error: unknown) => Promise.reject(child.exitCode === null ? error : stopped()));
  } finally {
    child.stdin.destroy();
    await ended;
    for (const stream of [child.stdout, child.stderr]) stream.destroy();
  }
}
