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

/** Two sums, since each addition waits for the last. */
function squaredLength(values: Float32Array): number {
  let even = values.length % 2 ? values.at(-1)! ** 2 : 0;
  let odd = 0;
  for (let index = 1; index < values.length; index += 2) {
    even += values[index - 1]! * values[index - 1]!;
    odd += values[index]! * values[index]!;
  }
  return even + odd;
}

/** Moves every device's gradient into the first one's, and gives the squared length of each span. */
export function poolGradients({ gradients: [first, ...others] }: Parameters, spans: readonly Span[]): number[] {
  return spans.map((span) => {
    for (const other of others) {
      addInto(partOf(first!, span), partOf(other, span));
      other.fill(0, span.start, span.end);
    }
    return squaredLength(partOf(first!, span));
  });
}

/** `rates` is a typed array, so that the loop holds plain doubles. Otherwise it is several times slower. */
function step(
  values: Float32Array,
  first: Float32Array,
  second: Float32Array,
  gradient: Float32Array,
  rates: Float64Array,
): void {
  const firstBeta = rates[0]!;
  const secondBeta = rates[1]!;
  const gain = rates[2]!;
  const stride = rates[3]!;
  const floor = rates[4]!;
  const kept = rates[5]!;
  for (let index = 0; index < values.length; index++) {
    const slope = gain * gradient[index]!;
    const mean = firstBeta * first[index]! + (1 - firstBeta) * slope;
    const square = secondBeta * second[index]! + (1 - secondBeta) * slope * slope;
    first[index] = mean;
    second[index] = square;
    values[index] = kept * values[index]! - (stride * mean) / (Math.sqrt(square) + floor);
    gradient[index] = 0;
  }
}

/** Uses up the pooled gradient, and leaves it zero. */
export function applyUpdate(
  { values, firstMoments, secondMoments, gradients }: Parameters,
  spans: readonly Span[],
  { number, learningRate, weightDecay, gain }: Update,
): void {
  const correction = Math.sqrt(1 - SECOND_BETA ** number);
  const stride = (learningRate * correction) / (1 - FIRST_BETA ** number);
  for (const span of spans) {
    // They are zero already, but a new page that is read before it is written faults twice.
    if (number === 1) for (const moments of [firstMoments, secondMoments]) partOf(moments, span).fill(0);
    const kept = span.decays ? 1 - learningRate * weightDecay : 1;
    const rates = Float64Array.of(FIRST_BETA, SECOND_BETA, gain, stride, EPSILON * correction, kept);
    step(
      partOf(values, span),
      partOf(firstMoments, span),
      partOf(secondMoments, span),
      partOf(gradients[0]!, span),
      rates,
    );
  }
}
