/** Runs a chain of neighbouring steps: their row work in one pass over the shards, then a commit for each. */

import { rmSync } from "node:fs";
import type { Database } from "../sql/database.ts";
import { columnNamed, hasLineage } from "../store/record.ts";
import { layOver, type Outcome, rowCount, type Table, valueColumns } from "../store/table.ts";
import { type Counts, mergeCounts, sum } from "../util/collections.ts";
import { SettingError } from "../util/errors.ts";
import type { Lock } from "../util/lock.ts";
import { Attempt } from "./attempt.ts";
import { claimRowColumns, schemaAfter } from "./columns.ts";
import type { RunEvent } from "./events.ts";
import { fitStep, Sampler } from "./fit.ts";
import { runJournaled } from "./journaled.ts";
import { ancestorsOf, type PipelineStep } from "./pipeline.ts";
import type { Plan } from "./plan.ts";
import { CHILDREN_LAYER, committedResults, type Pass, type PassStep, ROWS_LAYER, type ShardResult } from "./shard.ts";
import type { Estimate, JournaledContext, TableOutcome } from "./step.ts";
import { inStep } from "./step-failure.ts";
import type { ThreadPool } from "./threads.ts";

export interface Session {
  plan: Plan;
  database: Database;
  pool: ThreadPool;
  lock: Lock;
  threads: number;
  retryFailed: boolean;
  wait: boolean;
  /** Steps whose results are still on their way, and the steps held back for them. */
  waiting: Set<string>;
  /** In a rehearsal, where the estimates go. */
  estimates?: Map<string, Estimate>;
  emit(event: RunEvent): void;
}

function secondsSince(start: number): number {
  return (performance.now() - start) / 1000;
}

function describeRowWork(attempt: Attempt, database: Database): PassStep {
  const { definition } = attempt.step;
  const context = attempt.mainContext(database);
  return {
    uses: definition.uses,
    context: attempt.context,
    columns: claimRowColumns(definition.uses, context, definition.rows!.columns(context)),
    passesOn: [],
    dir: attempt.writer.dir,
  };
}

/** Fits each step in turn, then sends every shard that is not yet committed through them all. */
async function runRowWork(session: Session, attempts: Attempt[]): Promise<{ pass: Pass; results: ShardResult[][] }> {
  const { plan, database, emit } = session;
  const pass: Pass = { workDir: plan.project.workDir, steps: [] };
  const { input } = attempts[0]!;
  for (const [index, attempt] of attempts.entries()) {
    const previous = pass.steps[index - 1];
    if (previous) {
      const unwritten = { dir: previous.dir, name: ROWS_LAYER, digest: "" };
      attempt.input = layOver(previous.context.input, unwritten, previous.columns, { kept: [], rejected: [] }).table;
    }
    pass.steps.push(await inStep(attempt.step.name, () => describeRowWork(attempt, database)));
  }
  for (const [index, step] of pass.steps.entries()) {
    const later = pass.steps.slice(index + 1).flatMap(({ columns }) => columns.reads);
    step.passesOn = valueColumns(step.context.input, step.columns)
      .map(({ name }) => name)
      .filter((name) => later.includes(name));
  }
  const { registry } = plan.pipeline;
  const sampler = new Sampler(registry, pass.steps);
  for (const [index, attempt] of attempts.entries()) {
    const began = performance.now();
    const context = attempt.mainContext(database);
    attempt.fitted = await fitStep(registry, pass.steps[index]!, context, (size) =>
      sampler.sample(index, size, context),
    );
    attempt.seconds += secondsSince(began);
  }

  const began = performance.now();
  const steps = attempts.map(({ step }) => step.name);
  const byShard = input.storedRows.map((_, shard) => committedResults(pass, shard));
  const missing = [...byShard.keys()].filter((shard) => !byShard[shard]);
  const shards = byShard.length;
  if (missing.length < shards) emit({ type: "resumed", steps, shardsDone: shards - missing.length, shards });
  const total = sum(missing.map((shard) => input.shardRows[shard]!));
  let rows = 0;
  await session.pool.run<ShardResult[]>(database, { pass, items: missing }, (index, results) => {
    const shard = missing[index]!;
    byShard[shard] = results;
    rows += input.shardRows[shard]!;
    emit({ type: "progress", steps, rows, share: total > 0 ? rows / total : 1 });
  });

  const results = attempts.map((_, index) => byShard.map((shard) => shard![index]!));
  // The pass's time is shared out by the time spent in each step's own function.
  const busy = results.map((shardResults) => sum(shardResults.map(({ seconds }) => seconds)) + 1e-6);
  attempts.forEach((attempt, index) => {
    attempt.seconds += (secondsSince(began) * busy[index]!) / sum(busy);
    attempt.counts = mergeCounts([attempt.counts, ...results[index]!.map(({ counts }) => counts)]);
    for (const { parts } of results[index]!) {
      for (const [name, part] of Object.entries(parts)) attempt.writer.parts.set(name, part);
    }
  });
  return { pass, results };
}

