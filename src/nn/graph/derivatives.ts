/** One rule for each primitive: from the gradient of its output to that of each input. No model has a backward pass. */
import { mapBlocks } from "./blocks.ts";
import {
  add,
  cast,
  concat,
  div,
  erf,
  exp,
  expandLike,
  gather,
  matmul,
  mean,
  mul,
  padLike,
  reshape,
  rotate,
  scatterLike,
  sigmoid,
  sign,
  slice,
  split,
  sqrt,
  sub,
  sum,
  tanh,
  transpose,
} from "./ops.ts";
import { constant, type Primitive, type Primitives, sizeOf, type Tensor, type TensorType } from "./tensor.ts";

/** What a rule is told of one node. Asking for `x` or `y` keeps that tensor until the backward pass. */
export interface Site<P extends Primitive> {
  parameters: Primitives[P];
  /** The gradient of the first output. */
  g: Tensor;
  /** The gradient of each output that has one. */
  gradients: (Tensor | undefined)[];
  x(index?: number): Tensor;
  y(index?: number): Tensor;
  inputs: readonly TensorType[];
  outputs: readonly TensorType[];
  /** For each input, whether its gradient is needed. */
  wanted: boolean[];
  backward(seeds: [output: Tensor, gradient: Tensor][], inputs: Tensor[]): (Tensor | undefined)[];
}

/** For each input, how to make its gradient. Only those that are needed are made. */
type Rule<P extends Primitive> = (site: Site<P>) => ((() => Tensor | undefined) | undefined)[];

/** Sums a gradient over the axes along which its input was broadcast. */
function unbroadcast(g: Tensor, { shape }: TensorType): Tensor {
  const axes = [...g.shape.keys()].filter((axis) => g.shape[axis] !== (shape.at(axis - g.shape.length) ?? 1));
  return reshape(sum(g, axes), shape);
}

/** The rule of a primitive whose inputs broadcast. */
function broadcasting<P extends Primitive>(rule: (site: Site<P>) => (() => Tensor)[]): Rule<P> {
  return (site) => rule(site).map((make, index) => () => unbroadcast(make(), site.inputs[index]!));
}

function geluSlope(x: Tensor, approximate: "none" | "tanh"): Tensor {
  const square = mul(x, x);
  if (approximate === "none") {
    const density = mul(exp(mul(square, -0.5)), 1 / Math.sqrt(2 * Math.PI));
    return add(add(mul(erf(mul(x, Math.SQRT1_2)), 0.5), 0.5), mul(x, density));
  }
  const [linear, cubic] = [Math.sqrt(2 / Math.PI), 0.044715 * Math.sqrt(2 / Math.PI)];
  const gate = add(mul(tanh(mul(x, add(mul(square, cubic), linear))), 0.5), 0.5);
  const innerSlope = mul(x, add(mul(square, 6 * cubic), 2 * linear));
  return mul(gate, add(mul(innerSlope, sub(1, gate)), 1));
}

const norm: Rule<"Norm"> = ({ g, x, inputs, parameters: { epsilon, centred } }) => {
  const centre = (each: Tensor): Tensor => (centred ? sub(each, mean(each)) : each);
  const values = centre(x());
  const variance = add(mean(mul(values, values)), epsilon);
  const deviation = sqrt(variance);
  return [
    () => {
      const scaled = mul(g, x(1));
      const along = div(mean(mul(scaled, values)), variance);
      return mul(sub(centre(scaled), mul(values, along)), div(1, deviation));
    },
    () => unbroadcast(mul(g, div(values, deviation)), inputs[1]!),
    () => unbroadcast(g, inputs[2]!),
  ];
};

const product: Rule<"MatMul"> = broadcasting(({ g, x, parameters: { transposeA, transposeB, scale } }) => [
  () =>
    transposeA
      ? matmul(x(1), g, { transposeA: transposeB, transposeB: true, scale })
      : matmul(g, x(1), { transposeB: !transposeB, scale }),
  () =>
    transposeB
      ? matmul(g, x(), { transposeA: true, transposeB: transposeA, scale })
      : matmul(x(), g, { transposeA: !transposeA, scale }),
]);

