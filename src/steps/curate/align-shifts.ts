/** Looks into runs of unrelated pairs for shifted rows, and finds each one's true partner. */
import type { TableContext } from "../../engine/step.ts";
import type { Row } from "../../sql/database.ts";
import { fetchInOrder } from "../../store/keyed-rows.ts";
import { PAIR_COLUMNS, ROW_KEY, SHARD_SPAN } from "../../store/record.ts";
import { sidesReader } from "../../store/sides.ts";
import { chanceAligned } from "../../text/alignment/noise.ts";
import type { PairModel } from "../../text/alignment/pair-model.ts";
import { findOffsets } from "../../text/alignment/shifts.ts";
import { termsOf } from "../../text/alignment/terms.ts";

export interface ShiftedRun {
  dataset: string;
  first_position: number;
  last_position: number;
  /** The translation of the source at position p is the target at position p + offset. */
  offset: number;
  rows: number;
}

export interface ShiftedRow {
  key: number;
  offset: number;
  /** The row that holds its translation, if that reached this step, and the chance that the two are aligned. */
  partner?: { id: string; text: string; chance: number };
}

/** A partner at the right offset of a confirmed run is nearly always right. */
const IN_REPAIRED_RUN = { unrelated: 0.02, partial: 0.005 };
const MIN_RUN_ROWS = 3;

/** Reads stretches of a table in key order, holding one shard at a time. */
export class StretchReader {
  private shard = -1;
  private rows: Row[] = [];

  constructor(private readonly context: TableContext<unknown, unknown>) {}

  async between(firstKey: number, lastKey: number): Promise<Row[]> {
    const { database, project, table } = this.context;
    const names = ["id", "position", ...PAIR_COLUMNS];
    const columns = table.columns.filter(({ name }) => names.includes(name));
    let found: Row[] = [];
    for (let shard = Math.floor(firstKey / SHARD_SPAN); shard <= Math.floor(lastKey / SHARD_SPAN); shard++) {
      if (shard !== this.shard)
        this.rows = await fetchInOrder(database, project.view(table, { shard, keyed: true, columns: names }), columns);
      this.shard = shard;
      found = found.concat(
        this.rows.filter((row) => (row[ROW_KEY] as number) >= firstKey && (row[ROW_KEY] as number) <= lastKey),
      );
    }
    return found;
  }
}

/** The rows of one stretch of a dataset that are shifted. Adds their runs to `runs`. */
export function shiftedRowsIn(
  context: TableContext<unknown, unknown>,
  model: PairModel,
  dataset: string,
  rows: Row[],
  runs: ShiftedRun[],
): ShiftedRow[] {
  const sidesOf = sidesReader(context.table);
  const pairs = rows.map((row) => ({ row, position: row.position as number, sides: sidesOf(row).map(termsOf) }));
  const byPosition = new Map(pairs.map((pair) => [pair.position, pair]));
  const offsets = findOffsets(model, pairs);
  const shifted: ShiftedRow[] = [];
  for (let start = 0, end = 0; start < pairs.length; start = end) {
    while (end < pairs.length && offsets[end] === offsets[start]) end++;
    if (!offsets[start] || end - start < MIN_RUN_ROWS) continue;
    const members = pairs.slice(start, end);
    // Offsets were found between the sides in language order. A row keeps its source, which may be either.
    const isInOrder = members[0]!.row.source_lang === context.table.languages[0];
    const offset = isInOrder ? offsets[start]! : -offsets[start]!;
    const [first, last] = [members[0]!.position, members.at(-1)!.position];
    const previous = runs.at(-1);
    if (
      previous?.dataset === dataset &&
      previous.offset === offset &&
      first - previous.last_position <= Math.abs(offset) + 1
    ) {
      Object.assign(previous, { last_position: last, rows: previous.rows + members.length });
    } else {
      runs.push({ dataset, first_position: first, last_position: last, offset, rows: members.length });
    }
    for (const { row, position, sides } of members) {
      const other = byPosition.get(position + offset);
      const score =
        other?.row.source_lang === row.source_lang &&
        other &&
        (isInOrder ? model.score(sides[0]!, other.sides[1]!) : model.score(other.sides[0]!, sides[1]!));
      const partner = score &&
        other && {
          id: other.row.id as string,
          text: other.row.target_text as string,
          chance: chanceAligned(score.unrelated, score.partial, IN_REPAIRED_RUN),
        };
      shifted.push({ key: row[ROW_KEY] as number, offset, partner: partner || undefined });
    }
  }
  return shifted;
}
