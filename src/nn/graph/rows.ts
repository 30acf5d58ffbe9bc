/** A few rows of a tensor, with no work spent on the others. */
import { gather } from "./ops.ts";
import { addNode, isPrimitive, type Node, nodesOf, type Primitive, type Tensor } from "./tensor.ts";

const ROW_BY_ROW = new Set<Primitive>([
  "Add",
  "Sub",
  "Mul",
  "Div",
  "Min",
  "Tanh",
  "Silu",
  "Gelu",
  "Cast",
  "Norm",
  "IntegerMatMul",
]);

function treatsRowsApart(node: Node): boolean {
  return isPrimitive(node, "MatMul") ? !node.parameters.transposeA : ROW_BY_ROW.has(node.primitive);
}

/**
 * The same as `gather(x, indices)`, but the rows are picked as early as they can be. For a transformer that is right
 * after the last attention, which saves most of a layer.
 */
export function rowsOf(x: Tensor, indices: Tensor): Tensor {
  const mixing = nodesOf([x]).filter((node) => !treatsRowsApart(node));
  const neededWhole = new Set(nodesOf(mixing.map(({ outputs }) => outputs[0]!)));
  const picked = new Map<Tensor, Tensor>();
  const pick = (tensor: Tensor): Tensor => {
    const { node, shape, type } = tensor;
    if (shape[0] !== x.shape[0]) return tensor;
    if (!picked.has(tensor)) {
      const narrow = { shape: shape.with(0, indices.shape[0]!), type };
      const rebuilt = (): Tensor => addNode(node.primitive, node.parameters, node.inputs.map(pick), [narrow])[0]!;
      picked.set(tensor, neededWhole.has(node) ? gather(tensor, indices) : rebuilt());
    }
    return picked.get(tensor)!;
  };
  return pick(x);
}