/** A second loop, which builds each block again and goes back through it. */
const blocks: Rule<"Blocks"> = ({ gradients, x, wanted, backward, parameters }) => {
  const { maxRows, build, block, results } = parameters;
  if (gradients.slice(results.rows.length).some(Boolean)) throw new Error("A sum over blocks has no derivative.");
  const splitCount = block.rows.length;
  const operands = wanted.slice(1).map((_, index) => x(index + 1));
  const seeded = [...gradients.keys()].filter((index) => gradients[index]);
  let reached: number[] = [];
  const made = mapBlocks(
    { table: x(), maxRows },
    {
      rows: [...operands.slice(0, splitCount), ...seeded.map((index) => gradients[index]!)],
      shared: operands.slice(splitCount),
    },
    ({ bounds, rows, shared }) => {
      const own = [...rows.slice(0, splitCount), ...shared];
      const outputs = build({ bounds, rows: rows.slice(0, splitCount), shared }).rows;
      const asked = [...own.keys()].filter((index) => wanted[index + 1]);
      const found = backward(
        seeded.map((output, index) => [outputs[output]!, rows[splitCount + index]!]),
        asked.map((index) => own[index]!),
      );
      const gradientOf = (index: number): Tensor => found[asked.indexOf(index)]!;
      reached = asked.filter(gradientOf);
      return {
        rows: reached.filter((index) => index < splitCount).map(gradientOf),
        sums: reached.filter((index) => index >= splitCount).map((index) => [index - splitCount, gradientOf(index)]),
      };
    },
  );
  return wanted.map((_, index) => () => made[reached.indexOf(index - 1)]);
};

const none = (): [] => [];

function forwardOnly(): never {
  throw new Error("A graph that was built to run only forwards has no derivative.");
}

export const DERIVATIVES: { [P in Primitive]: Rule<P> } = {
  Input: none,
  Constant: none,
  Weight: none,
  Placeholder: none,
  Sign: none,
  Add: broadcasting(({ g }) => [() => g, () => g]),
  Sub: broadcasting(({ g }) => [() => g, () => mul(g, -1)]),
  Mul: broadcasting(({ g, x }) => [() => mul(g, x(1)), () => mul(g, x(0))]),
  Div: broadcasting(({ g, x, y }) => [() => div(g, x(1)), () => mul(div(mul(g, y()), x(1)), -1)]),
  Min: broadcasting(({ g, x }) => [-0.5, 0.5].map((side) => () => mul(g, add(mul(sign(sub(x(0), x(1))), side), 0.5)))),
  Exp: ({ g, y }) => [() => mul(g, y())],
  Log: ({ g, x }) => [() => div(g, x())],
  Sqrt: ({ g, y }) => [() => div(g, mul(y(), 2))],
  Tanh: ({ g, y }) => [() => mul(g, sub(1, mul(y(), y())))],
  Erf: ({ g, x }) => [() => mul(g, mul(exp(mul(mul(x(), x()), -1)), 2 / Math.sqrt(Math.PI)))],
  Sigmoid: ({ g, y }) => [() => mul(g, mul(y(), sub(1, y())))],
  Silu: ({ g, x, y }) => [() => mul(g, add(y(), mul(sigmoid(x()), sub(1, y()))))],
  Gelu: ({ g, x, parameters }) => [() => mul(g, geluSlope(x(), parameters.approximate))],
  Cast: ({ g, inputs }) => [() => cast(g, inputs[0]!.type)],
  MatMul: product,
  IntegerMatMul: forwardOnly,
  FusedAttention: forwardOnly,
  Sum: ({ g, x }) => [() => expandLike(g, x())],
  ExpandLike: broadcasting(({ g }) => [() => g]),
  Reshape: ({ g, inputs }) => [() => reshape(g, inputs[0]!.shape)],
  Transpose: ({ g, parameters: { order } }) => {
    const inverse = order.map((_, axis) => order.indexOf(axis));
    return [() => transpose(g, inverse)];
  },
  Concat: ({ g, inputs, parameters: { axis } }) => {
    const sizes = inputs.map((part) => sizeOf(part, axis));
    return split(g, sizes, axis).map((part) => () => part);
  },
  Split: ({ gradients, y, parameters: { axis } }) => {
    const parts = gradients.map((g, index) => g ?? expandLike(constant([0], []), y(index)));
    return [() => concat(parts, axis)];
  },
  Slice: ({ g, x, parameters: { axis } }) => [() => padLike(g, axis, x(1), x(2), x())],
  PadLike: ({ g, x, inputs, parameters: { axis } }) => [() => slice(g, axis, x(1), x(2), inputs[0]!.shape[axis]!)],
  Gather: ({ g, x }) => [() => scatterLike(g, x(1), x())],
  ScatterLike: ({ g, x }) => [() => gather(g, x(1))],
  Softmax: ({ g, y }) => [() => mul(y(), sub(g, sum(mul(g, y()))))],
  Norm: norm,
  Rotate: ({ g, x }) => [() => rotate(g, { cos: x(1), sin: mul(x(2), -1), rowNumbers: x(3) })],
  // The one-hot targets are never formed: they pick rows instead.
  CrossEntropy: ({ g, x, y }) => [
    () => mul(g, sub(matmul(y(1), x(1)), cast(gather(x(1), x(2)), g.type))),
    () => {
      const weighted = mul(g, x());
      return sub(matmul(y(1), weighted, { transposeA: true }), scatterLike(weighted, x(2), x(1)));
    },
  ],
  Blocks: blocks,
};
