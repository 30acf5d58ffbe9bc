import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { mockProvider } from "../../test/provider.ts";
import { DIALECTS } from "../../test/provider-dialects.ts";
import { documents, jsonLines, workspace } from "../../test/support.ts";
import { cancel, jobs } from "../engine/jobs.ts";
import { connect } from "./protocols/connect.ts";
import { modelSettings } from "./settings.ts";

const TEXTS = ["one", "two", "drop once", "expire once", "500 once", "429 once", "always 400", "last"];

function unreliable(prompt, { tries }) {
  if (prompt === "always 400") return { status: 400 };
  const fault = {
    "drop once": { lost: "dropped" },
    "expire once": { lost: "expired" },
    "500 once": { status: 500 },
    "429 once": { status: 429 },
  }[prompt];
  return (tries === 0 && fault) || `echo ${prompt}`;
}

async function setUp(model, respond, texts = TEXTS) {
  const mock = await mockProvider(respond);
  const stepsWith = (more, settings) => ({
    raw: { uses: "read", sources: ["data.jsonl"] },
    out: {
      uses: "generate",
      template: "{{ text }}",
      model: mock.model({ mode: "batch", price: { input: 1000, output: 10_000 }, ...model, ...more }),
      ...settings,
    },
    release: { uses: "export" },
  });
  const space = workspace({
    "data.jsonl": jsonLines(documents(texts)),
    "corpusmith.yaml": JSON.stringify({ steps: stepsWith() }),
  });
  return { mock, space, go: (options, more, settings) => space.run(stepsWith(more, settings), options) };
}

async function expectWholeTable({ sql }) {
  const kept = TEXTS.filter((text) => text !== "always 400");
  expect(await sql("SELECT text, reply FROM out")).toEqual(kept.map((text) => ({ text, reply: `echo ${text}` })));
  expect(await sql("SELECT text, reason FROM out_rejected")).toEqual([
    { text: "always 400", reason: "request_failed" },
  ]);
}

describe.each(Object.keys(DIALECTS))("%s batch jobs", (api) => {
  test("kill -9 before and after every call, with 429 and 500 between, ends in the same table with no second job", async () => {
    const calm = await setUp({ api }, unreliable);
    await expectWholeTable(await calm.go());

    const { mock, space, go } = await setUp({ api }, unreliable);
    const seen = new Map();
    let running = null;
    mock.onCall = async (stage, moment) => {
      const times = seen.get(`${stage} ${moment}`) ?? 0;
      seen.set(`${stage} ${moment}`, times + 1);
      const isKillable = stage === "create" || moment === "after";
      if (times === 0 && isKillable) {
        running.child.kill("SIGKILL");
        await running.ended;
        return 500;
      }
      // A job is made, and its maker is told that it failed.
      if (stage === "create" && moment === "after") return 500;
      return times === 1 && moment === "before" ? 429 : undefined;
    };
    let kills = -1;
    do {
      running = space.start("run");
      kills++;
    } while ((await running.ended).status === null);
    expect(await running.ended).toMatchObject({ status: 0 });
    expect(kills).toBeGreaterThanOrEqual(5);
    await expectWholeTable(await go());
    expect(mock.jobs.map(({ lines }) => lines)).toEqual(calm.mock.jobs.map(({ lines }) => lines));
  });

  test("jobs outlast a run: they are listed, and a cancelled one keeps what it finished", async () => {
    const { mock, go, space } = await setUp({ api });
    mock.pollsToEnd = Infinity;
    const waiting = await go({ wait: false });
    expect(waiting.ran).toEqual(["raw", "out"]);
    expect(waiting.report("out")).toMatchObject({ kept: 0, rejected: 0, pending: 8 });
    expect(await jobs(waiting.pipeline)).toMatchObject([
      { requests: 8, state: expect.stringMatching(/in_progress|running/) },
    ]);
    await go({ wait: false }, { mode: "online" });
    expect(mock.requests).toEqual([]);
    expect(await cancel(waiting.pipeline)).toMatchObject([{ state: "cancelling" }]);
    // Half price: each reply costs $0.20.
    expect((await go()).report("out")).toMatchObject({ kept: 4, pending: 4, cost: 0.8 });
    expect(space.readJsonLines("release-partial/train.jsonl")).toHaveLength(4);
    mock.pollsToEnd = 1;
    expect((await go()).report("out")).toMatchObject({ kept: 8, cost: 1.6 });
    expect(mock.sent()).toEqual(TEXTS.toSorted());
  });

  test("request files are written out, and their results read back", async () => {
    const { space, go, mock } = await setUp({ api, mode: "offline", tokens_per_part: 50 });
    expect((await go()).report("out").pending).toBe(8);
    const files = readdirSync(space.path("outputs/corpusmith")).filter((name) => name.startsWith("out_requests"));
    expect(files).toHaveLength(2);
    const dialect = DIALECTS[api];
    for (const name of files) {
      const lines = space.readJsonLines(`outputs/corpusmith/${name}`);
      const results = lines.map((line) =>
        dialect.result(line, { text: `ran ${dialect.prompt(dialect.bodyIn(line))}` }),
      );
      space.write(`outputs/corpusmith/${name.replace("requests", "results")}`, `${jsonLines(results.reverse())}{"torn`);
    }
    expect(await (await go()).column("SELECT reply FROM out")).toEqual(TEXTS.map((text) => `ran ${text}`));
    expect(mock.jobs).toEqual([]);
  });
});

