/** What a scorer is trained to do, as a loss for each example. */
import { add, exp, gather, log, min, mul, sub } from "../graph/ops.ts";
import { input, type Tensor } from "../graph/tensor.ts";
import type { Feeds } from "../runtime/session.ts";

/** The first loss of each objective is its default. */
export const OBJECTIVES = {
  pairwise: ["logistic", "hinge", "gap_weighted"],
  regression: ["huber", "mse", "mae"],
  binary: ["cross_entropy"],
} as const;
export type Objective = keyof typeof OBJECTIVES;
export type LossName = (typeof OBJECTIVES)[Objective][number];

export interface Loss {
  name: LossName;
  /** Multiplies a pair's difference in the logistic losses. */
  scale: number;
  margin: number;
  delta: number;
}

/** Texts are given by their place in a list. */
export interface Example {
  text: number;
  /** Of a pair: the text that should score lower. */
  worse?: number;
  /** A pair's weight, or a single text's label. */
  target: number;
}

const positivePart = (x: Tensor): Tensor => sub(x, min(x, 0));
const negativeSize = (x: Tensor): Tensor => min(x, mul(x, -1));
const size = (x: Tensor): Tensor => mul(negativeSize(x), -1);
/** log(1 + e^x), in a form that cannot overflow. */
const softplus = (x: Tensor): Tensor => add(positivePart(x), log(add(exp(negativeSize(x)), 1)));

/** `x` is a text's score, or by how much a pair's better text leads. */
const LOSSES: Record<LossName, (x: Tensor, target: Tensor, settings: Loss) => Tensor> = {
  logistic: (x, _, { scale }) => softplus(mul(x, -scale)),
  gap_weighted: (x, gap, { scale }) => mul(gap, softplus(mul(x, -scale))),
  hinge: (x, _, { margin }) => positivePart(sub(margin, x)),
  huber(x, label, { delta }) {
    const error = size(sub(x, label));
    const curved = min(error, delta);
    return mul(curved, sub(error, mul(curved, 0.5)));
  },
  mse: (x, label) => mul(sub(x, label), sub(x, label)),
  mae: (x, label) => size(sub(x, label)),
  cross_entropy: (x, label) => sub(softplus(x), mul(x, label)),
};

export interface LossGraph {
  /** As [examples, 1]: a text's score, or a pair's lead. */
  predictions: Tensor;
  losses: Tensor;
  feeds(examples: readonly Example[]): Feeds;
}

export function lossOf(scores: Tensor, loss: Loss): LossGraph {
  const [texts, worse] = ["texts", "worse texts"].map((name) => input(name, ["examples"], "int64")) as [Tensor, Tensor];
  const targets = input("targets", ["examples", 1]);
  const isPairwise = OBJECTIVES.pairwise.some((name) => name === loss.name);
  const predictions = isPairwise ? sub(gather(scores, texts), gather(scores, worse)) : gather(scores, texts);
  return {
    predictions,
    losses: LOSSES[loss.name](predictions, targets, loss),
    feeds: (examples) => [
      [texts, examples.map(({ text }) => text)],
      [worse, examples.map((example) => example.worse ?? 0)],
      [targets, examples.map(({ target }) => target)],
    ],
  };
}
