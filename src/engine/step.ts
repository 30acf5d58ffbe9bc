/** What a step is. The engine knows these shapes, and no step by name. */
import type * as z from "zod";
import type { Database, Row } from "../sql/database.ts";
import type { OutputFile, Project, Run } from "../store/project.ts";
import type { Column, Schema } from "../store/record.ts";
import type { LayerColumns, Outcome, Table } from "../store/table.ts";
import type { RunWriter } from "../store/writer.ts";
import type { KeyPath } from "../util/errors.ts";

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
  /** Replaces the row by these, which take their other columns from it. */
  children?: Row[];
}

export type RowFunction = (rows: Row[]) => (Verdict | undefined)[] | Promise<(Verdict | undefined)[]>;

export interface RowColumns extends LayerColumns {
  /** Only these cross into JavaScript. */
  reads: readonly string[];
  /** The columns that children set, in a step that makes children. */
  children?: readonly Column[];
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
  /** Reports rows done, and the share of the work that they are, where that is known. */
  progress(rows: number, share?: number): void;
}

export interface TableOutcome extends Outcome {
  outputs?: OutputFile[];
  /** Rows were left out, so this run and all that follow from it are partial. */
  cutShort?: boolean;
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
  /** It can read the rejects of its inputs too. */
  readsRejects?: boolean;
  /** Its row phase replaces rows by their children, so no later step shares its pass. */
  makesChildren?: boolean;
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

export type Step<Settings = unknown, Fitted = unknown> = RowStep<Settings, Fitted> | TableStep<Settings, Fitted>;

export type Registry = ReadonlyMap<string, Step>;

/** Gives a step's functions the type of its settings. */
export function defineStep<Settings, Fitted = undefined>(step: Step<Settings, Fitted>): Step<Settings, Fitted> {
  return step;
}
