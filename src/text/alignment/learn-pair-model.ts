/** Learns a `PairModel` from a corpus with no labels: its own pairs, re-paired or cut short, are the bad examples. */
import { quantile } from "../../util/collections.ts";
import { dot, type Example, fitLogistic } from "../../util/logistic.ts";
import { lengthSkew, usualLengthRatio } from "../length-ratio.ts";
import { MAX_TERMS, TrainingSet } from "./learn-lexicon.ts";
import { foldOf, isBrokenOff, PairModel, type StoredPairModel } from "./pair-model.ts";
import { type Terms, termsOf } from "./terms.ts";

/** With fewer pairs than this, most words are seen once, and there is nothing to learn about them. */
export const MIN_PAIRS_TO_LEARN = 100;
/** A bound on the work and memory of learning, in pairs of terms. */
const MAX_CELLS = 8_000_000;
const MAX_EXAMPLES = 2500;
const CLEANING_ROUNDS = 4;

/**
 * What length, numbers, names and punctuation are worth when nothing has been learned, in the order of
 * `PairModel.features`: a fit on news in five language pairs, rounded. Learning starts from these, and is pulled gently towards them.
 */
const SURFACE_WEIGHTS = {
  unrelated: [2, -3, -3.5, -2.5, 6.5, 1.5, -6.5, -2, -2, 2, 0, 0, 0, 0, 0, 0, -1, 1.5, 1],
  partial: [6, -5, -4, -5.5, 1, 0, -2, -4.5, -1, 0, 0, 0, 0, 0, 0, 0, 3.5, -1.5, 0],
};
const KINDS = ["unrelated", "partial"] as const;
type Kind = (typeof KINDS)[number];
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

/**
 * Whether a bad pair is of a kind that the corpus still holds. An earlier filter has removed the blatant ones, and
 * what the model must learn to find is the rest.
 */
function withinReach(known: Known[], lengthRatio: number): (pair: Terms[]) => boolean {
  const describe = ([first, second]: Terms[]): [isBrokenOff: number, skew: number] => {
    const skew = lengthSkew(first!.width, second!.width, lengthRatio);
    return [Number(skew < 0 ? isBrokenOff(second!, first!) : isBrokenOff(first!, second!)), Math.abs(skew)];
  };
  const widest = [0.5, 0.25];
  for (const [kind, skew] of known.map(({ sides }) => describe(sides))) widest[kind] = Math.max(widest[kind]!, skew);
  return (pair) => {
    const [kind, skew] = describe(pair);
    return skew <= widest[kind]!;
  };
}

/** Bad pairs, each made within one fold, so that the lexicon that scores it knows neither of its sides. */
function spoil(folds: Known[][], isWanted: (pair: Terms[]) => boolean): Record<Kind, Terms[][]> {
  const spoiled: Record<Kind, Terms[][]> = { unrelated: [], partial: [] };
  for (const fold of folds) {
    const inOrder = fold.toSorted((a, b) => a.position - b.position);
    const followers = new Map(inOrder.map((pair, index) => [pair, inOrder[index + 1]]));
    const makers: Record<Kind, (pair: Known, turn: number) => Terms | undefined> = {
      // A neighbour in the corpus shares its topic and names, as the partner of a shifted row does.
      unrelated(pair, turn) {
        const other =
          turn < fold.length && turn % 2 === 0
            ? followers.get(pair)
            : fold[(turn + 1 + Math.floor(turn / fold.length)) % fold.length];
        return other?.sides[0].text === pair.sides[0].text ? undefined : other?.sides[1];
      },
      // The first side decides the fold, so only the second can be cut. The features treat both sides alike.
      partial: ({ sides }, turn) => cutShort(sides[1], 0.35 + 0.25 * ((turn * 0.618) % 1), turn % 7 === 0),
    };
    for (const kind of KINDS) {
      const wanted = spoiled[kind].length + MAX_EXAMPLES / folds.length;
      for (
        let turn = 0;
        turn < Math.min(4 * fold.length, (8 * MAX_EXAMPLES) / folds.length) && spoiled[kind].length < wanted;
        turn++
      ) {
        const pair = fold[turn % fold.length]!;
        const second = makers[kind](pair, turn);
        if (second && isWanted([pair.sides[0], second])) spoiled[kind].push([pair.sides[0], second]);
      }
    }
  }
  return spoiled;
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
  const folds = stored.lexicons.map((_, fold) => known.filter((_, index) => foldIndexes[index] === fold));
  const spoiled = spoil(folds, withinReach(known, lengthRatio));
  const featuresOf = (pairs: Terms[][]): number[][] => pairs.map(([first, second]) => model.features(first!, second!));
  const own = featuresOf(known.slice(0, MAX_EXAMPLES).map(({ sides }) => sides));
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
