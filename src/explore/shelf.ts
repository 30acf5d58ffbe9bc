/** A project as it stands now. A refresh reads the config again, and the runs only if the manifest has changed. */
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { type TaskStatus, taskStatuses } from "../engine/cluster/task-status.ts";
import { type Pipeline, stepNamed } from "../engine/pipeline.ts";
import { notRunYet, type ResolvedStep, resolveSteps } from "../engine/status.ts";
import type { Database } from "../sql/database.ts";
import { fileSignature } from "../store/digests.ts";
import { Project, type Run } from "../store/project.ts";
import { type Column, columnNamed } from "../store/record.ts";
import { type Table, visibleColumns } from "../store/table.ts";
import { UserError } from "../util/errors.ts";
import { suggest } from "../util/suggest.ts";

const SLURM_MS = 15_000;

function manifestSignature({ workDir }: Pipeline): string {
  return workDir + fileSignature(join(workDir, "manifest.json"));
}

export class Shelf {
  readonly threads = availableParallelism();
  project: Project;
  steps: ResolvedStep[] = [];
  /** Why the config cannot be read now. The last one that could is shown. */
  problem?: string;
  private signature: string;
  private slurm = { askedAt: 0, tasks: [] as TaskStatus[] };

  constructor(
    readonly database: Database,
    public pipeline: Pipeline,
    private readonly reload: () => Pipeline,
  ) {
    this.signature = manifestSignature(pipeline);
    this.project = new Project(pipeline.workDir);
  }

  async refresh(): Promise<void> {
    try {
      [this.pipeline, this.problem] = [this.reload(), undefined];
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      this.problem = error.message;
    }
    const signature = manifestSignature(this.pipeline);
    if (signature !== this.signature) [this.project, this.signature] = [new Project(this.pipeline.workDir), signature];
    this.steps = await resolveSteps(this.pipeline, this.project);
  }

  /** Asked for seldom, since a cluster's controller serves everyone. */
  async slurmTasks(): Promise<TaskStatus[]> {
    if (Date.now() - this.slurm.askedAt > SLURM_MS)
      this.slurm = { askedAt: Date.now(), tasks: await taskStatuses(this.pipeline).catch(() => []) };
    return this.slurm.tasks;
  }

  /** The runs that can be read. */
  get runs(): Run[] {
    return this.steps.flatMap(({ run, status }) => (run && status.state !== "damaged" ? [run] : []));
  }

  runOf(step: string): Run {
    const run = this.runs.find((each) => each.step === step);
    if (run) return run;
    throw notRunYet(stepNamed(this.pipeline, step).name);
  }
}

export function columnOf(table: Table, name: string): Column {
  const column = columnNamed(table, name);
  if (column) return column;
  const names = visibleColumns(table).map((each) => each.name);
  throw new UserError(`There is no column "${name}". ${suggest(name, names)}`);
}
