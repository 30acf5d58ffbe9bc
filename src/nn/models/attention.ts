/** Attention over packed sequences, a block of queries at a time, so that memory never grows with length squared. */
import { BLOCK_ROWS, mapBlocks } from "../graph/blocks.ts";
import { add, fusedAttention, matmul, min, mul, reshape, slice, softmax, sub, transpose } from "../graph/ops.ts";
import { sizeOf, type Tensor } from "../graph/tensor.ts";
import { TOKENS, type Visibility } from "./tokens.ts";

/** The size of the run of keys that a block sees. */
export const KEYS = "keys";
/** Takes any score to a weight of exactly zero. */
const HIDDEN = 1e30;

/**
 * Queries are [tokens, heads * headSize]. Keys and values may have fewer heads, each shared by a group of queries.
 * The result is shaped like the queries.
 */
export function attention(
  [queries, keys, values]: readonly Tensor[],
  headSize: number,
  { blocks, sequences, first, last, rowNumbers }: Visibility,
  scale = headSize ** -0.5,
): Tensor {
  const heads = sizeOf(keys!, 1) / headSize;
  if (sequences === "fused") {
    const inputs = { rows: [queries!, keys!, values!], shared: [] };
    return mapBlocks(blocks, inputs, ({ rows }) => ({ rows: [fusedAttention(rows, heads, scale)] }))[0]!;
  }
  const group = sizeOf(queries!, 1) / sizeOf(keys!, 1);
  const byHead = (x: Tensor): Tensor => transpose(reshape(x, [x.shape[0]!, heads, 1, headSize]), [1, 2, 0, 3]);
  // A group's queries are stacked, so that its keys are read once.
  const stacked = (x: Tensor): Tensor => reshape(x, [heads, 1, `${group} * ${BLOCK_ROWS}`, x.shape[3]!]);
  const unstacked = (x: Tensor): Tensor => reshape(x, [heads, group, BLOCK_ROWS, x.shape[3]!]);

  const inputs =
    sequences === "whole"
      ? { rows: [queries!, first, last, keys!, values!], shared: [rowNumbers] }
      : { rows: [queries!, first, last], shared: [byHead(keys!), byHead(values!), rowNumbers] };
  return mapBlocks(blocks, inputs, ({ bounds, rows: [ownQueries, ownFirst, ownLast, ...own], shared }) => {
    const seen = (x: Tensor): Tensor =>
      slice(x, x.shape.indexOf(TOKENS), bounds[2]!, bounds[3]!, sequences === "whole" ? BLOCK_ROWS : KEYS);
    const [seenKeys, seenValues, seenRows] = [...own.map(byHead), ...shared.map(seen)];
    const mask = mul(min(min(sub(seenRows!, ownFirst!), sub(ownLast!, seenRows!)), 0), HIDDEN);
    const grouped = transpose(reshape(ownQueries!, [BLOCK_ROWS, heads, group, headSize]), [1, 2, 0, 3]);
    const scores = matmul(stacked(grouped), seenKeys!, { transposeB: true, scale });
    const weights = softmax(add(unstacked(scores), mask));
    const mixed = unstacked(matmul(stacked(weights), seenValues!));
    return { rows: [reshape(transpose(mixed, [2, 0, 1, 3]), ownQueries!.shape)] };
  })[0]!;
}
