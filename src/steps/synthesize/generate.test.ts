import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test, vi } from "vitest";
import { mockProvider } from "../../../test/provider.ts";
import { documents, jsonLines, workspace } from "../../../test/support.ts";
import { run, trace } from "../../index.ts";

const raw = { uses: "read", sources: ["data.jsonl"] };
const LIST = { item_pattern: "<ITEM>(.*?)</ITEM>", patterns: { question: "<Q>(.*?)</Q>" } };
const items = (...questions) => questions.map((question) => `<ITEM><Q>\n${question}\n</Q></ITEM>`).join("\n");

async function setUp(records, respond, files = {}) {
  const mock = await mockProvider(respond);
  const space = workspace({
    "data.jsonl": jsonLines(typeof records[0] === "string" ? documents(records) : records),
    ...files,
  });
  const step = ({ model, ...settings } = {}) => ({
    uses: "generate",
    model: mock.model(model),
    ...(!settings.prompt && { template: "{{ text }}" }),
    ...settings,
  });
  return { mock, space, step, go: (settings, options) => space.run({ raw, out: step(settings) }, options) };
}

describe.each(["openai", "anthropic", "gemini", "vertex"])("online with %s", (api) => {
  test("replies, reasoning, faults and cost", async () => {
    const answers = {
      a: { text: "fine", reasoning: "hm" },
      b: { text: "half a", finish: "cut_off" },
      c: { text: "no", finish: "refused" },
      d: { status: 400 },
    };
    const { go, mock } = await setUp(["a", "b", "c", "d"], (prompt) => answers[prompt]);
    const model = { api, price: { input: 10, cached_input: 1, output: 100 }, max_tokens: 50, thinking_budget: 2000 };
    const { sql, report } = await go({ model, system: "Be brief." });
    expect(await sql("SELECT id, text, prompt, reply, reasoning FROM out")).toEqual([
      { id: "data:0", text: "a", prompt: "a", reply: "fine", reasoning: "hm" },
    ]);
    expect(await sql("SELECT reason, reply FROM out_rejected")).toEqual([
      { reason: "cut_off", reply: "half a" },
      { reason: "refused", reply: "no" },
      { reason: "request_failed", reply: null },
    ]);
    expect(report("out").cost).toBeCloseTo((3 * (60 * 10 + 40 * 1 + 30 * 100)) / 1e6, 10);
    expect(report("out").counts).toMatchObject({
      input_tokens: 300,
      output_tokens: 90,
      reasoning_tokens: 30,
      cached_tokens: 120,
    });
    const sent = JSON.stringify(mock.requests[0]);
    for (const part of ["Be brief.", ":2050", ":2000", "dummy-secret-key"]) expect(sent).toContain(part);
    expect(sent).not.toContain("temperature");
  });
});

test("an edit sends only what it changes, and what descends from that", async () => {
  const { space, mock, step } = await setUp(["a", "b", "c"], (prompt) =>
    prompt.length === 1 ? items(`${prompt}1?`, `${prompt}2?`) : `So: ${prompt}`,
  );
  const steps = (pattern, name = "asked") => ({
    raw,
    [name]: step({ extract: LIST }),
    solved: step({ template: "{{ question }}", extract: { patterns: { answer: pattern } } }),
  });
  await space.run(steps("So: (.*)"), { limit: 1 });
  expect(mock.sent()).toEqual(["a", "a1?"]);
  const { sql, pipeline } = await space.run(steps("So: (.*)"));
  expect(mock.sent()).toEqual(["a2?", "b", "b1?", "b2?", "c", "c1?", "c2?"]);
  expect((await sql("SELECT id, parent_id, text, question, answer, prompt FROM solved"))[1]).toEqual({
    id: "data:0_asked_001",
    parent_id: "data:0",
    text: "a",
    question: "a2?",
    answer: "a2?",
    prompt: "a2?",
  });
  expect((await trace(pipeline, "data:0")).descendants).toHaveLength(2);
  expect((await space.run(steps("So: (.*)"))).ran).toEqual([]);

  const renamed = await space.run(steps("(\\d)", "renamed"), { seed: 7 });
  expect(await renamed.column("SELECT answer FROM solved LIMIT 2")).toEqual(["1", "2"]);
  expect(mock.sent()).toEqual([]);
  space.write("data.jsonl", jsonLines(documents(["n", "a", "B", "c"])));
  await space.run(steps("(\\d)"));
  expect(mock.sent()).toEqual(["B", "B1?", "B2?", "n", "n1?", "n2?"]);
});

