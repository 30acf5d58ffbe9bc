/**
 * Costly results, keyed by the content of their requests. A journal is a folder of JSON Lines files. Each file has one
 * writer, is only appended to, and is never changed once that writer ends. A line that is torn or damaged is skipped.
 */

import { hash, randomBytes, randomUUID } from "node:crypto";
import {
  closeSync,
  createReadStream,
  existsSync,
  fdatasync,
  fdatasyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  readSync,
  rmSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { withRoom } from "../util/collections.ts";
import { KeyTable } from "../util/key-table.ts";
import type { Ticket } from "../util/tasks.ts";

export const JOURNAL_DIR = "journal";

/** A line is {"crc":"<8 hex>","key":"<32 hex>","attempt":N,"result":...}. The checksum covers all that follows it. */
const CHECKED_FROM = '{"crc":"00000000",'.length;
const KEY_AT = CHECKED_FROM + '"key":"'.length;
const ATTEMPT_AT = KEY_AT + 32 + '","attempt":'.length;
const FILE_SPAN = 2 ** 36;
const FLUSH_TO_DISK_MS = 1000;
const MAX_OPEN_FILES = 64;
const RESERVE_BYTES = 4e6;

export function journalKey(content: string): string {
  return hash("sha256", content).slice(0, 32);
}

function checksum(data: string | Buffer): string {
  return crc32(data).toString(16).padStart(8, "0");
}

export class Journal<Result> {
  private readonly keys = new KeyTable();
  /** By key number: where its latest entry is, or 0. */
  private latest = new Uint32Array(0);
  /** Four numbers an entry: its place (file and offset), its length, how many tries it completes, and the entry before it. */
  private entries = new Float64Array(4);
  private entriesEnd = 4;
  private readonly files: string[] = [];
  private readonly readers = new Map<number, number>();
  private own?: { descriptor: number; end: number; syncedAt: number; syncing?: Promise<unknown> };
  private unwritten: string[] = [];
  private writing?: Promise<void>;
  /** An open file with no name, which holds room on the disk. */
  private reserve?: number;
  /** The disk filled up, and only the reserve is left. */
  private fullDisk?: unknown;
  private buffer = Buffer.alloc(0);

  private constructor(private readonly folder: string) {}

  static async open<Result>(workDir: string, name: string): Promise<Journal<Result>> {
    const journal = new Journal<Result>(join(workDir, JOURNAL_DIR, name));
    const names = existsSync(journal.folder) ? readdirSync(journal.folder) : [];
    for (const file of names.filter((each) => each.endsWith(".jsonl")).sort()) await journal.scan(file);
    return journal;
  }

  private async scan(file: string): Promise<void> {
    const path = join(this.folder, file);
    let place = (this.files.push(path) - 1) * FILE_SPAN;
    let rest = Buffer.alloc(0);
    for await (const chunk of createReadStream(path, { highWaterMark: 1 << 20 })) {
      rest = Buffer.concat([rest, chunk as Buffer]);
      for (let end = rest.indexOf(10); end >= 0; end = rest.indexOf(10)) {
        const head = rest.toString("latin1", 0, ATTEMPT_AT + 8);
        if (end > ATTEMPT_AT && head.startsWith(checksum(rest.subarray(CHECKED_FROM, end)), '{"crc":"'.length)) {
          const attempt = Number.parseInt(head.slice(ATTEMPT_AT), 10);
          this.index({ key: head.slice(KEY_AT, KEY_AT + 32), attempt }, place, end);
        }
        place += end + 1;
        rest = rest.subarray(end + 1);
      }
    }
  }

  /** A small number that stands for a key while the journal is open, whether or not it has a result. */
  numberOf(key: string): number {
    const number = this.keys.numberOf(key);
    this.latest = withRoom(this.latest, number + 1);
    return number;
  }

  private latestEntry(key: string): number {
    const number = this.numberOf(key);
    return this.latest[number]!;
  }

  /** How many tries at a key have a result. */
  attempts(key: string): number {
    return this.entries[this.latestEntry(key) + 2]!;
  }

  private index({ key, attempt }: Ticket, place: number, length: number): void {
    if (attempt < this.attempts(key)) return;
    const number = this.numberOf(key);
    this.entries = withRoom(this.entries, this.entriesEnd + 4);
    this.entries.set([place, length, attempt + 1, this.latest[number]!], this.entriesEnd);
    this.latest[number] = this.entriesEnd;
    this.entriesEnd += 4;
  }

  /** The results of every try at a key, the latest first. */
  results(key: string): Result[] {
    this.write();
    const results: Result[] = [];
    for (let entry = this.latestEntry(key); entry > 0; entry = this.entries[entry + 3]!) {
      const [place, length] = [this.entries[entry]!, this.entries[entry + 1]!];
      if (length > this.buffer.length) this.buffer = Buffer.allocUnsafe(2 * length);
      readSync(this.reader(Math.floor(place / FILE_SPAN)), this.buffer, 0, length, place % FILE_SPAN);
      results.push((JSON.parse(this.buffer.toString("utf8", 0, length)) as { result: Result }).result);
    }
    return results;
  }

  private reader(file: number): number {
    if (!this.readers.has(file)) {
      if (this.readers.size === MAX_OPEN_FILES) this.closeReaders();
      this.readers.set(file, openSync(this.files[file]!, "r"));
    }
    return this.readers.get(file)!;
  }

  /** Sets room aside, so that results which are paid for and on their way can be kept when the disk fills up. */
  holdRoom(): void {
    mkdirSync(this.folder, { recursive: true });
    const path = join(this.folder, `${randomUUID()}.reserve`);
    this.reserve = openSync(path, "wx");
    rmSync(path);
    // Random, since some file systems compress.
    writeFileSync(this.reserve, randomBytes(RESERVE_BYTES));
  }

  private freeReserve(): void {
    if (this.reserve !== undefined) closeSync(this.reserve);
    this.reserve = undefined;
  }

  /** Adds a result, unless that try has one. Once the promise settles, killing the process cannot lose it. */
  record(ticket: Ticket, result: Result): Promise<void> {
    if (ticket.attempt < this.attempts(ticket.key)) return Promise.resolve();
    if (!this.own) {
      mkdirSync(this.folder, { recursive: true });
      const path = join(this.folder, `${new Date().toISOString().replace(/\W/g, "")}-${randomUUID()}.jsonl`);
      this.own = { descriptor: openSync(path, "wx"), end: (this.files.push(path) - 1) * FILE_SPAN, syncedAt: 0 };
    }
    const checked = `"key":"${ticket.key}","attempt":${ticket.attempt},"result":${JSON.stringify(result)}}`;
    const length = CHECKED_FROM + Buffer.byteLength(checked);
    this.unwritten.push(`{"crc":"${checksum(checked)}",${checked}\n`);
    this.index(ticket, this.own.end, length);
    this.own.end += length + 1;
    // Results that arrive together share one write.
    this.writing ??= new Promise<void>((resolve) => setImmediate(resolve)).then(() => {
      this.writing = undefined;
      this.write();
      if (this.fullDisk) throw this.fullDisk;
    });
    return this.writing;
  }

  private write(): void {
    const { own } = this;
    if (!own || this.unwritten.length === 0) return;
    const lines = Buffer.from(this.unwritten.join(""));
    // At their own place, so that a second try covers what the first left.
    const writeLines = (): void => {
      for (let at = 0; at < lines.length;)
        at += writeSync(own.descriptor, lines, at, lines.length - at, (own.end % FILE_SPAN) - lines.length + at);
    };
    try {
      writeLines();
    } catch (error) {
      if (this.reserve === undefined) throw error;
      this.fullDisk = error;
      this.freeReserve();
      writeLines();
    }
    this.unwritten = [];
    if (own.syncing || Date.now() - own.syncedAt < FLUSH_TO_DISK_MS) return;
    own.syncing = new Promise((resolve) => fdatasync(own.descriptor, resolve)).then(() => {
      Object.assign(own, { syncedAt: Date.now(), syncing: undefined });
    });
  }

  /** Makes all that is recorded safe from a power cut too. */
  flush(): void {
    this.write();
    if (this.own) fdatasyncSync(this.own.descriptor);
  }

  private closeReaders(): void {
    for (const descriptor of this.readers.values()) closeSync(descriptor);
    this.readers.clear();
  }

  async close(): Promise<void> {
    this.closeReaders();
    this.freeReserve();
    try {
      this.flush();
    } finally {
      await this.own?.syncing;
      if (this.own) closeSync(this.own.descriptor);
      this.own = undefined;
    }
  }
}
