import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { DEVICES } from "../../../test/devices.ts";
import bergson from "../../../test/references/bergson.json" with { type: "json" };
import { CLI, documents, duck, jsonLines, sentences, workspace } from "../../../test/support.ts";
import { expectClose, TINY_CONFIGS, TINY_CORPUS, writeTinyModel } from "../../../test/tiny-models.ts";
import { literal } from "../../sql/quote.ts";

function project(data = {}) {
  const tables = { ...TINY_CORPUS, ...data };
  const space = workspace(
    Object.fromEntries(Object.entries(tables).map(([name, rows]) => [`${name}.jsonl`, jsonLines(rows)])),
  );
  writeTinyModel(space.path("model"));
  const reads = Object.fromEntries(
    Object.keys(tables).map((name) => [name, { uses: "read", sources: [`${name}.jsonl`] }]),
  );
  const steps = (settings) => ({
    ...reads,
    scored: {
      uses: "attribute",
      from: "documents",
      model: "model",
      device: "cpu",
      projection_dim: 8,
      queries: { plain: "plain" },
      ...settings,
    },
  });
  return {
    ...space,
    steps,
    async attribute(settings, options) {
      const result = await space.run(steps(settings), options);
      const rows = await result.sql("SELECT * FROM scored");
      return { ...result, ...result.report("scored"), of: (name) => rows.map((row) => row[name]) };
    },
  };
}

const BOTH = { plain: "plain", chat: "chat" };

describe("agrees with Bergson", () => {
  test.for(DEVICES)("for text and chat queries in one pass, on $name", async ({ name, device }, { skip }) => {
    skip(!device);
    const { of, counts, findings } = await project().attribute({ queries: BOTH, device: name });
    expect(of("length")).toEqual(bergson.length);
    expectClose(of("loss"), bergson.loss, 1e-5);
    expectClose(of("score_plain"), bergson.plain, 1e-4);
    expectClose(of("score_chat"), bergson.chat, 1e-4);
    expect(of("topic")).toEqual(TINY_CORPUS.documents.map(({ topic }) => topic));
    expect([counts.gradients_computed, findings.device]).toEqual([12 + 4 + 3, name]);
  });

  test.each([
    ["dot", { unit_normalize: false }],
    ["row_norm", { projection_scale: "row_norm" }],
    ["trackstar", { method: "trackstar", downweight_components: 20 }],
    ["adafactor", { normalizer: "adafactor", projection_dim: 16, queries: { plain: "first" } }],
  ])("with %s", async (name, settings) => {
    const space = project({ first: TINY_CORPUS.documents.slice(0, 1) });
    expectClose((await space.attribute(settings)).of("score_plain"), bergson[name], 1e-4);
    expect(readdirSync(space.path("outputs"), { recursive: true }).filter((path) => path.includes("sample"))).toEqual(
      [],
    );
  });

  test("for each single query, also after rows are removed", async () => {
    const space = project();
    for (const count of [12, 7]) {
      space.write("documents.jsonl", jsonLines(TINY_CORPUS.documents.slice(0, count)));
      await space.attribute({ per_query: 2, batch_tokens: 1 });
      for (const [file, sign] of [
        ["plain_top2", 1],
        ["plain_opponents_top2", -1],
      ]) {
        const expected = bergson.single.flatMap((scores, query) =>
          [...scores.slice(0, count).entries()]
            .sort((a, b) => sign * (b[1] - a[1]))
            .slice(0, 2)
            .map(([row, score], rank) => ({
              query_id: `plain:q${query}`,
              rank: rank + 1,
              score: expect.closeTo(score, 4),
              id: `documents:d${row}`,
            })),
        );
        expect(space.readJsonLines(`scored/per_query/${file}.jsonl`)).toEqual(expected);
      }
    }
  });
});

test("a score does not depend on batch size, neighbours or threads", async () => {
  const neighbours = [...documents(sentences(9, { words: 3 })), ...TINY_CORPUS.documents.toReversed()];
  const alone = await project().attribute({ batch_tokens: 1 });
  const crowded = await project({ documents: neighbours }).attribute({ batch_tokens: 4096 }, { threads: 2 });
  expectClose(crowded.of("score_plain").slice(9).reverse(), alone.of("score_plain"), 1e-5);
});

test("a summed loss, a cut and a choice of modules do what they say", async () => {
  const cut = TINY_CORPUS.documents.map(({ text }) => ({ text: text.replace(/[^ -~]/g, "") }));
  const space = project({ documents: cut, short: cut.map(({ text }) => ({ text: text.slice(0, 29) })) });
  const chosen = { max_tokens: 30, modules: "layers.1.*", exclude_modules: ["*.q_proj"] };
  const summed = await space.attribute({ ...chosen, loss_reduction: "sum" });
  const short = await space.attribute({ ...chosen, from: "short" });
  expectClose(summed.of("score_plain"), short.of("score_plain"), 1e-5);
  expectClose(
    summed.of("loss"),
    short.of("loss").map((loss, row) => loss * (short.of("length")[row] - 1)),
    1e-6,
  );
  expect(summed.counts.truncated).toBe(cut.filter(({ text }) => text.length > 29).length);
  expect([short.counts.truncated, short.findings.modules]).toEqual([undefined, 6]);
});

