import * as fc from "fast-check";
import { expect, test } from "vitest";
import { workspace, zip } from "../../test/support.ts";
import { sheetAsCsv } from "./xlsx.ts";

const escaped = (text) =>
  text
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replace(/_(?=x)/g, "_x005F_");
const inline = (place, text) => `<c r="${place}" t="inlineStr"><is><t>${escaped(text)}</t></is></c>`;
const number = (place, value, style = 0) => `<c r="${place}" s="${style}"><v>${value}</v></c>`;

/** Each sheet is its rows' cells by row number. */
function parts(sheets) {
  const names = Object.keys(sheets);
  const rowsOf = (name) => Object.entries(sheets[name]).map(([row, cells]) => `<row r="${row}">${cells}</row>`);
  return {
    "xl/workbook.xml": `<workbook><sheets>${names.map((name) => `<sheet name="${name}" r:id="${name}"/>`).join("")}</sheets></workbook>`,
    "xl/_rels/workbook.xml.rels": `<Relationships>${names.map((name) => `<Relationship Id="${name}" Target="worksheets/${name}.xml"/>`).join("")}</Relationships>`,
    "xl/styles.xml": `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="000"/><numFmt numFmtId="165" formatCode="0.0 &quot;days&quot;"/></numFmts><cellXfs>${[0, 164, 14, 165].map((id) => `<xf numFmtId="${id}"/>`).join("")}</cellXfs></styleSheet>`,
    "xl/sharedStrings.xml": `<sst><si><r><t>Très </t></r><r><t>bien; "oui"</t></r><rPh><t>guide</t></rPh></si></sst>`,
    ...Object.fromEntries(
      names.map((name) => [
        `xl/worksheets/${name}.xml`,
        `<worksheet><sheetData>${rowsOf(name).join("")}</sheetData></worksheet>`,
      ]),
    ),
  };
}

const DATA = {
  1: inline("A1", "Notes of March"),
  3: ["ID", "Text", "when", "weight"].map((name, at) => inline(`${"ABCD"[at]}3`, name)).join(""),
  4: `${number("A4", 7, 1)}<c r="B4" t="s"><v>0</v></c>${number("C4", 45351, 2)}${number("D4", "0.10000000000000001", 3)}`,
  6: `${inline("A6", "NA")}${inline("B6", "two\nlines")}`,
};

function read(sheets, more) {
  const space = workspace({ "a.xlsx": zip(parts(sheets)) });
  return space.run({ raw: { uses: "read", sources: [{ path: "a.xlsx", ...more }] } });
}

test("a sheet is read as it was typed, below its title", async () => {
  const { sql } = await read({ Empty: {}, Data: DATA });
  expect(await sql('SELECT id, text, "when", weight FROM raw')).toEqual([
    { id: "a:007", text: 'Très bien; "oui"', when: "2024-02-29", weight: "0.1" },
    { id: "a:NA", text: "two\nlines", when: "", weight: "" },
  ]);
});

test("a workbook whose elements have a prefix, as .NET writes them, is read the same", async () => {
  const prefixed = Object.entries(parts({ Data: DATA })).map(([name, xml]) => [name, xml.replace(/<\/?/g, "$&x:")]);
  const space = workspace({ "a.xlsx": zip(Object.fromEntries(prefixed)) });
  const { column } = await space.run({ raw: { uses: "read", sources: ["a.xlsx"] } });
  expect(await column("SELECT id FROM raw")).toEqual(["a:007", "a:NA"]);
});

test("of several sheets, one must be named, and a formula must have its result", async () => {
  const sheets = { Data: DATA, Other: { 1: inline("A1", "text"), 2: '<c r="A2"><f>1+1</f></c>' } };
  await expect(read(sheets)).rejects.toThrow("several sheets: Data, Other");
  await expect(read(sheets, { sheet: "Other" })).rejects.toThrow("the formula in A2");
  expect((await read(sheets, { sheet: "Data" })).report("raw").kept).toBe(2);
});

test("any text survives", () =>
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(...'a"<&,\n é😀', "_x0041_"), minLength: 1 }), async (text) => {
      const files = parts({ Data: { 1: inline("B1", text) } });
      const part = (name) => ({ name, bytes: () => [Buffer.from(files[name])] });
      let csv = "";
      for await (const chunk of sheetAsCsv("a.xlsx", part)) csv += chunk;
      expect(csv).toBe(`\ufeff"","${text.replaceAll('"', '""')}"\n`);
    }),
  ));
