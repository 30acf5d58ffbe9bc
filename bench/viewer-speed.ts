/** How soon each view answers on a million rows, from a viewer that has just started. After DATA, "again" keeps the last project. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CLI, dataPath, freshFolder, linesOf, printTable, runSteps, seededRandom, WORK } from "./support.ts";

const ROWS = 1_000_000;
const isAgain = process.argv[3] === "again";
const folder = isAgain ? join(WORK, "viewer-speed") : freshFolder("viewer-speed");
const random = seededRandom(1);
const sentences = linesOf(dataPath("prose/originals.jsonl")).flatMap(
  (line) => JSON.parse(line).text.match(/[A-Z][^.\n]{60,160}\./g) ?? [],
);
const pick = (): string => sentences[Math.floor(random() * sentences.length)].toWellFormed();
for (let written = 0; !isAgain && written < ROWS; written += 50_000) {
  const lines = Array.from({ length: 50_000 }, () =>
    JSON.stringify({ text: `${pick()} ${pick()}`, topic: `topic ${Math.floor(24 * random())}` }),
  );
  appendFileSync(join(folder, "documents.jsonl"), `${lines.join("\n")}\n`);
}
if (!isAgain) {
  // Random scores, in Bergson's layout.
  const dtype = { names: ["score_0", "written_0"], formats: ["float32", "bool"], offsets: [0, 4], itemsize: 8 };
  const cells = Buffer.alloc(8 * ROWS, 1);
  for (let row = 0; row < ROWS; row++) cells.writeFloatLE(random() - random(), 8 * row);
  writeFileSync(join(folder, "info.json"), JSON.stringify({ num_items: ROWS, dtype }));
  writeFileSync(join(folder, "scores.bin"), cells);
}
const query = runSteps(folder, {
  raw: { uses: "read", sources: ["documents.jsonl"] },
  influence: { uses: "attribute", bergson_scores: { math: "." }, summarize_by: "topic" },
  best: { uses: "select", by: "score_math", fraction: 0.5 },
  clumsy: { uses: "perturb", from: "raw", operations: ["repetition", "deletion", "shuffle"] },
});
const [{ id }] = query<{ id: string }>("SELECT id FROM clumsy LIMIT 1 OFFSET 900000") as [{ id: string }];

const VIEWS: [string, string, object][] = [
  ["pipeline", "outline", {}],
  ["rows", "page", { step: "influence" }],
  ["the last rows", "page", { step: "influence", offset: ROWS - 20 }],
  [
    "rejects, by reason",
    "page",
    { step: "best", rejected: true, filters: [{ column: "reason", is: "=", value: "over_budget" }] },
  ],
  ["search, a common word", "page", { step: "influence", search: "people" }],
  ["search, no match", "page", { step: "influence", search: "qzqz" }],
  ["top documents", "page", { step: "influence", sort: "score_math", descending: true }],
  ["their next page", "page", { step: "influence", sort: "score_math", descending: true, offset: 20 }],
  ["sorted by text", "page", { step: "influence", sort: "text" }],
  ["heat map", "heat", { step: "influence" }],
  ["score histogram", "histogram", { step: "influence", column: "score_math" }],
  ["threshold", "sides", { step: "influence", column: "score_math", threshold: 0.1 }],
  ["length histogram", "histogram", { step: "influence", column: "text" }],
  ["edits by operation", "operations", { step: "clumsy" }],
  ["one operation's diffs", "page", { step: "clumsy", filters: [{ column: "operations", is: "=", value: "shuffle" }] }],
  ["lineage", "lineage", { id }],
];

const viewer = spawn(process.execPath, [CLI, "view", "--port", "0"], { cwd: folder });
const url = `${(await once(viewer.stdout, "data"))[0]}`.trim();
await fetch(url);
const table = [["", "first answer", "slowest answer", "all rows covered"]];
for (const [title, name, request] of VIEWS) {
  const times: number[] = [];
  for (let share = 0; share < 1;) {
    const began = performance.now();
    const response = await fetch(`${url}api/${name}?q=${encodeURIComponent(JSON.stringify(request))}`);
    if (!response.ok) throw new Error(await response.text());
    share = ((await response.json()) as { share?: number }).share ?? 1;
    times.push((performance.now() - began) / 1000);
  }
  table.push([
    title,
    ...[times[0]!, Math.max(...times), times.reduce((a, b) => a + b)].map((time) => `${time.toFixed(2)} s`),
  ]);
}
viewer.kill();
printTable(`${ROWS} rows`, table);
