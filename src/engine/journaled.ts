/** Runs a journaled step: survey the rows, compute what the journal lacks, then give every row its verdict. */
import { Journal } from "../store/journal.ts";
import { layOver, type Outcome, PENDING } from "../store/table.ts";
import { type Counts, mergeCounts, sum } from "../util/collections.ts";
import { UserError } from "../util/errors.ts";
import { plural } from "../util/units.ts";
import { RowBacklog, type Share } from "./backlog.ts";
import { type Part, StageFolder } from "./cluster/task-files.ts";
import { claimRowColumns } from "./columns.ts";
import { ROWS_LAYER, ShardVerdicts } from "./shard.ts";
import type { CostlyWork, Estimate, JournaledContext, JournaledStep, RowColumns, TableOutcome } from "./step.ts";
import { WholeRowWriter } from "./whole-rows.ts";

type Definition = JournaledStep<unknown, unknown, unknown>;
type Context = JournaledContext<unknown>;
type Backlog = RowBacklog<unknown, unknown>;

export interface JournaledOutcome extends TableOutcome {
  rejected: Counts;
  pending: number;
  cost: number;
  /** Work is under way elsewhere, so the steps after this one should wait for it. */
  isWaiting: boolean;
}

async function withBacklog<T>(
  definition: Definition,
  context: Context,
  use: (backlog: Backlog, work: CostlyWork<unknown, unknown>, columns: RowColumns) => Promise<T>,
  share?: Share,
): Promise<T> {
  const columns = claimRowColumns(definition.uses, context, definition.columns(context));
  const work = await definition.start(context);
  let journal: Journal<unknown> | undefined;
  try {
    journal = await Journal.open(context.workDir, work.journal);
    const backlog = new RowBacklog(context, columns.reads, work, journal, share);
    await backlog.survey(context.retryFailed);
    if (definition.isPaid && backlog.size > 0) journal.holdRoom();
    return await use(backlog, work, columns);
  } finally {
    await Promise.all([journal?.close(), work.close?.()]);
  }
}

async function writeVerdicts(
  context: Context,
  columns: RowColumns,
  backlog: Backlog,
  why: string,
): Promise<Outcome & { rejected: Counts }> {
  const { table, writer, database } = context;
  const whole = columns.children || columns.isBulky ? new WholeRowWriter(context, columns) : undefined;
  const layered: ShardVerdicts["result"][] = [];
  for (const shard of table.shardRows.keys()) {
    const { rows, taken } = await backlog.rowsOf(shard);
    const verdictOf = async (row: (typeof rows)[number], index: number): ReturnType<Backlog["verdict"]> =>
      index < taken ? backlog.verdict(row, why) : { reason: PENDING, detail: "It is past the limit of a trial run." };
    if (whole) await whole.write(shard, rows, verdictOf);
    else {
      const verdicts = new ShardVerdicts({ context: { ...context, input: table }, columns }, shard);
      for (const [index, row] of rows.entries()) verdicts.record(row, await verdictOf(row, index));
      await verdicts.write(database, writer);
      layered.push(verdicts.result);
    }
  }
  if (whole) return { ...(await whole.finish()), rejected: whole.rejected };
  const counts = {
    kept: layered.map(({ kept }) => kept),
    rejected: layered.map(({ rejected }) => sum(Object.values(rejected))),
  };
  return {
    ...layOver(table, writer.layer(ROWS_LAYER, layered.length), columns, counts),
    rejected: mergeCounts(layered.map(({ rejected }) => rejected)),
  };
}

/** Computes one process's share into the journal. */
export function computeShare(definition: Definition, context: Context, { index, phases }: Part): Promise<void> {
  const count = phases.shards!;
  // By request, no two tasks pay for the same one. By shard, each reads only its own rows.
  const by = definition.isPaid || context.table.shardRows.length < 4 * count ? "request" : "shard";
  const compute = async (backlog: Backlog, work: CostlyWork<unknown, unknown>): Promise<void> => {
    context.count("results_reused", backlog.requests - backlog.size);
    if (backlog.size > 0) await work.compute(backlog);
    context.count("results_computed", backlog.computed);
  };
  return withBacklog(definition, context, compute, { index, count, by });
}

/** With `estimates` it computes nothing, and gives no outcome if any result is missing. */
export function runJournaled(
  definition: Definition,
  context: Context,
  estimates?: Map<string, Estimate>,
): Promise<JournaledOutcome | undefined> {
  return withBacklog(definition, context, async (backlog, work, columns) => {
    const reused = backlog.requests - backlog.size;
    if (estimates && work.estimate) estimates.set(context.name, await work.estimate(backlog));
    if (estimates && backlog.size > 0) return undefined;
    const isGathering = context.role === "gather";
    if (isGathering && backlog.size > 0) {
      new StageFolder(context.workDir, context.name).forgetShards();
      throw new UserError(
        `${plural(backlog.size, "result")} of its tasks cannot be found, perhaps since a file has changed. Run it again.`,
      );
    }
    const stopped = estimates || isGathering ? undefined : await work.compute(backlog);
    backlog.flush();
    const { rejected: fates, ...outcome } = await writeVerdicts(context, columns, backlog, stopped?.why ?? "");
    const { [PENDING]: pending = 0, ...rejected } = mergeCounts([fates]);
    if (pending > 0 && !stopped && context.limit === undefined) {
      throw new UserError(
        `${plural(pending, "row")} made other requests than at first. A row's requests must not depend on the time or on chance.`,
      );
    }
    if (stopped && backlog.size > 0) context.note(stopped.why);
    context.count("results_computed", backlog.computed);
    if (!isGathering) context.count("results_reused", reused);
    const finished = (await work.finish?.(outcome)) ?? outcome;
    const isWaiting = stopped?.isUnderWay === true && backlog.size > 0;
    // A retry that was stopped leaves no row pending, since each still has its earlier result.
    return { ...finished, rejected, pending, cost: backlog.cost, isWaiting, cutShort: pending > 0 || backlog.size > 0 };
  });
}
