/** One device's copy of the scorer. It adds up gradients, and does its share of each update. */
import { MessageChannel } from "node:worker_threads";
import { isPrimitive, type Tensor, weight } from "../graph/tensor.ts";
import { Model } from "../model.ts";
import type { WeightSource } from "../models/parts.ts";
import type { Device } from "../runtime/device.ts";
import { Session } from "../runtime/session.ts";
import { type Call, tokensIn } from "./batches.ts";
import { type Blueprint, bytesMoved, type Graph, type GraphKind, trainingGraph } from "./graphs.ts";
import type { Design } from "./network.ts";
import type { Loss } from "./objectives.ts";
import { addInto, applyUpdate, poolGradients, type Span, type Update } from "./optimizer.ts";
import { type Parameter, type Parameters, partOf } from "./parameters.ts";

const LARGE_GRADIENT = 100_000;

/** Plain data, so that it can travel to a thread. */
export interface ReplicaSetup {
  folder: string;
  design: Design;
  loss: Loss;
  device: Device;
  /** Which of the gradients is this one's. */
  index: number;
  /** A longer call recomputes its layers. */
  plainTokens: number;
  parameters: Parameters;
}

export interface CallResult {
  predictions: Float32Array;
  losses: Float32Array;
  bytesMoved: number;
}

/** What a replica does, here or in another thread. */
export interface ReplicaWork {
  /** With `learns`, it adds the gradient of the losses' sum to its own. */
  run(calls: Call[], learns: boolean): Promise<CallResult[]>;
  pool(spans: Span[]): Promise<number[]>;
  update(spans: Span[], update: Update): Promise<void>;
  close(): Promise<void>;
}

/** The CPU computes on the buffers that it is given, so its graphs can share one copy of each frozen weight. */
function readOnce(source: WeightSource): WeightSource {
  const made = new Map<string, Tensor>();
  return (name, shape) => {
    const tensor = source(name, shape);
    const { node } = tensor;
    let bytes: Promise<Uint8Array> | undefined;
    if (!made.has(name) && isPrimitive(node, "Weight"))
      made.set(
        name,
        weight(tensor, () => (bytes ??= node.parameters.read())),
      );
    return made.get(name)!;
  };
}

/** Frees arrays now, by sending them nowhere. The collector would let several calls' gradients pile up. */
function release(arrays: Float32Array[]): void {
  const { port1 } = new MessageChannel();
  port1.close();
  port1.postMessage(null, [...new Set(arrays.map(({ buffer }) => buffer as ArrayBuffer))]);
}

function rowOf(array: Float32Array, start: number, width: number, row: number): Float32Array {
  return array.subarray(start + row * width, start + (row + 1) * width);
}

export class Replica implements ReplicaWork {
  private readonly opened = new Map<GraphKind, [Graph, Session<string>]>();
  /** The runtime takes no shared memory, so with several threads each device feeds a copy of its own. */
  private readonly fed: Float32Array;
  private kept: Float32Array = new Float32Array();

  private constructor(
    private readonly setup: ReplicaSetup,
    private readonly blueprint: Blueprint,
  ) {
    const { values } = setup.parameters;
    this.fed = values.buffer instanceof SharedArrayBuffer ? new Float32Array(values.length) : values;
  }

  static async open(setup: ReplicaSetup): Promise<Replica> {
    const model = await Model.open(setup.folder);
    const frozen = model.frozenWeights(setup.device.matrixType);
    return new Replica(setup, { ...setup, model, frozen: setup.device.provider === "cpu" ? readOnce(frozen) : frozen });
  }

  private async compiled(kind: GraphKind): Promise<[Graph, Session<string>]> {
    if (!this.opened.has(kind)) {
      const graph = trainingGraph(this.blueprint, kind);
      this.opened.set(kind, [graph, await Session.open(graph.outputs, this.setup.device)]);
    }
    return this.opened.get(kind)!;
  }

  private valuesOf(parameter: Parameter, tokenKinds: number[]): Float32Array {
    if (!parameter.isSparse) return partOf(this.fed, parameter);
    const width = parameter.shape[1]!;
    const rows = new Float32Array(tokenKinds.length * width);
    for (const [place, id] of tokenKinds.entries())
      rows.set(rowOf(this.setup.parameters.values, parameter.start, width, id), place * width);
    return rows;
  }

  private addGradient(parameter: Parameter, slope: Float32Array, tokenKinds: number[], isFirst: boolean): void {
    const total = this.setup.parameters.gradients[this.setup.index]!;
    const width = parameter.shape[1]!;
    if (parameter.isSparse) {
      for (const [place, id] of tokenKinds.entries())
        addInto(rowOf(total, parameter.start, width, id), rowOf(slope, 0, width, place));
    } else if (isFirst) total.set(slope, parameter.start);
    else addInto(partOf(total, parameter), slope);
  }

  /**
   * Frees a call's gradients, but for the last large one, which waits for the next call. It lies above the others, so
   * the allocator keeps their pages. Getting those anew from the system takes up to a tenth of an update.
   */
  private recycle(slopes: Float32Array[]): void {
    const last = slopes.findLast(({ length }) => length >= LARGE_GRADIENT) ?? this.kept;
    release([...slopes, this.kept].filter((slope) => slope !== last));
    this.kept = last;
  }

  private async runCall(call: Call, kind: GraphKind, isFirst: boolean): Promise<CallResult> {
    const [graph, session] = await this.compiled(kind);
    const { list } = this.setup.parameters;
    const tokenKinds = graph.sparse ? [...new Set(call.texts.flatMap((ids) => [...ids]))] : [];
    const places = new Map(tokenKinds.map((id, place) => [id, place]));
    const sequences = call.texts.map((ids, index) => ({
      ids: Array.from(ids, (id) => places.get(id) ?? id),
      seed: call.seeds[index]!,
    }));
    const { predictions, losses, ...slopes } = await session.run([
      ...graph.tokens.feeds(sequences),
      ...graph.loss.feeds(call.examples),
      ...list.map((each) => [graph.trained.get(each.name)!, this.valuesOf(each, tokenKinds)] as const),
    ]);
    if (kind !== "validating") for (const each of list) this.addGradient(each, slopes[each.name]!, tokenKinds, isFirst);
    this.recycle(Object.values(slopes));
    return { predictions: predictions!, losses: losses!, bytesMoved: bytesMoved(graph, tokenKinds.length) };
  }

  async run(calls: Call[], learns: boolean): Promise<CallResult[]> {
    const { parameters, plainTokens } = this.setup;
    if (this.fed !== parameters.values)
      for (const each of parameters.list) if (!each.isSparse) this.fed.set(partOf(parameters.values, each), each.start);
    const results: CallResult[] = [];
    for (const call of calls) {
      const kind = tokensIn(call) > plainTokens ? "recomputing" : "plain";
      results.push(await this.runCall(call, learns ? kind : "validating", results.length === 0));
    }
    return results;
  }

  async pool(spans: Span[]): Promise<number[]> {
    return poolGradients(this.setup.parameters, spans);
  }

  async update(spans: Span[], update: Update): Promise<void> {
    applyUpdate(this.setup.parameters, spans, update);
  }

  async close(): Promise<void> {
    for (const [, session] of this.opened.values()) await session.close();
  }
}
