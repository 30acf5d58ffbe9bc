import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { CLI, sentences, workspace } from "./support.ts";

test("the quick start, from init to a traced release", () => {
  const space = workspace();
  expect(space.cli("init", "quick-start").status).toBe(0);
  expect(space.cli("init", "quick-start")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("is there already"),
  });
  expect(space.cli("run", "--dry-run").stdout).toMatch(/raw +read +would run/);
  expect(space.cli("sql", "FROM raw")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('"raw" has not run yet'),
  });

  const run = space.cli("run");
  expect(run).toMatchObject({ status: 0, stdout: "" });
  expect(run.stderr).not.toMatch(/railway|Bahnhof/);
  const steps = JSON.parse(space.cli("status", "--json").stdout);
  expect(Object.assign({}, ...steps.map((step) => step.rejected_by_reason))).toEqual({
    duplicate: 1,
    wrong_language: 2,
    swapped: 1,
    empty: 1,
    markup: 1,
    length_ratio: 1,
    number_mismatch: 1,
    near_duplicate: 1,
  });
  expect(space.readJsonLines("release/de-en/test_de-en.jsonl")).toHaveLength(4);
  expect(space.cli("status").stdout).toMatch(/merged +dedup +done +42 +41 +1 .* duplicate 1/);
  expect(space.cli("show", "filtered", "--rejected").stdout).toMatch(/reason +number_mismatch/);
  expect(space.cli("trace", "phrases:7").stdout).toMatch(/heiÃŸ.*cleaned +kept, edited.*heiß.*release +kept/s);
  expect(
    space.cli(
      "sql",
      "--json",
      "SELECT count(*) AS n, sum(1) AS s, 0.5 AS x, 9007199254740993 AS big, 'nan'::DOUBLE AS nan FROM raw",
    ).stdout,
  ).toBe('[\n{"n":42,"s":42,"x":0.5,"big":9007199254740993,"nan":null}\n]\n');
  expect(space.cli("sql", "SELECT chr(27) || '[2J' AS data").stdout).toBe("data\n\\u001b[2J\n");
  expect(space.cli("verify").status).toBe(0);
  space.write("release/en-de/dev_en-de.en", "changed");
  expect(space.cli("verify")).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("dev_en-de.en does not match"),
  });
});

test.each([
  [["run"], 2, /There is no config at corpusmith\.yaml/],
  [["rnu"], 2, /Did you mean run/],
  [["run", "--threads", "0"], 2, /whole number/],
  [["-c", "bad.yaml", "run"], 2, /bad\.yaml:1: steps\.raw\.sources\[0\]\.path: there is no file/],
  [["run", "rwa", "-c", "c.yaml"], 2, /Did you mean "raw"/],
  [["run", "c.yaml", "-c", "c.yaml"], 2, /--config c\.yaml/],
  [["status", "-c", "."], 2, /is a folder/],
  [["sql", "SELECT", "1"], 2, /For example: corpusmith sql "SELECT/],
  [["trace", "a:0", "-c", "c.yaml"], 1, /Run "corpusmith run" first/],
  [["run", "-c", "c.yaml"], 1, /raw: a\.jsonl is mostly malformed/],
])("corpusmith %j fails with a message and no stack trace", (args, status, message) => {
  const config = (path) => `steps: { raw: { uses: read, sources: [${path}] } }`;
  const result = workspace({
    "bad.yaml": config("nowhere.tsv"),
    "c.yaml": config("a.jsonl"),
    "a.jsonl": "secret text\n",
  }).cli(...args);
  expect(result).toMatchObject({ status, stderr: expect.stringMatching(message) });
  expect(result.stderr).not.toMatch(/\n\s+at |secret/);
});

test("data cannot drive the terminal from an error, and a reader that leaves early leaves nothing behind", async () => {
  const steps = { raw: { uses: "read", sources: ["a.jsonl"] } };
  const space = workspace({
    "a.jsonl": JSON.stringify({ text: "a", "key\x1b[2J": 1 }),
    "corpusmith.yaml": JSON.stringify({ steps }),
  });
  await space.run(steps);
  expect(space.cli("sql", "SELECT key FROM raw")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("key\\u001b[2J"),
  });

  mkdirSync(space.path("tmp"));
  const env = { ...process.env, TMPDIR: space.path("tmp") };
  const child = spawn(process.execPath, [CLI, "sql", "FROM range(1e12::BIGINT)"], { cwd: space.dir, env });
  child.stdout.once("data", () => child.stdout.destroy());
  expect(await once(child, "exit")).toEqual([0, null]);
  expect(readdirSync(space.path("tmp"))).toEqual([]);
});

