import * as fc from "fast-check";
import { expect, test } from "vitest";
import { documents, jsonLines, pairs, runOn, sentences, workspace } from "../../../test/support.ts";

const EN = "The market opens early on Saturday.";
const DE = "Der Markt öffnet am Samstag früh.";

async function fates(rows, languages, settings = {}) {
  const result = await runOn(rows, languages, { clean: { uses: "normalize" }, good: { uses: "filter", ...settings } });
  return result.column("SELECT reason FROM (FROM good UNION ALL BY NAME FROM good_rejected) ORDER BY position");
}

test("each rule gives its reason", async () => {
  const cases = [
    [EN, DE, null],
    [EN, `${DE}</p>`, null],
    ["It has 1,200 stalls.", "Er hat 1.200 Stände.", null],
    [EN, " ", "empty"],
    [EN, `<a href="/markt">${DE}</a>`, "markup"],
    [EN, `[b]${DE}[/b]`, "markup"],
    [EN, DE.replace("ö", "\ufffd"), "damaged_text"],
    [sentences(1, { words: 300 })[0], sentences(1, { words: 300, seed: 2 })[0], "too_long"],
    [EN, EN.toUpperCase(), "untranslated"],
    [EN, `Der ${"x".repeat(60)}.`, "long_word"],
    ["1.2.3 -- 44 % (a)", "5 / 66 + 7777 (b)", "few_letters"],
    [EN, "Рынок открывается рано в субботу.", "wrong_script"],
    [EN, "Der Markt früh früh früh früh früh.", "repetition"],
    [`${EN} Bring your own bags, since the stalls have none.`, "Der Markt öffnet.", "length_ratio"],
    ["It has 12 stalls.", "Er hat 21 Stände.", "number_mismatch"],
    [EN, "Öffnet der Markt am Samstag früh?", "end_punctuation"],
    ["The market opens early on every Saturday.", "Der Markt öffnet früh an", "end_punctuation"],
  ];
  expect(await fates(pairs(cases), ["en", "de"])).toEqual(cases.map(([, , reason]) => reason));
});

test.each([
  ["zh", "市场周六很早开门。"],
  ["th", "ตลาดเปิดแต่เช้าในวันเสาร์"],
  ["ja", "市場は土曜日の朝早く開きます。"],
  ["ar", "يفتح السوق مبكرًا يوم السبت."],
  ["hi", "बाज़ार शनिवार को जल्दी खुलता है।"],
])("the defaults suit %s", async (language, text) => {
  expect(await fates(pairs([[EN, text]]), ["en", language])).toEqual([null]);
});

test("the usual length ratio is the corpus's own", async () => {
  const [short, long] = [sentences(200, { words: 10 }), sentences(200, { words: 30, seed: 2 })];
  const rows = short.map((text, index) => [text, index === 0 ? short[1] : long[index]]);
  expect(await fates(pairs(rows), ["en", "de"])).toEqual(["length_ratio", ...new Array(199).fill(null)]);
});

test("rules can be turned off or tightened, and documents have their own defaults", async () => {
  const rows = pairs([
    ["It has 12 stalls.", "Er hat 21 Stände."],
    ["It has 12 stalls.", "Er hat zwölf Stände."],
  ]);
  expect(await fates(rows, ["en", "de"], { numbers: false })).toEqual([null, null]);
  expect(await fates(rows, ["en", "de"], { numbers: "strict" })).toEqual(["number_mismatch", "number_mismatch"]);
  expect(await fates(documents([sentences(1, { words: 900 })[0], "Too short.", "buy now ".repeat(40)]), [])).toEqual([
    null,
    "too_short",
    "repetition",
  ]);
});

test("lists overrule the rules, and measures can be kept", async () => {
  const space = workspace({
    "d.jsonl": jsonLines(
      pairs([
        [EN, DE],
        [EN, EN],
        [EN, DE],
      ]),
    ),
    "drop.txt": "id\r\nd:0\r\n",
  });
  const steps = {
    raw: { uses: "read", languages: ["en", "de"], sources: ["d.jsonl"] },
    good: { uses: "filter", keep: ["d:1"], drop: "drop.txt", measures: true },
  };
  const result = await space.run(steps);
  expect(await result.sql("SELECT id, quality_overlap, quality_max_words FROM good")).toEqual([
    { id: "d:1", quality_overlap: 1, quality_max_words: 6 },
    { id: "d:2", quality_overlap: 0, quality_max_words: 6 },
  ]);
  space.write("drop.txt", "d:2\n");
  expect(await (await space.run(steps)).sql("SELECT id, reason FROM good_rejected")).toEqual([
    { id: "d:2", reason: "drop_list" },
  ]);
});

test("the pair steps end on any text, wherever its digits and marks stand", async () => {
  const piece = fc.constantFrom(
    "19",
    "COVID-",
    "1,5",
    "٣",
    "word",
    "Ort",
    "語",
    " ",
    " ",
    ".",
    "<b>",
    "&",
    "\u0301",
    "😀",
    "\n",
  );
  const text = fc.array(piece, { maxLength: 8 }).map((pieces) => pieces.join(""));
  const rows = pairs([["Room 19", "Zimmer 19"], ...(await fc.sample(fc.tuple(text, text), 3000))]);
  const steps = ["normalize", "filter", "align", "near-dedup", "language"].map((uses) => [uses, { uses, from: "raw" }]);
  const { column } = await runOn(rows, ["en", "de"], Object.fromEntries(steps));
  expect(await column('SELECT source_text FROM "filter" LIMIT 1')).toEqual(["Room 19"]);
});
