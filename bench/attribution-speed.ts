/**
 * `attribute` beside Bergson, as whole processes on the same documents and cores. It takes a quarter of an hour.
 * After DATA, name measurements to take only those; the table then uses the last run's for the others.
 * In the environment, BERGSON names another release, such as 2.5.1, and DOCUMENTS another size of corpus.
 */
import { join } from "node:path";
import { matmul } from "../src/nn/graph/ops.ts";
import { input, weight } from "../src/nn/graph/tensor.ts";
import { type DeviceChoice, openDevice } from "../src/nn/runtime/device.ts";
import { Session } from "../src/nn/runtime/session.ts";
import { sum } from "../src/util/collections.ts";
import { readJson, writeJson } from "../src/util/files.ts";
import {
  asText,
  attributionSteps,
  BERGSON,
  BERGSON_BATCH,
  bergson,
  bergsonPython,
  gsm8k,
  PEERS_SCRIPT,
  prose,
  SMOL,
} from "./attribution-support.ts";
import {
  CLI,
  corpusmithCommand,
  DEVICE,
  execute,
  freshFolder,
  percent,
  printTable,
  WORK,
  writeJsonLines,
} from "./support.ts";

const DOCUMENTS = Number(process.env.DOCUMENTS ?? 20);
const VERSION = process.env.BERGSON ?? BERGSON;
const SETS = ["set1", "set2", "set3", "set4"];
const QUERIES_PER_SET = 4;

interface Measured {
  seconds: number;
  bytes: number;
  /** Of the documents, in tokens. */
  lengths?: number[];
  flops?: number;
}

function python(folder: string, ...operands: string[]): string {
  return execute([bergsonPython(VERSION), PEERS_SCRIPT, ...operands], folder);
}

const CORPORA = {
  usual: prose(DOCUMENTS),
  /** Each is cut to 1,024 tokens. */
  long: [0, 10, 20, 30].map((from) => ({
    text: prose(from + 10)
      .slice(from)
      .map(({ text }) => text)
      .join("\n\n"),
  })),
  /** Leaves only start-up and the queries. */
  none: [{ text: "Hardly anything." }],
};

function layOut(corpus: keyof typeof CORPORA): string {
  const folder = freshFolder("attribution-speed");
  writeJsonLines(join(folder, "documents.jsonl"), CORPORA[corpus]);
  for (const [index, set] of SETS.entries())
    writeJsonLines(join(folder, `${set}.jsonl`), gsm8k(index * QUERIES_PER_SET, QUERIES_PER_SET).map(asText));
  writeJsonLines(join(folder, "all.jsonl"), gsm8k(0, SETS.length * QUERIES_PER_SET).map(asText));
  return folder;
}

function ours(sets: string[], corpus: keyof typeof CORPORA = "usual"): Measured {
  const folder = layOut(corpus);
  const command = corpusmithCommand(folder, attributionSteps(sets, { model: SMOL, device: DEVICE }));
  const measured = JSON.parse(python(folder, "measure", ...command));
  const rows = JSON.parse(execute([process.execPath, CLI, "sql", "--json", "SELECT length FROM scored"], folder));
  return { ...measured, lengths: rows.map(({ length }: { length: number }) => length) };
}

/** "all" is every set's queries, each with a column of scores. Any other set is reduced to its mean first. */
function theirs(set: string, corpus: keyof typeof CORPORA = "usual"): Measured {
  const folder = layOut(corpus);
  const parts: Measured[] = [
    bergson(VERSION, "build", "queries", SMOL, `${set}.jsonl`, ...(set === "all" ? [] : ["--aggregation", "mean"])),
    bergson(VERSION, "score", "scores", SMOL, "documents.jsonl", "--query_path", "queries"),
  ].map((command) => JSON.parse(python(folder, "measure", ...command)));
  return { seconds: sum(parts.map(({ seconds }) => seconds)), bytes: Math.max(...parts.map(({ bytes }) => bytes)) };
}

