import { existsSync, rmSync } from "node:fs";
import { SaxesParser } from "saxes";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { documents, jsonLines, runOn, workspace } from "../../../test/support.ts";

const FILES = {
  "a.jsonl": jsonLines([
    { id: "007", en: '"Tom" & <Jerry>', de: '"Tom" und ""Jerry""', note: { n: 1 } },
    { id: "2", en: "Two", de: "Zwei", note: { n: 2 } },
    { id: "3", en: "two", de: "zwei", note: { n: 3 } },
  ]),
  "b.tsv": "Drei\tThree\nVier\tFour\n",
};
const STEPS = {
  raw: {
    uses: "read",
    languages: ["en", "de"],
    sources: [
      { path: "a.jsonl", license: "MIT" },
      { path: "b.tsv", name: "b|<i>", languages: ["de", "en"] },
    ],
  },
  merged: { uses: "dedup" },
  final: { uses: "split", dev: 1, test: 1 },
};
const exporting = (settings) => ({ ...STEPS, release: { uses: "export", ...settings } });

test("each direction has every pair turned its way", async () => {
  const space = workspace(FILES);
  await space.run(exporting({}));
  const rows = (direction) =>
    ["train", "dev", "test"]
      .flatMap((split) => space.readJsonLines(`release/${direction}/${split}_${direction}.jsonl`))
      .sort((a, b) => a.position - b.position);
  expect(
    rows("en-de")
      .map((row) => [row.source_lang, row.source_text, row.target_text])
      .slice(1),
  ).toEqual([
    ["en", "Two", "Zwei"],
    ["en", "Three", "Drei"],
    ["en", "Four", "Vier"],
  ]);
  expect(rows("de-en").map((row) => [row.id, row.source_text, row.target_lang])).toEqual(
    rows("en-de").map((row) => [row.id, row.target_text, "en"]),
  );
});

test.each(["jsonl", "parquet", "moses", "tsv", "tmx"])("%s is read back with its lineage whole", async (format) => {
  const space = workspace(FILES);
  const first = await space.run(exporting({ format }));
  const columns =
    "id, parent_id, root_id, dataset, upstream_id, license, position, split, note, list_sort([source_lang || source_text, target_lang || target_text])";
  const original = await first.sql(`SELECT ${columns} FROM final`);
  const second = await space.run({
    back: { uses: "read", languages: ["en", "de"], sources: ["release"] },
    again: { uses: "dedup" },
  });
  expect(await second.sql(`SELECT ${columns} FROM again`)).toEqual(original);
});

test("line breaks never shift a line, and TMX stays well-formed", async () => {
  const space = workspace({
    "a.jsonl": jsonLines([
      { en: "a\nb\u2028c\td", de: "e\r\u0001f" },
      { en: "", de: "g" },
    ]),
  });
  await space.run({
    raw: { uses: "read", languages: ["en", "de"], sources: ["a.jsonl"] },
    out: { uses: "export", format: ["moses", "tsv", "tmx", "jsonl"], directions: "eng-deu" },
  });
  expect(space.read("out/en-de/train_en-de.en")).toBe("a b c d\n\n");
  expect(space.read("out/en-de/train_en-de.tsv")).toBe("a b c d\te \u0001f\n\tg\n");
  expect(space.read("out/en-de/train_en-de.jsonl")).not.toContain("\u2028");
  expect(() => new SaxesParser().write(space.read("out/en-de/train_en-de.tmx")).close()).not.toThrow();
  expect(existsSync(space.path("out/de-en"))).toBe(false);
  await expect(runOn(documents(["a\n\nb"]), [], { out: { uses: "export", format: "tsv" } })).rejects.toThrow(
    /line breaks, which tsv would lose/,
  );
});

test("stage files, reject sidecars and reports are written on request", async () => {
  const space = workspace(FILES);
  await space.run(exporting({ to: "data/release", stages: "data", reports: "reports" }));
  expect(space.readJsonLines("data/raw/a/a_en-de.jsonl")).toHaveLength(3);
  expect(space.readJsonLines("data/merged/merged_en-de.jsonl")).toHaveLength(4);
  expect(space.readJsonLines("data/merged/merged_en-de.rejected.jsonl")).toMatchObject([
    { id: "a:3", reason: "duplicate" },
  ]);
  expect(space.readJsonLines("data/final/train_en-de.jsonl")).toHaveLength(2);
  expect(JSON.parse(space.read("reports/final.json"))).toMatchObject({
    kept: 4,
    settings: { dev: { size: 1 } },
    format_version: 1,
  });
});

test("the card gives sources, licences, counts and settings, but no local path", async () => {
  const space = workspace(FILES);
  await space.run({
    ...exporting({}),
    raw: { ...STEPS.raw, sources: [{ path: space.path("a.jsonl"), license: "MIT" }, STEPS.raw.sources[1]] },
  });
  const card = space.read("release/README.md");
  expect(parse(card.split("---\n")[1])).toMatchObject({ language: ["en", "de"], license: ["mit", "unknown"] });
  expect(card).toContain("| a | MIT | 2 |");
  expect(card).toContain("| b\\|&lt;i> | unknown | 2 |");
  expect(card).toContain("| merged | dedup | 5 | 4 | duplicate 1 |");
  expect(card).toContain("path: a.jsonl");
  expect(card).not.toContain(space.dir);
});

test("it replaces and removes only its own files", async () => {
  const space = workspace({ ...FILES, "release/README.md": "mine", "release/notes.txt": "mine" });
  await expect(space.run(exporting({}))).rejects.toThrow(/README\.md is there already/);
  expect(space.snapshot("release")).toEqual({ "README.md": "mine", "notes.txt": "mine" });

  rmSync(space.path("release/README.md"));
  await space.run(exporting({}));
  const asJsonl = space.snapshot("release");
  await space.run(exporting({ format: "tmx" }));
  expect(Object.keys(space.snapshot("release")).filter((name) => !name.endsWith(".tmx"))).toEqual([
    "README.md",
    "notes.txt",
  ]);
  await space.run(exporting({}));
  expect(space.snapshot("release")).toEqual(asJsonl);

  rmSync(space.path("release/en-de/dev_en-de.jsonl"));
  expect((await space.run(exporting({}))).ran).toEqual(["release"]);
  space.write("release/README.md", "edited");
  await expect(space.run(exporting({ format: "tsv" }))).rejects.toThrow(/was edited after corpusmith wrote it/);
  expect(space.read("release/README.md")).toBe("edited");
});

test("a trial run leaves the real release alone", async () => {
  const space = workspace(FILES);
  await space.run(exporting({}));
  const whole = space.snapshot("release");
  await space.run(exporting({}), { limit: 2 });
  expect(space.snapshot("release")).toEqual(whole);
  expect(space.read("release-partial/README.md")).toContain("partial release");
});
