import * as fc from "fast-check";
import { expect, test } from "vitest";
import { proseDocuments } from "../../../test/prose.ts";
import { documents, runOn } from "../../../test/support.ts";
import { trace } from "../../index.ts";

const SPANS = { uses: "perturb", operations: ["repetition", "deletion", "shuffle"] };
/** Each source gets three `trad_single` children, one `trad_sampled`, and one more of those below that. */
const CANDIDATES = {
  single: { ...SPANS, from: "raw", copies: 3 },
  sampled: { ...SPANS, from: "raw", method: "trad_sampled" },
  worse: { ...SPANS, method: "trad_sampled", operations: ["repetition"] },
  parts: { uses: "split", from: "raw", dev: 0.2, test: 0.2 },
};
const ALL = { uses: "compose", from: ["parts", "single", "sampled", "worse"] };
const COMPOSITIONS = ["all", "balanced", "weighted", "fixed_per_source", "source_exclusive"];
const PAIRS = ["none", "parent_child", "original_only", "all_unequal_layers", "cross_source_unmatched"];
const composing = (steps, rows = proseDocuments(20)) => runOn(rows, ["en"], { ...CANDIDATES, ...steps });

test("no source or pair crosses splits, under any policy", async () => {
  // Few words and shared pages, so that texts collide and families vary in size.
  const words = fc.array(fc.constantFrom("we", "saw", "them", "go"), { minLength: 3, maxLength: 7 });
  const corpus = fc.array(fc.tuple(words, fc.nat(60)), { minLength: 40, maxLength: 60 });
  // One corpus for each composition policy, with every pair policy and every kind of row.
  for (const [seed, [made, sample]] of (
    await fc.sample(fc.tuple(corpus, fc.constantFrom(undefined, 0.7)), { seed: 1, numRuns: 5 })
  ).entries()) {
    const common = { ...ALL, composition: COMPOSITIONS[seed], sample };
    const steps = Object.fromEntries(PAIRS.map((pairs) => [`by_${pairs}`, { ...common, pairs }]));
    steps.flat = { ...common, rows: seed % 2 ? "binary" : "pairwise" };
    const rows = made.map(([text, page], id) => ({ id, page, text: text.join(" ") }));
    const parts = { ...CANDIDATES.parts, keep_together: "page", require: seed % 2 ? ["worse"] : undefined };
    const result = await runOn(rows, ["en"], { ...CANDIDATES, parts, ...steps }, { seed });
    const splitOf = new Map((await result.sql("SELECT id, split FROM parts")).map(Object.values));
    const known = await result.sql(ALL.from.map((step) => `SELECT id, root_id, text FROM ${step}`).join(" UNION ALL "));
    const candidates = new Map(known.map((row) => [row.id, row]));
    for (const step of Object.keys(steps)) {
      const composed = await result.sql(`SELECT split, member_ids FROM ${step}`);
      const textSplits = new Map();
      expect(composed.length).toBeGreaterThan(0);
      for (const { split, member_ids } of composed) {
        for (const { root_id, text } of member_ids.map((id) => candidates.get(id))) {
          expect([splitOf.get(root_id), textSplits.get(text) ?? split]).toEqual([split, split]);
          textSplits.set(text, split);
        }
      }
    }
  }
}, 120_000);

