import type { Tokenizer } from "tokenizers";
import { messageOf, UserError } from "../util/errors.ts";
import { Words } from "./words.ts";

export type TokenCounter = (text: string) => number | Promise<number>;

export function wordCounter(): TokenCounter {
  const words = new Words();
  return (text) => Math.ceil(words.scan(text).words);
}

/** A Hugging Face tokenizer.json, or `json` that was made from the file at `path`, without padding or truncation. */
export async function loadTokenizer(path: string, json?: string): Promise<Tokenizer> {
  const { Tokenizer } = await import("tokenizers");
  try {
    const tokenizer = json ? Tokenizer.fromString(json) : Tokenizer.fromFile(path);
    tokenizer.disableTruncation();
    tokenizer.disablePadding();
    return tokenizer;
  } catch (error) {
    throw new UserError(`${path} is not a usable tokenizer: ${messageOf(error)}`);
  }
}

/** Counts without special tokens. */
export async function tokenizerCounter(path: string): Promise<TokenCounter> {
  const tokenizer = await loadTokenizer(path);
  return async (text) => (await tokenizer.encode(text, null, { addSpecialTokens: false })).getLength();
}
