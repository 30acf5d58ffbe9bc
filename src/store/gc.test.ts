import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { documents, jsonLines, workspace } from "../../test/support.ts";
import { TINY_CORPUS, writeTinyModel } from "../../test/tiny-models.ts";
import { TRAINING_ROWS } from "../../test/training-cases.ts";
import { definePipeline, gc } from "../index.ts";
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

test("gc keeps the model and the index of the current runs, and only those", async () => {
  const space = workspace({ "rows.jsonl": jsonLines(TRAINING_ROWS), "texts.jsonl": jsonLines(TINY_CORPUS.plain) });
  writeTinyModel(space.path("model"));
  const steps = (size) => ({
    rows: { uses: "read", sources: ["rows.jsonl"] },
    scorer: { uses: "train", model: "model", max_updates: 1, batch_size: size },
    texts: { uses: "read", sources: ["texts.jsonl"] },
    scored: { uses: "attribute", model: "model", queries: { own: "texts" }, projection_dim: size },
  });
  const kept = () => ["models", "index"].flatMap((folder) => readdirSync(space.path(`outputs/corpusmith/${folder}`)));
  await space.run(steps(2));
  const old = kept();
  const { pipeline } = await space.run(steps(4));
  const both = kept();
  await gc(definePipeline({ steps: steps(8) }, { baseDir: space.dir }));
  expect(kept()).toEqual(both);
  await gc(pipeline);
  expect(kept()).toEqual(both.filter((name) => !old.includes(name)));
  expect(kept()).toHaveLength(2);
  expect((await space.run(steps(4))).ran).toEqual([]);
});