test("each policy takes what it says, and grouped arrays stay aligned", async () => {
  const result = await composing({
    ...Object.fromEntries(COMPOSITIONS.map((composition) => [`c_${composition}`, { ...ALL, composition }])),
    favoured: { ...ALL, composition: "weighted", weights: { trad_single: 1 } },
    exclusive: { ...ALL, composition: "source_exclusive", weights: { trad_single: 0 } },
    picked: { ...ALL, methods: "trad_sampled", layers: [2] },
    ...Object.fromEntries(PAIRS.slice(1, 4).map((pairs) => [pairs, { ...ALL, pairs }])),
  });
  const tallies = (step) =>
    result.column(
      `SELECT DISTINCT ${["original", "trad_single", "trad_sampled"].map((name) => `len([m FOR m IN methods IF m = '${name}'])`).join(" || '/' || ")}
       FROM ${step} WHERE root_id NOT IN (SELECT root_id FROM c_all_rejected) ORDER BY 1`,
    );
  expect(await tallies("c_all")).toEqual(["1/3/2"]);
  expect(await tallies("c_balanced")).toEqual(["1/2/2"]);
  expect(await tallies("c_fixed_per_source")).toEqual(["1/1/1"]);
  expect(await tallies("c_source_exclusive")).toEqual(["1/0/2", "1/3/0"]);
  expect(await tallies("c_weighted")).toEqual(["1/0/2", "1/1/1", "1/2/0"]);
  expect(await tallies("favoured")).toEqual(["1/2/0"]);
  expect(await tallies("exclusive")).toEqual(["1/0/2"]);
  expect(await tallies("picked")).toEqual(["1/0/1"]);
  expect(await tallies("parent_child")).toEqual(["0/0/2", "1/0/1", "1/1/0"]);
  expect(["parent_child", "original_only", "all_unequal_layers"].map((step) => result.report(step).kept)).toEqual([
    100, 100, 180,
  ]);

  const arrays = ["member_ids", "texts", "layers", "steps", "parent_ids", "parent_steps"].map(
    (name) => `unnest(${name})`,
  );
  expect(
    await result.sql(`SELECT ${arrays} FROM picked EXCEPT SELECT id, text, layer, 'worse', parent_id, 'sampled' FROM worse
    EXCEPT SELECT id, text, 0, NULL, NULL, NULL FROM raw`),
  ).toEqual([]);
  expect(await result.column("SELECT DISTINCT layers[1] = 0 FROM original_only ORDER BY 1")).toEqual([false, true]);
});

test("cross-source pairs keep to their dataset and reuse limit, and carry both licences", async () => {
  const rows = proseDocuments(60).map((row) => ({ ...row, license: row.id % 2 ? "MIT OR ISC" : "CC0-1.0" }));
  const result = await composing(
    { far: { ...ALL, rows: "pairwise", pairs: "cross_source_unmatched", reuse_limit: 3 } },
    rows,
  );
  const far = await result.sql("FROM far");
  const source = (id) => Number(/\d+/.exec(id)[0]);
  for (const { chosen_id, rejected_id, chosen_layer, rejected_layer, weight, license } of far) {
    expect(source(chosen_id)).not.toBe(source(rejected_id));
    expect([weight > 0, weight]).toEqual([true, rejected_layer - chosen_layer]);
    expect(license === "CC0-1.0 AND (MIT OR ISC)").toBe(source(chosen_id) % 2 !== source(rejected_id) % 2);
  }
  expect(
    await result.column("SELECT max(n) FROM (SELECT count(*) AS n FROM far, unnest(member_ids) t(m) GROUP BY m)"),
  ).toEqual([3]);
  // Layer 1 is two thirds of all, so there can be three pairs for each of the 120 other candidates.
  expect(far.length).toBeGreaterThan(0.9 * 360);
  expect((await trace(result.pipeline, far[0].rejected_id)).descendants).toContain(far[0].id);
});

test("flat rows carry labels, scores select, and a sample is exact", async () => {
  const from = ["parts", "single", "scored"];
  const result = await composing({
    scored: { uses: "sql", query: "SELECT *, CASE WHEN position > 0 THEN position / 20 END AS score_fit FROM single" },
    labelled: { uses: "compose", from: ["parts", "sampled"], rows: "binary" },
    regression: { uses: "compose", from, rows: "regression", scores: { fit: { max: 0.5 } } },
    thirty: { uses: "compose", from, rows: "pairwise", sample: 30 },
    capped: { uses: "compose", from, rows: "pairwise", sample: { train: 5 } },
  });
  expect(await result.sql("SELECT label, layer, count(*) AS n FROM labelled GROUP BY ALL ORDER BY 1")).toEqual([
    { label: 0, layer: 1, n: 20 },
    { label: 1, layer: 0, n: 20 },
  ]);
  expect(await result.column("SELECT count(*) FROM regression WHERE label = position / 20")).toEqual([30]);
  expect(result.report("regression").rejected_by_reason).toEqual({ above_max: 27, no_score: 23 });
  expect(result.report("thirty").counts).toMatchObject({ train: 18, dev: 6, test: 6 });
  expect(result.report("capped").counts).toMatchObject({ train: 5, dev: 12, test: 12 });
  expect(
    await result.column("SELECT count(*) FROM thirty JOIN raw ON raw.id = chosen_id AND raw.text = chosen"),
  ).toEqual([30]);
});

