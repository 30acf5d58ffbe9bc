/** The weights of a model folder: one safetensors file, or shards with an index. Only headers are read up front. */
import { existsSync } from "node:fs";
import { open } from "node:fs/promises";
import { basename, join } from "node:path";
import { UserError } from "../../util/errors.ts";
import { readJson } from "../../util/files.ts";
import { BYTES, type FloatType } from "../graph/tensor.ts";
import { convertFloats } from "./floats.ts";

export const WEIGHTS_FILE = "model.safetensors";
export const WEIGHTS_INDEX = "model.safetensors.index.json";
export const FLOAT_TYPES: Record<string, FloatType> = { F32: "float32", F16: "float16", BF16: "bfloat16" };
/** The format's own limit. */
const MAX_HEADER_BYTES = 100e6;
const COMPARED_BYTES = 2 ** 22;

export interface StoredTensor {
  name: string;
  path: string;
  dtype: string;
  shape: number[];
  offset: number;
  bytes: number;
}

type Header = Record<string, { dtype: string; shape: number[]; data_offsets: [number, number] }>;

/** The names of the files that hold a folder's weights. */
export function weightFiles(folder: string): string[] {
  if (existsSync(join(folder, WEIGHTS_FILE))) return [WEIGHTS_FILE];
  const index = readJson<{ weight_map?: Record<string, string> }>(join(folder, WEIGHTS_INDEX));
  if (!index?.weight_map)
    throw new UserError(
      `${folder} has no ${WEIGHTS_FILE}. Weights in other formats, and adapters, must be saved as a whole model in safetensors first.`,
    );
  const names = [...new Set(Object.values(index.weight_map))];
  const stray = names.find((name) => name !== basename(name));
  if (stray) throw new UserError(`${join(folder, WEIGHTS_INDEX)} names a file outside its folder: ${stray}.`);
  return names;
}

async function readBytes(path: string, offset: number, length: number): Promise<ArrayBuffer> {
  const file = await open(path);
  try {
    const data = new ArrayBuffer(length);
    for (let done = 0; done < length;) {
      // One read takes less than 2 GB.
      const part = new Uint8Array(data, done, Math.min(length - done, 2 ** 30));
      const { bytesRead } = await file.read(part, 0, part.length, offset + done);
      if (bytesRead === 0) throw new UserError(`${path} is cut short.`);
      done += bytesRead;
    }
    return data;
  } finally {
    await file.close();
  }
}

async function tensorsOf(path: string): Promise<StoredTensor[]> {
  if (!existsSync(path)) throw new UserError(`${path} is missing.`);
  const length = Number(new DataView(await readBytes(path, 0, 8)).getBigUint64(0, true));
  try {
    if (length > MAX_HEADER_BYTES) throw new RangeError();
    const { __metadata__, ...header } = JSON.parse(Buffer.from(await readBytes(path, 8, length)).toString()) as Header;
    return Object.entries(header).map(([name, { dtype, shape, data_offsets: range }]) => {
      return { name, path, dtype, shape, offset: 8 + length + range[0], bytes: range[1] - range[0] };
    });
  } catch {
    throw new UserError(`${path} is not a safetensors file. A Git LFS pointer needs "git lfs pull".`);
  }
}

export async function listTensors(folder: string): Promise<Map<string, StoredTensor>> {
  const shards = await Promise.all(weightFiles(folder).map((name) => tensorsOf(join(folder, name))));
  return new Map(shards.flat().map((tensor) => [tensor.name, tensor]));
}

export function floatTypeOf({ name, path, dtype, shape, bytes }: StoredTensor): FloatType {
  const type = FLOAT_TYPES[dtype];
  if (!type) throw new UserError(`${name} in ${path} is stored as ${dtype}. Only F32, F16 and BF16 are read.`);
  if (bytes !== shape.reduce((product, size) => product * size, BYTES[type]))
    throw new UserError(`${path} is damaged: the size of ${name} does not fit its shape.`);
  return type;
}

export async function readTensor(tensor: StoredTensor, type: FloatType): Promise<ArrayBuffer> {
  return convertFloats(await readBytes(tensor.path, tensor.offset, tensor.bytes), floatTypeOf(tensor), type);
}

export async function haveSameBytes(first: StoredTensor, second: StoredTensor): Promise<boolean> {
  if (first.bytes !== second.bytes) return false;
  for (let at = 0; at < first.bytes; at += COMPARED_BYTES) {
    const part = async ({ path, offset, bytes }: StoredTensor): Promise<Buffer> =>
      Buffer.from(await readBytes(path, offset + at, Math.min(COMPARED_BYTES, bytes - at)));
    if (!(await part(first)).equals(await part(second))) return false;
  }
  return true;
}
