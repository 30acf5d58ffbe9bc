/** How well scores agree with ratings or preferences. A correlation with a constant is NaN. */
import { quantile, sum } from "./collections.ts";
import type { Random } from "./random.ts";

type Values = readonly number[];

export const mean = (values: Values): number => sum(values) / values.length;

export function pearson(x: Values, y: Values): number {
  if ([x, y].some((values) => values.every((value) => value === values[0]))) return Number.NaN;
  const [meanX, meanY] = [mean(x), mean(y)];
  let [both, squaresX, squaresY] = [0, 0, 0];
  for (let index = 0; index < x.length; index++) {
    const offX = x[index]! - meanX;
    const offY = y[index]! - meanY;
    both += offX * offY;
    squaresX += offX * offX;
    squaresY += offY * offY;
  }
  return both / Math.sqrt(squaresX * squaresY);
}

/** Each value's place among the distinct ones, from 0. */
export function levels(values: Values): number[] {
  const places = new Map([...Float64Array.from(new Set(values)).sort()].map((value, place) => [value, place]));
  return values.map((value) => places.get(value)!);
}

function tally(ofLevels: Values): Float64Array {
  const counts = new Float64Array(ofLevels.reduce((most, level) => Math.max(most, level), 0) + 1);
  for (const level of ofLevels) counts[level]!++;
  return counts;
}

/** For each level, how many values lie below it. */
function countsBelow(counts: Float64Array): Float64Array {
  const below = new Float64Array(counts.length);
  for (let level = 1; level < counts.length; level++) below[level] = below[level - 1]! + counts[level - 1]!;
  return below;
}

/** From 1. Equal values share the mean of their ranks. */
export function ranksOfLevels(ofLevels: Values): number[] {
  const counts = tally(ofLevels);
  const below = countsBelow(counts);
  return ofLevels.map((level) => below[level]! + (counts[level]! + 1) / 2);
}

/** The rank correlations take levels, so that a bootstrap sorts once and not for each sample. */
export function spearmanOfLevels(x: Values, y: Values): number {
  return pearson(ranksOfLevels(x), ranksOfLevels(y));
}

/** Tau-b, in n log n: goes up x, and counts the earlier values of y in a Fenwick tree. */
export function kendallOfLevels(x: Values, y: Values): number {
  const [countsX, countsY] = [tally(x), tally(y)];
  const free = countsBelow(countsX);
  const ordered = new Uint32Array(x.length);
  for (let index = 0; index < x.length; index++) ordered[free[x[index]!]!++] = y[index]!;
  const tree = new Uint32Array(countsY.length + 1);
  const earlierBelow = (level: number): number => {
    let count = 0;
    for (let at = level; at > 0; at -= at & -at) count += tree[at]!;
    return count;
  };
  let [surplus, start] = [0, 0];
  for (const count of countsX) {
    const end = start + count;
    for (let index = start; index < end; index++)
      surplus += earlierBelow(ordered[index]!) - (start - earlierBelow(ordered[index]! + 1));
    for (; start < end; start++) for (let at = ordered[start]! + 1; at < tree.length; at += at & -at) tree[at]!++;
  }
  const untied = (counts: Float64Array): number => (x.length ** 2 - sum(counts.map((count) => count * count))) / 2;
  return surplus / Math.sqrt(untied(countsX) * untied(countsY));
}

export const spearman = (x: Values, y: Values): number => spearmanOfLevels(levels(x), levels(y));
export const kendall = (x: Values, y: Values): number => kendallOfLevels(levels(x), levels(y));

/** From how far each pair's better text leads. A tie counts as `tieCredit`. */
export function pairAccuracy(leads: Values, tieCredit: number): number {
  return mean(leads.map((lead) => (lead === 0 ? tieCredit : Number(lead > 0))));
}

/** The middle 95% of a statistic over samples of the units, which are drawn whole and with replacement. */
export function bootstrapInterval<Unit>(
  units: readonly (readonly Unit[])[],
  statistic: (sample: Unit[]) => number,
  samples: number,
  random: Random,
): [low: number, high: number] {
  const found = Array.from({ length: samples }, () => {
    const sample: Unit[] = [];
    for (let drawn = 0; drawn < units.length; drawn++) for (const each of random.pick(units)!) sample.push(each);
    return statistic(sample);
  }).filter(Number.isFinite);
  return [quantile(found, 0.025), quantile(found, 0.975)];
}
