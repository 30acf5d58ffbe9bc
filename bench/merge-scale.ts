/**
 * The job that gathers attribution scores: from the journal to the table, the rankings and the summaries.
 * No model could score millions of documents here, so the journal is filled with random scores first.
 */
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { buildPipeline } from "../src/engine/pipeline.ts";
import { runPipeline } from "../src/engine/run.ts";
import type { JournaledStep } from "../src/engine/step.ts";
import { registry } from "../src/steps/registry.ts";
import { writeTinyModel } from "../test/tiny-models.ts";
import {
  corpusmithCommand,
  dataPath,
  execute,
  freshFolder,
  linesOf,
  printTable,
  seededRandom,
  writeJsonLines,
} from "./support.ts";

const SETS = ["a", "b", "c", "d"];
const texts = linesOf(dataPath("prose/originals.jsonl")).map((line) =>
  (JSON.parse(line).text as string).slice(0, 200).toWellFormed(),
);
const steps = {
  queries: { uses: "read", sources: ["queries.jsonl"] },
  documents: { uses: "read", sources: ["documents.jsonl"] },
  influence: {
    uses: "attribute",
    model: "model",
    queries: Object.fromEntries(SETS.map((set) => [set, "queries"])),
    summarize_by: "topic",
  },
};

class Filled extends Error {}

async function fillJournal(folder: string): Promise<void> {
  const real = registry.get("attribute") as JournaledStep<unknown, unknown, unknown>;
  const random = seededRandom(1);
  const filling: typeof real = {
    ...real,
    start: async (context) => ({
      ...(await real.start(context)),
      async compute(backlog) {
        const result = (): object => ({
          length: 50,
          loss: random(),
          isTruncated: false,
          scores: SETS.map(() => random() - 0.5),
        });
        for await (const tasks of backlog.tasks())
          await Promise.all(tasks.map((task) => backlog.record(task, result())));
        throw new Filled();
      },
    }),
  };
  const pipeline = buildPipeline(
    { data: { steps }, locate: () => "" },
    new Map([...registry, ["attribute", filling]]),
    folder,
    "corpusmith",
  );
  await runPipeline(pipeline).catch((error: unknown) => error instanceof Filled || Promise.reject(error));
}

const rows: (string | number)[][] = [];
for (const count of (process.argv[3] ?? "570000,5700000").split(",").map(Number)) {
  const folder = freshFolder("merge");
  writeTinyModel(join(folder, "model"));
  writeJsonLines(join(folder, "queries.jsonl"), [{ text: "A query." }]);
  for (let start = 0; start < count; start += 10_000) {
    const ids = Array.from({ length: Math.min(10_000, count - start) }, (_, index) => start + index);
    appendFileSync(
      join(folder, "documents.jsonl"),
      ids
        .map((id) => `${JSON.stringify({ id, topic: `t${id % 24}`, text: `${id} ${texts[id % texts.length]}` })}\n`)
        .join(""),
    );
  }
  await fillJournal(folder);
  execute(["time", "-o", "time.txt", "-f", "%e %M", ...corpusmithCommand(folder, steps)], folder);
  const [seconds, kilobytes] = readFileSync(join(folder, "time.txt"), "utf8").trim().split(" ");
  rows.push([count, seconds!, Math.round((Number(kilobytes) * 1024) / 1e6)]);
}
printTable("gathering the scores of four query sets", [["documents", "seconds", "peak MB"], ...rows]);
