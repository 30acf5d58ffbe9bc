/** corpusmith beside datatrove: Gopher's quality and repetition rules, then MinHash deduplication, from JSONL to JSONL. */
import { readdirSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join, resolve } from "node:path";
import { bandingFor, MinHasher, Shingles } from "../src/text/minhash.ts";
import { quantile, sum } from "../src/util/collections.ts";
import {
  type Contender,
  corpusmithCommand,
  dataPath,
  execute,
  freshFolder,
  linesOf,
  peer,
  printTable,
  race,
  writeJsonLines,
} from "./support.ts";

const ROUNDS = 3;
const cores = availableParallelism();
const python = [
  join(peer("datatrove", ["datatrove[processing]==0.10.1", "spacy", "orjson", "rensa==0.5.0"]), "python"),
  resolve(import.meta.dirname, "web_peers.py"),
];

// One shard for each core, since datatrove shares work out by file.
const documents = linesOf(dataPath("prose/originals.jsonl")).map((line) => JSON.parse(line) as { text: string });
const shards = freshFolder("shards");
for (let shard = 0; shard < cores; shard++)
  writeJsonLines(
    join(shards, `${shard}.jsonl`),
    documents.filter((_, index) => index % cores === shard),
  );
const megabytes = sum(documents.map(({ text }) => Buffer.byteLength(text))) / 1e6;

function kept(folder: string): number {
  const files = readdirSync(join(folder, "release")).filter((name) => name.endsWith(".jsonl"));
  return sum(files.map((name) => readFileSync(join(folder, "release", name), "utf8").split("\n").length - 1));
}

const steps = {
  raw: { uses: "read", languages: ["en"], sources: [shards] },
  filtered: { uses: "filter", rule_sets: ["gopher"] },
  grouped: { uses: "near-dedup" },
  release: { uses: "export" },
};
const contenders: Contender[] = [
  { name: "corpusmith", prepare: (folder) => corpusmithCommand(folder, steps), kept },
  ...["default", "whitespace"].map((tokenizer) => ({
    name: `datatrove, ${tokenizer} tokenizer`,
    prepare: () => [...python, tokenizer, shards, String(cores)],
    kept,
  })),
];
const results = race(contenders, ROUNDS);
printTable(`${documents.length} documents, ${megabytes.toFixed(1)} MB, ${cores} cores, median of ${ROUNDS}`, [
  ["", "seconds", "kept", "time against ours"],
  ...results.map(({ name, seconds, kept }) => [
    name,
    seconds.toFixed(2),
    kept,
    `${(seconds / results[0]!.seconds).toFixed(1)}x`,
  ]),
]);

function secondsOf(work: () => void): number {
  const times = Array.from({ length: ROUNDS }, () => {
    const began = performance.now();
    work();
    return (performance.now() - began) / 1000;
  });
  return quantile(times, 0.5);
}

const banding = bandingFor(0.8);
const hashes = banding.bands * banding.rowsPerBand;
const [hasher, shingles] = [new MinHasher(banding, 0), new Shingles(3)];
const ours = secondsOf(() => {
  for (const { text } of documents) hasher.sign(shingles.of(text), []);
});
const rensa = Array.from({ length: ROUNDS }, () =>
  JSON.parse(execute(["env", "RAYON_NUM_THREADS=1", ...python, "rensa", shards, String(hashes)], shards)),
);
const median = (of: (times: { shingling: number; signing: number }) => number): number => quantile(rensa.map(of), 0.5);
printTable(`Signatures of ${hashes} hashes over word trigrams, one thread`, [
  ["", "MB/s"],
  ["corpusmith, from text", Math.round(megabytes / ours)],
  [
    "rensa, from text, shingled in Python",
    Math.round(megabytes / median(({ shingling, signing }) => shingling + signing)),
  ],
  ["rensa, from ready shingles", Math.round(megabytes / median(({ signing }) => signing))],
]);
