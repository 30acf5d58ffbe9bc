import { expect, test } from "vitest";
import { proseDocuments } from "../../../test/prose.ts";
import { jsonLines, workspace } from "../../../test/support.ts";
import { readHfDataset } from "../../formats/hf-dataset.ts";

const SPANS = { uses: "perturb", operations: ["repetition", "shuffle"] };

async function exported(format) {
  const rows = proseDocuments(20);
  const space = workspace({ "a.jsonl": jsonLines(rows.slice(0, 12)), "b.jsonl": jsonLines(rows.slice(12)) });
  const result = await space.run({
    raw: { uses: "read", sources: ["a.jsonl", "b.jsonl"] },
    parts: { uses: "split", dev: 3, test: 3 },
    once: SPANS,
    twice: { ...SPANS, method: "trad_sampled" },
    near: { uses: "score", method: "chrf", reference: "parent", name: "like" },
    pairs: { uses: "compose", from: ["parts", "once", "near"], pairs: "parent_child" },
    release: { uses: "export", format },
  });
  return { ...space, ...result };
}

test("a DatasetDict has each split's rows, and a card that points to them", async () => {
  const { read, path, sql } = await exported("dataset_dict");
  const { splits } = JSON.parse(read("release/dataset_dict.json"));
  expect(splits).toEqual(["train", "dev", "test"]);
  for (const split of splits) {
    const rows = [];
    for await (const batch of readHfDataset(path(`release/${split}`))) rows.push(...batch);
    expect(rows).toEqual(await sql(`FROM pairs WHERE split = '${split}'`));
    expect(read("release/README.md")).toContain(`path: ${split}/data-00000-of-00001.arrow`);
  }
});

test("a repository has a folder for each dataset, whose manifest lists every layer", async () => {
  const { read, readJsonLines, snapshot, sql } = await exported("repository");
  expect(Object.keys(snapshot("release/b"))).toEqual([
    "original.jsonl",
    "perturbation_assignments.jsonl",
    "perturbations/perturbation_manifest.json",
    "perturbations/trad_sampled/twice/2.jsonl",
    "perturbations/trad_single/once/1.jsonl",
    "scores/chrf/near.errors.jsonl",
    "scores/chrf/near.jsonl",
    "scores/chrf/near.metadata.json",
    "split_assignments.jsonl",
  ]);
  expect(readJsonLines("release/b/scores/chrf/near.jsonl")).toMatchObject(
    await sql("SELECT id, layer, parent_id AS reference_id, score_like AS score FROM near WHERE dataset = 'b'"),
  );
  expect(readJsonLines("release/b/original.jsonl")).toEqual(await sql("FROM raw WHERE dataset = 'b'"));
  expect(readJsonLines("release/a/split_assignments.jsonl")).toEqual(
    await sql("SELECT dataset, id AS base_id, root_id, split FROM parts WHERE dataset = 'a'"),
  );
  const [, second] = JSON.parse(read("release/b/perturbations/perturbation_manifest.json")).layers;
  expect(second).toMatchObject({ step: "twice", layer: 2, parent_layer: 1, parent_steps: ["once"], rows: 8 });
  expect(readJsonLines(`release/b/${second.path}`)).toEqual(await sql("FROM twice WHERE dataset = 'b'"));
});
