/** Writes a safetensors file a tensor at a time, so that a model is never held twice. */
import { createHash } from "node:crypto";
import { open } from "node:fs/promises";
import { BYTES, type FloatType } from "../graph/tensor.ts";
import { FLOAT_TYPES } from "./safetensors.ts";

export interface LazyTensor {
  name: string;
  shape: readonly number[];
  values(): Float32Array | Promise<Float32Array>;
}

/** What goes before the tensors' bytes, which follow in this order. */
export function safetensorsHeader(tensors: readonly Omit<LazyTensor, "values">[], type: FloatType): Buffer {
  const dtype = Object.keys(FLOAT_TYPES).find((name) => FLOAT_TYPES[name] === type);
  let end = 0;
  const entries = tensors.map(({ name, shape }) => {
    const start = end;
    end += shape.reduce((product, size) => product * size, BYTES[type]);
    return [name, { dtype, shape, data_offsets: [start, end] }];
  });
  const json = Buffer.from(JSON.stringify({ __metadata__: { format: "pt" }, ...Object.fromEntries(entries) }));
  const header = Buffer.concat([Buffer.alloc(8), json, Buffer.alloc(-json.length & 7, " ")]);
  header.writeBigUInt64LE(BigInt(header.length - 8));
  return header;
}

/** In fp32, and safe from a power cut. Returns the file's SHA-256. */
export async function writeSafetensors(path: string, tensors: readonly LazyTensor[]): Promise<string> {
  const digest = createHash("sha256");
  const file = await open(path, "w");
  const append = async ({ buffer, byteOffset, byteLength }: ArrayBufferView): Promise<void> => {
    const bytes = new Uint8Array(buffer, byteOffset, byteLength);
    const writing = file.writeFile(bytes);
    digest.update(bytes);
    await writing;
  };
  try {
    await append(safetensorsHeader(tensors, "float32"));
    for (const tensor of tensors) await append(await tensor.values());
    await file.sync();
  } finally {
    await file.close();
  }
  return digest.digest("hex");
}
