/** Writes a graph as an ONNX model. Weights stay outside it, so protobuf's limit of 2 GB never applies. */
import { toArray } from "../../util/collections.ts";
import { type DataType, type Node, nodesOf, type Primitive, type Tensor } from "../graph/tensor.ts";
import { type GraphWriter, ONNX_FORMS, type Provider } from "./onnx-forms.ts";
import {
  type Attribute,
  graphProto,
  type Message,
  modelProto,
  nodeProto,
  tensorProto,
  type ValueType,
  valueProto,
} from "./onnx-proto.ts";

export interface OnnxModel {
  bytes: Uint8Array;
  outputNames: string[];
  /** By the name of the external file that each stands for. */
  weights: Map<string, Node<"Weight">>;
}

/** A result that is first used more than this many nodes later is pinned to its place. */
const MAX_SLACK = 12;

class Writer implements GraphWriter {
  private readonly nodes: Message[] = [];
  private readonly pinned: string[] = [];
  private readonly initializers: Message[] = [];
  private readonly inputs: Message[] = [];
  private readonly constants = new Map<string, string>();

  constructor(
    readonly provider: Provider,
    private readonly declaresShapes: boolean,
    readonly weights = new Map<string, Node<"Weight">>(),
    private readonly counter = { names: 0 },
  ) {}

  private newName(): string {
    return `_${this.counter.names++}`;
  }

  emitMany(operator: string, inputs: string[], count: number, attributes?: Record<string, Attribute>): string[] {
    const outputs = Array.from({ length: count }, () => this.newName());
    this.nodes.push(nodeProto(operator, inputs, outputs, attributes));
    return outputs;
  }

  emit(operator: string, inputs: string[], attributes?: Record<string, Attribute>): string {
    return this.emitMany(operator, inputs, 1, attributes)[0]!;
  }

  constant(values: readonly number[], type: DataType = "int64", shape: readonly number[] = [values.length]): string {
    const key = `${type} ${shape} ${values}`;
    if (!this.constants.has(key)) {
      const data = type === "int64" ? BigInt64Array.from(values, BigInt) : Float32Array.from(values);
      this.constants.set(key, this.newName());
      this.initializers.push(tensorProto(this.constants.get(key)!, type, shape, new Uint8Array(data.buffer)));
    }
    return this.constants.get(key)!;
  }

  declare(type: ValueType, name = this.newName()): string {
    this.inputs.push(valueProto(name, this.declaresShapes ? type : { type: type.type }));
    return name;
  }

  external(node: Node<"Weight">): string {
    const name = this.newName();
    this.weights.set(name, node);
    this.initializers.push(tensorProto(name, node.outputs[0]!.type, node.outputs[0]!.shape));
    return name;
  }

  private writeNode<P extends Primitive>(node: Node<P>, inputs: string[]): string[] {
    return toArray(ONNX_FORMS[node.primitive](this, inputs, node));
  }

  write(outputs: Tensor[], known: [Tensor, string][] = []): string[] {
    const names = new Map(known);
    const nodes = nodesOf(outputs).filter((node) => !names.has(node.outputs[0]!));
    const firstUse = new Map<Node, number>();
    for (const [place, { inputs }] of nodes.entries())
      for (const { node } of inputs) if (!firstUse.has(node)) firstUse.set(node, place);
    for (const [place, node] of nodes.entries()) {
      const written = this.writeNode(
        node,
        node.inputs.map((each) => names.get(each)!),
      );
      for (const [index, name] of written.entries()) names.set(node.outputs[index]!, name);
      const slack = (firstUse.get(node) ?? nodes.length) - place;
      if (node.inputs.length > 0 && slack > MAX_SLACK) this.pinned.push(written[0]!);
    }
    return outputs.map((output) => names.get(output)!);
  }

  /**
   * ONNX Runtime walks back from the graph's ends, the last one first. So it would put off a node until its result is
   * needed, and hold the node's inputs all that time. A `Shape` that nothing reads gives the node an end of its own.
   */
  finish(outputs: [string, ValueType][]): Message {
    for (const name of this.pinned.reverse()) this.emit("Shape", [name]);
    const { nodes, initializers, inputs } = this;
    const described = outputs.map(([name, type]) => valueProto(name, type));
    return graphProto({ nodes, initializers, inputs, outputs: described });
  }

  subgraph(build: (writer: GraphWriter) => [string, ValueType][]): Message {
    const writer = new Writer(this.provider, true, this.weights, this.counter);
    return writer.finish(build(writer));
  }
}

/**
 * Only a graph that will be rewritten gives its inputs' shapes, which fusing needs. ONNX Runtime compares each value of
 * known shape with all before it, and for a long graph that takes seconds.
 */
export function writeOnnx(outputs: Tensor[], provider: Provider, isRewritten: boolean): OnnxModel {
  const writer = new Writer(provider, isRewritten);
  // An output needs a node of its own, but it may be an input, or be asked for twice. Each such node is a copy.
  const outputNames = writer.write(outputs).map((name, index, names) => {
    const isOwn = outputs[index]!.node.inputs.length > 0 && names.indexOf(name) === index;
    return isOwn ? name : writer.emit("Identity", [name]);
  });
  const graph = writer.finish(outputNames.map((name, index) => [name, { type: outputs[index]!.type }]));
  return { bytes: modelProto(graph), outputNames, weights: writer.weights };
}
