/** A text that is too long for an encoder, as several sequences. */
import { evenBlocks } from "../graph/blocks.ts";
import type { Loaded, Sequence } from "./forward.ts";
import { tooLong, type Unscored } from "./text-scorer.ts";

export interface Windows {
  sequences: Window[];
  isLong: boolean;
}

export interface Window extends Sequence {
  /** How many special tokens it starts and ends with. */
  frame: [opening: number, closing: number];
}

/** Cuts a long text into the fewest windows, of one size, each with the special tokens of a whole text. */
export async function windowsOf(
  { tokenizer, maxTokens, longTexts }: Loaded,
  text: string,
): Promise<Windows | Unscored> {
  const { ids, isTruncated } = await tokenizer.encode(text, longTexts === "window" ? Infinity : maxTokens);
  if (isTruncated && longTexts === "reject") return tooLong(maxTokens);
  const frame = await tokenizer.frame();
  if (ids.length === 0) return { reason: "empty", detail: "It has no tokens." };
  if (ids.length <= maxTokens) return { sequences: [{ ids, frame }], isLong: isTruncated };
  const [opening, closing] = [ids.slice(0, frame[0]), ids.slice(ids.length - frame[1])];
  const body = ids.slice(frame[0], ids.length - frame[1]);
  const spans = evenBlocks(body.length, maxTokens - frame[0] - frame[1]);
  return {
    sequences: spans.map(([start, end]) => ({ ids: [...opening, ...body.slice(start, end), ...closing], frame })),
    isLong: true,
  };
}

export function meanOf(vectors: readonly Float32Array[]): Float32Array {
  if (vectors.length === 1) return vectors[0]!;
  return vectors[0]!.map((_, index) => vectors.reduce((total, vector) => total + vector[index]!, 0) / vectors.length);
}
