/** The weights that are trained, laid end to end in one array, with the optimizer's state and gradients alike. */
import { Random } from "../../util/random.ts";
import { readTensor } from "../checkpoint/safetensors.ts";
import type { Model } from "../model.ts";
import { storedHead } from "./heads.ts";
import { HEAD, LORA, type Network } from "./network.ts";

const HEAD_DEVIATION = 0.001;

export interface Parameter {
  name: string;
  shape: number[];
  start: number;
  end: number;
  /** The token embeddings, of which an update touches only the rows of tokens that were seen. */
  isSparse: boolean;
}

/** Plain data. Its arrays are shared, where several threads work on them. */
export interface Parameters {
  list: Parameter[];
  values: Float32Array;
  firstMoments: Float32Array;
  secondMoments: Float32Array;
  /** One for each device. */
  gradients: Float32Array[];
}

export function partOf(array: Float32Array, { start, end }: Pick<Parameter, "start" | "end">): Float32Array {
  return array.subarray(start, end);
}

export function listParameters(model: Model, { trained, sparse }: Pick<Network, "trained" | "sparse">): Parameter[] {
  let end = 0;
  return [...trained].map(([name, tensor]) => {
    const shape = tensor.shape.map((size) => (typeof size === "number" ? size : model.architecture.vocabularySize));
    const start = end;
    end += shape.reduce((product, size) => product * size);
    return { name, shape, start, end, isSparse: name === sparse };
  });
}

/** All zeros, which take no memory until they are written. */
export function allocateParameters(list: Parameter[], devices: number, threads: number): Parameters {
  const count = list.at(-1)!.end;
  const zeros = (): Float32Array => new Float32Array(new (threads > 1 ? SharedArrayBuffer : ArrayBuffer)(4 * count));
  const gradients = Array.from({ length: devices }, zeros);
  return { list, values: zeros(), firstMoments: zeros(), secondMoments: zeros(), gradients };
}

/** The backbone's weights, a new head unless the model is a scorer already, and adapters that change nothing yet. */
export async function initialize({ list, values }: Parameters, model: Model, seed: string): Promise<void> {
  const head = await storedHead(model, list.find(({ name }) => name === HEAD.weight)!.shape[1]!);
  for (const parameter of list) {
    const { name, shape } = parameter;
    const own = partOf(values, parameter);
    const random = new Random(`${seed} ${name}`);
    const normal = (): number => Math.sqrt(-2 * Math.log(1 - random.next())) * Math.cos(2 * Math.PI * random.next());
    if (name === HEAD.weight) own.set(head?.weight ?? own.map(() => HEAD_DEVIATION * normal()));
    else if (name === HEAD.bias) own.fill(head?.bias ?? 0);
    else if (name.endsWith(LORA.down)) own.set(own.map(() => (2 * random.next() - 1) / Math.sqrt(shape[1]!)));
    else if (!name.endsWith(LORA.up)) own.set(new Float32Array(await readTensor(model.stored(name, shape), "float32")));
  }
}
