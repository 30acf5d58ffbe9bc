/** What there is to see in a project: its steps, how they join, and which views each has. */
import { basename } from "node:path";
import type { StepStatus } from "../engine/status.ts";
import { isNumeric, type TypedColumn } from "../sql/quote.ts";
import { isPerturbed, scoreColumns } from "../store/candidates.ts";
import type { Run } from "../store/project.ts";
import { LINEAGE, textColumns } from "../store/record.ts";
import { type Table, visibleColumns } from "../store/table.ts";
import type { Shelf } from "./shelf.ts";

export type ViewName = "rows" | "rejects" | "edits" | "distribution" | "training" | "evaluation" | "influence";

export interface StepOutline extends Omit<StepStatus, "settings"> {
  inputs: string[];
  /** The most telling one first. */
  views: ViewName[];
  columns: TypedColumn[];
  rejectColumns: TypedColumn[];
  /** The columns to draw a histogram of, the most telling one first. */
  measures: string[];
  /** The scores that this step added. */
  scores: string[];
  /** The files that it wrote outside the work folder. */
  files: string[];
}

export interface Outline {
  name: string;
  problem?: string;
  steps: StepOutline[];
}

const OWN_VIEWS: Record<string, ViewName> = { train: "training", evaluate: "evaluation", attribute: "influence" };
const MOST_FILES = 50;

function columnsOf(table?: Table): TypedColumn[] {
  return table ? visibleColumns(table).map(({ name, type }) => ({ name, type })) : [];
}

function measuresOf(table: Table): string[] {
  const others = visibleColumns(table).filter(
    (column) => !LINEAGE.includes(column.name) && (isNumeric(column) || column.type === "VARCHAR"),
  );
  const names = (columns: TypedColumn[]): string[] => columns.map(({ name }) => name);
  return [...new Set([...names(scoreColumns(table)).reverse(), ...textColumns(table), ...names(others)])];
}

function viewsOf({ uses, table, rejects }: Run): ViewName[] {
  const views: (ViewName | false | undefined)[] = [
    OWN_VIEWS[uses],
    uses === "perturb" && "edits",
    "rows",
    rejects && "rejects",
    isPerturbed(table) && table.columns.some(({ name }) => name === "edits") && "edits",
    measuresOf(table).length > 0 && "distribution",
  ];
  return [...new Set(views.filter((view) => typeof view === "string"))];
}

export async function outlineOf(shelf: Shelf): Promise<Outline> {
  await shelf.refresh();
  const { pipeline, runs } = shelf;
  const tasks = await shelf.slurmTasks();
  const steps = shelf.steps.map(({ status: { settings, ...status } }, index): StepOutline => {
    const own = tasks.filter(({ step }) => step === status.step);
    const share = own.filter(({ state }) => state === "done").length / own.length;
    const { inputs } = pipeline.steps[index]!;
    const run = runs.find(({ step }) => step === status.step);
    const received = runs.find(({ step }) => step === inputs[0])?.table.columns.map(({ name }) => name) ?? [];
    return {
      ...status,
      ...(own.some(({ state }) => state === "running") && { state: "running", progress: { rows: 0, share } }),
      inputs,
      views: run ? viewsOf(run) : [],
      columns: columnsOf(run?.table),
      rejectColumns: columnsOf(run?.rejects),
      measures: run ? measuresOf(run.table) : [],
      scores: run ? scoreColumns(run.table).flatMap(({ name }) => (received.includes(name) ? [] : [name])) : [],
      files: run?.outputs?.slice(0, MOST_FILES).map(({ path }) => path) ?? [],
    };
  });
  return {
    name: pipeline.name === "corpusmith" ? basename(pipeline.baseDir) : pipeline.name,
    problem: shelf.problem,
    steps,
  };
}