test("the command line shows and cancels jobs", async () => {
  const { mock, space, go } = await setUp({});
  mock.pollsToEnd = Infinity;
  await go({ wait: false });
  expect((await space.start("status").ended).stdout).toMatch(/job0 +8 +in_progress/);
  expect((await space.start("cancel").ended).stdout).toContain("job0");
  expect(mock.jobs[0].state).toBe("cancelled");
});

test("parts go together, or one at a time", async () => {
  for (const [parts, most] of [
    ["together", 2],
    ["one_at_a_time", 1],
  ]) {
    const { mock, go } = await setUp({ parts, tokens_per_part: 50 });
    let open = 0;
    mock.onCall = () => {
      open = Math.max(open, mock.jobs.filter(({ state }) => state === "running").length);
    };
    expect((await go()).report("out").kept).toBe(8);
    expect([mock.jobs.length, open]).toEqual([2, most]);
  }
});

test("a row that every job loses becomes a failure, and a retry that outlasts its run is collected", async () => {
  const { mock, go } = await setUp({ max_retries: 1 }, (prompt) => (prompt === "two" ? { lost: "dropped" } : "fine"));
  expect((await go()).report("out").rejected_by_reason).toEqual({ request_failed: 1 });
  expect(mock.jobs.map(({ lines }) => lines.length)).toEqual([8, 1]);
  mock.respond = () => "fine";
  await go({ retryFailed: true, wait: false });
  expect((await go()).report("out")).toMatchObject({ kept: 8, rejected: 0 });
  expect(mock.jobs).toHaveLength(3);
});

test("a full queue makes smaller jobs, and any other failed job stops the run", async () => {
  const { mock, go } = await setUp({});
  mock.failJob = () => "model_not_found";
  await expect(go()).rejects.toThrow("model_not_found");
  mock.failJob = ({ lines }) => (lines.length > 4 ? "token_limit_exceeded" : undefined);
  expect((await go()).report("out")).toMatchObject({ kept: 8, rejected: 0 });
});

test("a stranger's Anthropic job of the same size is not taken for ours", async () => {
  const { mock, go } = await setUp({ api: "anthropic" }, undefined, ["mine"]);
  mock.onCall = (stage, moment) => {
    if (stage !== "create" || moment !== "before" || mock.jobs.length > 0) return undefined;
    mock.addJob("anthropic", [{ custom_id: "theirs", params: { messages: [{ content: "theirs" }] } }]);
    return 500;
  };
  expect(await (await go()).column("SELECT reply FROM out")).toEqual(["echo mine"]);
  expect(mock.jobs).toHaveLength(2);
});

test("batch jobs keep to max_cost", async () => {
  const { go } = await setUp({ max_tokens: 40 });
  const { cost, kept, pending } = (await go({}, {}, { max_cost: 1 })).report("out");
  expect([cost, kept, pending]).toEqual([0.8, 4, 4]);
});

test("a job that succeeded is not paid for again when its results cannot be found", async () => {
  const { mock, go } = await setUp({ api: "vertex" });
  mock.hidesObjects = true;
  await expect(go()).rejects.toThrow(/results of job .* cannot be found.* delete /);
  mock.hidesObjects = false;
  mock.onCall = (stage) => (stage === "download" ? 404 : undefined);
  await expect(go()).rejects.toThrow(/results of job .* cannot be found.* delete /);
  mock.onCall = () => undefined;
  expect((await go()).report("out").kept).toBe(8);
  expect(mock.jobs).toHaveLength(1);
});

test("Google's token is not for another company's storage", () => {
  // Connecting sends nothing.
  const stored = (more) => () =>
    connect(
      modelSettings.parse({ api: "vertex", name: "m", mode: "batch", storage_url: "https://store.invalid", ...more }),
    );
  expect(stored()).toThrow("api_key_env");
  expect(stored({ api_key_env: "STORE_KEY" })).not.toThrow();
});
