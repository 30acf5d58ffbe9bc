import { appendFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import * as z from "zod";
import { documents, jsonLines, workspace } from "../../test/support.ts";
import { rows, run, verify } from "../index.ts";
import { registry } from "../steps/registry.ts";
import { Journal, journalKey } from "../store/journal.ts";
import { buildPipeline } from "./pipeline.ts";
import { defineJournaledStep } from "./step.ts";

function project(texts) {
  const space = workspace({ "data.jsonl": jsonLines(documents(texts)) });
  const state = { asked: [], stopAfter: Infinity };
  const measure = defineJournaledStep({
    uses: "measure",
    summary: "",
    description: "",
    version: 1,
    shape: "journaled",
    settings: z.strictObject({ least: z.number().default(0) }),
    columns: () => ({ reads: ["text"], adds: [{ name: "size", type: "INTEGER" }] }),
    start: async ({ settings }) => ({
      journal: "sizes",
      requests: (row) => [row.text],
      content: (text) => text,
      async compute(backlog) {
        for await (const batch of backlog.tasks()) {
          for (const task of batch) {
            if (state.asked.length >= state.stopAfter) return { why: "Out of time." };
            state.asked.push(task.request);
            await backlog.record(task, task.request === "flaky" && task.attempt === 0 ? null : task.request.length);
          }
        }
      },
      isFailure: (size) => size === null,
      cost: () => 0.5,
      verdict: (_, [size]) => (size === null || size < settings.least ? { reason: "failed" } : { set: { size } }),
    }),
  });
  const go = async (settings = {}, options = {}) => {
    const steps = {
      raw: { uses: "read", sources: ["data.jsonl"] },
      sized: { uses: "measure", ...settings },
      clean: { uses: "normalize" },
    };
    const pipeline = buildPipeline(
      { data: { steps }, locate: () => "" },
      new Map([...registry, ["measure", measure]]),
      space.dir,
      "test",
    );
    state.asked = [];
    const runs = await run(pipeline, { threads: 1, ...options });
    expect((await verify(pipeline)).findings).toEqual([]);
    return {
      asked: state.asked,
      run: runs[1],
      sizes: (await rows(pipeline, "SELECT size FROM clean")).map(({ size }) => size),
    };
  };
  return { space, state, go };
}

test("only requests that the journal lacks are computed", async () => {
  const { space, go } = project(["a", "bb", "a", "flaky"]);
  expect(await go()).toMatchObject({ asked: ["a", "bb", "flaky"], sizes: [1, 2, 1], run: { report: { cost: 1.5 } } });
  expect(await go({ least: 2 })).toMatchObject({ asked: [], sizes: [2] });
  space.write("data.jsonl", jsonLines(documents(["new", "a", "bb", "flaky"])));
  expect(await go()).toMatchObject({ asked: ["new"], sizes: [3, 1, 2] });
  expect(await go({}, { retryFailed: true })).toMatchObject({
    asked: ["flaky"],
    sizes: [3, 1, 2, 5],
    run: { report: { cost: 2.5 } },
  });
  expect(await go()).toMatchObject({ asked: [], sizes: [3, 1, 2, 5] });
});

test("a stopped run is partial, and the next one goes on with its pending rows", async () => {
  const { state, go } = project(["a", "bb", "ccc"]);
  state.stopAfter = 1;
  expect(await go()).toMatchObject({
    sizes: [1],
    run: { partial: true, report: { kept: 1, rejected: 0, pending: 2 } },
  });
  state.stopAfter = Infinity;
  expect(await go()).toMatchObject({ asked: ["bb", "ccc"], sizes: [1, 2, 3], run: { partial: false } });
});

test("a torn or damaged journal line costs only its own result", async () => {
  const { dir, path } = workspace();
  const keys = Array.from({ length: 5000 }, (_, index) => journalKey(`${index}`));
  const journal = await Journal.open(dir, "j");
  await Promise.all(keys.map((key, index) => journal.record({ key, attempt: 0 }, `é${index}\n${"x".repeat(500)}`)));
  await journal.close();
  const file = path(`journal/j/${readdirSync(path("journal/j"))[0]}`);
  writeFileSync(file, readFileSync(file, "utf8").replace("é77\\n", "é78\\n"));
  appendFileSync(file, '{"crc":"0000');
  const reopened = await Journal.open(dir, "j");
  const found = keys.map((key) => reopened.results(key)[0]?.split("\n")[0]);
  await reopened.close();
  expect(found).toEqual(keys.map((_, index) => (index === 77 ? undefined : `é${index}`)));
});
