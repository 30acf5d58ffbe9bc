/** Time and peak memory of the whole pair pipeline as the corpus grows. Needs GNU time. */
import { closeSync, openSync, readFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { startSlurm } from "../test/slurm-cluster.ts";
import { measureOnSlurm } from "./cluster-support.ts";
import { corpusmithCommand, dataPath, execute, freshFolder, printTable, seededRandom } from "./support.ts";

const sides = ["de", "en"].map((side) =>
  gunzipSync(readFileSync(dataPath(`parallel/bible-de-en/bible-uedin-v1.de-en.${side}.gz`)))
    .toString()
    .trimEnd()
    .split("\n"),
);

/** Each pair joins halves of two random verses, so most are distinct. One in ten repeats a recent one. */
function writeCorpus(folder: string, pairs: number): void {
  for (const [side, name] of ["corpus.de", "corpus.en"].entries()) {
    const random = seededRandom(1);
    const verse = (): string[] => sides[side]![Math.floor(random() * sides[0]!.length)]!.split(" ");
    const file = openSync(join(folder, name), "w");
    for (let written = 0; written < pairs; written += 100_000) {
      const lines: string[] = [];
      while (lines.length < Math.min(100_000, pairs - written)) {
        const [first, second] = [verse(), verse()];
        const joined = [...first.slice(0, first.length / 2), ...second.slice(second.length / 2)].join(" ");
        lines.push((random() < 0.1 && lines[Math.floor(random() * lines.length)]) || joined);
      }
      writeSync(file, `${lines.join("\n")}\n`);
    }
    closeSync(file);
  }
}

const STEPS = {
  raw: { uses: "read", languages: ["de", "en"], sources: ["corpus"] },
  merged: { uses: "dedup" },
  cleaned: { uses: "normalize" },
  lid: { uses: "language" },
  filtered: { uses: "filter" },
  aligned: { uses: "align" },
  grouped: { uses: "near-dedup" },
  final: { uses: "split" },
  release: { uses: "export", directions: ["de-en"] },
};

function onThisMachine(folder: string): (string | number)[] {
  const command = corpusmithCommand(folder, STEPS);
  const timed = (): string[] => {
    execute(["time", "-o", "time.txt", "-f", "%e %M", ...command], folder);
    return readFileSync(join(folder, "time.txt"), "utf8").trim().split(" ");
  };
  const [seconds, kilobytes] = timed();
  return [seconds!, Math.round((Number(kilobytes) * 1024) / 1e6), timed()[0]!];
}

const cluster = process.argv[4] === "slurm" && (await startSlurm());
const rows = (process.argv[3] ?? "500000,5000000").split(",").map((pairs) => {
  const folder = freshFolder("scale");
  writeCorpus(folder, Number(pairs));
  return [pairs, ...(cluster ? Object.values(measureOnSlurm(folder, STEPS)) : onThisMachine(folder))];
});
if (cluster) await cluster.stop();
printTable("read, dedup, normalize, language, filter, align, near-dedup, split, export", [
  [
    "pairs",
    "seconds",
    ...(cluster ? ["seconds in tasks", "peak MB of a task"] : ["peak MB", "seconds with nothing to do"]),
  ],
  ...rows,
]);
