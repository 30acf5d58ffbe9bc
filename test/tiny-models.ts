/** Small random models of every architecture. Their weights follow from their names, so they are the same everywhere. */
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { convertFloats } from "../src/nn/checkpoint/floats.ts";
import { safetensorsHeader } from "../src/nn/checkpoint/safetensors-writer.ts";
import { input } from "../src/nn/graph/tensor.ts";
import { Parts } from "../src/nn/models/parts.ts";
import { architectureOf } from "../src/nn/models/registry.ts";
import { Tokens } from "../src/nn/models/tokens.ts";

const rotary = {
  vocab_size: 260,
  hidden_size: 32,
  intermediate_size: 40,
  num_hidden_layers: 2,
  num_attention_heads: 4,
  num_key_value_heads: 2,
  max_position_embeddings: 256,
  pad_token_id: null,
  eos_token_id: 0,
};
const yarn = { rope_type: "yarn", factor: 8, original_max_position_embeddings: 32 };
const llama3 = { factor: 8, low_freq_factor: 1, high_freq_factor: 4, original_max_position_embeddings: 64 };

export const TINY_CONFIGS = {
  llama: { ...rotary, model_type: "llama", tie_word_embeddings: true, rms_norm_eps: 1e-5 },
  "llama-3": { ...rotary, model_type: "llama", rope_theta: 500, rope_scaling: { rope_type: "llama3", ...llama3 } },
  "llama-biased": {
    ...rotary,
    model_type: "llama",
    num_key_value_heads: 4,
    attention_bias: true,
    mlp_bias: true,
    hidden_act: "gelu",
    rope_scaling: { type: "linear", factor: 2 },
  },
  mistral: { ...rotary, model_type: "mistral", head_dim: 12, sliding_window: 9 },
  qwen2: { ...rotary, model_type: "qwen2", use_sliding_window: true, sliding_window: 7, max_window_layers: 1 },
  qwen3: { ...rotary, model_type: "qwen3", head_dim: 16, rope_parameters: { ...yarn, rope_theta: 1000 } },
  olmo2: { ...rotary, model_type: "olmo2" },
  // In the layout of the published models' configs.
  olmo3: {
    ...rotary,
    model_type: "olmo3",
    num_hidden_layers: 4,
    sliding_window: 11,
    rope_theta: 500000,
    rope_scaling: { ...yarn, attention_factor: 1.2079441541679836, beta_fast: 32, beta_slow: 1 },
  },
  gpt2: { model_type: "gpt2", vocab_size: 260, n_embd: 32, n_layer: 2, n_head: 4, n_positions: 256, eos_token_id: 0 },
};

const encoder = {
  vocab_size: 260,
  hidden_size: 32,
  intermediate_size: 40,
  num_hidden_layers: 2,
  num_attention_heads: 4,
  max_position_embeddings: 96,
  id2label: { 0: "bad", 1: "good" },
};

export const TINY_CLASSIFIERS = {
  bert: { ...encoder, model_type: "bert" },
  electra: { ...encoder, model_type: "electra", embedding_size: 16, id2label: { 0: "quality" } },
  roberta: { ...encoder, model_type: "roberta", type_vocab_size: 1, pad_token_id: 1, layer_norm_eps: 1e-5 },
  "xlm-roberta": { ...encoder, model_type: "xlm-roberta", pad_token_id: 1, problem_type: "multi_label_classification" },
  distilbert: {
    model_type: "distilbert",
    vocab_size: 260,
    dim: 32,
    hidden_dim: 40,
    n_layers: 2,
    n_heads: 4,
    id2label: encoder.id2label,
  },
  qwen3: { ...TINY_CONFIGS.qwen3, id2label: { 0: "reward" } },
};

export const TINY_TEXTS = [
  "The ferry leaves at nine, and the last one comes back before dark.",
  "Seven baskets of 12 pears make 84.",
  "Ja",
  "Naïve cafés serve crème brûlée 🍮 on Sundays.",
];

const words = TINY_TEXTS.join(" ").split(" ");
const phrase = (name, count) =>
  Array.from(noise(name, count), (value) => words[Math.floor(((value + 1) / 2) * words.length)]).join(" ");
const rowsOf = (count, make) => Array.from({ length: count }, (_, row) => make(row));

export const TINY_CORPUS = {
  documents: rowsOf(12, (row) => ({ id: `d${row}`, text: phrase(`d${row}`, 3 + 2 * row), topic: "abc"[row % 3] })),
  plain: rowsOf(4, (row) => ({ id: `q${row}`, text: phrase(`q${row}`, 8) })),
  chat: rowsOf(3, (row) => ({ prompt: phrase(`p${row}`, 6), completion: phrase(`c${row}`, 4) })),
};

