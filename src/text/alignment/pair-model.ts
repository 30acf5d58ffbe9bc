/** Scores whether two sentences translate each other, against the two ways in which they may not. */
import { dot } from "../../util/logistic.ts";
import { lengthSkew } from "../length-ratio.ts";
import { compareNumbers } from "../numbers.ts";
import { mix } from "../words.ts";
import { Lexicon, type StoredLexicon } from "./lexicon.ts";
import type { Terms } from "./terms.ts";

export interface StoredPairModel {
  /** How many pairs; 0 when there were too few, and the model has only surface evidence. */
  learnedFrom: number;
  lengthRatio: number;
  /** One for each fold, learned from all the other folds. */
  lexicons: StoredLexicon[];
  /** Logistic weights that tell a translation from an unrelated sentence, and from one that is cut short. */
  unrelated: number[];
  partial: number[];
}

/** Log-likelihood ratios in favour of a translation. */
export interface PairScore {
  unrelated: number;
  partial: number;
}

/** A pair's fold follows from its first side's wording, so neither it nor a copy of it is in the lexicon that scores it. */
export function foldOf({ hashes }: Terms, folds: number): number {
  let hash = 0;
  // Punctuation marks are their own small hashes, and are left out.
  for (const term of hashes) if (term < 0 || term > 0x1ffff) hash = mix(hash ^ term);
  return (hash >>> 0) % folds;
}

export function isBrokenOff(shorter: Terms, longer: Terms): boolean {
  return shorter.ending === "open" && longer.ending !== "open";
}

/** Grows ever more slowly, so that no one kind of evidence can outvote all the rest. */
function damped(value: number): number {
  return Math.sign(value) * Math.sqrt(Math.abs(value) + 1) - Math.sign(value);
}

export class PairModel {
  private readonly lexicons: Lexicon[];

  constructor(private readonly stored: StoredPairModel) {
    this.lexicons = stored.lexicons.map((lexicon) => new Lexicon(lexicon));
  }

  features(first: Terms, second: Terms): number[] {
    const skew = lengthSkew(first.width, second.width, this.stored.lengthRatio);
    const size = Math.sqrt((first.width + second.width / this.stored.lengthRatio + 16) / 200);
    const { halves, namesFound, namesMissing } = this.lexicons[foldOf(first, this.lexicons.length)]!.evidence(
      first,
      second,
    );
    const numbers =
      first.hasDigits || second.hasDigits
        ? compareNumbers(first.text, second.text)
        : { shared: 0, onlyFirst: 0, onlySecond: 0 };
    // The side that is longer than expected is the one whose end a cut would leave unexplained.
    const [longer, shorter] = skew < 0 ? [first, second] : [second, first];
    const [longStart, longEnd, shortStart, shortEnd] = skew < 0 ? halves : [halves[2], halves[3], halves[0], halves[1]];
    const [long, short] = [longStart! + longEnd!, shortStart! + shortEnd!];
    const deviation = Math.min(Math.abs(skew) * size, 1.5);
    const breaksOff = isBrokenOff(shorter, longer);
    return [
      1,
      deviation,
      deviation ** 2,
      Math.min(Math.abs(skew), 1.5),
      damped(numbers.shared),
      damped(Math.min(numbers.onlyFirst, numbers.onlySecond)),
      damped(numbers.onlyFirst + numbers.onlySecond),
      Number(breaksOff),
      Number(!breaksOff && first.ending !== second.ending),
      damped(namesFound),
      damped(namesMissing),
      damped(long + short),
      damped(Math.min(long, short)),
      (long + short) / (first.hashes.length + second.hashes.length + 4),
      damped(longEnd!),
      damped(shortEnd!),
      Math.log(size),
      Number(first.ending === "open" && second.ending === "open"),
      Number(first.ending === "question" && second.ending === "question"),
    ];
  }

  score(first: Terms, second: Terms): PairScore {
    const features = this.features(first, second);
    return { unrelated: dot(this.stored.unrelated, features), partial: dot(this.stored.partial, features) };
  }
}
