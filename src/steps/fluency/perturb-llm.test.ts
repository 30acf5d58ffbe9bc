import { expect, test } from "vitest";
import { proseDocuments } from "../../../test/prose.ts";
import { mockProvider } from "../../../test/provider.ts";
import { documents, jsonLines, workspace } from "../../../test/support.ts";

const raw = { uses: "read", sources: ["data.jsonl"] };
const sourceIn = (prompt) => JSON.parse(prompt.split("\n").at(-1)).text;
const reply = (text, count = 7) => JSON.stringify({ text, edits: [{ operation: "x", count }] });
const ASSIGNED = "SELECT id, operations, severity, dimensions, edit_count FROM";

async function setUp(rows, respond = (source) => reply(source.replace("day", "the day of")), files = {}) {
  const mock = await mockProvider((prompt, call) => respond(sourceIn(prompt), call));
  const space = workspace({ "data.jsonl": jsonLines(rows), ...files });
  const go = ({ model, ...settings } = {}, options = {}, more = {}) =>
    space.run(
      { raw, out: { uses: "perturb", method: "llm_sampled", model: mock.model(model), ...settings }, ...more },
      options,
    );
  return { mock, space, go };
}

test("replies become children, or rejects that keep their assignment", async () => {
  const answers = {
    "It’s fine.\n\nReally.": reply("It's fine being. Really."),
    long: reply(`long ${"and longer ".repeat(900)}`),
    "counts cut": { text: '{"text": "counts is cut", "edits": [{"oper', finish: "cut_off" },
    "bad counts": '```json\n{"text": "bad count", "edits": "two"}\n```',
    "text cut": { text: '{"text": "text is', finish: "cut_off" },
    "the  same": reply("the same\n"),
    blank: reply(" "),
    thinking: { text: "", reasoning: "hm" },
  };
  const { go } = await setUp(documents([...Object.keys(answers), " "]), (source) => answers[source]);
  const { sql } = await go({ method: "llm_single", operations: ["comma_splice"], severities: ["weak"] });
  const [first, ...others] = await sql("FROM out");
  expect(first).toMatchObject({
    id: "data:0_out_000",
    text: "It’s fine being.\n\nReally.",
    layer: 1,
    operations: ["comma_splice"],
    dimensions: ["grammaticality"],
    severity: "weak",
    edit_count: 1,
    edits: [{ operation: "comma_splice", start: 5, end: 10, before: "fine.", after: "fine being." }],
    reported_edits: [{ operation: "x", count: 7 }],
  });
  expect(others.map(({ text, reported_edits }) => [text.length, reported_edits?.length])).toEqual([
    [9904, 1],
    [13, undefined],
    [9, undefined],
  ]);
  expect((await sql("SELECT reason, severity FROM out_rejected")).map(Object.values)).toEqual([
    ["cut_off", "weak"],
    ["unchanged", "weak"],
    ["unparseable", "weak"],
    ["unparseable", "weak"],
    ["empty", null],
  ]);
});

test("assignments are frozen: a retry changes only the seed, and new rows change no old request", async () => {
  const rows = proseDocuments(45, { sentences: 60 });
  const { go, mock, space } = await setUp(rows.slice(0, 30), (source, { tries }) =>
    reply(tries === 0 && source.startsWith("On day 3,") ? source : `Um ${source}`),
  );
  const first = await go();
  const before = await first.sql(`${ASSIGNED} out UNION ALL ${ASSIGNED} out_rejected ORDER BY id`);
  expect(first.report("out").rejected_by_reason).toEqual({ unchanged: 1 });
  expect(await (await go({}, { retryFailed: true })).sql(`${ASSIGNED} out ORDER BY id`)).toEqual(before);
  const [failed, retried] = mock.requests.filter(({ prompt }) => prompt.includes('"On day 3,')).map(({ body }) => body);
  expect([mock.sent().length, retried.seed === failed.seed]).toEqual([31, false]);
  expect({ ...retried, seed: 0 }).toEqual({ ...failed, seed: 0 });

  space.write("data.jsonl", jsonLines(rows.toReversed()));
  const grown = await go();
  expect(mock.sent()).toHaveLength(15);
  expect(await grown.sql(`${ASSIGNED} out`)).toEqual(expect.arrayContaining(before));
  expect(await grown.column("SELECT count(*) FROM out GROUP BY severity")).toEqual([15, 15, 15]);
});

test("budgets follow the length of the source", async () => {
  const { go, mock } = await setUp(documents(["A day. ".repeat(3), "A day. ".repeat(3000)]));
  await go({ model: { thinking_budget: 4000, concurrency: 1 } });
  expect(
    mock.requests.map(({ body }) => [body.thinking_token_budget, body.max_tokens - body.thinking_token_budget]),
  ).toEqual([
    [64, 448],
    [4000, 8448],
  ]);
});

test("a pilot covers every operation at every severity, the user's own too, and its plan is exported", async () => {
  const own = "- id: shouting\n  dimensions: [naturalness]\n  instruction: Put one word in capitals.\n";
  const { go, mock, space } = await setUp(proseDocuments(120), undefined, {
    "own.yaml": own,
    "bad.yaml": own.replace("natural", ""),
  });
  const result = await go(
    { pilot: true, catalogue: "own.yaml" },
    {},
    { release: { uses: "export", format: "repository" } },
  );
  expect(await result.column("SELECT count(DISTINCT (operations[1], severity)) FROM out")).toEqual([37 * 3]);
  expect(result.report("out").rejected_by_reason).toEqual({ not_in_pilot: 9 });
  expect(mock.sent().filter((prompt) => prompt.includes("Put one word in capitals."))).toHaveLength(3);
  expect(space.readJsonLines("release/data/perturbation_assignments.jsonl")).toMatchObject(
    await result.sql(`${ASSIGNED} out`),
  );
  await expect(go({ catalogue: "bad.yaml" })).rejects.toThrow(/bad.yaml:2.*"ness" is not allowed/);
  await expect(go({ operations: ["shuffle"] })).rejects.toThrow(/there is no operation "shuffle"/);
  await expect(go({ method: "trad_single" })).rejects.toThrow(/model: it is not used with "method: trad_single"/);
});
