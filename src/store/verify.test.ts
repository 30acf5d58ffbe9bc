import { expect, test } from "vitest";
import * as z from "zod";
import { documents, jsonLines, workspace } from "../../test/support.ts";
import { buildPipeline } from "../engine/pipeline.ts";
import { defineStep } from "../engine/step.ts";
import { run, verify } from "../index.ts";
import { registry } from "../steps/registry.ts";

/** No real step breaks the rules, so this one does: it stores any query's result unchecked. */
const faulty = defineStep({
  uses: "faulty",
  version: 1,
  shape: "table",
  settings: z.strictObject({ query: z.string() }),
  async run({ database, project, table, writer, settings }) {
    return {
      table: await writer.writeTable(database, "rows", settings.query.replaceAll("$", project.view(table)), table),
    };
  },
});

test.each([
  ["FROM $", []],
  ["FROM $ UNION ALL FROM $", ["duplicate_id"]],
  ["FROM $ LIMIT 1", ["lost_rows"]],
  ["SELECT * REPLACE ('x' AS license) FROM $", ["altered_lineage"]],
  ["FROM $ UNION ALL SELECT * REPLACE (id || '_c' AS id, 'nobody' AS parent_id) FROM $", ["missing_parent"]],
  [
    "SELECT * REPLACE (id || '_c' AS id, id AS parent_id, 'd:0' AS root_id, 'train' AS split) FROM $",
    ["cross_document_ancestry"],
  ],
  [
    "FROM $ UNION ALL SELECT * REPLACE (id || '_c' AS id, id AS parent_id, 'other' AS split, id AS text) FROM $",
    ["split_leak"],
  ],
])("%s", async (query, rules) => {
  const space = workspace({ "d.jsonl": jsonLines(documents(["a", "b", "c"])) });
  const steps = {
    raw: { uses: "read", sources: ["d.jsonl"] },
    parts: { uses: "split", dev: 1, test: 0 },
    last: { uses: "faulty", query },
  };
  const pipeline = buildPipeline(
    { data: { steps }, locate: () => "" },
    new Map([...registry, ["faulty", faulty]]),
    space.dir,
    "test",
  );
  await run(pipeline, { threads: 1 });
  expect((await verify(pipeline)).findings.map(({ rule }) => rule)).toEqual(rules);
});

test("ids that differ in only two places are not taken for one root", async () => {
  const rows = Array.from({ length: 1600 }, (_, at) => ({
    id: `${10 + (at % 40)}/${"x".repeat(21)}#${Math.floor(at / 40)}`,
    text: `Text ${at}`,
  }));
  const space = workspace({ "prose.jsonl": jsonLines(rows) });
  const { column } = await space.run({
    raw: { uses: "read", sources: ["prose.jsonl"] },
    parts: { uses: "split", dev: 0.3, test: 0.3 },
  });
  // The run verifies its result. These are the ids that a weak hash would confuse.
  expect(
    await column("SELECT count(DISTINCT split) > 1 AS mixed FROM parts GROUP BY hash(root_id) ORDER BY 1 DESC LIMIT 1"),
  ).toEqual([true]);
});
