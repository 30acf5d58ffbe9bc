/** The operations on tensors. Shapes are checked as the graph is built, and broadcast as in NumPy. */
import { sum as total } from "../../util/collections.ts";
import {
  addNode,
  constant,
  type DataType,
  type Dim,
  type Primitive,
  type Primitives,
  type Shape,
  sizeOf,
  type Tensor,
} from "./tensor.ts";

export type Operand = Tensor | number;

/** A node with one output, of its first input's type. */
function apply<P extends Primitive>(
  primitive: P,
  parameters: Primitives[P],
  inputs: Tensor[],
  shape = inputs[0]!.shape,
): Tensor {
  return addNode(primitive, parameters, inputs, [{ shape, type: inputs[0]!.type }])[0]!;
}

function broadcast(a: Shape, b: Shape): Dim[] {
  const rank = Math.max(a.length, b.length);
  return Array.from({ length: rank }, (_, axis) => {
    const [first, second] = [a.at(axis - rank) ?? 1, b.at(axis - rank) ?? 1];
    if (first !== second && first !== 1 && second !== 1) throw new Error(`[${a}] and [${b}] do not broadcast.`);
    return first === 1 ? second : first;
  });
}

function binary(primitive: "Add" | "Sub" | "Mul" | "Div" | "Min"): (a: Operand, b: Operand) => Tensor {
  return (...operands) => {
    const [a, b] = operands.map((each) => (typeof each === "number" ? constant([each], []) : each));
    return apply(primitive, {}, [a!, b!], broadcast(a!.shape, b!.shape));
  };
}

export const add = binary("Add");
export const sub = binary("Sub");
export const mul = binary("Mul");
export const div = binary("Div");
export const min = binary("Min");

export const exp = (x: Tensor): Tensor => apply("Exp", {}, [x]);
export const log = (x: Tensor): Tensor => apply("Log", {}, [x]);
export const sqrt = (x: Tensor): Tensor => apply("Sqrt", {}, [x]);
export const tanh = (x: Tensor): Tensor => apply("Tanh", {}, [x]);
export const erf = (x: Tensor): Tensor => apply("Erf", {}, [x]);
export const sigmoid = (x: Tensor): Tensor => apply("Sigmoid", {}, [x]);
export const sign = (x: Tensor): Tensor => apply("Sign", {}, [x]);
export const silu = (x: Tensor): Tensor => apply("Silu", {}, [x]);
export const gelu = (x: Tensor, approximate: "none" | "tanh" = "none"): Tensor => apply("Gelu", { approximate }, [x]);
/** Over the last axis. */
export const softmax = (x: Tensor): Tensor => apply("Softmax", {}, [x]);

/** Each query of one sequence attends to all its keys. It has no derivative. */
export function fusedAttention(projections: Tensor[], heads: number, scale: number): Tensor {
  return apply("FusedAttention", { heads, scale }, projections);
}

export function cast(x: Tensor, type: DataType): Tensor {
  return x.type === type ? x : addNode("Cast", {}, [x], [{ shape: x.shape, type }])[0]!;
}

/** Multiplies over the last two axes. It is computed in the precision of `b`, and returned in that of `a`. */
export function matmul(
  a: Tensor,
  b: Tensor,
  { transposeA = false, transposeB = false, scale = 1 }: Partial<Primitives["MatMul"]> = {},
): Tensor {
  const [rows, inner] = transposeA ? a.shape.slice(-2).reverse() : a.shape.slice(-2);
  const [depth, columns] = transposeB ? b.shape.slice(-2).reverse() : b.shape.slice(-2);
  if (inner !== depth) throw new Error(`[${a.shape}] and [${b.shape}] cannot be multiplied.`);
  const shape = [...broadcast(a.shape.slice(0, -2), b.shape.slice(0, -2)), rows!, columns!];
  return cast(apply("MatMul", { transposeA, transposeB, scale }, [cast(a, b.type), b], shape), a.type);
}

