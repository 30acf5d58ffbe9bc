/**
 * Every step on a small and a large input, through the command line (the whole process) and the library (the call).
 * The texts are TICO-19's and GSM8K's, repeated with a number in each copy. Models are MiniLM and the tests' tiny Llama.
 */

import { execFile } from "node:child_process";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { writeTinyModel } from "../test/tiny-models.ts";
import { asText, gsm8k } from "./attribution-support.ts";
import { CLI, dataPath, freshFolder, printTable, runSteps, writeJsonLines } from "./support.ts";

const library = (await import(join(CLI, "../index.js"))) as typeof import("../src/index.ts");
const SIZES = { small: 1000, large: Number(process.argv[3] ?? 50_000) };
/** Steps that run a model take one row in so many. */
const COSTLY = 200;

const server = createServer((request, response) =>
  request.resume().on("end", () => {
    const message = { role: "assistant", content: '{"reason": "It reads well.", "score": 4}' };
    response.end(JSON.stringify({ choices: [{ message, finish_reason: "stop" }] }));
  }),
);
await once(server.listen(0, "127.0.0.1"), "listening");
const model = { api: "openai", name: "any", base_url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1` };
const encoder = "sentence-transformers/all-MiniLM-L6-v2";

const tico = runSteps(freshFolder("steps-speed"), {
  raw: { uses: "read", languages: ["en", "ar"], sources: [dataPath("parallel/tico19/all.en-ar.tmx.zip")] },
})<Record<string, string>>("SELECT source_text, target_text FROM raw");
const problems = gsm8k(300, 1000).map(asText);

function stepsFor(rows: number): Record<string, { uses: string } & Record<string, unknown>> {
  return {
    pairs: { uses: "read", languages: ["en", "ar"], sources: ["pairs.jsonl"] },
    ...Object.fromEntries(
      ["dedup", "normalize", "language", "filter", "align", "near-dedup", "split", "export"].map((uses) => [
        uses,
        { uses, from: "pairs" },
      ]),
    ),
    documents: { uses: "read", sources: ["documents.jsonl"] },
    few: { uses: "select", top: rows / COSTLY },
    sql: { uses: "sql", query: "SELECT *, length(text) AS size FROM documents" },
    map: { uses: "map", from: "documents", module: "size.ts" },
    chunk: { uses: "chunk", from: "documents", characters: 200 },
    decontaminate: { uses: "decontaminate", from: "documents", against: "few" },
    sample: { uses: "sample", from: "documents", variables: { level: ["easy", "hard"] } },
    generate: { uses: "generate", template: "{{ level }}: {{ text }}", model },
    validate: { uses: "validate", filters: ["reply != null"] },
    judge: { uses: "judge", from: "documents", rubric: "It is clear.", model },
    parts: { uses: "split", from: "documents" },
    perturb: { uses: "perturb" },
    compose: { uses: "compose", from: ["parts", "perturb"], pairs: "original_only" },
    score: { uses: "score", from: "few", method: "embedding", model: encoder, reference: { column: "dataset" } },
    attribute: { uses: "attribute", from: "few", model: "model", queries: { own: "few" } },
    rated: { uses: "sql", query: "SELECT *, position % 5 AS label, position % 5 AS rating FROM few" },
    train: { uses: "train", model: encoder, objective: "regression", epochs: 1, max_tokens: 32 },
    evaluate: { uses: "evaluate", model: "train", sets: [{ step: "rated" }] },
  };
}

async function seconds(work: () => Promise<unknown>): Promise<string> {
  const began = performance.now();
  await work();
  return ((performance.now() - began) / 1000).toFixed(2);
}

const table = new Map<string, string[]>();
for (const rows of Object.values(SIZES)) {
  const folder = freshFolder("steps-speed");
  const copies = (own: Record<string, string>[]): object[] =>
    Array.from({ length: rows }, (_, row) =>
      Object.fromEntries(
        Object.entries(own[row % own.length]!).map(([name, text]) => [name, `${Math.floor(row / own.length)} ${text}`]),
      ),
    );
  writeJsonLines(join(folder, "pairs.jsonl"), copies(tico));
  writeJsonLines(join(folder, "documents.jsonl"), copies(problems));
  writeFileSync(join(folder, "size.ts"), "export default (row) => ({ size: row.text.length });");
  writeTinyModel(join(folder, "model"));
  const steps = stepsFor(rows);
  writeFileSync(join(folder, "corpusmith.yaml"), JSON.stringify({ steps }));
  const pipeline = library.loadPipeline(join(folder, "corpusmith.yaml"));
  const ways = [
    (step: string) => promisify(execFile)(process.execPath, [CLI, "run", step], { cwd: folder }),
    (step: string) => library.run(pipeline, { step }),
  ];
  for (const way of ways) {
    for (const made of ["outputs", "release", "attribute"])
      rmSync(join(folder, made), { recursive: true, force: true });
    for (const [step, { uses }] of Object.entries(steps)) {
      const name = step === uses ? step : `${uses} (${step})`;
      table.set(name, [...(table.get(name) ?? []), await seconds(() => way(step))]);
    }
  }
}
server.close();
const help: string[] = [];
for (let round = 0; round < 5; round++)
  help.push(await seconds(() => promisify(execFile)(process.execPath, [CLI, "--help"])));
printTable(`Seconds. --help takes ${help.sort()[2]}`, [
  ["", ...Object.values(SIZES).flatMap((rows) => [`${rows}, command`, "library"])],
  ...[...table].map(([name, times]) => [name, ...times]),
]);
