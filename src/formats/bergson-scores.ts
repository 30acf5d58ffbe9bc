/** The folder of scores that Bergson writes: scores.bin, laid out as info.json says, and a dataset in data.hf. */
import { createReadStream, createWriteStream, existsSync, statSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import * as z from "zod";
import { convertFloats } from "../nn/checkpoint/floats.ts";
import { sum } from "../util/collections.ts";
import { UserError } from "../util/errors.ts";
import { readJson } from "../util/files.ts";
import { type HfDataset, hfDatasetFiles } from "./hf-dataset.ts";

export const SCORES_FILE = "scores.bin";
export const INFO_FILE = "info.json";
export const DATA_FOLDER = "data.hf";
const CELL_BYTES = 8;

const half =
  (type: "float16" | "bfloat16") =>
  (bytes: Buffer, at: number): number =>
    new Float32Array(convertFloats(Uint16Array.of(bytes.readUInt16LE(at)).buffer, type, "float32"))[0]!;

const READERS: Record<string, (bytes: Buffer, at: number) => number> = {
  float64: (bytes, at) => bytes.readDoubleLE(at),
  float32: (bytes, at) => bytes.readFloatLE(at),
  float16: half("float16"),
  bfloat16: half("bfloat16"),
};

const infoSchema = z.object({
  attribute_tokens: z.literal(false).optional(),
  num_items: z.int().min(0),
  dtype: z.object({
    names: z.array(z.string()),
    formats: z.array(z.enum([...Object.keys(READERS), "bool"])),
    offsets: z.array(z.int().min(0)),
    itemsize: z.int().positive(),
  }),
});

export function scoreFolderInfo(folder: string): z.infer<typeof infoSchema> {
  const [infoPath, scoresPath] = [join(folder, INFO_FILE), join(folder, SCORES_FILE)];
  const missing = [infoPath, scoresPath].find((path) => !existsSync(path));
  if (missing) throw new UserError(`${folder} is not a folder of Bergson's scores: there is no ${missing}.`);
  const { data: info, error } = infoSchema.safeParse(readJson(infoPath));
  if (!info)
    throw new UserError(
      `${infoPath} does not describe scores of whole documents: see "${error.issues[0]!.path.join(".")}".`,
    );
  if (statSync(scoresPath).size !== info.num_items * info.dtype.itemsize)
    throw new UserError(`${scoresPath} is not as long as ${INFO_FILE} says. Its run may have been cut short.`);
  return info;
}

/** For each row, the mean of the scores that are marked as written, or null if none is. */
export async function* readScores(folder: string): AsyncGenerator<number | null> {
  const { names, formats, offsets, itemsize } = scoreFolderInfo(folder).dtype;
  const cells = [...names.keys()]
    .filter((field) => names[field]!.startsWith("score_"))
    .map((field) => ({
      read: READERS[formats[field]!]!,
      at: offsets[field]!,
      flagAt: offsets[names.indexOf(names[field]!.replace("score", "written"))]!,
    }));
  let rest = Buffer.alloc(0);
  for await (const chunk of createReadStream(join(folder, SCORES_FILE))) {
    for (rest = Buffer.concat([rest, chunk as Buffer]); rest.length >= itemsize; rest = rest.subarray(itemsize)) {
      const written = cells.filter(({ flagAt }) => rest[flagAt]).map(({ read, at }) => read(rest, at));
      yield written.length > 0 ? sum(written) / written.length : null;
    }
  }
}

/** `scores` is a query with one column, in which NULL is a row that was not scored. It has the rows of `data`. */
export function scoreFolderFiles(
  folder: string,
  data: HfDataset,
  scores: string,
  rows: number,
): ReturnType<typeof hfDatasetFiles> {
  const dtype = {
    names: ["score_0", "written_0"],
    formats: ["float32", "bool"],
    offsets: [0, 4],
    itemsize: CELL_BYTES,
  };
  const info = { attribute_tokens: false, num_items: rows, num_rows: rows, num_scores: 1, dtype };
  const writeScores = (to: string): Promise<void> =>
    data.database.withConnection((own) =>
      pipeline(async function* () {
        for await (const batch of own.batches<[number | null]>(scores)) {
          const cells = Buffer.alloc(batch.length * CELL_BYTES);
          for (const [row, [score]] of batch.entries())
            cells.writeUInt8(Number(score !== null), cells.writeFloatLE(score ?? 0, row * CELL_BYTES));
          yield cells;
        }
      }, createWriteStream(to)),
    );
  return [
    { path: join(folder, SCORES_FILE), write: writeScores },
    { path: join(folder, INFO_FILE), write: (to) => writeFile(to, JSON.stringify(info, null, 2)) },
    ...hfDatasetFiles(join(folder, DATA_FOLDER), data),
  ];
}
