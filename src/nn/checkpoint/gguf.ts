/** Writes a Llama model's folder as a GGUF file for llama.cpp, with its matrices in 8 bits (Q8_0). */
import { open } from "node:fs/promises";
import { join } from "node:path";
import { toArray } from "../../util/collections.ts";
import { UserError } from "../../util/errors.ts";
import { readJson } from "../../util/files.ts";
import type { Model } from "../model.ts";
import { parseConfig } from "../models/config.ts";
import { rotaryConfig } from "../models/rotary-decoder.ts";
import { readChatTemplate, TOKENIZER_FILE } from "../tokenizer-files.ts";
import { convertFloats } from "./floats.ts";
import { readTensor } from "./safetensors.ts";

const ALIGNMENT = 32;
/** Q8_0 stores this many weights as bytes, after their scale in fp16. */
const BLOCK = 32;
const VALUE = { uint32: 4, int32: 5, float32: 6, bool: 7, string: 8, array: 9 };
const TENSOR = { float32: 0, q8: 8 };
const TOKEN = { normal: 1, control: 3, added: 4, unused: 5 };
/** llama.cpp knows a way of splitting text only by a name. These are by the steps of tokenizer.json. */
const SPLITTERS: Record<string, string> = { "Digits,ByteLevel": "smollm", ByteLevel: "gpt-2" };
const NAMES = {
  "model.embed_tokens": "token_embd",
  "model.norm": "output_norm",
  lm_head: "output",
  "model.layers": "blk",
  input_layernorm: "attn_norm",
  post_attention_layernorm: "ffn_norm",
  "self_attn.q_proj": "attn_q",
  "self_attn.k_proj": "attn_k",
  "self_attn.v_proj": "attn_v",
  "self_attn.o_proj": "attn_output",
  "mlp.gate_proj": "ffn_gate",
  "mlp.up_proj": "ffn_up",
  "mlp.down_proj": "ffn_down",
};

interface TokenizerFile {
  pre_tokenizer?: { type: string; pretokenizers?: { type: string }[] };
  added_tokens: { id: number; content: string; special: boolean }[];
  model: { type: string; vocab: Record<string, number>; merges: (string | string[])[] };
}

const bytesOf = (values: ArrayBufferView): Buffer => Buffer.from(values.buffer);
const uint32 = (value: number): Buffer => bytesOf(Uint32Array.of(value));
const uint64 = (value: number): Buffer => bytesOf(BigUint64Array.of(BigInt(value)));
const text = (value: string): Buffer => Buffer.concat([uint64(Buffer.byteLength(value)), Buffer.from(value)]);
const typed = (type: number, ...parts: Buffer[]): Buffer => Buffer.concat([uint32(type), ...parts]);
const whole = (value: number): Buffer => typed(VALUE.uint32, uint32(value));
const real = (value: number): Buffer => typed(VALUE.float32, bytesOf(Float32Array.of(value)));
const named = (value: string): Buffer => typed(VALUE.string, text(value));
const list = (type: number, items: Buffer[]): Buffer =>
  typed(VALUE.array, uint32(type), uint64(items.length), Buffer.concat(items));
const padded = (length: number): number => Math.ceil(length / ALIGNMENT) * ALIGNMENT;

function metadataOf({ folder, config: raw }: Model): Record<string, Buffer> {
  const tokenizer = readJson<TokenizerFile>(join(folder, TOKENIZER_FILE.tokenizer));
  const splitter = tokenizer?.pre_tokenizer;
  const pre = SPLITTERS[String((splitter?.pretokenizers ?? toArray(splitter ?? [])).map(({ type }) => type))];
  const rope = (raw.rope_scaling ?? raw.rope_parameters ?? {}) as {
    rope_type?: string;
    type?: string;
    rope_theta?: number;
  };
  const template = readChatTemplate(folder);
  if (
    raw.model_type !== "llama" ||
    (raw.hidden_act ?? "silu") !== "silu" ||
    tokenizer?.model.type !== "BPE" ||
    !pre ||
    (rope.rope_type ?? rope.type ?? "default") !== "default" ||
    !template
  ) {
    throw new UserError(
      "only instruction models of the SmolLM2 kind are converted for llama.cpp. For this one, name a GGUF file.",
    );
  }
  const config = parseConfig(rotaryConfig, raw);
  const { added_tokens, model: bpe } = tokenizer;
  const tokens = Array.from({ length: config.vocab_size }, (_, id) => ({
    content: `[PAD${id}]`,
    type: TOKEN.unused,
  }));
  for (const [content, id] of Object.entries(bpe.vocab)) tokens[id] = { content, type: TOKEN.normal };
  for (const { id, content, special } of added_tokens)
    tokens[id] = { content, type: special ? TOKEN.control : TOKEN.added };
  const headSize = config.head_dim ?? config.hidden_size / config.num_attention_heads;
  const ends = toArray(raw.eos_token_id)[0] as number;
  return {
    "general.architecture": named("llama"),
    "llama.block_count": whole(config.num_hidden_layers),
    "llama.context_length": whole(config.max_position_embeddings),
    "llama.embedding_length": whole(config.hidden_size),
    "llama.feed_forward_length": whole(config.intermediate_size),
    "llama.attention.head_count": whole(config.num_attention_heads),
    "llama.attention.head_count_kv": whole(config.num_key_value_heads ?? config.num_attention_heads),
    "llama.attention.key_length": whole(headSize),
    "llama.attention.value_length": whole(headSize),
    "llama.attention.layer_norm_rms_epsilon": real(config.rms_norm_eps),
    "llama.rope.dimension_count": whole(headSize),
    "llama.rope.freq_base": real(rope.rope_theta ?? config.rope_theta),
    "tokenizer.ggml.model": named("gpt2"),
    "tokenizer.ggml.pre": named(pre),
    "tokenizer.ggml.tokens": list(
      VALUE.string,
      tokens.map(({ content }) => text(content)),
    ),
    "tokenizer.ggml.token_type": list(
      VALUE.int32,
      tokens.map(({ type }) => uint32(type)),
    ),
    "tokenizer.ggml.merges": list(
      VALUE.string,
      bpe.merges.map((merge) => text(toArray(merge).join(" "))),
    ),
    "tokenizer.ggml.bos_token_id": whole((raw.bos_token_id ?? ends) as number),
    "tokenizer.ggml.eos_token_id": whole(ends),
    "tokenizer.ggml.add_bos_token": typed(VALUE.bool, Buffer.of(0)),
    "tokenizer.chat_template": named(template),
  };
}

