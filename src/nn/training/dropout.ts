/**
 * Dropout with no random operator: each token takes one of a few thousand fixed masks. Which one follows from the
 * text's own seed, so neither batching, nor the number of devices, nor a restart changes it.
 */
import { Random } from "../../util/random.ts";
import { gather, mul } from "../graph/ops.ts";
import { sizeOf, type Tensor, weight } from "../graph/tensor.ts";
import { TOKENS, type Tokens } from "../models/tokens.ts";

const MASKS = 2000;

export interface Noisy {
  ids: readonly number[];
  seed: string;
}

/** Each column is dropped in exactly its share of the masks, so that they average to one. */
export function dropoutMasks(width: number, rate: number): Float32Array {
  const random = new Random("dropout");
  const dropped = Math.round(rate * MASKS);
  const masks = new Float32Array(MASKS * width).fill(MASKS / (MASKS - dropped));
  for (let column = 0; column < width; column++) {
    for (let left = dropped; left > 0;) {
      const place = random.below(MASKS) * width + column;
      if (masks[place] !== 0) left--;
      masks[place] = 0;
    }
  }
  return masks;
}

/** A function for tensors of one width. `site` names the place in the model. */
export function dropout(tokens: Tokens<Noisy>, rate: number): (x: Tensor, site: string) => Tensor {
  let masks: Tensor | undefined;
  return (x, site) => {
    if (rate === 0) return x;
    const width = sizeOf(x, 1);
    masks ??= weight({ shape: [MASKS, width], type: "float32" }, () => dropoutMasks(width, rate));
    const choices = tokens.input(`masks ${site}`, [TOKENS], "int64", (batch) =>
      batch.flatMap(({ sequence }) => {
        const random = new Random(`${sequence.seed} ${site}`);
        return sequence.ids.map(() => random.below(MASKS));
      }),
    );
    return mul(x, gather(masks, choices));
  };
}