test("a plain rerun leaves failures, and a retry sends only them, with another seed", async () => {
  const { go, mock } = await setUp(["ok", "odd", "bad"], (prompt, { tries }) =>
    tries > 0 || prompt === "ok" ? items("q") : prompt === "odd" ? "Sorry?" : { status: 400 },
  );
  expect((await go({ extract: LIST })).report("out").rejected_by_reason).toEqual({ request_failed: 1, unparseable: 1 });
  mock.sent();
  await go({ extract: LIST });
  expect(mock.sent()).toEqual([]);
  expect((await go({ extract: LIST }, { retryFailed: true })).report("out")).toMatchObject({ kept: 3, rejected: 0 });
  expect(mock.sent()).toEqual(["bad", "odd"]);
  expect(new Set(mock.requests.filter(({ prompt }) => prompt === "odd").map(({ body }) => body.seed)).size).toBe(2);
});

test("a sample or an item that fails is a rejected child beside its siblings", async () => {
  const { go } = await setUp(
    ["a"],
    (_, { tries }) => [items("x"), `${items("y")}<ITEM>?</ITEM>`, { text: "<IT", finish: "cut_off" }][tries],
  );
  const { sql } = await go({ n: 3, extract: LIST, model: { concurrency: 1 } });
  expect(await sql("SELECT id, question, sample_index FROM out")).toEqual([
    { id: "data:0_out_000", question: "x", sample_index: 0 },
    { id: "data:0_out_001", question: "y", sample_index: 1 },
  ]);
  expect(await sql("SELECT id, reason FROM out_rejected")).toEqual([
    { id: "data:0_out_002", reason: "unparseable" },
    { id: "data:0_out_003", reason: "cut_off" },
  ]);
});

test("a schema is sent, checked here, and gives typed columns", async () => {
  const replies = {
    a: '```json\n{"topic": "007", "cards": [{"level": 2, "tags": ["x"], "by": {"name": "é", "more": 1}}, {"level": 3, "tags": []}]}\n```',
    b: '{"topic": "t", "cards": [{"level": 9, "tags": []}]}',
    c: "no JSON",
  };
  const card = {
    properties: {
      level: { type: "integer", maximum: 5 },
      tags: { items: { type: "string" } },
      by: { properties: { name: { type: "string" } } },
    },
  };
  const schema = {
    $defs: { card },
    properties: { topic: { type: "string" }, cards: { items: { $ref: "#/$defs/card" } } },
  };
  const { go, mock } = await setUp(["a", "b", "c"], (prompt) => replies[prompt], {
    "schema.json": JSON.stringify(schema),
  });
  const { sql } = await go({ schema: "schema.json", list: "cards" });
  expect(await sql('SELECT topic, level, tags, "by" FROM out')).toEqual([
    { topic: "007", level: 2, tags: ["x"], by: { name: "é" } },
    { topic: "007", level: 3, tags: [], by: null },
  ]);
  expect(await sql("SELECT id, text, detail FROM out_rejected")).toMatchObject([
    { id: "data:1", text: "b", detail: expect.stringContaining("level must be <= 5") },
    { id: "data:2", detail: "The reply is not JSON." },
  ]);
  expect(JSON.stringify(mock.requests[0].body.response_format)).toMatch(/^[^$]*"maximum":5[^$]*$/);
});

test("row text is data, and rows that cannot be asked about are not sent", async () => {
  const records = [
    { text: "{{ id }} {% raw %} $& 😀", is_valid: true, prompt: "mine" },
    { text: "no", is_valid: false, prompt: "x" },
    { text: "null", is_valid: null, prompt: null },
  ];
  const { go, mock } = await setUp(records);
  const { sql, column } = await go({ template: "{% if text %}{{ text }}{% endif %}|{{ prompt }}" });
  expect(mock.sent()).toEqual(["{{ id }} {% raw %} $& 😀|mine"]);
  expect(await sql("SELECT prompt, out_prompt FROM out")).toEqual([
    { prompt: "mine", out_prompt: "{{ id }} {% raw %} $& 😀|mine" },
  ]);
  expect(await column("SELECT reason FROM out_rejected")).toEqual(["invalid", "missing_value"]);
});

