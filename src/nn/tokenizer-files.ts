/** What a model's folder says about its tokenizer, beside the vocabulary. */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { readJson } from "../util/files.ts";

export const TOKENIZER_FILE = {
  tokenizer: "tokenizer.json",
  vocabulary: "vocab.txt",
  config: "tokenizer_config.json",
  specialTokens: "special_tokens_map.json",
  template: "chat_template.jinja",
};
export const TOKENIZER_FILES = Object.values(TOKENIZER_FILE);

type AddedToken = { content: string } & Partial<
  Record<"special" | "single_word" | "lstrip" | "rstrip" | "normalized", boolean>
>;

export interface TokenizerConfig extends Record<string, unknown> {
  model_max_length?: number;
  tokenizer_class?: string;
  /** By id. */
  added_tokens_decoder?: Record<string, AddedToken>;
  chat_template?: string | { name: string; template: string }[];
}

export function readTokenizerConfig(folder: string): TokenizerConfig {
  return {
    ...readJson<object>(join(folder, TOKENIZER_FILE.specialTokens)),
    ...readJson<TokenizerConfig>(join(folder, TOKENIZER_FILE.config)),
  };
}

/** The text of each token that has a role, by names such as "eos_token". */
export function specialTokensOf(config: TokenizerConfig): Record<string, string> {
  const named = Object.entries(config).map(([name, token]) => [name, (token as AddedToken | null)?.content ?? token]);
  return Object.fromEntries(named.filter(([name, text]) => /_token$/.test(name as string) && typeof text === "string"));
}

export function readChatTemplate(folder: string): string | undefined {
  const path = join(folder, TOKENIZER_FILE.template);
  if (existsSync(path)) return readFileSync(path, "utf8");
  const listed = readTokenizerConfig(folder).chat_template;
  return Array.isArray(listed) ? listed.find(({ name }) => name === "default")?.template : listed;
}
