import { readFileSync } from "node:fs";
import { gzipSync, zstdCompressSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { duck, jsonLines, sentences, workspace, zip } from "../../../test/support.ts";
import { literal } from "../../sql/quote.ts";

const PAIRS = [
  ["Good morning.", "Guten Morgen."],
  ['"Yes," he said; twice.', "„Ja“, sagte er; zweimal."],
  ["It is 007 o'clock & late.", "Es ist 007 Uhr & spät."],
];
const side = (index) => PAIRS.map((pair) => `${pair[index]}\n`).join("");
const tsv = PAIRS.map((pair) => `${pair.join("\t")}\n`).join("");
const csv = (delimiter) =>
  PAIRS.map((pair) => `${pair.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(delimiter)}\n`).join("");
const xml = (text) => text.replaceAll("&", "&amp;");
const unit = ([en, de]) =>
  `<tu><tuv xml:lang="EN-US"><seg>${xml(en)}</seg></tuv><tuv xml:lang="fr"><seg>x</seg></tuv><tuv xml:lang="deu"><seg>${xml(de)}</seg></tuv></tu>`;
const tmx = (units, srclang = "en") =>
  `<?xml version="1.0"?>\n<!DOCTYPE tmx SYSTEM "tmx14.dtd">\n<tmx><header srclang="${srclang}"/><body>\n${units.join("\n")}\n</body></tmx>`;

function read(files, source = Object.keys(files)[0], languages = ["en", "de"]) {
  return workspace(files).run({ raw: { uses: "read", languages, sources: [source].flat() } });
}

async function textsOf(result) {
  return (await result.sql("SELECT source_text, target_text FROM raw")).map(Object.values);
}

describe("every way to save the same pairs gives the same rows", () => {
  const records = PAIRS.map(([en, de]) => ({ en, de }));
  test.each([
    ["Moses, by language", { "a.txt": side(0), "b.txt": side(1) }, { path: { deu: "b.txt", eng_Latn: "a.txt" } }],
    ["Moses, by prefix", { "c.en": side(0), "c.de.gz": gzipSync(side(1)) }, "c"],
    [
      "Moses, CRLF and blank last lines",
      { "m/eng.txt": `${side(0).replaceAll("\n", "\r\n")}\r\n`, "m/deu.txt": side(1).trimEnd() },
      "m",
    ],
    [
      "an OPUS zip",
      {
        "a.zip": zip({
          README: "x",
          "c.de-en.de": side(1),
          "c.de-en.en": side(0),
          "c.de-en.xml": "<x/>",
          "__MACOSX/._c.de-en.de": "x",
        }),
      },
    ],
    ["TSV", { "a.tsv": tsv }],
    ["TSV with a BOM and a header", { "a.tsv": `\ufeffEnglish\tGerman\n${tsv}` }],
    [
      "TSV from a spreadsheet",
      {
        "a.txt": Buffer.from(`\ufeff${tsv.replace('"Yes," he said; twice.', '"""Yes,"" he said; twice."')}`, "utf16le"),
      },
    ],
    [
      "TSV by column number",
      { "a.tsv": PAIRS.map(([en, de]) => `${de}\t0.5\t${en}\n`).join("") },
      { path: "a.tsv", columns: { en: 3, de: 1 } },
    ],
    ["TSV with CR line ends and a trailing tab", { "a.tsv": tsv.replaceAll("\n", "\t\r") }],
    ["TSV with every cell quoted", { "a.tsv": csv("\t") }],
    [
      "CSV with a space after each comma",
      { "a.csv": `en, de\n${csv(", ").replace('"Guten Morgen."', "Guten Morgen.")}` },
    ],
    ["Moses with different stems", { "m/a-src.eng.txt": side(0), "m/a-ref.deu.txt": side(1) }, "m"],
    ["a JSON array named .jsonl", { "a.jsonl": JSON.stringify(records, null, 1) }],
    ["CSV", { "a.csv": `source,target\n${csv(",")}` }],
    ["CSV with a title, semicolons and padding", { "a.csv": `My phrases;\n;\n Text EN ; Text DE \n${csv(";")};\n\n` }],
    [
      "CSV in another encoding",
      { "a.csv": Buffer.from(`en,de\n${csv(",")}`.replace("„", "\x84").replace("“", "\x93"), "latin1") },
      { path: "a.csv", encoding: "windows-1252" },
    ],
    ["JSON Lines", { "a.jsonl": jsonLines(records) }],
    ["JSON Lines named .json", { "a.json.gz": gzipSync(jsonLines(records.map((translation) => ({ translation })))) }],
    ["a JSON array", { "a.json": JSON.stringify(records, null, 2) }],
    ["JSON under a key", { "a.json": JSON.stringify({ version: 1, data: records }) }],
    [
      "mapped columns",
      { "a.jsonl": jsonLines(PAIRS.map(([a, b]) => ({ a, meta: { b } }))) },
      { path: "a.jsonl", columns: { en: "a", de: "meta.b" } },
    ],
    ["TMX", { "a.tmx": tmx(["<!-- <tu> -->", ...PAIRS.map(unit)]) }],
    [
      "XLIFF 1.2",
      {
        "a.xlf": `<xliff><file source-language="en" target-language="de-DE">${PAIRS.map(([en, de]) => `<trans-unit><source><g>${xml(en)}</g><ph>%</ph></source><target><![CDATA[${de}]]></target></trans-unit>`).join("")}</file></xliff>`,
      },
    ],
    [
      "XLIFF with a prefix, and a unit still to translate",
      {
        "a.xlf": `<x:xliff xmlns:x="u"><x:file source-language="en" target-language="de">${[...PAIRS, ["Later.", ""]].map(([en, de]) => `<x:trans-unit><x:source>${xml(en)}</x:source><y:file/><x:target>${xml(de)}</x:target></x:trans-unit>`).join("")}</x:file></x:xliff>`,
      },
    ],
    [
      "XLIFF 2",
      {
        "a.xliff": `<xliff srcLang="en" trgLang="de"><file><unit>${PAIRS.map(([en, de]) => `<segment><source>${xml(en)}</source><target>${xml(de)}</target></segment>`).join("")}</unit></file></xliff>`,
      },
    ],
  ])("%s", async (_, files, source) => {
    expect(await textsOf(await read(files, source))).toEqual(PAIRS);
  });

  test("Parquet with a translation struct, and zstd", async () => {
    const space = workspace();
    const values = `(VALUES ${PAIRS.map((pair) => `(${pair.map(literal)})`)}) t(en, de)`;
    await duck(`COPY (SELECT {de: de, en: en} AS translation FROM ${values}) TO ${literal(space.path("a.parquet"))}`);
    await duck(`COPY (FROM ${values}) TO ${literal(space.path("b.jsonl.zst"))} (FORMAT json, COMPRESSION zstd)`);
    space.write("c.parquet.gz", gzipSync(readFileSync(space.path("a.parquet"))));
    const result = await space.run({
      raw: { uses: "read", languages: ["en", "de"], sources: ["a.parquet", "b.jsonl.zst", "c.parquet.gz"] },
    });
    expect(await textsOf(result)).toEqual([...PAIRS, ...PAIRS, ...PAIRS]);
  });
});

test.each([
  ["a.csv", "id,en,de,n\n,,,kg\n1,a,b,0.1\n2,c,d,0.2\nTotal,,,0.3\n", ["no_text", "total_row"], 2],
  ["a.csv", "en;de;n\na;b;1,5\nc;d;2\nTotal;;3,5\n", ["total_row"], 2],
  ["a.csv", "en,de,n\na,b,1\nc,d,2\nTotal,Summe,3\nTotal,,4\ne,,\n", [], 5],
  ["a.tsv", "My phrases\t\n\t\na\tb\n", ["title_row", "empty_row"], 1],
  ["a.tsv", "My phrases\nMarch\n\na\tb\nc\td\n", ["title_row", "title_row"], 2],
  ["a.tsv", "Untranslated\t\na\tb\n", [], 2],
])(
  "titles, units and totals are rejects, and what could be data is not (%#)",
  async (file, contents, reasons, kept) => {
    const result = await read({ [file]: contents });
    expect(await result.column("SELECT reason FROM raw_rejected ORDER BY line")).toEqual(reasons);
    expect(result.report("raw").kept).toBe(kept);
  },
);

test.each([
  ['{"q": "a", "tags": []}', ["a"]],
  ['{\n"q": "a", "choices": [{"n": 1}]}\n{\n"q": "b", "choices": [{"n": 2}]}', ["a", "b"]],
])("the JSON %j is no wrapper around records", async (contents, questions) => {
  expect(await (await read({ "a.json": contents }, undefined, [])).column("SELECT q FROM raw")).toEqual(questions);
});

describe("provenance", () => {
  test("sources merge in order, with their ids, licences and directions", async () => {
    const files = {
      "one.csv": "ID,en,de,License\n007,a,b,MIT\n007,c,d,\n007~2,e,f,\n",
      "two.tsv": "ja\tyes\nja\tyes\n",
      "three.tmx": tmx([unit(["no", "nein"])], "de"),
      "four.zip": zip({ README: "  License: CC0-1.0\n", "x.en": "g\n", "x.de": "h\n" }),
    };
    const sources = [
      { path: "one.csv", license: "CC-BY-4.0" },
      { path: "two.tsv", name: "back", languages: ["deu", "en"] },
      "three.tmx",
      "four.zip",
    ];
    const rows = await (await read(files, sources)).sql("FROM raw");
    expect(
      rows.map((row) => [row.position, row.dataset, row.upstream_id, row.license, row.source_lang, row.source_text]),
    ).toEqual([
      [0, "one", "007", "MIT", "en", "a"],
      [1, "one", "007", "CC-BY-4.0", "en", "c"],
      [2, "one", "007~2", "CC-BY-4.0", "en", "e"],
      [3, "back", null, "unknown", "de", "ja"],
      [4, "back", null, "unknown", "de", "ja"],
      [5, "three", null, "unknown", "de", "nein"],
      [6, "four", null, "CC0-1.0", "en", "g"],
    ]);
    expect(rows.slice(0, 3).map(({ id }) => id)).toEqual(["one:007", "one:007~~2", "one:007~2"]);
    expect(rows[3].id).toMatch(/^back:[\da-f]{16}$/);
    expect(rows[4].id).toBe(`${rows[3].id}~~2`);
    expect(rows.every((row) => row.root_id === row.id && row.parent_id === null)).toBe(true);
  });

  test("tags in the rows decide the direction, and other languages are rejects", async () => {
    const result = await read({
      "a.csv": "sourceLang,targetLang,sourceString,targetString\nde_DE,eng,ja,yes\nen,fr,yes,oui\n",
    });
    expect(await result.sql("SELECT source_lang, target_lang FROM raw")).toEqual([
      { source_lang: "de", target_lang: "en" },
    ]);
    expect(await result.column("SELECT reason FROM raw_rejected")).toEqual(["other_languages"]);
  });

  test("records with no text get lineage too", async () => {
    const result = await read(
      {
        "qa.jsonl": jsonLines([
          { q: "a", n: 1 },
          { q: "b", n: 2 },
        ]),
      },
      undefined,
      [],
    );
    expect(await result.sql("SELECT count(DISTINCT id) AS ids, list(q) AS q FROM raw")).toEqual([
      { ids: 2, q: ["a", "b"] },
    ]);
  });
});

describe("the user's own columns", () => {
  test("nothing in a CSV is retyped, and a name that is taken moves aside", async () => {
    const result = await read({ "a.csv": "text,zip,when,ok,dataset\nhello,007,2020-01-02,NA,mine\n" }, undefined, []);
    expect(await result.sql('SELECT zip, "when", ok, dataset, input_dataset FROM raw')).toEqual([
      { zip: "007", when: "2020-01-02", ok: "NA", dataset: "a", input_dataset: "mine" },
    ]);
  });

  test("JSON values keep their types, also when a key or a type first appears shards later", async () => {
    const filler = sentences(1, { words: 150 })[0];
    const early = Array.from(
      { length: 9000 },
      (_, n) => `{"text":"${filler}","n":${n},"code":"1","score":1.0,"meta":{"tags":["a"]}}\n`,
    );
    const late =
      '{"text":"x\\u0000y","n":9007199254740993,"code":1,"score":NaN,"meta":{"tags":[]},"late":true,"huge":123456789012345678901234567890}\n';
    const result = await read({ "a.jsonl": early.join("") + late }, undefined, []);
    expect(await result.sql("SELECT n, code, score, meta, late, huge FROM raw WHERE position IN (1, 9000)")).toEqual([
      { n: 1, code: '"1"', score: 1, meta: { tags: ["a"] }, late: null, huge: null },
      {
        n: 9007199254740993n,
        code: "1",
        score: null,
        meta: { tags: [] },
        late: true,
        huge: "123456789012345678901234567890",
      },
    ]);
    expect(
      await result.sql("SELECT typeof(code) AS code, typeof(score) AS score, text FROM raw WHERE position = 9000"),
    ).toEqual([{ code: "JSON", score: "DOUBLE", text: "x\0y" }]);
  });

  test("Parquet types pass through every step", async () => {
    const space = workspace();
    const columns =
      "1.25::DECIMAL(5,2) AS price, DATE '2020-01-02' AS day, 3::TINYINT AS small, 'x'::BLOB AS bytes, MAP {'k': [1]} AS nested";
    await duck(`COPY (SELECT 'a  b' AS text, ${columns}) TO ${literal(space.path("a.parquet"))}`);
    const result = await space.run({
      raw: { uses: "read", sources: ["a.parquet"] },
      clean: { uses: "normalize" },
      last: { uses: "dedup" },
    });
    const own = "SELECT price, day, small, bytes, nested FROM last";
    expect(await result.sql(own)).toEqual(await duck(`SELECT ${columns}`));
    expect(await result.column(`SELECT column_type FROM (DESCRIBE ${own})`)).toEqual([
      "DECIMAL(5,2)",
      "DATE",
      "TINYINT",
      "BLOB",
      "MAP(VARCHAR, INTEGER[])",
    ]);
  });
});

describe("bad input", () => {
  test("CR, U+2028 and quotes inside a line shift nothing", async () => {
    const lines = ["a\rb", "c\u2028d", '"e', "f\u0085g"];
    expect(await textsOf(await read({ "c.en": `${lines.join("\n")}\n`, "c.de": "1\n2\n3\n4\n" }, "c"))).toEqual(
      lines.map((line, n) => [line, `${n + 1}`]),
    );
    expect(await textsOf(await read({ "a.tsv": lines.map((line) => `${line}\tx\n`).join("") }))).toEqual(
      lines.map((line) => [line, "x"]),
    );
  });

  test.each([
    ["a.tsv", "a\tb\nc\nd\te\n", 2, "wrong_cell_count"],
    ["a.tsv", Buffer.from("a\tb\n\xff\tc\nd\te\n", "latin1"), 2, "invalid_encoding"],
    ["a.csv", 'en,de\na,b\n"c,x\nd,e\n', 3, "unclosed_quote"],
    ["a.jsonl", '{"en":"a","de":"b"}\n\n{"en":"secret\n{"en":"d","de":"e"}\n', 3, "invalid_json"],
    ["a.jsonl", '{"en":"a","de":"b"}\n{"en":"c"}\n{"en":"d","de":"e"}\n', 2, "missing_text"],
    ["a.jsonl", '{"en":"a","de":"b"}\n{"en":"\\ud800","de":"x"}\n{"en":"d","de":"e"}\n', 2, "invalid_encoding"],
    ["a.json", '[\n{"en":"a","de":"b"},\n7,\n{"en":"d","de":"e"}]', 3, "not_an_object"],
    ["a.tmx", tmx([unit(["a", "b"]), unit(["<b>", "x"]), unit(["d", "e"])]), 5, "invalid_xml"],
    ["a.tmx", tmx([unit(["a", "b"]), unit(["c", "x"]).replace("</tu>", ""), unit(["d", "e"])]), 5, "invalid_xml"],
  ])("a malformed row of %s is a reject, and the rest is read", async (file, contents, line, reason) => {
    const result = await read({ [file]: contents });
    expect(await textsOf(result)).toEqual([
      ["a", "b"],
      ["d", "e"],
    ]);
    expect(await result.sql("SELECT file, line, reason FROM raw_rejected")).toEqual([{ file, line, reason }]);
    expect(result.report("raw")).toMatchObject({ rows_in: 3, kept: 2, rejected: 1 });
  });

  test.each([
    [{ "c.en": "a\nb\nc\n", "c.de": "a\nb\n" }, "c", /c\.en has 3 lines, but c\.de has 2/],
    [{ "a.jsonl": 'x\ny\n{"en":"a","de":"b"}\n' }, undefined, /mostly malformed: 2 of 3 rows.*line 1/],
    [{ "a.tsv": Buffer.from(tsv, "utf16le") }, undefined, /encoding: utf-16le/],
    [{ "a.tsv": Buffer.from("f\xfcr\tx\n", "latin1") }, undefined, /name it with "encoding"/],
    [{ "a.tsv.gz": gzipSync(tsv).subarray(0, 40) }, undefined, /damaged or cut short/],
    [{ "a.tsv.zst": zstdCompressSync(tsv).subarray(0, 40) }, undefined, /damaged or cut short/],
    [{ "a.tsv.zst": Buffer.concat([zstdCompressSync(tsv), zstdCompressSync(tsv).subarray(1)]) }, undefined, /damaged/],
    [{ "a.tmx": tmx(PAIRS.map(unit)).slice(0, -30) }, undefined, /cut short/],
    [{ "a.json": '[{"en":"a","de":"b"},{"en"' }, undefined, /never closed/],
    [
      { "a.tmx": tmx([unit(["a", "b"]).replace("deu", "it")]) },
      undefined,
      /gave no rows.*EN-US, fr, it, not en and de/,
    ],
    [{ "a.csv": "foo,bar\na,b\n" }, undefined, /may be a header or data/],
    [{ "a.jsonl": '{"a":"x","b":"y"}' }, undefined, /Its columns are a, b\. Say so with columns/],
    [{ "a.jsonl": '{"source":"de","target":"en"}' }, undefined, /cannot tell which columns/],
    [{ "a.txt": "one\ntwo\n" }, undefined, /has one column.*For Moses files/],
    [{ "a.parquet": "nonsense" }, undefined, /not a readable Parquet file/],
    [{ "a.bin": "x" }, undefined, /cannot tell the format of a\.bin/],
    [{ "a.tsv": tsv }, { path: "a.tsv", sha256: "0".repeat(64) }, /sha256.*only used with https/s],
    [{}, { path: "https://127.0.0.1:9/a.tsv", split: "test" }, /split.*only used with hf/s],
    [{}, { path: {} }, /at least one path/],
    [{}, "nowhere.tsv", /there is no file at/],
  ])("a file that cannot be trusted stops the run (%#)", async (files, source, message) => {
    await expect(read(files, source)).rejects.toThrow(message);
  });

  test("an external entity is not fetched", async () => {
    const doctype = '<!DOCTYPE tmx [<!ENTITY e SYSTEM "secret.txt">]>';
    const units = [unit(["a", "b"]), unit(["x", "y"]).replace(">x<", ">&e;<"), unit(["d", "e"])];
    const result = await read({ "a.tmx": tmx(units).replace(/<!DOCTYPE.*>/, doctype), "secret.txt": "hidden" });
    expect(await textsOf(result)).toEqual([
      ["a", "b"],
      ["d", "e"],
    ]);
  });

  test("an empty source is a table of no rows", async () => {
    const result = await read({ "a.tmx": tmx([]) });
    expect(result.report("raw")).toMatchObject({ kept: 0, notes: ['The source "a" is empty.'] });
  });
});
