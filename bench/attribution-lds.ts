/**
 * The linear datamodeling score. A tiny model is fine-tuned on random halves of a pool of documents. For each query, the
 * sum of a half's scores should predict how low the query's loss ends up: this gives the mean Spearman correlation.
 */
import { cpSync } from "node:fs";
import { join } from "node:path";
import { readTensor } from "../src/nn/checkpoint/safetensors.ts";
import { writeSafetensors } from "../src/nn/checkpoint/safetensors-writer.ts";
import { gradients } from "../src/nn/graph/gradients.ts";
import { input, type Tensor } from "../src/nn/graph/tensor.ts";
import { Model } from "../src/nn/model.ts";
import { nextTokenLoss, type Prediction, predictionOf } from "../src/nn/models/next-token.ts";
import { Parts } from "../src/nn/models/parts.ts";
import { Tokens } from "../src/nn/models/tokens.ts";
import { Session } from "../src/nn/runtime/session.ts";
import { Tokenizer } from "../src/nn/tokenizer.ts";
import { activeSpans, applyUpdate, scheduleAt } from "../src/nn/training/optimizer.ts";
import { allocateParameters, listParameters, partOf } from "../src/nn/training/parameters.ts";
import { bootstrapInterval, mean, spearman } from "../src/util/agreement.ts";
import { sum } from "../src/util/collections.ts";
import { Random } from "../src/util/random.ts";
import { TINY_CONFIGS, writeTinyModel } from "../test/tiny-models.ts";
import { attributionSteps, BERGSON, bergsonPython, PEERS_SCRIPT, prose, shuffled } from "./attribution-support.ts";
import { execute, freshFolder, linesOf, printTable, runSteps, writeJsonLines } from "./support.ts";

const [POOL, QUERIES, PRETRAINING, HALVES, BATCH] = [200, 40, 4000, 60, 20];
const folder = freshFolder("attribution-lds");
const texts = [
  ...new Set(prose(POOL + QUERIES + PRETRAINING).map(({ text }) => text.slice(0, 160).replace(/[^ -~]/g, " "))),
];
const config = { ...TINY_CONFIGS.llama, hidden_size: 64, intermediate_size: 160 };
const model = await Model.open(writeTinyModel(join(folder, "random"), config));
const tokenizer = await Tokenizer.open(model.folder);
const encoded = await Promise.all(texts.map(async (text) => predictionOf((await tokenizer.encode(text)).ids)));
const [pool, queries, rest] = [
  encoded.slice(0, POOL),
  encoded.slice(POOL, POOL + QUERIES),
  encoded.slice(POOL + QUERIES),
];

const trained = new Map<string, Tensor>();
const parts = new Parts((name, shape) => trained.get(name) ?? trained.set(name, input(name, shape)).get(name)!);
const tokens = new Tokens<Prediction>(256);
const { losses } = nextTokenLoss(tokens, model.architecture.hidden(parts, tokens), model.architecture.head!(parts));
const list = listParameters(model, { trained });
const slopes = gradients(losses, [...trained.values()]);
const named = Object.fromEntries(list.map(({ name }, index) => [name, slopes[index]!]));
const session = await Session.open<string>({ losses, ...named }, { provider: "cpu" });
const run = (values: Float32Array, batch: Prediction[]): Promise<Record<string, Float32Array>> =>
  session.run([
    ...tokens.feeds(batch),
    ...list.map((each) => [trained.get(each.name)!, partOf(values, each)] as const),
  ]);

async function train(start: Float32Array, examples: Prediction[], epochs: number, rate: number): Promise<Float32Array> {
  const parameters = allocateParameters(list, 1);
  parameters.values.set(start);
  const order = Array.from({ length: epochs }, (_, epoch) => shuffled(examples, epoch)).flat();
  const updates = Math.floor(order.length / BATCH);
  for (let done = 0; done < updates; done++) {
    const found = await run(parameters.values, order.slice(done * BATCH, (done + 1) * BATCH));
    for (const each of list) parameters.gradients[0]!.set(found[each.name]!, each.start);
    const learningRate = rate * scheduleAt(done, updates, 1, "linear");
    const update = { number: done + 1, learningRate, weightDecay: 0, gain: 1 / found.losses!.length };
    applyUpdate(parameters, activeSpans(parameters, new Set()), update);
  }
  return parameters.values;
}

