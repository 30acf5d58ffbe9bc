import { expect, test } from "vitest";
import { documents, pairs, runOn, sentences } from "../../../test/support.ts";

const near = { near: { uses: "near-dedup" } };
const withWord = (text, index, word) => text.split(" ").with(index, word).join(" ");

test("planted near-duplicates are found, and texts that only share a part are not", async () => {
  const texts = sentences(100, { words: 120 });
  const others = sentences(100, { words: 60, seed: 2 });
  const copies = texts.map((text) => withWord(text, 50, "different").toUpperCase());
  const halves = texts.map((text, index) => `${text.split(" ").slice(0, 60).join(" ")} ${others[index]}`);
  const result = await runOn(documents([...texts, ...copies, ...halves]), [], near);
  expect(await result.sql("SELECT id, duplicate_of FROM near_rejected")).toEqual(
    texts.map((_, n) => ({ id: `data:${n + 100}`, duplicate_of: `data:${n}` })),
  );
  expect(await result.column("SELECT count(DISTINCT group_id) FROM near")).toEqual([200]);
});

test("it works without spaces", async () => {
  const text = Array.from({ length: 200 }, (_, index) => String.fromCodePoint(0x4e00 + ((index * 37) % 900))).join("");
  const result = await runOn(
    documents([text, `${text.slice(0, 100)}改${text.slice(101)}`, [...text].reverse().join("")]),
    [],
    near,
  );
  expect(await result.column("SELECT id FROM near_rejected")).toEqual(["data:1"]);
});

test("a drifting chain of matches does not collapse into its first text", async () => {
  const words = sentences(1, { words: 500 })[0].split(" ");
  const chain = Array.from({ length: 60 }, (_, step) => words.slice(step * 5, step * 5 + 100).join(" "));
  const result = await runOn(documents(chain), [], near);
  const [furthest] = await result.column(
    "SELECT max(copy.position - kept.position) FROM near_rejected copy JOIN near kept ON kept.id = copy.duplicate_of",
  );
  // Four steps apart, two texts share 78 of 118 trigrams.
  expect(furthest).toBeLessThanOrEqual(4);
  expect(result.report("near").rejected).toBeGreaterThan(30);
});

test("pairs that share a side are grouped and kept, but boilerplate joins nothing", async () => {
  const [en, de] = [sentences(200), sentences(200, { seed: 2 })];
  const rows = [
    [en[0], de[0]],
    [`${en[0]}!`, de[1]],
    [en[1], de[1]],
    [en[0], `"${de[0]}"`],
    ...en.slice(100).map((text) => [text, "Mehr lesen"]),
  ];
  const result = await runOn(pairs(rows), ["en", "de"], near);
  expect(await result.column("SELECT id FROM near_rejected")).toEqual(["data:3"]);
  expect(await result.column("SELECT group_id FROM near WHERE position < 3")).toEqual(["data:0", "data:0", "data:0"]);
  expect(await result.column("SELECT count(DISTINCT group_id) FROM near WHERE position > 3")).toEqual([100]);
});

test("with drop off, near-duplicates only share a group", async () => {
  const [text, other] = sentences(2, { words: 80 });
  const result = await runOn(documents([text, other, withWord(text, 3, "x")]), [], {
    near: { uses: "near-dedup", drop: false },
  });
  expect(await result.column("SELECT group_id FROM near")).toEqual(["data:0", "data:1", "data:0"]);
});
