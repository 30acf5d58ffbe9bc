import { describe, expect, test } from "vitest";
import { mockProvider } from "../../../test/provider.ts";
import scores from "../../../test/references/scores.json" with { type: "json" };
import losses from "../../../test/references/transformers.json" with { type: "json" };
import { documents, jsonLines, pairs, runOn, sentences, workspace } from "../../../test/support.ts";
import { TINY_CLASSIFIERS, TINY_CONFIGS, TINY_TEXTS, writeTinyModel } from "../../../test/tiny-models.ts";
import { whyUnusable } from "../../nn/runtime/device.ts";
import { Tokenizer } from "../../nn/tokenizer.ts";
import { chrf } from "../../text/chrf.ts";

const raw = { uses: "read", sources: ["data.jsonl"] };

function withModel(config, texts = TINY_TEXTS) {
  const space = workspace({ "data.jsonl": jsonLines(texts.map((text) => ({ text, first: texts[0] }))) });
  writeTinyModel(space.path("model"), config);
  return async (settings) => {
    const result = await space.run({ raw, out: { uses: "score", model: "model", ...settings } });
    return { ...result, scores: await result.column("SELECT score_out FROM out") };
  };
}

const close = (values) => values.map((value) => expect.closeTo(value, 4));

test.each(Object.keys(TINY_CLASSIFIERS))("%s scores as transformers does", async (name) => {
  const config = TINY_CLASSIFIERS[name];
  const score = withModel(config);
  const { logits, cosines, bertscores } = scores[name];
  const expected = logits.map(([first, second]) =>
    second === undefined ? first : 1 / (1 + Math.exp((config.problem_type ? 0 : first) - second)),
  );
  expect((await score({ method: "classifier" })).scores).toEqual(close(expected));
  if (name === "qwen3") return;
  const reference = { column: "first" };
  expect((await score({ method: "embedding", reference, batch_tokens: 1 })).scores).toEqual(close(cosines));
  expect((await score({ method: "bertscore", reference })).scores).toEqual(close(bertscores));
});

test.skipIf(await whyUnusable("cpu", "int8")).each([
  ["perplexity", TINY_CONFIGS.llama],
  ["perplexity", TINY_CONFIGS.gpt2],
  ["classifier", TINY_CLASSIFIERS.bert],
  ["bertscore", TINY_CLASSIFIERS.bert],
])("%s in int8 is near fp32, and is not taken from its journal", async (method, config) => {
  const score = withModel(config);
  const settings = { method, ...(method === "bertscore" && { reference: { column: "first" } }) };
  const exact = (await score(settings)).scores;
  const { scores } = await score({ ...settings, precision: "int8" });
  expect(scores).not.toEqual(exact);
  for (const [index, each] of scores.entries()) expect(each / exact[index]).toBeCloseTo(1, 1.5);
});

describe("likelihood", () => {
  test("perplexity is the mean log-probability, at any batch size", async () => {
    const expected = losses.llama.losses.map((loss, index) => -loss / Buffer.byteLength(TINY_TEXTS[index]));
    for (const batch_tokens of [1, 1000])
      expect((await withModel(TINY_CONFIGS.llama)({ batch_tokens })).scores).toEqual(close(expected));
  });

  test("GPTScore is the likelihood of a text given its prompt", async () => {
    const texts = ["abc", "defgh", "abc\ndefgh", "abc\n"];
    const score = withModel(TINY_CONFIGS.llama, texts);
    const alone = (await score({})).scores.map((mean, index) => mean * texts[index].length);
    const given = await score({ method: "gptscore", template: "{{ reference }}\n", reference: { column: "first" } });
    expect(given.scores[1]).toBeCloseTo((alone[2] - alone[3]) / 5, 4);
  });
});

test.each([
  ["perplexity", TINY_CONFIGS.llama],
  ["classifier", TINY_CLASSIFIERS.bert],
  ["embedding", TINY_CLASSIFIERS.bert],
  ["bertscore", TINY_CLASSIFIERS.bert],
])("%s sees the end of a long text, unless told not to", async (method, config) => {
  const start = TINY_TEXTS[0].repeat(2);
  const score = withModel(config, [`${start} Yes.`, `${start} No!?`, "Ja", " "]);
  const settings = { method, max_tokens: 30, ...(/^[eb]/.test(method) && { reference: { column: "first" } }) };
  const whole = await score(settings);
  expect(whole.scores[0]).not.toBeCloseTo(whole.scores[1], 5);
  expect(whole.report("out").counts.long_texts).toBeGreaterThanOrEqual(2);
  expect(whole.report("out").rejected_by_reason).toEqual({ empty: 1 });
  const cut = await score({ ...settings, long_texts: "truncate" });
  expect(cut.scores[0]).toBeCloseTo(cut.scores[1], 5);
  expect(
    (await score({ ...settings, long_texts: "reject" })).report("out").rejected_by_reason.too_long,
  ).toBeGreaterThanOrEqual(2);
});

test("the wrong kind of model is refused", async () => {
  await expect(withModel(TINY_CLASSIFIERS.bert)({})).rejects.toThrow("predicts the next token");
  await expect(withModel(TINY_CONFIGS.llama)({ method: "classifier" })).rejects.toThrow("no classification head");
  await expect(withModel(TINY_CLASSIFIERS.bert)({ method: "classifier", label: "god" })).rejects.toThrow(
    'Did you mean "good"?',
  );
  await expect(withModel(TINY_CLASSIFIERS.bert)({ method: "chrf" })).rejects.toThrow("does not take this setting");
});