test("on its defaults it finds the originals, and a chunk counts as one", async () => {
  const result = await runOn(proseDocuments(20, { sentences: 6 }), ["en"], {
    parts: { uses: "split", dev: 2, test: 2 },
    chunks: { uses: "chunk", characters: 120 },
    clumsy: SPANS,
    groups: { uses: "compose" },
    worse: { ...SPANS, from: "clumsy" },
    chained: { uses: "compose", from: ["clumsy", "worse"], rows: "binary" },
    unlisted: { uses: "compose", from: ["parts", "clumsy"] },
  });
  expect(await result.column("SELECT DISTINCT layer FROM chained ORDER BY 1")).toEqual([0, 1, 2]);
  expect(result.report("unlisted").notes).toEqual([expect.stringContaining("No perturbation has its original")]);
  expect(await result.column("SELECT parent_id FROM groups WHERE len(texts) = 2")).toEqual(
    await result.column("SELECT id FROM chunks"),
  );
});

test("an empty text is no example, the user's columns pass through, and there may be no rows at all", async () => {
  const rows = proseDocuments(6).map((row) => ({ ...row, parent_step: "mine" }));
  const run = (query) =>
    runOn(rows, ["en"], {
      some: { uses: "sql", query },
      parts: { uses: "split", dev: 0, test: 0 },
      clumsy: SPANS,
      alike: { uses: "score", method: "chrf" },
      set: { uses: "compose", from: ["parts", "alike"] },
    });
  const result = await run(
    "SELECT * REPLACE (CASE WHEN position > 1 THEN text WHEN position = 1 THEN '' END AS text) FROM raw",
  );
  expect(result.report("set").rejected_by_reason).toEqual({ empty: 2 });
  expect(await result.column("SELECT DISTINCT parent_step FROM set")).toEqual(["mine"]);
  expect((await run("FROM raw WHERE false")).report("set").kept).toBe(0);
});

test("it refuses sources that no split covers, but leaves out those that a split left unassigned", async () => {
  const rows = documents([...proseDocuments(12).map(({ text }) => text), "Two words"]);
  const run = (steps) =>
    runOn(rows, ["en"], { all: SPANS, cut: { ...SPANS, from: "raw", operations: ["deletion"] }, ...steps });
  const split = { uses: "split", from: "raw", dev: 3, test: 3 };
  const compose = (...from) => ({ uses: "compose", from });
  await expect(run({ set: compose("raw", "all") })).rejects.toThrow(/no split covers 13 selected sources/);
  const few = { uses: "select", from: "raw", top: 10 };
  await expect(run({ few, parts: { ...split, from: "few" }, set: compose("parts", "all") })).rejects.toThrow(
    /covers 3 selected/,
  );
  await expect(run({ a: split, b: split, set: compose("a", "b", "all") })).rejects.toThrow(/more than one "split"/);
  await expect(run({ parts: split, set: { ...compose("parts", "all"), methods: "trad_singel" } })).rejects.toThrow(
    /mean "trad_single"/,
  );
  await expect(run({ parts: { ...split, from: ["raw", "all"] } })).rejects.toThrow(/takes the rows of one step/);
  const again = { uses: "split" };
  await expect(run({ parts: split, set: compose("parts", "all"), again })).rejects.toThrow(/Split before compose/);
  const result = await run({ parts: { ...split, require: ["all", "cut"] }, set: compose("parts", "all") });
  expect(
    await result.sql("SELECT id, reason FROM parts_rejected UNION ALL SELECT id, reason FROM set_rejected"),
  ).toEqual([
    { id: "data:12", reason: "unassigned" },
    { id: "data:12_all_000", reason: "unassigned" },
  ]);
});
