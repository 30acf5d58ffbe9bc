/** What the attribution benchmarks share: their texts, and Bergson's commands. */
import { join, resolve } from "node:path";
import { DATA_FOLDER, readScores } from "../src/formats/bergson-scores.ts";
import { readHfDataset } from "../src/formats/hf-dataset.ts";
import { dataPath, linesOf, modelPython, ON_GPU, seededRandom } from "./support.ts";

export const SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct";
export const PEERS_SCRIPT = resolve(import.meta.dirname, "attribution_peers.py");
/** The release whose results corpusmith reproduces. */
export const BERGSON = "0.26.1";
export const BERGSON_BATCH = ON_GPU ? 4096 : 1024;

export function bergsonPython(version: string): string {
  const packages = [`bergson==${version}`, "transformers==5.17.0", "torch==2.9.1", "torchaudio==2.9.1", "rank_bm25"];
  return modelPython(`bergson-${version}`, packages);
}

export function recordsOf<T = Record<string, string>>(...path: string[]): T[] {
  return linesOf(dataPath(...path)).map((line) => JSON.parse(line));
}

export function shuffled<T>(items: T[], seed: number): T[] {
  const random = seededRandom(seed);
  const keyed = items.map((item) => ({ item, key: random() }));
  return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
}

export function prose(count: number): { text: string }[] {
  return shuffled(recordsOf("prose/originals.jsonl"), 1)
    .slice(0, count)
    .map(({ text }) => ({ text: text! }));
}

/** Problems with their worked answers, without the calculator's notes. */
export function gsm8k(from: number, count: number): { prompt: string; completion: string }[] {
  return recordsOf("gsm8k/test.jsonl")
    .slice(from, from + count)
    .map(({ question, answer }) => ({ prompt: question!, completion: answer!.replace(/<<.*?>>/g, "") }));
}

export function asText({ prompt, completion }: { prompt: string; completion: string }): { text: string } {
  return { text: `${prompt}\n${completion}` };
}

/** Steps that score documents.jsonl against each <set>.jsonl. */
export function attributionSteps(sets: string[], settings: object): object {
  const read = (name: string): [string, object] => [name, { uses: "read", sources: [`${name}.jsonl`] }];
  const queries = Object.fromEntries(sets.map((set) => [set, set]));
  return {
    ...Object.fromEntries([...sets, "documents"].map(read)),
    scored: { uses: "attribute", queries, ...settings },
  };
}

/** A Bergson command with corpusmith's defaults spelled out. */
export function bergson(
  version: string,
  verb: string,
  run: string,
  model: string,
  dataset: string,
  ...more: string[]
): string[] {
  const precision = verb === "score" ? "--index_cfg.precision" : "--precision";
  const settings = `${precision} fp32 --projection_dim 16 --projection_scale jl --token_batch_size ${BERGSON_BATCH} --truncation --loss_reduction mean --unit_normalize`;
  return [
    bergsonPython(version),
    "-m",
    "bergson",
    verb,
    run,
    "--model",
    model,
    "--dataset",
    dataset,
    ...settings.split(" "),
    ...more,
  ];
}

export async function bergsonResults(folder: string): Promise<Record<"length" | "loss" | "score", number[]>> {
  const results = { length: [] as number[], loss: [] as number[], score: [] as number[] };
  for await (const score of readScores(folder)) results.score.push(score!);
  for await (const rows of readHfDataset(join(folder, DATA_FOLDER)))
    for (const name of ["length", "loss"] as const) results[name].push(...rows.map((row) => row[name] as number));
  return results;
}

export function largestGap(found: number[], expected: number[]): number {
  if (found.length !== expected.length) throw new Error(`${found.length} values, but ${expected.length} expected.`);
  return Math.max(...found.map((value, index) => Math.abs(value - expected[index]!)));
}

/** As a share of the largest expected value. */
export function relativeGap(found: number[], expected: number[]): string {
  return (largestGap(found, expected) / Math.max(...expected.map(Math.abs))).toExponential(1);
}