/** llama.cpp rotates neighbouring pairs of a head's values, where transformers pairs its two halves. */
function interleaved(values: Float32Array, rows: number, heads: number): Float32Array {
  const [width, headSize] = [values.length / rows, rows / heads];
  const result = new Float32Array(values.length);
  for (let row = 0; row < rows; row++) {
    const within = row % headSize;
    const from = row - within + (within % 2) * (headSize / 2) + (within >> 1);
    result.set(values.subarray(from * width, (from + 1) * width), row * width);
  }
  return result;
}

function quantized(values: Float32Array): Int8Array {
  const scales = new Float32Array(values.length / BLOCK);
  const result = new Int8Array(scales.length * (BLOCK + 2));
  for (let block = 0; block < scales.length; block++) {
    let largest = 0;
    for (let at = block * BLOCK; at < (block + 1) * BLOCK; at++) largest = Math.max(largest, Math.abs(values[at]!));
    scales[block] = largest / 127;
    const inverse = largest > 0 ? 127 / largest : 0;
    for (let at = 0; at < BLOCK; at++)
      result[block * (BLOCK + 2) + 2 + at] = Math.floor(values[block * BLOCK + at]! * inverse + 0.5);
  }
  const slots = new Uint16Array(result.buffer);
  new Uint16Array(convertFloats(scales.buffer, "float32", "float16")).forEach((half, block) => {
    slots[(block * (BLOCK + 2)) / 2] = half;
  });
  return result;
}

export async function writeGguf(model: Model, path: string): Promise<void> {
  const metadata = Object.entries(metadataOf(model));
  const queryHeads = model.config.num_attention_heads;
  const keyHeads = model.config.num_key_value_heads ?? queryHeads;
  let end = 0;
  const tensors = [...model.tensors.values()]
    .filter(({ name }) => !name.includes("rotary_emb"))
    .map((stored) => {
      const count = stored.shape.reduce((a, b) => a * b);
      const isQuantized = stored.shape.length === 2 && stored.shape[1]! % BLOCK === 0;
      const offset = end;
      end = padded(end + (isQuantized ? (count / BLOCK) * (BLOCK + 2) : 4 * count));
      const name = Object.entries(NAMES).reduce((each, [from, to]) => each.replace(from, to), stored.name);
      return { stored, name, isQuantized, offset };
    });
  const header = Buffer.concat([
    Buffer.from("GGUF"),
    uint32(3),
    uint64(tensors.length),
    uint64(metadata.length),
    ...metadata.flatMap(([key, value]) => [text(key), value]),
    ...tensors.flatMap(({ stored: { shape }, name, isQuantized, offset }) => [
      text(name),
      uint32(shape.length),
      ...shape.toReversed().map(uint64),
      uint32(isQuantized ? TENSOR.q8 : TENSOR.float32),
      uint64(offset),
    ]),
  ]);
  const file = await open(path, "w");
  try {
    await file.writeFile(Buffer.concat([header], padded(header.length)));
    for (const { stored, name, isQuantized } of tensors) {
      let values: Float32Array = new Float32Array(await readTensor(stored, "float32"));
      if (/attn_[qk]\./.test(name))
        values = interleaved(values, stored.shape[0]!, (name.includes("attn_q") ? queryHeads : keyHeads) as number);
      const bytes = bytesOf(isQuantized ? quantized(values) : values);
      await file.writeFile(Buffer.concat([bytes], padded(bytes.length)));
    }
    await file.sync();
  } finally {
    await file.close();
  }
}
