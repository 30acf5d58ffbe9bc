/** What a step is. The engine knows these shapes, and no step by name. */
import type * as z from "zod";
import type { Database, Row } from "../sql/database.ts";
import type { OutputFile, Project, Run } from "../store/project.ts";
import type { Column, Schema } from "../store/record.ts";
import type { LayerColumns, Outcome, Table } from "../store/table.ts";
import type { RunWriter } from "../store/writer.ts";
import type { KeyPath } from "../util/errors.ts";
import type { Backlog, Stop } from "../util/tasks.ts";

export type { Backlog, Stop, Task } from "../util/tasks.ts";

/** What a step knows before any row exists. */
export interface PlanContext<Settings> {
  /** The step's label in the config. */
  name: string;
  settings: Settings;
  /** The folder that paths in the config are relative to. */
  baseDir: string;
  workDir: string;
}

export interface FetchContext {
  /** Ask remote sources again what they hold, instead of keeping to what they held at first. */
  refresh: boolean;
  /** Present when what the step reads must be downloaded now, for a machine that cannot. */
  download?: Pick<TableContext<unknown>, "limit" | "progress">;
}

/** Plain data, so that it can travel to any worker. */
export interface StepContext<Settings> extends PlanContext<Settings> {
  seed: number;
  input: Schema;
  /** The name of the step that `input` is from. */
  from?: string;
  /** The row limit of a trial run. */
  limit?: number;
  /** The step may replace a column that is already there. */
  overwrite: boolean;
}

/** Ways to add to a step's report. Nothing given to them may hold dataset text. */
export interface Reporter {
  count(what: string, times?: number): void;
  note(message: string): void;
  finding(name: string, value: unknown): void;
}

/** What the parts of a step that run once, on the main thread, can reach. */
export interface MainContext<Settings> extends StepContext<Settings>, Reporter {
  database: Database;
  project: Project;
  /** The committed run of a step that this one reads. */
  runOf(step: string): Run;
}

/** A row's fate. No verdict at all keeps the row as it is. */
export interface Verdict {
  /** Rejects the row. A short snake_case label; reports count by it. */
  reason?: string;
  detail?: string;
  /** Values for the columns that the step adds, edits or explains with. */
  set?: Row;
  /** Instead of `set`, for a table step's many numeric columns: a value for each, in order. */
  numbers?: ArrayLike<number>;
  /**
   * Replaces the row by these, which take their other columns from it. In a journaled step, a child that has a `REASON`
   * (and maybe a `DETAIL`) is a reject.
   */
  children?: Row[];
}

export type RowFunction = (rows: Row[]) => (Verdict | undefined)[] | Promise<(Verdict | undefined)[]>;

export interface RowColumns extends LayerColumns {
  /** Only these cross into JavaScript. */
  reads: readonly string[];
  /** The columns that children set, in a step that makes children. */
  children?: readonly Column[];
  /** For a journaled step: what it adds may be far larger than its input, so its rows are cut into new shards. */
  isBulky?: boolean;
  /** For a journaled step that is bulky or makes children: the languages of its table, where it changes them. */
  languages?: string[];
}

/** Work that treats each row by itself, so it can be split over shards and joined with its neighbours' in one pass. */
export interface RowPhase<Settings, Fitted = undefined> {
  /** Also the place to refuse an input that the step cannot work on. */
  columns(context: StepContext<Settings>): RowColumns;
  /** Learns from a seeded sample of at most `rows` rows, in random order. The result must be plain JSON. */
  fit?: {
    rows(context: StepContext<Settings>): number;
    learn(sample: Row[], context: MainContext<Settings>): Fitted | Promise<Fitted>;
  };
  start(context: StepContext<Settings> & Pick<Reporter, "count">, fitted: Fitted): RowFunction | Promise<RowFunction>;
}

export interface TableContext<Settings, Fitted = undefined> extends MainContext<Settings> {
  runId: string;
  /** The input, with what the row phase added. Sources have none. */
  table: Table;
  fitted: Fitted;
  writer: RunWriter;
  threads: number;
  /** Every step of the config. */
  stepNames: string[];
  /** The runs that it reads. The first is where its rows come from. */
  inputs: Run[];
  /** The runs that this step descends from, oldest first. */
  ancestors: Run[];
  /** Calls the step's `task` on each input, spread over the threads. */
  onWorkers<Result>(inputs: unknown[]): Promise<Result[]>;
  /** Reports rows done, and the share of the work that they are, where that is known. Throws if the run was aborted. */
  progress(rows: number, share?: number): void;
}

export interface TableOutcome extends Outcome {
  outputs?: OutputFile[];
  /** Rows were left out, so this run and all that follow from it are partial. */
  cutShort?: boolean;
  /** For a step that takes rows from several inputs: how many it took. */
  rowsIn?: number;
}

export interface JournaledContext<Settings> extends TableContext<Settings> {
  /** Ask again where the journal holds a failure. */
  retryFailed: boolean;
  /** Wait for work that is under way elsewhere. */
  wait: boolean;
  /** Ends such a wait. */
  signal?: AbortSignal;
  /** Where processes share the step: this one computes a share, or only gathers results and needs no device. */
  role?: "share" | "gather";
  /** What the project's `max_cost` leaves for this step. */
  allowance?: number;
  /** Tells the user something now. It must hold no dataset text. */
  say(message: string): void;
}

export interface Estimate {
  requests: number;
  input_tokens: number;
  /** The most that the output limit allows; absent where there is none. */
  max_output_tokens?: number;
  /** In US dollars; absent where the price is unknown. */
  input_cost?: number;
  max_cost?: number;
  /** The first few, as they would be sent. */
  prompts: string[];
}