async function queryLosses(values: Float32Array): Promise<number[]> {
  const remaining = [...(await run(values, queries)).losses!];
  return queries.map(({ targets }) => mean(remaining.splice(0, targets.length)));
}

const random = new Float32Array(list.at(-1)!.end);
for (const { name, shape, start } of list) {
  const stored = new Float32Array(await readTensor(model.stored(name, shape), "float32"));
  random.set(shape.length > 1 ? stored.map((value) => value / 4) : stored, start);
}
const pretrained = await train(random, rest, 3, 5e-3);
const fineTune = (examples: Prediction[]): Promise<Float32Array> => train(pretrained, examples, 3, 5e-4);
const halves = Array.from({ length: HALVES }, (_, half) => shuffled([...pool.keys()], 100 + half).slice(0, POOL / 2));
const outcomes: number[][] = [];
for (const half of halves) outcomes.push(await queryLosses(await fineTune(half.map((row) => pool[row]!))));

const whole = await fineTune(pool);
cpSync(model.folder, join(folder, "model"), { recursive: true });
await writeSafetensors(
  join(folder, "model/model.safetensors"),
  list.map((each) => ({
    name: model.stored(each.name, each.shape).name,
    shape: each.shape,
    values: () => partOf(whole, each),
  })),
);
const numbered = (own: string[]): object[] => own.map((text, id) => ({ id, text }));
writeJsonLines(join(folder, "documents.jsonl"), numbered(texts.slice(0, POOL)));
writeJsonLines(join(folder, "plain.jsonl"), numbered(texts.slice(POOL, POOL + QUERIES)));

/** `scores` has a row for each query. */
function lds(scores: number[][]): string {
  const each = scores.map((own, query) =>
    spearman(
      halves.map((half) => sum(half.map((row) => own[row]!))),
      outcomes.map((outcome) => -outcome[query]!),
    ),
  );
  const [low, high] = bootstrapInterval(
    each.map((one) => [one]),
    mean,
    1000,
    new Random("lds"),
  );
  return `${mean(each).toFixed(3)} (${low.toFixed(3)} to ${high.toFixed(3)})`;
}

function attributed(settings: object): number[][] {
  runSteps(folder, attributionSteps(["plain"], { model: "model", per_query: POOL, ...settings }));
  const scores: number[][] = queries.map(() => []);
  const place = (id: string): number => Number(id.split(":")[1]);
  for (const line of linesOf(join(folder, `scored/per_query/plain_top${POOL}.jsonl`))) {
    const { query_id, id, score } = JSON.parse(line);
    scores[place(query_id)]![place(id)] = score;
  }
  return scores;
}

const bm25 = [bergsonPython(BERGSON), PEERS_SCRIPT, "bm25", "documents.jsonl", "plain.jsonl"];
const chance = new Random("chance");
printTable(
  `${list.at(-1)!.end} weights, ${HALVES} halves of ${POOL} documents, ${QUERIES} queries at a loss of ${mean(await queryLosses(whole)).toFixed(2)}`,
  [
    ["", "LDS, with its 95% interval"],
    ["cosine", lds(attributed({}))],
    ["cosine, projection_dim 64", lds(attributed({ projection_dim: 64 }))],
    ["trackstar", lds(attributed({ method: "trackstar", downweight_components: 20 }))],
    [
      "trackstar, projection_dim 32",
      lds(attributed({ method: "trackstar", downweight_components: 20, projection_dim: 32 })),
    ],
    ["BM25", lds(JSON.parse(execute(bm25, folder)))],
    ["random", lds(queries.map(() => pool.map(() => chance.next())))],
  ],
);
await session.close();
