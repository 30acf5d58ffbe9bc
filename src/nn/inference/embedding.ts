/** The cosine of two texts' embeddings. */
import { compareEncoded } from "./comparison.ts";
import { Forward, type Loaded } from "./forward.ts";
import { pooled } from "./pooling.ts";
import { sentenceModelIn } from "./sentence-model.ts";
import type { TextScorer } from "./text-scorer.ts";
import { meanOf, type Window } from "./windows.ts";

function dot(a: Float32Array, b: Float32Array): number {
  let total = 0;
  for (let index = 0; index < a.length; index++) total += a[index]! * b[index]!;
  return total;
}

/** `prefix` goes before both texts, for models that were trained with one. */
export function embeddingScorer(loaded: Loaded, prefix = ""): TextScorer {
  const { folder, architecture } = loaded.model;
  const { pooling = architecture.head ? "last" : "mean", isLowerCase } = sentenceModelIn(folder);
  const forward = new Forward<Window>(
    loaded,
    (hidden, _, tokens) => pooled(hidden, tokens, pooling),
    () => 1,
  );
  const prepare = (text: string): string => (isLowerCase ? (prefix + text).toLowerCase() : prefix + text).trim();
  return {
    score: (candidates) =>
      compareEncoded(loaded, forward, candidates, prepare, (candidate, reference) => {
        const [a, b] = [meanOf(candidate.outputs), meanOf(reference.outputs)];
        return dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
      }),
    close: () => forward.close(),
  };
}
