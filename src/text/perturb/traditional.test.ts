import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Random } from "../../util/random.ts";
import { applyEdits } from "./edits.ts";
import { englishEditors } from "./english.ts";
import { Paradigms } from "./paradigms.ts";
import { sentencesFrom } from "./sentences.ts";
import { misspelling, punctuation } from "./slips.ts";
import { deletion, repetition, shuffle } from "./spans.ts";
import { drawEdits } from "./traditional.ts";

const english = englishEditors();
const ALL = Object.entries({ repetition, deletion, shuffle, ...english });

/** Every text that an editor makes of one sentence. */
function outcomes(editor, text) {
  const made = Array.from({ length: 40 }, (_, n) => drawEdits(text, 1, [["", editor]], new Random(`${n}`)));
  return [...new Set(made.filter((edits) => edits.length > 0).map((edits) => applyEdits(text, edits).text))].sort();
}

const word = fc.constantFrom(
  ..."the cats they are it runs can go a dog McCoy é😀x v1.2 https://a.b/c don't".split(" "),
);
const gap = fc.constantFrom(" ", " ", " ", " ", " ", "  ", "\u00a0", ", ", ". The ", "\r\n\r\n", " (", ") ", " 😀 ");
const prose = fc.array(fc.tuple(word, gap), { maxLength: 400, size: "max" }).map((parts) => parts.flat().join(""));

test("the recorded edits, in code points, are all that changes", async () => {
  await fc.assert(
    fc.property(fc.oneof(prose, fc.string({ unit: "grapheme" })), fc.string(), (source, key) => {
      const { text, edits } = applyEdits(source, drawEdits(source, 4, ALL, new Random(key)));
      const points = [...source];
      for (const { start, end, before, after } of edits.toReversed()) {
        expect(points.splice(start, end - start, after).join("")).toBe(before);
        expect(after).not.toBe(before);
      }
      expect(points.join("")).toBe(text);
      // Line breaks, punctuation and the capitals that start sentences are where they were.
      const frame = (each) => each.match(/[\r\n,()]|\. \S|^./gu);
      expect(frame(text)?.slice(1)).toEqual(frame(source)?.slice(1));
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("sentences cover a text once, from any offset", async () => {
  await fc.assert(
    fc.property(
      fc.oneof(prose, fc.constant("word ".repeat(900)), fc.constant("x".repeat(3000))),
      fc.nat(),
      (text, at) => {
        const spans = [...sentencesFrom(text, at % (text.length || 1))].sort((a, b) => a.start - b.start);
        expect(spans.map(({ start, end }) => text.slice(start, end)).join("")).toBe(text);
      },
    ),
    { seed: 1 },
  );
});

test("span edits keep punctuation, addresses and capitals in place", () => {
  expect(outcomes(deletion, "See v1.2 a.org, please.")).toEqual(["See a.org, please."]);
  expect(outcomes(shuffle, "Ask  McCoy today!")).toEqual(["Ask  today McCoy!"]);
  expect(outcomes(repetition, "Go home.")).toEqual(["Go home home."]);
  expect(outcomes(shuffle, "no no no no")).toEqual([]);
  expect(outcomes(deletion, "我们今天去学校上课。").every((text) => /^我们\S*。$/.test(text))).toBe(true);
  expect(outcomes(deletion, "我们今天去学校上课。").length).toBeGreaterThan(1);
});

test.each([
  ["She often walks home.", ["She often walk home."]],
  ["The children don’t mind.", ["The children doesn’t mind."]],
  ["I am late.", ["I is late."]],
  ["The team is ready.", []],
  ["A group of people is here.", []],
  ["If he was here, fine.", []],
  ["He puts it down.", []],
  ["The cat slept.", []],
])("agreement: %s", (text, expected) => expect(outcomes(english.agreement, text)).toEqual(expected));

test.each([
  ["Look at these old houses.", ["Look at these old house."]],
  ["It cost a penny.", ["It cost a pennies."]],
  ["We can go.", ["We can goes.", "We can going.", "We can went."]],
  ["She has written the book.", ["She has write the book."]],
  ["The cat sat on the mat.", []],
  ["The door was opened.", []],
  ["Open a file_name now.", []],
])("inflection: %s", (text, expected) => expect(outcomes(english.inflection, text)).toEqual(expected));

function morphologyOf(table) {
  const paradigms = new Paradigms();
  for (const [lemma, form, features] of table.split(", ").map((line) => line.split(" ")))
    paradigms.add({ lemma, form, features });
  return paradigms.morphology();
}

test("a table gives forms that clash with every reading of the word, and never just another tense", () => {
  const dutch = morphologyOf(
    "werken werkt V;IND;PRS;3;SG, werken werkt V;IND;PRS;2;SG, werken werk V;IND;PRS;1;SG, werken werken V;IND;PRS;PL, " +
      "werken werken V;NFIN, werken werkte V;IND;PST;3;SG, werken werke V;SBJV;PRS;SG, werken werk V;IMP;SG, werken gewerkt V.PTCP;PST",
  );
  expect(outcomes(dutch.agreement, "Werkt zij?")).toEqual(["Werk zij?", "Werken zij?"]);
  expect(outcomes(dutch.inflection, "Zij werkt.")).toEqual(["Zij gewerkt.", "Zij werken."]);
  expect(outcomes(dutch.agreement, "Het werk van mevrouw Werkt.")).toEqual([]);
  const danish = morphologyOf(
    "spise spiser V;IND;PRS, spise spiste V;IND;PST, spise spise V;NFIN, hund hund N;NOM;SG, hund hunde N;NOM;PL, hund hunds N;GEN;SG",
  );
  expect(outcomes(danish.agreement, "Min hund spiser.")).toEqual(["Min hund spise."]);
  expect(outcomes(danish.inflection, "Min hund.")).toEqual(["Min hunds."]);
});

test("each slip makes the kinds of change that it names", () => {
  expect(outcomes(misspelling, "I go by tram.")).toEqual(
    expect.arrayContaining(["I go by tam.", "I go by tarm.", "I go by trram.", "I go by trma."]),
  );
  expect(outcomes(punctuation, "Yes, I do.")).toEqual(["Yes I do."]);
  expect(outcomes(punctuation, "We go.")).toEqual(expect.arrayContaining(["we go.", "We, go."]));
  expect(outcomes(english.function_word, "We saw the sea.")).toEqual(
    expect.arrayContaining(["We saw sea.", "We saw a sea."]),
  );
  for (const text of outcomes(english.word_choice, "These are the boats."))
    expect(text).toMatch(/^These are the (?!boats)[a-z]+\.$/);
});
