/** The figures of one scorer on one set. */
import type { Item } from "../../formats/labelled/layouts.ts";
import { UNSPACED, wordsOf } from "../../text/perturb/spans.ts";
import * as agreement from "../../util/agreement.ts";
import { Random } from "../../util/random.ts";
import { type ItemScore, itemScore } from "./evaluate-scores.ts";

/** With fewer, samples of whole groups would be too coarse. */
const GROUPS_TO_SAMPLE = 20;

export interface Figure {
  aspect: string;
  metric: string;
  /** `per_group` is the mean over the groups in which the figure is defined. */
  level: "pooled" | "per_group";
  value: number;
  low: number;
  high: number;
  /** The same figure for a scorer that counts words. */
  length_baseline: number;
  /** Items, or groups. */
  n: number;
}

/** Each takes the places of the items to count. The first is the one that ranks checkpoints. */
type Metrics = Record<string, (places: number[]) => number>;

const wordCount = itemScore((text) => (UNSPACED.test(text) ? wordsOf(text) : text.split(/\s+/)).length);

function metricsOf(items: Item[], score: ItemScore): Metrics {
  const scores = items.map(score);
  const at = (values: number[], places: number[]): number[] => places.map((place) => values[place]!);
  if (items[0]?.worse !== undefined) {
    return {
      accuracy: (places) => agreement.pairAccuracy(at(scores, places), 0.5),
      strict_accuracy: (places) => agreement.pairAccuracy(at(scores, places), 0),
    };
  }
  const ratings = items.map(({ rating }) => rating!);
  const [x, y] = [agreement.levels(scores), agreement.levels(ratings)];
  return {
    spearman: (places) => agreement.spearmanOfLevels(at(x, places), at(y, places)),
    kendall: (places) => agreement.kendallOfLevels(at(x, places), at(y, places)),
    pearson: (places) => agreement.pearson(at(scores, places), at(ratings, places)),
  };
}

function placesBy(items: Item[], keyOf: (item: Item, place: number) => unknown): number[][] {
  const found = new Map<unknown, number[]>();
  for (const [place, item] of items.entries()) {
    const key = keyOf(item, place);
    if (!found.get(key)?.push(place)) found.set(key, [place]);
  }
  return [...found.values()];
}

function aspectFigures(aspect: string, items: Item[], score: ItemScore, samples: number, seed: number): Figure[] {
  const all = [...items.keys()];
  const groups = placesBy(items, ({ group }, place) => group ?? place);
  const alone = <T>(values: T[]): T[][] => values.map((value) => [value]);
  const baselines = metricsOf(items, wordCount);
  // Every scorer gets the same samples, so their intervals differ only as their scores do.
  const interval = (units: number[][], statistic: (sample: number[]) => number): Pick<Figure, "low" | "high"> => {
    const [low, high] = agreement.bootstrapInterval(units, statistic, samples, new Random(`${seed} ${aspect}`));
    return { low, high };
  };
  const metrics = Object.entries(metricsOf(items, score));
  const pooled = metrics.map(([metric, measure]): Figure => {
    const bounds = interval(groups.length >= GROUPS_TO_SAMPLE ? groups : alone(all), measure);
    const length_baseline = baselines[metric]!(all);
    return { aspect, metric, level: "pooled", value: measure(all), ...bounds, length_baseline, n: all.length };
  });
  if (groups.length === 1 || groups.length === items.length) return pooled;
  const perGroup = metrics.map(([metric, measure]): Figure => {
    const [own, baseline] = [measure, baselines[metric]!].map((each) => groups.map(each).filter(Number.isFinite));
    const [value, length_baseline] = [agreement.mean(own!), agreement.mean(baseline!)];
    const bounds = interval(alone(own!), agreement.mean);
    return { aspect, metric, level: "per_group", value, ...bounds, length_baseline, n: own!.length };
  });
  return [...pooled, ...perGroup];
}

/** Items with no score are left out. */
export function figuresOf(items: Item[], score: ItemScore, samples: number, seed: number): Figure[] {
  const scored = items.filter((item) => Number.isFinite(score(item)));
  return placesBy(scored, ({ aspect }) => aspect).flatMap((places) => {
    const own = places.map((place) => scored[place]!);
    return aspectFigures(own[0]!.aspect, own, score, samples, seed);
  });
}

export function isHeadline({ metric, level }: Pick<Figure, "metric" | "level">): boolean {
  return level === "pooled" && (metric === "spearman" || metric === "accuracy");
}

/**
 * From each contender's merit on each set to its mean rank, where 1 is best, and the winner. A tie goes to the best
 * worst rank, and then to the earlier one.
 */
export function rankContenders(merits: number[][]): { meanRanks: number[]; winner: number } {
  const bySet = merits[0]!.map((_, set) =>
    agreement.ranksOfLevels(agreement.levels(merits.map((own) => (Number.isNaN(own[set]) ? Infinity : -own[set]!)))),
  );
  const ranks = merits.map((_, contender) => bySet.map((each) => each[contender]!));
  const meanRanks = ranks.map(agreement.mean);
  const worst = (contender: number): number => Math.max(...ranks[contender]!);
  const [winner] = [...merits.keys()].sort((a, b) => meanRanks[a]! - meanRanks[b]! || worst(a) - worst(b));
  return { meanRanks, winner: winner! };
}
