import { expect, test } from "vitest";
import { documents, runOn } from "../../test/support.ts";

test("a mistake in a query is a usage error that says what to do, and quotes none of our own SQL", async () => {
  const { sql } = await runOn(documents(["a"]), [], { order: { uses: "normalize" }, "a-b": { uses: "normalize" } });
  for (const [query, advice] of [
    ["FROM rwa", 'Did you mean "raw"?'],
    ["SELECT txt FROM raw", "corpusmith show STEP"],
    ['FROM raw WHERE id = "data:0"', "single quotes"],
    ["FROM order", 'needs double quotes: "order"'],
    ["FROM a-b", 'needs double quotes: "a-b"'],
    ["DROP VIEW raw", "Give one query"],
  ]) {
    const error = await sql(query).catch((refusal) => refusal);
    expect(error).toMatchObject({ name: "ConfigError", message: expect.stringContaining(advice) });
    expect(error.message).not.toContain("DESCRIBE");
  }
});
