/** Choosing where a model runs, and in what precision. A device is tried before it is trusted. */
import { execFileSync } from "node:child_process";
import { totalmem } from "node:os";
import { messageOf, UserError } from "../../util/errors.ts";
import { formatBytes } from "../../util/units.ts";
import { convertFloats } from "../checkpoint/floats.ts";
import { integerProduct, MIXED_VALUES } from "../graph/integer-product.ts";
import { type Sizes, weightBytes, workingBytes } from "../graph/memory.ts";
import { matmul } from "../graph/ops.ts";
import { type FloatType, input, type Tensor, weight } from "../graph/tensor.ts";
import type { Provider } from "./onnx-forms.ts";
import { loadOnnxRuntime } from "./onnx-runtime.ts";
import { Session, type SessionOptions } from "./session.ts";

export type DeviceChoice = Provider | "auto";
export type Precision = "fp32" | "tf32" | "fp16" | "bf16" | "int8";

export const PRECISIONS: Record<Provider, Precision[]> = {
  cpu: ["fp32", "int8"],
  cuda: ["fp32", "tf32", "fp16", "bf16"],
  webgpu: ["fp32", "fp16"],
};
const MATRIX_TYPES: Record<Precision, FloatType> = {
  fp32: "float32",
  tf32: "float32",
  fp16: "float16",
  bf16: "bfloat16",
  // They are rounded as they are loaded.
  int8: "float32",
};
/** What the allocator's rounding and gaps add to the working memory. */
const ALLOCATOR_MARGIN = 1.25;
const PROCESS_BYTES = 500e6;
/** CUDA's own context, and the last of the gigabytes by which its pool grows. */
const CUDA_BYTES = 2e9;

export interface Device extends SessionOptions {
  precision: Precision;
  /** What weight matrices are held and multiplied in. All else is fp32. */
  matrixType: FloatType;
  /** How many queries attend at once: few enough for a CPU's cache, or enough to keep a GPU busy. */
  attentionRows: number;
  /** Something that the user should be told. */
  note?: string;
}

export interface Gpu {
  /** Its UUID, which CUDA_VISIBLE_DEVICES takes. */
  id: string;
  name: string;
  freeBytes: number;
}

/** The NVIDIA GPUs that this process may use. */
export function nvidiaGpus(): Gpu[] {
  const query = ["--query-gpu=index,uuid,name,memory.free", "--format=csv,noheader,nounits"];
  try {
    const lines = execFileSync("nvidia-smi", query, { encoding: "utf8", stdio: "pipe", timeout: 20_000 });
    const listed = lines
      .trim()
      .split("\n")
      .map((line) => line.split(", "));
    const visible = process.env.CUDA_VISIBLE_DEVICES?.split(",").map((id) => listed.find((gpu) => gpu.includes(id)));
    return (visible ?? listed).flatMap((gpu) =>
      gpu ? [{ id: gpu[1]!, name: gpu[2]!, freeBytes: Number(gpu[3]) * 2 ** 20 }] : [],
    );
  } catch {
    return [];
  }
}

/** Whether a scheduler or the user handed this process a GPU. */
function wasGivenGpu(): boolean {
  const { CUDA_VISIBLE_DEVICES, SLURM_STEP_GPUS, SLURM_JOB_GPUS } = process.env;
  return /^(\d|GPU-|MIG-)/.test(CUDA_VISIBLE_DEVICES ?? SLURM_STEP_GPUS ?? SLURM_JOB_GPUS ?? "");
}

/**
 * Multiplies two small matrices, whose product shows whether all of fp32's bits were used. In int8 every value becomes the
 * largest there is, and the sums overflow on an x86 processor without VNNI.
 */
async function probe(device: Device): Promise<void> {
  const [size, value] = [128, 1 + 2 ** -14];
  const spikes = (height: number): Float32Array<ArrayBuffer> =>
    Float32Array.from({ length: size * size }, (_, at) => (at % MIXED_VALUES === 0 ? height : 0));
  const ones = convertFloats(spikes(1).buffer, "float32", device.matrixType);
  const x = input("x", [size, size]);
  const matrix = weight({ shape: x.shape, type: device.matrixType }, () => new DataView(ones));
  const isForwardOnly = device.precision === "int8";
  const outputs = {
    product: isForwardOnly ? integerProduct(x, matrix, false) : matmul(x, matrix, { transposeB: true }),
  };
  const session = await Session.open(outputs, { ...device, isForwardOnly });
  const { product } = await session.run([[x, spikes(value)]]).finally(() => session.close());
  const tolerance = device.precision === "fp32" ? 1e-6 : 1e-2;
  if (!product.every((each) => Math.abs((each * MIXED_VALUES) / (size * value) - 1) < tolerance))
    throw new Error(
      `a test product came out less exact than ${device.precision} allows${isForwardOnly ? ", as it does on a processor without VNNI" : ""}`,
    );
}

