/** Stores verdicts as whole rows in shards of their own, for a step whose values may be far larger than its input. */
import type { Row } from "../sql/database.ts";
import { identifier, literal } from "../sql/quote.ts";
import { withStagedRows } from "../sql/transfer.ts";
import { type Column, childIdSql, columnNamed, ROW_KEY, SHARD_SPAN } from "../store/record.ts";
import { DETAIL, KEPT, layOver, type Outcome, REASON, valueColumns, visibleColumns } from "../store/table.ts";
import { ROW_OVERHEAD, shardBytes } from "../store/writer.ts";
import { type Counts, sum } from "../util/collections.ts";
import { schemaAfter } from "./columns.ts";
import type { JournaledContext, RowColumns, Verdict } from "./step.ts";

const LAYER = "whole";

interface Held {
  parent: number;
  /** Absent for the row itself. */
  birth?: number;
  siblings?: number;
  reason?: string;
  detail?: string;
  values?: Row;
}

export class WholeRowWriter {
  readonly rejected: Counts = {};
  private readonly counts = { kept: [] as number[], rejected: [] as number[] };
  private held: Held[] = [];
  private bytes = 0;
  private shard = 0;
  private inheritedBytes = 0;
  private readonly own: readonly Column[];

  constructor(
    private readonly context: JournaledContext<unknown>,
    private readonly columns: RowColumns,
  ) {
    this.own = valueColumns(context.table, { ...columns, adds: columns.children ?? columns.adds });
  }

  /** Writes the rows of one input shard. */
  async write(
    shard: number,
    rows: Row[],
    verdictOf: (row: Row, index: number) => Promise<Verdict | undefined>,
  ): Promise<void> {
    const { database, project, table } = this.context;
    const sizes = visibleColumns(table).map(({ name }) => `coalesce(strlen(${identifier(name)}::VARCHAR), 0)`);
    this.shard = shard;
    this.inheritedBytes = await database.value(
      `SELECT coalesce(avg(${sizes.join(" + ")}), 0) FROM ${project.view(table, { shard })}`,
    );
    for (const [index, row] of rows.entries()) {
      const parent = row[ROW_KEY] as number;
      const { reason, detail, set, children } = (await verdictOf(row, index)) ?? {};
      if (!children) this.hold({ parent, reason, detail, values: set });
      children?.forEach((values, birth) => {
        const [reason, detail] = [values[REASON], values[DETAIL]] as (string | undefined)[];
        this.hold({ parent, birth, siblings: children.length, reason, detail, values });
      });
      if (this.bytes >= shardBytes(this.counts.kept.length)) await this.flush();
    }
    if (this.held.length > 0) await this.flush();
  }

  private hold(row: Held): void {
    this.held.push(row);
    if (row.reason) this.rejected[row.reason] = (this.rejected[row.reason] ?? 0) + 1;
    this.bytes += ROW_OVERHEAD + this.inheritedBytes;
    for (const { name } of this.own) {
      const value = row.values?.[name];
      if (value) this.bytes += (typeof value === "string" ? value : JSON.stringify(value)).length;
    }
  }

  private async flush(): Promise<void> {
    const { database, project, writer, table, name: step } = this.context;
    const { held, own, columns } = this;
    [this.held, this.bytes] = [[], 0];
    const staged = [
      ...(["parent", "birth", "siblings"] as const).map((key) => ({
        name: `_cs_${key}`,
        type: "BIGINT",
        values: held.map((row) => row[key]),
      })),
      { name: REASON, type: "VARCHAR", values: held.map(({ reason }) => reason) },
      { name: DETAIL, type: "VARCHAR", values: held.map(({ detail }) => detail) },
      ...own.map((column) => ({ ...column, values: held.map(({ values }) => values?.[column.name]) })),
    ];
    const ifChild = (child: string, itself: string): string =>
      `CASE WHEN _cs_birth IS NULL THEN ${itself} ELSE ${child} END`;
    const lineage: Record<string, string> = {
      id: ifChild(childIdSql("parent.id", literal(step), "_cs_birth", "_cs_siblings"), "parent.id"),
      parent_id: ifChild("parent.id", "parent.parent_id"),
    };
    const selected = [...schemaAfter(table, columns).columns, ...(columns.explains ?? [])].map(({ name, type }) => {
      const [fresh, old] = [`child.${identifier(name)}`, `parent.${identifier(name)}`];
      let value = columnNamed({ columns: own }, name) ? fresh : (lineage[name] ?? old);
      // A row that is rejected in place of its children still shows its own text.
      const before = columnNamed(table, name);
      if (value === fresh && columns.children && before?.type === type && !before.by)
        value = ifChild(fresh, `coalesce(${fresh}, ${old})`);
      if (columns.edits?.includes(name)) value = `coalesce(${fresh}, ${old})`;
      return `${value} AS ${identifier(name)}`;
    });
    const shard = this.counts.kept.length;
    const range = `${ROW_KEY} BETWEEN ${held[0]?.parent ?? 0} AND ${held.at(-1)?.parent ?? -1}`;
    await withStagedRows(database, held.length, staged, (children) =>
      writer.writePart(
        database,
        LAYER,
        shard,
        `SELECT ${shard * SHARD_SPAN} + _cs_index AS ${ROW_KEY}, ${REASON} IS NULL AS ${KEPT}, ${REASON}, ${DETAIL}, ${selected.join(", ")}
         FROM ${children} child JOIN (FROM ${project.view(table, { shard: this.shard, keyed: true })} WHERE ${range}) parent
           ON parent.${ROW_KEY} = child._cs_parent ORDER BY _cs_index`,
      ),
    );
    const rejected = sum(held.map(({ reason }) => (reason ? 1 : 0)));
    this.counts.kept.push(held.length - rejected);
    this.counts.rejected.push(rejected);
  }

  async finish(): Promise<Required<Outcome>> {
    const { database, writer, table } = this.context;
    if (this.counts.kept.length === 0) await this.flush();
    const stored = await writer.wholeTable(database, LAYER, this.counts.kept.length, schemaAfter(table, this.columns));
    return layOver(stored, stored.layers[0]!, { explains: this.columns.explains }, this.counts);
  }
}
