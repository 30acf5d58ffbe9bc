/** Turns scores into decisions: how much of a corpus is bad, where bad rows come in runs, and so each row's chance. */

export interface Scores {
  unrelated: ArrayLike<number>;
  partial: ArrayLike<number>;
}

/** The share of rows that are unrelated sentences, and that are cut short. */
export interface Noise {
  unrelated: number;
  partial: number;
}

/** Even a clean corpus is taken to have a few bad rows, so that a blatant one is still caught. */
const MIN_SHARE = 0.001;
const MAX_SHARE = 0.8;
/** Enough rows to estimate a share from. */
const MAX_ROWS = 50_000;

/** A likelihood ratio against alignment. It is capped, since no score deserves unbounded trust. */
function against(score: number): number {
  return Math.exp(-Math.max(-20, Math.min(20, score)));
}

export function chanceAligned(unrelated: number, partial: number, noise: Noise): number {
  const good = 1 - noise.unrelated - noise.partial;
  return good / (good + noise.unrelated * against(unrelated) + noise.partial * against(partial));
}

/** The mixture of good and bad rows that best explains these rows' scores. */
export function estimateNoise(scores: Scores, rows: Iterable<number>): Noise {
  const all = [...rows];
  const stride = Math.ceil(all.length / MAX_ROWS);
  const ratios = all
    .filter((_, index) => index % stride === 0)
    .map((row) => [against(scores.unrelated[row]!), against(scores.partial[row]!)] as const);
  let noise: Noise = { unrelated: 0.1, partial: 0.1 };
  for (let round = 0; round < 30; round++) {
    // As if there were a few more rows, one in twenty of them bad: a handful of rows cannot settle a share.
    let [unrelated, partial] = [0.5, 0.5];
    for (const ratio of ratios) {
      const [a, b] = [noise.unrelated * ratio[0], noise.partial * ratio[1]];
      const total = 1 - noise.unrelated - noise.partial + a + b;
      unrelated += a / total;
      partial += b / total;
    }
    const scale = Math.min(1 / (ratios.length + 20), MAX_SHARE / (unrelated + partial));
    noise = { unrelated: Math.max(MIN_SHARE, unrelated * scale), partial: Math.max(MIN_SHARE, partial * scale) };
  }
  return noise;
}

/** The chance, from one row to the next, that a run of unrelated pairs starts or ends. */
const SWITCH = 1e-4;
const IN_RUN: Noise = { unrelated: 0.995, partial: 0 };

/** For rows `from` to `to`, the chance that each lies in a run: the posterior of a two-state hidden Markov model. */
function chancesInRun(scores: Scores, from: number, to: number, noise: Noise): Float32Array {
  const likelihood = (row: number, { unrelated, partial }: Noise): number =>
    1 - unrelated - partial + unrelated * against(scores.unrelated[row]!) + partial * against(scores.partial[row]!);
  const stepped = (odds: number): number => (odds * (1 - SWITCH) + SWITCH) / (1 - SWITCH + odds * SWITCH);
  const evidence = (row: number): number => likelihood(row, IN_RUN) / likelihood(row, noise);
  const chances = new Float32Array(to - from);
  for (let row = from, odds = 0.001; row < to; row++) {
    chances[row - from] = odds * evidence(row);
    odds = stepped(chances[row - from]!);
  }
  for (let row = to - 1, later = 1; row >= from; row--) {
    const odds = chances[row - from]! * later;
    chances[row - from] = odds / (1 + odds);
    later = stepped(later * evidence(row));
  }
  return chances;
}

export interface Judgement {
  /** Among the rows outside runs. */
  noise: Noise;
  /** Stretches of unrelated pairs, as first row and end. */
  runs: [from: number, to: number][];
}

/** Judges the rows `from` to `to`, which are one dataset's, in order. Writes each one's chance of being aligned to `chances`. */
export function judgeRows(scores: Scores, from: number, to: number, chances: Float32Array): Judgement {
  const stride = Math.ceil((to - from) / MAX_ROWS);
  const spread = Array.from({ length: Math.ceil((to - from) / stride) }, (_, index) => from + index * stride);
  let noise = estimateNoise(scores, spread);
  let inRun = chancesInRun(scores, from, to, noise);
  // Runs make a corpus look noisier than the rest of it is.
  for (let round = 0; round < 2; round++) {
    noise = estimateNoise(
      scores,
      spread.filter((row) => inRun[row - from]! < 0.5),
    );
    inRun = chancesInRun(scores, from, to, noise);
  }
  const runs: Judgement["runs"] = [];
  for (let row = from; row < to; row++) {
    const [unrelated, partial, run] = [scores.unrelated[row]!, scores.partial[row]!, inRun[row - from]!];
    chances[row] =
      (1 - run) * chanceAligned(unrelated, partial, noise) + run * chanceAligned(unrelated, partial, IN_RUN);
    if (run < 0.5) continue;
    if (runs.at(-1)?.[1] === row) runs.at(-1)![1]++;
    else runs.push([row, row + 1]);
  }
  return { noise, runs };
}
