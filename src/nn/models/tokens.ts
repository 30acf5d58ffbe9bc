/** A batch of sequences laid end to end, with no padding. Its inputs to a graph are made as a model asks for them. */
import { type Blocks, evenBlocks } from "../graph/blocks.ts";
import type { Angles } from "../graph/ops.ts";
import { type DataType, input, type Shape, type Tensor } from "../graph/tensor.ts";
import type { Feeds } from "../runtime/session.ts";

/** The size of the first axis of everything that has a row for each token. */
export const TOKENS = "tokens";
export const SEQUENCES = "sequences";

/** A sequence, and where it lies in the batch. */
export interface Placed<Sequence> {
  sequence: Sequence;
  start: number;
  end: number;
}

/** Which tokens of its own sequence a token sees. Infinity is all of them. */
export interface Reach {
  before: number;
  after: number;
  /** The most tokens that a sequence can have. */
  longest?: number;
}

/** For each pair of a head's values, the angle that it turns by from one position to the next. */
export interface Rotation {
  frequencies: number[];
  /** Multiplies cosine and sine. */
  gain: number;
}

export interface Visibility {
  /** For each block of queries: its first row and its end, then the same for the keys that it sees. */
  blocks: Blocks;
  /** Unless they are `cut`, a block sees only its own rows. When `fused`, it is one sequence, which sees all of itself. */
  sequences: "cut" | "whole" | "fused";
  /** As [tokens, 1]: the first and the last row that each token sees. */
  first: Tensor;
  last: Tensor;
  /** As [1, tokens]: 0, 1, 2... */
  rowNumbers: Tensor;
}

/** Sequences within both limits are not cut, since adding up their keys' gradients would cost more than it saves. */
const MAX_WHOLE = { blocks: 4, tokens: 1024 };

type Values = Float32Array | number[];

export class Tokens<Sequence extends { ids: readonly number[] } = { ids: readonly number[] }> {
  private readonly inputs = new Map<string, [Tensor, (batch: Placed<Sequence>[]) => Values]>();

  /** `attentionRows` is how many queries attend at once. `mayFuse` is for the CPU, with no backward pass. */
  constructor(
    readonly attentionRows: number,
    private readonly mayFuse = false,
  ) {}

  /** An input whose values follow from the batch. Asking for a name again gives the same tensor. */
  input(name: string, shape: Shape, type: DataType, values: (batch: Placed<Sequence>[]) => Values): Tensor {
    return this.inputs.getOrInsertComputed(name, () => [input(name, shape, type), values])[0];
  }

  /** An input with a value for each token. `row` is its place in the batch. */
  perToken(
    name: string,
    type: DataType,
    value: (row: number, placed: Placed<Sequence>) => number,
    shape: Shape = [TOKENS],
  ): Tensor {
    return this.input(name, shape, type, (batch) =>
      batch.flatMap((placed) => placed.sequence.ids.map((_, position) => value(placed.start + position, placed))),
    );
  }

  get ids(): Tensor {
    return this.perToken("ids", "int64", (row, { sequence, start }) => sequence.ids[row - start]!);
  }

  get positions(): Tensor {
    return this.perToken("positions", "int64", (row, { start }) => row - start);
  }

  /** As [sequences, tokens]: 1 where the token is the sequence's. Multiplying by it sums over each sequence. */
  get membership(): Tensor {
    return this.input("membership", [SEQUENCES, TOKENS], "float32", (batch) => {
      const width = batch.at(-1)!.end;
      const values = new Float32Array(batch.length * width);
      for (const [row, { start, end }] of batch.entries()) values.fill(1, row * width + start, row * width + end);
      return values;
    });
  }

  angles({ frequencies, gain }: Rotation): Angles {
    const table = (name: "cos" | "sin"): Tensor => {
      const byPosition: Float32Array[] = [];
      // The angle is rounded as it was when the model was trained.
      const at = (position: number): Float32Array =>
        Float32Array.from(frequencies, (frequency) => gain * Math[name](Math.fround(position * frequency)));
      return this.input(`${name} ${gain} ${frequencies}`, [TOKENS, frequencies.length], "float32", (batch) => {
        const values = new Float32Array(batch.at(-1)!.end * frequencies.length);
        for (const { start, end } of batch) {
          while (byPosition.length < end - start) byPosition.push(at(byPosition.length));
          for (let row = start; row < end; row++) values.set(byPosition[row - start]!, row * frequencies.length);
        }
        return values;
      });
    };
    return { cos: table("cos"), sin: table("sin"), rowNumbers: this.perToken("rows", "int64", (row) => row) };
  }

  visibility({ before, after, longest = Infinity }: Reach): Visibility {
    const isWhole = longest <= Math.min(MAX_WHOLE.tokens, MAX_WHOLE.blocks * this.attentionRows);
    const maxRows = Math.max(this.attentionRows, isWhole ? longest : 0);
    const isFused = isWhole && this.mayFuse && Math.min(before, after) >= longest;
    const first = (row: number, { start }: Placed<Sequence>): number => Math.max(start, row - before);
    const last = (row: number, { end }: Placed<Sequence>): number => Math.min(end - 1, row + after);
    const blocks = (batch: Placed<Sequence>[]): number[] => {
      const found: number[][] = [];
      for (const placed of batch) {
        for (const [from, to] of evenBlocks(placed.end - placed.start, maxRows)) {
          const [start, end] = [placed.start + from, placed.start + to];
          // Short sequences share a block, since each block has a fixed cost.
          const joined =
            !isFused && end - (found.at(-1)?.[0] ?? -Infinity) <= this.attentionRows ? found.pop() : undefined;
          found.push([joined?.[0] ?? start, end, joined?.[2] ?? first(start, placed), last(end - 1, placed) + 1]);
        }
      }
      return found.flat();
    };
    const reach = `${before} ${after}`;
    return {
      blocks: { table: this.input(`blocks ${reach}`, [`blocks ${reach}`, 4], "int64", blocks), maxRows },
      sequences: isFused ? "fused" : isWhole ? "whole" : "cut",
      first: this.perToken(`first ${reach}`, "float32", first, [TOKENS, 1]),
      last: this.perToken(`last ${reach}`, "float32", last, [TOKENS, 1]),
      rowNumbers: this.perToken("row numbers", "float32", (row) => row, [1, TOKENS]),
    };
  }

  feeds(sequences: readonly Sequence[]): Feeds {
    let end = 0;
    const batch = sequences.map((sequence) => {
      end += sequence.ids.length;
      return { sequence, start: end - sequence.ids.length, end };
    });
    return [...this.inputs.values()].map(([tensor, values]) => [tensor, values(batch)]);
  }
}

/**
 * Groups items into batches of at most `maxTokens`, longest first, each into the first batch with room.
 * An item longer than that gets a batch to itself.
 */
export function packBatches<Item>(
  items: readonly Item[],
  lengthOf: (item: Item) => number,
  maxTokens: number,
  maxItems = Number.POSITIVE_INFINITY,
): Item[][] {
  const batches: { items: Item[]; tokens: number }[] = [];
  for (const item of items.toSorted((a, b) => lengthOf(b) - lengthOf(a))) {
    const length = lengthOf(item);
    const batch = batches.find(({ items, tokens }) => tokens + length <= maxTokens && items.length < maxItems);
    if (!batch) batches.push({ items: [item], tokens: length });
    else {
      batch.items.push(item);
      batch.tokens += length;
    }
  }
  return batches.map((batch) => batch.items);
}
