import { expect, test } from "vitest";
import { workspace } from "../../test/support.ts";
import { loadPipeline } from "../index.ts";
import { readConfigFile } from "./config-file.ts";

test.each([
  ["\tb: { uses: dedup }", "Indent with spaces."],
  ["  raw: { uses: dedup }", "Rename or remove"],
  ["---\nseed: 1", 'Remove the "---"'],
  ["  b: dedup", "write this step as { uses: dedup }"],
  ["  b: { uses: own.py }", "is a .ts or .js file"],
  ["  b: { uses: dedup, from: b }", "Choose from: raw."],
  ["  b: { uses: split, dev: -1 }", "expected at least 0, found -1."],
  ["  b: { uses: read, sources: a.txt }", "Put it in [ ]."],
  ["  b:\n    uses: generate\n    template: {{ text }}", "Put it in quotes."],
  ["  b:\n    uses: generate\n    template: Say: this", "Put a value in quotes"],
])("the mistake %j says what to do", (lines, advice) => {
  const space = workspace({ "c.yaml": `steps:\n  raw: { uses: read, sources: [a.txt] }\n${lines}\n` });
  expect(() => loadPipeline(space.path("c.yaml"))).toThrow(advice);
});

test("digits that a number would lose stay text, and CRLF changes no text", () => {
  const space = workspace({
    "a.yaml": "[007, 0, 0.5, 70, 12345678901234567890, no]",
    "a.toml": 'prompt = """\r\none\r\ntwo"""\r\n',
  });
  expect(readConfigFile(space.path("a.yaml")).data).toEqual(["007", 0, 0.5, 70, "12345678901234567890", "no"]);
  expect(readConfigFile(space.path("a.toml")).data).toEqual({ prompt: "one\ntwo" });
});
