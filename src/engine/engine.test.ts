import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { documents, jsonLines, pairs, sentences, workspace } from "../../test/support.ts";
import { gc, loadPipeline, rows, status, verify } from "../index.ts";

const DATA = jsonLines(documents([...sentences(30), "short", "short"]));
const STEPS = {
  raw: { uses: "read", sources: ["d.jsonl"] },
  clean: { uses: "normalize" },
  good: { uses: "filter" },
  once: { uses: "dedup" },
  parts: { uses: "split", dev: 2, test: 2 },
};
const withFilter = (settings) => ({ ...STEPS, good: { uses: "filter", ...settings } });
const states = async (pipeline) => (await status(pipeline)).map(({ state }) => state);

describe("what runs again", () => {
  test("only what an edit changes", async () => {
    const space = workspace({ "d.jsonl": DATA });
    const first = await space.run(STEPS);
    expect(first.events.find(({ type, steps }) => type === "start" && steps.length > 1).steps).toEqual([
      "clean",
      "good",
      "once",
    ]);
    expect((await space.run(STEPS)).ran).toEqual([]);
    expect((await space.run(withFilter({ min_words: 1 }))).ran).toEqual(["good", "once", "parts"]);
    // This rejects the same rows for the same reasons, so nothing after it is affected.
    expect((await space.run(withFilter({ max_words: 99 }))).ran).toEqual(["good"]);
    expect((await space.run(STEPS)).ran).toEqual([]);
    space.write("d.jsonl", DATA);
    expect((await space.run(STEPS)).ran).toEqual([]);
    space.write("d.jsonl", DATA.replace("short", "shirt"));
    expect(await states(first.pipeline)).toEqual(new Array(5).fill("stale"));
    expect((await space.run(STEPS)).ran).toEqual(Object.keys(STEPS));
  });

  test("a trial run is partial, and the full run replaces it", async () => {
    const space = workspace({ "d.jsonl": DATA });
    const trial = await space.run(STEPS, { limit: 3 });
    expect(await trial.column("SELECT count(*) FROM parts")).toEqual([3]);
    expect(await states(trial.pipeline)).toEqual(new Array(5).fill("partial"));
    expect(await (await space.run(STEPS)).column("SELECT count(*) FROM parts")).toEqual([30]);
  });

  test("a fit is the same whether or not its step shares a pass", async () => {
    const texts = [sentences(6000, { words: 5 }), sentences(6000, { words: 6, seed: 2 })];
    const files = {
      "d.jsonl": jsonLines(pairs(texts[0].map((text, n) => [text, n % 3 ? texts[1][n].slice(n % 17) : ""]))),
    };
    const steps = {
      raw: { ...STEPS.raw, languages: ["en", "de"] },
      first: { uses: "filter" },
      second: { uses: "filter" },
    };
    const apart = workspace(files);
    await apart.run(steps, { step: "first" });
    expect((await apart.run(steps)).report("second").findings).toEqual(
      (await workspace(files).run(steps)).report("second").findings,
    );
  });

  test("every step copes with no rows", async () => {
    const steps = {
      ...withFilter({ min_words: 99 }),
      lid: { uses: "language" },
      near: { uses: "near-dedup" },
      parts: { uses: "split" },
      out: { uses: "export", format: ["jsonl", "parquet"] },
    };
    expect((await workspace({ "d.jsonl": DATA }).run(steps)).report("out").kept).toBe(0);
  });
});