test("mistakes stop the run before anything is sent", async () => {
  const files = {
    "random.ts": "export default () => String(Math.random())",
    "typo.ts": "export default (row) => 'Hi ' + row.txet",
    "old.py": 'def f(row):\n  return f"""Ask about {row[\'text\']} as {{"q": 1}}"""',
  };
  const { go, mock, space, step } = await setUp([{ text: "a", meta: { x: 1 } }], undefined, files);
  await expect(go({ template: "{{ txet }}" })).rejects.toThrow('Did you mean "text"?');
  await expect(go({ template: "{{ meta.y }}" })).rejects.toThrow('"meta.y" is not defined');
  await expect(go({ template: "About {text}" })).rejects.toThrow("write {{ text }}");
  await expect(go({ prompt: "random.ts" })).rejects.toThrow("two prompts for one row");
  await expect(go({ prompt: "typo.ts" })).rejects.toThrow('reads "txet"');
  await expect(go({ prompt: "old.py" })).rejects.toThrow('Ask about {{ text }} as {"q": 1}');
  await expect(go({ extract: { patterns: { text: "(.*)" } } })).rejects.toThrow('has a column "text" already');
  await expect(go({ max_cost: 1 })).rejects.toThrow("is not known");
  await expect(
    space.run({ raw, first: step({ extract: LIST }), second: step({ template: "{{ qeustion }}" }) }),
  ).rejects.toThrow('Did you mean "question"?');
  expect(mock.sent()).toEqual([]);
});

test("prompts come from files, functions and chats, with per-row settings", async () => {
  const records = [
    {
      text: "a",
      think: 7,
      chat: [
        { role: "user", content: "hi" },
        { role: "assistant", content: "ho" },
      ],
    },
  ];
  const files = {
    "p.jinja": "\ufeffOne\r\n{{ text | upper }}\r\n",
    "p.ts": "export default (row: any) => [{ role: 'user', content: row.text + row.think }]",
  };
  const { go, mock } = await setUp(records, undefined, files);
  const { sql } = await go({
    prompt: "p.jinja",
    messages: "chat",
    model: { thinking_budget: { column: "think" }, seed: { column: "think" } },
  });
  expect(mock.requests[0].body).toMatchObject({
    seed: 7,
    thinking_token_budget: 7,
    messages: [...records[0].chat, { role: "user", content: "One\nA" }],
  });
  expect((await sql("SELECT prompt_turns FROM out"))[0].prompt_turns).toEqual(mock.requests[0].body.messages);
  await go({ prompt: "p.ts" });
  expect(mock.requests[1].prompt).toBe("a7");
});

test("rows with one prompt share a reply, unless the seed is by row", async () => {
  const { go, mock } = await setUp(["same", "same"]);
  await go();
  expect(mock.sent()).toHaveLength(1);
  await go({ model: { seed: "row" } });
  expect(mock.sent()).toHaveLength(2);
});

test("a reply becomes one side of a tagged pair", async () => {
  const { space, step } = await setUp(["Subax wanaagsan."], () => " Good morning.\n");
  const { sql } = await space.run({
    raw: { ...raw, languages: ["so"] },
    back: step({ pair: { language: "en", tag: "<BT>" } }),
    merged: { uses: "dedup" },
    release: { uses: "export", format: "moses" },
  });
  expect(await sql("SELECT source_text, source_lang, target_text, target_lang FROM merged")).toEqual([
    { source_text: "<BT> Good morning.", source_lang: "en", target_text: "Subax wanaagsan.", target_lang: "so" },
  ]);
  expect(space.read("release/en-so/train_en-so.en")).toBe("<BT> Good morning.\n");
});

