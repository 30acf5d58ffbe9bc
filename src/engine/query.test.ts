import { expect, test } from "vitest";
import { documents, runOn } from "../../test/support.ts";
import { query } from "./query.ts";

test("a mistake in a query is a usage error that says what to do, and quotes none of our own SQL", async () => {
  const { sql } = await runOn(documents(["a"]), [], { order: { uses: "normalize" }, "a-b": { uses: "normalize" } });
  for (const [mistaken, advice] of [
    ["FROM rwa", 'Did you mean "raw"?'],
    ["SELECT txt FROM raw", "corpusmith show STEP"],
    ['FROM raw WHERE id = "data:0"', "single quotes"],
    ["FROM order", 'needs double quotes: "order"'],
    ["FROM a-b", 'needs double quotes: "a-b"'],
    ["DROP VIEW raw", "Give one query"],
  ]) {
    const error = await sql(mistaken).catch((refusal) => refusal);
    expect(error).toMatchObject({ name: "ConfigError", message: expect.stringContaining(advice) });
    expect(error.message).not.toContain("DESCRIBE");
  }
});

test("NaN and infinity are null in JSON at any depth, and text that spells them stays", async () => {
  const { pipeline } = await runOn(documents(["a"]), [], {});
  const sql = String.raw`SELECT {'a': ['nan'::DOUBLE, '-inf'::DOUBLE, 1.5], 'NaN': 'a \" NaN ' || chr(1)} AS v`;
  const json = await query(pipeline, sql, async (answer) => (await answer.json[Symbol.asyncIterator]().next()).value);
  expect(JSON.parse(json[0])).toEqual({ v: { a: [null, null, 1.5], NaN: 'a \\" NaN \x01' } });
});