test("a model with only a vocab.txt is tokenized as BERT is", async () => {
  const { dir } = workspace({ "vocab.txt": "[PAD]\n[UNK]\n[CLS]\n[SEP]\ncafe\n##s\n!\n" });
  const tokenizer = await Tokenizer.open(dir);
  expect((await tokenizer.encode("Cafés! x")).ids).toEqual([2, 4, 5, 6, 1, 3]);
  expect(await tokenizer.encodePair("cafe", "! ! ! !", 6)).toEqual({
    ids: [2, 4, 3, 6, 6, 3],
    segments: [0, 0, 0, 1, 1, 1],
    isTruncated: true,
  });
});

test("the reference is the original or the parent, and its id is recorded", async () => {
  const perturb = { uses: "perturb", operations: ["deletion"] };
  const { sql, column } = await runOn(documents(sentences(30, { words: 40 })), undefined, {
    once: perturb,
    twice: perturb,
    original: { uses: "score", method: "chrf" },
    parent: { uses: "score", method: "chrf", reference: "parent" },
    none: { uses: "score", method: "chrf", layers: 1 },
  });
  const rows = await sql(`SELECT own.*, raw.text AS first, once.text AS second FROM none own
    JOIN raw ON raw.id = own.score_original_reference AND raw.id = own.base_id JOIN once ON once.id = own.score_parent_reference AND once.id = own.parent_id`);
  expect(rows).toHaveLength(30);
  for (const row of rows)
    expect([row.score_original, row.score_parent]).toEqual([chrf(row.text, row.first), chrf(row.text, row.second)]);
  expect(await column("SELECT count(score_none) FROM none")).toEqual([0]);
});

test("references are found through every input of a query", async () => {
  const lines = (seed) => jsonLines(documents(sentences(3, { seed })));
  const { column } = await workspace({ "a.jsonl": lines(1), "b.jsonl": lines(2) }).run({
    a: { uses: "read", sources: ["a.jsonl"] },
    bad_a: { uses: "perturb", operations: ["deletion"] },
    b: { uses: "read", sources: ["b.jsonl"] },
    bad_b: { uses: "perturb", operations: ["deletion"] },
    both: { uses: "sql", query: "FROM bad_a UNION ALL FROM bad_b" },
    out: { uses: "score", method: "chrf" },
  });
  expect(await column("SELECT count(*) FROM out WHERE score_out < 100")).toEqual([6]);
});

describe("a command", () => {
  const script = `let n = 0;
    for await (const line of (await import("node:readline")).createInterface(process.stdin)) {
      const { text, reference } = JSON.parse(line);
      if (text === "die") { console.error("Out of luck"); process.exit(3); }
      if (text !== "skip") console.log(text === "bad" ? '{"error": "Too odd"}' : reference.length * 10 + text.length);
    }`;
  const score = (targets, more) =>
    workspace({
      "data.jsonl": jsonLines(pairs(targets.map((target) => ["é\u2028a", target]))),
      "my scorer.mjs": script,
    }).run({
      raw: { ...raw, languages: ["en", "so"] },
      out: { uses: "score", method: "command", command: [process.execPath, "my scorer.mjs"], ...more },
    });

  test("gets each text with its reference, and may fail a row", async () => {
    const { column } = await score(["ab", "bad", "$(x)"], { lower_is_better: true });
    expect(await column("SELECT score_out FROM out")).toEqual([-32, -34]);
    expect(await column("SELECT detail FROM out_rejected")).toEqual(["Too odd"]);
  });

  test("may be a long script, and may print NaN as Python's json does", async () => {
    const inline = `/* ${"long ".repeat(80)} */ process.stdin.resume(); console.log('{"score": 1}\\n{"score": NaN}\\n-inf')`;
    const { column } = await score(["a", "b", "c"], { command: [process.execPath, "-e", inline] });
    expect(await column("SELECT reason FROM out_rejected")).toEqual(["score_failed", "score_failed"]);
  });

  test("that skips a line or fails gives no scores", async () => {
    await expect(score(["a", "skip", "b"])).rejects.toThrow("gave 2 scores for 3 texts");
    await expect(score(["a", "die"])).rejects.toThrow(/status 3.*Out of luck/s);
    await expect(score(["a"], { command: ["no-such-program"] })).rejects.toThrow("cannot be started");
  });
});

test("a judge's ratings are averaged", async () => {
  const mock = await mockProvider((prompt, { tries }) =>
    prompt.includes("odd") ? "?" : JSON.stringify({ reason: "", score: 2 + tries }),
  );
  const { column } = await runOn(documents(["fine", "odd"]), undefined, {
    out: { uses: "score", method: "judge", model: mock.model(), samples: 2 },
  });
  expect(await column("SELECT score_out FROM out")).toEqual([2.5]);
  expect(await column("SELECT reason FROM out_rejected")).toEqual(["unparseable"]);
});

// From sacreBLEU's CHRF().sentence_score.
test.each([
  ["The cat sit on the the mat.", "The cat sat on the mat.", 69.50516],
  ["ab", "a b c 🍮", 47.16981],
  ["x", "y", 0.0],
  ["aaaa 🍮🍮", "aa🍮", 75.65789],
])("chrF of %j", (text, reference, expected) => {
  expect(chrf(text, reference)).toBeCloseTo(expected, 4);
});
