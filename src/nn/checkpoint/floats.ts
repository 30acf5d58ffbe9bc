/** Conversions between the float types that weights are stored and computed in. */
import type { FloatType } from "../graph/tensor.ts";

function widen(data: ArrayBuffer, type: FloatType): ArrayBuffer {
  if (type === "float32") return data;
  if (type === "float16") return new Float32Array(new Float16Array(data)).buffer;
  const stored = new Uint16Array(data);
  const bits = new Uint32Array(stored.length);
  for (let index = 0; index < stored.length; index++) bits[index] = stored[index]! << 16;
  return bits.buffer;
}

export function convertFloats(data: ArrayBuffer, from: FloatType, to: FloatType): ArrayBuffer {
  if (from === to) return data;
  const singles = widen(data, from);
  if (to === "float32") return singles;
  if (to === "float16") return new Float16Array(new Float32Array(singles)).buffer;
  const bits = new Uint32Array(singles);
  const halves = new Uint16Array(bits.length);
  // Rounds to nearest, and ties to even.
  for (let index = 0; index < bits.length; index++)
    halves[index] = (bits[index]! + 0x7fff + ((bits[index]! >>> 16) & 1)) >>> 16;
  return halves.buffer;
}
