/**
 * How each primitive is said in ONNX. Only operators that the CPU, CUDA and WebGPU providers all have are used, and
 * only their first outputs: WebGPU gives wrong values for the optional ones of the normalizations, with no error.
 * `IntegerMatMul` and `FusedAttention` are for the CPU alone.
 */
import { resultsOf } from "../graph/blocks.ts";
import { LARGEST_INTEGER } from "../graph/integer-product.ts";
import { type DataType, type Node, type Primitive, type Primitives, sizeOf, type Tensor } from "../graph/tensor.ts";
import { type Attribute, ELEMENT_TYPES, type Message, type ValueType } from "./onnx-proto.ts";

export type Provider = "cpu" | "cuda" | "webgpu";

/** One ONNX graph being written. Values are known by name. */
export interface GraphWriter {
  provider: Provider;
  emit(operator: string, inputs: string[], attributes?: Record<string, Attribute>): string;
  emitMany(operator: string, inputs: string[], outputs: number, attributes?: Record<string, Attribute>): string[];
  constant(values: readonly number[], type?: DataType, shape?: readonly number[]): string;
  declare(type: ValueType, name?: string): string;
  external(node: Node<"Weight">): string;
  /** Writes what `outputs` need, given the names of the placeholders. */
  write(outputs: Tensor[], known?: [Tensor, string][]): string[];
  subgraph(build: (writer: GraphWriter) => [name: string, type: ValueType][]): Message;
}

type Form<P extends Primitive> = (writer: GraphWriter, inputs: string[], node: Node<P>) => string | string[];

const sameName: Form<Primitive> = (writer, inputs, { primitive }) => writer.emit(primitive, inputs);

function castTo(writer: GraphWriter, value: string, from: DataType, to: DataType): string {
  return from === to ? value : writer.emit("Cast", [value], { to: ELEMENT_TYPES[to] });
}

function zerosLike(writer: GraphWriter, like: string, type: DataType): string {
  const zero = castTo(writer, writer.constant([0], "float32"), "float32", type);
  return writer.emit("Expand", [zero, writer.emit("Shape", [like])]);
}

/** For an operator that wants a batch axis on `names` and its result. */
function asBatchOfOne(writer: GraphWriter, names: string[], emit: (batched: string[]) => string): string {
  const batchAxis = writer.constant([0]);
  return writer.emit("Squeeze", [emit(names.map((name) => writer.emit("Unsqueeze", [name, batchAxis]))), batchAxis]);
}

const product: Form<"MatMul"> = (writer, names, { inputs, parameters: { transposeA, transposeB, scale } }) => {
  const attributes = { transA: Number(transposeA), transB: Number(transposeB), alpha: { float: scale } };
  if (inputs.every(({ shape }) => shape.length === 2)) {
    if (!transposeA || writer.provider !== "cpu") return writer.emit("Gemm", names, attributes);
    // The CPU's kernel would transpose it again for each strip of the result, which takes a quarter longer.
    return writer.emit("Gemm", [writer.emit("Transpose", [names[0]!]), names[1]!], { ...attributes, transA: 0 });
  }
  if (writer.provider !== "webgpu") return writer.emit("com.microsoft:FusedMatMul", names, attributes);
  const operands = [transposeA, transposeB].map((isTransposed, index) => {
    const axes = [...inputs[index]!.shape.keys()];
    const perm = [...axes.slice(0, -2), ...axes.slice(-2).reverse()];
    return isTransposed ? writer.emit("Transpose", [names[index]!], { perm }) : names[index]!;
  });
  const result = writer.emit("MatMul", operands);
  return scale === 1 ? result : writer.emit("Mul", [result, writer.constant([scale], "float32")]);
};

const integerProduct: Form<"IntegerMatMul"> = (writer, [given, mixer, integers, scales], { inputs }) => {
  const inRowsOf = (values: string, width: number): string =>
    writer.emit("Reshape", [values, writer.constant([-1, width])]);
  const mixed = writer.emit("Gemm", [inRowsOf(given!, sizeOf(inputs[1]!, 0)), mixer!]);
  const x = inRowsOf(mixed, sizeOf(inputs[0]!, 1));
  const number = (value: number): string => writer.constant([value], "float32", []);
  const largest = writer.emit("ReduceMax", [writer.emit("Abs", [x]), writer.constant([1])]);
  const steps = writer.emit("Div", [writer.emit("Max", [largest, number(1e-30)]), number(LARGEST_INTEGER)]);
  const flat = writer.emit("Reshape", [steps, writer.constant([-1])]);
  // The quick kernel multiplies unsigned bytes by signed ones.
  const zero = writer.emit("Cast", [number(128)], { to: ELEMENT_TYPES.uint8 });
  const zeros = writer.emit("Expand", [zero, writer.emit("Shape", [flat])]);
  const bytes = writer.emit("QuantizeLinear", [x, flat, zeros], { axis: 0 });
  const whole = writer.emit("com.microsoft:MatMulIntegerToFloat", [bytes, integers!, number(1), scales!, zero]);
  return writer.emit("Mul", [whole, steps]);
};

