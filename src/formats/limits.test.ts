import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { CLI, workspace, zip } from "../../test/support.ts";

/** Reads one file, in a small heap and a short time. */
function readCapped(name, contents, languages = []) {
  const steps = { raw: { uses: "read", languages, sources: [name] } };
  const space = workspace({ [`project/${name}`]: contents, "project/corpusmith.yaml": JSON.stringify({ steps }) });
  const options = { cwd: space.path("project"), encoding: "utf8", timeout: 40_000 };
  const corpusmith = (...args) => spawnSync(process.execPath, ["--max-old-space-size=400", CLI, ...args], options);
  const { status, stderr } = corpusmith("run");
  return { space, status, said: stderr + (status ? "" : corpusmith("sql", "SELECT detail FROM raw_rejected").stdout) };
}

const repeated = (text, megabytes) =>
  Buffer.concat(Array(megabytes).fill(gzipSync(text.repeat(1e6 / text.length), { level: 9 })));
const unit = (text) => `<tu><tuv xml:lang="en"><seg>${text}</seg></tuv><tuv xml:lang="de"><seg>b</seg></tuv></tu>`;

test.each([
  ["an endless row", "a.jsonl.gz", () => repeated("a", 2000), /limit of 64 million characters/],
  [
    "a file that unpacks without end",
    "a.jsonl.gz",
    () => repeated(`${" ".repeat(99_999)}\n`, 2000),
    /over 500 times its size/,
  ],
  [
    "deep JSON",
    "a.jsonl",
    () => `{"text":"a"}\n{"text":"b"}\n{"text":"c","x":${"[".repeat(1e5)}${"]".repeat(1e5)}}`,
    /limit of 200 levels/,
  ],
  ["a deep page", "a.html", () => `${"<div>".repeat(5000)}Some text.`, /limit of 512 levels/],
  [
    "deep XML",
    "a.tmx",
    () => `<tmx>${unit("a")}${unit("c")}${unit(`${"<hi>".repeat(1e5)}a${"</hi>".repeat(1e5)}`)}</tmx>`,
    /limit of 200 levels/,
  ],
])("%s is refused with its limit", (_, name, contents, message) => {
  const { status, said } = readCapped(name, contents(), name.endsWith("tmx") ? ["en", "de"] : []);
  expect([0, 1]).toContain(status);
  expect(said).toMatch(message);
});

test("an archive's member cannot leave it", () => {
  const { status, said, space } = readCapped("a.zip", zip({ "../escaped.jsonl": '{"text":"a"}' }));
  expect([status, said]).toEqual([1, expect.stringContaining("invalid relative path")]);
  expect(existsSync(space.path("escaped.jsonl"))).toBe(false);
});
