/** A scorer under training on one device or several: updates it on a batch, and runs it on held-out examples. */
import { availableParallelism } from "node:os";
import { mapConcurrently, sum } from "../../util/collections.ts";
import { UserError } from "../../util/errors.ts";
import { formatBytes, formatCount } from "../../util/units.ts";
import { weightBytes } from "../graph/memory.ts";
import type { Model } from "../model.ts";
import { type Device, hostBytes, memoryShortage, nvidiaGpus } from "../runtime/device.ts";
import { type Call, type ExampleSet, planCalls, tokensIn } from "./batches.ts";
import { type Blueprint, type CallLimits, callLimits, sizesFor, trainingGraph } from "./graphs.ts";
import type { Design } from "./network.ts";
import type { Loss } from "./objectives.ts";
import { activeSpans, shareSpans, type Update } from "./optimizer.ts";
import { allocateParameters, listParameters, type Parameter, type Parameters, partOf } from "./parameters.ts";
import { type CallResult, Replica, type ReplicaWork } from "./replica.ts";

/** The share of a GPU's spare memory that one graph's activations may take. Each graph keeps what it once took. */
const GPU_SHARE = 0.35;
/** How many held-out examples are planned at once. */
const VALIDATION_BATCH = 2048;
const [MAX_OPTIMIZER_THREADS, WEIGHTS_PER_THREAD] = [8, 2e6];

export interface LearnerOptions {
  design: Design;
  loss: Loss;
  devices: Device[];
  /** Instead of what the device suggests. */
  callTokens?: number;
  /** The tokens of the longest example. */
  longest: number;
}

export interface Learned {
  loss: number;
  gradientNorm: number;
  tokens: number;
  bytesMoved: number;
}

export interface Predicted {
  loss: number;
  predictions: number[];
  targets: number[];
}

/** Training cannot go on, since a number overflowed or is undefined. */
export class NotFinite extends UserError {}

function planMemory(blueprint: Blueprint, { devices, callTokens, longest }: LearnerOptions): CallLimits {
  const graph = trainingGraph(blueprint, "recomputing");
  const outputs = Object.values(graph.outputs);
  const trainedBytes = 4 * listParameters(blueprint.model, graph).at(-1)!.end;
  // The weights and two moments, and for each device a copy of the weights, a gradient and the copy in which it arrives.
  const needed = trainedBytes * (3 + 3 * devices.length);
  if (needed > hostBytes())
    throw new UserError(
      `Training these weights needs ${formatBytes(needed)} of memory, but this machine has ${formatBytes(hostBytes())}. Set "tune: lora".`,
    );
  const shortage = devices.map((device) => memoryShortage(device, outputs, sizesFor(longest))).find(Boolean);
  if (shortage)
    throw new UserError(`${shortage} The longest example has ${formatCount(longest)} tokens: lower "max_tokens".`);
  const gpus = devices[0]!.provider === "cuda" ? nvidiaGpus() : [];
  const free = Math.min(...devices.map(({ deviceId = 0 }) => gpus[deviceId]?.freeBytes ?? Infinity));
  const spare = GPU_SHARE * (free - 3 * weightBytes(outputs) - 5 * trainedBytes);
  const limits = callLimits(blueprint, Number.isFinite(free) ? spare : undefined);
  if (callTokens === undefined) return limits;
  return { plain: Math.min(limits.plain, callTokens), usual: callTokens, most: callTokens };
}

/** The optimizer is bound by the memory's speed beyond a few threads, and a thread is not worth starting for little. */
function optimizerThreads(list: Parameter[], { threads = availableParallelism() }: Device): number {
  const weights = sum(list.map(({ start, end, isSparse }) => (isSparse ? 0 : end - start)));
  return Math.min(threads, MAX_OPTIMIZER_THREADS, Math.floor(weights / WEIGHTS_PER_THREAD));
}

export class Learner {
  private readonly seenTokens = new Set<number>();

  private constructor(
    readonly parameters: Parameters,
    /** One for each device, and then any that only share the updates. */
    private readonly replicas: ReplicaWork[],
    private readonly limits: CallLimits,
  ) {}

