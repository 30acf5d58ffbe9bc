/** Each scoring method beside its Python reference, on perturbed real prose: whole processes, and the largest difference in scores. */
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { whyUnusable } from "../src/nn/runtime/device.ts";
import { spearman } from "../src/util/agreement.ts";
import {
  corpusmithCommand,
  DEVICE,
  dataPath,
  execute,
  freshFolder,
  modelPython,
  ON_GPU,
  printTable,
  runSteps,
  writeJsonLines,
} from "./support.ts";
import { column } from "./train-support.ts";

const CASES: [method: string, model: string, rows: number][] = [
  ["perplexity", "HuggingFaceTB/SmolLM2-135M-Instruct", 100],
  ["embedding", "sentence-transformers/all-MiniLM-L6-v2", 600],
  ["bertscore", "FacebookAI/roberta-base", 80],
  ["classifier", "distilbert/distilbert-base-uncased-finetuned-sst-2-english", 240],
  ["chrf", "", 4000],
];
const PRECISIONS = ON_GPU ? ["fp32", "bf16"] : (await whyUnusable("cpu", "int8")) ? ["fp32"] : ["fp32", "int8"];
const [only, share = "1"] = process.argv.slice(3);
const python = modelPython("scorers", ["sentence-transformers", "bert-score", "sacrebleu"]);

const candidates = runSteps(freshFolder("score-rows"), {
  raw: { uses: "read", sources: [dataPath("prose/originals.jsonl")] },
  clumsy: { uses: "perturb", copies: 2 },
})<{ text: string; original: string }>(
  "SELECT clumsy.text, raw.text AS original FROM clumsy JOIN raw ON raw.id = clumsy.base_id WHERE length(raw.text) < 2000 ORDER BY hash(raw.id), clumsy.id LIMIT 12000",
);

function seconds(command: string[], folder: string): number {
  const began = performance.now();
  execute(command, folder);
  return (performance.now() - began) / 1000;
}

interface Timed {
  seconds: number;
  scores: number[];
}

function measure(method: string, model: string, count: number): Record<"ours" | "theirs", Timed>[] {
  const inFolder = (command: (folder: string) => string[], read: (folder: string) => number[]): Timed => {
    const folder = freshFolder("score");
    writeJsonLines(join(folder, "rows.jsonl"), candidates.slice(0, count));
    return { seconds: seconds(command(folder), folder), scores: read(folder) };
  };
  const compared = !["perplexity", "classifier"].includes(method) && { reference: { column: "original" } };
  let theirs: Timed | undefined;
  return PRECISIONS.slice(0, model ? undefined : 1).map((precision) => {
    const choice = model ? { model, precision, device: DEVICE } : {};
    const scored = { uses: "score", method, ...choice, long_texts: "truncate", ...compared };
    const ours = inFolder(
      (folder) => corpusmithCommand(folder, { raw: { uses: "read", sources: ["rows.jsonl"] }, scored }),
      (folder) => column(folder, "SELECT score_scored FROM scored"),
    );
    // The references have no 8-bit mode.
    if (precision !== "int8")
      theirs = inFolder(
        () => [python, resolve("bench/score_peers.py"), method, model, DEVICE, precision],
        (folder) => JSON.parse(readFileSync(join(folder, "scores.json"), "utf8")),
      );
    return { ours, theirs: theirs! };
  });
}

const table = CASES.filter(([method]) => !only || new RegExp(only).test(method)).flatMap(([method, model, most]) => {
  const count = Math.min(candidates.length, Math.ceil(most * Number(share)));
  const [few, many] = [measure(method, model, 4), measure(method, model, count)];
  const times = (other: number, own: number): string => `${(other / own).toFixed(2)}x`;
  return many.map(({ ours: { seconds, scores }, theirs }, index) => [
    `${method} ${model && PRECISIONS[index]}`,
    count,
    seconds.toFixed(1),
    theirs.seconds.toFixed(1),
    times(theirs.seconds, seconds),
    times(theirs.seconds - few[index]!.theirs.seconds, seconds - few[index]!.ours.seconds),
    times(few[index]!.theirs.seconds, few[index]!.ours.seconds),
    Math.max(...scores.map((score, row) => Math.abs(score - many[0]!.theirs.scores[row]!))).toExponential(1),
    spearman(scores, many[0]!.ours.scores).toFixed(4),
  ]);
});
printTable("score, beside Python", [
  [
    "method",
    "rows",
    "corpusmith s",
    "Python s",
    "ratio",
    "without start-up",
    "on four rows",
    "largest difference",
    "Spearman with fp32",
  ],
  ...table,
]);
