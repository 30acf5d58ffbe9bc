/** Conversions between the float types that weights are stored and computed in. */
import type { FloatType } from "../graph/tensor.ts";

let halfValues: Float32Array | undefined;

function valueOfHalf(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const special = fraction === 0 ? Number.POSITIVE_INFINITY : Number.NaN;
  const finite = exponent === 0 ? fraction * 2 ** -24 : (1024 + fraction) * 2 ** (exponent - 25);
  return (bits >> 15 ? -1 : 1) * (exponent === 31 ? special : finite);
}

/** Drops the lowest `count` bits, rounding to nearest, and ties to even. */
function roundOff(bits: number, count: number): number {
  return (bits + (2 ** (count - 1) - 1) + ((bits >>> count) & 1)) >>> count;
}

function halfOfSingle(bits: number): number {
  const [sign, magnitude] = [(bits >>> 16) & 0x8000, bits & 0x7fffffff];
  const exponent = (magnitude >>> 23) - 112;
  if (magnitude > 0x7f800000) return 0x7e00;
  if (exponent > 0) return sign | Math.min(0x7c00, roundOff(magnitude - (112 << 23), 13));
  return exponent < -10 ? sign : sign | roundOff((magnitude & 0x7fffff) | 0x800000, 14 - exponent);
}

function widen(stored: Uint16Array, type: FloatType): Uint32Array {
  const bits = new Uint32Array(stored.length);
  if (type === "bfloat16") for (let index = 0; index < stored.length; index++) bits[index] = stored[index]! << 16;
  else {
    halfValues ??= Float32Array.from({ length: 2 ** 16 }, (_, each) => valueOfHalf(each));
    const table = new Uint32Array(halfValues.buffer);
    for (let index = 0; index < stored.length; index++) bits[index] = table[stored[index]!]!;
  }
  return bits;
}

export function convertFloats(data: ArrayBuffer, from: FloatType, to: FloatType): ArrayBuffer {
  if (from === to) return data;
  const singles = from === "float32" ? new Uint32Array(data) : widen(new Uint16Array(data), from);
  if (to === "float32") return singles.buffer as ArrayBuffer;
  const narrow = to === "float16" ? halfOfSingle : (bits: number): number => roundOff(bits, 16);
  const halves = new Uint16Array(singles.length);
  for (let index = 0; index < singles.length; index++) halves[index] = narrow(singles[index]!);
  return halves.buffer;
}
