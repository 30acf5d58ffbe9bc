import { expect, test } from "vitest";
import { parse } from "yaml";
import { init } from "../src/index.ts";
import { mockProvider } from "./provider.ts";
import { workspace } from "./support.ts";

/** Runs a recipe's config as it is written, but with any model answered by `respond`. */
async function runRecipe(recipe, config, respond) {
  const space = workspace();
  init(recipe, space.dir);
  const { seed, steps } = parse(space.read(config));
  const model = (await mockProvider(respond)).model();
  for (const step of Object.values(steps)) if (step.model) step.model = model;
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
