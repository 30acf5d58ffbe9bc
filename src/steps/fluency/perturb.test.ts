import * as fc from "fast-check";
import { expect, test } from "vitest";
import { proseDocuments } from "../../../test/prose.ts";
import { documents, jsonLines, pairs, runOn, workspace } from "../../../test/support.ts";

test("methods chain, and each child records its place, parent and edits", async () => {
  const result = await runOn([...proseDocuments(60, { sentences: 60 }), { id: "bare", text: "Hello!" }], ["en"], {
    once: { uses: "perturb" },
    twice: { uses: "perturb", method: "trad_sampled", copies: 2 },
  });
  expect(await result.sql("SELECT id, reason FROM once_rejected")).toEqual([
    { id: "data:bare", reason: "no_operation_fits" },
  ]);
  expect(Object.keys(result.report("once").counts)).toHaveLength(5);
  expect(await result.column("SELECT DISTINCT len(edits) FROM once")).toEqual([1]);
  const children = await result.sql(
    "SELECT twice.*, once.text AS parent FROM twice JOIN once ON once.id = twice.parent_id",
  );
  expect(children).toHaveLength(120);
  for (const { parent, text, edits, edit_count, operations, ...child } of children) {
    expect(child).toMatchObject({
      layer: 2,
      base_id: child.root_id,
      perturb_method: "trad_sampled",
      perturb_step: "twice",
    });
    expect(
      edits.reduceRight((now, { start, end, after }) => now.slice(0, start) + after + now.slice(end), parent),
    ).toBe(text);
    expect(operations).toEqual(edits.map(({ operation }) => operation));
    expect(edit_count).toBeLessThanOrEqual(Math.max(1, parent.length / 500));
  }
  expect(Math.max(...children.map(({ edit_count }) => edit_count))).toBeGreaterThan(2);
  expect(result.report("twice").notes).toEqual([]);
});

test("a row's perturbation does not depend on its neighbours or their order", async () => {
  // Words that the tagger has never met are what it could remember from one row to the next.
  const rows = proseDocuments(30, { sentences: 40 }).map(({ id, text }) => ({
    id,
    text: text.replace("keeper", id % 2 ? "Zorbler" : "zorbler").replace("old", id % 3 ? "zorbler-like" : "ZORBLER"),
  }));
  const perturbed = async (some) => {
    const result = await runOn(some, ["en"], { clumsy: { uses: "perturb", method: "trad_sampled" } });
    return new Map((await result.sql("SELECT upstream_id, text FROM clumsy")).map(Object.values));
  };
  const whole = await perturbed(rows);
  await fc.assert(
    fc.property(fc.shuffledSubarray(rows, { minLength: 1 }), async (some) => {
      expect(await perturbed(some)).toEqual(new Map(some.map(({ id }) => [`${id}`, whole.get(`${id}`)])));
    }),
    { seed: 1, numRuns: 4 },
  );
});

test("another language takes its forms from a UniMorph table", async () => {
  const table = "\ufeffwerken\twerkt\tV;IND;PRS;3;SG\r\n\r\nwerken\twerken\tV;IND;PRS;PL\r\n";
  const space = workspace({ "nl.jsonl": jsonLines(documents(["Zij werkt hier."])), nld: table, csv: "a,b,V;NFIN\n" });
  const run = (settings) =>
    space.run({
      raw: { uses: "read", languages: ["nl"], sources: ["nl.jsonl"] },
      clumsy: { uses: "perturb", ...settings },
    });
  const result = await run({ unimorph: "nld", operations: ["agreement"] });
  expect(await result.column("SELECT text FROM clumsy")).toEqual(["Zij werken hier."]);
  await expect(run({})).rejects.toThrow(/in "nl" need a table/);
  await expect(run({ unimorph: "csv" })).rejects.toThrow(/line 1 of csv is not a lemma, a form and features/);
  await expect(run({ unimorph: "nl" })).rejects.toThrow(/there is no file at/);
});

test("impossible requests say why", async () => {
  const clumsy = { uses: "perturb" };
  await expect(runOn(pairs([["a", "b"]]), ["en", "de"], { clumsy })).rejects.toThrow(/holds pairs/);
  await expect(runOn([{ text: "a b c", layer: 3 }], [], { clumsy })).rejects.toThrow(/adds a column "layer"/);
  await expect(runOn(documents(["a"]), [], { clumsy: { ...clumsy, operations: ["shufle"] } })).rejects.toThrow(
    /mean "shuffle"/,
  );
});
