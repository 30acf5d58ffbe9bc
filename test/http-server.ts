import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";

/** A loopback server. Its log has the method, path and headers of each request. */
export async function serve(handle) {
  const log = [];
  const server = createServer((request, response) => {
    const url = new URL(request.url, origin);
    log.push({ method: request.method, path: decodeURIComponent(url.pathname), headers: request.headers });
    const send = (status, body = "", headers = {}) => {
      const bytes = Buffer.from(typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body));
      response.writeHead(status, { "content-length": bytes.length, ...headers }).end(bytes);
    };
    handle({ ...log.at(-1), query: url.searchParams, send, response, log });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${server.address().port}`;
  const stop = () => {
    server.close();
    server.closeAllConnections();
  };
  onTestFinished(stop);
  return { origin, log, stop };
}
