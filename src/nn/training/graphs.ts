/** The graphs that training runs, and how much each can take at once. */
import { sum } from "../../util/collections.ts";
import { gradients } from "../graph/gradients.ts";
import { type Sizes, workingBytes } from "../graph/memory.ts";
import type { Tensor } from "../graph/tensor.ts";
import type { Model } from "../model.ts";
import type { WeightSource } from "../models/parts.ts";
import type { Device } from "../runtime/device.ts";
import type { CallSizes } from "./batches.ts";
import { type Design, type Network, scorerNetwork } from "./network.ts";
import { type Loss, type LossGraph, lossOf } from "./objectives.ts";

/** `recomputing` trains in far less memory than `plain`, at the price of a second forward pass. */
export type GraphKind = "plain" | "recomputing" | "validating";

export interface Graph extends Network {
  loss: LossGraph;
  /** `predictions`, `losses` and, by its name, the gradient of each trained weight. */
  outputs: Record<string, Tensor>;
}

export interface Blueprint {
  model: Model;
  design: Design;
  loss: Loss;
  device: Pick<Device, "matrixType" | "attentionRows">;
  frozen: WeightSource;
}

export function trainingGraph({ model, design, loss, device, frozen }: Blueprint, kind: GraphKind): Graph {
  const isLearning = kind !== "validating";
  const options = { ...device, frozen, recomputeLayers: kind === "recomputing" };
  const network = scorerNetwork(model, isLearning ? design : { ...design, dropout: 0 }, options);
  const made = lossOf(network.scores, loss);
  const slopes = isLearning ? gradients(made.losses, [...network.trained.values()]) : [];
  const names = [...network.trained.keys()];
  const named = Object.fromEntries(slopes.map((slope, index) => [names[index]!, slope]));
  return { ...network, loss: made, outputs: { predictions: made.predictions, losses: made.losses, ...named } };
}

/** Upper bounds for a call of so many tokens. */
export function sizesFor(tokens: number): Sizes {
  return (name) => (["tokens", "token kinds", "keys", "block"].includes(name) ? tokens : Math.min(tokens, 256));
}

export interface CallLimits extends CallSizes {
  /** A longer call recomputes its layers. */
  plain: number;
}

/** A CPU gains nothing from a call longer than this, and keeps to this much for activations. */
const [CPU_TOKENS, CPU_BYTES] = [2048, 1e9];

/**
 * On a GPU the trained weights and their gradients cross the bus at each call, so calls are as long as its memory
 * allows. `gpuBytes` is what activations may take there.
 */
export function callLimits(blueprint: Blueprint, gpuBytes?: number): CallLimits {
  const tokensThatFit = (kind: GraphKind): number => {
    const outputs = Object.values(trainingGraph(blueprint, kind).outputs);
    const [less, more] = [2 ** 15, 2 ** 16].map((tokens) => workingBytes(outputs, sizesFor(tokens)));
    return Math.max(1, Math.floor(((gpuBytes ?? CPU_BYTES) * 2 ** 15) / (more! - less!)));
  };
  const [plain, recomputing] = [tokensThatFit("plain"), tokensThatFit("recomputing")];
  const most = Math.max(plain, recomputing);
  return { plain, most, usual: gpuBytes === undefined ? Math.min(plain, CPU_TOKENS) : most };
}

/** The bytes that a call sends to a device and gets back, apart from a few for each token. */
export function bytesMoved({ trained }: Network, tokenKinds: number): number {
  const count = ({ shape }: Tensor): number =>
    shape.reduce((product: number, size) => product * (typeof size === "number" ? size : tokenKinds), 1);
  return 2 * 4 * sum([...trained.values()].map(count));
}
