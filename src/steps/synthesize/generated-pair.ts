/** Makes a reply one side of a pair, as in back-translation. */
import * as z from "zod";
import { requireColumn } from "../../engine/columns.ts";
import type { Row } from "../../sql/database.ts";
import { holdsPairs, PAIR_COLUMNS, type Schema } from "../../store/record.ts";
import { parseLanguageTag } from "../../text/language-tags.ts";
import { SettingError } from "../../util/errors.ts";

const language = z.string().refine(parseLanguageTag, 'expected a language code, such as "en".');

export const pairSettings = z.strictObject({
  language: language.describe("The language of the reply."),
  side: z.enum(["source", "target"]).default("source").describe("The side that the reply becomes."),
  field: z.string().optional().describe("The extracted value to take. The default is the whole reply."),
  other: z
    .string()
    .optional()
    .describe("The column with the other side. The default is `text`, or that side of a pair."),
  other_language: language.optional().describe("Its language. The default is the input's."),
  tag: z.string().optional().describe("Put before the reply with a space, such as `<BT>`."),
});

export interface PairMaker {
  reads: string[];
  columns: { name: string; type: string }[];
  languages: string[];
  values(row: Row, text: string): Row;
}

export function pairMaker(settings: z.infer<typeof pairSettings>, input: Schema): PairMaker {
  const { side, language, tag } = settings;
  const opposite = side === "source" ? "target" : "source";
  const other = requireColumn(input, settings.other ?? (holdsPairs(input) ? `${opposite}_text` : "text"), [
    "pair",
    "other",
  ]).name;
  const tagColumn = holdsPairs(input) && PAIR_COLUMNS.includes(other) ? other.replace("_text", "_lang") : undefined;
  const otherLanguage = settings.other_language ?? input.languages.find((each) => !tagColumn || each !== language);
  if (!otherLanguage) throw new SettingError(["pair"], 'the input has no language. Give it as "other_language".');
  return {
    reads: [other, ...(tagColumn ? [tagColumn] : [])],
    columns: PAIR_COLUMNS.map((name) => ({ name, type: "VARCHAR" })),
    languages: side === "source" ? [language, otherLanguage] : [otherLanguage, language],
    values(row, text) {
      if (tagColumn && row[tagColumn] !== otherLanguage) {
        throw new SettingError(
          ["pair"],
          `"${other}" of row ${row.id} is not in ${otherLanguage}. Select the pairs of one direction first.`,
        );
      }
      return {
        [`${side}_text`]: tag ? `${tag} ${text}` : text,
        [`${side}_lang`]: language,
        [`${opposite}_text`]: row[other],
        [`${opposite}_lang`]: otherLanguage,
      };
    },
  };
}
