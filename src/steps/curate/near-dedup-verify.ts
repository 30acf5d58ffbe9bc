/** Checks the candidates that MinHash proposed against their texts, in one pass over the table. */
import { closeSync, openSync, readSync, writevSync } from "node:fs";
import { requireTaggedText } from "../../engine/columns.ts";
import type { TableContext } from "../../engine/step.ts";
import { fetchInOrder } from "../../store/keyed-rows.ts";
import { ROW_KEY, SHARD_SPAN } from "../../store/record.ts";
import type { RowIndex } from "../../store/row-index.ts";
import { sidesReader } from "../../store/sides.ts";
import { jaccard, Shingles } from "../../text/minhash.ts";
import { DisjointSets } from "../../util/disjoint-sets.ts";
import { UserError } from "../../util/errors.ts";

/** The shingles of rows that later rows will be compared with. They go to a file, since they can outgrow memory. */
class ShingleFile {
  private readonly file: number;
  private end = 0;
  /** By row: 0 if no one will ask for it, -1 until it is written, then where its record ends. */
  private readonly ends: Float64Array;
  private buffer = new Int32Array(256);

  constructor(path: string, rows: number) {
    this.file = openSync(path, "w+");
    this.ends = new Float64Array(rows);
  }

  expect(row: number): void {
    this.ends[row] = -1;
  }

  /** A record is each side's shingles, then each side's count of them. */
  offer(row: number, sides: Int32Array[]): void {
    if (this.ends[row] === 0) return;
    const pieces = [...sides, Int32Array.from(sides, ({ length }) => length)];
    const size = pieces.reduce((bytes, { byteLength }) => bytes + byteLength, 0);
    if (writevSync(this.file, pieces, this.end) < size) throw new UserError("The disk is full.");
    this.end += size;
    this.ends[row] = this.end;
  }

  /** Valid until the next read. */
  read(row: number, sides: number): Int32Array[] {
    const end = this.ends[row]!;
    for (let words = Math.min(256, end / 4); ;) {
      if (this.buffer.length < words) this.buffer = new Int32Array(words);
      readSync(this.file, this.buffer, 0, 4 * words, end - 4 * words);
      const counts = [...this.buffer.subarray(words - sides, words)];
      let start = counts.reduce((at, count) => at - count, words - sides);
      if (start < 0) words -= start;
      else {
        return counts.map((count) => {
          start += count;
          return this.buffer.subarray(start - count, start);
        });
      }
    }
  }

  close(): void {
    closeSync(this.file);
  }
}

interface Matching {
  threshold: number;
  ngram: number;
  drop: boolean;
}

/** Decides, match by match in row order, which rows go and which belong together. */
class Clusters {
  readonly survivors: Uint32Array;
  readonly groups: DisjointSets;
  /** Jaccard distance obeys the triangle inequality, so the sum along a chain of matches bounds the distance to its start. */
  private readonly distances: Float32Array;
  private readonly maxDistance: number;

  constructor(
    rows: number,
    private readonly matching: Matching,
  ) {
    this.survivors = new Uint32Array(rows).map((_, row) => row);
    this.groups = new DisjointSets(rows);
    this.distances = new Float32Array(rows);
    const step = 1 - matching.threshold;
    this.maxDistance = Math.max(step, Math.min(0.45, 2 * step)) + 1e-6;
  }

  /** `joinable` has a bit for each side that is not boilerplate. */
  consider(later: number, earlier: number, similarities: number[], joinable: number): void {
    const { threshold, drop } = this.matching;
    const similarity = Math.min(...similarities);
    const distance = this.distances[earlier]! + 1 - similarity;
    const isMatch = similarity >= threshold;
    const isCopy = drop && isMatch && this.survivors[later] === later && distance <= this.maxDistance;
    if (isCopy) {
      this.survivors[later] = this.survivors[earlier]!;
      this.distances[later] = distance;
    }
    const sharesSide =
      similarities.length === 2 && similarities.some((each, side) => each >= threshold && joinable & (1 << side));
    if (isCopy || sharesSide || (isMatch && !drop)) this.groups.join(later, earlier);
  }
}

/** Reads and drops `_cs_candidates`. Gives each row's survivor and group, by `index`. */
export async function verifyCandidates(
  context: TableContext<unknown>,
  index: RowIndex,
  matching: Matching,
): Promise<Pick<Clusters, "survivors" | "groups">> {
  const { database, project, table, writer } = context;
  const clusters = new Clusters(index.size, matching);
  const names = requireTaggedText(table);
  const columns = names.map((name) => ({ name, type: "VARCHAR" }));
  const sidesOf = sidesReader(table);
  const shinglers = [new Shingles(matching.ngram), new Shingles(matching.ngram)];
  const stored = new ShingleFile(writer.path("shingles.bin"), index.size);
  await database.run(
    "CREATE OR REPLACE TABLE _cs_earlier AS SELECT DISTINCT earlier FROM _cs_candidates ORDER BY earlier",
  );
  try {
    for (const shard of table.storedRows.keys()) {
      const within = (column: string): string =>
        `${column} >= ${shard * SHARD_SPAN} AND ${column} < ${(shard + 1) * SHARD_SPAN}`;
      const [wanted, candidates] = [
        `FROM _cs_earlier WHERE ${within("earlier")}`,
        `FROM _cs_candidates WHERE ${within("later")}`,
      ];
      for await (const batch of database.batches<[number]>(wanted))
        for (const [key] of batch) stored.expect(index.indexOf(key));
      const partners = new Map<number, [later: number, earlier: number, joinable: number][]>();
      for await (const batch of database.batches<[number, number, number]>(candidates)) {
        for (const candidate of batch) partners.getOrInsert(candidate[0], []).push(candidate);
        context.count("candidates_checked", batch.length);
      }
      const involved = `(FROM ${project.view(table, { shard, keyed: true, columns: names })}
        WHERE ${ROW_KEY} IN (${wanted} UNION ALL SELECT later ${candidates}))`;
      const rows = await fetchInOrder(database, involved, columns);
      for (const row of rows) {
        const key = row[ROW_KEY] as number;
        const sides = sidesOf(row).map((text, side) => shinglers[side]!.of(text).all);
        stored.offer(index.indexOf(key), sides);
        for (const [, earlier, joinable] of partners.get(key) ?? []) {
          const similarities = stored
            .read(index.indexOf(earlier), sides.length)
            .map((other, side) => jaccard(sides[side]!, other));
          clusters.consider(index.indexOf(key), index.indexOf(earlier), similarities, joinable);
        }
      }
      context.progress(0, 0.5 + (shard + 1) / table.storedRows.length / 2);
    }
  } finally {
    stored.close();
  }
  await database.run("DROP TABLE _cs_earlier; DROP TABLE _cs_candidates");
  return clusters;
}
