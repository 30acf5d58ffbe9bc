/** Text for a terminal. */
import { stringify } from "lossless-json";
import type { Counts } from "../util/collections.ts";
import { formatCount } from "../util/units.ts";
import { printable } from "./printable.ts";

/** A value on one line. */
export function cell(value: unknown, width = Infinity): string {
  const text = typeof value === "string" ? value : (stringify(value) ?? "");
  const cut = text.length > width ? `${text.slice(0, width - 1).toWellFormed()}…` : text;
  return printable(cut).replaceAll("\n", "\\n");
}

/** Lines up columns. Those that hold only numbers are set to the right. */
export function aligned(rows: string[][]): string {
  const columns = rows[0]?.map((_, index) => rows.map((row) => row[index] ?? "")) ?? [];
  const widths = columns.map((cells) => cells.reduce((widest, text) => Math.max(widest, text.length), 0));
  const isNumeric = columns.map(
    (cells) => cells.slice(1).some(Boolean) && cells.slice(1).every((text) => /^(-?[\d,.]+( s)?)?$/.test(text)),
  );
  const pad = (text: string, index: number): string =>
    isNumeric[index] ? text.padStart(widths[index]!) : text.padEnd(widths[index]!);
  return rows.map((row) => row.map(pad).join("  ").trimEnd()).join("\n");
}

/** "duplicate 12, empty 3", the most common first. */
export function listCounts(counts: Counts): string {
  const entries = Object.entries(counts).sort((a, b) => b[1] - a[1]);
  return entries.map(([name, count]) => `${cell(name)} ${formatCount(count)}`).join(", ");
}
