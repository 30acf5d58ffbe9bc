import * as fc from "fast-check";
import { expect, test } from "vitest";
import { CellSplitter } from "./delimited.ts";
import { wholeText } from "./documents/html.ts";
import { jsonEntries } from "./json.ts";
import { lineBatches } from "./lines.ts";
import { tabularEntries } from "./tabular.ts";
import { tmxEntries } from "./tmx.ts";
import { readUniMorph } from "./unimorph.ts";
import { xliffEntries } from "./xliff.ts";

const text = fc.string({ unit: fc.constantFrom(..."ab ,;\"'\\{}[]<>&é中😀\u2028"), maxLength: 12 });

/** A file that arrives in pieces of any size. */
function inPieces(contents, size) {
  const bytes = Buffer.from(contents);
  return {
    name: "file",
    async *bytes() {
      for (let start = 0; start < bytes.length; start += size) yield bytes.subarray(start, start + size);
    },
  };
}

async function all(batches) {
  const items = [];
  for await (const batch of batches) items.push(...batch);
  return items;
}

const escaped = (raw) => raw.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const filled = text.filter((each) => each.trim() !== "");
const pieceSize = fc.integer({ min: 3, max: 40 });

test("lines survive any cut of the bytes", async () => {
  await fc.assert(
    fc.property(fc.array(text), pieceSize, fc.constantFrom("\n", "\r\n"), async (lines, size, ending) => {
      expect(await all(lineBatches(inPieces(lines.map((line) => line + ending).join(""), size)))).toEqual(lines);
    }),
  );
});

test("quoted CSV cells come back as written, line breaks included", async () => {
  const cell = fc.array(text, { minLength: 1, maxLength: 3 }).map((parts) => parts.join("\n"));
  await fc.assert(
    fc.property(fc.array(fc.tuple(cell, cell)), (rows) => {
      const lines = rows.flatMap((cells) =>
        cells
          .map((each) => `"${each.replaceAll('"', '""')}"`)
          .join(",")
          .split("\n"),
      );
      const splitter = new CellSplitter({ delimiter: ",", quoted: true });
      const parsed = [...lines.flatMap((line) => splitter.push([line])), ...splitter.push([], true)];
      expect(parsed.map(({ cells }) => cells)).toEqual(rows);
    }),
  );
});

test("a JSON array gives what JSON.parse gives", async () => {
  const record = fc.record({ text, nested: fc.array(fc.record({ key: text, n: fc.integer() })) });
  await fc.assert(
    fc.property(fc.array(record), pieceSize, fc.constantFrom(0, 2), async (records, size, indent) => {
      const entries = await all(
        jsonEntries(inPieces(JSON.stringify(records, null, indent), size), { isRecord: () => true }),
      );
      expect(entries.map(({ fields }) => fields)).toEqual(records);
    }),
  );
});

test("TMX units, and their lines, survive any cut of the bytes", async () => {
  const variant = (language, segment) => `<tuv xml:lang="${language}"><seg>${escaped(segment)}</seg></tuv>`;
  await fc.assert(
    fc.property(fc.array(fc.tuple(text, text)), pieceSize, async (pairs, size) => {
      const units = pairs.map(
        ([en, so]) => `<!-- </tu> --><tu note="a>b">${variant("en", en)}${variant("so", so)}</tu>\n`,
      );
      const entries = await all(
        tmxEntries(inPieces(`<tmx><body>\n${units.join("")}</body></tmx>`, size), ["en", "so"]),
      );
      expect(entries.map(({ line, fields }) => [line, fields.source_text, fields.target_text])).toEqual(
        pairs.map((pair, n) => [n + 2, ...pair]),
      );
    }),
  );
});

test("XLIFF units survive any cut of the bytes, with a prefix or without", async () => {
  await fc.assert(
    fc.property(fc.array(fc.tuple(text, filled)), pieceSize, fc.constantFrom("", "x:"), async (pairs, size, prefix) => {
      const units = pairs.map(
        ([en, so]) => `<trans-unit><source>${escaped(en)}</source><target>${escaped(so)}</target></trans-unit>`,
      );
      const xml = `<xliff><file>${units.join("")}</file></xliff>`.replace(/<\/?/g, `$&${prefix}`);
      const entries = await all(xliffEntries(inPieces(xml, size)));
      expect(entries.map(({ fields }) => [fields.source_text, fields.target_text])).toEqual(pairs);
    }),
  );
});

test("a table's delimiter and header are found, whatever its cells hold", async () => {
  const options = { format: "csv", isHeader: (names) => names.includes("text"), plainWidth: 1, note() {} };
  const title = fc.constantFrom("", "Notes of March\n\n");
  await fc.assert(
    fc.property(
      fc.array(fc.tuple(text, filled)),
      fc.constantFrom(...",;\t|"),
      title,
      pieceSize,
      async (rows, delimiter, above, size) => {
        const lines = [["id", "text"], ...rows].map((cells) =>
          cells.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(delimiter),
        );
        const entries = await all(tabularEntries(inPieces(above + lines.join("\n"), size), options));
        expect(entries.map(({ fields }) => [fields.id, fields.text])).toEqual(rows);
      },
    ),
  );
});

test("broken quoting is cut the same in any batches", async () => {
  await fc.assert(
    fc.property(fc.array(text), (lines) => {
      const [whole, single] = [0, 1].map(() => new CellSplitter({ delimiter: ",", quoted: true }));
      expect([...lines.flatMap((line) => single.push([line])), ...single.push([], true)]).toEqual(
        whole.push(lines, true),
      );
    }),
  );
});

test("UniMorph lines come back as written, and another order of columns is refused", async () => {
  const word = fc.string({ unit: fc.constantFrom(..."abé中-"), minLength: 1 });
  const line = fc.tuple(word, word, fc.constantFrom("V;PST", "N;DEF;SG", "ADJ"));
  await fc.assert(
    fc.property(fc.array(line), pieceSize, async (lines, size) => {
      const file = inPieces(lines.map((cells) => cells.join("\t")).join("\r\n"), size);
      expect((await all(readUniMorph(file))).map(Object.values)).toEqual(lines);
    }),
  );
  await expect(all(readUniMorph(inPieces("V;PST\twent\tgo", 9)))).rejects.toThrow("another order");
});

test("HTML keeps its words, in order, however its blocks nest", async () => {
  const block = fc.tuple(fc.array(fc.constantFrom("div", "section", "blockquote", "b"), { maxLength: 3 }), text);
  const words = (raw) => raw.split(/\s+/).filter(Boolean);
  await fc.assert(
    fc.property(fc.array(block), (blocks) => {
      const html = blocks.map(([tags, inner]) =>
        tags.reduce((page, tag) => `<${tag}>${page}</${tag}>`, `<p>${escaped(inner)}</p>`),
      );
      expect(words(wholeText(html.join("")))).toEqual(blocks.flatMap(([, inner]) => words(inner)));
    }),
  );
});
