import * as fc from "fast-check";
import { expect, test } from "vitest";
import { textNormalizer } from "./normalize.ts";

const line = textNormalizer({ isDocument: false });
const document = textNormalizer({ isDocument: true });
const misread = (text) => new TextDecoder("windows-1252").decode(Buffer.from(text), { stream: true });

test.each([
  ["cafe\u0301", "café"],
  ["Tom &amp; Jerry &#233; &amp;quot;hi&amp;quot;", 'Tom & Jerry é "hi"'],
  ["\ufeff a\u00a0 b\t\u0007c\r\nd\u2028e\u200bf\u00adg ", "a b c d efg"],
  ['<p class="x">One<br>two <b>bold</b></p><\\/p><!-- note --><script>run()</script>', "One two bold"],
  ...["Grüße, “Käse” – 5 €", "Привет, мир", "中文句子", "Tiếng Việt", "smile 😀", "Łódź"].map((text) => [
    misread(text),
    text,
  ]),
  [misread(misread("déjà vu’s")), "déjà vu’s"],
])("repairs %j", (broken, repaired) => {
  expect(line(broken)).toBe(repaired);
});

test.each([
  "می\u200cخواهم کتاب\u200cها را بخوانم",
  "क्\u200dष और र्\u200cय",
  "全角，标点。\u3000ＡＢＣ①",
  "👨\u200d👩\u200d👧 ❤\ufe0f 1\ufe0f\u20e3 🏴\u{e0067}\u{e0062}\u{e007f}",
  "ภาษา\u200bไทย",
  "שלום\u200f (ABC)",
  "„Das ist groß“, sagte SÃO PAULO. “IRMÃ” PÅ” Âge",
  "if a < b and c > d: List<String> Box<A> <name> x@y.z?a=1&copy=2 R&D",
])("leaves %j alone", (text) => {
  expect(line(text)).toBe(text);
  expect(document(text)).toBe(text);
});

test("a document keeps its paragraphs, indentation and code", () => {
  const code = "Use `<b>` so:\n\n```html\n<p>a  &amp;  b</p>\n\n\n```\n\n- one\n  - two";
  expect(document(code)).toBe(code);
  expect(document(" First  line \r\nsecond.\r\n\r\n\r\n<p>Next.</p><p>Last.</p>\n")).toBe(
    "First line\nsecond.\n\nNext.\n\nLast.",
  );
});

test("no letter of plain text is ever lost", async () => {
  await fc.assert(
    fc.property(fc.string({ unit: "grapheme" }), (raw) => {
      const text = raw.replace(/[<&\u0080-\u00ff]/g, "");
      const letters = (value) => value.normalize("NFD").replace(/\P{L}/gu, "");
      expect(letters(line(text))).toBe(letters(text));
    }),
  );
});
