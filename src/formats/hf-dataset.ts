/** The folder that the Hugging Face datasets library writes with `save_to_disk`, and opens with `load_from_disk`. */
import { createReadStream, createWriteStream, existsSync, mkdirSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import type { RecordBatch } from "apache-arrow";
import type { Database, Row } from "../sql/database.ts";
import { messageOf, UserError } from "../util/errors.ts";
import { readJson } from "../util/files.ts";
import type { ArrowColumn } from "./arrow-columns.ts";

export const HF_DATA_FILE = "data-00000-of-00001.arrow";
const END_MARK_BYTES = 8;
const STATE_FILE = "state.json";
/** Beside the folders of a DatasetDict's splits. It holds `{ "splits": [...] }`. */
export const HF_DICT_FILE = "dataset_dict.json";

export interface HfDataset {
  database: Database;
  /** Gives the rows. Columns keep their types. */
  query: string;
  /** Must change whenever the rows do: the library caches what `map` and `filter` give under it. */
  fingerprint: string;
  split?: string;
}

interface DatasetFile {
  path: string;
  write(to: string): Promise<unknown>;
}

/** The query's columns, each with its Arrow type. Arrow is loaded only now. */
async function arrowColumnsOf({ database, query }: HfDataset): Promise<(ArrowColumn & { name: string })[]> {
  const { arrowColumn } = await import("./arrow-columns.ts");
  const statement = await database.connection.prepare(query);
  const columns = Array.from({ length: statement.columnCount }, (_, index) => ({
    name: statement.columnName(index),
    ...arrowColumn(statement.columnType(index)),
  }));
  statement.destroySync();
  return columns;
}

async function writeRows(dataset: HfDataset, path: string): Promise<void> {
  const [arrow, { arrowData }] = await Promise.all([import("apache-arrow"), import("./arrow-columns.ts")]);
  const columns = await arrowColumnsOf(dataset);
  const schema = new arrow.Schema(columns.map(({ name, type }) => new arrow.Field(name, type, true)));
  const type = new arrow.Struct(schema.fields);
  // Arrow's own writer queues without bound. A stream is a header, batches and an end mark, so each batch is cut from its own.
  const streamOf = (...batches: RecordBatch[]): Uint8Array => arrow.tableToIPC(new arrow.Table(schema, batches));
  const empty = streamOf();
  const headerBytes = empty.length - END_MARK_BYTES;
  await pipeline(async function* () {
    yield empty.subarray(0, headerBytes);
    for await (const chunk of dataset.database.chunks(dataset.query)) {
      const children = columns.map((column, index) => arrowData(column, chunk.getColumnValues(index)));
      const batch = new arrow.RecordBatch(schema, arrow.makeData({ type, length: chunk.rowCount, children }));
      chunk.reset();
      yield streamOf(batch).subarray(headerBytes, -END_MARK_BYTES);
    }
    yield empty.subarray(headerBytes);
  }, createWriteStream(path));
}

/** The files of one dataset in `folder`, each with a function that writes it to any path. Rows are streamed. */
export function hfDatasetFiles(folder: string, dataset: HfDataset): DatasetFile[] {
  const connected = <T>(work: (own: HfDataset) => Promise<T>): Promise<T> =>
    dataset.database.withConnection((database) => work({ ...dataset, database }));
  const state = {
    _data_files: [{ filename: HF_DATA_FILE }],
    _fingerprint: dataset.fingerprint,
    _format_columns: null,
    _format_kwargs: {},
    _format_type: null,
    _output_all_columns: false,
    _split: dataset.split ?? null,
  };
  const writeInfo = async (to: string): Promise<void> => {
    const features = Object.fromEntries((await connected(arrowColumnsOf)).map(({ name, feature }) => [name, feature]));
    await writeFile(
      to,
      JSON.stringify({ citation: "", description: "", features, homepage: "", license: "" }, null, 2),
    );
  };
  return [
    { path: join(folder, HF_DATA_FILE), write: (to) => connected((own) => writeRows(own, to)) },
    { path: join(folder, "dataset_info.json"), write: writeInfo },
    { path: join(folder, STATE_FILE), write: (to) => writeFile(to, JSON.stringify(state, null, 2)) },
  ];
}

export async function writeHfDataset(folder: string, dataset: HfDataset): Promise<void> {
  mkdirSync(folder, { recursive: true });
  for (const { path, write } of hfDatasetFiles(folder, dataset)) await write(path);
}

/** Arrow's views as plain values, with integers as numbers wherever that is exact. */
function plain(value: unknown): unknown {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return value;
  const json = (value as { toJSON(): object }).toJSON();
  if (Array.isArray(json)) return json.map(plain);
  return Object.fromEntries(Object.entries(json).map(([name, field]) => [name, plain(field)]));
}

/** Streams the rows of a dataset's folder, in order, a batch at a time. */
export async function* readHfDataset(folder: string): AsyncGenerator<Row[]> {
  const files = readJson<{ _data_files?: { filename: string }[] }>(join(folder, STATE_FILE))?._data_files;
  if (!files) {
    const why = existsSync(join(folder, HF_DICT_FILE))
      ? "holds several splits. Name the folder of one."
      : `is not a dataset saved with save_to_disk: it has no ${STATE_FILE} that lists its files.`;
    throw new UserError(`${folder} ${why}`);
  }
  const { RecordBatchReader } = await import("apache-arrow");
  for (const { filename } of files) {
    const path = join(folder, filename);
    if (!existsSync(path)) throw new UserError(`${path} is missing.`);
    try {
      const reader = await (await RecordBatchReader.from(createReadStream(path))).open();
      if (!reader.schema) throw new Error("it holds no schema.");
      for await (const batch of reader) if (batch.numRows > 0) yield batch.toArray().map(plain) as Row[];
    } catch (error) {
      throw new UserError(`${path} is not a readable Arrow file: ${messageOf(error)}`);
    }
  }
}
