/** The viewer's web server. It serves three files of its own, and the explorer's answers. */
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { explore, type Pipeline, type Questions, UserError } from "../index.ts";
import { errorCode, messageOf } from "../util/errors.ts";
import { packagePath } from "../util/files.ts";
import { isFromAnotherUser } from "./peer-user.ts";

const USUAL_PORT = 4747;
const PORT_PROBLEMS: Record<string, string> = { EADDRINUSE: "is in use", EACCES: "is not open to this user" };
/** Any port, since an SSH tunnel may have another at its near end. */
const OWN_HOST = /^(127\.0\.0\.1|localhost)(:\d+)?$/i;
const MOST_CHARACTERS = 50_000;
const FILES: Record<string, [name: string, type: string]> = {
  "/": ["index.html", "text/html"],
  "/main.js": ["main.js", "text/javascript"],
  "/style.css": ["style.css", "text/css"],
};
const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
};

type Reply = [status: number, type: string, body: string | Buffer];

function forPage(_: string, value: unknown): unknown {
  if (typeof value === "bigint") return `${value}`;
  if (typeof value !== "string" || value.length <= MOST_CHARACTERS) return value;
  return `${value.slice(0, MOST_CHARACTERS).toWellFormed()}… [cut for display]`;
}

async function replyTo(request: IncomingMessage, ask: Questions): Promise<Reply> {
  const refusal = (status: number, message: string): Reply => [status, "text/plain", message];
  // Another site's name can be made to point here, and its pages could then read the rows.
  if (!OWN_HOST.test(request.headers.host ?? "")) return refusal(403, "Open the viewer as 127.0.0.1 or localhost.");
  if (await isFromAnotherUser(request.socket)) return refusal(403, "This viewer belongs to another user.");
  if (request.method !== "GET" && request.method !== "HEAD") return refusal(405, "The viewer only reads.");
  const [path = "", query] = request.url!.split(/\?(.*)/s);
  const file = FILES[path];
  if (file) return [200, file[1], readFileSync(packagePath("dist", "viewer", file[0]))];
  const name = path.replace(/^\/api\//, "");
  if (!Object.hasOwn(ask, name)) return refusal(404, "There is no such page.");
  if (/^(cross|same)-site$/.test(`${request.headers["sec-fetch-site"]}`))
    return refusal(403, "Only the viewer's own page may ask.");
  try {
    const question = ask[name as keyof Questions] as (given: unknown) => Promise<unknown>;
    const answer = await question(JSON.parse(new URLSearchParams(query).get("q") ?? "{}"));
    return [200, "application/json", JSON.stringify(answer, forPage)];
  } catch (error) {
    return refusal(error instanceof UserError || error instanceof SyntaxError ? 400 : 500, messageOf(error));
  }
}

async function listen(server: Server, port?: number): Promise<void> {
  try {
    await once(server.listen(port ?? USUAL_PORT, "127.0.0.1"), "listening");
  } catch (error) {
    const problem = PORT_PROBLEMS[errorCode(error) ?? ""];
    if (!problem) throw error;
    if (port !== undefined) throw new UserError(`Port ${port} ${problem}. Name another with --port.`);
    await listen(server, 0);
  }
}

export async function serve(load: () => Pipeline, port?: number): Promise<{ url: string; close(): Promise<void> }> {
  const explorer = await explore(load);
  const server = createServer(async (request, response) => {
    const [status, type, body] = await replyTo(request, explorer.ask);
    response.writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8` }).end(body);
  });
  const close = (): Promise<void> => {
    server.close();
    server.closeAllConnections();
    return explorer.close();
  };
  await listen(server, port).catch(async (error: unknown) => {
    await close();
    throw error;
  });
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`, close };
}
