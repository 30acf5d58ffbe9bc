/** Symbolic tensors. Each names the node that makes it, so a graph is just its outputs. Nothing here computes. */

/** A size, or the name of one that is only known at run time, or a product such as "3 * tokens". */
export type Dim = number | string;
export type Shape = readonly Dim[];
export type FloatType = "float32" | "float16" | "bfloat16";
export type DataType = FloatType | "int64" | "int8";

export const BYTES: Record<DataType, number> = { float32: 4, float16: 2, bfloat16: 2, int64: 8, int8: 1 };

export interface TensorType {
  readonly shape: Shape;
  readonly type: DataType;
}

export interface Tensor extends TensorType {
  readonly node: Node;
}

/** One block's share of the work of `mapBlocks`. */
export interface Block {
  /** The block's row of the table of blocks, one value to a tensor. */
  bounds: Tensor[];
  /** The block's rows of each input that is split. */
  rows: Tensor[];
  shared: Tensor[];
}

export interface BlockResults {
  /** Joined along the first axis. */
  rows: Tensor[];
  /** Added up over the blocks. Each is shaped like the shared input at its index. */
  sums?: [sharedIndex: number, term: Tensor][];
}

type Plain = Record<never, never>;

/** Every primitive, with its parameters. Each has an entry in the tables of derivatives and of ONNX forms. */
export interface Primitives {
  Input: { name: string };
  Constant: { values: readonly number[] };
  /** `read` gives its bytes. It is called when a session opens, so a graph can be sized before any is loaded. */
  Weight: { read(): Promise<Uint8Array> };
  Placeholder: Plain;
  Add: Plain;
  Sub: Plain;
  Mul: Plain;
  Div: Plain;
  Min: Plain;
  Exp: Plain;
  Log: Plain;
  Sqrt: Plain;
  Tanh: Plain;
  Erf: Plain;
  Sigmoid: Plain;
  Sign: Plain;
  Silu: Plain;
  Gelu: { approximate: "none" | "tanh" };
  Cast: Plain;
  MatMul: { transposeA: boolean; transposeB: boolean; scale: number };
  IntegerMatMul: Plain;
  Sum: { axes: readonly number[] };
  ExpandLike: Plain;
  Reshape: Plain;
  Transpose: { order: readonly number[] };
  Concat: { axis: number };
  Split: { axis: number };
  Slice: { axis: number };
  PadLike: { axis: number };
  Gather: Plain;
  ScatterLike: Plain;
  Softmax: Plain;
  FusedAttention: { heads: number; scale: number };
  Norm: { epsilon: number; centred: boolean };
  Rotate: { headSize: number };
  CrossEntropy: Plain;
  Blocks: { maxRows: number; build(block: Block): BlockResults; block: Block; results: BlockResults };
}
export type Primitive = keyof Primitives;

export interface Node<P extends Primitive = Primitive> {
  /** Nodes run in the order in which they were made. */
  readonly order: number;
  readonly primitive: P;
  readonly parameters: Primitives[P];
  readonly inputs: readonly Tensor[];
  readonly outputs: readonly Tensor[];
  /** The call of `recomputed` that made it. */
  readonly region?: object;
}

let nodesMade = 0;
let openRegion: object | undefined;

export function addNode<P extends Primitive>(
  primitive: P,
  parameters: Primitives[P],
  inputs: readonly Tensor[],
  types: readonly TensorType[],
): Tensor[] {
  const outputs: Tensor[] = [];
  const node: Node<P> = { order: nodesMade++, primitive, parameters, inputs, outputs, region: openRegion };
  outputs.push(...types.map(({ shape, type }) => ({ node, shape, type })));
  return outputs;
}

/** What `build` computes is not kept for the backward pass, but computed again there: time for memory. */
export function recomputed<Result>(build: () => Result): Result {
  const outer = openRegion;
  openRegion ??= {};
  try {
    return build();
  } finally {
    openRegion = outer;
  }
}

/** The nodes that `outputs` depend on, in the order in which they run. */
export function nodesOf(outputs: readonly Tensor[]): Node[] {
  const found = new Set(outputs.map(({ node }) => node));
  for (const { inputs } of found) for (const { node } of inputs) found.add(node);
  return [...found].sort((a, b) => a.order - b.order);
}

export function isPrimitive<P extends Primitive>(node: Node, primitive: P): node is Node<P> {
  return node.primitive === primitive;
}

/** A size that must be known when the graph is built. Negative axes count from the end. */
export function sizeOf({ shape }: Pick<TensorType, "shape">, axis: number): number {
  const size = shape.at(axis);
  if (typeof size !== "number") throw new Error(`Axis ${axis} of [${shape}] has no fixed size.`);
  return size;
}

export function input(name: string, shape: Shape, type: DataType = "float32"): Tensor {
  return addNode("Input", { name }, [], [{ shape, type }])[0]!;
}

/** A few numbers, written into the graph. */
export function constant(
  values: readonly number[],
  shape: Shape = [values.length],
  type: DataType = "float32",
): Tensor {
  return addNode("Constant", { values }, [], [{ shape, type }])[0]!;
}

/** A large constant, which stays on the device. */
export function weight(type: TensorType, read: () => Promise<ArrayBufferView> | ArrayBufferView): Tensor {
  const readBytes = async (): Promise<Uint8Array> => {
    const { buffer, byteOffset, byteLength } = await read();
    return new Uint8Array(buffer, byteOffset, byteLength);
  };
  return addNode("Weight", { read: readBytes }, [], [type])[0]!;
}
