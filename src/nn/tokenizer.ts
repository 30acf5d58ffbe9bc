/** A model's tokenizer: from texts, pairs and chats to the ids that the model reads. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Tokenizer as NativeTokenizer } from "tokenizers";
import { loadTokenizer } from "../text/token-count.ts";
import { UserError } from "../util/errors.ts";
import { readJson } from "../util/files.ts";
import { ChatError, ChatTemplate, type Message } from "./chat-template.ts";
import { CONFIG_FILE } from "./model.ts";
import {
  readChatTemplate,
  readTokenizerConfig,
  specialTokensOf,
  TOKENIZER_FILE,
  type TokenizerConfig,
} from "./tokenizer-files.ts";
import { wordPieceJson } from "./word-piece.ts";

/** Of a very long text, this many characters for each token wanted are tried first. */
const CHARACTERS_PER_TOKEN = 16;
/** Cutting a text can change only the tokens just before the cut. */
const UNSETTLED_TOKENS = 256;

export interface Encoded {
  ids: number[];
  isTruncated: boolean;
}

export interface EncodedChat extends Encoded {
  /** For each token, whether it is of what the assistant says. */
  isReply: boolean[];
}

export class Tokenizer {
  private framing?: Promise<[opening: number, closing: number]>;

  private constructor(
    private readonly native: NativeTokenizer,
    private readonly config: TokenizerConfig,
    /** The model's, which may be less than the tokenizer's. */
    private readonly vocabularySize: number,
    private readonly template?: ChatTemplate,
  ) {}

  static async open(folder: string): Promise<Tokenizer> {
    const [json, vocabulary] = [join(folder, TOKENIZER_FILE.tokenizer), join(folder, TOKENIZER_FILE.vocabulary)];
    const hasJson = existsSync(json);
    if (!hasJson && !existsSync(vocabulary))
      throw new UserError(
        `${folder} has no ${TOKENIZER_FILE.tokenizer}. Load its tokenizer in transformers, and save it.`,
      );
    const config = readTokenizerConfig(folder);
    const native = await (hasJson ? loadTokenizer(json) : loadTokenizer(vocabulary, wordPieceJson(vocabulary, config)));
    if (hasJson) await splitAsTransformersDoes(native, config, json);
    await addListedTokens(native, config);
    const source = readChatTemplate(folder);
    const template = source ? await ChatTemplate.open(source, specialTokensOf(config)) : undefined;
    const vocabularySize = readJson<{ vocab_size?: number }>(join(folder, CONFIG_FILE))?.vocab_size ?? Infinity;
    return new Tokenizer(native, config, vocabularySize, template);
  }

  /** The most tokens that the model is meant for, as far as the tokenizer says. */
  get maxLength(): number {
    return this.config.model_max_length ?? Infinity;
  }

  get paddingId(): number | null {
    const { pad_token } = specialTokensOf(this.config);
    return pad_token ? this.native.tokenToId(pad_token) : null;
  }

  /** A start of the text that has the same first `maxTokens`, and more. Encoding takes hundreds of bytes a character. */
  private async startOf(text: string, maxTokens: number): Promise<string> {
    const enough = maxTokens + UNSETTLED_TOKENS;
    for (let length = enough * CHARACTERS_PER_TOKEN; length < text.length; length *= 4) {
      const start = text.slice(0, length);
      if ((await this.native.encode(start, null)).getLength() >= enough) return start;
    }
    return text;
  }

  /** A GPU, and training, would look an unknown id up with no error. */
  private known(ids: number[]): number[] {
    const foreign = ids.find((id) => id >= this.vocabularySize);
    if (foreign === undefined) return ids;
    throw new UserError(
      `The tokenizer gives token ${foreign}, but the model's vocabulary has only ${this.vocabularySize}. ` +
        "Use the tokenizer that the model was trained with, or resize the model's embeddings.",
    );
  }

  /** With the special tokens that the tokenizer adds. Those at the end outlast truncation. */
  async encode(text: string, maxTokens = Infinity, { addSpecialTokens = true } = {}): Promise<Encoded> {
    const encoding = await this.native.encode(await this.startOf(text, maxTokens), null, { addSpecialTokens });
    const ids = encoding.getIds();
    if (ids.length <= maxTokens) return { ids: this.known(ids), isTruncated: false };
    const closing = ids.slice(encoding.getSpecialTokensMask().lastIndexOf(0) + 1);
    return { ids: this.known([...ids.slice(0, maxTokens - closing.length), ...closing]), isTruncated: true };
  }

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
    const encoding = await this.native.encode(
      await this.startOf(first, maxTokens),
      await this.startOf(second, maxTokens),
    );
    const [ids, segments, owners] = [encoding.getIds(), encoding.getTypeIds(), encoding.getSequenceIds()];
    const lengths = [0, 1].map((side) => owners.filter((owner) => owner === side).length) as [number, number];
    const room = maxTokens - (ids.length - lengths[0] - lengths[1]);
    const shorter = lengths[0] <= lengths[1] ? 0 : 1;
    const kept = Math.min(lengths[shorter], Math.floor(room / 2));
    const left = shorter === 0 ? [kept, room - kept] : [room - kept, kept];
    const isKept = owners.map((owner) => owner === null || owner === undefined || left[owner]!-- > 0);
    const cut = (values: number[]): number[] => values.filter((_, index) => isKept[index]);
    return { ids: this.known(cut(ids)), segments: cut(segments), isTruncated: ids.length > maxTokens };
  }

  /** The template writes the special tokens itself, so none are added. */
  async encodeChat(messages: readonly Message[], maxTokens = Infinity): Promise<EncodedChat> {
    if (!this.template) throw new ChatError("The model has no chat template, so it takes only plain text.");
    const text = this.template.render(messages);
    const used = await this.startOf(text, maxTokens);
    const encoding = await this.native.encode(used, null, { addSpecialTokens: false });
    const offsets = encoding.getOffsets().slice(0, maxTokens);
    const isReply = offsets.map(() => false);
    // Offsets count code points.
    const tokenAt = (index: number): number => {
      const point = [...used.slice(0, index)].length;
      const found = offsets.findIndex(([, end]) => end! > point);
      return found < 0 ? offsets.length : found;
    };
    for (const [start, end] of this.template.replySpans(messages, text)) {
      const after = tokenAt(end);
      isReply.fill(true, tokenAt(start), after);
      // Finding a reply renders the whole chat again.
      if (after === offsets.length) break;
    }
    const ids = encoding.getIds();
    return { ids: this.known(ids.slice(0, maxTokens)), isReply, isTruncated: ids.length > maxTokens };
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

/** tokenizer_config.json may list tokens that the tokenizer's own file lacks. They take the next ids, as in transformers. */
async function addListedTokens(native: NativeTokenizer, config: TokenizerConfig): Promise<void> {
  const { AddedToken } = await import("tokenizers");
  const tokens = Object.values(config.added_tokens_decoder ?? {})
    .filter(({ content }) => native.tokenToId(content) === null)
    .map(({ content, special = false, single_word, lstrip, rstrip, normalized }) => {
      const options = { singleWord: single_word, leftStrip: lstrip, rightStrip: rstrip, normalized };
      return new AddedToken(content, special, options);
    });
  if (tokens.length > 0) native.addAddedTokens(tokens);
}
