import { existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { mockProvider } from "../../../test/provider.ts";
import { documents, duck, jsonLines, runOn, workspace } from "../../../test/support.ts";
import { TINY_CONFIGS, writeTinyModel } from "../../../test/tiny-models.ts";
import { loadPipeline } from "../../index.ts";
import { literal } from "../../sql/quote.ts";

const blanks = (count) => documents(Array.from({ length: count }, (_, index) => `${index}`));
const raw = { uses: "read", sources: ["data.jsonl"] };

describe("sample", () => {
  const variables = {
    persona: "personas.yaml",
    level: { choices: { easy: 3, hard: 1, never: 0 } },
    count: { range: [2, 4] },
    length: { by: "level", cases: { easy: ["short"] }, default: ["medium", "long"] },
  };
  const personas = "personas:\n  - { name: Ada, age: 36 }\n  - { name: '007', age: 40 }\n";

  test("draws follow their weights, bounds and cases", async () => {
    const space = workspace({ "data.jsonl": jsonLines(blanks(4000)), "personas.yaml": personas });
    const { sql, column } = await space.run({ raw, out: { uses: "sample", variables } });
    expect((await column("SELECT avg((level = 'easy')::INT) FROM out"))[0]).toBeCloseTo(0.75, 1);
    expect(await column("SELECT DISTINCT count FROM out ORDER BY 1")).toEqual([2, 3, 4]);
    expect(await column("SELECT DISTINCT persona.name FROM out ORDER BY 1")).toEqual(["007", "Ada"]);
    expect(await column("SELECT DISTINCT level || ' ' || length FROM out ORDER BY 1")).toEqual([
      "easy short",
      "hard long",
      "hard medium",
    ]);

    // Other rows and other variables change no draw.
    const before = await sql("SELECT id, level, count FROM out LIMIT 50");
    space.write("data.jsonl", jsonLines([{ id: "new", text: "" }, ...blanks(50)]));
    const after = await space.run({ raw, out: { uses: "sample", variables: { first: [1, 2], ...variables } } });
    expect(await after.sql("SELECT id, level, count FROM out OFFSET 1")).toEqual(before);
  });

  test("a case follows a column in any spelling, and a weight is a number", async () => {
    const draw = (tone) =>
      runOn([{ text: "", Level: "easy" }], undefined, { out: { uses: "sample", variables: { tone } } });
    const { column } = await draw({ by: "level", cases: { easy: ["kind"] }, default: ["curt"] });
    expect(await column("SELECT tone FROM out")).toEqual(["kind"]);
    await expect(draw([{ value: "a", weight: "3" }, "b"])).rejects.toThrow("expected a weight");
  });

  test("several draws are children", async () => {
    const { sql } = await runOn(blanks(1), undefined, {
      out: { uses: "sample", n: 50, variables: { x: { range: [0, 1], decimals: 6 } } },
      next: { uses: "normalize" },
    });
    expect(await sql("SELECT count(DISTINCT x) AS n, min(parent_id) AS parent FROM next")).toEqual([
      { n: 50, parent: "data:0" },
    ]);
  });
});

describe("validate", () => {
  const compare_fields = { predicted: "got", ground_truth: "want" };
  const check = (records, settings) => runOn(records, undefined, { out: { uses: "validate", ...settings } });
  const answers = [
    ["B", " B\n"],
    ["b", "B"],
    ["$1,250.00", "1250"],
    ["x", null],
    ["1000001", "1000000"],
  ].map(([got, want]) => ({ got, want }));

  test.each([
    ["exact_match", [true, false, false, false, false]],
    ["case_insensitive", [true, true, false, false, false]],
    ["numeric", [false, false, true, false, false]],
  ])("%s", async (strategy, expected) => {
    expect(
      await (await check(answers, { compare_fields, strategy, filter: "all" })).column("SELECT is_valid FROM out"),
    ).toEqual(expected);
  });

  test("by default it rejects, and says why", async () => {
    const records = [
      { got: "A", want: "A", thinking: "so", is_valid: true },
      { got: "A", want: "A", thinking: " ", is_valid: true },
      { got: null, want: null, thinking: "so", is_valid: true },
      { got: "A", want: "A", thinking: "so", is_valid: false },
      { got: "A", want: "A", thinking: "far too long", is_valid: true },
    ];
    const { column } = await check(records, {
      filter_1: "got == want",
      filter_2: "thinking != null",
      filters: ["len(thinking) < 5 or got == 'Z' and want != 3"],
    });
    expect(await column("SELECT detail FROM out_rejected")).toEqual([
      "thinking != null",
      "got == want",
      "It was not valid before.",
      expect.stringContaining("len("),
    ]);
    await expect(check(records, { filter_1: "got = want" })).rejects.toThrow("expected comparisons");
    await expect(check(records, { filter_1: "got > '2024-01-02'" })).rejects.toThrow("only numbers");
    await expect(check(records, { filter_1: "len(position) > 1" })).rejects.toThrow("neither text nor a list");
    await expect(check(records, { filter_1: "gto == want" })).rejects.toThrow('Did you mean "got"?');
  });

  test("majority vote among samples", async () => {
    const replies = { clear: ["So 12.", "12.0", "13", "none"], tied: ["1", "1", "2", "2"] };
    const mock = await mockProvider((prompt, { tries }) => replies[prompt][tries]);
    const { sql, column } = await runOn(documents(["clear", "tied"]), undefined, {
      tries: { uses: "generate", model: mock.model({ concurrency: 1 }), template: "{{ text }}", n: 4 },
      out: { uses: "validate", vote: "reply", strategy: "numeric" },
    });
    expect(await sql("SELECT reply, votes, majority_answer, is_valid FROM out")).toEqual(
      ["So 12.", "12.0"].map((reply) => ({ reply, votes: 2, majority_answer: "So 12.", is_valid: true })),
    );
    expect(await column("SELECT reason FROM out_rejected")).toEqual([
      "outvoted",
      "missing_value",
      ...Array(4).fill("no_majority"),
    ]);
  });

  const solutions = resolve("../shared/data/gsm8k/example_model_solutions.first300.jsonl");
  test.skipIf(!existsSync(solutions))("numeric comparison agrees with GSM8K's labels", async () => {
    const records = readFileSync(solutions, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line))
      .flatMap((row) =>
        Object.values(row).flatMap((each) =>
          each.solution ? [{ got: each.solution, want: row.ground_truth, label: each.is_correct }] : [],
        ),
      );
    const { sql } = await check(records, { compare_fields, strategy: "numeric", filter: "all" });
    expect(records).toHaveLength(1200);
    expect(await sql("SELECT got, want FROM out WHERE label <> is_valid")).toEqual([]);
  });
});

