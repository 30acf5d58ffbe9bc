/**
 * Products in 8-bit integers. Each token and each output has a scale of its own, so no text coarsens another's.
 * A model's few huge values would leave no levels for the rest. So both factors are first turned by one Hadamard
 * matrix, which spreads each value over its neighbours, and leaves the product as it is.
 */
import { transpose } from "./ops.ts";
import { addNode, constant, isPrimitive, sizeOf, type Tensor, weight } from "./tensor.ts";

export const LARGEST_INTEGER = 127;
/** The most neighbours that are mixed. More would be slower, for little gain. */
export const MIXED_VALUES = 64;

interface Rounded {
  /** As [outputs, inputs]. */
  integers: Int8Array;
  scales: Float32Array;
}

/** Multiplies each run of `size` values by the Hadamard matrix of ones and minus ones. */
function mix(values: Float64Array, size: number): Float64Array {
  for (let half = 1; half < size; half *= 2) {
    for (let at = 0; at < values.length; at = (at + half + 1) & ~half) {
      const other = values[at + half]!;
      values[at + half] = values[at]! - other;
      values[at]! += other;
    }
  }
  return values;
}

function rounded(values: Float32Array, inputs: number, inputsFirst: boolean, mixed: number): Rounded {
  const outputs = values.length / inputs;
  const [integers, scales, own] = [new Int8Array(values.length), new Float32Array(outputs), new Float64Array(inputs)];
  for (let output = 0; output < outputs; output++) {
    if (inputsFirst) for (let at = 0; at < inputs; at++) own[at] = values[at * outputs + output]!;
    else own.set(values.subarray(output * inputs, (output + 1) * inputs));
    mix(own, mixed);
    let largest = 1e-30;
    for (let at = 0; at < inputs; at++) largest = Math.max(largest, Math.abs(own[at]!));
    // Mixing both factors multiplies the product by the number of values mixed.
    scales[output] = largest / LARGEST_INTEGER / mixed;
    const gain = LARGEST_INTEGER / largest;
    // Truncating a positive number is far quicker than Math.round.
    for (let at = 0; at < inputs; at++) integers[output * inputs + at] = ((own[at]! * gain + 128.5) | 0) - 128;
  }
  return { integers, scales };
}

function hadamard(size: number): Tensor {
  const identity = Float64Array.from({ length: size * size }, (_, at) => Number(at % (size + 1) === 0));
  return constant([...mix(identity, size)], [size, size]);
}

/** `x` times a frozen fp32 matrix, which is [outputs, inputs] unless `inputsFirst`. Only its rounded copy is kept. */
export function integerProduct(x: Tensor, matrix: Tensor, inputsFirst: boolean): Tensor {
  const { node } = matrix;
  if (!isPrimitive(node, "Weight")) throw new Error("Only a frozen weight can be rounded.");
  const [inputs, outputs] = [sizeOf(x, 1), sizeOf(matrix, inputsFirst ? 1 : 0)];
  // The largest power of two that divides it.
  const mixed = Math.min(MIXED_VALUES, inputs & -inputs);
  const round = ({ buffer, byteOffset }: Uint8Array): Rounded =>
    rounded(new Float32Array(buffer, byteOffset, inputs * outputs), inputs, inputsFirst, mixed);
  let made: Promise<Rounded> | undefined;
  const read = (): Promise<Rounded> => (made ??= node.parameters.read().then(round));
  const integers = weight({ shape: [outputs, inputs], type: "int8" }, async () => (await read()).integers);
  const scales = weight({ shape: [outputs], type: "float32" }, async () => (await read()).scales);
  return addNode(
    "IntegerMatMul",
    {},
    [x, hadamard(mixed), transpose(integers), scales],
    [{ shape: x.shape.with(1, outputs), type: x.type }],
  )[0]!;
}
