import { expect, test } from "vitest";
import { documents, jsonLines, runOn, workspace } from "../../test/support.ts";
import { trace } from "../index.ts";

test("a repeated id is traced apart from the row that it repeats", async () => {
  const rows = ["same", "same", "other"].map((text) => ({ id: "a", text }));
  const { pipeline } = await runOn(rows, [], { once: { uses: "dedup" }, parts: { uses: "chunk" } });
  const story = async (id) => {
    const { fates, duplicates, descendants } = await trace(pipeline, id);
    return [fates.map(({ step, fate }) => `${step} ${fate}`), duplicates, descendants];
  };
  const chunked = ["raw kept", "once kept", "parts children", "parts kept"];
  expect(await story("data:a")).toEqual([chunked, ["data:a~2"], ["data:a_parts_000"]]);
  expect(await story("data:a~2")).toEqual([["raw kept", "once rejected"], [], []]);
  expect(await story("data:a~3")).toEqual([chunked, [], ["data:a~3_parts_000"]]);
});

test("a record that could not be read is traced by the id among the rejects", async () => {
  const space = workspace({ "a.jsonl": `${jsonLines(documents([..."abcdefghij"]))}{broken\n` });
  const { pipeline, column } = await space.run({ raw: { uses: "read", sources: ["a.jsonl"] } });
  const [id] = await column("SELECT id FROM raw_rejected");
  expect((await trace(pipeline, id)).fates).toMatchObject([{ step: "raw", fate: "rejected", reason: "invalid_json" }]);
  await expect(trace(pipeline, "a:99")).rejects.toThrow(`corpusmith sql 'SELECT id FROM "raw"'`);
});
