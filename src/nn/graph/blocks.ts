/** Work done a block of rows at a time, so that what a block needs is all that is ever held. */
import { addNode, type Block, type BlockResults, nodesOf, sizeOf, type Tensor, type TensorType } from "./tensor.ts";

/** The size of a block along the first axis. */
export const BLOCK_ROWS = "block";

export interface Blocks {
  /** A row of integers for each block: its first row, its end, and whatever else it needs to know. */
  table: Tensor;
  /** The most rows that a block has. */
  maxRows: number;
}

export function resultsOf({ rows, sums = [] }: BlockResults): Tensor[] {
  return [...rows, ...sums.map(([, term]) => term)];
}

/**
 * Runs `build` for each block. They must cover the rows in order. `build` may use only what it is handed, and constants.
 * The derivative computes each block again, so it holds no more than the forward pass does.
 */
export function mapBlocks(
  { table, maxRows }: Blocks,
  { rows, shared }: Omit<Block, "bounds">,
  build: (block: Block) => BlockResults,
): Tensor[] {
  const placeholder = (type: TensorType): Tensor => addNode("Placeholder", {}, [], [type])[0]!;
  const block: Block = {
    bounds: Array.from({ length: sizeOf(table, 1) }, () => placeholder({ shape: [1], type: "int64" })),
    rows: rows.map(({ shape, type }) => placeholder({ shape: shape.with(0, BLOCK_ROWS), type })),
    shared: shared.map(placeholder),
  };
  const results = build(block);
  const start = block.bounds[0]!.node.order;
  if (nodesOf(resultsOf(results)).some(({ order, primitive }) => order < start && primitive !== "Constant"))
    throw new Error("A block uses a tensor that it was not handed.");
  const types = [
    ...results.rows.map(({ shape, type }) => ({ shape: shape.with(0, rows[0]!.shape[0]!), type })),
    ...(results.sums ?? []).map(([index]) => shared[index]!),
  ];
  return addNode("Blocks", { maxRows, build, block, results }, [table, ...rows, ...shared], types);
}

/** Bounds that cut `rows` rows into the fewest blocks of at most `limit`, all of about one size. */
export function evenBlocks(rows: number, limit: number): [start: number, end: number][] {
  const count = Math.ceil(rows / limit);
  const bound = (index: number): number => Math.round((index * rows) / count);
  return Array.from({ length: count }, (_, index) => [bound(index), bound(index + 1)]);
}
