import { expect, test } from "vitest";
import { jsonLines, runOn, workspace } from "../../../test/support.ts";

test("the first pair seen stays, whatever the case, spacing or direction, and lists its copies", async () => {
  const space = workspace({
    "a.tsv": "Café now\tJetzt\nCafé now\tAnders\n",
    "b.tsv": "JETZT \tcafe\u0301  now\n",
    "c.tsv": "Ｃafé now\tjetzt\nCafé now&#33;\tJetzt\nCafé now!\tJetzt\n",
  });
  const sources = [
    { path: "a.tsv", license: "A" },
    { path: "b.tsv", license: "B", languages: ["de", "en"] },
    { path: "c.tsv", license: "C" },
  ];
  const result = await space.run({
    raw: { uses: "read", languages: ["en", "de"], sources },
    once: { uses: "dedup" },
    clean: { uses: "normalize" },
    twice: { uses: "dedup" },
  });
  expect(await result.sql("SELECT position, copy_datasets, copy_licenses FROM twice")).toEqual([
    { position: 0, copy_datasets: ["b", "c"], copy_licenses: ["B", "C"] },
    { position: 1, copy_datasets: [], copy_licenses: [] },
    { position: 4, copy_datasets: ["c"], copy_licenses: ["C"] },
  ]);
  const [first] = await result.column("SELECT id FROM raw LIMIT 1");
  expect(await result.sql("SELECT position, reason, duplicate_of FROM once_rejected")).toEqual([
    { position: 2, reason: "duplicate", duplicate_of: first },
    { position: 3, reason: "duplicate", duplicate_of: first },
  ]);
});

test("other columns can be compared, and the user's own reason column stays readable", async () => {
  const result = await runOn(
    [
      { q: "Why?", reason: "x" },
      { q: "why?", reason: "y" },
    ],
    [],
    { once: { uses: "dedup", columns: ["q"] } },
  );
  expect(await result.sql("SELECT reason, input_reason FROM once_rejected")).toEqual([
    { reason: "duplicate", input_reason: "y" },
  ]);
});

test("a column of the user's is never overwritten unless asked", async () => {
  const space = workspace({ "a.jsonl": jsonLines([{ text: "a", content_hash: "mine" }]) });
  const raw = { uses: "read", sources: ["a.jsonl"] };
  await expect(space.run({ raw, once: { uses: "dedup" } })).rejects.toThrow(/has one already.*overwrite: true/);
  const result = await space.run({ raw, once: { uses: "dedup", overwrite: true } });
  // The first 128 bits of SHA-256("a").
  expect(await result.column("SELECT content_hash FROM once")).toEqual(["ca978112ca1bbdcafac231b39a23dc4d"]);
});

test("rows with no value in the compared columns are not each other's copies", async () => {
  const urls = ["a.org", null, "a.org", null, ""];
  const records = urls.map((url, id) => ({ id, url, text: `Page ${id}` }));
  const result = await runOn(records, [], { once: { uses: "dedup", columns: ["url"] } });
  expect(await result.column("SELECT position FROM once")).toEqual([0, 1, 3, 4]);
});
