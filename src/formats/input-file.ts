/** A file to read, whether it lies on disk, is compressed, or is a member of a zip. */
import { createReadStream, statSync } from "node:fs";
import { posix } from "node:path";
import { pipeline, type Readable } from "node:stream";
import { constants, crc32, createGunzip, createZstdDecompress } from "node:zlib";
import type { Entry, ZipFile } from "yauzl";
import { messageOf, UserError } from "../util/errors.ts";
import type { ByteSource } from "./encoding.ts";
import { compareNames } from "./paths.ts";

const CHUNK_BYTES = 1 << 18;
/** Text packs about 4 to 1, and the most repetitive real files about 100 to 1. */
const EXPANSION = { times: 500, past: 128e6 };

const WORKBOOK = /\.xls[xm]$/i;

export interface InputFile extends ByteSource {
  /** `name` without the compression suffix, whose end tells the format. */
  plainName: string;
  /** Set when the bytes are those of a file on disk, as they are. */
  path?: string;
  /** It was found in a folder or an archive, not named by the user. */
  isFound: boolean;
  /** Its path below that folder, or its own name. */
  below: string;
  /** In bytes, as stored, and the share of them that has been read. */
  size: number;
  done: number;
}

/** Joins small pieces, since each piece costs a trip through the whole chain of readers. */
async function* inLargeChunks(pieces: AsyncIterable<Uint8Array>): AsyncGenerator<Buffer> {
  let held: Uint8Array[] = [];
  let size = 0;
  for await (const piece of pieces) {
    held.push(piece);
    size += piece.length;
    if (size < CHUNK_BYTES) continue;
    yield held.length === 1 && Buffer.isBuffer(piece) ? piece : Buffer.concat(held);
    [held, size] = [[], 0];
  }
  if (size > 0) yield Buffer.concat(held);
}

function unzstd(compressed: AsyncIterable<Buffer>): Readable {
  // Large dumps are packed with the longest window. And a frame with a damaged start must not pass for the file's end.
  const options = { params: { [constants.ZSTD_d_windowLogMax]: 31 }, rejectGarbageAfterEnd: true };
  return pipeline(compressed, createZstdDecompress({ chunkSize: CHUNK_BYTES, ...options }), () => {});
}

function gunzip(compressed: AsyncIterable<Buffer>): Readable {
  // A failure also reaches whoever reads the last stream.
  return pipeline(compressed, createGunzip({ chunkSize: CHUNK_BYTES }), () => {});
}

function assertNoBomb(name: string, packed: number, unpacked: number): void {
  if (unpacked <= Math.max(EXPANSION.past, EXPANSION.times * packed)) return;
  throw new UserError(
    `${name} unpacks to over ${EXPANSION.times} times its size, which is past the limit. If it is sound, unpack it first.`,
  );
}

function inputFile(
  name: string,
  size: number,
  open: () => AsyncIterable<Buffer>,
  { below, path, packedSize = size }: { below?: string; path?: string; packedSize?: number },
): InputFile {
  const suffix = /\.(gz|zst|zstd)$/i.exec(name)?.[0] ?? "";
  const decompress = suffix.toLowerCase() === ".gz" ? gunzip : unzstd;
  async function* stored(): AsyncGenerator<Buffer> {
    let read = 0;
    for await (const chunk of open()) {
      read += chunk.length;
      file.done = Math.min(1, read / size);
      yield chunk;
    }
    file.done = 1;
  }
  const file: InputFile = {
    name,
    plainName: name.slice(0, name.length - suffix.length),
    path: suffix ? undefined : path,
    isFound: below !== undefined,
    below: below ?? posix.basename(name),
    size,
    done: 0,
    async *bytes(): AsyncGenerator<Buffer> {
      let unpacked = 0;
      try {
        for await (const chunk of inLargeChunks(suffix ? decompress(stored()) : stored())) {
          unpacked += chunk.length;
          assertNoBomb(name, packedSize * file.done, unpacked);
          yield chunk;
        }
      } catch (error) {
        if (error instanceof UserError) throw error;
        const isSystem = (error as NodeJS.ErrnoException).syscall !== undefined;
        throw new UserError(`${name} ${isSystem ? "cannot be read" : "is damaged or cut short"}: ${messageOf(error)}`);
      }
    },
  };
  return file;
}

async function* memberBytes(zip: ZipFile, entry: Entry): AsyncGenerator<Buffer> {
  let checksum = 0;
  for await (const chunk of await zip.openReadStreamPromise(entry)) {
    checksum = crc32(chunk as Buffer, checksum);
    yield chunk as Buffer;
  }
  if (checksum !== entry.crc32) throw new Error("its checksum does not match");
}

export async function zipMembers(source: string | Buffer, name: string, cleanup: (() => void)[]): Promise<InputFile[]> {
  const { default: yauzl } = await import("yauzl");
  const members: InputFile[] = [];
  try {
    const zip = await (typeof source === "string"
      ? yauzl.openPromise(source, { autoClose: false })
      : yauzl.fromBufferPromise(source));
    cleanup.push(() => zip.close());
    let unpacked = 0;
    for await (const entry of zip.eachEntry()) {
      // The reader holds each member to the size that it states.
      unpacked += entry.uncompressedSize;
      assertNoBomb(name, zip.fileSize, unpacked);
      const isClutter = /(^|\/)(__MACOSX\/|\.)|\/$/.test(entry.fileName);
      if (!isClutter)
        members.push(
          inputFile(posix.join(name, entry.fileName), entry.uncompressedSize, () => memberBytes(zip, entry), {
            below: entry.fileName,
            packedSize: entry.compressedSize,
          }),
        );
    }
  } catch (error) {
    if (error instanceof UserError) throw error;
    throw new UserError(`${name} is not a readable zip file: ${messageOf(error)}`);
  }
  return members.sort((a, b) => compareNames(a.name, b.name));
}

async function workbook(
  path: string,
  name: string,
  below: string | undefined,
  cleanup: (() => void)[],
  sheet?: string,
): Promise<InputFile> {
  async function* csv(): AsyncGenerator<Buffer> {
    const { sheetAsCsv } = await import("./xlsx.ts");
    const members = await zipMembers(path, name, cleanup).catch((error: Error) => {
      throw new UserError(`${error.message} A workbook with a password must be saved without it.`);
    });
    yield* sheetAsCsv(name, (part) => members.find((member) => member.below === part), sheet);
  }
  const file = inputFile(name, statSync(path).size, csv, { below });
  return Object.assign(file, { plainName: name.replace(WORKBOOK, ".csv") });
}

/** The file at `path`; for a zip, its members; for an Excel workbook, a sheet as CSV. Nothing is unpacked to disk. Run `cleanup` after reading. */
export async function openInputFiles(
  path: string,
  name: string,
  below: string | undefined,
  cleanup: (() => void)[],
  sheet?: string,
): Promise<InputFile[]> {
  if (!statSync(path).isFile()) throw new UserError(`${name} is not a regular file. Save its contents to one first.`);
  // Excel keeps a small file named ~$NAME beside a workbook that is open.
  if (WORKBOOK.test(name))
    return /(^|\/)~\$[^/]*$/.test(name) ? [] : [await workbook(path, name, below, cleanup, sheet)];
  if (/\.zip$/i.test(name)) return zipMembers(path, name, cleanup);
  return [
    inputFile(name, statSync(path).size, () => createReadStream(path, { highWaterMark: CHUNK_BYTES }), { below, path }),
  ];
}

export async function wholeBytes(file: ByteSource, limit: number): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of file.bytes()) {
    size += chunk.length;
    if (size > limit) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
