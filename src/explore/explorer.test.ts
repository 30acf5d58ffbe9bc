import { expect, onTestFinished, test } from "vitest";
import { jsonLines, runOn, seededRandom, sentences, workspace } from "../../test/support.ts";
import { explore } from "./explorer.ts";

test("over many shards and layers, pages, histograms and thresholds agree with SQL", async () => {
  const random = seededRandom(3);
  const records = sentences(50_000).map((text, id) => ({
    id,
    text: id % 7 ? text : ` ${text}`,
    score_a: id % 50 ? random() : null,
  }));
  const { pipeline, column, sql } = await workspace({ "a.jsonl": jsonLines(records) }).run({
    raw: { uses: "read", sources: ["a.jsonl"] },
    cleaned: { uses: "normalize" },
    part: { uses: "select", where: "position % 3 > 0" },
  });
  const { ask, close } = await explore(() => pipeline);
  onTestFinished(close);
  const whole = async (name, request) => {
    for (;;) {
      const answer = await ask[name]({ step: "part", ...request });
      if (answer.share === 1) return answer;
    }
  };
  const cases = [
    [{ offset: 11_990, limit: 100 }, "part LIMIT 100 OFFSET 11990"],
    [{ rejected: true, offset: 16_660 }, "part_rejected OFFSET 16660"],
    [{ sort: "score_a", descending: true, offset: 5 }, "part ORDER BY score_a DESC LIMIT 20 OFFSET 5"],
    [{ search: "BABA", sort: "text" }, "part WHERE text LIKE '%baba%' ORDER BY text LIMIT 20"],
    [{ filters: [{ column: "score_a", is: ">", value: "0.999" }] }, "part WHERE score_a > 0.999 LIMIT 20"],
  ];
  for (const [request, query] of cases) expect((await whole("page", request)).rows).toEqual(await sql(`FROM ${query}`));

  const { start, width, counts } = await whole("histogram", { column: "score_a" });
  const bins = `SELECT count(*) FROM part WHERE score_a IS NOT NULL GROUP BY floor((score_a - ${start}) / ${width}) ORDER BY min(score_a)`;
  expect(counts).toEqual(await column(bins));
  const { kept, dropped } = await whole("sides", { column: "score_a", threshold: 0.25, keep: "max" });
  expect([kept.count]).toEqual(await column("SELECT count(*) FROM part WHERE score_a <= 0.25"));
  expect(dropped.rows).toEqual(await sql("FROM part WHERE score_a > 0.25 ORDER BY score_a LIMIT 4"));
});

async function explored(records) {
  const { pipeline } = await runOn(records, [], {});
  const { ask, close } = await explore(() => pipeline);
  onTestFinished(close);
  return ask;
}

test("a row with several operations counts once among all rows", async () => {
  const ask = await explored([
    { text: "a", operations: ["shuffle", "typo", "typo"], severity: "weak" },
    { text: "b", operations: ["typo"], severity: "weak" },
  ]);
  const { counts } = await ask.operations({ step: "raw" });
  expect(counts.map(({ operation, rows }) => [operation, rows])).toEqual([
    ["shuffle", 1],
    ["typo", 2],
    [null, 2],
  ]);
});

test("values that differ only by rounding go into one bin", async () => {
  const ask = await explored([0.1 + 0.2, 0.3].map((score_a) => ({ text: "a", score_a })));
  expect((await ask.histogram({ step: "raw", column: "score_a" })).counts).toEqual([2]);
});
