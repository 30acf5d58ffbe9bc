import { expect, test } from "vitest";
import { documents, runOn, sentences } from "../../../test/support.ts";
import { MASKS, maskPersonalData } from "../../text/personal-data.ts";

const LINES = sentences(12, { words: 9 });
const GOOD = `The cat and the dog. ${LINES.join(" ")}`;

async function judged(texts, rule_sets, languages = ["en"]) {
  const result = await runOn(documents(texts), languages, {
    good: { uses: "filter", rule_sets, repetition: false, min_words: 1 },
  });
  return result.sql("SELECT reason, text FROM (FROM good UNION ALL BY NAME FROM good_rejected) ORDER BY position");
}

test.each([
  ["gopher", GOOD, null],
  ["gopher", "The cat and the dog.", "gopher_word_count"],
  ["gopher", LINES.join(" "), "gopher_stop_words"],
  ["gopher", `the and ${"a b c d e f g ".repeat(9)}`, "gopher_word_length"],
  ["gopher", GOOD + " #tag".repeat(20), "gopher_hashes"],
  ["gopher", LINES.map((line) => `- the and ${line}`).join("\n"), "gopher_bullet_lines"],
  ["gopher", `${GOOD} ${Array.from({ length: 40 }, (_, n) => 100 + n).join(" ")}`, "gopher_alphabetic_words"],
  ["gopher_repetition", [...LINES, "a", "a", "a", "a", "a", "a", "a", "a"].join("\n"), "gopher_repeated_lines"],
  ["gopher_repetition", LINES.map((line) => `${line} international corporations`).join(" "), "gopher_top_2gram"],
  ["gopher_repetition", `${GOOD} ${LINES.slice(0, 4).join(" ")}`, "gopher_repeated_5grams"],
  ["c4", `${GOOD} Lorem ipsum dolor.`, "c4_lorem_ipsum"],
  ["c4", `${GOOD} Use {x} here.`, "c4_curly_bracket"],
  ["c4", LINES.slice(0, 4).join("\n"), "c4_sentences"],
  ["fineweb", GOOD, null],
  ["fineweb", LINES.join("\n").replaceAll(".", ""), "fineweb_line_punctuation"],
  ["fineweb", "Home.\nShop.\nCart.\nAbout us and all that we do here every day.", "fineweb_short_lines"],
  ["fineweb", [...LINES, LINES[0]].join("\n"), "fineweb_repeated_line_chars"],
])("%s (%#)", async (set, text, reason) => {
  expect((await judged([text], set))[0].reason).toBe(reason);
});

test("C4 removes the lines that are not sentences", async () => {
  const page = `Home | Shop\nThis site uses cookies, as you know.\n\n${LINES[0]}[1]\n\nRead more...\n${LINES.slice(1).join(" ")}`;
  expect(await judged([page], "c4")).toEqual([{ reason: null, text: `${LINES[0]}\n\n${LINES.slice(1).join(" ")}` }]);
});

test("no English rule is applied to another language", async () => {
  const random = (from, span, count) =>
    Array.from({ length: count }, (_, n) =>
      String.fromCodePoint(from + ((n * n * 7 + n * 13 + (n >> 3) ** 3) % span)),
    ).join("");
  const all = ["gopher", "c4", "fineweb"];
  expect((await judged([LINES.join(" ")], all, ["so"]))[0].reason).toBe(null);
  expect((await judged([random(0x4e00, 3001, 300).replace(/.{30}/g, "$&。")], all, []))[0].reason).toBe(null);
  expect(
    (await judged([random(0xe01, 43, 600).replace(/.{60}/g, "$& ")], ["gopher_quality", "c4", "fineweb"], ["th"]))[0]
      .reason,
  ).toBe(null);
});

test.each([
  ["Write to a.b+c@mail.example.org.", "Write to [EMAIL]."],
  ["邮箱是user@example.cn请联系", "邮箱是[EMAIL]请联系"],
  ["Call +252 61 234 5678, (555) 010-4477 or 555-010-4477.", "Call [PHONE], [PHONE] or [PHONE]."],
  ["Tel. 030 1234567 / 020 7946 0958", "Tel. [PHONE] / [PHONE]"],
  ["From 203.0.113.7 and 2001:db8::7:1.", "From [IP] and [IP]."],
  ...[
    "On 01.02.2020 at 10:30:15, 1990-2020, 1 250 000 000 people",
    "version 1.2.3.4, 999.1.1.1, ISBN 978-3-16-148410-0, a::b, @user, 0.123456789",
  ].map((text) => [text, text]),
])("masking %j", (text, masked) => {
  expect(maskPersonalData(text, MASKS)).toBe(masked);
});

test("normalize masks only when asked, and only what was asked", async () => {
  const text = "a@example.org 203.0.113.7";
  const result = await runOn(documents([text]), [], {
    plain: { uses: "normalize" },
    masked: { uses: "normalize", mask: ["ip"] },
  });
  expect(await result.column("SELECT text FROM plain UNION ALL SELECT text FROM masked")).toEqual([
    text,
    "a@example.org [IP]",
  ]);
});
