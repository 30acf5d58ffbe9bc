/** AdamW, as PyTorch has it, over any part of the parameters, so that several threads can share an update. */
import { sum } from "../../util/collections.ts";
import { type Parameters, partOf } from "./parameters.ts";

const [FIRST_BETA, SECOND_BETA, EPSILON] = [0.9, 0.999, 1e-8];

export interface Span {
  start: number;
  end: number;
  decays: boolean;
}

export interface Update {
  /** From 1. */
  number: number;
  learningRate: number;
  weightDecay: number;
  /** Multiplies the gradient: for the mean over the batch, and for clipping. */
  gain: number;
}

export const DECAYS = {
  linear: (done: number): number => 1 - done,
  cosine: (done: number): number => (1 + Math.cos(Math.PI * done)) / 2,
  none: (): number => 1,
};

/** The share of the full learning rate after `done` of `total` updates. It rises from zero, as in transformers. */
export function scheduleAt(done: number, total: number, warmup: number, decay: keyof typeof DECAYS): number {
  const rising = warmup < 1 ? Math.ceil(warmup * total) : warmup;
  return done < rising ? done / rising : DECAYS[decay](Math.min(1, (done - rising) / Math.max(1, total - rising)));
}

/**
 * What an update can change. Matrices decay, but for the token embeddings. So the row of a token that was never seen
 * stays as it is, and is left out.
 */
export function activeSpans({ list }: Parameters, seenTokens: ReadonlySet<number>): Span[] {
  return list.flatMap(({ start, end, shape, isSparse }) => {
    if (!isSparse) return [{ start, end, decays: shape.length > 1 }];
    const rows = [...Uint32Array.from(seenTokens).sort()];
    return rows.map((row) => ({ start: start + row * shape[1]!, end: start + (row + 1) * shape[1]!, decays: false }));
  });
}

/** Deals spans into `count` shares of about one size. */
export function shareSpans(spans: readonly Span[], count: number): Span[][] {
  const total = sum(spans.map(({ start, end }) => end - start));
  const shares: Span[][] = Array.from({ length: count }, () => []);
  let dealt = 0;
  for (const span of spans) {
    shares[Math.floor((dealt * count) / total)]!.push(span);
    dealt += span.end - span.start;
  }
  return shares;
}

export function addInto(total: Float32Array, term: Float32Array): void {
  for (let index = 0; index < total.length; index++) total[index]! += term[index]!;
}

function squaredLength(values: Float32Array): number {
  let total = 0;
  for (let index = 0; index < values.length; index++) total += values[index]! * values[index]!;
  return total;
}

/** Moves every device's gradient into the first one's, and gives its squared length. */
export function poolGradients({ gradients: [first, ...others] }: Parameters, spans: readonly Span[]): number {
  return sum(
    spans.map((span) => {
      for (const other of others) {
        addInto(partOf(first!, span), partOf(other, span));
        other.fill(0, span.start, span.end);
      }
      return squaredLength(partOf(first!, span));
    }),
  );
}

function stepSpan(parameters: Parameters, span: Span, { number, learningRate, weightDecay, gain }: Update): void {
  const values = partOf(parameters.values, span);
  const first = partOf(parameters.firstMoments, span);
  const second = partOf(parameters.secondMoments, span);
  const gradient = partOf(parameters.gradients[0]!, span);
  const correction = Math.sqrt(1 - SECOND_BETA ** number);
  const stride = (learningRate * correction) / (1 - FIRST_BETA ** number);
  const floor = EPSILON * correction;
  const kept = span.decays ? 1 - learningRate * weightDecay : 1;
  for (let index = 0; index < values.length; index++) {
    const slope = gain * gradient[index]!;
    const mean = FIRST_BETA * first[index]! + (1 - FIRST_BETA) * slope;
    const square = SECOND_BETA * second[index]! + (1 - SECOND_BETA) * slope * slope;
    first[index] = mean;
    second[index] = square;
    values[index] = kept * values[index]! - (stride * mean) / (Math.sqrt(square) + floor);
  }
  gradient.fill(0);
}

/** Uses up the pooled gradient, and leaves it zero. */
export function applyUpdate(parameters: Parameters, spans: readonly Span[], update: Update): void {
  for (const span of spans) stepSpan(parameters, span, update);
}
