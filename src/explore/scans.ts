/**
 * A search or a sort over a large table, a few shards at a time. Each call works for a moment, and then says how far it
 * has got, so an answer is never long in coming. The keys and values found so far are kept for the next call.
 */
import { identifier } from "../sql/quote.ts";
import { ROW_KEY } from "../store/record.ts";
import { rowCount, type Table, tableDigest } from "../store/table.ts";
import { mapConcurrently } from "../util/collections.ts";
import type { Shelf } from "./shelf.ts";

const WORK_MS = 150;
const KEPT_SCANS = 6;
const LANES = 4;

export interface ScanQuery {
  table: Table;
  /** The columns that the SQL below reads. */
  reads: string[];
  condition?: string;
  value?: string;
}

export interface Scanned {
  /** A table of `key` and `value`. */
  relation: string;
  /** Of the rows, from 0 to 1. Below 1, ask again. */
  share: number;
}

export class Scans {
  private readonly kept = new Map<string, { relation: string; left: number[]; rows: number }>();
  private made = 0;

  constructor(private readonly shelf: Shelf) {}

  async advance({ table, reads, condition = "true", value = "0" }: ScanQuery): Promise<Scanned> {
    const { database, project } = this.shelf;
    const deadline = performance.now() + WORK_MS;
    const found = (shard: number): string =>
      `SELECT ${ROW_KEY} AS key, ${value} AS value
       FROM ${project.view(table, { shard, keyed: true, columns: [...new Set(reads)] })} WHERE ${condition}`;
    const name = JSON.stringify([tableDigest(table), condition, value]);
    let scan = this.kept.get(name);
    if (!scan) {
      const left = [...table.shardRows.keys()].filter((shard) => table.shardRows[shard]! > 0);
      scan = { relation: identifier(`scan ${this.made++}`), left, rows: 0 };
      await database.run(`CREATE TABLE ${scan.relation} AS ${found(0)} LIMIT 0`);
    }
    this.kept.delete(name);
    const { relation, left } = scan;
    await mapConcurrently(Array.from({ length: Math.min(LANES, this.shelf.threads) }), LANES, () =>
      database.withConnection(async (own) => {
        do {
          const shard = left.shift();
          if (shard === undefined) return;
          await own.run(`INSERT INTO ${relation} ${found(shard)}`);
          scan.rows += table.shardRows[shard]!;
        } while (performance.now() < deadline);
      }),
    ).catch(async (error: unknown) => {
      // It lacks a shard now, so it must not be used again.
      await database.run(`DROP TABLE ${relation}`);
      throw error;
    });
    this.kept.set(name, scan);
    for (const [oldest, { relation }] of [...this.kept].slice(0, -KEPT_SCANS)) {
      this.kept.delete(oldest);
      await database.run(`DROP TABLE ${relation}`);
    }
    return { relation, share: left.length === 0 ? 1 : scan.rows / rowCount(table) };
  }
}
