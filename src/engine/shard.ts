/** One shard's trip through a pass: read once, run every step's row function, write one part for each step. */
import { statSync } from "node:fs";
import { join } from "node:path";
import type { Database, Row } from "../sql/database.ts";
import { identifier, literal } from "../sql/quote.ts";
import { type ColumnValues, fetchBatches, withStagedRows } from "../sql/transfer.ts";
import { FIT_FILE } from "../store/project.ts";
import { type Column, childIdSql, columnNamed, ROW_KEY, SHARD_SPAN } from "../store/record.ts";
import { DETAIL, KEPT, REASON, type Table, tableView, valueColumns } from "../store/table.ts";
import { type Part, RunWriter } from "../store/writer.ts";
import type { Counts } from "../util/collections.ts";
import { readJson, readJsonCache, writeJson } from "../util/files.ts";
import { schemaAfter } from "./columns.ts";
import { stepFor } from "./custom-step.ts";
import {
  type Registry,
  type RowColumns,
  type RowFunction,
  type RowPhase,
  type StepContext,
  type Verdict,
  variantOf,
} from "./step.ts";
import { inStep } from "./step-failure.ts";

export const ROWS_LAYER = "rows";
export const CHILDREN_LAYER = "children";

/** Small enough that a batch stays in the processor's cache from one step to the next. */
const BATCH_ROWS = 512;

export interface PassStep {
  uses: string;
  context: StepContext<unknown> & { input: Table };
  columns: RowColumns;
  /** The columns that it sets and a later step of the pass reads. */
  passesOn: string[];
  /** Its staging folder. */
  dir: string;
}

/** Plain data that tells any worker how to process any shard. */
export interface Pass {
  workDir: string;
  steps: PassStep[];
}

/** One step's work on one shard. Storing it commits the shard. */
export interface ShardResult {
  parts: Record<string, Part>;
  kept: number;
  rejected: Counts;
  counts: Counts;
  seconds: number;
}

function resultPath(pass: Pass, step: PassStep, shard: number): string {
  return join(pass.workDir, step.dir, `shard-${shard}.json`);
}

/** The results that an earlier attempt committed for a shard, if it finished every step of the pass. */
export function committedResults(pass: Pass, shard: number): ShardResult[] | undefined {
  const results: ShardResult[] = [];
  for (const step of pass.steps) {
    const result = readJsonCache<ShardResult>(resultPath(pass, step, shard));
    const isWhole = ([name, { bytes }]: [string, Part]): boolean =>
      statSync(join(pass.workDir, step.dir, name), { throwIfNoEntry: false })?.size === bytes;
    if (!result || !Object.entries(result.parts).every(isWhole)) return undefined;
    results.push(result);
  }
  return results;
}

export interface StartedStep extends PassStep {
  apply: RowFunction;
  /** What `apply` has counted. */
  counts: Counts;
}

export function rowPhaseOf(registry: Registry, { uses, context }: PassStep): RowPhase<unknown, unknown> {
  return variantOf(stepFor(registry, uses, context.baseDir)!, context.settings).rows!;
}

export function startStep(registry: Registry, workDir: string, step: PassStep): Promise<StartedStep> {
  return inStep(step.context.name, async () => {
    const fitted = readJson<{ fitted: unknown }>(join(workDir, step.dir, FIT_FILE))?.fitted;
    const count = (what: string, times = 1): void => {
      started.counts[what] = (started.counts[what] ?? 0) + times;
    };
    const started: StartedStep = { ...step, counts: {}, apply: () => [] };
    started.apply = await rowPhaseOf(registry, step).start({ ...step.context, count }, fitted);
    return started;
  });
}

/** Gives a batch to a step, and returns the rows that it keeps, as it left them. */
export async function applyStep(step: StartedStep, rows: Row[], recorder?: ShardVerdicts): Promise<Row[]> {
  const verdicts = await inStep(step.context.name, () => step.apply(rows));
  const kept: Row[] = [];
  const { passesOn } = step;
  for (let index = 0; index < rows.length; index++) {
    const row = rows[index]!;
    const verdict = verdicts[index];
    recorder?.record(row, verdict);
    if (verdict?.reason !== undefined) continue;
    for (let column = 0; verdict?.set && column < passesOn.length; column++) {
      const value = verdict.set[passesOn[column]!];
      if (value !== undefined) row[passesOn[column]!] = value;
    }
    kept.push(row);
  }
  return kept;
}

/** The columns of the pass's input that any of its steps reads. */
export function columnsRead(steps: readonly PassStep[]): Column[] {
  const names = new Set(steps.flatMap(({ columns }) => columns.reads));
  // A column that a step replaces, before anything reads it, is not the input's any more.
  const isReplaced = (name: string): boolean =>
    steps
      .slice(
        0,
        steps.findIndex(({ columns }) => columns.reads.includes(name)),
      )
      .some(({ columns }) => columns.adds?.some((added) => added.name === name));
  return steps[0]!.context.input.columns.filter(({ name }) => names.has(name) && !isReplaced(name));
}

/** Gathers one step's verdicts on one shard, in the shard's stored order. */
export class ShardVerdicts {
  readonly result: ShardResult = { parts: {}, kept: 0, rejected: {}, counts: {}, seconds: 0 };
  private readonly kept: Uint8Array;
  private readonly reasons: (string | undefined)[];
  private readonly details: (string | undefined)[];
  private readonly values: (ColumnValues & { values: unknown[] })[];
  private readonly numbers: Float64Array[] = [];
  private readonly children: Row[] = [];