describe("the store", () => {
  async function built() {
    const space = workspace({ "d.jsonl": DATA });
    const { pipeline } = await space.run(STEPS);
    const manifestPath = space.path("outputs/corpusmith/manifest.json");
    const manifest = JSON.parse(readFileSync(manifestPath, "utf8"));
    const part = space.path(`outputs/corpusmith/runs/${manifest.steps.raw}/originals-00000.parquet`);
    return { space, pipeline, manifest, part, save: () => writeFileSync(manifestPath, JSON.stringify(manifest)) };
  }

  test.each([
    ["altered", (part) => writeFileSync(part, readFileSync(part).fill(7, 40, 44))],
    ["deleted", (part) => rmSync(part)],
  ])("a part that is %s is reported, never read, and made again", async (_, damage) => {
    const { space, pipeline, part } = await built();
    damage(part);
    expect((await verify(pipeline)).findings).toMatchObject([{ step: "raw", rule: "damaged_file" }]);
    await expect(rows(pipeline, "FROM parts")).rejects.toThrow(/damaged/);
    expect((await space.run(STEPS)).ran).toEqual(["raw"]);
  });

  test("a path that disagrees with the manifest is reported", async () => {
    const { pipeline, manifest, save } = await built();
    manifest.runs[manifest.steps.good].path = `runs/${manifest.steps.clean}`;
    save();
    expect((await verify(pipeline)).findings).toMatchObject([{ step: "good", rule: "path_mismatch" }]);
  });

  test("a newer format is refused", async () => {
    const { space, manifest, save } = await built();
    manifest.format_version++;
    save();
    await expect(space.run(STEPS)).rejects.toThrow(/format version 2.*Upgrade corpusmith/);
  });

  test("gc removes only what is no longer needed", async () => {
    const { space } = await built();
    await space.run(withFilter({ min_words: 1 }));
    const { pipeline } = await space.run(withFilter({ max_words: 99 }));
    space.write("outputs/corpusmith/runs/mine/notes.txt", "mine");
    expect((await gc(pipeline)).removed).toHaveLength(3);
    expect(readdirSync(space.path("outputs/corpusmith/runs"))).toContain("mine");
    expect((await space.run(withFilter({ max_words: 99 }))).ran).toEqual([]);
  });

  test("a step that only drops rows does not copy the text", async () => {
    const space = workspace({ "d.jsonl": jsonLines(documents(sentences(2000, { words: 100 }))) });
    const { pipeline } = await space.run({ raw: STEPS.raw, good: STEPS.good });
    const [raw, good] = (await status(pipeline)).map(({ run }) => `outputs/corpusmith/runs/${run}`);
    expect(statSync(space.path(`${good}/rows-00000.parquet`)).size).toBeLessThan(
      statSync(space.path(`${raw}/originals-00000.parquet`)).size / 100,
    );
  });

  test("two runs at once cannot both write", async () => {
    const space = workspace({
      "d.jsonl": DATA,
      "slow.ts": "export default () => new Promise((done) => setTimeout(done, 20));",
    });
    const steps = { raw: STEPS.raw, slow: { uses: "map", module: "slow.ts" } };
    const results = await Promise.allSettled([space.run(steps), space.run(steps)]);
    expect(results.map((result) => result.reason?.message.slice(0, 11) ?? "ok").sort()).toEqual(["Another run", "ok"]);
  });
});

describe("config errors name the file, line and key", () => {
  const READ = "steps:\n  raw:\n    uses: read\n    sources:\n      - path: d.jsonl\n";
  const TOML =
    '# sources\n[steps.raw]\nuses = "read"\n[[steps.raw.sources]]\npath = "a"\n[[steps.raw.sources]]\npath = "b"\n';
  test.each([
    [
      "c.yaml",
      `${READ}        licence: MIT\n`,
      /c\.yaml:6: steps\.raw\.sources\[0\]\.licence: unknown key "licence"\. Did you mean "license"\?/,
    ],
    ["c.yaml", `${READ}  b: { uses: dedupe }\n`, /c\.yaml:6: steps\.b\.uses: .*Did you mean "dedup"\?/],
    ["c.yaml", `${READ}  b:\n    uses: dedup\n    from: rwa\n`, /c\.yaml:8: steps\.b\.from: .*Did you mean "raw"\?/],
    [
      "c.yaml",
      `${READ}  b:\n    uses: export\n    format: jsnol\n`,
      /c\.yaml:8: steps\.b\.format: .*Did you mean "jsonl"\?/,
    ],
    [
      "c.yaml",
      `${READ}  b:\n    uses: split\n    dev: lots\n`,
      /c\.yaml:8: steps\.b\.dev: expected a number or a mapping/,
    ],
    ["c.yaml", `${READ}  b: { use: dedup }\n`, /c\.yaml:6: steps\.b\.use: .*Did you mean "uses"\?/],
    ["c.yaml", `sed: 1\n${READ}`, /c\.yaml:1: sed: .*Did you mean "seed"\?/],
    ["c.yaml", "steps:\n  raw: { uses: read }\n", /c\.yaml:2: steps\.raw\.sources: this key is required/],
    ["c.yaml", `${READ}  raw: {}\n`, /c\.yaml:6: this is not valid YAML/],
    ["c.toml", `${TOML}nme = "x"\n`, /c\.toml:8: steps\.raw\.sources\[1\]\.nme: .*Did you mean "name"\?/],
    ["c.toml", `${TOML}[steps.b]\nuses = "split"\ntset = 5\n`, /c\.toml:10: steps\.b\.tset: .*Did you mean "test"\?/],
    ["c.toml", "[steps.raw]\nuses = read\n", /c\.toml:2:/],
  ])("%s (%#)", (name, contents, message) => {
    expect(() => loadPipeline(workspace({ [name]: contents }).path(name))).toThrow(message);
  });

  test("the work folder follows from the config's name", () => {
    const space = workspace({ "config_mcq.yaml": Buffer.from(`\ufeff${READ}`, "utf16le") });
    expect(loadPipeline(space.path("config_mcq.yaml")).workDir).toBe(space.path("outputs/mcq"));
  });
});