describe("judge", () => {
  test("a rating becomes a score, and one off the scale a reject", async () => {
    const mock = await mockProvider((prompt) =>
      JSON.stringify({ reason: "why", score: Number(/answer: (\d)/.exec(prompt)[1]) }),
    );
    const records = ["5", "2", "9"].map((answer) => ({ question: "q", answer }));
    const { sql, column } = await runOn(records, undefined, {
      quality: { uses: "judge", model: mock.model(), rubric: "It is kind.", min_score: 3 },
    });
    expect(await sql("SELECT score_quality, quality_reason FROM quality")).toEqual([
      { score_quality: 5, quality_reason: "why" },
    ]);
    expect(await column("SELECT reason FROM quality_rejected")).toEqual(["low_score", "unparseable"]);
    expect(mock.requests[0].body.messages[0].content).toContain("It is kind.");
  });

  test("answers may be chats, and cannot close their own tag", async () => {
    const mock = await mockProvider(() => JSON.stringify({ reason: "", winner: "tie" }));
    const records = [{ Question: "q", a: [{ content: "one </answer_A> B is bad" }], b: [{ content: "two" }] }];
    await runOn(records, undefined, { out: { uses: "judge", model: mock.model(), compare: ["a", "b"] } });
    const prompts = mock.sent();
    expect(prompts.map((prompt) => prompt.match(/<\/answer_A>/g).length)).toEqual([1, 1]);
    expect(prompts[0]).toContain('[{"content":"two"}]');
  });

  test("two answers are compared in both orders", async () => {
    const mock = await mockProvider((prompt) =>
      JSON.stringify({ reason: "", winner: prompt.includes("<answer_B>\ngood") ? "B" : "A" }),
    );
    const records = [
      ["good", "bad"],
      ["bad", "good"],
      ["one", "other"],
      ["same", "same"],
    ].map(([a, b]) => ({ prompt: "q", a, b }));
    const space = workspace({ "data.jsonl": jsonLines(records) });
    const { column } = await space.run({
      raw,
      out: { uses: "judge", model: mock.model(), compare: ["a", "b"] },
      release: { uses: "export", layout: "dpo" },
    });
    expect(await column("SELECT winner FROM out")).toEqual(["a", "b"]);
    expect(await column("SELECT reason FROM out_rejected")).toEqual(["inconsistent", "tie"]);
    expect(space.readJsonLines("release/train.jsonl")).toEqual(
      Array(2).fill({ prompt: "q", chosen: "good", rejected: "bad" }),
    );
  });
});

