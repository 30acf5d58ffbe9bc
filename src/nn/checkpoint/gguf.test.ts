import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { workspace } from "../../../test/support.ts";
import { TINY_CONFIGS, writeTinyModel } from "../../../test/tiny-models.ts";
import { Model } from "../model.ts";
import { writeGguf } from "./gguf.ts";

async function converted(change) {
  const { dir, path } = workspace();
  await writeGguf(await Model.open(writeTinyModel(dir, { ...TINY_CONFIGS.llama, ...change })), path("model.gguf"));
  return readFileSync(path("model.gguf"));
}

test("what a config leaves out, or sets to null, is written as its default", async () => {
  const spelled = await converted({ rms_norm_eps: 1e-6, max_position_embeddings: 2048, num_key_value_heads: 4 });
  const left = await converted({
    rms_norm_eps: undefined,
    max_position_embeddings: undefined,
    num_key_value_heads: null,
  });
  expect(left.equals(spelled)).toBe(true);
});

test("a model that llama.cpp would compute differently is refused", async () => {
  for (const change of [{ hidden_act: "gelu" }, { rope_scaling: { type: "linear", factor: 2 } }])
    await expect(converted(change)).rejects.toThrow("name a GGUF file");
});
