import * as fc from "fast-check";
import { expect, test } from "vitest";
import { applyEdits } from "./edits.ts";
import { changedWords } from "./word-diff.ts";

const edited = (source, rewritten) => applyEdits(source, changedWords(source, rewritten)).text;
const words = (text) => text.match(/\S+/g);

function commonLength(a, b) {
  let above = Array(b.length + 1).fill(0);
  for (const word of a) {
    const row = [0];
    b.forEach((other, at) => void row.push(word === other ? above[at] + 1 : Math.max(row[at], above[at + 1])));
    above = row;
  }
  return above.at(-1);
}

test("the changes give the rewrite's words, and are as few as can be", async () => {
  const text = fc
    .array(fc.tuple(fc.constantFrom("a", "b", "c", "d"), fc.constantFrom(" ", " ", "\n", "  ")), { minLength: 1 })
    .map((parts) => parts.flat().join(""));
  await fc.assert(
    fc.property(text, text, (source, rewritten) => {
      expect(words(edited(source, rewritten))).toEqual(words(rewritten));
      const removed = changedWords(source, rewritten).flatMap(
        ({ start, end }) => words(source.slice(start, end)) ?? [],
      );
      expect(words(source).length - removed.length).toBe(commonLength(words(source), words(rewritten)));
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test("a model's own spacing and typography are not taken over", () => {
  const source = " It’s  “late”.\r\n\r\nWell, we left early.\n";
  expect(changedWords(source, `It's "late". Well, we left early.`)).toEqual([]);
  expect(edited(source, `It's "late". we didn't left early.`)).toBe(" It’s  “late”.\r\n\r\nwe didn’t left early.\n");
  expect(edited(source, `It's "late". Oh. Well, we left early.`)).toBe(
    " It’s  “late”.\r\n\r\nOh. Well, we left early.\n",
  );
});

test("a long text that is changed throughout is one change", () => {
  const text = (letter) => `Start ${Array.from({ length: 2000 }, (_, n) => letter + n).join(" ")} end`;
  expect(changedWords(text("a"), text("b"))).toEqual([
    { start: 6, end: text("a").length - 4, after: text("b").slice(6, -4) },
  ]);
});

test("in a script without spaces, a change is the letters that differ", () => {
  const source = "我们今天去学校，\n他说“很好”。";
  expect(changedWords(source, '我们去今天学校,他说"很坏"。').map(({ start, end }) => end - start)).toEqual([0, 1, 1]);
  expect(edited(source, '我们去今天学校,他说"很坏"。')).toBe("我们去今天学校，\n他说“很坏”。");
  expect(changedWords(source, source.replace("\n", ""))).toEqual([]);
});