test("a pair is never made of a value that is missing", async () => {
  const records = [{ text: "a" }, { text: "b" }, { text: null }].map((row, id) => ({ text: `${id}`, so: row.text }));
  const { go } = await setUp(records, (prompt) => (prompt === "1" ? "I cannot." : "<T>Hello</T>"));
  const { column } = await go({
    extract: { patterns: { english: "<T>(.*)</T>" }, defaults: { english: null } },
    pair: { language: "en", field: "English", other: "so", other_language: "so" },
  });
  expect(await column("SELECT source_text FROM out")).toEqual(["Hello"]);
  expect(await column("SELECT reason FROM out_rejected")).toEqual(["unparseable", "missing_value"]);
});

test("half an emoji in free-form JSON does not stop the run", async () => {
  const { go } = await setUp(["a"], () => '{"meta": {"k\\ud83d": ["\\ud83d"]}}');
  const { column } = await go({ schema: { properties: { meta: { type: "object" } } } });
  expect(await column("SELECT meta::VARCHAR FROM out")).toEqual(['{"k\ufffd":["\ufffd"]}']);
});

test("a prompt file gives one prompt, however it was saved", async () => {
  const clean = "Café\n{{ text }}\n";
  const saved = [
    clean.trim(),
    `${clean}\n \n`,
    `\ufeff${clean.replaceAll("\n", "\r\n")}`,
    Buffer.from(`\ufeff${clean}`, "utf16le"),
  ];
  const { space, mock, step, go } = await setUp(["a"], undefined, { ...saved, "empty.txt": "\n" });
  await space.run({ raw, ...Object.fromEntries(saved.map((_, n) => [`s${n}`, step({ prompt: `${n}` })])) });
  await expect(go({ prompt: "empty.txt" })).rejects.toThrow("empty.txt is empty");
  await expect(go({ extract: "empty.txt" })).rejects.toThrow("empty.txt is empty");
  await expect(go({ prompt: "Write about {{ text }}. ".repeat(20) })).rejects.toThrow('give it as "template"');
  expect(mock.sent()).toEqual(["Café\na"]);
});

test("an interruption does not sit out a server's retry-after", async () => {
  const controller = new AbortController();
  const { go } = await setUp(["a"], () => {
    setTimeout(() => controller.abort(new Error("stopped")), 50);
    return { status: 500, headers: { "retry-after": "600" } };
  });
  await expect(go({}, { signal: controller.signal })).rejects.toThrow("stopped");
}, 5000);

test("an interruption does not wait for a server that is starting", async () => {
  const { go } = await setUp(["a"]);
  const controller = new AbortController();
  const onEvent = ({ message }) => message === "starting the server" && controller.abort(new Error("stopped"));
  const model = { base_url: undefined, server: ["sh", "-c", "sleep 8", "{port}"] };
  await expect(go({ model }, { signal: controller.signal, onEvent })).rejects.toThrow("stopped");
}, 5000);

test("settings that would leak a key or waste replies are refused", async () => {
  const { go, mock } = await setUp(["a"]);
  await expect(go({ model: { extra_body: { stream: true } } })).rejects.toThrow("cannot be streamed");
  vi.stubEnv("OPENAI_BASE_URL", mock.model().base_url.replace("//", "//me:secret@"));
  await expect(go({ model: { base_url: undefined } })).rejects.toThrow("OPENAI_BASE_URL: a key does not belong");
  expect(mock.sent()).toEqual([]);
});

const many = (count) => Array.from({ length: count }, (_, index) => `row ${index}`);

test("it slows down for a rate limit, waits as told, and retries server errors", async () => {
  const times = [];
  const { go, mock } = await setUp(many(150), async (prompt, { tries }) => {
    if (prompt === "row 5") times.push(performance.now());
    if (prompt === "row 5" && tries === 0) return { status: 429, headers: { "retry-after": "0.4" } };
    if (prompt === "row 9" && tries < 1) return { status: 500 };
    if (mock.inFlight > 6) return { status: 429, headers: { "retry-after-ms": "5" } };
    return sleep(3, "fine");
  });
  expect((await go()).report("out")).toMatchObject({ kept: 150, rejected: 0 });
  expect(times[1] - times[0]).toBeGreaterThan(390);
  expect(mock.requests.length).toBeLessThan(200);
});

