/** A model's tokenizer and chat template. */

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Template } from "@huggingface/jinja";
import type { JsEncoding, Tokenizer as NativeTokenizer } from "tokenizers";
import { loadTokenizer } from "../text/token-count.ts";
import { messageOf, UserError } from "../util/errors.ts";
import { readJson } from "../util/files.ts";
import { wordPieceJson } from "./word-piece.ts";

const FILES = {
  tokenizer: "tokenizer.json",
  vocabulary: "vocab.txt",
  config: "tokenizer_config.json",
  specialTokens: "special_tokens_map.json",
  template: "chat_template.jinja",
};
export const TOKENIZER_FILES = Object.values(FILES);

/** Of a very long text, this many characters for each token wanted are tried first. */
const CHARACTERS_PER_TOKEN = 16;
/** Cutting a text can change only the tokens just before the cut. */
const UNSETTLED_TOKENS = 256;

export interface Message {
  role: string;
  content: string;
}

export interface Encoded {
  ids: number[];
  isTruncated: boolean;
}

export interface EncodedChat extends Encoded {
  /** For each token, whether it is of what the assistant says. */
  isReply: boolean[];
}

/** A conversation cannot be rendered, though other texts may be fine. */
export class ChatError extends UserError {}

type Render = Template["render"];

interface TokenizerConfig extends Record<string, unknown> {
  model_max_length?: number;
  tokenizer_class?: string;
  chat_template?: string | { name: string; template: string }[];
}

export class Tokenizer {
  private constructor(
    private readonly native: NativeTokenizer,
    private readonly config: TokenizerConfig,
    private readonly template?: Render,
  ) {}

  static async open(folder: string): Promise<Tokenizer> {
    const path = (file: keyof typeof FILES): string => join(folder, FILES[file]);
    const hasJson = existsSync(path("tokenizer"));
    if (!hasJson && !existsSync(path("vocabulary")))
      throw new UserError(`${folder} has no ${FILES.tokenizer}. Load its tokenizer in transformers, and save it.`);
    const config = { ...readJson<object>(path("specialTokens")), ...readJson<TokenizerConfig>(path("config")) };
    const listed = config.chat_template;
    const inConfig = Array.isArray(listed) ? listed.find(({ name }) => name === "default")?.template : listed;
    const source = existsSync(path("template")) ? readFileSync(path("template"), "utf8") : inConfig;
    const native = await (hasJson
      ? loadTokenizer(path("tokenizer"))
      : loadTokenizer(path("vocabulary"), wordPieceJson(path("vocabulary"), config)));
    if (hasJson) await splitAsTransformersDoes(native, config, path("tokenizer"));
    return new Tokenizer(native, config, source ? await compile(source) : undefined);
  }

  /** The most tokens that the model is meant for, as far as the tokenizer says. */
  get maxLength(): number {
    return this.config.model_max_length ?? Infinity;
  }

  /** With the special tokens that the tokenizer adds. Those at the end outlast truncation. */
  async encode(text: string, maxTokens = Infinity, { addSpecialTokens = true } = {}): Promise<Encoded> {
    const encode = (part: string): Promise<JsEncoding> => this.native.encode(part, null, { addSpecialTokens });
    const start = text.slice(0, (maxTokens + UNSETTLED_TOKENS) * CHARACTERS_PER_TOKEN);
    let encoding = await encode(start);
    if (start.length < text.length && encoding.getLength() < maxTokens + UNSETTLED_TOKENS)
      encoding = await encode(text);
    const ids = encoding.getIds();
    if (ids.length <= maxTokens) return { ids, isTruncated: false };
    const closing = ids.slice(encoding.getSpecialTokensMask().lastIndexOf(0) + 1);
    return { ids: [...ids.slice(0, maxTokens - closing.length), ...closing], isTruncated: true };
  }

  private framing?: Promise<[opening: number, closing: number]>;

  /** How many special tokens it puts before and after a text. */
  frame(): Promise<[opening: number, closing: number]> {
    this.framing ??= this.native.encode("a", null).then((encoding) => {
      const mask = encoding.getSpecialTokensMask();
      return [mask.indexOf(0), mask.length - 1 - mask.lastIndexOf(0)];
    });
    return this.framing;
  }

