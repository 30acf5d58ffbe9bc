/**
 * One linear output, in the form of the head that transformers gives the architecture, so that it needs no code of ours.
 * An encoder's head has two layers. It gets w and -w as its two units, since relu(x) - relu(-x) = gelu(x) - gelu(-x) = x.
 * For tanh they are scaled down to where it is a straight line.
 */
import { readTensor } from "../checkpoint/safetensors.ts";
import type { LazyTensor } from "../checkpoint/safetensors-writer.ts";
import { input } from "../graph/tensor.ts";
import { classifierPooling, classify } from "../inference/classification-head.ts";
import type { Pooling } from "../inference/pooling.ts";
import type { Model } from "../model.ts";
import { type LinearCall, Parts } from "../models/parts.ts";

/** A score of 10 is then off by two parts in a million. */
const TANH_GAIN = 2 ** -12;
/** The key of config.json under which a scorer says how it was made. */
export const SCORER_KEY = "corpusmith";

export interface LinearHead {
  weight: Float32Array;
  bias: number;
}

/** The names of the head's linear layers, and what its first one is multiplied by. */
function layoutOf(model: Model, pooling: Pooling, width: number): { names: string[]; gain: number } {
  const calls: LinearCall[] = [];
  const parts = new Parts((name, shape) => input(name, shape), { onLinear: (call) => void calls.push(call) });
  classify(model, parts, input("vectors", [1, width]), pooling, 1);
  return { names: calls.map(({ name }) => name), gain: calls[1]?.input.node.primitive === "Tanh" ? TANH_GAIN : 1 };
}

export function headTensors(model: Model, pooling: Pooling, { weight, bias }: LinearHead): LazyTensor[] {
  const width = weight.length;
  const { names, gain } = layoutOf(model, pooling, width);
  /** Zeros follow `start`. */
  const tensor = (name: string, shape: number[], start: ArrayLike<number>): LazyTensor => {
    const values = new Float32Array(shape[0]! * (shape[1] ?? 1));
    values.set(start);
    return { name: name.startsWith("pooler.") ? model.architecture.prefix + name : name, shape, values: () => values };
  };
  const output = names.at(-1)!;
  const biases = pooling === "last" ? [] : [tensor(`${output}.bias`, [1], [bias])];
  if (names.length === 1) return [tensor(`${output}.weight`, [1, width], weight), ...biases];
  const units = [gain, -gain].flatMap((factor) => Array.from(weight, (value) => factor * value));
  const back = gain === 1 ? 1 : 0.5 / gain;
  return [
    tensor(`${names[0]}.weight`, [width, width], units),
    tensor(`${names[0]}.bias`, [width], []),
    tensor(`${output}.weight`, [1, width], [back, -back]),
    ...biases,
  ];
}

/** The head of a model that has one linear output already. */
export async function storedHead(model: Model, width: number): Promise<LinearHead | undefined> {
  const { names, gain } = layoutOf(model, classifierPooling(model), width);
  const isOurs = SCORER_KEY in model.config;
  if (names.length > 1 ? !isOurs : model.tensors.get(`${names[0]}.weight`)?.shape[0] !== 1) return undefined;
  const first = model.stored(`${names[0]}.weight`, [names.length > 1 ? width : 1, width]);
  const bias = model.tensors.get(`${names.at(-1)}.bias`);
  return {
    weight: new Float32Array(await readTensor(first, "float32"), 0, width).map((value) => value / gain),
    bias: bias ? new Float32Array(await readTensor(bias, "float32"))[0]! : 0,
  };
}
