/** The next-token loss. Logits are made only for the targets, and only a block at a time. */
import { evenBlocks, mapBlocks } from "../graph/blocks.ts";
import { gradients } from "../graph/gradients.ts";
import { crossEntropy, gather } from "../graph/ops.ts";
import { sizeOf, type Tensor } from "../graph/tensor.ts";
import type { Placed, Tokens } from "./tokens.ts";

/** The size of the first axis of everything that has a row for each target. */
export const TARGETS = "targets";
/** How many logits are held at once. */
const MAX_LOGITS = 2 ** 25;

/** What the model reads, and which of its predictions count. */
export interface Prediction {
  ids: readonly number[];
  /** At `position`, the model should predict `id`. */
  targets: readonly { position: number; id: number }[];
}

/**
 * The prediction of a text's tokens, each from those before it; all but the first, unless `isTarget` says otherwise.
 * What follows the last position that predicts anything cannot matter, and is dropped.
 */
export function predictionOf(ids: readonly number[], isTarget: (index: number) => boolean = () => true): Prediction {
  const targets = ids.flatMap((id, index) => (index > 0 && isTarget(index) ? [{ position: index - 1, id }] : []));
  return { ids: ids.slice(0, (targets.at(-1)?.position ?? -1) + 1), targets };
}

export interface NextTokenLoss {
  /** The rows of the hidden state that predict a target. */
  states: Tensor;
  /** As [targets, 1], in the order of the sequences and their targets. */
  losses: Tensor;
  /** The gradient of the losses' sum at `states`, if it was asked for. */
  slopes?: Tensor;
}

/**
 * `withSlopes` finds the gradient while each block's probabilities are at hand. With a frozen head, start the backward
 * pass from that: going back through `losses` works too, but computes the logits again.
 */
export function nextTokenLoss(
  tokens: Tokens<Prediction>,
  hidden: Tensor,
  head: Tensor,
  { withSlopes = false } = {},
): NextTokenLoss {
  const perTarget = (name: string, value: (target: Prediction["targets"][0], start: number) => number): Tensor =>
    tokens.input(name, [TARGETS], "int64", (batch) =>
      batch.flatMap(({ sequence, start }) => sequence.targets.map((target) => value(target, start))),
    );
  const rows = perTarget("target rows", ({ position }, start) => start + position);
  const ids = perTarget("target ids", ({ id }) => id);
  const count = (batch: Placed<Prediction>[]): number => batch.flatMap(({ sequence }) => sequence.targets).length;
  const maxRows = Math.ceil(MAX_LOGITS / sizeOf(head, 0));
  const table = tokens.input("target blocks", ["target blocks", 2], "int64", (batch) =>
    evenBlocks(count(batch), maxRows).flat(),
  );
  const states = gather(hidden, rows);
  const inputs = { rows: [states, ids], shared: [head] };
  const [losses, slopes] = mapBlocks({ table, maxRows }, inputs, ({ rows: own, shared }) => {
    const loss = crossEntropy(own[0]!, shared[0]!, own[1]!);
    return { rows: [loss, ...(withSlopes ? gradients(loss, [own[0]!]) : [])] };
  });
  return { states, losses: losses!, slopes };
}
