/** Collects originals into shards, and brings all shards to one schema at the end. */
import { renameSync, rmSync, statSync } from "node:fs";
import { BY_EARLIER_RELEASE } from "../../engine/columns.ts";
import { PARQUET_LINE } from "../../formats/parquet.ts";
import type { Database } from "../../sql/database.ts";
import { identifier, jsonObjectOf, parquetScan, type TypedColumn } from "../../sql/quote.ts";
import { mergeShapes, type Shape, shapeOf, sqlTypeOf, widen } from "../../sql/shapes.ts";
import { type ColumnValues, withStagedRows } from "../../sql/transfer.ts";
import { type Column, LINEAGE_COLUMNS, PAIR_COLUMNS, ROW_KEY, SHARD_SPAN } from "../../store/record.ts";
import { partName, type Table } from "../../store/table.ts";
import { type Part, ROW_OVERHEAD, type RunWriter, shardBytes } from "../../store/writer.ts";
import { readJsonCache, writeJson } from "../../util/files.ts";
import type { Original } from "./originals.ts";

const LAYER = "originals";

/** Columns of a Parquet source that go into the shard without leaving DuckDB. */
export interface Passthrough {
  relation: string;
  columns: (TypedColumn & { key: string })[];
}

/** A function for each column, since a key that varies is several times slower to look up. */
const FIXED: Record<string, (row: Original) => unknown> = {
  id: (row) => row.id,
  parent_id: (row) => row.parent_id,
  root_id: (row) => row.root_id,
  dataset: (row) => row.dataset,
  upstream_id: (row) => row.upstream_id,
  license: (row) => row.license,
  position: (row) => row.position,
  source_text: (row) => row.source_text,
  source_lang: (row) => row.source_lang,
  target_text: (row) => row.target_text,
  target_lang: (row) => row.target_lang,
};

interface ShapedColumn {
  name: string;
  shape: Shape;
  by?: string;
}

export class ShardBuilder {
  private rows: Original[] = [];
  private bytes = 0;
  /** The columns beyond the fixed ones, by lower-case name, as wide as the rows so far need. */
  private readonly columns = new Map<string, ShapedColumn>();
  /** What `columns` was when each shard was written. */
  private readonly written: Map<string, ShapedColumn>[] = [];
  private writing: Promise<unknown> = Promise.resolve();
  private readonly fixed: TypedColumn[];

  constructor(
    private readonly database: Database,
    private readonly writer: RunWriter,
    private readonly languages: string[],
  ) {
    const pair = languages.length === 2 ? PAIR_COLUMNS.map((name) => ({ name, type: "VARCHAR" })) : [];
    this.fixed = [...LINEAGE_COLUMNS, ...pair];
  }

  get capacityBytes(): number {
    return shardBytes(this.written.length);
  }

  /** Returns whether the shard is now full. */
  add(row: Original): boolean {
    this.rows.push(row);
    this.bytes += row.size + ROW_OVERHEAD;
    return this.bytes >= this.capacityBytes;
  }

  private widenColumn(name: string, shape: Shape, row?: Original): void {
    const known = this.columns.get(name.toLowerCase());
    const merged = mergeShapes(known?.shape ?? "null", shape);
    if (known?.shape === merged) return;
    const by = known ? known.by : row?.id === undefined ? undefined : BY_EARLIER_RELEASE;
    this.columns.set(name.toLowerCase(), { name: known?.name ?? name, shape: merged, by });
  }

  /** The values of the columns beyond the fixed ones, by lower-case name. */
  private ownValues(rows: Original[], passthrough?: Passthrough): Map<string, unknown[]> {
    const values = new Map<string, unknown[]>();
    const set = (name: string, index: number, value: unknown, row?: Original): void => {
      const key = name.toLowerCase();
      if (!values.has(key)) values.set(key, new Array(rows.length));
      values.get(key)![index] = value;
      this.widenColumn(name, shapeOf(value), row);
    };
    rows.forEach((row, index) => {
      if (row.text !== undefined) set("text", index, row.text);
      if (passthrough) return;
      for (const { key, name } of row.extras)
        if (Object.hasOwn(row.fields, key)) set(name, index, row.fields[key], row);
    });
    for (const { name, type } of passthrough?.columns ?? []) this.widenColumn(name, type, rows[0]);
    return values;
  }

  /**
   * Hands the rows so far to DuckDB, which writes them as a shard while the next is read. Reading any sooner would hold
   * up the handover, and the two would only take turns.
   */
  async flush(passthrough?: Passthrough): Promise<void> {
    const { rows, writing: previous } = this;
    if (rows.length === 0) return;
    [this.rows, this.bytes] = [[], 0];
    await new Promise<void>((onHandedOver) => {
      const current = this.write(rows, passthrough, onHandedOver).finally(onHandedOver);
      this.writing = Promise.allSettled([previous, current])
        .then(() => previous)
        .then(() => current);
      this.writing.catch(() => {});
    });
    await previous;
  }

