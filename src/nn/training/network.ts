/** A scorer as it is trained: a backbone, pooling and one linear output, with the weights that change as inputs. */
import { add, cast, matmul } from "../graph/ops.ts";
import { type FloatType, input, isPrimitive, nodesOf, sizeOf, type Tensor } from "../graph/tensor.ts";
import { type Pooling, pooled } from "../inference/pooling.ts";
import type { Model } from "../model.ts";
import { type LinearCall, Parts, type WeightSource } from "../models/parts.ts";
import { Tokens } from "../models/tokens.ts";
import { dropout, type Noisy } from "./dropout.ts";

export const HEAD = { weight: "head.weight", bias: "head.bias" };
/** After a linear layer's name. */
export const LORA = { down: ".lora_A.weight", up: ".lora_B.weight" };

/** The linear layers whose output joins the residual stream. Dropout follows them. */
const RESIDUAL_WRITERS = /\.(output\.dense|out_lin|lin2|o_proj|down_proj|c_proj)$/;
const LAYER_NUMBER = /\.(\d+)\./;

export interface Design {
  pooling: Pooling;
  hasBias: boolean;
  tune: "full" | "lora" | "head";
  lora: { rank: number; alpha: number };
  /** With any, the embeddings are frozen too. */
  frozenLayers: number;
  dropout: number;
}

export interface Network {
  tokens: Tokens<Noisy>;
  /** As [sequences, 1]. */
  scores: Tensor;
  /** The input of each weight that is trained, by name. */
  trained: Map<string, Tensor>;
  /** If the token embeddings are trained: their name. That input takes only the rows in use, and ids count those. */
  sparse?: string;
}

export interface NetworkOptions {
  frozen: WeightSource;
  matrixType: FloatType;
  attentionRows: number;
  recomputeLayers?: boolean;
}

function tokenEmbeddingName({ architecture }: Model): string | undefined {
  const tokens = new Tokens(1);
  const hidden = architecture.hidden(new Parts((name, shape) => input(name, shape)), tokens);
  const lookup = nodesOf([hidden]).find((node) => isPrimitive(node, "Gather") && node.inputs[1] === tokens.ids);
  const table = lookup?.inputs[0]?.node;
  return table && isPrimitive(table, "Input") ? table.parameters.name : undefined;
}

export function scorerNetwork(model: Model, design: Design, options: NetworkOptions): Network {
  const tokens = new Tokens<Noisy>(options.attentionRows);
  const trained = new Map<string, Tensor>();
  const variable = (name: string, shape: Tensor["shape"]): Tensor =>
    trained.getOrInsertComputed(name, () => input(name, shape));
  const sparse = design.tune === "full" && design.frozenLayers === 0 ? tokenEmbeddingName(model) : undefined;
  // Weights are asked for from the bottom up, so one with no number, such as a last norm, goes with the layer before it.
  let layer = 0;
  const source: WeightSource = (name, shape) => {
    layer = Number(LAYER_NUMBER.exec(name)?.[1] ?? layer);
    if (design.tune !== "full" || layer < design.frozenLayers) return options.frozen(name, shape);
    if (name === sparse) return variable(name, ["token kinds", shape[1]!]);
    return cast(variable(name, shape), shape.length > 1 ? options.matrixType : "float32");
  };

  const adapted = ({ name, input: x, output }: LinearCall): Tensor => {
    if (design.tune !== "lora" || layer < design.frozenLayers) return output;
    const { rank, alpha } = design.lora;
    const narrow = matmul(x, variable(name + LORA.down, [rank, sizeOf(x, 1)]), { transposeB: true });
    const up = variable(name + LORA.up, [sizeOf(output, 1), rank]);
    return add(output, matmul(narrow, up, { transposeB: true, scale: alpha / rank }));
  };
  const drop = dropout(tokens, design.dropout);
  const parts = new Parts(source, {
    recomputeLayers: options.recomputeLayers,
    onLinear: (call) => (RESIDUAL_WRITERS.test(call.name) ? drop(adapted(call), call.name) : adapted(call)),
  });

  const vectors = pooled(model.architecture.hidden(parts, tokens), tokens, design.pooling);
  const product = matmul(vectors, variable(HEAD.weight, [1, sizeOf(vectors, 1)]), { transposeB: true });
  return { tokens, scores: design.hasBias ? add(product, variable(HEAD.bias, [1])) : product, trained, sparse };
}
