/**
 * Twenty updates with each loss, beside PyTorch, and the trained folder as transformers loads it. With no model named,
 * it runs the tests' tiny ones, and remakes test/references/training.json.
 */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { TINY_TEXTS, writeTinyModel } from "../test/tiny-models.ts";
import { caseSettings, TRAINING_CASES, TRAINING_ROWS } from "../test/training-cases.ts";
import { execute, freshFolder, printTable, writeJsonLines } from "./support.ts";
import { column, lastLine, peerCommand, ROWS, reportsOf } from "./train-support.ts";

type Followed = Record<"losses" | "scores" | "loaded", number[]>;

const [named, only = ""] = process.argv.slice(2);
const gap = (a: number[], b: number[]): string =>
  Math.max(...a.map((value, index) => Math.abs(value - b[index]!))).toExponential(1);

const references: Record<string, Omit<Followed, "loaded">> = {};
const cases = Object.entries(TRAINING_CASES).filter(([name]) => new RegExp(only).test(name));
const table = cases.map(([name, [config]]) => {
  const folder = freshFolder("train-accuracy");
  const model = named ?? writeTinyModel(join(folder, "model"), config);
  writeJsonLines(join(folder, "rows.jsonl"), TRAINING_ROWS);
  writeFileSync(join(folder, "texts.txt"), TINY_TEXTS.join("\n"));
  const train = { ...caseSettings(name), ...(named && { learning_rate: 2e-5 }), from: "rows", model };
  const steps = {
    rows: ROWS,
    scorer: train,
    texts: { uses: "read", sources: [{ path: "texts.txt", format: "lines" }] },
    scored: { uses: "score", method: "scorer", model: "scorer" },
  };
  const within = (...path: string[]): string => join(folder, "outputs/corpusmith", ...path);
  const unmoved = reportsOf(folder, { rows: ROWS, scorer: { ...train, learning_rate: 0, max_updates: 1 } }).scorer!;
  const { settings, findings } = reportsOf(folder, steps).scorer!;
  const start = within(unmoved.findings.folder!, "resume-000001/model.safetensors");
  const job = {
    model,
    settings,
    start,
    trained: within(findings.model!),
    pooling: findings.pooling,
    texts: TINY_TEXTS,
  };
  const { losses, scores, loaded } = lastLine<Followed>(execute(peerCommand(folder, "follow", job), folder));
  references[name] = { losses, scores };
  const own = column(folder, "SELECT score_scored FROM scored");
  const about = [name, named ?? config.model_type, findings.pooling!, (settings as { tune: string }).tune];
  return [...about, gap(losses, column(folder, "SELECT loss FROM scorer")), gap(scores, own), gap(loaded, own)];
});
printTable("The largest difference from PyTorch", [
  ["loss", "model", "pooling", "tune", "20 losses", "scores after them", "the folder in transformers"],
  ...table,
]);
const rounded = (_: string, value: unknown): unknown => (typeof value === "number" ? Number(value.toFixed(6)) : value);
if (!named) writeFileSync("test/references/training.json", JSON.stringify(references, rounded));
