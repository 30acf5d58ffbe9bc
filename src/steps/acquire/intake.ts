/** Gives every record that is read a fate: a place in a shard, or a row among the rejects. */

import type { TableContext } from "../../engine/step.ts";
import { type Entry, type Fault, INVALID_ENCODING } from "../../formats/entry.ts";
import type { InputFile } from "../../formats/input-file.ts";
import type { Row } from "../../sql/database.ts";
import { withStagedRows } from "../../sql/transfer.ts";
import type { Table } from "../../store/table.ts";
import { sum } from "../../util/collections.ts";
import { UserError } from "../../util/errors.ts";
import { formatCount } from "../../util/units.ts";
import type { Original, OriginalMaker, Provenance } from "./originals.ts";
import { type Passthrough, ShardBuilder } from "./shard-builder.ts";

export const REJECTS_TABLE = "_cs_unread";
const REJECT_COLUMNS = Object.entries({
  id: "VARCHAR",
  dataset: "VARCHAR",
  position: "BIGINT",
  file: "VARCHAR",
  line: "BIGINT",
  reason: "VARCHAR",
  detail: "VARCHAR",
  raw: "VARCHAR",
}).map(([name, type]) => ({ name, type }));

/** Enough of a malformed row to recognize it by; the file has the rest. */
const MAX_RAW_CHARACTERS = 10_000;
const REJECTS_PER_BATCH = 2000;
/** A file this far in, and still almost all malformed, is not read to its end. */
const EARLY_VERDICT_ROWS = 20_000;

/** How the rows of one file have fared. */
export class FileTally {
  rows = 0;
  kept = 0;
  private malformed = 0;
  private first?: Fault & { line: number };

  constructor(private readonly file: string) {}

  addFault(fault: Fault, line: number): void {
    if (!fault.isBenign) this.malformed++;
    if (!this.first || (this.first.isBenign && !fault.isBenign)) this.first = { ...fault, line };
  }

  assertHealthy(isAtEnd: boolean): void {
    const share = isAtEnd ? 0.5 : this.rows >= EARLY_VERDICT_ROWS ? 0.9 : 1;
    if (this.malformed <= share * this.rows) return;
    throw new UserError(
      `${this.file} is mostly malformed: ${formatCount(this.malformed)} of ${formatCount(this.rows)} rows cannot be read. ` +
        `The first is on line ${this.first!.line}: ${this.first!.detail}`,
    );
  }

  /** Why the file gave no rows, when it has some. */
  get excuse(): string | undefined {
    return this.first && this.first.reason !== "empty_row"
      ? `${this.file}, line ${this.first.line}: ${this.first.detail}`
      : undefined;
  }
}

export class Intake {
  readonly builder: ShardBuilder;
  kept = 0;
  rejected = 0;
  /** Rows of a release were read. They keep their positions, so they need sorting. */
  hasReleaseRows = false;
  /** The limit left rows out. */
  isCutShort = false;
  private rejects: Row[] = [];
  private reading = { files: [] as InputFile[], from: 0, to: 1, next: 0, finished: 0, size: 0 };
  private position = 0;
  /** How many positions went to new rows. A release's rows come after those read before them. */
  private newRows = 0;

  constructor(
    private readonly context: TableContext<unknown>,
    languages: string[],
  ) {
    this.builder = new ShardBuilder(context.database, context.writer, languages);
  }

  /** Sets the files that are about to be read, and the part of all the work that they are. */
  expect(files: InputFile[], from: number, to: number): void {
    this.reading = { files, from, to, next: 0, finished: 0, size: sum(files.map(({ size }) => size)) };
  }

  reportProgress(): void {
    const { reading } = this;
    const { files, from, to, size } = reading;
    while (files[reading.next]?.done === 1) reading.finished += files[reading.next++]!.size;
    const underWay = sum(files.slice(reading.next, reading.next + 2).map((file) => file.done * file.size));
    this.context.progress(this.kept, from + ((to - from) * (reading.finished + underWay)) / Math.max(1, size));
  }

  private place(row: Original): void {
    if (row.position === undefined) {
      row.position = this.position++;
      this.newRows = this.position;
    } else {
      row.position += this.newRows;
      this.position = Math.max(this.position, row.position + 1);
      this.hasReleaseRows = true;
    }
  }

  private reject({ line, raw, fields }: Entry, fault: Fault, { dataset, file }: Provenance): void {
    const text = raw ?? JSON.stringify(fields, (_, value) => (typeof value === "bigint" ? String(value) : value));
    this.rejects.push({
      id: `${dataset}:unread-${this.rejected++}`,
      dataset,
      // Padding must not move the rows after it.
      position: ["empty_row", "title_row"].includes(fault.reason) ? this.position : this.position++,
      file,
      line,
      reason: fault.reason,
      detail: fault.detail.toWellFormed(),
      raw: text?.slice(0, MAX_RAW_CHARACTERS).toWellFormed(),
    });
  }

  /** With `passthrough`, the batch becomes a shard of its own. */
  async take(
    entries: Entry[],
    maker: OriginalMaker,
    provenance: Provenance,
    tally: FileTally,
    passthrough?: () => Passthrough,
  ): Promise<void> {
    for (const entry of provenance.place && !passthrough ? entries : [])
      entry.fields &&= { ...entry.fields, ...provenance.place, ...entry.fields };
    maker.survey(entries.map(({ fields }) => fields));
    for (const entry of entries) {
      this.isCutShort = this.kept === this.context.limit;
      if (this.isCutShort) break;
      tally.rows++;
      const fault = entry.fault && entry.raw?.isWellFormed() === false ? INVALID_ENCODING : entry.fault;
      const made = fault ?? maker.make(entry as Parameters<OriginalMaker["make"]>[0]);
      if ("reason" in made) {
        tally.addFault(made, entry.line);
        this.reject(entry, made, provenance);
        continue;
      }
      this.place(made);
      this.kept++;
      tally.kept++;
      if (this.builder.add(made) && !passthrough) await this.builder.flush();
    }
    if (passthrough) await this.builder.flush(passthrough());
    if (this.rejects.length >= REJECTS_PER_BATCH) await this.storeRejects();
    tally.assertHealthy(false);
  }

  private async storeRejects(): Promise<void> {
    const { database } = this.context;
    const rows = this.rejects.splice(0);
    const columns = REJECT_COLUMNS.map((column) => ({ ...column, values: rows.map((row) => row[column.name]) }));
    await database.run(
      `CREATE TABLE IF NOT EXISTS ${REJECTS_TABLE} (${REJECT_COLUMNS.map(({ name, type }) => `${name} ${type}`).join(", ")})`,
    );
    await withStagedRows(database, rows.length, columns, (staged) =>
      database.run(`INSERT INTO ${REJECTS_TABLE} SELECT * EXCLUDE (_cs_index) FROM ${staged}`),
    );
  }

  /** The rows that were kept. The others are then in `REJECTS_TABLE`. */
  async finish(): Promise<Table> {
    await this.storeRejects();
    return this.builder.finish();
  }
}