  private async write(rows: Original[], passthrough?: Passthrough, onHandedOver?: () => void): Promise<void> {
    const values = this.ownValues(rows, passthrough);
    const columns = new Map(this.columns);
    const shard = this.written.push(columns) - 1;
    const fileName = partName(LAYER, shard);
    const committed = readJsonCache<Part>(this.writer.path(`${fileName}.json`));
    if (committed && statSync(this.writer.path(fileName), { throwIfNoEntry: false })?.size === committed.bytes) {
      this.writer.parts.set(fileName, committed);
      return;
    }

    const staged: ColumnValues[] = this.fixed.map((column) => ({ ...column, values: rows.map(FIXED[column.name]!) }));
    if (passthrough) staged.push({ name: PARQUET_LINE, type: "BIGINT", values: rows.map(({ line }) => line) });
    const own = [...columns].map(([key, { name, shape }]) => {
      const type = sqlTypeOf(shape);
      const direct = passthrough?.columns.find((column) => column.name.toLowerCase() === key);
      if (!direct) staged.push({ name, type, values: values.get(key) ?? [] });
      const value = direct ? widen(`file.${identifier(direct.key)}`, direct.type, shape) : `staged.${identifier(name)}`;
      return { name, type, sql: `${value} AS ${identifier(name)}` };
    });
    // A row with no upstream id is known by its text or, if it has none, by all that it holds.
    const whole = `json_merge_patch('{}', ${jsonObjectOf(own.toSorted((a, b) => (a.name < b.name ? -1 : 1)))}::JSON)::VARCHAR`;
    const documentContent =
      rows.every(({ text }) => text !== undefined) && values.has("text") ? "text::VARCHAR" : whole;
    const content = this.languages.length === 2 ? "source_text || chr(0) || target_text" : documentContent;
    const id = `coalesce(id, dataset || ':' || coalesce(upstream_id, left(sha256(${content}), 16)))`;
    const fixed = this.fixed.map(({ name }) => `staged.${name}`);
    const part = await this.database.withConnection((database) =>
      withStagedRows(database, rows.length, staged, (relation) => {
        onHandedOver?.();
        return this.writer.writePart(
          database,
          LAYER,
          shard,
          `SELECT * EXCLUDE (_cs_id) REPLACE (_cs_id AS id, coalesce(root_id, _cs_id) AS root_id) FROM (
             SELECT *, ${id} AS _cs_id FROM (
               SELECT ${[`${shard * SHARD_SPAN} + _cs_index AS ${ROW_KEY}`, ...fixed, ...own.map(({ sql }) => sql)].join(", ")}
               FROM ${relation} staged ${passthrough ? `JOIN ${passthrough.relation} file USING (${PARQUET_LINE})` : ""}))
           ${passthrough ? `ORDER BY ${ROW_KEY}` : ""}`,
        );
      }),
    );
    writeJson(this.writer.path(`${fileName}.json`), part);
  }

  /** Rewrites a shard that was written before a later row added a column, or widened one. */
  private async conform(shard: number): Promise<void> {
    const before = this.written[shard]!;
    const isSame = ([key, { shape }]: [string, ShapedColumn]): boolean =>
      before.has(key) && sqlTypeOf(before.get(key)!.shape) === sqlTypeOf(shape);
    if ([...this.columns].every(isSame)) return;
    const own = [...this.columns].map(
      ([key, { name, shape }]) =>
        `${widen(identifier(name), before.get(key)?.shape ?? "null", shape)} AS ${identifier(name)}`,
    );
    const path = this.writer.path(partName(LAYER, shard));
    const outgrown = this.writer.path("outgrown.parquet");
    rmSync(`${path}.json`);
    renameSync(path, outgrown);
    const selected = [ROW_KEY, ...this.fixed.map(({ name }) => name), ...own];
    await this.writer.writePart(
      this.database,
      LAYER,
      shard,
      `SELECT ${selected.join(", ")} FROM ${parquetScan([outgrown])}`,
    );
  }

  /** Waits for the shards under way, whether or not they fail. */
  async settle(): Promise<void> {
    await this.writing.catch(() => {});
  }

  async finish(): Promise<Table> {
    await this.flush();
    await this.writing;
    if (this.written.length === 0) {
      if (this.languages.length < 2) this.widenColumn("text", "VARCHAR");
      await this.write([]);
    }
    for (const shard of this.written.keys()) await this.conform(shard);
    const own = [...this.columns.values()].map(({ name, shape, by }): Column => ({ name, type: sqlTypeOf(shape), by }));
    const isText = ({ name }: Column): number => Number(name === "text");
    const columns = [...this.fixed, ...own.toSorted((a, b) => isText(b) - isText(a))];
    return this.writer.wholeTable(this.database, LAYER, this.written.length, { columns, languages: this.languages });
  }
}
