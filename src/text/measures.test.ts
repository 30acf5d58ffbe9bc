import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { sentences } from "../../test/support.ts";
import { fold } from "./fold.ts";
import { matchLanguages, sameLanguage } from "./language-tags.ts";
import { bandingFor, jaccard, MinHasher, Shingles } from "./minhash.ts";
import { compareNumbers } from "./numbers.ts";
import { longestRepetition } from "./sentence-shape.ts";
import { Words } from "./words.ts";

test("language tags match by meaning", () => {
  for (const tag of ["eng", "EN-US", "eng_Latn", "en_GB"]) expect(sameLanguage(tag, "en")).toBe(true);
  for (const [a, b] of [
    ["arb", "ar"],
    ["zho_Hans", "zh-CN"],
    ["ger", "de"],
    ["nob", "no"],
    ["iw", "he"],
  ])
    expect(sameLanguage(a, b)).toBe(true);
  for (const [a, b] of [
    ["so", "om"],
    ["zh-TW", "zh-CN"],
    ["sr-Latn", "sr-Cyrl"],
    ["text", "te"],
  ])
    expect(sameLanguage(a, b)).toBe(false);
  expect(matchLanguages(["pt-PT", "en", "pt-BR"], ["pt-BR", "pt"])).toEqual([2, 0]);
});

test("folding agrees with its plain definition", async () => {
  const plain = (text) =>
    text
      .normalize("NFKC")
      .toLowerCase()
      .replaceAll("ß", "ss")
      .replaceAll("ς", "σ")
      .split(/\s+/)
      .filter(Boolean)
      .join(" ");
  await fc.assert(
    fc.property(
      fc.string({ unit: fc.constantFrom(..."aB Éß\tＡΣ\u00a0e\u0301ﬁ") }),
      (text) => fold(text) === plain(text),
    ),
  );
});

test("a scan finds the words that a regular expression finds", async () => {
  const words = new Words();
  await fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(..."aZé я1 ,.-😀") }), (text) => {
      const expected = text.match(/[\p{L}\d]+/gu) ?? [];
      words.scan(text);
      expect([words.count, words.longestWord, words.letters]).toEqual([
        expected.length,
        Math.max(0, ...expected.map(({ length }) => length)),
        text.match(/\p{L}/gu)?.length ?? 0,
      ]);
      if (expected.length > 0)
        expect(words.fingerprint()).toBe(words.scan(expected.join("  ").toUpperCase()).fingerprint());
    }),
  );
});

test("repetition is found wherever it starts", async () => {
  await fc.assert(
    fc.property(fc.nat(9), fc.integer({ min: 1, max: 6 }), fc.integer({ min: 3, max: 6 }), (lead, period, times) => {
      const [before, phrase] = [sentences(1, { words: lead })[0], sentences(1, { words: period, seed: 2 })[0]];
      expect(longestRepetition(new Words().scan(`${before} ${`${phrase} `.repeat(times)}`))).toEqual({
        times,
        words: period * times,
      });
    }),
  );
});

describe("numbers", () => {
  const conflict = (a, b) => {
    const { onlyFirst, onlySecond } = compareNumbers(a, b);
    return onlyFirst * onlySecond > 0;
  };
  test.each([
    ["1,250.5 kg", "1 250,5 kg"],
    ["in 2019", "عام ٢٠١٩"],
    ["1.5 million", "150万"],
    ["in 2020", "ปี 2563"],
    ["at 3:30 p.m.", "à 15 h 30"],
    ["on 1.5.2020", "2020年5月1日"],
    ["10 miles", "16 km"],
    ["3 and 12", "drei und 12"],
  ])("%s agrees with %s", (a, b) => expect(conflict(a, b)).toBe(false));
  test.each([
    ["20 cases", "45 Fälle"],
    ["5 cases", "50 Fälle"],
    ["2019, 2019", "2019, 2091"],
    ["7 people", "٨ أشخاص"],
  ])("%s disagrees with %s", (a, b) => expect(conflict(a, b)).toBe(true));
});

describe("MinHash", () => {
  const similarity = (size, a, b) => jaccard(new Shingles(size).of(a).all, new Shingles(size).of(b).all);
  const edited = (text, every) =>
    text
      .split(" ")
      .map((word, index) => (index % every === every - 1 ? "changed" : word))
      .join(" ");

  test("the exact similarity is the Jaccard of word trigrams", () => {
    const trigrams = (text) =>
      new Set(
        text
          .replace(".", "")
          .split(" ")
          .map((_, index, all) => all.slice(index, index + 3).join())
          .slice(0, -2),
      );
    for (const [index, text] of sentences(20, { words: 80 }).entries()) {
      const [a, b] = [trigrams(text), trigrams(edited(text, index + 2))];
      const shared = [...a].filter((each) => b.has(each)).length;
      expect(similarity(3, text, edited(text, index + 2))).toBeCloseTo(shared / (a.size + b.size - shared), 10);
    }
  });

  test.each([15, 400])("bands collide as often as theory says, for texts of %i words", (words) => {
    const banding = bandingFor(0.8);
    const [hasher, shingles] = [new MinHasher(banding, 0), new Shingles(1)];
    let [collisions, expected] = [0, 0];
    for (const text of sentences(400, { words })) {
      const [a, b, other] = [[], [], edited(text, 7)];
      hasher.sign(shingles.of(text), a);
      hasher.sign(shingles.of(other), b);
      collisions += a.slice(0, banding.bands).filter((key, band) => key === b[band]).length;
      expected += banding.bands * similarity(1, text, other) ** banding.rowsPerBand;
    }
    expect(collisions / expected).toBeGreaterThan(0.88);
    expect(collisions / expected).toBeLessThan(1.1);
  });
});