const crossEntropy: Form<"CrossEntropy"> = (writer, [hidden, classes, targets], { inputs }) => {
  const [own, stored] = [inputs[0]!.type, inputs[1]!.type];
  const scores = writer.emit("Gemm", [castTo(writer, hidden!, own, stored), classes!], { transB: 1 });
  const logits = castTo(writer, scores, stored, own);
  const lastAxis = writer.constant([1]);
  const atTargets = (values: string): string =>
    writer.emit("GatherElements", [values, writer.emit("Unsqueeze", [targets!, lastAxis])], { axis: 1 });
  // On CUDA, ReduceMax would be the only operator to need cuDNN.
  if (writer.provider === "cuda") {
    const logs = writer.emit("LogSoftmax", [logits]);
    return [writer.emit("Neg", [atTargets(logs)]), writer.emit("Exp", [logs])];
  }
  const probabilities = writer.emit("Softmax", [logits]);
  const largest = (values: string): string => writer.emit("ReduceMax", [values, lastAxis]);
  // A target's probability may round to zero, but the largest cannot.
  const logSumExp = writer.emit("Sub", [largest(logits), writer.emit("Log", [largest(probabilities)])]);
  return [writer.emit("Sub", [logSumExp, atTargets(logits)]), probabilities];
};

/**
 * Whether a loop gathers its blocks' rows in a sequence, or else joins them as it goes. On CUDA, adding to a sequence
 * cannot reuse freed memory, so each block would take up to a gigabyte more, until the GPU is full.
 */
function hasSequences({ provider }: GraphWriter): boolean {
  return provider !== "cuda";
}

function loopBody(writer: GraphWriter, [table, ...operands]: string[], loop: Primitives["Blocks"]): Message {
  const { block, results } = loop;
  return writer.subgraph((body) => {
    const iteration = body.declare({ type: "int64", shape: [] });
    const condition: ValueType = { type: "bool", shape: [] };
    const goesOn = body.declare(condition);
    const types = resultsOf(results).map(({ type }, index) => ({
      type,
      isSequence: hasSequences(writer) && index < results.rows.length,
    }));
    const carried = types.map((type) => body.declare(type));
    const count = block.bounds.length;
    const bounds = body.emitMany("Split", [body.emit("Gather", [table!, iteration])], count, { num_outputs: count });
    const values = operands.map((name, index) =>
      index < block.rows.length ? body.emit("Slice", [name, bounds[0]!, bounds[1]!, body.constant([0])]) : name,
    );
    const handed = [...block.bounds, ...block.rows, ...block.shared];
    const known = [...bounds, ...values].map((name, index): [Tensor, string] => [handed[index]!, name]);
    const updated = body.write(resultsOf(results), known).map((name, index): [string, ValueType] => {
      const [type, both] = [types[index]!, [carried[index]!, name]];
      if (index >= results.rows.length) return [body.emit("Add", both), type];
      return [type.isSequence ? body.emit("SequenceInsert", both) : body.emit("Concat", both, { axis: 0 }), type];
    });
    return [[body.emit("Identity", [goesOn]), condition], ...updated];
  });
}

const blocks: Form<"Blocks"> = (writer, names, { parameters }) => {
  const { rows, sums = [] } = parameters.results;
  const shared = names.slice(1 + parameters.block.rows.length);
  const noRows = (result: Tensor): string => {
    if (hasSequences(writer)) return writer.emit("SequenceEmpty", [], { dtype: ELEMENT_TYPES[result.type] });
    const shape = result.shape.map((_, axis) => (axis === 0 ? 0 : sizeOf(result, axis)));
    return castTo(writer, writer.constant([], "float32", shape), "float32", result.type);
  };
  const initial = [...rows.map(noRows), ...sums.map(([index, { type }]) => zerosLike(writer, shared[index]!, type))];
  const count = writer.emit("Squeeze", [writer.emit("Shape", [names[0]!], { end: 1 })]);
  return writer
    .emitMany("Loop", [count, "", ...initial], initial.length, { body: { graph: loopBody(writer, names, parameters) } })
    .map((name, index) =>
      hasSequences(writer) && index < rows.length ? writer.emit("ConcatFromSequence", [name], { axis: 0 }) : name,
    );
};

