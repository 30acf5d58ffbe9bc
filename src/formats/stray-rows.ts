/** Rows that people put in a table beside its data. Each test is narrow, since a row that could be data must be kept. */
import type { CellRow } from "./delimited.ts";
import type { Fault } from "./entry.ts";

export const MAX_TITLE_ROWS = 10;

export const TITLE_ROW: Fault = { reason: "title_row", detail: "The row is a title above the table.", isBenign: true };
export const TOTAL_ROW: Fault = { reason: "total_row", detail: "The row adds up those above it.", isBenign: true };
export const NO_TEXT: Fault = { reason: "no_text", detail: "The row's text cells are empty.", isBenign: true };

export function isBlank(cell = ""): boolean {
  return cell.trim() === "";
}

/**
 * The line on which the title of a table with no header ends, or 0. A title fills only its first cell, and a blank row
 * parts it from the table. `rows` are the first that are not blank.
 */
export function lastTitleLine(rows: CellRow[]): number {
  const start = rows.findIndex(({ cells }) => !cells.slice(1).every(isBlank));
  if (start > MAX_TITLE_ROWS) return 0;
  const titles = rows.slice(0, Math.max(0, start));
  return titles.findLast(({ line }, index) => rows[index + 1]!.line > line + 1)?.line ?? 0;
}

const TOTAL_LABEL = /^\s*(?:(?:grand )?totals?|sum|summe|gesamt|totale|totaal|итого|合计|合計):?\s*$/i;

/** Tells a total from a row that only says "Total": it holds the sum of a column. */
export class ColumnSums {
  /** NaN once a column has held anything but a number. */
  private readonly sums: number[] = [];
  private rows = 0;

  /** Give it every row, in order. */
  isTotal(cells: string[]): boolean {
    const { sums } = this;
    const numberAt = (column: number): number => Number(cells[column]!.replace(",", "."));
    if (this.rows > 1 && TOTAL_LABEL.test(cells[0]!)) {
      const filled = [...cells.keys()].filter((column) => column > 0 && !isBlank(cells[column]));
      const isSum = (column: number): boolean => Math.abs(numberAt(column) / sums[column]! - 1) < 1e-6;
      if (filled.every((column) => !Number.isNaN(numberAt(column))) && filled.some(isSum)) return true;
    }
    for (let column = 1; column < cells.length; column++) {
      // The first row may hold units.
      if (this.rows === 0) sums[column] = numberAt(column) || 0;
      else if (!Number.isNaN(sums[column])) sums[column] = (sums[column] ?? 0) + numberAt(column);
    }
    this.rows++;
    return false;
  }
}
