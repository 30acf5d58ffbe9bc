/** What a journaled step still has to compute. Requests are made again from the rows, so only their keys stay in memory. */

import type { Row } from "../sql/database.ts";
import { type Journal, journalKey } from "../store/journal.ts";
import { fetchInOrder } from "../store/keyed-rows.ts";
import { PENDING, type Table } from "../store/table.ts";
import { sum, withRoom } from "../util/collections.ts";
import type { Ticket } from "../util/tasks.ts";
import type { Backlog, CostlyWork, JournaledContext, Task, Verdict } from "./step.ts";

const BATCH_TASKS = 512;

/** Which of several processes this is, and how they divide the work. */
export interface Share {
  index: number;
  count: number;
  by: "shard" | "request";
}

export class RowBacklog<Request, Result> implements Backlog<Request, Result> {
  size = 0;
  /** Distinct requests, answered or not. */
  requests = 0;
  /** By key number: how many results the key must have. 0 for a key that no row asks for. */
  private needed = new Uint16Array(0);
  private readonly missingByShard: number[] = [];
  private tallied = new Uint8Array(0);
  /** Results that this run recorded. */
  computed = 0;
  /** Of the results that the rows have, every try included. */
  cost = 0;

  constructor(
    private readonly context: JournaledContext<unknown>,
    private readonly reads: readonly string[],
    private readonly work: CostlyWork<Request, Result>,
    private readonly journal: Journal<Result>,
    private readonly share?: Share,
  ) {}

  private get table(): Table {
    return this.context.table;
  }

  /** A shard's rows in order, and how many of them a trial run takes. */
  async rowsOf(shard: number): Promise<{ rows: Row[]; taken: number }> {
    const { database, project, limit = Infinity } = this.context;
    const columns = this.table.columns.filter(({ name }) => this.reads.includes(name));
    const view = project.view(this.table, { shard, keyed: true, columns: columns.map(({ name }) => name) });
    const taken = Math.max(0, limit - sum(this.table.shardRows.slice(0, shard)));
    const rows = await fetchInOrder(database, view, columns);
    await this.work.prepare?.(rows);
    return { rows, taken };
  }

  private async *requestsIn(shard: number): AsyncGenerator<Task<Request>[]> {
    const { share } = this;
    if (share?.by === "shard" && shard % share.count !== share.index) return;
    const { rows, taken } = await this.rowsOf(shard);
    rows.length = Math.min(rows.length, taken);
    let batch: Task<Request>[] = [];
    for (const row of rows) {
      const asked = await this.work.requests(row);
      for (const request of Array.isArray(asked) ? asked : []) {
        const key = journalKey(this.work.content(request));
        if (share?.by === "request" && Number.parseInt(key.slice(-8), 16) % share.count !== share.index) continue;
        batch.push({ key, attempt: this.journal.attempts(key), request });
      }
      if (batch.length < BATCH_TASKS) continue;
      yield batch;
      batch = [];
    }
    yield batch;
  }

  /** Goes through every row before anything is computed, so that a row that cannot be asked about stops the run first. */
  async survey(retryFailed: boolean): Promise<void> {
    const { journal, work } = this;
    for (const shard of this.table.shardRows.keys()) {
      const before = this.size;
      for await (const batch of this.requestsIn(shard)) {
        for (const { key, attempt, request } of batch) {
          const number = journal.numberOf(key);
          this.needed = withRoom(this.needed, number + 1);
          if (this.needed[number]! > 0) continue;
          const isMissing = attempt === 0 || (retryFailed && work.isFailure?.(journal.results(key)[0]!, request));
          this.needed[number] = isMissing ? attempt + 1 : attempt;
          this.requests++;
          if (isMissing) this.size++;
          if (attempt > 0 && work.cost) this.cost += sum(journal.results(key).map(work.cost));
        }
      }
      this.missingByShard[shard] = this.size - before;
    }
  }

  wants({ key, attempt }: Ticket): boolean {
    return attempt === this.journal.attempts(key) && attempt < (this.needed[this.journal.numberOf(key)] ?? 0);
  }

  expect(ticket: Ticket): boolean {
    const number = this.journal.numberOf(ticket.key);
    if (
      this.needed[number] === ticket.attempt &&
      ticket.attempt > 0 &&
      ticket.attempt === this.journal.attempts(ticket.key)
    ) {
      this.needed[number]!++;
      this.size++;
    }
    return this.wants(ticket);
  }

  async *tasks(): AsyncGenerator<Task<Request>[]> {
    const given = new Uint8Array(this.needed.length);
    for (const shard of this.table.shardRows.keys()) {
      if (this.missingByShard[shard] === 0 || this.size === 0) continue;
      for await (const batch of this.requestsIn(shard)) {
        const fresh = batch.filter((task) => {
          const number = this.journal.numberOf(task.key);
          if (given[number] || !this.wants(task)) return false;
          given[number] = 1;
          return true;
        });
        if (fresh.length > 0) yield fresh;
      }
    }
  }

  record(ticket: Ticket, result: Result): Promise<void> {
    if (!this.wants(ticket)) return this.journal.record(ticket, result);
    this.size--;
    this.computed++;
    this.cost += this.work.cost?.(result) ?? 0;
    // Progress comes second, since it is where an abort is noticed.
    return this.journal
      .record(ticket, result)
      .then(() => this.context.progress(this.computed, this.computed / (this.computed + this.size)));
  }

  flush(): void {
    this.journal.flush();
  }

  /** A row's verdict from the results that it asks for. `why` explains one that is missing. */
  async verdict(row: Row, why: string): Promise<Verdict | undefined> {
    const { journal, work } = this;
    const asked = await work.requests(row);
    if (!Array.isArray(asked)) return asked;
    const results: Result[] = [];
    for (const request of asked) {
      const key = journalKey(work.content(request));
      const tries = journal.results(key);
      if (tries.length > 0) results.push(tries[0]!);
      const number = journal.numberOf(key);
      this.tallied = withRoom(this.tallied, number + 1);
      if (!this.tallied[number]) for (const result of tries) work.tally?.(result);
      this.tallied[number] = 1;
    }
    return results.length < asked.length ? { reason: PENDING, detail: why } : work.verdict(row, results, asked);
  }
}
