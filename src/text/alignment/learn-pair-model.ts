/** Learns a `PairModel` from a corpus with no labels: its own pairs, re-paired or cut short, are the bad examples. */
import { quantile } from "../../util/collections.ts";
import { dot, type Example, fitLogistic } from "../../util/logistic.ts";
import { lengthSkew, usualLengthRatio } from "../length-ratio.ts";
import { TrainingSet } from "./learn-lexicon.ts";
import { foldOf, PairModel, type StoredPairModel } from "./pair-model.ts";
import { type Terms, termsOf } from "./terms.ts";

/** With fewer pairs than this, most words are seen once, and there is nothing to learn about them. */
export const MIN_PAIRS_TO_LEARN = 100;
/** Longer sentences cost the square of their length to learn from. */
const MAX_TERMS = 120;
/** A bound on the work and memory of learning, in pairs of terms. */
const MAX_CELLS = 8_000_000;
const MAX_EXAMPLES = 2500;
const CLEANING_ROUNDS = 4;

/**
 * What length, numbers, names and punctuation are worth when nothing has been learned, in the order of
 * `PairModel.features`. Learning starts from these, and is pulled gently towards them.
 */
const SURFACE_WEIGHTS = {
  unrelated: [2, -3, -1, -3, 5, -4, -2, -1.5, -1.5, 3, 0, 0, 0, 0, 0, 0, 0, 1, 2],
  partial: [7, -6, -2, -8, 0, 0, -1, -4, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
};
const KINDS = ["unrelated", "partial"] as const;
const NO_LEXICON = { terms: [[], []], uses: [[], []], links: [] };

export interface SamplePair {
  texts: string[];
  /** Its place in the corpus. */
  position: number;
}

interface Known {
  sides: [Terms, Terms];
  position: number;
}

function cutShort({ text }: Terms, share: number, keepsEnding: boolean): Terms {
  return termsOf(
    text
      .slice(0, Math.ceil(text.length * share))
      .toWellFormed()
      .trimEnd() + (keepsEnding ? text.slice(-1) : ""),
  );
}

/** Bad pairs, each made within one fold, so that the lexicon that scores it knows neither of its sides. */
function spoil(folds: Known[][]): { unrelated: Terms[][]; partial: Terms[][] } {
  const [unrelated, partial] = [[] as Terms[][], [] as Terms[][]];
  for (const fold of folds) {
    const inOrder = fold.toSorted((a, b) => a.position - b.position);
    const wanted = Math.min(fold.length - 1, MAX_EXAMPLES / folds.length);
    for (let index = 0; index < wanted; index++) {
      const [first, second] = fold[index]!.sides;
      // A neighbour in the corpus shares its topic and names, as the partner of a shifted row does.
      const others = [fold[index + 1], inOrder[inOrder.indexOf(fold[index]!) + 1]];
      for (const other of others)
        if (other && other.sides[0].text !== first.text) unrelated.push([first, other.sides[1]]);
      const share = 0.35 + 0.25 * ((index * 0.618) % 1);
      // The first side decides the fold, so only the second can be cut. The features treat both sides alike.
      partial.push([first, cutShort(second, share, index % 4 === 0)]);
    }
  }
  return { unrelated, partial };
}

/**
 * The corpus's own pairs are not all good. Half of all bad pairs score below the median of the spoiled ones, and hardly
 * any good pair does, so twice the count down there is how many of the lowest to leave out.
 */
function withoutSuspects(own: number[][], spoiled: number[][], weights: number[]): number[][] {
  const scores = own.map((features) => dot(weights, features));
  const median = quantile(
    spoiled.map((features) => dot(weights, features)),
    0.5,
  );
  const share = (2 * scores.filter((score) => score < median).length) / own.length;
  const cut = quantile(scores, Math.min(0.8, share));
  return own.filter((_, index) => scores[index]! >= cut);
}

/** `sample` is in random order. */
export function learnPairModel(sample: SamplePair[]): StoredPairModel {
  const known: Known[] = [];
  let cells = 0;
  for (const { texts, position } of sample) {
    const sides = texts.map(termsOf) as Known["sides"];
    if (sides.some(({ hashes }) => hashes.length === 0 || hashes.length > MAX_TERMS)) continue;
    cells += sides[0].hashes.length * sides[1].hashes.length;
    if (cells > MAX_CELLS) break;
    known.push({ sides, position });
  }
  const lengthRatio = usualLengthRatio(known.map(({ sides }) => sides.map(({ width }) => width)));
  const stored: StoredPairModel = { learnedFrom: 0, lengthRatio, lexicons: [NO_LEXICON], ...SURFACE_WEIGHTS };
  if (known.length < MIN_PAIRS_TO_LEARN) return stored;
  stored.learnedFrom = known.length;

  // A small corpus cannot spare much of itself for each fold; a large one can spare half.
  const foldCount = Math.max(2, Math.min(6, Math.round((1.5 * MAX_CELLS) / cells)));
  const foldIndexes = known.map(({ sides }) => foldOf(sides[0], foldCount));
  const training = new TrainingSet(known.map(({ sides }) => sides.map(({ hashes }) => hashes)));
  stored.lexicons = Array.from({ length: foldCount }, (_, fold) =>
    training.learn([...known.keys()].filter((index) => foldIndexes[index] !== fold)),
  );

  const model = new PairModel(stored);
  const skewOf = ([first, second]: Terms[]): number => Math.abs(lengthSkew(first!.width, second!.width, lengthRatio));
  const widest = known.reduce((most, { sides }) => Math.max(most, skewOf(sides)), 0.5);
  const spoiled = spoil(stored.lexicons.map((_, fold) => known.filter((_, index) => foldIndexes[index] === fold)));
  const own = known.slice(0, MAX_EXAMPLES).map(({ sides }) => model.features(...sides));
  // Bad pairs that an earlier filter would have removed are not the ones left to find.
  const featuresOf = (pairs: Terms[][]): number[][] =>
    pairs.filter((pair) => skewOf(pair) <= widest).map(([first, second]) => model.features(first!, second!));
  const bad = { unrelated: featuresOf(spoiled.unrelated), partial: featuresOf(spoiled.partial) };

  const kinds = KINDS.filter((kind) => bad[kind].length >= MIN_PAIRS_TO_LEARN / 4);
  let good = own;
  for (let round = 0; round < CLEANING_ROUNDS; round++) {
    for (const kind of kinds) {
      // Equal weight on both classes makes the score a likelihood ratio.
      const examples: Example[] = [
        ...good.map((features) => ({ features, isPositive: true, weight: 1 })),
        ...bad[kind].map((features) => ({ features, isPositive: false, weight: good.length / bad[kind].length })),
      ];
      stored[kind] = fitLogistic(examples, SURFACE_WEIGHTS[kind], 1, stored[kind]);
    }
    good = kinds.reduce((left, kind) => withoutSuspects(left, bad[kind], stored[kind]), own);
  }
  return stored;
}
