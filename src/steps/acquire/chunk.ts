import * as z from "zod";
import { requireText } from "../../engine/columns.ts";
import { defineStep, type Verdict } from "../../engine/step.ts";
import { NEEDS_TOKENIZER, tokenCounter, tokenizerHooks, tokenizerSetting } from "../../engine/tokenizer-setting.ts";
import { holdsPairs } from "../../store/record.ts";
import { textIn } from "../../store/sides.ts";
import { chunkSpans, countCharacters } from "../../text/chunking.ts";
import { SettingError } from "../../util/errors.ts";

const DEFAULT_CHARACTERS = 4000;
/** No real tokenizer gets more into a token on average, so a longer text need not be counted to know that it is too long. */
const MAX_CHARACTERS_A_TOKEN = 40;

export const settings = z
  .strictObject({
    characters: z.int().min(1).optional().describe(`The most characters in a chunk. Default: ${DEFAULT_CHARACTERS}.`),
    tokens: z.int().min(1).optional().describe("Instead, the most tokens in a chunk."),
    tokenizer: tokenizerSetting,
    overlap: z
      .int()
      .min(0)
      .default(0)
      .describe("Up to this many characters or tokens from the end of a chunk start the next one too."),
  })
  .refine(({ characters, tokens }) => !(characters && tokens), {
    path: ["tokens"],
    message: 'give "characters" or "tokens", not both.',
  })
  .refine(({ tokens, tokenizer }) => !tokens || tokenizer, NEEDS_TOKENIZER)
  .refine(({ tokens, tokenizer }) => tokens || !tokenizer, {
    path: ["tokenizer"],
    message: 'it is only used with "tokens".',
  })
  .refine(({ characters, tokens, overlap }) => overlap < (tokens ?? characters ?? DEFAULT_CHARACTERS), {
    path: ["overlap"],
    message: "it must be smaller than a chunk.",
  });

export const chunk = defineStep<z.infer<typeof settings>>({
  uses: "chunk",
  summary: "Cuts documents into chunks, which are their children.",
  description: `Cuts fall between paragraphs. A paragraph that is too long is cut between sentences, then lines, then words.
Nothing is trimmed, so with no overlap, a document's chunks join to give it back exactly.

Adds \`chunk_index\`, and \`chunk_start\` and \`chunk_end\`, which place the chunk in its parent, in Unicode code points from 0.
A document with no text is rejected as \`empty\`.`,
  version: 1,
  shape: "row",
  makesChildren: true,
  settings,
  ...tokenizerHooks,
  rows: {
    columns({ input }) {
      if (holdsPairs(input)) throw new SettingError([], "it cuts documents, and its input holds pairs.");
      const places = ["chunk_index", "chunk_start", "chunk_end"].map((name) => ({ name, type: "INTEGER" }));
      return { reads: requireText(input), children: [{ name: "text", type: "VARCHAR" }, ...places] };
    },
    async start(context) {
      const { characters = DEFAULT_CHARACTERS, tokens, overlap } = context.settings;
      const options = tokens
        ? { size: tokens, overlap, measure: await tokenCounter(context), maxLength: tokens * MAX_CHARACTERS_A_TOKEN }
        : { size: characters, overlap, measure: countCharacters, maxLength: 2 * characters };
      const cut = async (text: string): Promise<Verdict> => {
        if (text.trim() === "") return { reason: "empty" };
        let [offset, place] = [0, 0];
        const children = (await chunkSpans(text, options)).map(({ start, end }, chunk_index) => {
          place += countCharacters(text.slice(offset, start));
          offset = start;
          const piece = text.slice(start, end);
          return { text: piece, chunk_index, chunk_start: place, chunk_end: place + countCharacters(piece) };
        });
        return { children };
      };
      return (rows) => Promise.all(rows.map((row) => cut(textIn(row, "text"))));
    },
  },
});
