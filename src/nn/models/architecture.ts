import type { Tensor } from "../graph/tensor.ts";
import type { Parts } from "./parts.ts";
import type { Tokens } from "./tokens.ts";

/** A kind of model, with one config's sizes. */
export interface Architecture {
  /** What a checkpoint may put before the names of the base model's weights. */
  prefix: string;
  vocabularySize: number;
  maxPositions: number;
  /** The last hidden state, as [tokens, width]. */
  hidden(parts: Parts, tokens: Pick<Tokens, "ids" | "positions" | "angles" | "visibility" | "perToken">): Tensor;
  /** For a model that predicts the next token: the matrix that scores each token, as [vocabulary, width]. */
  head?(parts: Parts): Tensor;
  /** For an encoder: its classification head, from the states of first tokens to [sequences, labels]. */
  classify?(parts: Parts, first: Tensor, labels: number): Tensor;
}
