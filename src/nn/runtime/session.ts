/** A graph, compiled and holding its weights on a device. */
import { availableParallelism } from "node:os";
import type { InferenceSession } from "onnxruntime-common";
import { mapConcurrently } from "../../util/collections.ts";
import { isPrimitive, type Node, nodesOf, type Tensor } from "../graph/tensor.ts";
import type { Provider } from "./onnx-forms.ts";
import { loadOnnxRuntime, type OnnxRuntime } from "./onnx-runtime.ts";
import { writeOnnx } from "./onnx-writer.ts";

/** The values of a graph's inputs, flat and row by row. Those that the graph does not use are ignored. */
export type Feeds = Iterable<readonly [input: Tensor, values: Float32Array | readonly number[]]>;

export interface SessionOptions {
  provider: Provider;
  /** For the CPU. The default is every core. */
  threads?: number;
  /** Which of several GPUs. */
  deviceId?: number;
  /** There is no backward pass, so operators may be fused, and weights packed for their one use. */
  isForwardOnly?: boolean;
  /** The start of the path of a file that ONNX Runtime writes each operator's times to. */
  profile?: string;
}

export class Session<Name extends string> {
  private constructor(
    private readonly runtime: OnnxRuntime,
    private readonly native: InferenceSession,
    private readonly inputs: Set<Node>,
    private readonly outputs: [Name, string][],
    /** The CPU provider computes on these very buffers, so they must live as long as it does. */
    private readonly weights: unknown[],
    private readonly isProfiling: boolean,
  ) {}

  static async open<Name extends string>(
    outputs: Record<Name, Tensor>,
    { provider, threads = availableParallelism(), deviceId = 0, profile, isForwardOnly }: SessionOptions,
  ): Promise<Session<Name>> {
    const runtime = await loadOnnxRuntime();
    const tensors = Object.values<Tensor>(outputs);
    // ONNX Runtime's rewrites would merge what is recomputed on purpose, and change the order that bounds memory.
    const isRewritten = isForwardOnly === true && provider === "cpu";
    const model = writeOnnx(tensors, provider, isRewritten);
    const externalData = await mapConcurrently([...model.weights], 4, async ([path, { parameters }]) => ({
      path,
      data: await parameters.read(),
    }));
    const native = await runtime.InferenceSession.create(model.bytes, {
      executionProviders: [provider === "cuda" ? { name: provider, deviceId } : provider],
      intraOpNumThreads: threads,
      graphOptimizationLevel: isRewritten ? "extended" : "disabled",
      enableMemPattern: false,
      externalData,
      logSeverityLevel: 4,
      ...(profile && { enableProfiling: true, profileFilePrefix: profile }),
      // One copy of each weight serves both passes. Packed copies, one for each, would triple the memory.
      extra: {
        session: {
          use_external_initializer_file_buffers_directly: "1",
          disable_prepacking: isForwardOnly ? "0" : "1",
          // In the pool of working memory, whose blocks are rounded up, they would take gigabytes more.
          ...(provider === "cuda" && { use_device_allocator_for_initializers: "1" }),
          // Between calls, the cores are for our own threads.
          force_spinning_stop: "1",
        },
      },
    });
    const inputs = new Set(nodesOf(tensors).filter((node) => isPrimitive(node, "Input")));
    const names = (Object.keys(outputs) as Name[]).map((name, index): [Name, string] => [
      name,
      model.outputNames[index]!,
    ]);
    return new Session(runtime, native, inputs, names, provider === "cpu" ? externalData : [], Boolean(profile));
  }

  async run(feeds: Feeds): Promise<Record<Name, Float32Array>> {
    const given: Record<string, InstanceType<OnnxRuntime["Tensor"]>> = {};
    const sizes = new Map<string, number>();
    for (const [{ node, shape, type }, values] of feeds) {
      if (!isPrimitive(node, "Input") || !this.inputs.has(node)) continue;
      // An input may have one named size that no earlier input has settled.
      const known = shape.map((size) => (typeof size === "number" ? size : sizes.get(size)));
      const rest = values.length / known.reduce((product: number, size) => product * (size ?? 1), 1);
      if (known.includes(undefined)) sizes.set(shape[known.indexOf(undefined)] as string, rest);
      const dims = known.map((size) => size ?? rest);
      given[node.parameters.name] =
        type === "int64"
          ? new this.runtime.Tensor(BigInt64Array.from(values, BigInt), dims)
          : new this.runtime.Tensor(values instanceof Float32Array ? values : Float32Array.from(values), dims);
    }
    const results = await this.native.run(given, { logSeverityLevel: 4 });
    const named = this.outputs.map(([name, written]) => [name, results[written]!.data]);
    return Object.fromEntries(named) as Record<Name, Float32Array>;
  }

  async close(): Promise<void> {
    if (this.isProfiling) this.native.endProfiling();
    await this.native.release();
    this.weights.length = 0;
  }
}
