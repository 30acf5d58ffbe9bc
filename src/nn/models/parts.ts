/** What an architecture is built from: layers that take their weights by the checkpoint's own names. */
import { integerProduct } from "../graph/integer-product.ts";
import { add, cast, gather, layerNorm, matmul, rmsNorm } from "../graph/ops.ts";
import { recomputed, sizeOf, type Tensor } from "../graph/tensor.ts";

/** A weight by its name within the base model, such as "layers.0.mlp.up_proj.weight". */
export type WeightSource = (name: string, shape: readonly number[]) => Tensor;

export interface LinearCall {
  /** Such as "layers.0.mlp.up_proj". */
  name: string;
  input: Tensor;
  output: Tensor;
}

export interface PartsOptions {
  /** Sees each linear layer as it is built, and may give a tensor to take the place of its output. */
  onLinear?(call: LinearCall): Tensor | undefined;
  /** Keeps only each layer's input for the backward pass, at the price of a second forward pass. */
  recomputeLayers?: boolean;
  /** Linear layers multiply in 8 bits. There is then no backward pass. */
  usesIntegers?: boolean;
}

export class Parts {
  constructor(
    private readonly source: WeightSource,
    private readonly options: PartsOptions = {},
    private readonly prefix = "",
  ) {}

  /** The parts of a module, whose names are then relative to it. */
  within(name: string): Parts {
    return new Parts(this.source, this.options, `${this.prefix}${name}.`);
  }

  weight(name: string, shape: readonly number[]): Tensor {
    return this.source(this.prefix + name, shape);
  }

  /** Sends `x` through the modules `list`.0, `list`.1 and so on. */
  stack(list: string, count: number, x: Tensor, layer: (parts: Parts, x: Tensor, index: number) => Tensor): Tensor {
    let hidden = x;
    for (let index = 0; index < count; index++) {
      const build = (): Tensor => layer(this.within(`${list}.${index}`), hidden, index);
      hidden = this.options.recomputeLayers ? recomputed(build) : build();
    }
    return hidden;
  }

  /** `inputsFirst` is for a weight that is stored as [inputs, outputs]. */
  linear(name: string, input: Tensor, outputs: number, { bias = false, inputsFirst = false } = {}): Tensor {
    const shape = inputsFirst ? [sizeOf(input, -1), outputs] : [outputs, sizeOf(input, -1)];
    const matrix = this.weight(`${name}.weight`, shape);
    const product = this.options.usesIntegers
      ? integerProduct(input, matrix, inputsFirst)
      : matmul(input, matrix, { transposeB: !inputsFirst });
    const output = bias ? add(product, this.weight(`${name}.bias`, [outputs])) : product;
    return this.options.onLinear?.({ name: this.prefix + name, input, output }) ?? output;
  }

  embedding(name: string, indices: Tensor, shape: readonly [rows: number, width: number]): Tensor {
    return cast(gather(this.weight(`${name}.weight`, shape), indices), "float32");
  }

  rmsNorm(name: string, x: Tensor, epsilon: number): Tensor {
    return rmsNorm(x, this.weight(`${name}.weight`, [sizeOf(x, -1)]), epsilon);
  }

  layerNorm(name: string, x: Tensor, epsilon: number): Tensor {
    const shape = [sizeOf(x, -1)];
    return layerNorm(x, this.weight(`${name}.weight`, shape), this.weight(`${name}.bias`, shape), epsilon);
  }
}