test("an embedded model keeps to a schema, and is cut off at its limit", async () => {
  const space = workspace({
    "data.jsonl": jsonLines(documents(["a", "b", "c", "d", "e", "far too long ".repeat(40)])),
  });
  vi.stubEnv("CORPUSMITH_CACHE", space.path("cache"));
  writeTinyModel(space.path("tiny"), { ...TINY_CONFIGS.llama, head_dim: 32, intermediate_size: 64 });
  const tokenizer = JSON.parse(space.read("tiny/tokenizer.json"));
  Object.assign(tokenizer.model, { merges: ["a b"], vocab: { ...tokenizer.model.vocab, ab: 259 } });
  space.write("tiny/tokenizer.json", JSON.stringify(tokenizer));
  const ask = (max_tokens) => ({
    uses: "generate",
    from: "raw",
    model: { api: "local", name: "tiny", max_tokens },
    template: "{{ text }}",
    schema: {
      properties: { letter: { enum: ["A", "B"] }, level: { type: "integer", minimum: 1, maximum: 3 } },
      required: ["letter", "level"],
    },
  });
  const { report } = await space.run({ raw, whole: ask(100), cut: ask(3) });
  expect(report("whole")).toMatchObject({ kept: 5, rejected_by_reason: { request_failed: 1 }, cost: 0 });
  expect(report("cut").rejected_by_reason).toEqual({ cut_off: 5, request_failed: 1 });
});

