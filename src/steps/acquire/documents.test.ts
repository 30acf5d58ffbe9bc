import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { pdfOf } from "../../../test/pdf.ts";
import { documents, jsonLines, runOn, sentences, workspace, zip } from "../../../test/support.ts";
import { chunkSpans, countCharacters } from "../../text/chunking.ts";

/** A one-page PDF that draws each line at its height. */
const pdf = (lines) => pdfOf(lines.map(([y, text]) => `BT /F 10 Tf 50 ${y} Td (${text}) Tj ET`).join("\n"));

const W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"';
const paragraph = (text, more = "") => `<w:p><w:r><w:t>${text}</w:t></w:r>${more}</w:p>`;
const DOCX = zip({
  "word/document.xml": `<w:document ${W}><w:body>${paragraph("First.", '<w:r><w:footnoteReference w:id="1"/></w:r>')}${paragraph("Second.")}</w:body></w:document>`,
  "word/footnotes.xml": `<w:footnotes ${W}><w:footnote w:id="1">${paragraph("A note.")}</w:footnote></w:footnotes>`,
});
const [ONE, TWO] = sentences(2, { words: 60 });
const PAGE = `<!doctype html><html><head><meta charset="windows-1252"><title>Caf\xe9</title><script>track()</script></head><body>
<nav><a href="/">Home</a> <a href="/shop">Shop</a></nav><article><p>${ONE}</p><p>${TWO} 10<sup>6</sup></p><pre>a\n  b</pre>
<table><tr><th></th><th>n</th></tr><tr><td>x</td><td>1</td></tr></table></article><footer>All rights reserved</footer></body></html>`;

test("a folder of documents, on the workers too", async () => {
  const space = workspace({
    "docs/README.md": "# Title\r\n\r\nText.",
    "docs/a/page.html": Buffer.from(PAGE, "latin1"),
    "docs/a/b/paper.pdf": pdf([
      [700, "A line that runs on to the hyphen-"],
      [688, "ated end of its first paragraph."],
      [660, "The second paragraph."],
    ]),
    "docs/a/notes.docx": DOCX,
    "docs/c/config.json": '{"a": [1]}',
    "docs/c/records.json": '[{"text": "x"}, {"text": "y"}]',
    "docs/d/broken.docx": "not a zip",
    "docs/d/latin.txt": Buffer.from("caf\xe9", "latin1"),
    "docs/d/scan.pdf": pdf([]),
    "docs/d/photo.png": "x",
  });
  const result = await space.run({ raw: { uses: "read", sources: ["docs"] } }, { threads: 2 });
  expect((await result.sql("SELECT source_dir, source_file, text FROM raw")).map(Object.values)).toEqual([
    ["", "README.md", "# Title\n\nText."],
    [
      "a/b",
      "a/b/paper.pdf",
      "A line that runs on to the hyphenated end of its first paragraph.\n\nThe second paragraph.",
    ],
    ["a", "a/notes.docx", "First.[1]\n\nSecond.\n\n[1] A note."],
    ["a", "a/page.html", `Café\n\n${ONE}\n\n${TWO} 10^6\n\na\n  b\n\n| n\nx | 1`],
    ["c", "c/config.json", '{"a": [1]}'],
    ["c", "c/records.json", "x"],
    ["c", "c/records.json", "y"],
  ]);
  expect((await result.sql("SELECT file, reason FROM raw_rejected")).map(Object.values)).toEqual([
    ["docs/d/broken.docx", "unreadable"],
    ["docs/d/latin.txt", "invalid_encoding"],
    ["docs/d/scan.pdf", "scanned_pdf"],
  ]);
  expect(result.report("raw").notes.join()).toContain("photo.png");
});

test("a text file is one document, or one for each line", async () => {
  const space = workspace({ "a.txt": "one\r\rtwo\r", "a.so": "kow\nlaba\n" });
  const result = await space.run({
    raw: { uses: "read", languages: ["so"], sources: ["a.txt", { path: "a.txt", format: "lines" }, "a.so"] },
  });
  expect(await result.column("SELECT text FROM raw")).toEqual(["one\n\ntwo\n", "one", "two", "kow", "laba"]);
});

