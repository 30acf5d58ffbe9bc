import fc from "fast-check";
import { expect, test } from "vitest";
import { CellSplitter } from "./delimited.ts";
import { jsonEntries } from "./json.ts";
import { lineBatches } from "./lines.ts";
import { tmxEntries } from "./tmx.ts";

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

const pieceSize = fc.integer({ min: 3, max: 40 });

test("lines survive any cut of the bytes", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(text), pieceSize, fc.constantFrom("\n", "\r\n"), async (lines, size, ending) => {
      expect(await all(lineBatches(inPieces(lines.map((line) => line + ending).join(""), size)))).toEqual(lines);
    }),
  );
});

test("quoted CSV cells come back as written, line breaks included", () => {
  const cell = fc.array(text, { minLength: 1, maxLength: 3 }).map((parts) => parts.join("\n"));
  fc.assert(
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
    fc.asyncProperty(fc.array(record), pieceSize, fc.constantFrom(0, 2), async (records, size, indent) => {
      const entries = await all(
        jsonEntries(inPieces(JSON.stringify(records, null, indent), size), { isRecord: () => true }),
      );
      expect(entries.map(({ fields }) => fields)).toEqual(records);
    }),
  );
});

test("TMX units, and their lines, survive any cut of the bytes", async () => {
  const variant = (language, segment) =>
    `<tuv xml:lang="${language}"><seg>${segment.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;")}</seg></tuv>`;
  await fc.assert(
    fc.asyncProperty(fc.array(fc.tuple(text, text)), pieceSize, async (pairs, size) => {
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