test("several servers share the load, and one that is down is left out", async () => {
  const [other, down] = [await mockProvider(), await mockProvider()];
  down.close();
  const { go, mock } = await setUp(many(100));
  expect(
    (await go({ model: { base_url: [down, mock, other].map(({ url }) => `${url}/v1`) } })).report("out").kept,
  ).toBe(100);
  expect(Math.min(mock.requests.length, other.requests.length)).toBeGreaterThan(20);
  expect(mock.requests.length + other.requests.length).toBe(100);
  await expect(go({ template: "{{ text }}!", model: { base_url: down.url } })).rejects.toThrow("Cannot reach");
});

test("no credit stops the run, keeps its replies, and no key reaches a file or a message", async () => {
  const leak = "Bad key dummy-secret-key";
  const { go, mock, space } = await setUp(
    many(6),
    (prompt) =>
      ({
        "row 1": { status: 400, message: leak },
        "row 3": { status: 429, message: leak, error: { code: "insufficient_quota" } },
      })[prompt] ?? "fine",
  );
  await expect(go({ model: { concurrency: 1 } })).rejects.toThrow("HTTP 429: Bad key (key)");
  mock.sent();
  mock.respond = () => "fine";
  const { column } = await go();
  expect(mock.sent()).toEqual(["row 3", "row 4", "row 5"]);
  expect(await column("SELECT detail FROM out_rejected")).toEqual(["HTTP 400: Bad key (key)"]);
  expect(JSON.stringify(space.snapshot("outputs"))).not.toContain("dummy-secret");
  vi.stubEnv("OTHER_KEY", "");
  await expect(go({ template: "new", model: { api_key_env: "OTHER_KEY" } })).rejects.toThrow(
    "Set the environment variable OTHER_KEY",
  );
});

test("max_cost stops before it is passed, and holds across runs", async () => {
  const { go, mock } = await setUp(many(40));
  const model = { price: { input: 1000, output: 10_000 }, max_tokens: 30 };
  // Each reply costs $0.40.
  const capped = await go({ model, max_cost: 5 });
  expect(capped.report("out")).toMatchObject({ kept: 12, pending: 28, rejected: 0, cost: 4.8 });
  mock.sent();
  await go({ model, max_cost: 5 });
  expect(mock.sent()).toEqual([]);
  expect((await go({ model, max_cost: 100 })).report("out")).toMatchObject({ kept: 40, cost: 16 });
  expect(mock.sent()).toHaveLength(28);
});

test("max_cost stops at once on a server that gives no token counts", async () => {
  const { go, mock } = await setUp(many(20), () => ({ text: "fine", fields: { usage: undefined } }));
  await expect(go({ model: { price: { input: 1, output: 1 } }, max_cost: 1 })).rejects.toThrow("cannot be kept");
  expect(mock.sent()).toHaveLength(1);
});

test("listed prices apply by the model's name", async () => {
  const { go } = await setUp(["a"]);
  const { report } = await go({ model: { name: "gpt-4o-mini" } });
  expect(report("out").cost).toBeCloseTo((60 * 0.15 + 40 * 0.075 + 30 * 0.6) / 1e6, 12);
});

test("after kill -9, only the requests in flight are repeated", async () => {
  let running = null;
  const { space, mock, step } = await setUp(many(300), (prompt) => {
    if (mock.requests.length % 100 === 0) running.child.kill("SIGKILL");
    return `echo ${prompt}`;
  });
  const steps = { raw, out: step({ model: { concurrency: 4 } }) };
  space.write("corpusmith.yaml", JSON.stringify({ steps }));
  let kills = -1;
  do {
    running = space.start("run");
    kills++;
  } while ((await running.ended).status === null);
  expect(kills).toBe(3);
  expect(mock.requests.length).toBeLessThanOrEqual(300 + 4 * kills);
  expect(await (await space.run(steps)).column("SELECT reply FROM out")).toEqual(
    many(300).map((text) => `echo ${text}`),
  );
});

test("long replies are cut into shards of their own", async () => {
  const { go } = await setUp(many(60), (prompt) => prompt + "x".repeat(200_000));
  const { pipeline, column } = await go();
  expect(await column("SELECT left(reply, 6) FROM out")).toEqual(many(60).map((text) => `${text}x`.slice(0, 6)));
  const [, { table }] = await run(pipeline);
  expect(table.shardRows).toHaveLength(3);
});
