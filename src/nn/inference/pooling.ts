/** One vector for each sequence of a batch. */
import { div, matmul, sum } from "../graph/ops.ts";
import { rowsOf } from "../graph/rows.ts";
import type { Tensor } from "../graph/tensor.ts";
import type { Tokens } from "../models/tokens.ts";

export const POOLINGS = ["cls", "mean", "last"] as const;
export type Pooling = (typeof POOLINGS)[number];

export function pooled(hidden: Tensor, tokens: Pick<Tokens, "membership" | "input">, pooling: Pooling): Tensor {
  if (pooling === "mean") return div(matmul(tokens.membership, hidden), sum(tokens.membership));
  const rows = tokens.input(`${pooling} rows`, ["sequences"], "int64", (batch) =>
    batch.map(({ start, end }) => (pooling === "cls" ? start : end - 1)),
  );
  return rowsOf(hidden, rows);
}