/** The best rate of one large fp32 product. */
async function productRate(): Promise<Measured> {
  const size = 2048;
  const values = Float32Array.from({ length: size * size }, (_, index) => Math.sin(index));
  const x = input("x", [size, size]);
  const matrix = weight(x, () => values);
  const chain = [1, 2, 3, 4].reduce((product) => matmul(product, matrix, { scale: 1 / size }), x);
  const session = await Session.open({ chain }, await openDevice(DEVICE as DeviceChoice));
  let seconds = Infinity;
  for (let round = 0; round < 10; round++) {
    const began = performance.now();
    await session.run([[x, values]]);
    seconds = Math.min(seconds, (performance.now() - began) / 1000);
  }
  await session.close();
  return { seconds, bytes: 0, flops: 8 * size ** 3 };
}

/** The least that SmolLM2-135M's matrix products come to, forward and back: layers, head, projection and attention. */
function leastFlops(lengths: number[]): number {
  return sum(lengths.map((length) => (length - 1) * (425e6 + 113e6 + 10e6 + 0.104e6 * length)));
}

const MEASUREMENTS: Record<string, () => Measured | Promise<Measured>> = {
  rate: productRate,
  "ours-one": () => ours(SETS.slice(0, 1)),
  ...Object.fromEntries(SETS.map((set) => [`bergson-${set}`, () => theirs(set)])),
  "ours-four": () => ours(SETS),
  "bergson-all": () => theirs("all"),
  "ours-none": () => ours(SETS.slice(0, 1), "none"),
  "bergson-none": () => theirs(SETS[0]!, "none"),
  "ours-long": () => ours(SETS.slice(0, 1), "long"),
  "bergson-long": () => theirs(SETS[0]!, "long"),
};

const saved = join(WORK, `attribution-speed-${VERSION}-${DOCUMENTS}.json`);
const named = process.argv.slice(3);
const found = (named.length > 0 && readJson<Record<string, Measured>>(saved)) || {};
for (const name of named.length > 0 ? named : Object.keys(MEASUREMENTS)) {
  found[name] = await MEASUREMENTS[name]!();
  console.error(`${name}: ${found[name].seconds.toFixed(1)} s, ${(found[name].bytes / 1e9).toFixed(2)} GB`);
  writeJson(saved, found);
}

if (Object.keys(MEASUREMENTS).every((name) => found[name])) {
  const row = (title: string, own: string, ...others: string[]): string[] => {
    const seconds = [found[own]!.seconds, sum(others.map((name) => found[name]!.seconds))];
    const bytes = [found[own]!.bytes, Math.max(...others.map((name) => found[name]!.bytes))];
    const ratio = `${(seconds[1]! / seconds[0]!).toFixed(2)}x`;
    return [
      title,
      ...seconds.map((each) => `${each.toFixed(1)} s`),
      ratio,
      ...bytes.map((each) => `${(each / 1e9).toFixed(2)} GB`),
    ];
  };
  const { lengths = [], seconds } = found["ours-one"]!;
  printTable(`${DOCUMENTS} documents, ${sum(lengths)} tokens, beside Bergson ${VERSION}`, [
    ["", "corpusmith", "Bergson", "ratio", "our memory", "its memory"],
    row("one query set", "ours-one", "bergson-set1"),
    row("four sets, Bergson in one pass", "ours-four", "bergson-all"),
    row("four sets, Bergson in four", "ours-four", ...SETS.map((set) => `bergson-${set}`)),
    row("start-up and queries alone", "ours-none", "bergson-none"),
    row("four documents of 1,024 tokens", "ours-long", "bergson-long"),
  ]);
  const passSeconds = seconds - found["ours-none"]!.seconds;
  const theirPass = found["bergson-set1"]!.seconds - found["bergson-none"]!.seconds;
  console.log(
    `\nThe pass alone: ${(sum(lengths) / passSeconds).toFixed(0)} tokens/s, ${(theirPass / passSeconds).toFixed(2)}x`,
  );
  const [reached, best] = [leastFlops(lengths) / passSeconds, found.rate!.flops! / found.rate!.seconds];
  const padding = Number(
    python(WORK, "padding", JSON.stringify(lengths), `${BERGSON_BATCH}`).trim().split("\n").at(-1),
  );
  console.log(`Padding in Bergson's batches: ${percent(padding, 1)}`);
  console.log(
    `Matrix products in the pass: ${(reached / 1e9).toFixed(0)} of ${(best / 1e9).toFixed(0)} GFLOP/s, ${percent(reached, best)}`,
  );
}
