import { readFileSync, truncateSync } from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { DEVICES } from "../../../test/devices.ts";
import references from "../../../test/references/transformers.json" with { type: "json" };
import { workspace } from "../../../test/support.ts";
import {
  expectClose,
  noise,
  TINY_CLASSIFIERS,
  TINY_CONFIGS,
  TINY_TEXTS,
  writeTinyModel,
} from "../../../test/tiny-models.ts";
import { sum } from "../../util/collections.ts";
import { gradients } from "../graph/gradients.ts";
import { workingBytes } from "../graph/memory.ts";
import { exp } from "../graph/ops.ts";
import { Model } from "../model.ts";
import { openDevice } from "../runtime/device.ts";
import { loadOnnxRuntime } from "../runtime/onnx-runtime.ts";
import { Session } from "../runtime/session.ts";
import { Tokenizer } from "../tokenizer.ts";
import { nextTokenLoss, predictionOf } from "./next-token.ts";
import { Parts } from "./parts.ts";
import { architectureOf } from "./registry.ts";
import { Tokens } from "./tokens.ts";

const CPU = DEVICES[0].device;

/** A model's loss, and its gradient for each weight, in the order of their names. */
async function graphOf(folder, { matrixType, attentionRows = 16, recomputeLayers } = {}) {
  const model = await Model.open(folder);
  const frozen = model.frozenWeights(matrixType);
  const weights = new Map();
  const source = (name, shape) =>
    weights.set(model.stored(name, shape).name, frozen(name, shape)) && frozen(name, shape);
  const parts = new Parts(source, { recomputeLayers });
  const tokens = new Tokens(attentionRows);
  const { losses } = nextTokenLoss(tokens, model.architecture.hidden(parts, tokens), model.architecture.head(parts));
  const names = [...weights.keys()].sort();
  const slopes = () =>
    gradients(
      losses,
      names.map((name) => weights.get(name)),
    );
  return { tokens, losses, names, slopes };
}

async function evaluate(folder, device, { withSlopes = true, ...options } = {}) {
  const { tokens, losses, names, slopes } = await graphOf(folder, { matrixType: device.matrixType, ...options });
  const tokenizer = await Tokenizer.open(folder);
  const batch = await Promise.all(TINY_TEXTS.map(async (text) => predictionOf((await tokenizer.encode(text)).ids)));
  const session = await Session.open({ losses, ...(withSlopes && slopes()) }, device);
  const found = await session.run(tokens.feeds(batch)).finally(() => session.close());
  const remaining = [...found.losses];
  const along = (name, index) => sum(noise(`along ${name}`, found[index].length).map((x, at) => x * found[index][at]));
  return {
    losses: batch.map(({ targets }) => sum(remaining.splice(0, targets.length))),
    slopes: withSlopes ? names.map(along) : [],
  };
}

const tiny = (name, options) => writeTinyModel(workspace().path("model"), TINY_CONFIGS[name], options);

describe.each(DEVICES)("on $name", ({ name: provider, device }) => {
  test.skipIf(!device).each(Object.keys(TINY_CONFIGS))(
    "%s has the loss and gradients of transformers",
    async (name) => {
      const { losses, slopes } = await evaluate(tiny(name), device);
      expectClose(losses, references[name].losses, 1e-5);
      expectClose(slopes, references[name].slopes, 1e-4);
    },
  );

  test.skipIf(!device)(
    "an encoder has the same gradients whether or not its sequences are cut into blocks",
    async () => {
      const model = await Model.open(writeTinyModel(workspace().path("model"), TINY_CLASSIFIERS.bert));
      const batch = [3, 5, 90, 40].map((length) => ({
        ids: Array.from({ length }, (_, index) => (index * length) % 260),
      }));
      const slopeWith = async (attentionRows) => {
        const [tokens, frozen] = [new Tokens(attentionRows), model.frozenWeights("float32")];
        const hidden = model.architecture.hidden(new Parts(frozen), tokens);
        const [slope] = gradients(exp(hidden), [frozen("embeddings.position_embeddings.weight", [96, 32])]);
        const session = await Session.open({ slope }, device);
        return [...(await session.run(tokens.feeds(batch)).finally(() => session.close())).slope];
      };
      const cut = await slopeWith(16);
      expect(Math.max(...cut)).toBeGreaterThan(0.1);
      expectClose(await slopeWith(32), cut, 1e-4);
    },
  );

  test.skipIf(!device || provider === "cpu")("half precision stays near fp32", async () => {
    const { losses } = await evaluate(tiny("llama"), await openDevice(provider, "fp16"), { withSlopes: false });
    expectClose(losses, references.llama.losses, 3e-3);
  });
});

