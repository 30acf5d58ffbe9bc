/** Features on disk, by the content of their example: raw floats, and a journal that says where each lies. */
import { randomUUID } from "node:crypto";
import { appendFileSync, closeSync, existsSync, mkdirSync, openSync, readSync, statfsSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { Journal, journalKey } from "../../store/journal.ts";
import { UserError } from "../../util/errors.ts";
import { formatBytes } from "../../util/units.ts";
import type { Example } from "./examples.ts";

export interface Facts {
  length: number;
  loss: number;
  isTruncated: boolean;
}

export interface Feature extends Facts {
  values: Float32Array;
}

interface Entry extends Facts {
  file: string;
  offset: number;
  crc: number;
}

function keyOf(example: Example): string {
  return journalKey(JSON.stringify(example));
}

export class FeatureStore {
  private readonly file = `${randomUUID()}.f32`;
  private written = 0;

  private constructor(
    readonly folder: string,
    private readonly width: number,
    private readonly entries: Journal<Entry>,
  ) {}

  /** The folder must be named after all that the features depend on, so that none is ever used for other settings. */
  static async open(folder: string, width: number): Promise<FeatureStore> {
    return new FeatureStore(folder, width, await Journal.open(folder, "entries"));
  }

  has(example: Example): boolean {
    return this.entries.attempts(keyOf(example)) > 0;
  }

  /** One that is damaged counts as absent. */
  read(example: Example): Feature | undefined {
    const [entry] = this.entries.results(keyOf(example));
    if (!entry || !existsSync(join(this.folder, entry.file))) return undefined;
    const { file, offset, crc, ...facts } = entry;
    const values = new Float32Array(this.width);
    const descriptor = openSync(join(this.folder, file), "r");
    try {
      readSync(descriptor, values, 0, values.byteLength, offset);
    } finally {
      closeSync(descriptor);
    }
    return crc32(values) === crc ? { ...facts, values } : undefined;
  }

  /** The bytes that so many more would take. It refuses if the disk lacks them. */
  requireRoom(count: number): number {
    mkdirSync(this.folder, { recursive: true });
    const { bavail, bsize } = statfsSync(this.folder);
    const bytes = count * this.width * Float32Array.BYTES_PER_ELEMENT;
    if (bytes <= bavail * bsize) return bytes;
    throw new UserError(
      `Storing the gradients takes ${formatBytes(bytes)}, but the disk of ${this.folder} has ${formatBytes(bavail * bsize)} free. ` +
        'Choose another "work_dir", a smaller "projection_dim" or fewer "modules".',
    );
  }

  write(example: Example, { values, ...facts }: Feature): Promise<void> {
    const key = keyOf(example);
    const entry = { ...facts, file: this.file, offset: this.written, crc: crc32(values) };
    mkdirSync(this.folder, { recursive: true });
    appendFileSync(join(this.folder, this.file), new Uint8Array(values.buffer, values.byteOffset, values.byteLength));
    this.written += values.byteLength;
    return this.entries.record({ key, attempt: this.entries.attempts(key) }, entry);
  }

  close(): Promise<void> {
    return this.entries.close();
  }
}