test("the release is the same for any number of threads, and after kill -9 at any point", {
  timeout: 180_000,
}, async () => {
  const [en, de] = [sentences(24_000, { words: 40 }), sentences(24_000, { words: 40, seed: 2 })];
  const steps = {
    raw: { uses: "read", languages: ["en", "de"], sources: ["pairs.tsv"] },
    clean: { uses: "normalize" },
    good: { uses: "filter" },
    once: { uses: "dedup" },
    near: { uses: "near-dedup" },
    parts: { uses: "split", dev: 100, test: 0.01 },
    release: { uses: "export", format: ["jsonl", "parquet"], directions: ["en-de"] },
  };
  const lines = en.map((text, n) => `${n % 7 ? text : en[n >> 1]}  &amp;\t${n % 11 ? de[n % 7 ? n : n >> 1] : ""}\n`);
  const space = workspace({ "pairs.tsv": lines.join(""), "corpusmith.yaml": JSON.stringify({ steps }) });

  expect(space.cli("run", "--threads", "1").status).toBe(0);
  const expected = JSON.stringify(space.snapshot("release"));

  for (const folder of ["outputs", "release"]) rmSync(space.path(folder), { recursive: true });
  let kills = 0;
  // Each attempt gets a little longer than the last, until one has time to finish.
  for (let delay = 250; ; delay *= 1.12) {
    const child = spawn(process.execPath, [CLI, "run", "--threads", "2"], { cwd: space.dir, stdio: "ignore" });
    const timer = setTimeout(() => child.kill("SIGKILL"), delay);
    const [code, signal] = await once(child, "exit");
    clearTimeout(timer);
    if (!signal) {
      expect(code).toBe(0);
      break;
    }
    kills++;
  }
  expect(kills).toBeGreaterThan(1);
  expect(JSON.stringify(space.snapshot("release")) === expected).toBe(true);
  expect(space.cli("verify").status).toBe(0);
});

test.each([
  ["parallel", { misaligned: 1 }, "SELECT count(*) AS n FROM release", [{ n: 11 }]],
  [
    "web-text",
    { gopher_word_count: 1, near_duplicate: 1, contaminated: 1 },
    "SELECT count(DISTINCT root_id) AS pages, count(*) FILTER (text LIKE '%[EMAIL]%') AS masked, count(*) FILTER (split = 'test') AS test FROM release",
    [{ pages: 3, masked: 1, test: 2 }],
  ],
])("the recipe %s runs as it is written", (recipe, rejected, query, answer) => {
  const space = workspace();
  space.cli("init", recipe);
  const reports = JSON.parse(space.cli("run", "--json").stdout);
  expect(Object.assign({}, ...reports.map((report) => report.rejected_by_reason))).toEqual(rejected);
  expect(JSON.parse(space.cli("sql", "--json", query).stdout)).toEqual(answer);
  expect(space.cli("verify").status).toBe(0);
});

test("compiled code is kept in the cache, and a command runs when that is damaged or has no place", () => {
  const space = workspace({ file: "" });
  const recipes = expect.stringContaining("quick-start");
  vi.stubEnv("CORPUSMITH_CACHE", space.path("cache"));
  space.cli("init");
  const kept = readdirSync(space.path("cache"), { recursive: true }).filter((name) => /^code.[^/]+\/\w+$/.test(name));
  expect(kept.length).toBeGreaterThan(0);
  for (const name of kept) space.write(`cache/${name}`, "damaged");
  expect(space.cli("init")).toMatchObject({ status: 0, stdout: recipes, stderr: "" });

  vi.stubEnv("CORPUSMITH_CACHE", space.path("file"));
  expect(space.cli("init")).toMatchObject({ status: 0, stdout: recipes, stderr: "" });

  space.write("homeless.cjs", 'require("node:os").homedir = () => { throw new Error("no home"); };');
  const homeless = spawnSync(process.execPath, ["-r", space.path("homeless.cjs"), CLI, "init"], { env: {} });
  expect(String(homeless.stdout)).toEqual(recipes);
});
