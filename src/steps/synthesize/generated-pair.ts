/** Makes a reply one side of a pair, as in back-translation. */
import * as z from "zod";
import { requireColumn } from "../../engine/columns.ts";
import { type ReplyReader, unparseable } from "../../llm/reading.ts";
import type { Row } from "../../sql/database.ts";
import { columnNamed, holdsPairs, PAIR_COLUMNS, type Schema } from "../../store/record.ts";
import { parseLanguageTag } from "../../text/language-tags.ts";
import { MissingValue } from "../../text/template.ts";
import { SettingError } from "../../util/errors.ts";
import { suggest } from "../../util/suggest.ts";
import { isBlank } from "./conditions.ts";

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
  /** Throws for a row that can give no pair, before anything is paid for it. */
  check(row: Row): void;
  /** `extracted` is what was read from the reply. */
  values(row: Row, extracted: Row, reply: string): Row;
}

/** A reader for which an item gave nothing unless it has the pair's field. */
export function needingField(reader: ReplyReader, field: string): ReplyReader {
  const name = columnNamed(reader, field)?.name ?? field;
  return {
    ...reader,
    read: (text) =>
      reader
        .read(text)
        .map((item) =>
          "values" in item && isBlank(item.values[name]) ? unparseable(`"${name}" has no value.`) : item,
        ),
  };
}

export function pairMaker(settings: z.infer<typeof pairSettings>, input: Schema, reader: ReplyReader): PairMaker {
  const { side, language, tag } = settings;
  const field = settings.field && columnNamed(reader, settings.field)?.name;
  if (settings.field && !field) {
    const names = reader.columns.map(({ name }) => name);
    throw new SettingError(
      ["pair", "field"],
      `nothing is extracted as "${settings.field}". ${suggest(settings.field, names)}`,
    );
  }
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
    check(row) {
      if (isBlank(row[other])) throw new MissingValue(`"${other}" has no value.`);
      if (tagColumn && row[tagColumn] !== otherLanguage) {
        throw new SettingError(
          ["pair"],
          `"${other}" of row ${row.id} is not in ${otherLanguage}. Select the pairs of one direction first.`,
        );
      }
    },
    values(row, extracted, reply) {
      const text = String(field ? extracted[field] : reply).trim();
      return {
        [`${side}_text`]: tag ? `${tag} ${text}` : text,
        [`${side}_lang`]: language,
        [`${opposite}_text`]: row[other],
        [`${opposite}_lang`]: otherLanguage,
      };
    },
  };
}
