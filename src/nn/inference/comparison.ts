import type { Forward, Loaded } from "./forward.ts";
import { type Candidate, isUnscored, type Scored } from "./text-scorer.ts";
import { type Window, windowsOf } from "./windows.ts";

export interface Encoding {
  windows: Window[];
  /** The model's output for each window. */
  outputs: Float32Array[];
}

/** Scores candidates against their references. A text that several share, as siblings do their original, is encoded once. */
export async function compareEncoded(
  loaded: Loaded,
  forward: Forward<Window>,
  candidates: readonly Candidate[],
  prepare: (text: string) => string,
  compare: (candidate: Encoding, reference: Encoding) => number | Promise<number>,
): Promise<Scored[]> {
  const texts = [...new Set(candidates.flatMap(({ text, reference }) => [text, reference!]))];
  const planned = await Promise.all(texts.map((text) => windowsOf(loaded, prepare(text))));
  const outputs = await forward.run(planned.map((each) => (isUnscored(each) ? [] : each.sequences)));
  const places = new Map(texts.map((text, index) => [text, index]));
  const scores: Scored[] = [];
  for (const { text, reference } of candidates) {
    const [own, other] = [places.get(text)!, places.get(reference!)!];
    const [first, second] = [planned[own]!, planned[other]!];
    if (isUnscored(first)) scores.push(first);
    else if (isUnscored(second)) scores.push(second);
    else {
      const score = await compare(
        { windows: first.sequences, outputs: outputs[own]! },
        { windows: second.sequences, outputs: outputs[other]! },
      );
      scores.push({ score, isLong: first.isLong || second.isLong });
    }
  }
  return scores;
}