test.each(["olmo3", "gpt2"])("the graph of %s for CUDA is right, as the CPU computes it", async (name) => {
  const { InferenceSession } = await loadOnnxRuntime();
  const create = InferenceSession.create.bind(InferenceSession);
  const spy = vi
    .spyOn(InferenceSession, "create")
    .mockImplementation((bytes, options) => create(bytes, { ...options, executionProviders: ["cpu"] }));
  onTestFinished(() => spy.mockRestore());
  const { losses, slopes } = await evaluate(tiny(name), { ...CPU, provider: "cuda" });
  expectClose(losses, references[name].losses, 1e-5);
  expectClose(slopes, references[name].slopes, 1e-4);
  expect(Buffer.from(spy.mock.calls[0][0]).toString()).not.toMatch(/ReduceMax|SequenceInsert/);
});

test("recomputing layers and the size of attention blocks change memory, and not results", async () => {
  const folder = tiny("olmo3");
  const { slopes } = await evaluate(folder, CPU, { attentionRows: 500, recomputeLayers: true });
  expectClose(slopes, references.olmo3.slopes, 1e-4);

  const bytes = async (tokens, options) => workingBytes((await graphOf(folder, options)).slopes(), () => tokens);
  expect(await bytes(2 ** 20, { recomputeLayers: true })).toBeLessThan((await bytes(2 ** 20)) * 0.7);
  expect(await bytes(2 ** 21)).toBeLessThan((await bytes(2 ** 20)) * 2.01);
});

test.each([
  ["bfloat16", 3e-3],
  ["float16", 3e-4],
])("weights are read from shards in %s", async (type, tolerance) => {
  const { losses } = await evaluate(tiny("gpt2", { type, shards: 3 }), CPU, { withSlopes: false });
  expectClose(losses, references.gpt2.losses, tolerance);
});

test.each([
  [{ model_type: "mamba" }, 'architecture, "mamba", is not supported'],
  [{ hidden_act: "relu2" }, 'hidden_act = "relu2"'],
  [{ rope_scaling: { rope_type: "longrope" } }, 'rope_type = "longrope"'],
  [{ rope_scaling: { rope_type: "yarn", factor: 2, mscale: 0.7 } }, "mscale = 0.7"],
  [{ partial_rotary_factor: 0.5 }, "partial_rotary_factor = 0.5"],
  [{ quantization_config: { bits: 4 } }, "quantization_config"],
  [{ num_key_value_heads: 3 }, "num_key_value_heads = 3, which does not divide num_attention_heads = 4"],
  [{ head_dim: 7 }, "head_dim = 7"],
  [{ ...TINY_CONFIGS.gpt2, n_head: 5 }, "n_head = 5, which does not divide n_embd = 32"],
  [{ ...TINY_CONFIGS.gpt2, is_causal: false }, "is_causal = false"],
  [{ hidden_size: undefined }, 'lacks "hidden_size"'],
])("a config with %j is refused by name", (change, message) => {
  expect(() => architectureOf({ ...TINY_CONFIGS.llama, ...change })).toThrow(message);
});

test("the length that a model was first trained on may stand outside its rope parameters", async () => {
  const { original_max_position_embeddings, ...rope_parameters } = TINY_CONFIGS.qwen3.rope_parameters;
  const config = { ...TINY_CONFIGS.qwen3, rope_parameters, original_max_position_embeddings };
  const { losses } = await evaluate(writeTinyModel(workspace().dir, config), CPU, { withSlopes: false });
  expectClose(losses, references.qwen3.losses, 1e-5);
});

test("a head that differs from the embeddings is used, though the config ties them", async () => {
  const space = workspace();
  writeTinyModel(space.dir, TINY_CONFIGS.olmo2);
  space.write("config.json", JSON.stringify({ ...TINY_CONFIGS.olmo2, tie_word_embeddings: true }));
  expectClose((await evaluate(space.dir, CPU, { withSlopes: false })).losses, references.olmo2.losses, 1e-5);

  const { tensors } = await Model.open(space.dir);
  const [embeddings, head] = ["model.embed_tokens.weight", "lm_head.weight"].map((name) => tensors.get(name));
  const bytes = readFileSync(head.path);
  space.write("model.safetensors", bytes.copyWithin(head.offset, embeddings.offset, embeddings.offset + head.bytes));
  expect((await graphOf(space.dir)).names).not.toContain(head.name);
});

test("weights that are damaged, or do not fit the config, are refused", async () => {
  const space = workspace();
  const folder = writeTinyModel(space.path("model"));
  const withConfig = (change) => {
    space.write("model/config.json", JSON.stringify({ ...TINY_CONFIGS.llama, ...change }));
    return evaluate(folder, CPU);
  };
  await expect(withConfig({ intermediate_size: 48 })).rejects.toThrow("is [40,32], but the config calls for [48,32]");
  await expect(withConfig({ tie_word_embeddings: false })).rejects.toThrow("lack lm_head.weight");
  const path = space.path("model/model.safetensors");
  truncateSync(path, readFileSync(path).length - 4);
  await expect(withConfig({})).rejects.toThrow("cut short");
  space.write("model/model.safetensors", "version https://git-lfs.github.com/spec/v1\n");
  await expect(withConfig({})).rejects.toThrow("not a safetensors file");
});
