import { expect, test } from "vitest";
import { documents, pairs, runOn } from "../../../test/support.ts";

const EN = "The children are playing in the garden behind the house this afternoon.";
const SO = "Carruurtu waxay ku ciyaarayaan beerta guriga gadaashiisa ku taal galabta.";
const FR = "Les enfants jouent dans le jardin derrière la maison cet après-midi.";
const ROWS = pairs([
  [EN, SO],
  [EN, FR],
  [FR, SO],
  [SO, EN],
  [EN, EN],
  ["2020", "2020"],
]);

test("both sides are checked, and swapped sides are noticed", async () => {
  const result = await runOn(ROWS, ["eng", "som"], { lid: { uses: "language" } });
  expect(await result.column("SELECT position FROM lid")).toEqual([0, 5]);
  expect((await result.sql("SELECT reason, detail FROM lid_rejected")).map(Object.values)).toEqual([
    ["wrong_language", "The som side reads as fr."],
    ["wrong_language", "The eng side reads as fr."],
    ["swapped", "Each side is in the other's language."],
    ["wrong_language", "The som side reads as en."],
  ]);
});

test("swapped sides can be put right", async () => {
  const result = await runOn(ROWS, ["en", "so"], { lid: { uses: "language", swapped: "repair" } });
  expect(await result.sql("SELECT source_text, source_lang, target_text FROM lid WHERE position = 3")).toEqual([
    { source_text: EN, source_lang: "en", target_text: SO },
  ]);
});

test("a language that the detector lacks is an error, and its side can be skipped", async () => {
  await expect(runOn(ROWS, ["en", "fon"], { lid: { uses: "language" } })).rejects.toThrow(
    /does not know the language "fon".*skip: \[fon\]/,
  );
  const result = await runOn(ROWS, ["en", "fon"], { lid: { uses: "language", skip: ["fon"] } });
  expect(await result.column("SELECT position FROM lid")).toEqual([0, 1, 4, 5]);
});

test("documents are checked against their language, or only tagged", async () => {
  const result = await runOn(documents([SO, FR, EN]), [], {
    tagged: { uses: "language" },
    chosen: { uses: "language", languages: ["so", "en"] },
  });
  expect(await result.column("SELECT detected_lang FROM tagged")).toEqual(["so", "fr", "en"]);
  expect(await result.column("SELECT position FROM chosen")).toEqual([0, 2]);
});

test("names and terms that both sides have do not count against a side", async () => {
  const title = "The Royal Society for the Protection of Birds and Their Nesting Places";
  const rows = pairs([
    [`She now works for ${title}.`, `Elle travaille maintenant pour ${title}.`],
    [`She now works for ${title}.`, `Sie arbeitet inzwischen auch für ${title}.`],
    [`She now works for ${title}.`, `She works today for ${title}.`],
  ]);
  const result = await runOn(rows, ["en", "fr"], { lid: { uses: "language" } });
  expect(await result.column("SELECT position FROM lid")).toEqual([0]);
});
