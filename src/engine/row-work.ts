/** The row work of neighbouring steps, in one pass over the shards. */
import type { Database } from "../sql/database.ts";
import { layOver, type Outcome, valueColumns } from "../store/table.ts";
import { mergeCounts, sum } from "../util/collections.ts";
import type { Attempt } from "./attempt.ts";
import { claimRowColumns, schemaAfter } from "./columns.ts";
import { fitStep, Sampler } from "./fit.ts";
import { type Session, secondsSince } from "./session.ts";
import { CHILDREN_LAYER, committedResults, type Pass, type PassStep, ROWS_LAYER, type ShardResult } from "./shard.ts";
import { inStep } from "./step-failure.ts";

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

/** Fits each step in turn, then sends every shard that is not yet committed through them all. A part that is not the last gives nothing. */
export async function runRowWork(
  session: Session,
  attempts: Attempt[],
): Promise<{ pass: Pass; results: ShardResult[][] } | undefined> {
  const { plan, database, emit, part } = session;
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
  // Fitting leaves the other cores free.
  if (!part) session.pool.warm(input.storedRows.length);
  const sampler = new Sampler(registry, pass.steps);
  for (const [index, attempt] of attempts.entries()) {
    const began = performance.now();
    const context = attempt.mainContext(database);
    attempt.fitted = await fitStep(registry, pass.steps[index]!, context, (size) =>
      sampler.sample(index, size, context),
    );
    attempt.seconds += secondsSince(began);
  }

  if (part?.phase === "prepare") return undefined;

  const began = performance.now();
  const isOwn = (shard: number): boolean => part?.phase !== "shards" || shard % part.phases.shards! === part.index;
  const steps = attempts.map(({ step }) => step.name);
  const byShard = input.storedRows.map((_, shard) => (isOwn(shard) ? committedResults(pass, shard) : []));
  const missing = [...byShard.keys()].filter((shard) => !byShard[shard]);
  const shards = byShard.length;
  if (missing.length < shards && !part) emit({ type: "resumed", steps, shardsDone: shards - missing.length, shards });
  const total = sum(missing.map((shard) => input.shardRows[shard]!));
  let rows = 0;
  await session.pool.run<ShardResult[]>(database, { pass, items: missing }, (index, results) => {
    const shard = missing[index]!;
    byShard[shard] = results;
    rows += input.shardRows[shard]!;
    emit({ type: "progress", steps, rows, share: total > 0 ? rows / total : 1 });
  });

  if (part?.phase === "shards") return undefined;

  const results = attempts.map((_, index) => byShard.map((shard) => shard![index]!));
  // The pass's time is shared out by the time spent in each step's own function.
  const busy = results.map((shardResults) => sum(shardResults.map(({ seconds }) => seconds)) + 1e-6);
  attempts.forEach((attempt, index) => {
    attempt.seconds += part ? busy[index]! : (secondsSince(began) * busy[index]!) / sum(busy);
    attempt.counts = mergeCounts([attempt.counts, ...results[index]!.map(({ counts }) => counts)]);
    for (const { parts } of results[index]!) {
      for (const [name, part] of Object.entries(parts)) attempt.writer.parts.set(name, part);
    }
  });
  return { pass, results };
}

export async function rowOutcome(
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
