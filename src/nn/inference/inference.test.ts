import { expect, test } from "vitest";
import { workspace } from "../../../test/support.ts";
import { TINY_CLASSIFIERS, writeTinyModel } from "../../../test/tiny-models.ts";
import { Model } from "../model.ts";
import { classifierScorer } from "./classifier.ts";
import { sentenceModelIn } from "./sentence-model.ts";

test("a model that labels each token is not taken for a classifier of texts", async () => {
  const config = { ...TINY_CLASSIFIERS.bert, architectures: ["BertForTokenClassification"] };
  const model = await Model.open(writeTinyModel(workspace().dir, config));
  expect(() => classifierScorer({ model })).toThrow("labels each token");
});

test("a sentence model's pooling is never guessed", () => {
  const space = workspace({ "modules.json": JSON.stringify([{ type: "sentence_transformers.models.Pooling" }]) });
  expect(() => sentenceModelIn(space.dir)).toThrow("lacks 1_Pooling/config.json");
  space.write(
    "1_Pooling/config.json",
    JSON.stringify({ pooling_mode_cls_token: true, pooling_mode_mean_tokens: false }),
  );
  expect(sentenceModelIn(space.dir).pooling).toBe("cls");
});
