import { expect, test } from "vitest";
import { proseDocuments } from "../../../test/prose.ts";
import { documents, jsonLines, pairs, runOn, seededRandom, sentences, workspace } from "../../../test/support.ts";

const [EN, DE] = [sentences(600), sentences(600, { seed: 2 })];
const sizes = async (result) =>
  Object.fromEntries((await result.sql("SELECT split, count(*) AS n FROM parts GROUP BY 1")).map(Object.values));
const assignment = async (result) => new Map((await result.sql("SELECT id, split FROM parts")).map(Object.values));

test.each([1, 2, 3])("counts are exact, and nothing that is tied crosses splits (%i)", async (seed) => {
  const random = seededRandom(seed);
  const any = (texts) => texts[Math.floor(random() * 600)];
  const rows = Array.from({ length: 250 }, (_, id) => ({
    id,
    en: random() < 0.5 ? any(EN) : any(EN).toUpperCase(),
    de: any(DE),
    page: Math.floor(random() * 900),
  }));
  const result = await runOn(
    rows,
    ["en", "de"],
    { parts: { uses: "split", dev: 20, test: 30, keep_together: "page" } },
    { seed },
  );
  expect(await sizes(result)).toEqual({ train: 200, dev: 20, test: 30 });
  const crossing =
    "SELECT count(*) FROM parts a, parts b WHERE a.split <> b.split AND (lower(a.source_text) = lower(b.source_text) OR a.target_text = b.target_text OR a.page = b.page)";
  expect(await result.column(crossing)).toEqual([0]);
});

test("a family too large for dev or test goes to train", async () => {
  const result = await runOn(
    pairs(EN.slice(0, 100).map((text, n) => [text, n < 60 ? "Mehr lesen" : DE[n]])),
    ["en", "de"],
    { parts: { uses: "split", dev: 10, test: 10 } },
  );
  expect(await result.column("SELECT DISTINCT split FROM parts WHERE position < 60")).toEqual(["train"]);
  expect(await sizes(result)).toEqual({ train: 80, dev: 10, test: 10 });
});

test("row order changes nothing, and new rows move few old ones", async () => {
  const rows = documents(sentences(24_000, { words: 4 }));
  const splitOf = async (some, size) =>
    assignment(await runOn(some, [], { parts: { uses: "split", dev: size, test: size } }));
  const moved = (before, after) => [...before].filter(([id, split]) => after.get(id) !== split).length;
  const old = rows.slice(0, 20_000);
  const byShare = await splitOf(old, 0.1);
  expect(moved(byShare, await splitOf(old.toReversed(), 0.1))).toBe(0);
  expect(moved(byShare, await splitOf(rows, 0.1))).toBe(0);
  const [before, after] = [await splitOf(old, 100), await splitOf(rows, 100)];
  expect(moved(before, after)).toBe([...after].filter(([id, split]) => !before.has(id) && split !== "train").length);
});

function twoDatasets() {
  const lines = (from, to) => jsonLines(EN.slice(from, to).map((en, n) => ({ en, de: DE[from + n] })));
  return workspace({
    "web.jsonl": lines(0, 100) + jsonLines([{ en: EN[101], de: "Anders." }]),
    "gold.jsonl": lines(99, 130),
  });
}
const reading = (...sources) => ({ uses: "read", languages: ["en", "de"], sources });

test("dev and test can be drawn from trusted datasets only", async () => {
  const trusted = { size: 10, datasets: ["gold"] };
  const result = await twoDatasets().run({
    raw: reading("web.jsonl", "gold.jsonl"),
    parts: { uses: "split", dev: trusted, test: trusted },
  });
  expect(await result.sql("SELECT dataset, count(*) AS n FROM parts WHERE split <> 'train' GROUP BY 1")).toEqual([
    { dataset: "gold", n: 20 },
  ]);
  expect(result.report("parts").rejected).toBe(0);
});

test("a whole dataset can be the test set, and keeps out even the copy that replaced one of its rows", async () => {
  const result = await twoDatasets().run({
    raw: reading("web.jsonl", "gold.jsonl"),
    once: { uses: "dedup" },
    parts: { uses: "split", dev: 0, test: { datasets: "gold" } },
  });
  expect(await sizes(result)).toEqual({ train: 99, test: 30 });
  expect(await result.sql("SELECT position, reason FROM parts_rejected")).toEqual(
    [99, 100].map((position) => ({ position, reason: "overlaps_test" })),
  );
});

