/** Reads a few rows of large tables. It opens only their shards, and each layer once for all the tables that share it. */
import { randomUUID } from "node:crypto";
import type { Database, Row } from "../sql/database.ts";
import type { Project } from "./project.ts";
import { columnNamed, MEMBER_IDS, ROW_KEY, SHARD_SPAN } from "./record.ts";
import { type Layer, layerScan, type Table, visibleColumns } from "./table.ts";

/** The links of every stored row under a table, dropped ones included. Tables over the same rows give the same text. */
export function baseScan(project: Project, table: Table): string {
  const columns = ["id", "parent_id", "root_id", ...(columnNamed(table, MEMBER_IDS)?.by ? [MEMBER_IDS] : [])];
  return project.view({ ...table, verdicts: undefined }, { keyed: true, columns });
}

export interface Pick {
  table: Table;
  /** Values of `ROW_KEY`. */
  keys: readonly number[];
}

/** For each pick, the rows that belong to its table, as JSON has them, in the order of its keys. */
export async function pickRows(database: Database, project: Project, picks: readonly Pick[]): Promise<Row[][]> {
  const copies = new Map<string, string>();
  const picked: Row[][] = [];
  try {
    for (const { table, keys } of picks) {
      if (keys.length === 0) {
        picked.push([]);
        continue;
      }
      const shards = new Set(keys.map((key) => Math.floor(key / SHARD_SPAN)));
      const missing: string[] = [];
      const standIn = (layer: Layer): string => {
        const rows = `FROM ${layerScan(project.workDir, layer, shards)} WHERE ${ROW_KEY} IN (${keys.join()}) ORDER BY ${ROW_KEY}`;
        if (!copies.has(rows)) {
          copies.set(rows, `"${randomUUID()}"`);
          missing.push(`CREATE TEMP TABLE ${copies.get(rows)} AS ${rows};`);
        }
        return copies.get(rows)!;
      };
      const view = project.view(table, { keyed: true, standIn });
      if (missing.length > 0) await database.run(missing.join(""));
      const rows = await database.jsonRows([{ name: ROW_KEY, type: "BIGINT" }, ...visibleColumns(table)], view);
      const byKey = new Map(rows.map(({ [ROW_KEY]: key, ...row }) => [key, row]));
      picked.push(keys.map((key) => byKey.get(key)).filter((row) => row !== undefined));
    }
    return picked;
  } finally {
    if (copies.size > 0)
      await database.run([...copies.values()].map((name) => `DROP TABLE IF EXISTS ${name};`).join(""));
  }
}
