/** The figures of a perturb, train or evaluate step. */
import type { Row } from "../sql/database.ts";
import { identifier } from "../sql/quote.ts";
import { rowCount, visibleColumns } from "../store/table.ts";
import type { Scans } from "./scans.ts";
import { columnOf, type Shelf } from "./shelf.ts";

const CURVE_POINTS = 400;

export interface Operations {
  /** A null operation stands for all rows. That is not the sum of the others, since a row may have several. */
  counts: { operation: string | null; severity: string | null; rows: number }[];
  share: number;
}

export async function operationsOf(shelf: Shelf, scans: Scans, step: string): Promise<Operations> {
  const { table } = shelf.runOf(step);
  const reads = ["operations", "severity"].map((name) => columnOf(table, name).name);
  const { relation, share } = await scans.advance({ table, reads, value: "{o: operations, s: severity}" });
  const counts = await shelf.database.rows<Operations["counts"][number]>(
    `SELECT operation, severity, sum(rows)::BIGINT AS rows
     FROM (SELECT unnest(list_append(list_distinct(value.o), NULL)) AS operation, value.s AS severity, rows
       FROM (SELECT value, count(*) AS rows FROM ${relation} GROUP BY 1))
     GROUP BY ALL ORDER BY ALL`,
  );
  return { counts, share };
}

export interface Curves {
  /** Each series as [update, value]. A long one is averaged over runs of updates. */
  series: Record<string, [number, number][]>;
  best?: number;
}

export async function curvesOf(shelf: Shelf, step: string): Promise<Curves> {
  const { database, project } = shelf;
  const { table } = shelf.runOf(step);
  const [update, isBest] = ["update", "is_best"].map((name) => identifier(columnOf(table, name).name));
  const view = project.view(table);
  const series: Curves["series"] = {};
  for (const { name, type } of table.columns) {
    if (type !== "DOUBLE" || name === "epoch") continue;
    const points = await database.rows<{ x: number; y: number }>(
      `SELECT max(${update}) AS x, avg(${identifier(name)}) AS y FROM ${view} WHERE isfinite(${identifier(name)})
       GROUP BY (${update} - 1) // ${Math.ceil(rowCount(table) / CURVE_POINTS)} ORDER BY 1`,
    );
    if (points.length > 0) series[name] = points.map(({ x, y }) => [x, y]);
  }
  return { series, best: await database.value(`SELECT ${update} FROM ${view} WHERE ${isBest}`) };
}

export function figuresOf(shelf: Shelf, step: string): Promise<Row[]> {
  const { table } = shelf.runOf(step);
  columnOf(table, "length_baseline");
  return shelf.database.jsonRows(visibleColumns(table), shelf.project.view(table));
}
