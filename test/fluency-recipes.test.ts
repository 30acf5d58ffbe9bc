import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { init } from "../src/index.ts";
import { mockProvider } from "./provider.ts";
import { CLI, workspace } from "./support.ts";
import { TINY_CONFIGS, writeTinyModel } from "./tiny-models.ts";
import { TRAINING_CASES } from "./training-cases.ts";

/** Runs a recipe's config as it is written, but with tiny models, and any language model answered by `respond`. */
async function runRecipe(recipe, config, respond) {
  const space = workspace();
  init(recipe, space.dir);
  const { seed, steps } = parse(space.read(config));
  const model = (await mockProvider(respond)).model();
  const tiny = { train: TRAINING_CASES.hinge[0], attribute: TINY_CONFIGS.llama };
  for (const step of Object.values(steps)) {
    if (step.model?.api) step.model = model;
    else if (tiny[step.uses]) step.model = writeTinyModel(space.path(step.uses), tiny[step.uses]);
    delete step.frozen_layers;
  }
  space.write("corpusmith.yaml", JSON.stringify({ seed, steps }));
  return { ...space, ...(await space.run(steps, { seed })) };
}

test.each([
  ["corpusmith.yaml", "release", 2],
  ["config_llm.yaml", "release-llm", 4],
])("fluency-data's %s makes a DatasetDict with each page in one split", async (config, folder, methods) => {
  const { sql, read } = await runRecipe("fluency-data", config, (prompt) =>
    prompt.split("\n").at(-1).replace(" ", " the a "),
  );
  expect(
    await sql("SELECT split, count(DISTINCT page) AS pages, count(*) AS pairs FROM pairs GROUP BY 1 ORDER BY 1"),
  ).toEqual([
    { split: "dev", pages: 1, pairs: 3 * methods },
    { split: "test", pages: 1, pairs: 3 * methods },
    { split: "train", pages: 8, pairs: 24 * methods },
  ]);
  expect(JSON.parse(read(`${folder}/dataset_dict.json`)).splits).toEqual(["train", "dev", "test"]);
});

test("source-corpus bounds lengths, filters labels, samples a tenth and keeps what passes", async () => {
  let asked = 0;
  const { report, readJsonLines } = await runRecipe("source-corpus", "corpusmith.yaml", () =>
    JSON.stringify({ reason: "So it seems.", score: asked++ === 0 ? 0 : 1 }),
  );
  expect(["sized", "labelled", "tenth", "checked"].map((step) => report(step).rejected_by_reason)).toEqual([
    { below_min: 1 },
    { condition: 2 },
    { over_budget: 27 },
    { low_score: 1 },
  ]);
  expect(readJsonLines("release/train.jsonl")).toHaveLength(2);
});

test("fluency-scorer gives a scorer that the command line takes by its step or its folder", async () => {
  const { dir, cli, write, sql } = await runRecipe("fluency-scorer", "corpusmith.yaml");
  expect(
    await sql("SELECT coalesce(layer, 0) AS layer, sign(max(grade)) AS sign FROM graded GROUP BY 1 ORDER BY 1"),
  ).toEqual([
    { layer: 0, sign: 0 },
    { layer: 1, sign: -1 },
    { layer: 3, sign: -1 },
  ]);
  write("texts.csv", "id;essay\n1;She walks.\n2;\n3;She walk.\n");
  const options = { cwd: dir, encoding: "utf8", input: "She walks.\n\nShe walk.\n" };
  const { stdout } = spawnSync(process.execPath, [CLI, "score", "checked"], options);
  expect(stdout).toMatch(/^-?\d\S+\n\n-?\d\S+\n$/);
  expect(cli("score", "release", "texts.csv", "--column", "essay").stdout).toBe(stdout);
});

test("full-loop releases rows that trace back to their pages", async () => {
  const { cli, report, readJsonLines, read } = await runRecipe("full-loop", "corpusmith.yaml", (prompt) => {
    const [first, second] = prompt.split("\n")[1].split(/(?<=\.) /);
    return JSON.stringify({
      items: [first, second].map((answer) => ({ question: "What does the text say?", answer })),
    });
  });
  expect(report("unseen").rejected_by_reason.contaminated).toBeGreaterThan(0);
  expect(report("release").kept).toBe(Math.round(0.75 * Math.round(0.8 * report("unseen").kept)));
  const [{ id }] = readJsonLines("release/train.lineage");
  expect(cli("trace", id).stdout).toMatch(
    /source +\w+\.md.*chunk_start.*prompt.*reply.*score_fluency.*score_target.*release .* kept/s,
  );
  expect(read("release/README.md")).toContain("MIT");
});
