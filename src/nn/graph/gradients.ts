/** Reverse-mode differentiation. It only adds nodes, so a gradient is a tensor like any other. */
import { DERIVATIVES, type Site } from "./derivatives.ts";
import { add, expandLike } from "./ops.ts";
import { addNode, constant, type Node, nodesOf, type Primitive, type Tensor } from "./tensor.ts";

/** Gives a tensor to the rule of a node in `region`: as it is or, if the region made it, computed again. */
function recaller(): (tensor: Tensor, region?: object) => Tensor {
  const copies = new Map<Node, Tensor[]>();
  const recall = (tensor: Tensor, region?: object): Tensor => {
    const { node } = tensor;
    if (!region || node.region !== region || node.inputs.length === 0) return tensor;
    if (!copies.has(node)) {
      const inputs = node.inputs.map((each) => recall(each, region));
      copies.set(node, addNode(node.primitive, node.parameters, inputs, node.outputs));
    }
    return copies.get(node)![node.outputs.indexOf(tensor)]!;
  };
  return recall;
}

/**
 * Carries each seed's gradient back from its output to `inputs`, which may be any tensors of the graph. An input that
 * no seed depends on gets undefined. `digest` replaces each gradient as soon as it is whole, so that a large one need
 * not be held until the end.
 */
export function backward(
  seeds: readonly [output: Tensor, gradient: Tensor][],
  inputs: readonly Tensor[],
  digest: (gradient: Tensor, index: number) => Tensor = (gradient) => gradient,
): (Tensor | undefined)[] {
  const nodes = nodesOf(seeds.map(([output]) => output));
  const varies = new Set(inputs);
  for (const node of nodes)
    if (node.inputs.some((each) => varies.has(each))) for (const output of node.outputs) varies.add(output);

  const found = new Map<Tensor, Tensor>();
  const contribute = (tensor: Tensor, term: Tensor | undefined): void => {
    if (term) found.set(tensor, found.has(tensor) ? add(found.get(tensor)!, term) : term);
  };
  for (const [output, gradient] of seeds) contribute(output, gradient);

  const recall = recaller();
  const results: (Tensor | undefined)[] = inputs.map(() => undefined);
  for (const node of nodes.reverse()) {
    const gradients = node.outputs.map((output) => found.get(output));
    for (const [index, tensor] of inputs.entries())
      if (tensor.node === node && found.has(tensor)) results[index] = digest(found.get(tensor)!, index);
    const wanted = node.inputs.map((each) => varies.has(each));
    if (!gradients.some(Boolean) || !wanted.includes(true)) continue;
    const makers = applyRule(node.primitive, {
      ...node,
      g: gradients[0]!,
      gradients,
      x: (index = 0) => recall(node.inputs[index]!, node.region),
      y: (index = 0) => recall(node.outputs[index]!, node.region),
      wanted,
      backward,
    });
    for (const [index, tensor] of node.inputs.entries()) if (wanted[index]) contribute(tensor, makers[index]?.());
  }
  return results;
}

function applyRule<P extends Primitive>(primitive: P, site: Site<P>): ReturnType<(typeof DERIVATIVES)[Primitive]> {
  return DERIVATIVES[primitive](site);
}

/** The gradient of the sum of `loss` with respect to each of `inputs`. */
export function gradients(loss: Tensor, inputs: readonly Tensor[]): Tensor[] {
  const filled = (value: number, like: Tensor): Tensor => expandLike(constant([value], []), like);
  return backward([[loss, filled(1, loss)]], inputs).map((gradient, index) => gradient ?? filled(0, inputs[index]!));
}
