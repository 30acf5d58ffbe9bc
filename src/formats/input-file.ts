/** A file to read, whether it lies on disk, is compressed, or is a member of a zip. */
import { createReadStream, statSync } from "node:fs";
import { posix } from "node:path";
import { pipeline, type Readable } from "node:stream";
import { crc32, createGunzip } from "node:zlib";
import type { Entry, ZipFile } from "yauzl";
import { messageOf, UserError } from "../util/errors.ts";
import type { ByteSource } from "./encoding.ts";
import { compareNames } from "./paths.ts";

const CHUNK_BYTES = 1 << 18;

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

async function* unzstd(compressed: AsyncIterable<Buffer>): AsyncGenerator<Uint8Array> {
  const { Decompress } = await import("fzstd");
  const ready: Uint8Array[] = [];
  const decompressor = new Decompress((piece) => ready.push(piece));
  for await (const chunk of compressed) {
    // In slices, since a few bytes can stand for a great many.
    for (let start = 0; start < chunk.length; start += 8192) {
      decompressor.push(chunk.subarray(start, start + 8192));
      yield* ready.splice(0);
    }
  }
  decompressor.push(new Uint8Array(0), true);
  yield* ready;
}

function gunzip(compressed: AsyncIterable<Buffer>): Readable {
  // A failure also reaches whoever reads the last stream.
  return pipeline(compressed, createGunzip({ chunkSize: CHUNK_BYTES }), () => {});
}

function inputFile(
  name: string,
  size: number,
  open: () => AsyncIterable<Buffer>,
  below?: string,
  path?: string,
): InputFile {
  const suffix = /\.(gz|zst|zstd)$/i.exec(name)?.[0] ?? "";
  const decompress = suffix.toLowerCase() === ".gz" ? gunzip : unzstd;
  async function* stored(): AsyncGenerator<Buffer> {
    let read = 0;
    for await (const chunk of open()) {
      read += chunk.length;
      file.done = read / size;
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
      try {
        yield* inLargeChunks(suffix ? decompress(stored()) : stored());
      } catch (error) {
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

async function zipMembers(path: string, name: string, cleanup: (() => void)[]): Promise<InputFile[]> {
  const { default: yauzl } = await import("yauzl");
  const members: InputFile[] = [];
  try {
    const zip = await yauzl.openPromise(path, { autoClose: false });
    cleanup.push(() => zip.close());
    for await (const entry of zip.eachEntry()) {
      const isClutter = /(^|\/)(__MACOSX\/|\.)|\/$/.test(entry.fileName);
      if (!isClutter)
        members.push(
          inputFile(
            posix.join(name, entry.fileName),
            entry.uncompressedSize,
            () => memberBytes(zip, entry),
            entry.fileName,
          ),
        );
    }
  } catch (error) {
    throw new UserError(`${name} is not a readable zip file: ${messageOf(error)}`);
  }
  return members.sort((a, b) => compareNames(a.name, b.name));
}

/** The file at `path` or, for a zip, its members. Nothing is unpacked to disk. Run `cleanup` after reading. */
export async function openInputFiles(
  path: string,
  name: string,
  below: string | undefined,
  cleanup: (() => void)[],
): Promise<InputFile[]> {
  if (!statSync(path).isFile()) throw new UserError(`${name} is not a regular file. Save its contents to one first.`);
  if (/\.zip$/i.test(name)) return zipMembers(path, name, cleanup);
  return [
    inputFile(name, statSync(path).size, () => createReadStream(path, { highWaterMark: CHUNK_BYTES }), below, path),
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
