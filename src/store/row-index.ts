/** Numbers a table's stored rows from 0, so that a step can keep a few bytes about each in a typed array. */
import type { Database } from "../sql/database.ts";
import { withStagedRows } from "../sql/transfer.ts";
import { ROW_KEY, SHARD_SPAN } from "./record.ts";
import type { Table } from "./table.ts";

export class RowIndex {
  readonly size: number;
  private readonly offsets = [0];

  constructor(private readonly table: Table) {
    for (const rows of table.storedRows) this.offsets.push(this.offsets.at(-1)! + rows);
    this.size = this.offsets.at(-1)!;
  }

  indexOf(key: number): number {
    return this.offsets[Math.floor(key / SHARD_SPAN)]! + (key % SHARD_SPAN);
  }

  keyOf(index: number): number {
    let [low, high] = [0, this.offsets.length - 1];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (this.offsets[middle]! <= index) low = middle;
      else high = middle;
    }
    return low * SHARD_SPAN + index - this.offsets[low]!;
  }

  /** Creates a table of `ROW_KEY` and `target`: a row for each index that `targetOf` maps to another. */
  async createLinks(database: Database, name: string, targetOf: (index: number) => number): Promise<void> {
    await database.run(`CREATE OR REPLACE TABLE ${name} (${ROW_KEY} BIGINT, target BIGINT)`);
    for (const [shard, rows] of this.table.storedRows.entries()) {
      const keys: number[] = [];
      const targets: number[] = [];
      for (let row = 0; row < rows; row++) {
        const index = this.offsets[shard]! + row;
        const target = targetOf(index);
        if (target === index) continue;
        keys.push(shard * SHARD_SPAN + row);
        targets.push(this.keyOf(target));
      }
      if (keys.length === 0) continue;
      const columns = [
        { name: ROW_KEY, type: "BIGINT", values: keys },
        { name: "target", type: "BIGINT", values: targets },
      ];
      await withStagedRows(database, keys.length, columns, (staged) =>
        database.run(`INSERT INTO ${name} SELECT ${ROW_KEY}, target FROM ${staged}`),
      );
    }
  }
}
