/** BERTScore's F1, with no weighting and no rescaling: each token is matched to the nearest of the other text. */
import { sum as total } from "../../util/collections.ts";
import { div, matmul, mul, sqrt, sum } from "../graph/ops.ts";
import { input } from "../graph/tensor.ts";
import type { RawConfig } from "../models/config.ts";
import { Session } from "../runtime/session.ts";
import { compareEncoded, type Encoding } from "./comparison.ts";
import { Forward, type Loaded } from "./forward.ts";
import type { TextScorer } from "./text-scorer.ts";
import type { Window } from "./windows.ts";

/** The layers that BERTScore's authors found best, by a model's type, depth and vocabulary. */
const BEST_LAYERS: Record<string, number> = {
  "bert 12 30522": 9,
  "bert 24 30522": 18,
  "bert 12 119547": 9,
  "bert 12 21128": 8,
  "distilbert 6 30522": 5,
  "distilbert 6 119547": 5,
  "roberta 6 50265": 5,
  "roberta 12 50265": 10,
  "roberta 24 50265": 17,
  "xlm-roberta 12 250002": 9,
  "xlm-roberta 24 250002": 17,
};

/** The config of the model up to the layer whose output is compared. */
export function upToLayer(config: RawConfig, wanted?: number): RawConfig {
  const key = ["n_layers", "n_layer", "num_hidden_layers"].find((name) => name in config) ?? "num_hidden_layers";
  const isBaseSized = ((config.hidden_size ?? config.dim) as number) >= 768;
  const best = isBaseSized ? BEST_LAYERS[`${config.model_type} ${config[key]} ${config.vocab_size}`] : undefined;
  return { ...config, [key]: wanted ?? best ?? config[key] };
}

export function bertScorer(loaded: Loaded): TextScorer {
  let width = 0;
  const forward = new Forward<Window>(
    loaded,
    (hidden) => {
      width = hidden.shape[1] as number;
      return div(hidden, sqrt(sum(mul(hidden, hidden))));
    },
    ({ ids }) => ids.length,
  );
  const [rows, columns] = [input("candidate", ["rows", width]), input("reference", ["columns", width])];
  let session: Session<"cosines"> | undefined;

  /** Special tokens can be matched to, but are not averaged over. */
  const meanBest = ({ windows }: Encoding, best: Float32Array[]): number => {
    const own = windows.map(({ frame, ids }, index) => best[index]!.subarray(frame[0], ids.length - frame[1]));
    return total(own.map(total)) / total(own.map(({ length }) => length));
  };
  const f1 = async (candidate: Encoding, reference: Encoding): Promise<number> => {
    session ??= await Session.open(
      { cosines: matmul(rows, columns, { transposeB: true }) },
      { provider: "cpu", threads: 1 },
    );
    const [ownBest, otherBest] = [candidate, reference].map(({ windows }) =>
      windows.map(({ ids }) => new Float32Array(ids.length).fill(-1)),
    );
    for (const [first, own] of ownBest!.entries()) {
      for (const [second, other] of otherBest!.entries()) {
        const { cosines } = await session.run([
          [rows, candidate.outputs[first]!],
          [columns, reference.outputs[second]!],
        ]);
        for (let row = 0, at = 0; row < own.length; row++) {
          for (let column = 0; column < other.length; column++, at++) {
            if (cosines[at]! > own[row]!) own[row] = cosines[at]!;
            if (cosines[at]! > other[column]!) other[column] = cosines[at]!;
          }
        }
      }
    }
    const [precision, recall] = [meanBest(candidate, ownBest!), meanBest(reference, otherBest!)];
    return (2 * precision * recall) / (precision + recall);
  };
  return {
    score: (candidates) => compareEncoded(loaded, forward, candidates, (text) => text.trim(), f1),
    async close() {
      await Promise.all([forward.close(), session?.close()]);
    },
  };
}