  constructor(
    private readonly step: Pick<PassStep, "context" | "columns">,
    private readonly shard: number,
  ) {
    const stored = step.context.input.storedRows[shard]!;
    this.kept = new Uint8Array(stored);
    this.reasons = new Array(stored);
    this.details = new Array(stored);
    this.values = valueColumns(step.context.input, step.columns).map((column) => ({ ...column, values: [] }));
  }

  record(row: Row, verdict?: Verdict): void {
    const key = row[ROW_KEY] as number;
    const index = key - this.shard * SHARD_SPAN;
    if (verdict?.reason === undefined) {
      this.kept[index] = 1;
      this.result.kept++;
    } else {
      this.reasons[index] = verdict.reason;
      this.details[index] = verdict.detail;
      this.result.rejected[verdict.reason] = (this.result.rejected[verdict.reason] ?? 0) + 1;
    }
    if (!verdict) return;
    for (let at = 0; verdict.set && at < this.values.length; at++) {
      const column = this.values[at]!;
      const value = verdict.set[column.name];
      if (value === undefined) continue;
      if (column.values.length === 0) column.values = new Array(this.kept.length);
      column.values[index] = value;
    }
    for (let column = 0; column < (verdict.numbers?.length ?? 0); column++) {
      this.numbers[column] ??= new Float64Array(this.kept.length);
      this.numbers[column]![index] = verdict.numbers![column]!;
    }
    verdict.children?.forEach((child, birth, all) => {
      this.children.push({ _cs_parent: key, _cs_birth: birth, _cs_siblings: all.length, ...child });
    });
  }

  async write(database: Database, writer: RunWriter): Promise<void> {
    const columns: ColumnValues[] = [
      { name: KEPT, type: "BOOLEAN", values: this.kept },
      { name: REASON, type: "VARCHAR", values: this.reasons },
      { name: DETAIL, type: "VARCHAR", values: this.details },
      ...this.values.map((column, index) => ({ ...column, values: this.numbers[index] ?? column.values })),
    ];
    const key = `${this.shard * SHARD_SPAN} + _cs_index AS ${ROW_KEY}`;
    await withStagedRows(database, this.kept.length, columns, (staged) =>
      writer.writePart(database, ROWS_LAYER, this.shard, `SELECT ${key}, * EXCLUDE (_cs_index) FROM ${staged}`),
    );
    if (this.step.columns.children) await this.writeChildren(database, writer, key);
    this.result.parts = Object.fromEntries(writer.parts);
  }

  private async writeChildren(database: Database, writer: RunWriter, key: string): Promise<void> {
    const { context, columns } = this.step;
    this.children.sort((a, b) => (a._cs_parent as number) - (b._cs_parent as number));
    const bookkeeping = ["_cs_parent", "_cs_birth", "_cs_siblings"].map((name) => ({ name, type: "BIGINT" }));
    const staged = [...bookkeeping, ...columns.children!].map((column) => ({
      ...column,
      values: this.children.map((child) => child[column.name]),
    }));
    const lineage: Record<string, string> = {
      id: childIdSql("parent.id", literal(context.name), "_cs_birth", "_cs_siblings"),
      parent_id: "parent.id",
    };
    const selected = schemaAfter(context.input, columns).columns.map(({ name }) => {
      const owner = columnNamed({ columns: columns.children! }, name) ? "child" : "parent";
      return `${lineage[name] ?? `${owner}.${identifier(name)}`} AS ${identifier(name)}`;
    });
    const parents = tableView(writer.workDir, context.input, { shard: this.shard, keyed: true });
    await withStagedRows(database, this.children.length, staged, (children) =>
      writer.writePart(
        database,
        CHILDREN_LAYER,
        this.shard,
        `SELECT ${key}, ${selected.join(", ")}
         FROM ${children} child JOIN ${parents} parent ON parent.${ROW_KEY} = child._cs_parent ORDER BY _cs_index`,
      ),
    );
  }
}

export async function processShard(
  database: Database,
  pass: Pass,
  steps: StartedStep[],
  shard: number,
): Promise<ShardResult[]> {
  const read = columnsRead(steps);
  const view = tableView(pass.workDir, steps[0]!.context.input, {
    shard,
    keyed: true,
    columns: read.map(({ name }) => name),
  });
  const verdicts = steps.map((step) => new ShardVerdicts(step, shard));
  for (const [index, step] of steps.entries()) step.counts = verdicts[index]!.result.counts;
  for (let batch of await fetchBatches(database, view, [{ name: ROW_KEY, type: "BIGINT" }, ...read], BATCH_ROWS)) {
    for (const [index, step] of steps.entries()) {
      const began = performance.now();
      batch = await applyStep(step, batch, verdicts[index]);
      verdicts[index]!.result.seconds += (performance.now() - began) / 1000;
    }
  }
  for (const [index, step] of steps.entries()) {
    await verdicts[index]!.write(database, new RunWriter(pass.workDir, step.dir));
    writeJson(resultPath(pass, step, shard), verdicts[index]!.result);
  }
  return verdicts.map(({ result }) => result);
}