/** The summed axes stay, with size 1. */
export function sum(x: Tensor, over: readonly number[] = [-1]): Tensor {
  const axes = over.map((axis) => (axis + x.shape.length) % x.shape.length);
  const shape = x.shape.map((size, axis) => (axes.includes(axis) ? 1 : size));
  return axes.length === 0 ? x : apply("Sum", { axes }, [x], shape);
}

/** Over the last axis, which stays. */
export const mean = (x: Tensor): Tensor => div(sum(x), sizeOf(x, -1));

export const expandLike = (x: Tensor, like: Tensor): Tensor => apply("ExpandLike", {}, [x, like], like.shape);

/** All named sizes but one must keep their axis. */
export function reshape(x: Tensor, shape: Shape): Tensor {
  return String(shape) === String(x.shape) ? x : apply("Reshape", {}, [x], shape);
}

export function transpose(x: Tensor, order: readonly number[] = [1, 0]): Tensor {
  const shape = order.map((axis) => x.shape[axis]!);
  return apply("Transpose", { order }, [x], shape);
}

export function concat(parts: Tensor[], axis: number): Tensor {
  const size = total(parts.map((part) => sizeOf(part, axis)));
  return parts.length === 1 ? parts[0]! : apply("Concat", { axis }, parts, parts[0]!.shape.with(axis, size));
}

export function split(x: Tensor, sizes: readonly number[], axis: number): Tensor[] {
  const types = sizes.map((size) => ({ type: x.type, shape: x.shape.with(axis, size) }));
  return sizes.length === 1 ? [x] : addNode("Split", { axis }, [x], types);
}

/** From `start` up to `end`, which each hold one integer. `size` names the result's size along the axis. */
export function slice(x: Tensor, axis: number, start: Tensor, end: Tensor, size: Dim): Tensor {
  return apply("Slice", { axis }, [x, start, end], x.shape.with(axis, size));
}

/** Undoes `slice`, with zeros for what it left out. */
export function padLike(x: Tensor, axis: number, start: Tensor, end: Tensor, like: Tensor): Tensor {
  return apply("PadLike", { axis }, [x, start, end, like], like.shape);
}

/** The rows of `table` at a list of indices. */
export function gather(table: Tensor, indices: Tensor): Tensor {
  return apply("Gather", {}, [table, indices], table.shape.with(0, indices.shape[0]!));
}

/** Zeros, with each of `rows` added at its index. */
export function scatterLike(rows: Tensor, indices: Tensor, like: Tensor): Tensor {
  return apply("ScatterLike", {}, [rows, indices, like], like.shape);
}

export function rmsNorm(x: Tensor, scale: Tensor, epsilon: number): Tensor {
  return apply("Norm", { epsilon, centred: false }, [x, scale]);
}

export function layerNorm(x: Tensor, scale: Tensor, bias: Tensor, epsilon: number): Tensor {
  return apply("Norm", { epsilon, centred: true }, [x, scale, bias]);
}

/** Each row's angles, as [rows, headSize / 2], and the numbers 0, 1, 2... of the rows. */
export interface Angles {
  cos: Tensor;
  sin: Tensor;
  rowNumbers: Tensor;
}

/** Rotary position embedding of [rows, heads * headSize]: turns each head's first half against its second. */
export function rotate(x: Tensor, { cos, sin, rowNumbers }: Angles): Tensor {
  return apply("Rotate", { headSize: 2 * sizeOf(cos, 1) }, [x, cos, sin, rowNumbers]);
}

/** For each row of `hidden`, -log softmax(hidden * classes^T) at its target, as [rows, 1]. */
export function crossEntropy(hidden: Tensor, classes: Tensor, targets: Tensor): Tensor {
  const shapes = [1, classes.shape[0]!].map((width) => [hidden.shape[0]!, width]);
  // The second output, the probabilities, is there for the derivative.
  const types = shapes.map((shape) => ({ shape, type: hidden.type }));
  return addNode("CrossEntropy", {}, [hidden, classes, targets], types)[0]!;
}
