import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { constants, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { pdfOf } from "../../test/pdf.ts";
import { CLI, workspace, zip } from "../../test/support.ts";
import { pdfItems } from "./documents/pdf-thread.ts";

/** Reads one file that must stop the run, in a small heap and a short time. */
function readCapped(name, contents) {
  const steps = { raw: { uses: "read", sources: [name] } };
  const space = workspace({ [`project/${name}`]: contents, "project/corpusmith.yaml": JSON.stringify({ steps }) });
  const options = { cwd: space.path("project"), encoding: "utf8", timeout: 40_000 };
  const { status, stderr } = spawnSync(process.execPath, ["--max-old-space-size=400", CLI, "run"], options);
  expect(status).toBe(1);
  return { space, stderr };
}

const repeated = (text, megabytes) =>
  Buffer.concat(Array(megabytes).fill(gzipSync(text.repeat(1e6 / text.length), { level: 9 })));
const unit = (text) => `<tu><tuv xml:lang="en"><seg>${text}</seg></tuv><tuv xml:lang="de"><seg>b</seg></tuv></tu>`;

test.each([
  ["an endless row", "a", /limit of 64 million characters/],
  ["a file that unpacks without end", `${" ".repeat(99_999)}\n`, /over 500 times its size/],
])("%s stops the run with its limit", (_, text, message) => {
  expect(readCapped("a.jsonl.gz", repeated(text, 2000)).stderr).toMatch(message);
});

test.each([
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
])("%s is a reject with its limit", async (_, name, contents, message) => {
  const languages = name.endsWith("tmx") ? ["en", "de"] : [];
  const { column } = await workspace({ [name]: contents() }).run({ raw: { uses: "read", languages, sources: [name] } });
  expect(await column("SELECT detail FROM raw_rejected")).toEqual([expect.stringMatching(message)]);
});

test("a PDF of a few kilobytes that unpacks to gigabytes is a reject, and the next one is read", async () => {
  const megabyte = deflateRawSync(" ".repeat(1e6), { finishFlush: constants.Z_FULL_FLUSH });
  const spaces = Buffer.concat([Buffer.of(0x78, 0x9c), ...Array(4000).fill(megabyte), deflateRawSync("")]);
  const filters = "/FlateDecode /FlateDecode";
  const space = workspace({
    "docs/a.pdf": pdfOf(deflateSync(spaces), { filters }),
    "docs/b.pdf": pdfOf(deflateSync(deflateSync("BT /F 10 Tf 50 700 Td (Sound.) Tj ET")), { filters }),
  });
  const before = process.resourceUsage().maxRSS;
  const { sql } = await space.run({ raw: { uses: "read", sources: ["docs"] } });
  expect(process.resourceUsage().maxRSS - before).toBeLessThan(1e6);
  expect(await sql("SELECT text FROM raw")).toEqual([{ text: "Sound." }]);
  expect(await sql("SELECT detail FROM raw_rejected")).toEqual([{ detail: expect.stringMatching(/limit of 256 MB/) }]);
});

test("a PDF whose forms draw each other without end is stopped, and the next one is read", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  const refused = expect(pdfItems(pdfOf("/X Do", { depth: 15 }), 1e9)).rejects.toThrow("limit of 30 seconds");
  await sleep(1500);
  vi.advanceTimersByTime(30_000);
  await refused;
  expect((await pdfItems(pdfOf("/X Do", { depth: 1 }), 1e9)).flat().map(({ str }) => str)).toContain("a");
});

test("an archive's member cannot leave it", () => {
  const { stderr, space } = readCapped("a.zip", zip({ "../escaped.jsonl": '{"text":"a"}' }));
  expect(stderr).toContain("invalid relative path");
  expect(existsSync(space.path("escaped.jsonl"))).toBe(false);
});
