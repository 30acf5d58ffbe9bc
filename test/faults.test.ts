import { execFileSync, spawnSync } from "node:child_process";
import { appendFileSync, cpSync, mkdirSync, readdirSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { loadPipeline, rows } from "../src/index.ts";
import { mockProvider } from "./provider.ts";
import { CLI, documents, jsonLines, seededRandom, sentences, workspace } from "./support.ts";
import { writeTinyModel } from "./tiny-models.ts";

const TEXTS = sentences(60);
const works = (...command) => spawnSync(command[0], command.slice(1)).status === 0;

/** A pipeline with a step of each shape: table, row and journaled. */
async function project(respond = (prompt) => sleep(15, `echo ${prompt}`), more = {}) {
  const mock = await mockProvider(respond);
  const steps = {
    raw: { uses: "read", sources: ["data.jsonl"] },
    clean: { uses: "normalize" },
    once: { uses: "dedup" },
    asked: { uses: "generate", template: "{{ text }}", model: mock.model({ concurrency: 2 }) },
    release: { uses: "export" },
  };
  const space = workspace({
    "data.jsonl": jsonLines(documents([...TEXTS, `${TEXTS[0]} `])),
    "corpusmith.yaml": JSON.stringify({ steps, ...more }),
  });
  const finish = async (reply = (text) => `echo ${text}`) => {
    expect(await space.start("run").ended).toMatchObject({ status: 0 });
    expect(space.readJsonLines("release/train.jsonl").map((row) => row.reply)).toEqual(TEXTS.map(reply));
    expect((await space.start("verify").ended).status).toBe(0);
  };
  return { ...space, mock, finish };
}

test.each(["SIGKILL", "SIGINT"])(
  "%s at random moments ends in the right table",
  { timeout: 180_000 },
  async (signal) => {
    const { start, mock, finish } = await project();
    const random = seededRandom(signal.length);
    let stops = 0;
    for (let delay = 200; ; delay += 120 * random()) {
      const { child, ended } = start("run");
      const timer = setTimeout(() => child.kill(signal), delay);
      const { status, stderr } = await ended;
      clearTimeout(timer);
      expect(stderr).not.toMatch(/error|bug/);
      if (status === 0) break;
      stops++;
    }
    await finish();
    expect(stops).toBeGreaterThan(0);
    expect(mock.requests.length - TEXTS.length).toBeLessThanOrEqual(2 * stops);
  },
);

test("Ctrl-C keeps the replies that are on their way", async () => {
  let answer = null;
  const held = new Promise((resolve) => {
    answer = resolve;
  });
  const { start, mock, finish } = await project((prompt) => held.then(() => `echo ${prompt}`));
  const { child, ended } = start("run");
  await vi.waitFor(() => expect(mock.inFlight).toBe(2), 20_000);
  child.stderr.on("data", (text) => /Waiting for the replies/.test(text) && answer());
  child.kill("SIGINT");
  expect((await ended).status).toBe(130);
  expect(mock.requests).toHaveLength(2);
  await finish();
  expect(mock.requests).toHaveLength(TEXTS.length);
});

test.skipIf(!works("unshare", "--mount", "true"))(
  "a full disk loses no reply (needs root)",
  { timeout: 180_000 },
  async () => {
    const long = (text) => text + "x".repeat(20_000);
    const { path, start, mock, finish } = await project(long, { work_dir: "small" });
    mkdirSync(path("small"));
    execFileSync("mount", ["-t", "tmpfs", "-o", "size=12k", "tmpfs", path("small")]);
    onTestFinished(() => execFileSync("umount", [path("small")]));
    // Each size runs out in a later step, and the last three while replies arrive.
    for (const kilobytes of [12, 24, 40, 56, 2000, 4300, 4600, 4900]) {
      execFileSync("mount", ["-o", `remount,size=${kilobytes}k`, path("small")]);
      expect(await start("run").ended).toMatchObject({
        status: 1,
        stderr: expect.stringContaining("The disk is full"),
      });
    }
    expect(mock.requests.length).toBeGreaterThan(10);
    execFileSync("mount", ["-o", "remount,size=50m", path("small")]);
    await finish(long);
    expect(mock.requests).toHaveLength(TEXTS.length);
  },
);

test("a damaged or deleted part of any step is made again, with no request", async () => {
  const { path, cli, mock, finish } = await project();
  await finish();
  const runs = path("outputs/corpusmith/runs");
  for (const [index, step] of ["raw", "clean", "once", "asked"].entries()) {
    const folder = join(
      runs,
      readdirSync(runs).find((name) => name.startsWith(step)),
    );
    const part = join(
      folder,
      readdirSync(folder).findLast((name) => name.endsWith(".parquet")),
    );
    if (index % 2) rmSync(part);
    else truncateSync(part, statSync(part).size - 9);
    expect(cli("sql", `FROM ${step}`)).toMatchObject({ status: 1, stderr: expect.stringContaining("damaged") });
    await finish();
  }
  expect(mock.requests).toHaveLength(TEXTS.length);
});

test("of two runs at once, one is refused, and nothing is sent twice", async () => {
  const { start, mock, finish } = await project((prompt) => sleep(60, `echo ${prompt}`));
  const ended = await Promise.all([start("run").ended, start("run").ended]);
  expect(ended.map(({ status }) => status).sort()).toEqual([0, 1]);
  expect(ended.find(({ status }) => status).stderr).toContain("holds the lock");
  await finish();
  expect(mock.requests).toHaveLength(TEXTS.length);
});

test.each([
  ["table", "raw", "data.jsonl", {}],
  ["row", "own", "own.ts", { own: { uses: "own.ts" } }],
  ["journaled", "own", "costly.ts", { own: { uses: "costly.ts" } }],
])("a file that changes under a %s step stops the run", async (_, step, file, steps) => {
  const module = (costly) => `export default { reads: [], costly: ${costly}, start: () => () => undefined };`;
  const space = workspace({
    "data.jsonl": jsonLines(documents(TEXTS)),
    "own.ts": module(false),
    "costly.ts": module(true),
  });
  const all = { raw: { uses: "read", sources: ["data.jsonl"] }, ...steps };
  const onEvent = ({ type, steps: started }) =>
    type === "start" && started[0] === step && appendFileSync(space.path(file), "\n");
  await expect(space.run(all, { onEvent })).rejects.toThrow("changed while");
  expect((await space.run(all)).report(step).kept).toBe(TEXTS.length);
});

test("a pattern that backtracks without end stops with a message, and the replies are kept", async () => {
  const mock = await mockProvider(() => `${"word ".repeat(3)}${"a".repeat(60)}!`);
  const space = workspace({ "data.jsonl": jsonLines(documents(["a"])) });
  const steps = (pattern) => ({
    raw: { uses: "read", sources: ["data.jsonl"] },
    asked: { uses: "generate", template: "{{ text }}", model: mock.model(), extract: { patterns: { words: pattern } } },
  });
  await expect(space.run(steps("^((?:\\w+\\s*)+)$"))).rejects.toThrow("a repeat within a repeat");
  expect(await (await space.run(steps("((?:word )+)"))).column("SELECT words FROM asked")).toEqual(["word word word"]);
  expect(mock.requests).toHaveLength(1);
});

test.skipIf(!works("unshare", "--net", "strace", "-o", "/dev/null", "true"))(
  "a run on local files makes no network call (needs strace and root)",
  () => {
    const space = workspace();
    space.cli("init", "quick-start");
    writeTinyModel(space.path("model"));
    appendFileSync(space.path("corpusmith.yaml"), "  likely: { uses: score, from: raw, model: model }\n");
    const traced = ["--net", "strace", "-f", "--seccomp-bpf", "-e", "trace=socket,connect,sendto", "-o", "calls.txt"];
    const { status, stderr } = spawnSync("unshare", [...traced, process.execPath, CLI, "run"], {
      cwd: space.dir,
      encoding: "utf8",
    });
    expect([status, stderr]).toEqual([0, expect.stringMatching(/likely: 4\d rows/)]);
    expect(space.read("calls.txt")).toContain("exited with 0");
    expect(space.read("calls.txt")).not.toMatch(/AF_INET/);
  },
);

test("a project that was stored in format version 1 opens whole, and resumes", async () => {
  const space = workspace();
  cpSync(join(import.meta.dirname, "stored/format-1"), space.dir, { recursive: true });
  expect(space.cli("verify").status).toBe(0);
  const stored = (query) => rows(loadPipeline(space.path("corpusmith.yaml")), query);
  expect(await stored("SELECT id, reason FROM once_rejected")).toEqual([{ id: "notes:c", reason: "duplicate" }]);
  expect(await stored("SELECT id, reply FROM asked")).toEqual([
    { id: "notes:a_parts_000", reply: "paid for: Tides rise." },
    { id: "notes:a_parts_001", reply: "paid for: Tides fall." },
  ]);

  const mock = await mockProvider((prompt) => `new: ${prompt}`);
  writeFileSync(
    space.path("corpusmith.yaml"),
    space
      .read("corpusmith.yaml")
      .replace("http://127.0.0.1:9/v1", mock.model().base_url)
      .replace(/ +max_cost:.*\n/, ""),
  );
  expect((await space.start("run").ended).status).toBe(0);
  expect(mock.sent()).toEqual(["Bees dance."]);
  expect((await stored("SELECT reply FROM asked")).map(({ reply }) => reply)).toEqual([
    "paid for: Tides rise.",
    "paid for: Tides fall.",
    "new: Bees dance.",
  ]);
});
