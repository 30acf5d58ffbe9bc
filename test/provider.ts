/** A loopback server that speaks the online and batch protocols of OpenAI, Anthropic, Gemini and Vertex. */
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { DIALECTS } from "./provider-dialects.ts";
import { jsonLines } from "./support.ts";

const linesIn = (text) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

/**
 * `respond(prompt, { body, tries })` gives the reply's text, or `{ text, reasoning, finish: "cut_off" | "refused" }`, or
 * `{ status, headers, message }`. In a batch job it may also give `{ lost: "dropped" | "expired" }`.
 * Online, `fields` replace those of the provider's reply.
 * `onCall(stage, moment)` sees each batch call "before" and "after" it takes effect, and may answer with a status instead.
 */
export async function mockProvider(respond = (prompt) => `echo ${prompt}`) {
  const mock = {
    respond,
    requests: [],
    jobs: [],
    onCall: () => undefined,
    pollsToEnd: 1,
    inFlight: 0,
    mostInFlight: 0,
  };
  const files = new Map();

  const ask = (api, body, headers) => {
    const prompt = DIALECTS[api].prompt(body);
    const tries = mock.requests.filter((each) => each.prompt === prompt).length;
    mock.requests.push({ api, prompt, body, headers });
    return mock.respond(prompt, { body, tries });
  };
  const outcomeOf = (answer) => (typeof answer === "string" ? { text: answer } : answer);

  const addJob = (api, lines, fields) => {
    const job = { api, lines, id: `job${mock.jobs.length}`, state: "running", polls: 0, ...fields };
    mock.jobs.push(job);
    return describe(job);
  };
  const end = (job, lines, state) => {
    const dialect = DIALECTS[job.api];
    const outcomes = lines.map((line) => outcomeOf(ask(job.api, dialect.bodyIn(line))));
    const results = lines.flatMap((line, index) =>
      outcomes[index].lost === "dropped" ? [] : [dialect.result(line, outcomes[index])],
    );
    job.state = state ?? (outcomes.some(({ lost }) => lost === "expired") ? "expired" : "done");
    results.reverse();
    const isError = (result) => job.api === "openai" && result.response?.status_code !== 200;
    files.set(`${job.folder ?? ""}${job.id}-out`, jsonLines(results.filter((result) => !isError(result))));
    files.set(`${job.id}-errors`, jsonLines(results.filter(isError)));
  };
  const describe = (job) => DIALECTS[job.api].job(job, mock.url);
  const jobNamed = (id) => mock.jobs.find((job) => job.id === id);
  const poll = (id) => {
    const job = jobNamed(id);
    if (job.state === "running" && ++job.polls >= mock.pollsToEnd) {
      job.failure = mock.failJob?.(job);
      if (job.failure) job.state = "failed";
      else end(job, job.lines);
    }
    return describe(job);
  };
  const cancel = (id) => {
    const job = jobNamed(id);
    end(job, job.lines.slice(0, job.lines.length / 2), "cancelled");
    return describe(job);
  };
  const store = (name, text) => files.set(name, text) && name;
  /** Pages of two, newest first. */
  const page = (after, limit = 2) => {
    const all = mock.jobs.toReversed();
    const rest = all.slice(all.findIndex(({ id }) => id === after) + 1);
    const shown = rest.slice(0, Math.min(2, limit));
    return {
      data: shown.map(describe),
      has_more: rest.length > shown.length,
      next: rest.length > shown.length ? shown.at(-1).id : undefined,
    };
  };
  const tokenPage =
    (field) =>
    ({ query }) => {
      const { data, next } = page(query.get("pageToken"));
      return { [field]: data, nextPageToken: next };
    };

  const routes = [
    [
      "upload",
      /^POST \/v1\/files$/,
      async ({ raw, headers }) => {
        const form = await new Response(raw, { headers: { "content-type": headers["content-type"] } }).formData();
        return form.get("purpose") === "batch" && { id: store(`file-${files.size}`, await form.get("file").text()) };
      },
    ],
    [
      "create",
      /^POST \/v1\/batches$/,
      ({ json }) => addJob("openai", linesIn(files.get(json().input_file_id)), { sent: json() }),
    ],
    ["create", /^POST \/v1\/messages\/batches$/, ({ json }) => addJob("anthropic", json().requests)],
    [
      "list",
      /^GET \/v1\/(?:messages\/)?batches$/,
      ({ query }) => page(query.get("after") ?? query.get("after_id"), query.get("limit")),
    ],
    [
      "download",
      /^GET (?:\/v1\/files|\/v1beta\/files|\/results|\/storage\/v1\/b\/bucket\/o)\/(.+?)(?:\/content|:download)?$/,
      (_, name) => files.get(decodeURIComponent(name)),
    ],
    ["cancel", /^POST .*\/(job\d+)[/:]cancel$/, (_, id) => cancel(id)],
    ["poll", /^GET .*\/(job\d+)$/, (_, id) => poll(id)],
    [
      "upload",
      /^POST \/upload\/v1beta\/files$/,
      ({ response }) => response.setHeader("x-goog-upload-url", `${mock.url}/bytes?id=1`) && {},
    ],
    ["upload", /^POST \/bytes$/, ({ raw }) => ({ file: { name: store(`files/in${files.size}`, `${raw}`) } })],
    [
      "create",
      /^POST \/v1beta\/models\/[^/]+:batchGenerateContent$/,
      ({ json }) => addJob("gemini", linesIn(files.get(json().batch.inputConfig.fileName)), { sent: json().batch }),
    ],
    ["list", /^GET \/v1beta\/batches$/, tokenPage("operations")],
    [
      "upload",
      /^POST \/upload\/storage\/v1\/b\/bucket\/o$/,
      ({ raw, query }) => ({ name: store(query.get("name"), `${raw}`) }),
    ],
    [
      "create",
      /^POST \/v1\/projects\/p\/locations\/[^/]+\/batchPredictionJobs$/,
      ({ json }) => {
        const [input, output] = [
          json().inputConfig.gcsSource.uris[0],
          json().outputConfig.gcsDestination.outputUriPrefix,
        ].map((uri) => uri.replace("gs://bucket/", ""));
        return addJob("vertex", linesIn(files.get(input)), { sent: json(), folder: `${output}/prediction-1/` });
      },
    ],
    ["list", /^GET .*\/batchPredictionJobs$/, tokenPage("batchPredictionJobs")],
    [
      "objects",
      /^GET \/storage\/v1\/b\/bucket\/o$/,
      ({ query }) => ({
        items: [...(mock.hidesObjects ? [] : files.keys())]
          .filter((name) => name.startsWith(query.get("prefix")))
          .map((name) => ({ name })),
      }),
    ],
  ];

  const server = createServer(async (request, response) => {
    const send = (status, body, headers) =>
      response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
    const { pathname, searchParams: query } = new URL(request.url, mock.url);
    const raw = await buffer(request).catch(() => undefined);
    if (!raw) return;
    const call = { raw, query, response, headers: request.headers, json: () => JSON.parse(raw) };
    const online = Object.keys(DIALECTS).find((api) => DIALECTS[api].path.test(pathname));
    if (online) {
      mock.mostInFlight = Math.max(mock.mostInFlight, ++mock.inFlight);
      const outcome = outcomeOf(await ask(online, call.json(), request.headers));
      mock.inFlight--;
      if (outcome.status)
        return send(
          outcome.status,
          { error: { message: outcome.message ?? "It failed.", ...outcome.error } },
          outcome.headers,
        );
      return send(200, { ...DIALECTS[online].reply(outcome), ...outcome.fields });
    }
    const [stage, pattern, handle] = routes.find(([, each]) => each.test(`${request.method} ${pathname}`)) ?? [];
    const hasKey = JSON.stringify(request.headers).includes("dummy-secret-key");
    let status = stage ? (hasKey ? await mock.onCall(stage, "before") : 401) : 404;
    const result = !status && (await handle(call, pattern.exec(`${request.method} ${pathname}`)[1]));
    status ||= await mock.onCall(stage, "after");
    return status ? send(status, { error: { message: "It failed." } }) : send(200, result);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  mock.close = () => {
    server.close();
    server.closeAllConnections();
  };
  onTestFinished(mock.close);
  mock.url = `http://127.0.0.1:${server.address().port}`;
  mock.addJob = addJob;
  /** The `model` setting that reaches this server. */
  mock.model = (more = {}) => ({
    api: "openai",
    name: "some-model",
    base_url: (more.api ?? "openai") === "openai" ? `${mock.url}/v1` : mock.url,
    ...(more.api === "vertex" && { project: "p", bucket: "gs://bucket/work" }),
    ...more,
  });
  /** The prompts sent since the last call, sorted. */
  let seen = 0;
  mock.sent = () => {
    const fresh = mock.requests.slice(seen);
    seen = mock.requests.length;
    return fresh.map(({ prompt }) => prompt).sort();
  };
  return mock;
}
