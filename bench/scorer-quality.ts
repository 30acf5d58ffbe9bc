/** The recipe fluency-scorer on real prose. The final sets run only if "final" follows DATA, and go on from the run before. */
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { recipeIn } from "./recipe-support.ts";
import { dataPath, printTable, WORK } from "./support.ts";

const DEV = ["jfleg/dev", "cohesentia/TrainData.json"];
const FINAL = ["jfleg/test", "cohesentia/TestData.json", "summeval", "herbold/*.csv", "blimp", "ellipse/test.csv"];
const inRatings = (paths: string[]): string[] => paths.map((path) => dataPath("ratings", path));
const isFinal = process.argv[3] === "final";

const folder = join(WORK, "scorer-quality");
mkdirSync(folder, { recursive: true });
for (const name of ["corpusmith.yaml", "config_production.yaml", "data"])
  if (existsSync(join(folder, name))) rmSync(join(folder, name), { recursive: true });
const corpusmith = recipeIn(folder, "fluency-scorer", (steps) => {
  steps.raw!.sources = [{ name: "prose", path: dataPath("prose/originals.jsonl") }];
  steps.checked!.sets = inRatings(DEV);
  if (isFinal) steps.final = { uses: "evaluate", model: "checked", sets: inRatings(FINAL) };
  return steps;
});
corpusmith("run");
console.log(corpusmith("status"));
const figures = corpusmith(
  "sql",
  "--json",
  `SELECT dataset, aspect, metric, level, round(value, 3), round(low, 3), round(high, 3), round(length_baseline, 3), n
   FROM ${isFinal ? "final" : "checked"} WHERE metric IN ('accuracy', 'spearman')`,
);
printTable("", [
  ["set", "aspect", "metric", "level", "value", "low", "high", "length", "n"],
  ...JSON.parse(figures).map(Object.values),
]);
