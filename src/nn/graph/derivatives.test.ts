import { describe, expect, test } from "vitest";
import { DEVICES } from "../../../test/devices.ts";
import { noise } from "../../../test/tiny-models.ts";
import { Session } from "../runtime/session.ts";
import { mapBlocks } from "./blocks.ts";
import { DERIVATIVES } from "./derivatives.ts";
import { gradients } from "./gradients.ts";
import * as ops from "./ops.ts";
import { constant, input, nodesOf, recomputed } from "./tensor.ts";

const integers = (values, shape) => constant(values, shape, "int64");
const positive = (x) => ops.add(x, 1.5);
const [one, three] = [integers([1]), integers([3])];
const table = { table: integers([0, 2, 1, 2, 5, 0], [2, 3]), maxRows: 3 };
const angles = noise("angles", 6).map((value) => 3 * value);
const [cos, sin] = [Math.cos, Math.sin].map((each) => constant([...angles].map(each), [3, 2]));
const product = (options) => (a, b) => ops.matmul(a, b, options);

/** Each case has a function, and the shapes of its inputs, written as "2x3". */
const CASES = {
  add: [ops.add, "2x3 3"],
  sub: [ops.sub, "2x1 2x3"],
  mul: [ops.mul, "2x1x3 4x1"],
  div: [(a, b) => ops.div(a, positive(b)), "2x3 2x1"],
  min: [ops.min, "2x3 3"],
  exp: [ops.exp, "5"],
  log: [(x) => ops.log(positive(x)), "5"],
  sqrt: [(x) => ops.sqrt(positive(x)), "5"],
  tanh: [ops.tanh, "5"],
  erf: [ops.erf, "5"],
  sigmoid: [ops.sigmoid, "5"],
  sign: [(x) => ops.mul(ops.sign(x), x), "5"],
  silu: [(x) => ops.silu(ops.mul(x, 4)), "8"],
  gelu: [(x) => ops.gelu(ops.mul(x, 3)), "8"],
  "gelu by tanh": [(x) => ops.gelu(ops.mul(x, 3), "tanh"), "8"],
  softmax: [ops.softmax, "2x2x5"],
  matmul: [product({ scale: 0.5 }), "2x3 3x4"],
  "matmul, first transposed": [product({ transposeA: true }), "3x2 3x4"],
  "matmul, second transposed": [product({ transposeB: true }), "2x3 4x3"],
  "matmul, both transposed": [product({ transposeA: true, transposeB: true }), "3x2 4x3"],
  "matmul of batches": [product({ transposeB: true, scale: 2 }), "2x2x2x3 2x1x4x3"],
  "matmul of a batch by a matrix": [product(), "2x2x3 3x4"],
  sum: [(x) => ops.sum(x, [0, 2]), "2x3x2"],
  mean: [ops.mean, "2x3"],
  expandLike: [(a, b) => ops.mul(ops.expandLike(a, b), b), "3 2x3"],
  reshape: [(x) => ops.reshape(x, [3, 2]), "2x3"],
  transpose: [(x) => ops.transpose(x, [2, 0, 1]), "2x3x4"],
  concat: [(a, b) => ops.concat([a, b], 1), "2x3 2x1"],
  "split, with a part unused": [(x) => ops.mul(...ops.split(x, [1, 2, 2], 1).slice(1)), "2x5"],
  slice: [(x) => ops.slice(x, 1, one, three, 2), "2x5x2"],
  padLike: [(a, b) => ops.mul(ops.padLike(a, 0, one, three, b), b), "2x2 4x2"],
  "gather, with repeats": [(x) => ops.gather(x, integers([2, 0, 2])), "4x2"],
  scatterLike: [(a, b) => ops.mul(ops.scatterLike(a, integers([2, 0, 2]), b), b), "3x2 4x2"],
  rmsNorm: [(x, scale) => ops.rmsNorm(x, scale, 0.01), "2x2x4 4"],
  layerNorm: [(x, scale, bias) => ops.layerNorm(x, scale, bias, 0.01), "3x4 4 4"],
  rotate: [(x) => ops.rotate(x, { cos, sin, rowNumbers: integers([0, 1, 2]) }), "3x8"],
  crossEntropy: [(hidden, classes) => ops.crossEntropy(hidden, classes, integers([4, 0, 4])), "3x2 5x2"],
  mapBlocks: [
    (x, matrix) =>
      mapBlocks(table, { rows: [x], shared: [matrix] }, ({ bounds, rows, shared }) => ({
        rows: [ops.tanh(ops.matmul(rows[0], ops.mul(shared[0], ops.gather(shared[0], bounds[2]))))],
      }))[0],
    "5x2 2x3",
  ],
  recomputed: [
    (a, b) =>
      ops.mul(
        recomputed(() => ops.tanh(ops.mul(ops.exp(a), b))),
        a,
      ),
    "4 4",
  ],
};

