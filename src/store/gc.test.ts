import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { documents, jsonLines, workspace } from "../../test/support.ts";
import { collectGarbage } from "./gc.ts";
import { Project } from "./project.ts";

test("models and indexes go once no run names them, and no unfinished step can need them", async () => {
  const [used, old] = ["a", "b"].map((digit) => digit.repeat(16));
  const folders = [`models/one-${used}`, `models/one-${old}`, `models/one-two-${old}`, `index/${old}`, "models/mine"];
  const space = workspace({
    "data.jsonl": jsonLines(documents(["A text."])),
    ...Object.fromEntries(folders.map((folder) => [`outputs/corpusmith/${folder}/file`, "bytes"])),
  });
  const { pipeline } = await space.run({
    raw: { uses: "read", sources: ["data.jsonl"] },
    user: { uses: "sql", query: `SELECT *, 'models/one-${used}' AS model FROM raw` },
  });
  const project = new Project(pipeline.workDir);
  const removed = (unfinished, dryRun = true) =>
    collectGarbage(project, [project.manifest.steps.user], { unfinished, dryRun }).removed;
  expect(removed([{ name: "one", settings: {} }])).toEqual([`models/one-two-${old}`]);
  expect(removed([{ name: "new", settings: { model: `work/models/one-two-${old}/x` } }])).toEqual([
    `models/one-${old}`,
  ]);
  expect(removed([], false)).toEqual(folders.slice(1, 4));
  expect(readdirSync(space.path("outputs/corpusmith/models"))).toEqual(["mine", `one-${used}`]);
});
