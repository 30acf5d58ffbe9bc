import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { jsonLines, workspace } from "../../../test/support.ts";
import { withoutPrivateParts } from "./card.ts";

const RECORDS = [
  { id: 1, question: "Q {{ x }}", answer: 'A "1"\n', why: "so", level: 3, topic: "a/b", is_valid: true },
  { id: 2, question: "Q2", answer: null, why: "so", level: 1, topic: "../c", is_valid: true },
  { id: 3, question: "Q3", answer: "A3", why: "so", level: 1, topic: "", is_valid: false },
];
const [question, answer] = [RECORDS[0].question, RECORDS[0].answer];

async function exported(settings, options, records = RECORDS) {
  const space = workspace({ "data.jsonl": jsonLines(records), "own.yaml": "text: '{{ question }}!'\n" });
  const result = await space.run(
    { raw: { uses: "read", sources: ["data.jsonl"] }, release: { uses: "export", ...settings } },
    options,
  );
  return { ...space, ...result };
}

test.each([
  [
    { layout: "openai_chat", fields: { system: "Be kind.", reasoning: "why" } },
    {
      messages: [
        { role: "system", content: "Be kind." },
        { role: "user", content: question },
        { role: "assistant", content: `<think>\nso\n</think>\n\n${answer}` },
      ],
    },
  ],
  [
    { layout: "sharegpt" },
    {
      conversations: [
        { from: "human", value: question },
        { from: "gpt", value: answer },
      ],
    },
  ],
  [{ layout: "alpaca" }, { instruction: question, input: "", output: answer }],
  [
    { layout: "prompt_completion", fields: { prompt: "{{ level }}: {{ question }}" } },
    { prompt: `3: ${question}`, completion: answer },
  ],
  [
    { template: { id: "{{ id }}", meta: { level: "{{ level }}", weight: 0.5 }, turns: ["it's", "{{ answer }}"] } },
    { id: "data:1", meta: { level: 3, weight: 0.5 }, turns: ["it's", answer] },
  ],
  [
    {
      template: {
        mixed: ["{{ level }}", "{{ answer }}"],
        turns: [{ says: "007" }, { says: 7 }],
        tools: {},
        weights: [1, 0.5, null],
      },
    },
    { mixed: [3, answer], turns: [{ says: "007" }, { says: 7 }], tools: {}, weights: [1, 0.5, null] },
  ],
])("%j", async (settings, record) => {
  const { readJsonLines, column } = await exported(settings);
  expect(readJsonLines("release/train.jsonl")).toEqual([record]);
  expect(readJsonLines("release/train.lineage")).toMatchObject([{ id: "data:1", dataset: "data" }]);
  expect(await column("SELECT reason FROM release_rejected")).toEqual(["missing_value", "invalid"]);
});

test("an instruction keeps its input, which may be empty, and a column may have any name", async () => {
  const records = ["2 + 2", "", null].map((input) => ({ instruction: "Add.", input, "Ma réponse": "4" }));
  const laidOut = async (layout) =>
    (await exported({ layout, fields: { completion: "Ma réponse" } }, {}, records)).readJsonLines(
      "release/train.jsonl",
    );
  expect(await laidOut("alpaca")).toEqual(
    ["2 + 2", "", ""].map((input) => ({ instruction: "Add.", input, output: "4" })),
  );
  expect((await laidOut("prompt_completion")).map(({ prompt }) => prompt)).toEqual(["Add.\n\n2 + 2", "Add.", "Add."]);
});

test("a card shows no command line, and no secret among a step's options", () => {
  const settings = {
    model: { server: ["serve", "--api-key", "SECRET"], max_tokens: 5, api_key_env: "MY_KEY" },
    command: ["score", "--token=SECRET"],
    options: { apiKey: "SECRET", hf_token: "SECRET" },
  };
  expect(JSON.parse(JSON.stringify(settings, withoutPrivateParts))).toEqual({
    model: { server: ["serve"], max_tokens: 5, api_key_env: "MY_KEY" },
    command: ["score"],
    options: {},
  });
});

test("a folder for each value stays inside the release", async () => {
  const { snapshot } = await exported({ by: "topic", file: "rows", card: false });
  expect(Object.keys(snapshot("release"))).toEqual(["%2e./c/rows.jsonl", "a/b/rows.jsonl", "rows.jsonl"]);
});

test("an upload is private, and holds the release but no rejects and no trial", async () => {
  const calls = [];
  const server = createServer(async (request, response) => {
    const body = await text(request);
    calls.push({ url: request.url, token: request.headers.authorization, body });
    const files =
      request.url.includes("preupload") && JSON.parse(body).files.map(({ path }) => ({ path, uploadMode: "regular" }));
    response.end(JSON.stringify({ files, url: "repository", commitOid: "1", commitUrl: "commit-1" }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  vi.stubEnv("HF_ENDPOINT", `http://127.0.0.1:${server.address().port}`);
  const settings = { template: "own.yaml", stages: true, hub: { repository: "me/set" } };
  await expect(exported(settings)).rejects.toThrow("Set HF_TOKEN");
  vi.stubEnv("HF_TOKEN", "hf_dummy");
  await exported(settings, { limit: 1 });
  expect(calls).toEqual([]);

  const { report, read } = await exported(settings);
  expect(calls[0]).toMatchObject({
    url: "/api/repos/create",
    token: "Bearer hf_dummy",
    body: expect.stringMatching(/"private"(:true|[,}])/),
  });
  const files = calls
    .at(-1)
    .body.split("\n")
    .map((line) => JSON.parse(line))
    .filter(({ key }) => key === "file");
  expect(files.map(({ value }) => [value.path, Buffer.from(value.content, "base64").toString()]).sort()).toEqual(
    ["README.md", "train.jsonl", "train.lineage"].map((name) => [name, read(`release/${name}`)]),
  );
  expect(report("release").notes).toContain("Uploaded to commit-1");
});
