import { spawnSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { CLI, jsonLines, workspace } from "../../test/support.ts";

test("a program that is typed on the command line can run a pipeline on several threads", () => {
  const texts = Array.from({ length: 600 }, (_, index) => ({ text: `${index} ${"word ".repeat(2000)}` }));
  const steps = { raw: { uses: "read", sources: ["data.jsonl"] }, tidy: { uses: "normalize" } };
  const space = workspace({ "data.jsonl": jsonLines(texts), "corpusmith.yaml": JSON.stringify({ steps }) });
  const program = `import { loadPipeline, run } from "${new URL("index.js", pathToFileURL(CLI))}";
    await run(await loadPipeline(), { threads: 2 });`;
  const { status, stderr } = spawnSync(process.execPath, ["--input-type=module", "-e", program], {
    cwd: space.dir,
    encoding: "utf8",
  });
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  expect(space.cli("sql", "SELECT count(*) FROM tidy").stdout).toContain("600");
});
