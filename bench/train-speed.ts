/** One epoch of pairwise training beside the Hugging Face Trainer: the same pairs, model, batch size and cores. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { readProgress } from "../src/nn/training/training-folder.ts";
import {
  corpusmithCommand,
  DEVICE,
  dataPath,
  execute,
  freshFolder,
  printTable,
  runSteps,
  writeJsonLines,
} from "./support.ts";
import { lastLine, peerCommand, ROWS, type StepReport } from "./train-support.ts";

const [copies = 4, count = 64, batch_size = 8] = process.argv.slice(3).map(Number);
const { MODEL = "distilbert/distilbert-base-uncased", PRECISION = "fp32" } = process.env;
const job = { model: MODEL, batch_size, max_tokens: 512, device: DEVICE, precision: PRECISION };

const pairs = runSteps(freshFolder("train-pairs"), {
  raw: { uses: "read", sources: [dataPath("prose/originals.jsonl")] },
  some: { uses: "sql", query: "FROM raw WHERE position % 10 = 0" },
  passages: { uses: "chunk", characters: 1000 },
  clumsy: { uses: "perturb", copies },
})(
  `SELECT passages.text, passages.text AS chosen, clumsy.text AS rejected FROM clumsy JOIN passages ON passages.id = clumsy.base_id
   QUALIFY count(*) OVER (PARTITION BY base_id) = ${copies} ORDER BY md5(base_id), clumsy.id LIMIT ${count}`,
);

function measure(
  command: (folder: string) => string[],
  updateSeconds: (output: string, folder: string) => number,
): Record<"updates" | "whole" | "memory", number> {
  const folder = freshFolder("train-speed");
  writeJsonLines(join(folder, "rows.jsonl"), pairs);
  const output = execute(["/usr/bin/time", "-f", "%e %M", "-o", "usage.txt", ...command(folder)], folder);
  const [whole, kilobytes] = readFileSync(join(folder, "usage.txt"), "utf8").split(" ").map(Number);
  return { updates: updateSeconds(output, folder), whole: whole!, memory: kilobytes! * 1024e-9 };
}

const ours = measure(
  (folder) => [...corpusmithCommand(folder, { rows: ROWS, scorer: { uses: "train", ...job, epochs: 1 } }), "--json"],
  (output, folder) => {
    const { findings } = (JSON.parse(output) as StepReport[]).at(-1)!;
    return readProgress(join(folder, "outputs/corpusmith", findings.folder!))!.updates.at(-1)!.seconds;
  },
);
const [usual, grouped] = [false, true].map((isGrouped) =>
  measure(
    (folder) => peerCommand(folder, "trainer", { ...job, grouped: isGrouped }),
    (output) => lastLine<{ seconds: number }>(output).seconds,
  ),
);
printTable(`${pairs.length} pairs, ${copies} for each original, on ${job.model}`, [
  ["", "updates s", "ratio", "whole process s", "ratio", "peak GB"],
  ...Object.entries({ corpusmith: ours, Trainer: usual!, "Trainer, grouped by length": grouped! }).map(
    ([name, own]) => [
      name,
      ...(["updates", "whole"] as const).flatMap((key) => [
        own[key].toFixed(1),
        `${(own[key] / ours[key]).toFixed(2)}x`,
      ]),
      own.memory.toFixed(2),
    ],
  ),
]);
