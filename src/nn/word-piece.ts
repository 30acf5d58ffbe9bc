/** Older BERT models have only a vocab.txt. This gives the tokenizer.json that transformers makes of it. */
import { readFileSync } from "node:fs";
import { specialTokensOf, type TokenizerConfig } from "./tokenizer-files.ts";

export function wordPieceJson(vocabularyFile: string, config: TokenizerConfig): string {
  const words = readFileSync(vocabularyFile, "utf8")
    .replace(/\r?\n$/, "")
    .split(/\r?\n/);
  const vocab = Object.fromEntries(words.map((word, id) => [word, id]));
  const given = specialTokensOf(config);
  const [unk, cls, sep, ...others] = ["unk", "cls", "sep", "pad", "mask"].map(
    (role) => given[`${role}_token`] ?? `[${role.toUpperCase()}]`,
  ) as [string, string, string];
  const flags = { single_word: false, lstrip: false, rstrip: false, normalized: false, special: true };
  return JSON.stringify({
    version: "1.0",
    added_tokens: [unk, cls, sep, ...others]
      .filter((content) => content in vocab)
      .map((content) => ({ id: vocab[content], content, ...flags })),
    normalizer: {
      type: "BertNormalizer",
      clean_text: true,
      handle_chinese_chars: config.tokenize_chinese_chars ?? true,
      strip_accents: config.strip_accents ?? null,
      lowercase: config.do_lower_case ?? true,
    },
    pre_tokenizer: { type: "BertPreTokenizer" },
    post_processor: { type: "BertProcessing", cls: [cls, vocab[cls]], sep: [sep, vocab[sep]] },
    model: { type: "WordPiece", unk_token: unk, continuing_subword_prefix: "##", max_input_chars_per_word: 100, vocab },
  });
}