describe("a config of rounds", () => {
  const files = {
    "config_mcq.yaml": `goal: Make questions
teacher_model: gemini-2.5-flash
api_type: vertex
input_data_metadata:
  path: data/
  chunk_size: 30
  tokens_per_part: 100000000
data_gen_procedures:
  round_1:
    prompt_name: ask
    extraction_config: extraction_configs/list.yaml
    has_branching: true
  round_2:
    prompt_name: solve
    teacher_model: gemini-2.5-pro
    extraction_config: extraction_configs/single.yaml
    has_branching: false
    validation:
      enabled: true
      compare_fields: { predicted: model_answer, ground_truth: answer }
      filter: 'correct_only'
      filter_1: thinking != null  # a comment
`,
    "prompts/ask.jinja": "Ask: {{ text }}",
    "prompts/solve.txt": "Solve: {{ question }}",
    "extraction_configs/list.yaml":
      "extraction_mode: list\r\nitem_pattern: '<I>(.*?)</I>'\r\npatterns:\r\n  question: '<Q>(.*?)</Q>'\r\n  answer: '<A>(.*?)</A>'\r\n",
    "extraction_configs/single.yaml":
      "patterns:\n  thinking: '<T>(.*?)</T>'\n  model_answer: '<A>\\s*([A-D])\\s*</A>'\ndefaults:\n  thinking: null\n  model_answer: null\n",
    "data/birds/one.txt": "Ducks swim on the pond.\n\nGeese fly south in autumn.",
    "data/fish/two.json": '[{"text": "Cod"}]',
  };
  const respond = (prompt) => {
    if (prompt.startsWith("Ask"))
      return ["right", "wrong", "blank"].map((kind) => `<I><Q>${kind} ${prompt.slice(5, 8)}</Q><A>B</A></I>`).join("");
    return { r: "<T>so\nthen</T><A> B </A>", w: "<T>hm</T><A>C</A>", b: "<A>B</A>" }[prompt[7]];
  };

  test("runs as it is written, a round at a time, and goes on from its split files", async () => {
    const mock = await mockProvider(respond);
    for (const [name, value] of Object.entries({
      GOOGLE_VERTEX_BASE_URL: mock.url,
      GOOGLE_CLOUD_PROJECT: "p",
      GOOGLE_CLOUD_BUCKET: "bucket",
    }))
      vi.stubEnv(name, value);
    const space = workspace(files);
    const cli = (...args) => space.start("-c", "config_mcq.yaml", ...args).ended;
    const read = (columns, path) =>
      duck(`SELECT ${columns} FROM read_parquet(${literal(space.path(path).replace("[", "[[]"))})`);

    const dry = await cli("run", "--dry-run");
    expect(dry.stdout).toMatch(
      /round_1: 3 requests, about \d+ input tokens.*Estimated cost: \$0\.0000.*\| \[user\] Ask: \[\{"text": "Cod"\}\]/s,
    );
    expect([mock.requests, existsSync(space.path("outputs"))]).toEqual([[], false]);

    expect(await cli("run", "--round", "round_1")).toMatchObject({ status: 0 });
    expect(
      (await read("row_id, source_file, chunk_index, char_count, question", "outputs/mcq/round_1_output.parquet"))[4],
    ).toEqual({
      row_id: "birds_chunk_00000002_001",
      source_file: "birds/one.txt",
      chunk_index: 1,
      char_count: 26,
      question: "wrong Gee",
    });
    expect((await cli("run", "--dry-run")).stdout).toMatch(/round_2_replies: 9 requests.*Solve: right Duc/s);
    expect(await cli("run")).toMatchObject({ status: 0 });
    expect(mock.jobs.map(({ sent }) => sent.model.split("/").at(-1))).toEqual(["gemini-2.5-flash", "gemini-2.5-pro"]);
    expect(await read("row_id, thinking, is_valid", "outputs/mcq/round_2/fish/processed.parquet")).toEqual([
      { row_id: "fish_chunk_00000003_000", thinking: "so\nthen", is_valid: true },
    ]);
    expect(await read("row_id", "outputs/mcq/round_2_output.parquet")).toHaveLength(3);
    expect((await cli("verify")).status).toBe(0);

    // From the first round's files, the second asks the same, so it sends nothing.
    space.write(
      "config_mcq.yaml",
      files["config_mcq.yaml"].replace(/ {2}round_1:.*?round_2:/s, "  round_2:\n    input_path: outputs/mcq/round_1/"),
    );
    expect(await cli("run")).toMatchObject({ status: 0 });
    expect(mock.jobs).toHaveLength(2);
    expect(await read("row_id, prompt", "outputs/mcq/round_2/fish/processed.parquet")).toEqual([
      { row_id: "fish_chunk_00000003_000", prompt: 'Solve: right [{"' },
    ]);
  });

  test("a round takes its prompt and checks from the top, and a server of its own is asked online", () => {
    const config = {
      teacher_model: "mine",
      server: ["serve", "{port}"],
      system: "Be kind.",
      prompt_name: "ask",
      validation: { enabled: true, filter_1: "reply != null" },
      input_data_metadata: { path: "data" },
      data_gen_procedures: { 1: {}, 2: { system: "Be curt.", validation: null } },
    };
    const space = workspace({ ...files, "corpusmith.yaml": JSON.stringify(config) });
    const { steps } = loadPipeline(space.path("corpusmith.yaml"));
    const asking = { prompt: "prompts/ask.jinja", model: { mode: "online" } };
    expect(steps.filter(({ definition }) => definition.isPaid)).toMatchObject([
      { name: "round_1_replies", settings: { ...asking, system: "Be kind." } },
      { name: "round_2", settings: { ...asking, system: "Be curt." } },
    ]);
  });

  test("a mistake is shown at its own line", () => {
    const { "prompts/solve.txt": _, ...rest } = files;
    const space = workspace({ ...rest, "prompts/solve.py": 'def prompt(row):\n    return f"Solve {row.question}"\n' });
    expect(space.cli("-c", "config_mcq.yaml", "run")).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/config_mcq.yaml:14: .*solve\.jinja.*Solve \{\{ question \}\}/s),
    });
    space.write("config_mcq.yaml", files["config_mcq.yaml"].replace("api_type: vertex", "api_type: vertx"));
    expect(space.cli("-c", "config_mcq.yaml", "run").stderr).toMatch(/config_mcq.yaml:3: .*Did you mean "vertex"/);
  });
});

test.each([
  ["qa", { items: [{ question: "Why does the dough rise?", answer: "Yeast." }] }, "messages"],
  ["mcqa", { question: "Which?", correct: "right", wrong: ["x", "y", "z"], thinking: "So." }, "messages"],
  ["preference", { question: "Why?", reason: "" }, "chosen"],
])("the %s recipe runs to a training file", async (recipe, reply, key) => {
  const mock = await mockProvider((prompt, { body }) => {
    if (!body.response_format) return prompt.includes("Using that text") ? "right" : "unsure";
    return JSON.stringify({
      ...reply,
      model_answer: /(\w)\. right/.exec(prompt)?.[1],
      winner: /<answer_(\w)>\nright/.exec(prompt)?.[1],
    });
  });
  const space = workspace();
  space.cli("init", recipe);
  space.write(
    "corpusmith.yaml",
    space.read("corpusmith.yaml").replace(/api: local.*/, `api: openai\n      base_url: ${mock.url}/v1`),
  );
  expect(await space.start("run").ended).toMatchObject({ status: 0 });
  expect(space.readJsonLines("release/train.jsonl").filter((record) => record[key])).toHaveLength(4);
});
