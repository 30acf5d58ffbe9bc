/** Any Hugging Face model for sequence classification or regression. */
import { sum } from "../../util/collections.ts";
import { UserError } from "../../util/errors.ts";
import { suggest } from "../../util/suggest.ts";
import type { RawConfig } from "../models/config.ts";
import { classifierPooling, classify, labelsOf, labelsTokens } from "./classification-head.ts";
import { Forward, type Loaded, type Sequence } from "./forward.ts";
import { pooled } from "./pooling.ts";
import { type Candidate, isUnscored, type TextScorer, tooLong, type Unscored } from "./text-scorer.ts";
import { windowsOf } from "./windows.ts";

/** A single output as it is. Of several, the probability of one label. */
function readingOf(config: RawConfig, label: string | undefined): (outputs: Float32Array) => number {
  const labels = labelsOf(config);
  if (label === undefined && labels.length > 2)
    throw new UserError(`the model has several labels. Name the good one as "label": ${labels.join(", ")}.`);
  const index =
    label === undefined ? labels.length - 1 : labels.findIndex((each) => each.toLowerCase() === label.toLowerCase());
  if (index < 0) throw new UserError(`the model has no label "${label}". ${suggest(label!, labels)}`);
  if (config.problem_type === "multi_label_classification") return (outputs) => 1 / (1 + Math.exp(-outputs[index]!));
  if (labels.length === 1 || config.problem_type === "regression") return (outputs) => outputs[index]!;
  return (outputs) => 1 / sum(Array.from(outputs, (output) => Math.exp(output - outputs[index]!)));
}

/** A pair cannot be cut into windows, so a long one loses the end of its longer text. */
async function pairOf(
  { tokenizer, maxTokens, longTexts }: Loaded,
  first: string,
  second: string,
): Promise<{ sequences: Sequence[]; isLong: boolean } | Unscored> {
  const { isTruncated, ...sequence } = await tokenizer.encodePair(first, second, maxTokens);
  return isTruncated && longTexts === "reject" ? tooLong(maxTokens) : { sequences: [sequence], isLong: isTruncated };
}

export function classifierScorer(loaded: Loaded, label?: string): TextScorer {
  const { model } = loaded;
  const { config, tensors } = model;
  const pooling = classifierPooling(model);
  if (![...tensors.keys()].some((name) => /^(classifier|score)\./.test(name)))
    throw new UserError("the model has no classification head.");
  if (labelsTokens(config) && pooling !== "mean")
    throw new UserError("the model labels each token. Name one that classifies whole texts.");
  const read = readingOf(config, label);
  const { length } = labelsOf(config);
  const forward = new Forward<Sequence>(
    loaded,
    (hidden, parts, tokens) => classify(model, parts, pooled(hidden, tokens, pooling), pooling, length),
    () => 1,
  );
  const plan = ({ text, reference }: Candidate): ReturnType<typeof pairOf> =>
    reference === undefined ? windowsOf(loaded, text) : pairOf(loaded, reference, text);
  return {
    async score(candidates) {
      const planned = await Promise.all(candidates.map(plan));
      const outputs = await forward.run(planned.map((each) => (isUnscored(each) ? [] : each.sequences)));
      return planned.map((each, index) =>
        isUnscored(each)
          ? each
          : { score: sum(outputs[index]!.map(read)) / each.sequences.length, isLong: each.isLong },
      );
    },
    close: () => forward.close(),
  };
}
