/** Finds the texts of rows' ancestors, a shard at a time. */
import type { TableContext } from "../../engine/step.ts";
import type { Row } from "../../sql/database.ts";
import { identifier } from "../../sql/quote.ts";
import { fetchRows, withStagedRows } from "../../sql/transfer.ts";
import type { Run } from "../../store/project.ts";
import { columnNamed, hasLineage, ROW_KEY, SHARD_SPAN } from "../../store/record.ts";
import type { Table } from "../../store/table.ts";

interface Span {
  shard: number;
  first: number;
  last: number;
}

export class AncestorTexts {
  private readonly tables: Table[];
  private readonly spans = new Map<Table, Span[]>();

  constructor(
    private readonly context: TableContext<unknown>,
    private readonly column: string,
  ) {
    // The steps that the rows came through, the nearest first, and then those that a query may have joined to them.
    const runs: Run[] = [];
    for (let run = context.inputs[0]; run; run = run.inputs[0] && context.runOf(run.inputs[0].step)) runs.push(run);
    this.tables = [...new Set([...runs, ...context.ancestors.toReversed()])]
      .map(({ table }) => table)
      .filter((table) => hasLineage(table) && columnNamed(table, column));
  }

  /** A row has its ancestors' position, and rows are in that order, so only a few shards can hold them. */
  private async spansOf(table: Table): Promise<Span[]> {
    const { database, project } = this.context;
    if (!this.spans.has(table)) {
      const view = project.view(table, { keyed: true, columns: ["position"] });
      this.spans.set(
        table,
        await database.rows<Span>(
          `SELECT ${ROW_KEY} // ${SHARD_SPAN} AS shard, min(position) AS first, max(position) AS last FROM ${view} GROUP BY 1`,
        ),
      );
    }
    return this.spans.get(table)!;
  }

  /** `rows` are in order, and have `position`. */
  async find(rows: Row[], ids: Set<string>): Promise<Map<string, string>> {
    const { database, project } = this.context;
    const found = new Map<string, string>();
    const [first, last] = [rows[0]?.position as number, rows.at(-1)?.position as number];
    for (const table of this.tables) {
      for (const { shard } of ids.size > found.size
        ? (await this.spansOf(table)).filter((span) => span.first <= last && span.last >= first)
        : []) {
        const values = [...ids].filter((id) => !found.has(id));
        const view = project.view(table, { shard, columns: ["id", this.column] });
        const columns = ["id", "text"].map((name) => ({ name, type: "VARCHAR" }));
        const matches = await withStagedRows(
          database,
          values.length,
          [{ name: "id", type: "VARCHAR", values }],
          (wanted) =>
            fetchRows(
              database,
              `(SELECT id, ${identifier(this.column)} AS text FROM ${view} SEMI JOIN ${wanted} USING (id))`,
              columns,
            ),
        );
        for (const { id, text } of matches) found.set(id as string, text as string);
      }
    }
    return found;
  }
}