function build([apply, shapes]) {
  const inputs = shapes.split(" ").map((shape, index) => input(`x${index}`, shape.split("x").map(Number)));
  const output = apply(...inputs);
  const count = ({ shape }) => shape.reduce((total, size) => total * size, 1);
  const weighted = ops.mul(output, constant([...noise("weights", count(output))], output.shape));
  const loss = ops.sum(weighted, [...output.shape.keys()]);
  return { inputs, loss, feeds: inputs.map((tensor, index) => [tensor, noise(`input ${index}`, count(tensor))]) };
}

test("every rule has a case", () => {
  const covered = Object.values(CASES).flatMap((each) => nodesOf([build(each).loss]).map((node) => node.primitive));
  // Finite differences are too coarse in half precision, so casts have a test of their own.
  const forwardOnly = ["IntegerMatMul", "FusedAttention"];
  expect(new Set([...covered, ...forwardOnly, "Cast", "Weight", "Placeholder"])).toEqual(
    new Set(Object.keys(DERIVATIVES)),
  );
  for (const primitive of forwardOnly) expect(DERIVATIVES[primitive]).toThrow("no derivative");
});

describe.each(DEVICES)("on $name", ({ device }) => {
  test.skipIf(!device).each(Object.keys(CASES))("the derivative of %s matches finite differences", async (name) => {
    const { inputs, loss, feeds } = build(CASES[name]);
    const session = await Session.open({ loss, ...gradients(loss, inputs) }, device);
    const onCpu = await Session.open({ loss }, { provider: "cpu", threads: 1 });
    const found = await session.run(feeds);
    expect(found.loss[0]).toBeCloseTo((await onCpu.run(feeds)).loss[0], 4);
    const step = 4e-3;
    for (const [which, [, values]] of feeds.entries()) {
      expect(found[which]).toHaveLength(values.length);
      for (const [index, value] of values.entries()) {
        const at = async (offset) => {
          values[index] = value + offset;
          return (await onCpu.run(feeds)).loss[0];
        };
        const slope = ((await at(step)) - (await at(-step))) / (2 * step);
        values[index] = value;
        expect(found[which][index]).toBeCloseTo(slope, 3);
      }
    }
    await Promise.all([session.close(), onCpu.close()]);
  });

  test.skipIf(!device)("a gradient passes through a cast", async () => {
    const x = input("x", [2]);
    const rounded = ops.cast(ops.cast(x, "float16"), "float32");
    const session = await Session.open({ slope: gradients(ops.mul(rounded, rounded), [x])[0] }, device);
    expect([...(await session.run([[x, [1.5, -3]]])).slope]).toEqual([3, -6]);
    await session.close();
  });

  test.skipIf(!device)("many rows added at one index all count, whatever the threads", async () => {
    const [rows, indices] = [input("rows", ["n", 256]), input("indices", ["n"], "int64")];
    const session = await Session.open({ sums: ops.scatterLike(rows, indices, rows) }, device);
    const { sums } = await session.run([
      [rows, new Float32Array(2000 * 256).fill(1)],
      [indices, Array(2000).fill(0)],
    ]);
    expect(new Set(sums.subarray(0, 256))).toEqual(new Set([2000]));
    await session.close();
  });
});

test("a block cannot use a tensor that it was not handed, since that would get no gradient", () => {
  const [x, other] = [input("x", [5, 2]), input("other", [2])];
  const leaky = ({ rows }) => ({ rows: [ops.mul(rows[0], other)] });
  expect(() => mapBlocks(table, { rows: [x], shared: [] }, leaky)).toThrow("not handed");
});
