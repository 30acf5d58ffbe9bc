/** Whether GSM8K queries find maths documents that are planted among prose. */
import { join } from "node:path";
import { sum } from "../src/util/collections.ts";
import {
  asText,
  attributionSteps,
  BERGSON,
  bergsonPython,
  gsm8k,
  PEERS_SCRIPT,
  prose,
  recordsOf,
  SMOL,
  shuffled,
} from "./attribution-support.ts";
import { execute, freshFolder, printTable, runSteps, writeJsonLines } from "./support.ts";

const [PROSE, PLANTED, QUERIES] = [200, 10, 16];
/** Every method sees the same start of each document, and length does not give the planted ones away. */
const WORDS = 60;
const CUTOFFS = [5, 10, 20];

// No planted document is about a query's problem. Half are a model's solutions alone, with no question.
const solutions = recordsOf<Record<string, { solution: string }>>("gsm8k/example_model_solutions.first300.jsonl")
  .slice(200, 200 + PLANTED)
  .map((row) => ({ text: row["175b_verification"]!.solution.replace(/<<.*?>>/g, "") }));
const labelled = [
  ...prose(PROSE).map(({ text }) => ({ text, isPlanted: false })),
  ...[...gsm8k(100, PLANTED).map(asText), ...solutions].map(({ text }) => ({ text, isPlanted: true })),
];
const documents = shuffled(labelled, 2).map((row) => ({ ...row, text: row.text.split(" ").slice(0, WORDS).join(" ") }));

const folder = freshFolder("attribution-quality");
writeJsonLines(join(folder, "documents.jsonl"), documents);
writeJsonLines(join(folder, "plain.jsonl"), gsm8k(0, QUERIES).map(asText));
writeJsonLines(join(folder, "chat.jsonl"), gsm8k(0, QUERIES));

function precisions(scores: number[]): string[] {
  const ranked = [...scores.keys()].sort((a, b) => scores[b]! - scores[a]!);
  return CUTOFFS.map((k) => (ranked.slice(0, k).filter((row) => documents[row]!.isPlanted).length / k).toFixed(3));
}

const table = [["", ...CUTOFFS.map((k) => `at ${k}`)]];
for (const method of ["cosine", "trackstar"]) {
  const steps = attributionSteps(["plain", "chat"], { model: SMOL, method, index: true });
  const rows = runSteps(folder, steps)("SELECT score_plain, score_chat FROM scored");
  for (const set of ["plain", "chat"])
    table.push([`${method}, ${set} queries`, ...precisions(rows.map((row) => row[`score_${set}`]!))]);
}
const bm25 = execute([bergsonPython(BERGSON), PEERS_SCRIPT, "bm25", "documents.jsonl", "plain.jsonl"], folder);
const byQuery = JSON.parse(bm25) as number[][];
table.push(["BM25", ...precisions(documents.map((_, row) => sum(byQuery.map((scores) => scores[row]!))))]);
printTable(`Precision: ${2 * PLANTED} planted among ${PROSE}`, table);