describe("chunk", () => {
  const cut = async (text, size, overlap = 0) =>
    (await chunkSpans(text, { size, overlap, measure: countCharacters, maxLength: 2 * size })).map(({ start, end }) =>
      text.slice(start, end),
    );

  test("prefers paragraphs, then sentences, then words", async () => {
    expect(await cut("One. Two.\n\nThree. Four.", 20)).toEqual(["One. Two.\n\n", "Three. Four."]);
    expect(await cut("Ask Dr. Lee now. She knows more.", 20)).toEqual(["Ask Dr. Lee now. ", "She knows more."]);
    expect(await cut("第一句话。第二句话。", 7)).toEqual(["第一句话。", "第二句话。"]);
    expect(await cut("aaa bbb ccc", 8)).toEqual(["aaa bbb ", "ccc"]);
    expect(await cut("One is here. Two is. Three is here.", 25, 10)).toEqual([
      "One is here. Two is. ",
      "Two is. Three is here.",
    ]);
  });

  test("chunks fit, and rejoin to the input, with or without overlap", async () => {
    const text = fc
      .array(fc.constantFrom("word", "Word", " ", ". ", "\n", "\n\n", "中", "。", "😀", "e\u0301"), {
        minLength: 1,
        size: "medium",
      })
      .map((parts) => parts.join(""));
    await fc.assert(
      fc.property(text, fc.integer({ min: 4, max: 40 }), fc.nat(3), async (whole, size, quarters) => {
        const overlap = Math.floor((size * quarters) / 4);
        const spans = await chunkSpans(whole, { size, overlap, measure: countCharacters, maxLength: 2 * size });
        expect(spans.map(({ end }, index) => whole.slice(spans[index - 1]?.end ?? 0, end)).join("")).toBe(whole);
        for (const [index, { start, end }] of spans.entries()) {
          expect([...whole.slice(start, end)].length).toBeLessThanOrEqual(size);
          expect(whole.slice(start, end).isWellFormed()).toBe(true);
          expect(start).toBeLessThanOrEqual(spans[index - 1]?.end ?? 0);
          expect([...whole.slice(start, spans[index - 1]?.end ?? 0)].length).toBeLessThanOrEqual(overlap);
        }
      }),
    );
  });

  test("chunks are children, in order, that know their place", async () => {
    const records = [
      { id: 1, text: "😀 x ".repeat(1200), topic: "t" },
      { id: 2, text: " " },
    ];
    const result = await runOn(records, [], {
      once: { uses: "dedup" },
      parts: { uses: "chunk", characters: 4 },
      near: { uses: "normalize" },
    });
    expect(
      await result.sql("SELECT id, parent_id, topic, chunk_index, chunk_start FROM near LIMIT 1 OFFSET 1000"),
    ).toEqual([{ id: "data:1_parts_1000", parent_id: "data:1", topic: "t", chunk_index: 1000, chunk_start: 4000 }]);
    expect(await result.column("SELECT string_agg(text, '' ORDER BY id) FROM parts")).toEqual([records[0].text]);
    expect(
      await result.column(
        "SELECT bool_and(c.text = r.text[c.chunk_start + 1:c.chunk_end]) FROM parts c JOIN raw r ON r.id = c.parent_id",
      ),
    ).toEqual([true]);
    expect(await result.column("SELECT reason FROM parts_rejected")).toEqual(["empty"]);
    expect(await result.column("SELECT column_name FROM (DESCRIBE parts)")).not.toContain("content_hash");
  });

  test("tokens are counted by the tokenizer that is named", async () => {
    // Every word and every punctuation mark is one token.
    const tokenizer = {
      version: "1.0",
      pre_tokenizer: { type: "Whitespace" },
      model: { type: "WordLevel", vocab: { "?": 0 }, unk_token: "?" },
      truncation: { max_length: 2, strategy: "LongestFirst", stride: 0 },
    };
    const space = workspace({
      "d.jsonl": jsonLines(documents(["A, bb. C, dd. E ff."])),
      "model/tokenizer.json": JSON.stringify(tokenizer),
    });
    const run = (settings) =>
      space.run({ raw: { uses: "read", sources: ["d.jsonl"] }, parts: { uses: "chunk", tokens: 7, ...settings } });
    expect(await (await run({ tokenizer: "model" })).column("SELECT text FROM parts")).toEqual([
      "A, bb. ",
      "C, dd. E ff.",
    ]);
    expect(await (await run({ tokenizer: "words" })).column("SELECT text FROM parts")).toEqual(["A, bb. C, dd. E ff."]);
    await expect(run({})).rejects.toThrow(/needs a "tokenizer"/);
  });
});