test("documents and queries may be chats, in columns of any name", async () => {
  const turns = ({ prompt, completion }) => [
    { role: "user", content: prompt },
    { role: "assistant", content: completion },
  ];
  const [first] = TINY_CORPUS.chat;
  const rows = [{ messages: turns(first) }, { messages: turns(first).slice(0, 1) }, { messages: [{ role: "user" }] }];
  const { of, rejected_by_reason } = await project({
    documents: rows.map((row) => ({ text: "", ...row })),
    qa: [{ q: first.prompt, a: first.completion }],
  }).attribute({
    queries: { qa: { from: "qa", prompt: "q", completion: "a" } },
  });
  expect(of("score_qa")).toEqual([expect.closeTo(1, 5)]);
  expect(rejected_by_reason).toEqual({ bad_messages: 1, no_completion: 1 });
});

test("a query that is cut away is a reject, and a bad set blocks no other", async () => {
  const lost = { id: "lost", prompt: "word ".repeat(80), completion: "gone" };
  const space = project({ mixed: [lost, ...TINY_CORPUS.chat], lost: [lost], odd: [{ question: "?" }] });
  const { of, notes, findings } = await space.attribute({ queries: { lost: "lost", mixed: "mixed", odd: "odd" } });
  expectClose(of("score_mixed"), bergson.chat, 1e-4);
  expect(new Set([...of("score_lost"), ...of("score_odd")])).toEqual(new Set([null]));
  expect(findings.queries.mixed).toEqual({ used: 3, truncated: 0, rejected: { completion_cut: 1 } });
  expect(notes.join()).toMatch(/"lost" was left out.*"odd" was left out.*no column "text"/);
  expect(space.readJsonLines("scored/rejected_queries.jsonl").map(({ id }) => id)).toEqual(["lost:lost", "mixed:lost"]);
  await expect(space.attribute({ queries: { lost: "lost" } })).rejects.toThrow("no query set can be used");
});

test("an index serves new queries and methods, but no other settings, model or damaged bytes", async () => {
  const space = project();
  const computed = async (settings) => (await space.attribute({ index: true, ...settings })).counts.gradients_computed;
  expect(await computed({})).toBe(12 + 4);
  const again = await space.attribute({ index: true, queries: BOTH });
  expect(again.counts.gradients_computed).toBe(3);
  expectClose(again.of("score_chat"), bergson.chat, 1e-4);
  expect(await computed({ method: "trackstar" })).toBeUndefined();

  const index = space.path("outputs/corpusmith/index");
  for (const name of readdirSync(index, { recursive: true }).filter((each) => each.endsWith(".f32")))
    writeFileSync(`${index}/${name}`, "junk", { flag: "r+" });
  const repaired = await space.attribute({ index: true, queries: BOTH, unit_normalize: false });
  expect(repaired.counts.gradients_computed).toBe(2);
  expectClose(repaired.of("score_plain"), bergson.dot, 1e-4);

  for (const other of [{ projection_dim: 4 }, { max_tokens: 200 }, { loss_reduction: "sum" }, { modules: "*.up_proj" }])
    expect(await computed(other)).toBe(16);
  writeTinyModel(space.path("model"), TINY_CONFIGS.olmo2);
  expect(await computed({})).toBe(16);
});

test("a killed run resumes by row", async () => {
  const space = project({ documents: documents(sentences(300, { words: 20 })) });
  space.write("corpusmith.yaml", JSON.stringify({ steps: space.steps({ per_query: 3 }) }));
  const child = spawn(process.execPath, [CLI, "run"], { cwd: space.dir, stdio: "ignore" });
  const journal = space.path("outputs/corpusmith/journal");
  const hasResults = () =>
    existsSync(journal) &&
    readdirSync(journal, { recursive: true }).some(
      (name) => name.endsWith(".jsonl") && readFileSync(`${journal}/${name}`).length > 0,
    );
  while (!hasResults() && child.exitCode === null) await sleep(5);
  child.kill("SIGKILL");
  await once(child, "exit");

  const resumed = await space.attribute({ per_query: 3 });
  const leaders = () => space.readJsonLines("scored/per_query/plain_top3.jsonl").map(({ id }) => id);
  const resumedLeaders = leaders();
  expect(resumed.counts.results_reused).toBeGreaterThan(0);
  expect(resumed.counts.gradients_computed).toBe(300 - resumed.counts.results_reused);
  for (const folder of ["outputs", "scored"]) rmSync(space.path(folder), { recursive: true });
  expectClose(resumed.of("score_plain"), (await space.attribute({ per_query: 3 })).of("score_plain"), 1e-5);
  expect(resumedLeaders).toEqual(leaders());
});

