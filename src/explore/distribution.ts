/** How a score or a length is spread, and what a threshold on it would keep. */
import * as z from "zod";
import type { Row } from "../sql/database.ts";
import { identifier, isNumeric } from "../sql/quote.ts";
import type { Table } from "../store/table.ts";
import { UserError } from "../util/errors.ts";
import { keysOf, rowsAt } from "./paging.ts";
import type { Scanned, Scans } from "./scans.ts";
import { columnOf, type Shelf } from "./shelf.ts";

const MOST_BINS = 60;
/** So much at each end goes into the last bin, so that a few outliers do not squeeze the rest. */
const TAIL = 0.001;
/** Values that differ by less than this share of their size go into one bin: its edges would read alike. */
const FINEST = 1e-10;
const SAMPLED = 20_000;
const ROWS_EACH_SIDE = 4;

/** A column of text stands for its length in characters. */
export const histogramRequest = z.object({ step: z.string(), column: z.string() });
export const thresholdRequest = histogramRequest.extend({
  threshold: z.number(),
  keep: z.enum(["min", "max"]).default("min"),
});

export interface Histogram {
  /** Where the first bin starts. The first and the last also hold what lies beyond them. */
  start: number;
  width: number;
  counts: number[];
  median: number;
  share: number;
}

export interface Sides {
  kept: { count: number; rows: Row[] };
  dropped: { count: number; rows: Row[] };
  /** A step that does so. */
  config: string;
  share: number;
}

async function measured(
  shelf: Shelf,
  scans: Scans,
  request: z.infer<typeof histogramRequest>,
): Promise<Scanned & { table: Table; by: string }> {
  const { table } = shelf.runOf(request.step);
  const column = columnOf(table, request.column);
  const own = identifier(column.name);
  if (!isNumeric(column) && column.type !== "VARCHAR")
    throw new UserError(`"${column.name}" holds neither numbers nor text.`);
  const value = `${isNumeric(column) ? own : `length(${own})`}::DOUBLE`;
  const scanned = await scans.advance({ table, reads: [column.name], value, condition: `isfinite(${value})` });
  const by = isNumeric(column) ? column.name : `length(${/^(\w+_)?text$/.test(column.name) ? column.name : own})`;
  return { ...scanned, table, by };
}

/** The least of 1, 2, 5, 10 and so on that is enough. */
function roundWidth(least: number): number {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((times) => times * power >= least)!;
}

export async function histogramOf(
  shelf: Shelf,
  scans: Scans,
  request: z.infer<typeof histogramRequest>,
): Promise<Histogram> {
  const { database } = shelf;
  const { relation, share } = await measured(shelf, scans, request);
  const total = await database.value(`SELECT count(*) FROM ${relation}`);
  if (total === 0) return { start: 0, width: 1, counts: [], median: 0, share };
  const [spread] = await database.rows<{ marks: [number, number, number]; isWhole: boolean }>(
    `SELECT quantile_disc(value, [${TAIL}, 0.5, ${1 - TAIL}]) AS marks, bool_and(value = round(value)) AS isWhole
     FROM (FROM ${relation} WHERE hash(key) % ${Math.ceil(total / SAMPLED)} = 0 UNION ALL (FROM ${relation} LIMIT 1))`,
  );
  const [low, median, high] = spread!.marks;
  const bins = Math.min(MOST_BINS, 10 + 2 * Math.sqrt(total));
  const least = Math.max(Math.abs(low) * FINEST, Number(spread!.isWhole));
  const width = roundWidth(Math.max((high - low) / bins || Math.abs(low) / bins || 1, least));
  const start = Math.floor(low / width) * width;
  const counts = Array.from({ length: Math.floor(Math.max(0, high - start) / width + 1e-9) + 1 }, () => 0);
  const bin = `greatest(0, least(${counts.length - 1}, floor((value - '${start}'::DOUBLE) / '${width}'::DOUBLE + 1e-9)))`;
  const query = `SELECT ${bin}::INTEGER AS bin, count(*) AS rows FROM ${relation} GROUP BY 1`;
  for (const { bin, rows } of await database.rows<{ bin: number; rows: number }>(query)) counts[bin] = rows;
  return { start, width, counts, median, share };
}

export async function sidesOf(shelf: Shelf, scans: Scans, request: z.infer<typeof thresholdRequest>): Promise<Sides> {
  const { step, threshold, keep } = request;
  const { relation, share, table, by } = await measured(shelf, scans, request);
  const passes = `value ${keep === "min" ? ">=" : "<="} '${threshold}'::DOUBLE`;
  const side = async (isKept: boolean): Promise<Sides["kept"]> => {
    const from = `FROM ${relation} WHERE (${passes}) = ${isKept}`;
    const nearest = `ORDER BY value ${isKept === (keep === "min") ? "ASC" : "DESC"}, key LIMIT ${ROWS_EACH_SIDE}`;
    const rows = await rowsAt(shelf, table, await keysOf(shelf, `SELECT key ${from} ${nearest}`));
    return { count: await shelf.database.value(`SELECT count(*) ${from}`), rows };
  };
  const [from, measure] = [step, by].map((text) => JSON.stringify(text));
  const config = `${step}_kept: { uses: select, from: ${from}, by: ${measure}, ${keep}: ${threshold} }`;
  return { kept: await side(true), dropped: await side(false), config, share };
}
