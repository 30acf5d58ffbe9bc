/** Writes rows in each export format. */
import { jsonLinesFile, linesFile, parquetFile } from "../../engine/planned-files.ts";
import type { PlannedFile } from "../../engine/publish.ts";
import { TMX_RECORD_PROPERTY } from "../../formats/entry.ts";
import { hfDatasetFiles } from "../../formats/hf-dataset.ts";
import { LINEAGE_SUFFIX } from "../../formats/lineage-file.ts";
import type { Database } from "../../sql/database.ts";
import { identifier, jsonObjectOf, literal } from "../../sql/quote.ts";
import { holdsPairs, PAIR_COLUMNS, type Schema, textColumns } from "../../store/record.ts";
import { SettingError } from "../../util/errors.ts";

export const EXPORT_FORMATS = ["jsonl", "parquet", "moses", "tsv", "tmx", "dataset_dict", "repository"] as const;
export type ExportFormat = (typeof EXPORT_FORMATS)[number];

/** Rows to write. For pairs, `languages` is their direction. */
export interface RowSet extends Schema {
  relation: string;
  /** The path of its files, less the extension. */
  stem: string;
  /** Rows in a Parquet row group, which is held in memory whole. */
  groupRows: number;
  /** Their split's folder in a DatasetDict. */
  dataset: { folder: string; split: string; fingerprint: string };
}

/** Everything that some reader takes for the end of a line or a cell. */
const BREAKS = [..."\t\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"];
const NOT_IN_XML = "[\\x00-\\x08\\x0b\\x0c\\x0e-\\x1f\\x{fffe}\\x{ffff}]";

/** A search for each is several times quicker than one regular expression for all. */
function hasBreak(column: string): string {
  return `(${BREAKS.map((character) => `contains(${identifier(column)}::VARCHAR, '${character}')`).join(" OR ")})`;
}

function oneLine(column: string): string {
  const text = `coalesce(${identifier(column)}::VARCHAR, '')`;
  return `CASE WHEN ${hasBreak(column)} THEN regexp_replace(${text}, '[${BREAKS.join("")}]+', ' ', 'g') ELSE ${text} END`;
}

function xmlEscaped(text: string): string {
  const escapes = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\r": "&#13;" };
  const legal = `regexp_replace(coalesce(${text}, ''), '${NOT_IN_XML}', ' ', 'g')`;
  return Object.entries(escapes).reduce(
    (inner, [plain, escaped]) => `replace(${inner}, ${literal(plain)}, ${literal(escaped)})`,
    legal,
  );
}

function besideText(rows: RowSet): Schema["columns"] {
  const own = holdsPairs(rows) ? PAIR_COLUMNS : textColumns(rows);
  return rows.columns.filter(({ name }) => !own.includes(name));
}

function lineageFile(database: Database, rows: RowSet): PlannedFile[] {
  const tags = rows.columns.filter(
    ({ name }) => holdsPairs(rows) && name.endsWith("_lang") && PAIR_COLUMNS.includes(name),
  );
  const columns = [...besideText(rows), ...tags];
  return columns.length > 0
    ? [linesFile(database, rows.stem + LINEAGE_SUFFIX, `SELECT ${jsonObjectOf(columns)} FROM ${rows.relation}`)]
    : [];
}

function tmxFile(database: Database, rows: RowSet): PlannedFile {
  const [source, target] = rows.languages.map((tag) => tag.replaceAll("_", "-"));
  const variant = (language: string | undefined, column: string): string =>
    `'<tuv xml:lang="${language}"><seg>' || ${xmlEscaped(column)} || '</seg></tuv>'`;
  const id = rows.columns.some(({ name }) => name === "id") ? `' tuid="' || ${xmlEscaped("id::VARCHAR")} || '"'` : "''";
  const record = `'<prop type="${TMX_RECORD_PROPERTY}">' || replace(${xmlEscaped(jsonObjectOf(besideText(rows)))}, '&quot;', '"') || '</prop>'`;
  const unit = `'<tu' || ${id} || '>' || ${record} || ${variant(source, "source_text")} || ${variant(target, "target_text")} || '</tu>'`;
  const header = `creationtool="corpusmith" creationtoolversion="1" segtype="sentence" o-tmf="corpusmith" adminlang="en" srclang="${source}" datatype="plaintext"`;
  return linesFile(database, `${rows.stem}.tmx`, `SELECT ${unit} FROM ${rows.relation}`, {
    head: `<?xml version="1.0" encoding="UTF-8"?>\n<tmx version="1.4">\n<header ${header}/>\n<body>\n`,
    tail: "\n</body>\n</tmx>\n",
  });
}

function filesInFormat(format: ExportFormat, database: Database, rows: RowSet): PlannedFile[] {
  const { stem, relation, languages, columns } = rows;
  const texts = textColumns(rows);
  switch (format) {
    case "jsonl":
      return [jsonLinesFile(database, `${stem}.jsonl`, rows)];
    case "parquet":
      return [parquetFile(database, `${stem}.parquet`, relation, rows.groupRows)];
    case "dataset_dict":
      return hfDatasetFiles(rows.dataset.folder, { database, query: `FROM ${relation}`, ...rows.dataset });
    case "repository":
      // Its files are not by split.
      return [];
    case "tmx":
      return [tmxFile(database, rows)];
    case "moses":
      return texts.map((column, side) =>
        linesFile(database, `${stem}.${languages[side] ?? "txt"}`, `SELECT ${oneLine(column)} FROM ${relation}`),
      );
    case "tsv": {
      const names = holdsPairs(rows) ? texts : columns.map(({ name }) => name);
      const lines = `SELECT concat_ws(chr(9), ${names.map(oneLine).join(", ")}) FROM ${relation}`;
      if (holdsPairs(rows)) return [linesFile(database, `${stem}.tsv`, lines)];
      return [linesFile(database, `${stem}.tsv`, `SELECT ${literal(names.join("\t"))} UNION ALL ${lines}`)];
    }
  }
}

export function filesIn(formats: ExportFormat[], database: Database, rows: RowSet): PlannedFile[] {
  const needsLineage = formats.includes("moses") || (formats.includes("tsv") && holdsPairs(rows));
  return [
    ...formats.flatMap((format) => filesInFormat(format, database, rows)),
    ...(needsLineage ? lineageFile(database, rows) : []),
  ];
}

/** Refuses a format that cannot hold the table. A pair's line breaks can become spaces; a document's paragraphs cannot. */
export async function assertFormatFits(
  format: ExportFormat,
  database: Database,
  rows: Omit<RowSet, "stem" | "groupRows" | "dataset">,
): Promise<void> {
  if (!["moses", "tsv", "tmx"].includes(format) || holdsPairs(rows)) return;
  if (format === "tmx" || (format === "moses" && textColumns(rows).length === 0)) {
    throw new SettingError(
      ["format"],
      `${format} holds ${format === "tmx" ? "pairs" : "text"}, and the input has none. Use jsonl or parquet.`,
    );
  }
  const checked = format === "moses" ? ["text"] : rows.columns.map(({ name }) => name);
  if (
    (await database.rows(`SELECT 1 FROM ${rows.relation} WHERE ${checked.map(hasBreak).join(" OR ")} LIMIT 1`)).length >
    0
  ) {
    throw new SettingError(
      ["format"],
      `some rows hold tabs or line breaks, which ${format} would lose. Use jsonl or parquet.`,
    );
  }
}