test("writes rankings, summaries and Bergson's folder, and reads that back", async () => {
  const rows = [...TINY_CORPUS.documents.map((row) => ({ ...row, rank: 7, input_rank: 8 })), { id: "blank", body: "" }];
  const space = project({ documents: rows.map(({ text, ...row }) => ({ body: text, ...row })) });
  const outputs = { top_k: 3, summarize_by: "topic" };
  const { of, rejected_by_reason } = await space.attribute({ ...outputs, bergson: true, columns: { text: "body" } });
  expect(rejected_by_reason).toEqual({ too_short: 1 });

  const sorted = of("score_plain").sort((a, b) => b - a);
  const ranked = (scores) =>
    scores.map((score, at) => ({ rank: at + 1, score, input_input_rank: 7, input_rank: 8, body: expect.any(String) }));
  expect(space.readJsonLines("scored/plain_top3.jsonl")).toMatchObject(ranked(sorted.slice(0, 3)));
  expect(space.readJsonLines("scored/plain_opponents_top3.jsonl")).toMatchObject(ranked(sorted.slice(-3).reverse()));
  const scan = (name) => duck(`FROM ${literal(space.path(`scored/${name}`).replace("[", "[[]"))}`);
  expect((await scan("all_scores_combined.parquet")).map((row) => row.score_plain)).toEqual(of("score_plain"));
  const own = of("score_plain").filter((_, row) => row % 3 === 1);
  const mean = (change) => own.reduce((total, score) => total + change(score), 0) / 4;
  expect(await scan("summary_by_topic.csv")).toContainEqual(
    expect.objectContaining({
      query_set: "plain",
      label: "b",
      count: 4,
      mean: expect.closeTo(mean(Number), 9),
      mean_absolute: expect.closeTo(mean(Math.abs), 9),
      deviation: expect.closeTo(Math.sqrt(mean((score) => (score - mean(Number)) ** 2)), 9),
    }),
  );

  const cells = readFileSync(space.path("scored/bergson/plain/scores.bin"));
  expect([cells.length, cells.readFloatLE(8), cells[12], cells[12 * 8 + 4]]).toEqual([
    13 * 8,
    of("score_plain")[1],
    1,
    0,
  ]);
  const imported = {
    uses: "attribute",
    from: "documents",
    bergson_scores: { plain: "scored/bergson/plain" },
    ...outputs,
  };
  const { scored, ...reads } = space.steps();
  const back = await space.run({ ...reads, imported });
  expect(await back.column("SELECT score_plain FROM imported")).toEqual(of("score_plain"));
  expect(await back.column("SELECT length FROM imported")).toEqual(of("length"));
  expect(back.report("imported").rejected_by_reason).toEqual({ not_scored: 1 });
  expect(space.read("imported/summary_by_topic.csv")).toBe(space.read("scored/summary_by_topic.csv"));

  cells.writeFloatLE(Number.NaN, 0);
  space.write("scored/bergson/plain/scores.bin", cells);
  expect((await space.run({ ...reads, imported })).report("imported").rejected_by_reason).toEqual({ not_scored: 2 });

  await expect(
    space.run({ ...reads, imported: { ...imported, from: "plain", summarize_by: undefined } }),
  ).rejects.toThrow("13 scores, but the input has 4");
  space.write("documents.jsonl", jsonLines(rows.toReversed().map(({ id }) => ({ id, topic: "a" }))));
  await expect(space.run({ ...reads, imported })).rejects.toThrow("another order");
});

test.each([
  [{ model: undefined }, "name the model"],
  [{ model: "nowhere" }, "there is no folder at"],
  [{ queries: {} }, "at least one query set"],
  [{ max_tokens: 257 }, "at most 256 tokens"],
  [{ modules: "*.fc1" }, '"*.fc1" matches no module'],
  [{ summarize_by: "topik" }, 'Did you mean "topic"'],
  [{ precision: "bf16" }, 'Device "cpu" has no bf16'],
  [{ method: "trackstar", projection_dim: 256 }, "fourth power"],
  [{ batch_tokens: 1e12 }, /The model needs [\d.]+ TB of memory/],
])("%j is refused", async (settings, message) => {
  await expect(project().attribute(settings)).rejects.toThrow(message);
});

test("single queries that would not fit in memory are refused", async () => {
  const space = project({ plain: documents(sentences(2000, { words: 3 })) });
  vi.spyOn(process, "constrainedMemory").mockReturnValue(4e9);
  onTestFinished(() => vi.restoreAllMocks());
  await expect(space.attribute({ per_query: 1, projection_dim: 256 })).rejects.toThrow(
    /2,000 queries would take 7.3 GB/,
  );
});

test("a label that a spreadsheet would run as a formula stays text in the summary", async () => {
  const labels = ["=1+1", "-5", "@a"];
  const space = project({ documents: labels.map((topic) => ({ text: `About ${topic}.`, topic })) });
  await space.attribute({ summarize_by: "topic" });
  const lines = space.read("scored/summary_by_topic.csv").trim().split("\n").slice(1);
  expect(lines.map((line) => line.split(",")[1]).sort()).toEqual(["'=1+1", "'@a", "-5"]);
});
