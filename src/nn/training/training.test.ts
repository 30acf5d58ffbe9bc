import * as fc from "fast-check";
import { expect, test } from "vitest";
import { workspace } from "../../../test/support.ts";
import { TINY_CONFIGS, writeTinyModel } from "../../../test/tiny-models.ts";
import { workingBytes } from "../graph/memory.ts";
import { Model } from "../model.ts";
import { planCalls, shuffledByFamily, tokensIn } from "./batches.ts";
import { dropoutMasks } from "./dropout.ts";
import { sizesFor, trainingGraph } from "./graphs.ts";

const families = fc.array(fc.array(fc.integer({ min: 1, max: 30 }), { minLength: 2, maxLength: 5 }), { minLength: 1 });

/** The first text of each family is its original. A text's tokens are all its own number. */
function setOf(lengths) {
  const [texts, examples] = [[], []];
  for (const family of lengths) {
    const text = texts.length;
    for (const length of family) texts.push(new Uint32Array(length).fill(texts.length));
    for (let worse = text + 1; worse < texts.length; worse++) examples.push({ text, worse, target: 1 });
  }
  return { texts, examples: shuffledByFamily(examples, "test") };
}

test("calls hold every pair once, and every text once unless a family is too long for one call", async () => {
  await fc.assert(
    fc.property(families, fc.integer({ min: 1, max: 3 }), fc.constantFrom(40, 150), (lengths, devices, most) => {
      const set = setOf(lengths);
      const calls = planCalls(set, devices, { usual: 40, most }, "test").flat();
      const pairs = calls.flatMap(({ texts, examples }) =>
        examples.map((each) => [texts[each.text][0], texts[each.worse][0]]),
      );
      expect(pairs.sort()).toEqual(set.examples.map(({ text, worse }) => [text, worse]).sort());
      expect(calls.filter((call) => tokensIn(call) > most && call.examples.length > 1)).toEqual([]);
      if (most === 150) expect(calls.flatMap(({ texts }) => texts)).toHaveLength(set.texts.length);
    }),
  );
});

test("dropout masks drop their share, and keep each column's mean", () => {
  const masks = dropoutMasks(8, 0.25);
  expect(masks.filter((value) => value === 0).length / masks.length).toBe(0.25);
  const column = masks.filter((_, index) => index % 8 === 3);
  expect(column.reduce((total, value) => total + value, 0) / column.length).toBeCloseTo(1, 5);
});

test("memory grows in line with the length, and far slower where layers are recomputed", async () => {
  const model = await Model.open(
    writeTinyModel(workspace().path("model"), { ...TINY_CONFIGS.qwen3, num_hidden_layers: 28 }),
  );
  const blueprint = {
    model,
    design: { pooling: "last", tune: "full", frozenLayers: 0, dropout: 0.1 },
    loss: { name: "logistic", scale: 5 },
    device: { matrixType: "float32", attentionRows: 128 },
  };
  const bytes = (kind, tokens) => workingBytes(Object.values(trainingGraph(blueprint, kind).outputs), sizesFor(tokens));
  expect(bytes("recomputing", 65_536) / bytes("recomputing", 32_768)).toBeLessThan(2.01);
  expect(bytes("recomputing", 32_768)).toBeLessThan(bytes("plain", 32_768) / 2);
});