/** A journaled step's work. It all runs on the main thread. */
export interface CostlyWork<Request, Result> {
  /** Names the journal's folder, as `<kind>-<16 hex digits>`. Work that can share no results should not share one, since opening reads all of it. */
  journal: string;
  /** Sees a shard's rows before each pass over them, to look up what they refer to. */
  prepare?(rows: Row[]): Promise<void>;
  /** What a row needs computed, or its verdict where it needs nothing. It is called several times for each row. */
  requests(row: Row): Request[] | Verdict | Promise<Request[] | Verdict>;
  /** All that a request's result depends on, the model and settings included. Requests alike in this share a result. */
  content(request: Request): string;
  /** Records a result, as plain JSON, for every task. A failure is a result too. */
  compute(backlog: Backlog<Request, Result>): Promise<Stop | undefined>;
  verdict(row: Row, results: Result[], requests: Request[]): Verdict | undefined;
  /** Whether `--retry-failed` asks again. */
  isFailure?(result: Result, request: Request): boolean;
  /** In US dollars. */
  cost?(result: Result): number;
  /** Sees each result that the rows use once, to count things for the report. */
  tally?(result: Result): void;
  /** For `--dry-run`. */
  estimate?(backlog: Backlog<Request, Result>): Promise<Estimate>;
  /** Whole-table work, such as files to publish, once every row has its verdict. */
  finish?(outcome: Outcome): Promise<TableOutcome>;
  close?(): Promise<void>;
}

export interface StepReference {
  step: string;
  /** Where the settings name it. */
  path: KeyPath;
}

interface StepBase<Settings> {
  uses: string;
  /** One sentence. */
  summary: string;
  /** Markdown for the step reference. */
  description: string;
  /** Raise it whenever the step's results change, so that stored runs are made again. */
  version: number;
  settings: z.ZodType<Settings> & { shape: z.ZodRawShape };
  /** It takes no rows from an earlier step. */
  isSource?: boolean;
  /** Its result tells how its input was made, so any change upstream makes it out of date. */
  describesAncestors?(settings: Settings): boolean;
  /** Its input need not have lineage columns. */
  takesPlainTables?: boolean;
  /** Its `from` may be a list. */
  takesSeveralInputs?: boolean;
  /** It can read the rejects of its inputs too. */
  readsRejects?: boolean;
  /** Its row phase replaces rows by their children, so no later step shares its pass. */
  makesChildren?: boolean;
  /** It sends paid requests, so `--dry-run` estimates them. */
  isPaid?: boolean;
  /** For a journaled step: its work cannot be shared among processes. */
  needsOneProcess?(settings: Settings): boolean;
  /** For a journaled step: whether a process of it would use the GPU that it is given. */
  usesGpu?(settings: Settings): Promise<boolean>;
  /** Another definition to run under these settings, such as a journaled one for a costly method. */
  variant?(settings: Settings): Step<Settings, undefined> | undefined;
  /** Earlier steps that it reads, beside its input. */
  references?(settings: Settings, earlier: readonly string[]): StepReference[];
  /** It reads only its references, and not the step above. */
  ignoresInput?(settings: Settings, earlier: readonly string[]): boolean;
  /** Settles what its remote addresses name, before `files` is asked. Only a real run calls it. */
  fetch?(context: PlanContext<Settings> & FetchContext): Promise<void>;
  /** Absolute paths of the files that it reads. Their contents are part of the run id. */
  files?(context: PlanContext<Settings>): string[] | Promise<string[]>;
  /** Whether what a run left outside the work folder is still there. */
  isInPlace?(run: Run, context: PlanContext<Settings>): boolean;
}

export interface RowStep<Settings, Fitted> extends StepBase<Settings> {
  shape: "row";
  rows: RowPhase<Settings, Fitted>;
}

export interface TableStep<Settings, Fitted> extends StepBase<Settings> {
  shape: "table";
  /** Runs first, on the workers. It adds columns, and rejects nothing. */
  rows?: RowPhase<Settings, Fitted>;
  /** Slow work that is not on rows, such as reading a PDF. Its input and result pass between threads. */
  task?(input: never): Promise<unknown>;
  run(context: TableContext<Settings, Fitted>): Promise<TableOutcome>;
}

/** A row step whose work is costly. The engine keeps its results, so that no request is computed twice. */
export interface JournaledStep<Settings, Request, Result> extends StepBase<Settings> {
  shape: "journaled";
  rows?: undefined;
  columns(context: StepContext<Settings>): RowColumns;
  /** Work that every share of the step needs. Where processes share it, this is called once before they start. */
  prepare?(context: JournaledContext<Settings>): Promise<void>;
  /** It should leave slow loading to `compute`, which may find nothing to do. */
  start(context: JournaledContext<Settings>): Promise<CostlyWork<Request, Result>>;
}

export type Step<Settings = unknown, Fitted = unknown> =
  RowStep<Settings, Fitted> | TableStep<Settings, Fitted> | JournaledStep<Settings, unknown, unknown>;

export type Registry = ReadonlyMap<string, Step>;

/** Gives a step's functions the type of its settings. */
export function defineStep<Settings, Fitted = undefined>(step: Step<Settings, Fitted>): Step<Settings, Fitted> {
  return step;
}

export function defineJournaledStep<Settings, Request, Result>(
  step: JournaledStep<Settings, Request, Result>,
): Step<Settings, undefined> {
  return step;
}

/** The definition that runs under these settings. */
export function variantOf(step: Step, settings: unknown): Step {
  return (step.variant?.(settings) as Step | undefined) ?? step;
}
