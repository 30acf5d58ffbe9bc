/** The mean log-probability of a text's tokens under a decoder, alone or after a prompt. */
import { sum } from "../../util/collections.ts";
import { UserError } from "../../util/errors.ts";
import { nextTokenLoss, type Prediction, predictionOf } from "../models/next-token.ts";
import { Forward, type Loaded } from "./forward.ts";
import { type Candidate, isUnscored, type TextScorer, tooLong, type Unscored } from "./text-scorer.ts";

/** Each window after the first starts half a window back, so every token is scored once, with at least that much before it. */
function slidingWindows(ids: number[], firstTarget: number, maxTokens: number): Prediction[] {
  const windows: Prediction[] = [];
  for (let next = firstTarget; next < ids.length;) {
    const start = Math.max(0, Math.min(next - Math.ceil(maxTokens / 2), ids.length - maxTokens));
    const from = next - start;
    windows.push(predictionOf(ids.slice(start, start + maxTokens), (index) => index >= from));
    next = start + maxTokens;
  }
  return windows;
}

async function predictionsOf(
  { tokenizer, maxTokens, longTexts }: Loaded,
  { text, reference }: Candidate,
): Promise<{ windows: Prediction[]; isLong: boolean } | Unscored> {
  const prompt = reference === undefined ? [] : (await tokenizer.encode(reference)).ids;
  const own = await tokenizer.encode(text, longTexts === "window" ? Infinity : maxTokens, {
    addSpecialTokens: reference === undefined,
  });
  const ids = [...prompt, ...own.ids];
  const isLong = own.isTruncated || ids.length > maxTokens;
  if (isLong && longTexts === "reject") return tooLong(maxTokens);
  const windows = slidingWindows(ids, Math.max(1, prompt.length), maxTokens);
  if (windows.length === 0) return { reason: "too_short", detail: "It has no token to predict." };
  return { windows: longTexts === "window" ? windows : windows.slice(0, 1), isLong };
}

export function likelihoodScorer(loaded: Loaded): TextScorer {
  const { head } = loaded.model.architecture;
  if (!head) throw new UserError("this needs a model that predicts the next token, such as openai-community/gpt2.");
  const forward = new Forward<Prediction>(
    loaded,
    (hidden, parts, tokens) => nextTokenLoss(tokens, hidden, head(parts)).losses,
    ({ targets }) => targets.length,
  );
  return {
    async score(candidates) {
      const planned = await Promise.all(candidates.map((candidate) => predictionsOf(loaded, candidate)));
      const losses = await forward.run(planned.map((each) => (isUnscored(each) ? [] : each.windows)));
      return planned.map((each, index) => {
        if (isUnscored(each)) return each;
        return {
          score: -sum(losses[index]!.map(sum)) / sum(losses[index]!.map(({ length }) => length)),
          isLong: each.isLong,
        };
      });
    },
    close: () => forward.close(),
  };
}