function deviceOf(provider: Provider, precision: Precision): Device {
  return { provider, precision, matrixType: MATRIX_TYPES[precision], attentionRows: provider === "cpu" ? 128 : 1024 };
}

/** Tries a device, and says why it does not work, if it does not. */
export async function whyUnusable(
  provider: Provider,
  precision: Precision,
  deviceId?: number,
): Promise<string | undefined> {
  await loadOnnxRuntime();
  // CUDA uses TF32 unless told not to, and the binding passes on no such option.
  if (provider === "cuda" && precision !== "tf32") process.env.NVIDIA_TF32_OVERRIDE = "0";
  else if (provider === "cuda") delete process.env.NVIDIA_TF32_OVERRIDE;
  try {
    await probe({ ...deviceOf(provider, precision), threads: 1, deviceId });
    return undefined;
  } catch (error) {
    // Its messages start with the C++ file and function that they come from.
    const lines = messageOf(error).trim().split("\n");
    return lines[0]!.replace(/.*(: FAIL :|was false\.) |\.$/g, "");
  }
}

async function tried(provider: Provider, precision: Precision, options: Partial<SessionOptions>): Promise<Device> {
  if (!PRECISIONS[provider].includes(precision))
    throw new UserError(`Device "${provider}" has no ${precision}. It has: ${PRECISIONS[provider].join(", ")}.`);
  const why = await whyUnusable(provider, precision, options.deviceId);
  if (why)
    throw new UserError(`Device "${provider}" does not work here: ${why}. "corpusmith doctor" says what it needs.`);
  return { ...options, ...deviceOf(provider, precision) };
}

/** `auto` is CUDA where that works, and otherwise the CPU, unless the process was given a GPU. Only the CPU has int8. */
export async function openDevice(
  choice: DeviceChoice,
  precision: Precision = "fp32",
  options: Pick<SessionOptions, "threads" | "deviceId"> = {},
): Promise<Device> {
  if (choice !== "auto") return tried(choice, precision, options);
  if (precision === "int8") return tried("cpu", precision, options);
  if (!wasGivenGpu() && nvidiaGpus().length === 0) return tried("cpu", precision, options);
  try {
    return await tried("cuda", precision, options);
  } catch (error) {
    if (wasGivenGpu())
      throw new UserError(`This process was given a GPU. ${messageOf(error)} To do without it, set "device: cpu".`);
    const note = `There is an NVIDIA GPU, but the model runs on the CPU. ${messageOf(error)}`;
    return { ...(await tried("cpu", precision, options)), note };
  }
}

export function hostBytes(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Infinity);
}

/** Why a graph cannot run on a device, if it cannot. WebGPU does not tell its size, so only the host is checked. */
export function memoryShortage(device: Device, outputs: readonly Tensor[], sizes: Sizes): string | undefined {
  const weights = weightBytes(outputs);
  const total = weights + ALLOCATOR_MARGIN * workingBytes(outputs, sizes);
  const gpuBytes = device.provider === "cuda" ? nvidiaGpus()[device.deviceId ?? 0]?.freeBytes : undefined;
  // On their way to a GPU, the weights pass through the host's memory.
  const limits = [
    {
      place: "this machine",
      needed: PROCESS_BYTES + (device.provider === "cpu" ? total : weights),
      there: hostBytes(),
    },
    { place: "the GPU", needed: CUDA_BYTES + total, there: gpuBytes ?? Infinity },
  ];
  const short = limits.find(({ needed, there }) => needed > there);
  return (
    short &&
    `The model needs ${formatBytes(short.needed)} of memory, of which ${formatBytes(weights)} are weights, ` +
      `but ${short.place} has ${formatBytes(short.there)}.`
  );
}
