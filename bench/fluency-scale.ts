/** Both traditional methods, a balanced split and compose, on a corpus of a given size. */
import { statSync } from "node:fs";
import { proseCorpus } from "./fluency-corpus.ts";
import { CLI, corpusmithCommand, execute, freshFolder, printTable } from "./support.ts";

const DOCUMENTS = Number(process.argv[3] ?? 84_554);
const PAIRS = process.argv[4] ?? "original_only";

const corpus = proseCorpus(DOCUMENTS);
const folder = freshFolder("fluency-scale");
const heldOut = Math.round((DOCUMENTS * 5000) / 84_554);
const command = corpusmithCommand(folder, {
  raw: { uses: "read", languages: ["en"], sources: [corpus] },
  single: { uses: "perturb", from: "raw", method: "trad_single" },
  sampled: { uses: "perturb", from: "raw", method: "trad_sampled" },
  parts: {
    uses: "split",
    from: "raw",
    dev: heldOut,
    test: heldOut,
    keep_together: "page",
    require: ["single", "sampled"],
    balance: ["length", "edits"],
  },
  pairs: { uses: "compose", from: ["parts", "single", "sampled"], pairs: PAIRS },
});
const began = performance.now();
const output = execute([...command, "--json"], folder);
const seconds = (performance.now() - began) / 1000;
const reports = JSON.parse(output) as { step: string; kept: number; seconds: number; findings: object }[];
printTable(`${DOCUMENTS} documents, ${Math.round(statSync(corpus).size / 1e6)} MB, ${PAIRS} pairs`, [
  ["", "rows", "seconds", ""],
  ...reports.map(({ step, kept, seconds, findings }) => [step, kept, seconds.toFixed(1), JSON.stringify(findings)]),
  ["whole process", "", seconds.toFixed(1), ""],
]);
console.log(execute([process.execPath, CLI, "verify"], folder));