async function rowOutcome(
  database: Database,
  attempt: Attempt,
  work: PassStep,
  results: ShardResult[],
): Promise<Outcome> {
  const { writer, input } = attempt;
  const outcome = layOver(input, writer.layer(ROWS_LAYER, results.length), work.columns, {
    kept: results.map(({ kept }) => kept),
    rejected: results.map(({ rejected }) => sum(Object.values(rejected))),
  });
  if (!work.columns.children) return outcome;
  const schema = schemaAfter(input, work.columns);
  return { ...outcome, table: await writer.wholeTable(database, CHILDREN_LAYER, results.length, schema) };
}

async function countReasons({ database, plan }: Session, rejects?: Table): Promise<Counts> {
  if (!rejects || rowCount(rejects) === 0) return {};
  const view = plan.project.view(rejects, { columns: [columnNamed(rejects, "reason")!.name] });
  const rows = await database.rows<{ reason: string; rows: number }>(
    `SELECT reason, count(*) AS rows FROM ${view} GROUP BY reason ORDER BY reason`,
  );
  return Object.fromEntries(rows.map(({ reason, rows }) => [reason, rows]));
}

function wholeContext(session: Session, attempt: Attempt, table = attempt.input): JournaledContext<unknown> {
  const { plan, database, emit, threads, retryFailed, wait } = session;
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
    retryFailed,
    wait,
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
    progress: (rows, share) => emit({ type: "progress", steps: [step.name], rows, share }),
    say: (message) => emit({ type: "message", step: step.name, message }),
  };
}

async function finishStep(
  session: Session,
  attempt: Attempt,
  work?: PassStep,
  results: ShardResult[] = [],
): Promise<void> {
  const { database, emit } = session;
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
    if (!ended) return void session.waiting.add(name);
    [outcome, reasons] = [ended, ended.rejected];
    if (ended.isWaiting) session.waiting.add(name);
  }
  attempt.seconds += secondsSince(began);
  session.lock.assertHeld();
  emit({ type: "done", run: attempt.commit(outcome, reasons) });
}

export async function runChain(session: Session, chain: PipelineStep[]): Promise<void> {
  const { plan, emit } = session;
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

  for (const [index, attempt] of attempts.entries()) {
    await attempt.settle();
    // An edit above that changed no row leaves this step's earlier run current.
    const current = attempt.step.definition.shape === "journaled" ? undefined : await plan.resolve(attempt.step);
    if (current) {
      rmSync(attempt.writer.path(""), { recursive: true });
      plan.project.adopt(current);
      emit({ type: "current", run: current });
    } else {
      await inStep(attempt.step.name, () =>
        finishStep(session, attempt, rowWork?.pass.steps[index], rowWork?.results[index]),
      );
    }
  }
}
