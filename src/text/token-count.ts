import { messageOf, UserError } from "../util/errors.ts";
import { Words } from "./words.ts";

export type TokenCounter = (text: string) => number | Promise<number>;

export function wordCounter(): TokenCounter {
  const words = new Words();
  return (text) => Math.ceil(words.scan(text).words);
}

/** Counts with a Hugging Face tokenizer.json, without special tokens, padding or truncation. */
export async function tokenizerCounter(path: string): Promise<TokenCounter> {
  const { Tokenizer } = await import("tokenizers");
  try {
    const tokenizer = Tokenizer.fromFile(path);
    tokenizer.disableTruncation();
    tokenizer.disablePadding();
    return async (text) => (await tokenizer.encode(text, null, { addSpecialTokens: false })).getLength();
  } catch (error) {
    throw new UserError(`${path} is not a usable tokenizer: ${messageOf(error)}`);
  }
}
