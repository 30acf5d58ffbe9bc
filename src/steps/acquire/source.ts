/** The settings of one source. */

import { unescape as unescapeUrl } from "node:querystring";
import * as z from "zod";
import { DOCUMENT_FORMATS } from "../../formats/documents/extract.ts";
import { isKnownEncoding } from "../../formats/encoding.ts";
import { lastPlainSegment } from "../../formats/paths.ts";
import { parseHubAddress, parseOpusAddress } from "../../remote/addresses.ts";
import { shownUrl } from "../../remote/http.ts";
import { parseLanguageTag } from "../../text/language-tags.ts";
import { isPlainObject, toArray } from "../../util/collections.ts";

export const FORMATS = [
  "moses",
  "tsv",
  "csv",
  "jsonl",
  "json",
  "parquet",
  "tmx",
  "xliff",
  "lines",
  ...DOCUMENT_FORMATS,
] as const;
export type Format = (typeof FORMATS)[number];

export const languageList = z
  .array(z.string().refine(parseLanguageTag, 'expected a language code, such as "en", "som" or "zh-Hant".'))
  .max(2, "expected two languages for pairs, or at most one for documents.");

const sourceObject = z.strictObject({
  path: z
    .union([z.string().min(1), z.array(z.string().min(1)).min(1), z.record(z.string(), z.string().min(1))])
    .describe(
      "A file, folder, glob or address (`https://`, `hf://`, `opus://`, `s3://`), or a list of them. For Moses files, a path for each language: `{ en: a.txt, so: b.txt }`.",
    ),
  name: z
    .string()
    .min(1)
    .optional()
    .describe("The `dataset` of its rows, and the start of their ids. The default is the file's name."),
  license: z.string().min(1).optional().describe("The licence of rows that have none of their own."),
  format: z.enum(FORMATS).optional().describe("The default follows from the file's name."),
  as_documents: z
    .boolean()
    .optional()
    .describe("Reads JSON, JSONL, CSV and TSV files as text too, each as one document."),
  encoding: z
    .string()
    .refine(isKnownEncoding, 'expected the name of an encoding, such as "utf-16le" or "windows-1252".')
    .optional()
    .describe("For files that are not UTF-8 and have no byte order mark."),
  languages: languageList
    .optional()
    .describe(
      "The source's own direction, where the file does not tell it: the language of its first column, then its second.",
    ),
  columns: z
    .record(z.string(), z.union([z.string(), z.int().min(1)]))
    .default({})
    .describe(
      "Which column holds `text`, `source_text`, `target_text`, `source_lang`, `target_lang`, `id`, `license` or a " +
        "language's text (`en: english`). Give a name, a path into a struct (`meta.body`) or a number from 1.",
    ),
  rename: z.record(z.string(), z.string().min(1)).default({}).describe("New names for other columns, as `old: new`."),
  header: z.boolean().optional().describe("Whether a CSV or TSV file has a header. The default is to look for one."),
  delimiter: z
    .string()
    .length(1)
    .optional()
    .describe("For CSV. The default is whichever of `,` `;` tab and `|` fits the file."),
  quoted: z
    .boolean()
    .optional()
    .describe("Whether quotes enclose cells. The default is yes for CSV; in TSV they are text."),
  sheet: z.string().optional().describe("For an Excel workbook with several sheets: the name of the one to read."),
  revision: z
    .string()
    .optional()
    .describe("For `hf://`, a branch, tag or commit. For `opus://`, a version. The default is the latest."),
  config: z
    .string()
    .optional()
    .describe("For `hf://`. The default is the one named after the languages, or the dataset's default."),
  split: z
    .union([z.string(), z.array(z.string()).min(1)])
    .optional()
    .describe("For `hf://`. The default is `train`, or the only one."),
  endpoint: z.url().optional().describe("Another server for `s3://` (such as R2), `hf://` or `opus://`."),
  sha256: z
    .string()
    .regex(/^[\da-f]{64}$/i, "expected 64 hex digits.")
    .optional()
    .describe("For an `https://` file, the checksum that it must have."),
});

export type Source = z.infer<typeof sourceObject>;

/** The addresses that each remote setting is for. Anywhere else it would do nothing: check no checksum, pick no split. */
const SCHEMES_OF_SETTING = {
  sha256: ["https", "http"],
  revision: ["hf", "opus"],
  config: ["hf"],
  split: ["hf"],
  endpoint: ["s3", "hf", "opus"],
};

function refuseIdleSettings(source: Source, context: z.RefinementCtx): void {
  const paths = pathsOf(source).map((path) => path.toLowerCase());
  if (paths.length === 0) context.addIssue({ code: "custom", path: ["path"], message: "expected at least one path." });
  for (const [key, schemes] of Object.entries(SCHEMES_OF_SETTING)) {
    const starts = schemes.map((scheme) => `${scheme}://`);
    if (
      source[key as keyof Source] !== undefined &&
      !paths.some((path) => starts.some((start) => path.startsWith(start)))
    )
      context.addIssue({ code: "custom", path: [key], message: `it is only used with ${starts.join(" or ")}.` });
  }
}

export const sourceSettings = z
  .union([z.string().min(1), sourceObject])
  .transform((source): Source => (typeof source === "string" ? sourceObject.parse({ path: source }) : source))
  .superRefine(refuseIdleSettings);

/** The Moses files that a source names by language, if it does. */
export function pathsByLanguage({ path }: Source): Record<string, string> | undefined {
  return isPlainObject(path) ? path : undefined;
}

export function pathsOf(source: Source): string[] {
  const named = pathsByLanguage(source);
  return named ? Object.values(named) : toArray(source.path as string | string[]);
}

export function datasetName(source: Source): string {
  if (source.name) return source.name;
  const path = pathsOf(source)[0]!;
  const isWeb = /^https?:/i.test(path);
  const place = parseHubAddress(path)?.repository ?? parseOpusAddress(path)?.corpus ?? (isWeb ? shownUrl(path) : path);
  const named = lastPlainSegment(place) ?? "data";
  return (isWeb ? unescapeUrl(named) : named).replace(/\.(gz|zstd?|zip)$/i, "").replace(/(?<=.)\.[a-z]+$/i, "");
}
