import { describe, expect, test } from "vitest";
import { jsonLines, workspace } from "../../../test/support.ts";
import { trace } from "../../index.ts";

const DATA = jsonLines([
  { id: 1, text: "a b", n: "10" },
  { id: 2, text: "c", n: "20" },
  { id: 3, text: "d e f", n: "30" },
]);
const raw = { uses: "read", sources: ["d.jsonl"] };

describe("sql", () => {
  const query = (text, more) =>
    workspace({ "d.jsonl": DATA }).run({ raw, picked: { uses: "sql", query: text }, ...more });

  test("rows that a query leaves out are rejects, and the rest stay in order", async () => {
    const result = await query("SELECT *, length(text) AS size FROM input WHERE n <> '20' ORDER BY size DESC;");
    expect(await result.sql("SELECT id, size FROM picked")).toEqual([
      { id: "d:1", size: 3 },
      { id: "d:3", size: 5 },
    ]);
    expect(await result.sql("SELECT id, reason FROM picked_rejected")).toEqual([{ id: "d:2", reason: "not_selected" }]);
  });

  test.each([
    ["SELECT * REPLACE ('other' AS dataset) FROM raw", /alters the lineage columns of 3 rows/],
    ["FROM raw UNION ALL FROM raw", /more than one row with the id d:1/],
    ["SELECT txt FROM raw", /steps\.picked\.query.*txt/s],
    ["COPY raw TO 'x.csv'", /SELECT/],
  ])("%s is refused", (text, message) => expect(query(text)).rejects.toThrow(message));

  test("the step above is the input only where the query reads input", async () => {
    const one = { uses: "sql", query: "FROM raw WHERE n = '10'" };
    const { column } = await workspace({ "d.jsonl": DATA }).run({
      input_rows: raw,
      raw,
      one,
      joined: { uses: "sql", query: "SELECT r.* FROM raw r, input WHERE r.id = input.id" },
      picked: { uses: "sql", query: "FROM input_rows WHERE n = '10'" },
    });
    expect(await column("SELECT id FROM joined")).toEqual(["d:1"]);
    expect(await column("SELECT id FROM picked_rejected")).toEqual(["d:2", "d:3"]);
  });

  test("a file in the current folder is not taken for the one beside the config", () => {
    const steps = { raw, picked: { uses: "sql", query: "SELECT count(*) AS n FROM 'd.jsonl'" } };
    const space = workspace({ "d.jsonl": "{}", "p/d.jsonl": DATA, "p/corpusmith.yaml": JSON.stringify({ steps }) });
    expect(space.cli("run", "-c", "p/corpusmith.yaml").stderr).toContain('"d.jsonl" is in the current folder');
  });

  test("a plain table can be exported, but not traced further", async () => {
    const space = workspace({ "d.jsonl": DATA });
    const totals = { uses: "sql", query: "SELECT dataset, sum(n::INTEGER) AS total FROM raw GROUP BY 1" };
    await space.run({ raw, totals, out: { uses: "export", format: "tsv" } });
    expect(space.read("out/train.tsv")).toBe("dataset\ttotal\nd\t60\n");
    await expect(space.run({ raw, totals, once: { uses: "dedup" } })).rejects.toThrow(/"totals" is a plain table/);
  });

  test("a file that the query reads is part of its run id", async () => {
    const space = workspace({ "d.jsonl": DATA, "ids.csv": "id\nd:1\n" });
    const steps = {
      raw,
      picked: { uses: "sql", query: "FROM raw WHERE id IN (SELECT id FROM read_csv('ids.csv', header = true))" },
    };
    await space.run(steps);
    space.write("ids.csv", "id\nd:3\n");
    expect(await (await space.run(steps)).column("SELECT id FROM picked")).toEqual(["d:3"]);
  });
});

describe("map", () => {
  const steps = { raw, mapped: { uses: "map", module: "f.ts", options: { factor: 2 } } };
  const mapping = (body, more) =>
    workspace({ "d.jsonl": DATA, "f.ts": `export default ${body}` }).run({ ...steps, ...more });

  test("an infinite number stays one", async () => {
    const result = await mapping(
      `(row) => ({ log: Math.log(0), both: [1, Infinity], mixed: row.text === "c" ? "c" : Infinity })`,
      {
        again: { uses: "map", module: "f.ts" },
      },
    );
    expect((await result.sql('SELECT log, "both" FROM again'))[0]).toEqual({ log: -Infinity, both: [1, Infinity] });
  });

  test("it sets, retypes and rejects", async () => {
    const result = await mapping(`async (row: any, { options, reject }: any) =>
      row.text === "c" ? reject("short") : { n: Number(row.n) * options.factor, "a/b": { words: row.text.split(" ") } }`);
    expect(await result.sql('SELECT text, n, "a/b" FROM mapped')).toEqual([
      { text: "a b", n: 20, "a/b": { words: ["a", "b"] } },
      { text: "d e f", n: 60, "a/b": { words: ["d", "e", "f"] } },
    ]);
    expect(await result.sql("SELECT id, reason FROM mapped_rejected")).toEqual([{ id: "d:2", reason: "short" }]);
  });

  test("a list makes children, which stay in their root's split and can be traced", async () => {
    const result = await mapping('(row) => row.text.split(" ").map((text) => ({ ...row, text }))', {
      parts: { uses: "split", dev: 2, test: 0 },
    });
    expect(await result.sql("SELECT id, parent_id, root_id, position, text, n, split FROM parts LIMIT 2")).toEqual(
      ["a", "b"].map((text, n) => ({
        id: `d:1_mapped_00${n}`,
        parent_id: "d:1",
        root_id: "d:1",
        position: 0,
        text,
        n: "10",
        split: expect.any(String),
      })),
    );
    expect(
      await result.column("SELECT max(n) FROM (SELECT count(DISTINCT split) AS n FROM parts GROUP BY root_id)"),
    ).toEqual([1]);
    const traced = await trace(result.pipeline, "d:1_mapped_001");
    expect(traced.ancestors).toEqual(["d:1"]);
    expect(traced.fates.map(({ step, fate }) => `${step} ${fate}`)).toEqual([
      "raw kept",
      "mapped children",
      "mapped kept",
      "parts kept",
    ]);
    expect((await trace(result.pipeline, "d:1")).descendants).toHaveLength(2);
  });

  test.each([
    ['(row) => { row.root_id = "x"; }', /changes "root_id" of row d:1/],
    ['() => { throw new Error("boom"); }', /failed on row d:1, at .*f\.ts:1: boom/],
    ["() => ({ words: new Set([1]) })", /a Set as "words"/],
    ["() => 7", /must return an object/],
    ["() => ({ text: 7 })", /not text/],
  ])("%s is refused", (body, message) => expect(mapping(body)).rejects.toThrow(message));

  test("an edit to an imported file reruns the step", async () => {
    const space = workspace({
      "d.jsonl": DATA,
      "f.ts": 'import { tag } from "./tag.js"; export const add = () => ({ tag });',
      "tag.ts": 'export const tag = "old";',
    });
    await space.run(steps);
    space.write("tag.ts", 'export const tag = "new";');
    expect(await (await space.run(steps)).column("SELECT DISTINCT tag FROM mapped")).toEqual(["new"]);
  });
});
