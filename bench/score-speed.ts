/** Each scoring method beside its Python reference, on perturbed real prose: whole processes, and the largest difference in scores. */
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import {
  CLI,
  corpusmithCommand,
  dataPath,
  execute,
  freshFolder,
  peer,
  printTable,
  runSteps,
  writeJsonLines,
} from "./support.ts";

const CASES: [method: string, model: string, rows: number][] = [
  ["perplexity", "HuggingFaceTB/SmolLM2-135M-Instruct", 100],
  ["embedding", "sentence-transformers/all-MiniLM-L6-v2", 600],
  ["bertscore", "FacebookAI/roberta-base", 80],
  ["classifier", "distilbert/distilbert-base-uncased-finetuned-sst-2-english", 240],
  ["chrf", "", 4000],
];
const [only, share = "1"] = process.argv.slice(3);
const python =
  process.env.PEER_PYTHON ?? join(peer("scorers", ["sentence-transformers", "bert-score", "sacrebleu"]), "python");

const candidates = runSteps(freshFolder("score-rows"), {
  raw: { uses: "read", sources: [dataPath("prose/originals.jsonl")] },
  clumsy: { uses: "perturb", copies: 2 },
})<{ text: string; original: string }>(
  "SELECT clumsy.text, raw.text AS original FROM clumsy JOIN raw ON raw.id = clumsy.base_id WHERE length(raw.text) < 2000 ORDER BY hash(raw.id), clumsy.id LIMIT 4000",
);

function seconds(command: string[], folder: string): number {
  const began = performance.now();
  execute(command, folder);
  return (performance.now() - began) / 1000;
}

const table = CASES.filter(([method]) => !only || new RegExp(only).test(method)).flatMap(([method, model, most]) => {
  const runs = [4, Math.ceil(most * Number(share))].map((count) => {
    const folder = freshFolder("score");
    writeJsonLines(join(folder, "rows.jsonl"), candidates.slice(0, count));
    const compared = !["perplexity", "classifier"].includes(method) && { reference: { column: "original" } };
    const scored = { uses: "score", method, ...(model && { model }), long_texts: "truncate", ...compared };
    const ours = seconds(corpusmithCommand(folder, { raw: { uses: "read", sources: ["rows.jsonl"] }, scored }), folder);
    const theirs = seconds([python, resolve("bench/score_peers.py"), method, model], folder);
    const expected = JSON.parse(readFileSync(join(folder, "scores.json"), "utf8")) as number[];
    const found = JSON.parse(
      execute([process.execPath, CLI, "sql", "--json", "SELECT score_scored AS score FROM scored"], folder),
    ) as { score: number }[];
    const gap = Math.max(...expected.map((score, index) => Math.abs(score - found[index]!.score)));
    return { count, ours, theirs, gap };
  });
  return runs.map(({ count, ours, theirs, gap }, index) => {
    const marginal = index > 0 ? `${((theirs - runs[0]!.theirs) / (ours - runs[0]!.ours)).toFixed(2)}x` : "";
    return [
      method,
      count,
      ours.toFixed(1),
      theirs.toFixed(1),
      `${(theirs / ours).toFixed(2)}x`,
      marginal,
      gap.toExponential(1),
    ];
  });
});
printTable("score, beside Python", [
  ["method", "rows", "corpusmith s", "Python s", "ratio", "without start-up", "largest difference"],
  ...table,
]);
