/** The records of one file, for a reader that has no use for a partly damaged one. */
import { tmpdir } from "node:os";
import { extname } from "node:path";
import { Database } from "../sql/database.ts";
import { UserError } from "../util/errors.ts";
import type { Entries, Entry, Fields } from "./entry.ts";
import { type InputFile, openInputFiles } from "./input-file.ts";
import { jsonEntries } from "./json.ts";
import { ParquetFile } from "./parquet.ts";
import { tabularEntries } from "./tabular.ts";

export const RECORD_FILE = /\.(csv|tsv|xlsx|json|jsonl|ndjson|parquet)(\.(gz|zst|zstd))?$/i;
const PARQUET_ROWS = 8192;

export interface Located {
  fields: Fields;
  /** For messages: the file and the line. */
  place: string;
}

async function* parquetEntries({ path, name }: InputFile): AsyncGenerator<Entry[]> {
  if (!path) throw new UserError(`${name}: unpack this Parquet file first.`);
  const database = await Database.open({ threads: 1, memoryBytes: 512e6, spillDir: tmpdir() });
  try {
    const file = await ParquetFile.open(database, path, name);
    const names = file.columns.map((column) => column.name);
    for (let start = 0; start < file.rows; start += PARQUET_ROWS)
      yield await file.entries(database, file.range(start, PARQUET_ROWS), names);
  } finally {
    database.close();
  }
}

function entriesOf(file: InputFile, isRecord: (names: string[]) => boolean): Entries {
  const format = extname(file.plainName).slice(1).toLowerCase();
  if (!RECORD_FILE.test(file.name)) throw new UserError(`${file.name} is not a CSV, TSV, Excel, JSON or Parquet file.`);
  if (format === "parquet") return parquetEntries(file);
  if (format !== "csv" && format !== "tsv") return jsonEntries(file, { isRecord, isNamedAsLines: format !== "json" });
  return tabularEntries(file, {
    format,
    header: true,
    isHeader: isRecord,
    plainWidth: 1,
    keepsTextless: true,
    note: () => {},
  });
}

/** `isRecord` says whether these names are the columns that the caller is after. */
export async function* recordsOf(path: string, isRecord: (names: string[]) => boolean): AsyncGenerator<Located[]> {
  const cleanup: (() => void)[] = [];
  try {
    for (const file of await openInputFiles(path, path, undefined, cleanup)) {
      for await (const entries of entriesOf(file, isRecord)) {
        for (const { line, raw, fault } of entries) {
          if (raw?.isWellFormed() === false)
            throw new UserError(`${file.name}, line ${line} is not UTF-8. Save the file as UTF-8.`);
          if (fault && !fault.isBenign) throw new UserError(`${file.name}, line ${line}: ${fault.detail}`);
        }
        yield entries.flatMap(({ fields, line }) => (fields ? [{ fields, place: `${file.name}, line ${line}` }] : []));
      }
    }
  } finally {
    for (const close of cleanup) close();
  }
}