  /** Two texts as one sequence. If it is too long, the longer text loses its end first. */
  async encodePair(first: string, second: string, maxTokens: number): Promise<Encoded & { segments: number[] }> {
    const encoding = await this.native.encode(first, second);
    const [ids, segments, owners] = [encoding.getIds(), encoding.getTypeIds(), encoding.getSequenceIds()];
    const lengths = [0, 1].map((side) => owners.filter((owner) => owner === side).length) as [number, number];
    const room = maxTokens - (ids.length - lengths[0] - lengths[1]);
    const shorter = lengths[0] <= lengths[1] ? 0 : 1;
    const kept = Math.min(lengths[shorter], Math.floor(room / 2));
    const left = shorter === 0 ? [kept, room - kept] : [room - kept, kept];
    const isKept = owners.map((owner) => owner === null || owner === undefined || left[owner]!-- > 0);
    const cut = (values: number[]): number[] => values.filter((_, index) => isKept[index]);
    return { ids: cut(ids), segments: cut(segments), isTruncated: ids.length > maxTokens };
  }

  render(messages: readonly Message[], { addGenerationPrompt = false } = {}): string {
    if (!this.template) throw new ChatError("The model has no chat template, so it takes only plain text.");
    const specialTokens = Object.entries(this.config)
      .filter(([name, token]) => name.endsWith("_token") && token)
      .map(([name, token]) => [name, (token as { content?: string }).content ?? token]);
    try {
      return this.template({
        ...Object.fromEntries(specialTokens),
        messages,
        tools: null,
        add_generation_prompt: addGenerationPrompt,
      });
    } catch (error) {
      throw new ChatError(`The model's chat template refuses it: ${messageOf(error)}`);
    }
  }

  /** The template writes the special tokens itself, so none are added. */
  async encodeChat(messages: readonly Message[], maxTokens = Infinity): Promise<EncodedChat> {
    const text = this.render(messages);
    const encoding = await this.native.encode(text, null, { addSpecialTokens: false });
    const offsets = encoding.getOffsets();
    const isReply = offsets.map(() => false);
    // Offsets count code points.
    const tokenAt = (index: number): number => {
      const point = [...text.slice(0, index)].length;
      const found = offsets.findIndex(([, end]) => end! > point);
      return found < 0 ? offsets.length : found;
    };
    for (const [start, end] of this.replySpans(messages, text)) isReply.fill(true, tokenAt(start), tokenAt(end));
    const ids = encoding.getIds();
    return { ids: ids.slice(0, maxTokens), isReply: isReply.slice(0, maxTokens), isTruncated: ids.length > maxTokens };
  }

  /**
   * Where each reply lies in the rendered text. Searching for a short reply such as "e" would find it in the markup
   * that follows, so the search ends where a rendering with one more character in that reply stops being the same.
   */
  private replySpans(messages: readonly Message[], text: string): [start: number, end: number][] {
    return messages.flatMap((message, index): [number, number][] => {
      // Many templates trim what they are given.
      const forms = [message.content, message.content.trimStart(), message.content.trim()];
      if (message.role !== "assistant" || forms[2] === "") return [];
      const longer = this.render(messages.with(index, { ...message, content: `${message.content}\u{e000}` }));
      let end = 0;
      while (end < text.length && text[end] === longer[end]) end++;
      for (const form of longer === text ? [] : forms) {
        // Trimmed space at its end may match the markup by chance.
        const start = text.lastIndexOf(form, end - form.length);
        if (start >= 0 && text.slice(start + form.length, end).trim() === "") return [[start, start + form.length]];
      }
      throw new ChatError("The model's chat template changes the assistant's text, so its tokens cannot be found.");
    });
  }
}

/**
 * For a tokenizer that calls itself GPT-2's, such as SmolLM2's, transformers 5 drops the file's step that splits off
 * digits. That changes the tokens of a run of spaces before a digit. We follow, so that both give the same results.
 */
async function splitAsTransformersDoes(native: NativeTokenizer, config: TokenizerConfig, path: string): Promise<void> {
  if (!config.tokenizer_class?.startsWith("GPT2Tokenizer")) return;
  const steps = readJson<{ pre_tokenizer?: { pretokenizers?: { type: string }[] } }>(path)!.pre_tokenizer
    ?.pretokenizers;
  if (steps?.map(({ type }) => type).join() !== "Digits,ByteLevel") return;
  const { byteLevelPreTokenizer } = await import("tokenizers");
  native.setPreTokenizer(byteLevelPreTokenizer(config.add_prefix_space === true, true));
}

/** A template that cannot be parsed matters only to those who use it. */
async function compile(source: string): Promise<Render> {
  const { Template } = await import("@huggingface/jinja");
  let parsed: Template | undefined;
  return (variables) => {
    parsed ??= new Template(source);
    return parsed.render(variables);
  };
}