test("an existing test set joins whole", async () => {
  const gold = { ...reading("gold.jsonl"), languages: ["eng", "deu"] };
  const result = await twoDatasets().run({
    gold,
    raw: reading("web.jsonl"),
    parts: { uses: "split", dev: 5, test: { step: "gold" } },
  });
  expect(await sizes(result)).toEqual({ train: 94, dev: 5, test: 31 });
  expect(await result.column("SELECT DISTINCT source_lang FROM parts")).toEqual(["en"]);
});

test("an existing dev set gives up what it shares with an existing test set", async () => {
  const result = await twoDatasets().run({
    gold: reading("gold.jsonl"),
    web: reading("web.jsonl"),
    raw: reading({ name: "copy", path: "web.jsonl" }),
    parts: { uses: "split", dev: { step: "web" }, test: { step: "gold" } },
  });
  expect(await sizes(result)).toEqual({ dev: 99, test: 31 });
  expect(result.report("parts").counts.dev_rows_in_test).toBe(2);
});

test("an existing test set is not mistaken for rows that have only its ids", async () => {
  const space = workspace({
    "train/data.jsonl": jsonLines(documents(EN.slice(0, 20))),
    "test/data.jsonl": jsonLines(documents(EN.slice(20, 25))),
  });
  const run = (path) =>
    space.run({
      gold: { uses: "read", sources: [{ name: "data", path }] },
      raw: { uses: "read", sources: [{ name: "data", path: "train/data.jsonl" }] },
      parts: { uses: "split", dev: 0, test: { step: "gold" } },
    });
  await expect(run("test/data.jsonl")).rejects.toThrow(/different rows with the id data:0.*another "name"/);
  space.write("first.jsonl", jsonLines(documents(EN.slice(0, 5))));
  expect(await sizes(await run("first.jsonl"))).toEqual({ train: 15, test: 5 });
});

test("impossible requests say why", async () => {
  const run = (settings) => runOn(documents(EN.slice(0, 20)), [], { parts: { uses: "split", ...settings } });
  await expect(run({ dev: 10, test: 10 })).rejects.toThrow(/ask for 20 rows, but the input has only 20/);
  await expect(run({ test: { datasets: ["dta"] } })).rejects.toThrow(/Did you mean "data"/);
  await expect(run({ keep_together: ["txt"] })).rejects.toThrow(/Did you mean "text"/);
});

test("dev and test can be balanced on length, edits and a column, with families whole and counts exact", async () => {
  const rows = proseDocuments(1000, { sentences: 12 }).map((row) => ({
    ...row,
    page: row.id >> 1,
    topic: (row.id >> 1) % 7,
  }));
  const parts = { uses: "split", from: "raw", dev: 100, test: 100, keep_together: "page", require: "clumsy" };
  const result = await runOn(rows, [], {
    clumsy: { uses: "perturb", operations: ["repetition", "deletion", "shuffle"] },
    plain: parts,
    parts: { ...parts, balance: ["length", "edits", "topic"] },
  });
  expect(await sizes(result)).toEqual({ train: 800, dev: 100, test: 100 });
  expect(await result.column("SELECT page FROM parts GROUP BY page HAVING count(DISTINCT split) > 1")).toEqual([]);
  const worstGap = async (step) => {
    const features = `SELECT split, unnest([operations[1], 'topic ' || own.topic, 'length ' || floor(9.999 * percent_rank() OVER (ORDER BY length(own.text)))]) AS feature
      FROM ${step} own JOIN clumsy ON clumsy.parent_id = own.id`;
    const gap = (name) => `abs(count(*) FILTER (split = '${name}') - count(*) / 10)`;
    return Math.max(
      ...(await result.column(`SELECT greatest(${gap("dev")}, ${gap("test")}) FROM (${features}) GROUP BY feature`)),
    );
  };
  expect(await worstGap("parts")).toBeLessThan(2);
  expect(await worstGap("plain")).toBeGreaterThan(5);
});
