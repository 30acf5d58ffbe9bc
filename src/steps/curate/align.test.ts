import { expect, test } from "vitest";
import { pairs, runOn, seededRandom, sentences } from "../../../test/support.ts";
import { learnPairModel } from "../../text/alignment/learn-pair-model.ts";
import { foldOf } from "../../text/alignment/pair-model.ts";
import { termsOf } from "../../text/alignment/terms.ts";

/** Two made-up languages with a word for each other's words. Every sentence is as long as any other, so only words tell. */
function corpus(count) {
  const random = seededRandom(5);
  const [first, second] = [1, 2].map((seed) => sentences(1, { words: 600, seed })[0].replace(".", "").split(" "));
  return Array.from({ length: count }, () => {
    const words = Array.from({ length: 12 }, () => Math.floor(600 * random() ** 2));
    const reordered = words
      .map((word, place) => ({ word, place: place + 4 * random() }))
      .sort((a, b) => a.place - b.place);
    return [
      `${words.map((word) => first[word]).join(" ")}.`,
      `${reordered.map(({ word }) => second[word]).join(" ")}.`,
    ];
  });
}

const GOOD = corpus(800);
const align = (rows, settings) => runOn(pairs(rows), ["en", "so"], { aligned: { uses: "align", ...settings } });

test("a clean corpus loses nothing", async () => {
  expect((await align(GOOD)).report("aligned")).toMatchObject({ rejected: 0, notes: [] });
});

test("unrelated and cut pairs go, even when a wrong pair comes many times", async () => {
  const rows = GOOD.map(([source, target], n) => [
    source,
    n % 10 === 0 ? GOOD[(n + 370) % 800][1] : n % 10 === 5 ? target.slice(0, 41) : target,
  ]);
  const result = await align([...rows, ...new Array(12).fill(rows[0])]);
  const rejects = await result.sql("SELECT position, reason FROM aligned_rejected");
  const expected = (position) =>
    position >= 800 || position % 10 === 0 ? "misaligned" : position % 10 === 5 ? "partial_translation" : "kept";
  expect(rejects.filter(({ position }) => expected(position) !== "kept").length).toBeGreaterThanOrEqual(170);
  expect(rejects.filter(({ position, reason }) => reason === expected(position)).length).toBeGreaterThan(0.9 * 172);
  expect(rejects.filter(({ position }) => expected(position) === "kept").length).toBeLessThanOrEqual(3);
  expect(rejects.filter(({ position }) => position >= 800)).toHaveLength(12);
});

test("the lexicon that scores a pair has never seen it", () => {
  const unique = ["zzzzz qqqqq.", "xxxxx wwwww."];
  const { lexicons } = learnPairModel([...GOOD, unique].map((texts, position) => ({ texts, position })));
  const uses = lexicons.map(({ terms, uses }) => uses[0][terms[0].indexOf(termsOf(unique[0]).hashes[0])]);
  expect(uses).toEqual(lexicons.map((_, fold) => (fold === foldOf(termsOf(unique[0]), lexicons.length) ? 0 : 1)));
});

test("shifted runs are reported with their positions, and repaired on request", async () => {
  const rows = GOOD.map(([source], n) => [
    source,
    GOOD[n >= 100 && n < 200 ? n + 1 : n >= 500 && n < 540 ? n - 2 : n][1],
  ]);
  const rejected = await align(rows);
  const runs = rejected.report("aligned").findings.shifted_runs;
  expect(runs.map(({ offset }) => offset)).toEqual([-1, 2]);
  for (const [index, edge] of [101, 199, 500, 537].entries()) {
    expect(Math.abs(runs.flatMap((run) => [run.first_position, run.last_position])[index] - edge)).toBeLessThanOrEqual(
      2,
    );
  }
  expect(rejected.report("aligned").rejected).toBe(140);

  const repaired = await align(rows, { shifted: "repair" });
  const kept = await repaired.sql("SELECT position, source_text, target_text, target_from FROM aligned");
  expect(kept.length).toBeGreaterThanOrEqual(796);
  expect(kept.map((row) => [row.source_text, row.target_text])).toEqual(kept.map(({ position }) => GOOD[position]));
  expect(kept.find(({ position }) => position === 150).target_from).toBe("data:149");
});

test("a tiny corpus is judged on surface evidence, and the report says so", async () => {
  const result = await align([
    ["Anna paid 12 euros in Berlin.", "Anna zahlte in Berlin 12 Euro."],
    ["The shop is closed today.", "Der Laden ist heute geschlossen."],
    ["Is it 40?", "Im Jahr 1987 zog die ganze Familie mit allen 3 Hunden an die Küste."],
  ]);
  expect(await result.column("SELECT position FROM aligned_rejected")).toEqual([2]);
  expect(result.report("aligned").notes.join()).toMatch(/too small.*surface evidence/);
});