export const ONNX_FORMS: { [P in Primitive]: Form<P> } = {
  Input: (writer, _, { outputs, parameters }) => writer.declare(outputs[0]!, parameters.name),
  Constant: (writer, _, { outputs: [output], parameters }) =>
    writer.constant(parameters.values, output!.type, output!.shape as number[]),
  Weight: (writer, _, node) => writer.external(node),
  Placeholder: () => {
    throw new Error("A tensor of a block is used outside it.");
  },
  Add: sameName,
  Sub: sameName,
  Mul: sameName,
  Div: sameName,
  Min: sameName,
  Exp: sameName,
  Log: sameName,
  Sqrt: sameName,
  Tanh: sameName,
  Erf: sameName,
  Sigmoid: sameName,
  Sign: sameName,
  Softmax: sameName,
  Gather: sameName,
  Silu: (writer, inputs) => writer.emit("com.microsoft:QuickGelu", inputs, { alpha: { float: 1 } }),
  Gelu: (writer, inputs, { parameters }) => writer.emit("Gelu", inputs, parameters),
  Cast: (writer, [x], { inputs, outputs }) => castTo(writer, x!, inputs[0]!.type, outputs[0]!.type),
  MatMul: product,
  IntegerMatMul: integerProduct,
  Sum: (writer, [x], { parameters }) => writer.emit("ReduceSum", [x!, writer.constant(parameters.axes)]),
  ExpandLike: (writer, [x, like]) => writer.emit("Expand", [x!, writer.emit("Shape", [like!])]),
  Reshape: (writer, [x], { inputs, outputs }) => {
    // 0 keeps the size of the axis, and -1 is whatever size remains.
    const kept = (size: string, axis: number): number => (size === inputs[0]!.shape[axis] ? 0 : -1);
    const sizes = outputs[0]!.shape.map((size, axis) => (typeof size === "number" ? size : kept(size, axis)));
    return writer.emit("Reshape", [x!, writer.constant(sizes)]);
  },
  Transpose: (writer, inputs, { parameters }) => writer.emit("Transpose", inputs, { perm: parameters.order }),
  Concat: (writer, inputs, { parameters }) => writer.emit("Concat", inputs, parameters),
  Split: (writer, [x], { outputs, parameters }) => {
    const sizes = writer.constant(outputs.map((part) => sizeOf(part, parameters.axis)));
    return writer.emitMany("Split", [x!, sizes], outputs.length, parameters);
  },
  Slice: (writer, inputs, { parameters }) => writer.emit("Slice", [...inputs, writer.constant([parameters.axis])]),
  PadLike: (writer, [x, start, end, like], { inputs, parameters: { axis } }) => {
    const after = writer.emit("Sub", [writer.emit("Shape", [like!], { start: axis, end: axis + 1 }), end!]);
    const zeros = (count: number): string[] => (count > 0 ? [writer.constant(Array(count).fill(0))] : []);
    const around = (pad: string): string[] => [...zeros(axis), pad, ...zeros(inputs[0]!.shape.length - axis - 1)];
    return writer.emit("Pad", [x!, writer.emit("Concat", [...around(start!), ...around(after)], { axis: 0 })]);
  },
  // On the CPU, ScatterND loses updates when two threads add at one index.
  ScatterLike: (writer, [rows, indices, like], { outputs: [output] }) => {
    const column = writer.emit("Reshape", [indices!, writer.constant(output!.shape.map((_, axis) => (axis ? 1 : -1)))]);
    const places = writer.emit("Expand", [column, writer.emit("Shape", [rows!])]);
    return writer.emit("ScatterElements", [zerosLike(writer, like!, output!.type), places, rows!], {
      reduction: "add",
    });
  },
  Norm: (writer, inputs, { parameters: { centred, epsilon } }) =>
    writer.emit(`${centred ? "" : "Simplified"}LayerNormalization`, inputs, { axis: -1, epsilon: { float: epsilon } }),
  Rotate: (writer, [x, cos, sin, rowNumbers], { inputs, parameters }) => {
    const attributes = { num_heads: sizeOf(inputs[0]!, 1) / parameters.headSize };
    return asBatchOfOne(writer, [x!, rowNumbers!], (batched) =>
      writer.emit("com.microsoft:RotaryEmbedding", [...batched, cos!, sin!], attributes),
    );
  },
  FusedAttention: (writer, inputs, { parameters: { heads, scale } }) =>
    asBatchOfOne(writer, inputs, (batched) =>
      writer.emit("com.microsoft:MultiHeadAttention", batched, { num_heads: heads, scale: { float: scale } }),
    ),
  CrossEntropy: crossEntropy,
  Blocks: blocks,
};
