/** How much memory a graph needs, worked out before anything is loaded. */
import { sum } from "../../util/collections.ts";
import { BLOCK_ROWS, resultsOf } from "./blocks.ts";
import { BYTES, isPrimitive, type Node, nodesOf, type Tensor } from "./tensor.ts";

/** The largest value of each size that is only known at run time. */
export type Sizes = (name: string) => number;

function bytesOf({ shape, type }: Tensor, sizes: Sizes): number {
  const factors = shape.flatMap((size) => String(size).split(" * "));
  return factors.reduce((product, factor) => product * (Number(factor) || sizes(factor)), BYTES[type]);
}

/** What a node holds while it runs, beside its inputs and outputs. */
function scratchBytes(node: Node, sizes: Sizes): number {
  if (isPrimitive(node, "CrossEntropy")) return bytesOf(node.outputs[1]!, sizes);
  if (!isPrimitive(node, "Blocks")) return 0;
  const { maxRows, results } = node.parameters;
  const blockSizes: Sizes = (name) => (name === BLOCK_ROWS ? Math.min(maxRows, sizes(name)) : sizes(name));
  return workingBytes(resultsOf(results), blockSizes) + sum(node.outputs.map((output) => bytesOf(output, sizes)));
}

/** The most that is held at once, weights apart. */
export function workingBytes(outputs: readonly Tensor[], sizes: Sizes): number {
  const size = (tensor: Tensor): number => (tensor.node.inputs.length > 0 ? bytesOf(tensor, sizes) : 0);
  // Going backwards, a tensor is held from its last use until the node that makes it.
  const held = new Set(outputs);
  let bytes = sum([...held].map(size));
  let peak = 0;
  for (const node of nodesOf(outputs).reverse()) {
    for (const tensor of [...node.inputs, ...node.outputs]) {
      if (!held.has(tensor)) bytes += size(tensor);
      held.add(tensor);
    }
    peak = Math.max(peak, bytes + scratchBytes(node, sizes));
    bytes -= sum(node.outputs.map(size));
  }
  return peak;
}

export function weightBytes(outputs: readonly Tensor[]): number {
  const weights = nodesOf(outputs).filter((node) => isPrimitive(node, "Weight"));
  return sum(weights.map(({ outputs }) => bytesOf(outputs[0]!, () => 1)));
}