  /** Its parameters are all zero, for the caller to fill. */
  static async open(model: Model, options: LearnerOptions): Promise<Learner> {
    const { design, loss, devices } = options;
    const blueprint = { model, design, loss, device: devices[0]!, frozen: model.frozenWeights(devices[0]!.matrixType) };
    const limits = planMemory(blueprint, options);
    const list = listParameters(model, trainingGraph(blueprint, "validating"));
    const threads = Math.max(devices.length, optimizerThreads(list, devices[0]!));
    const parameters = allocateParameters(list, devices.length, threads);
    const replicas = Array.from({ length: threads }, async (_, index) => {
      const device = devices[index] ?? devices[0]!;
      const isHere = index === 0 && devices.length === 1;
      const start = isHere ? Replica.open : (await import("./replica-thread.ts")).replicaInThread;
      return start({ folder: model.folder, design, loss, device, index, plainTokens: limits.plain, parameters });
    });
    return new Learner(parameters, await Promise.all(replicas), limits);
  }

  /** After the optimizer's state was loaded: a token was seen if its row has any momentum. */
  recallSeenTokens(): void {
    const { list, firstMoments, secondMoments } = this.parameters;
    for (const { start, shape } of list.filter(({ isSparse }) => isSparse)) {
      for (let id = 0; id < shape[0]!; id++) {
        const row = { start: start + id * shape[1]!, end: start + (id + 1) * shape[1]! };
        if ([secondMoments, firstMoments].some((moments) => partOf(moments, row).some(Boolean)))
          this.seenTokens.add(id);
      }
    }
  }

  private async onEach<Result>(work: (replica: ReplicaWork, index: number) => Promise<Result>): Promise<Result[]> {
    // The first may work in this thread, and block it, so the others are asked before it.
    const results = await mapConcurrently(
      [...this.replicas.entries()].reverse(),
      this.replicas.length,
      ([index, replica]) => work(replica, index),
    );
    return results.reverse();
  }

  private async run(set: ExampleSet, seed?: string): Promise<{ calls: Call[]; results: CallResult[] }> {
    const plan = planCalls(set, this.parameters.gradients.length, this.limits, seed ?? "");
    const results = await this.onEach(async (replica, index) =>
      plan[index] ? replica.run(plan[index], seed !== undefined) : [],
    );
    return { calls: plan.flat(), results: results.flat() };
  }

  /** One update. `seed` decides the dropout, and a longer gradient than `clip` is shortened to it. */
  async learn(batch: ExampleSet, seed: string, update: Omit<Update, "gain">, clip: number): Promise<Learned> {
    const { calls, results } = await this.run(batch, seed);
    const count = batch.examples.length;
    const loss = sum(results.map(({ losses }) => sum(losses))) / count;
    if (!results.every(({ predictions }) => predictions.every(Number.isFinite)))
      throw new NotFinite("the model's scores are not finite");
    if (!Number.isFinite(loss)) throw new NotFinite("the scores are so large that the loss is not finite");

    for (const ids of calls.flatMap(({ texts }) => texts)) for (const id of ids) this.seenTokens.add(id);
    const shares = shareSpans(activeSpans(this.parameters, this.seenTokens), this.replicas.length);
    const squares = await this.onEach((replica, index) => replica.pool(shares[index]!));
    const gradientNorm = Math.sqrt(sum(squares.flat())) / count;
    if (!Number.isFinite(gradientNorm)) {
      const { list, gradients } = this.parameters;
      const culprit = list.findLast((each) => !partOf(gradients[0]!, each).every(Number.isFinite));
      throw new NotFinite(`the gradient of ${culprit?.name} is not finite`);
    }
    const gain = Math.min(1, clip / (gradientNorm + 1e-6)) / count;
    await this.onEach((replica, index) => replica.update(shares[index]!, { ...update, gain }));
    const bytesMoved = sum(results.map((result) => result.bytesMoved));
    return { loss, gradientNorm, tokens: sum(calls.map(tokensIn)), bytesMoved };
  }

  /** With no dropout. The examples come back in another order. */
  async predict({ texts, examples }: ExampleSet): Promise<Predicted> {
    const predicted: Predicted = { loss: 0, predictions: [], targets: [] };
    for (let start = 0; start < examples.length; start += VALIDATION_BATCH) {
      const { calls, results } = await this.run({ texts, examples: examples.slice(start, start + VALIDATION_BATCH) });
      predicted.loss += sum(results.map(({ losses }) => sum(losses))) / examples.length;
      predicted.predictions.push(...results.flatMap(({ predictions }) => [...predictions]));
      predicted.targets.push(...calls.flatMap((call) => call.examples.map(({ target }) => target)));
    }
    if (!Number.isFinite(predicted.loss)) throw new NotFinite("the loss on the dev split is not finite");
    return predicted;
  }

  async close(): Promise<void> {
    await this.onEach((replica) => replica.close());
  }
}
