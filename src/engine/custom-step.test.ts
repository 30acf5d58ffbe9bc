import { expect, test } from "vitest";
import { mockProvider } from "../../test/provider.ts";
import { documents, jsonLines, sentences, workspace } from "../../test/support.ts";
import { definePipeline } from "../index.ts";

const raw = { uses: "read", sources: ["a.jsonl"] };
const module = (body, more = "") => `import { appendFileSync } from "node:fs";
import { defineStep, z } from "corpusmith";
export default defineStep({ settings: { most: z.int() }, reads: ["TEXT"], adds: { size: "integer" }, ${more}
  start: ({ settings, baseDir }) => (row) => { ${body} } });`;
const SIZED = 'return row.TEXT.length > settings.most ? { reason: "long" } : { set: { size: row.TEXT.length } };';

test("a module's step runs on every thread, in a pass with its neighbours", async () => {
  const texts = sentences(60_000).map((text, at) => text.slice(0, 80 + (at % 3)));
  const { column, report, events } = await workspace({
    "a.jsonl": jsonLines(documents(texts)),
    "own.ts": module(SIZED),
  }).run({ raw, own: { uses: "own.ts", most: 81 }, clean: { uses: "normalize" } }, { threads: 2 });
  expect(report("own").rejected_by_reason).toEqual({ long: 20_000 });
  expect(await column("SELECT DISTINCT size FROM clean ORDER BY 1")).toEqual([80, 81]);
  expect(events).toContainEqual({ type: "start", steps: ["own", "clean"] });
});

test("a costly one computes only new rows", async () => {
  const space = workspace({
    "own.ts": module(`appendFileSync(baseDir + "/calls", row.TEXT); ${SIZED}`, "costly: true,"),
  });
  for (const texts of [
    ["a", "bb"],
    ["a", "bb", "c"],
  ]) {
    space.write("a.jsonl", jsonLines(documents(texts)));
    expect((await space.run({ raw, own: { uses: "own.ts", most: 1 } })).report("own").rejected_by_reason).toEqual({
      long: 1,
    });
  }
  expect(space.read("calls")).toBe("abbc");
});

test("a module is loaded again only when it, or a file that it imports, has changed", () => {
  const space = workspace({ "own.ts": `import "./part.ts";\n${module(SIZED)}` });
  for (const mark of ["a", "bb"]) {
    const note = `appendFileSync(${JSON.stringify(space.path("loads"))}, "${mark}");`;
    space.write("part.ts", `import { appendFileSync } from "node:fs"; ${note}`);
    for (const most of [1, 2])
      definePipeline({ steps: { raw, own: { uses: "own.ts", most } } }, { baseDir: space.dir });
  }
  expect(space.read("loads")).toBe("abb");
});

test.each([
  [module(SIZED), { most: "1" }, "steps.own.most: expected a number"],
  [module("return { set: { size: 0.5 } };"), { most: 1 }, 'sets "size" to a value that is no integer'],
  [module("return { set: { other: 1 } };"), { most: 1 }, '"adds" does not list'],
  [module("return { size: 1 };"), { most: 1 }, "must return nothing, { set } or { reason }"],
  [module('throw new Error("no");'), { most: 1 }, /failed on row a:0, at .*own.ts:4: no/],
  ["export default () => 1;", {}, "export default defineStep"],
])("a mistake is named: %#", async (code, settings, message) => {
  const space = workspace({ "a.jsonl": jsonLines(documents(["a"])), "own.ts": code });
  await expect(space.run({ raw, own: { uses: "own.ts", ...settings } })).rejects.toThrow(message);
});

test.each(["online", "batch"])("an abort ends a %s step, and the next run sends nothing twice", async (mode) => {
  const [mock, controller, texts] = [await mockProvider(), new AbortController(), sentences(40)];
  const space = workspace({ "a.jsonl": jsonLines(documents(texts)) });
  const steps = {
    raw,
    asked: { uses: "generate", template: "{{ text }}", model: mock.model({ mode, concurrency: 4 }) },
  };
  mock.pollsToEnd = 3;
  const onEvent = (event) =>
    (event.type === "message" || (event.rows === 5 && event.steps[0] === "asked")) && controller.abort();
  await expect(space.run(steps, { signal: controller.signal, onEvent })).rejects.toThrow("aborted");
  expect(mock.requests.length).toBeLessThan(15);
  await space.run(steps);
  expect(mock.sent()).toEqual(texts.toSorted());
});