/** Evenly spread over (-1, 1). */
export function noise(name, count) {
  let state = crc32(name);
  return Float32Array.from({ length: count }, () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 31 - 1;
  });
}

/** A token for each byte, after three special ones. */
function byteTokenizer() {
  const special = ["<|end|>", "<|turn|>", "<s>"];
  let unprintable = 256;
  const letters = Array.from({ length: 256 }, (_, byte) =>
    String.fromCharCode((byte > 32 && byte < 127) || (byte > 160 && byte !== 173) ? byte : unprintable++),
  );
  const byteLevel = { type: "ByteLevel", add_prefix_space: false, trim_offsets: false, use_regex: true };
  const flags = { single_word: false, lstrip: false, rstrip: false, normalized: false, special: true };
  const [start, text] = [{ SpecialToken: { id: "<s>", type_id: 0 } }, { Sequence: { id: "A", type_id: 0 } }];
  return {
    version: "1.0",
    added_tokens: special.map((content, id) => ({ id, content, ...flags })),
    pre_tokenizer: byteLevel,
    decoder: byteLevel,
    post_processor: {
      type: "TemplateProcessing",
      single: [start, text],
      pair: [start, text, { Sequence: { id: "B", type_id: 0 } }],
      special_tokens: { "<s>": { id: "<s>", ids: [2], tokens: ["<s>"] } },
    },
    model: {
      type: "BPE",
      vocab: Object.fromEntries([...special, ...letters].map((token, id) => [token, id])),
      merges: [],
    },
  };
}

/** The name and shape of each weight that a config calls for. */
export function weightShapes(config) {
  const architecture = architectureOf(config);
  const shapes = new Map();
  const parts = new Parts((name, shape) => {
    shapes.set(/^(lm_head|score|(pre_)?classifier)\./.test(name) ? name : architecture.prefix + name, shape);
    return input(name, shape);
  });
  const hidden = architecture.hidden(parts, new Tokens(8));
  const labels = Object.keys(config.id2label ?? {}).length;
  if (labels === 0) architecture.head?.(parts);
  else architecture.classify?.(parts, hidden, labels) ?? parts.linear("score", hidden, labels);
  return shapes;
}

/** Writes a model's folder, and returns its path. */
export function writeTinyModel(folder, config = TINY_CONFIGS.llama, { type = "float32", shards = 1 } = {}) {
  const write = (name, contents) =>
    writeFileSync(join(folder, name), contents.constructor === Object ? JSON.stringify(contents) : contents);
  const tensors = [...weightShapes(config)].map(([name, shape]) => {
    const offset = shape.length === 1 && name.endsWith("weight") ? 1 : 0;
    const count = shape.reduce((product, size) => product * size);
    return { name, shape, values: noise(name, count).map((value) => offset + value / 4) };
  });
  mkdirSync(folder, { recursive: true });
  const fileOf = (index) => (shards === 1 ? "model.safetensors" : `model-${index % shards}.safetensors`);
  for (let shard = 0; shard < shards; shard++) {
    const own = tensors.filter((_, index) => index % shards === shard);
    const bytes = own.map(({ values }) => Buffer.from(convertFloats(values.buffer, "float32", type)));
    write(fileOf(shard), Buffer.concat([safetensorsHeader(own, type), ...bytes]));
  }
  const weightMap = Object.fromEntries(tensors.map(({ name }, index) => [name, fileOf(index)]));
  if (shards > 1) write("model.safetensors.index.json", { weight_map: weightMap });
  write("config.json", config);
  write("tokenizer.json", byteTokenizer());
  write("tokenizer_config.json", { tokenizer_class: "TokenizersBackend", bos_token: "<s>", eos_token: "<|end|>" });
  write(
    "chat_template.jinja",
    "{{ bos_token }}{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content }}{{ eos_token }}\n{% endfor %}",
  );
  return folder;
}

/** Fails unless the values differ by less than `tolerance`, as a share of the largest expected. */
export function expectClose(found, expected, tolerance) {
  const gap = Math.max(...found.map((value, index) => Math.abs(value - expected[index])));
  assert.equal(found.length, expected.length);
  assert.ok(gap < tolerance * Math.max(...expected.map(Math.abs)), `Off by up to ${gap}: ${found} against ${expected}`);
}
