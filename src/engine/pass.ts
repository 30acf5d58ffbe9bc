/** Runs a chain of neighbouring steps: their row work in one pass over the shards, then a commit for each. */

import { rmSync } from "node:fs";
import { columnNamed, hasLineage } from "../store/record.ts";
import { rowCount, type Table } from "../store/table.ts";
import { type Counts, mergeCounts, sum } from "../util/collections.ts";
import { SettingError } from "../util/errors.ts";
import { Attempt } from "./attempt.ts";
import { indexesOf, StageFolder, type TaskReport } from "./cluster/task-files.ts";
import { computeShare, runJournaled } from "./journaled.ts";
import { ancestorsOf, type PipelineStep } from "./pipeline.ts";
import { rowOutcome, runRowWork } from "./row-work.ts";
import { type Session, secondsSince } from "./session.ts";
import type { PassStep, ShardResult } from "./shard.ts";
import type { JournaledContext, TableOutcome } from "./step.ts";
import { inStep } from "./step-failure.ts";

async function countReasons({ database, plan }: Session, rejects?: Table): Promise<Counts> {
  if (!rejects || rowCount(rejects) === 0) return {};
  const view = plan.project.view(rejects, { columns: [columnNamed(rejects, "reason")!.name] });
  const rows = await database.rows<{ reason: string; rows: number }>(
    `SELECT reason, count(*) AS rows FROM ${view} GROUP BY reason ORDER BY reason`,
  );
  return Object.fromEntries(rows.map(({ reason, rows }) => [reason, rows]));
}

function wholeContext(session: Session, attempt: Attempt, table = attempt.input): JournaledContext<unknown> {
  const { plan, database, emit, threads, retryFailed, wait, part, signal } = session;
  const role = part?.phases.shards === undefined ? undefined : part.phase === "commit" ? "gather" : "share";
  const { step } = attempt;
  const { maxCost, steps } = plan.pipeline;
  const costOf = ({ name }: PipelineStep): number =>
    (plan.runs.get(name) ?? plan.project.latestRun(name))?.report.cost ?? 0;
  return {
    ...attempt.mainContext(database),
    runId: attempt.id,
    table,
    fitted: attempt.fitted as undefined,
    writer: attempt.writer,
    threads,
    retryFailed: retryFailed && role !== "gather",
    wait,
    signal,
    role,
    allowance: maxCost === undefined ? undefined : maxCost - sum(steps.filter((other) => other !== step).map(costOf)),
    inputs: step.inputs.map((name) => plan.runs.get(name)!),
    stepNames: steps.map(({ name }) => name),
    ancestors: ancestorsOf(plan.pipeline, step).map(({ name }) => plan.runs.get(name)!),
    async onWorkers<Result>(items: unknown[]): Promise<Result[]> {
      const done: Result[] = [];
      await session.pool.run<Result>(database, { uses: step.definition.uses, items }, (index, result) => {
        done[index] = result;
      });
      return done;
    },
    progress(rows, share): void {
      emit({ type: "progress", steps: [step.name], rows, share });
      signal?.throwIfAborted();
    },
    say: (message) => emit({ type: "message", step: step.name, message }),
  };
}

async function finishStep(
  session: Session,
  attempt: Attempt,
  work?: PassStep,
  results: ShardResult[] = [],
): Promise<void> {
  const { database, emit, part } = session;
  const { name, definition } = attempt.step;
  const began = performance.now();
  let outcome: TableOutcome = work ? await rowOutcome(database, attempt, work, results) : { table: attempt.input };
  let reasons = mergeCounts(results.map(({ rejected }) => rejected));
  if (definition.shape === "table") {
    if (work) emit({ type: "start", steps: [name] });
    outcome = await definition.run(wholeContext(session, attempt, outcome.table));
    reasons = await countReasons(session, outcome.rejects);
  } else if (definition.shape === "journaled") {
    const ended = await runJournaled(definition, wholeContext(session, attempt), session.estimates);
    if (part) {
      const folder = new StageFolder(attempt.step.workDir, name);
      for (const index of indexesOf(part, "shards")) attempt.absorb(folder.reportOf("shards", index) ?? {});
    }
    if (!ended) return void session.waiting.add(name);
    [outcome, reasons] = [ended, ended.rejected];
    if (ended.isWaiting) session.waiting.add(name);
  }
  attempt.seconds += secondsSince(began);
  emit({ type: "done", run: await session.exclusively(() => attempt.commit(outcome, reasons)) });
}

/** A part that is not the commit gives what it has to add to the report. */
export async function runChain(session: Session, chain: PipelineStep[]): Promise<Partial<TaskReport> | undefined> {
  const { plan, emit, part } = session;
  const attempts: Attempt[] = [];
  for (const step of chain) attempts.push(new Attempt(plan, step, await plan.runId(step, attempts.at(-1)?.id)));
  const { step: first, input } = attempts[0]!;
  await inStep(first.name, () => {
    if (first.definition.isSource || first.definition.takesPlainTables || hasLineage(input)) return;
    throw new SettingError(
      ["from"],
      `"${first.inputs[0]}" is a plain table, with no lineage columns. It can be shown, queried and exported, but ` +
        `"${first.definition.uses}" needs rows that it can trace. Keep the lineage columns in the query (SELECT *, ...).`,
    );
  });
  emit({ type: "start", steps: chain.map(({ name }) => name) });
  const rowWork = first.definition.rows ? await runRowWork(session, attempts) : undefined;
  if (part && part.phase !== "commit") {
    const { definition } = first;
    if (definition.shape !== "journaled") return {};
    const [attempt, began] = [attempts[0]!, performance.now()];
    const context = wholeContext(session, attempt);
    await inStep(first.name, () =>
      part.phase === "prepare" ? definition.prepare!(context) : computeShare(definition, context, part),
    );
    return { ...attempt.gathered, seconds: secondsSince(began) };
  }

  for (const [index, attempt] of attempts.entries()) {
    await attempt.settle();
    // An edit above that changed no row leaves this step's earlier run current.
    const current = attempt.step.definition.shape === "journaled" ? undefined : await plan.resolve(attempt.step);
    if (current) {
      rmSync(attempt.writer.path(""), { recursive: true });
      await session.exclusively(() => plan.project.adopt(current));
      emit({ type: "current", run: current });
    } else {
      await inStep(attempt.step.name, () =>
        finishStep(session, attempt, rowWork?.pass.steps[index], rowWork?.results[index]),
      );
    }
  }
  return undefined;
}
