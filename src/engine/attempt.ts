/** One step on its way to being committed: its staging folder, its contexts and its report. */

import manifest from "../../package.json" with { type: "json" };
import type { Database } from "../sql/database.ts";
import { FORMAT_VERSION, type Run, stagingDir } from "../store/project.ts";
import { rowCount, type Table, tableDigest } from "../store/table.ts";
import { RunWriter } from "../store/writer.ts";
import { type Counts, mergeCounts, sum } from "../util/collections.ts";
import { sha256OfJson } from "../util/files.ts";
import type { TaskReport } from "./cluster/task-files.ts";
import type { PipelineStep } from "./pipeline.ts";
import type { Plan } from "./plan.ts";
import type { MainContext, StepContext, TableOutcome } from "./step.ts";

/** What a source has for an input. */
const NO_TABLE: Table = { columns: [], languages: [], layers: [], storedRows: [], shardRows: [] };

export class Attempt {
  writer: RunWriter;
  input: Table;
  fitted: unknown;
  seconds = 0;
  counts: Counts = {};
  private readonly notes = new Set<string>();
  private readonly findings: Record<string, unknown> = {};

  /** `id` is provisional while the step's input is still to be made in the same pass. */
  constructor(
    private readonly plan: Plan,
    readonly step: PipelineStep,
    public id: string,
  ) {
    this.writer = new RunWriter(step.workDir, stagingDir(id));
    this.input = plan.runs.get(step.inputs[0] ?? "")?.table ?? NO_TABLE;
  }

  /** Takes its real id, now that its input is committed. Work done so far is then found by any later attempt. */
  async settle(): Promise<void> {
    const { parts, dir } = this.writer;
    this.id = await this.plan.runId(this.step);
    this.plan.project.moveFolder(dir, stagingDir(this.id));
    this.writer = new RunWriter(this.step.workDir, stagingDir(this.id), parts);
    this.input = this.plan.runs.get(this.step.inputs[0] ?? "")?.table ?? NO_TABLE;
  }

  get context(): StepContext<unknown> & { input: Table } {
    const { name, settings, baseDir, workDir, overwrite } = this.step;
    const { pipeline, limit } = this.plan;
    return {
      name,
      settings,
      baseDir,
      workDir,
      overwrite,
      seed: pipeline.seed,
      limit,
      input: this.input,
      from: this.step.inputs[0],
    };
  }

  mainContext(database: Database): MainContext<unknown> {
    return {
      ...this.context,
      database,
      project: this.plan.project,
      runOf: (step) => this.plan.runs.get(step)!,
      note: (message) => this.notes.add(message),
      finding: (name, value) => Object.assign(this.findings, { [name]: value }),
      count: (what, times = 1) => {
        if (times > 0) this.counts = mergeCounts([this.counts, { [what]: times }]);
      },
    };
  }

  get gathered(): TaskReport {
    return { counts: this.counts, findings: this.findings, notes: [...this.notes], seconds: this.seconds };
  }

  /** Adds the report of another process that did a share of the work. */
  absorb({ counts = {}, findings, notes = [], seconds = 0 }: Partial<TaskReport>): void {
    this.counts = mergeCounts([this.counts, counts]);
    Object.assign(this.findings, findings);
    for (const note of notes) this.notes.add(note);
    this.seconds += seconds;
  }

  commit(outcome: TableOutcome & { pending?: number; cost?: number }, rejectedByReason: Counts): Run {
    const { table, rejects, outputs, cutShort, pending, cost = 0 } = outcome;
    const { plan, step } = this;
    const inputs = step.inputs.map((name) => plan.runs.get(name)!);
    const rejected = sum(Object.values(rejectedByReason));
    plan.assertFilesUnchanged(step);
    // Later runs may be laid over this one's parts, so another ending of the same plan must not take its place.
    const planned = step.definition.shape === "journaled" ? this.id : undefined;
    const ending = planned && sha256OfJson([planned, tableDigest(table), cutShort]).slice(0, 16);
    const run = plan.project.commit(
      this.writer,
      {
        id: ending ? `${step.name}-${ending}` : this.id,
        step: step.name,
        uses: step.definition.uses,
        inputs: inputs.map((input) => ({ step: input.step, run: input.id })),
        partial: cutShort === true || inputs.some(({ partial }) => partial),
        table,
        rejects,
        outputs,
        report: {
          rows_in: step.definition.isSource ? rowCount(table) + rejected : (outcome.rowsIn ?? rowCount(this.input)),
          kept: rowCount(table),
          rejected,
          rejected_by_reason: rejectedByReason,
          pending: pending || undefined,
          counts: this.counts,
          findings: this.findings,
          notes: [...this.notes],
          settings: step.settings,
          seed: plan.pipeline.seed,
          config_version: plan.pipeline.version,
          step_version: step.definition.version,
          format_version: FORMAT_VERSION,
          corpusmith_version: manifest.version,
          seconds: Math.round(this.seconds * 1000) / 1000,
          cost: Number(cost.toPrecision(10)),
        },
      },
      planned,
    );
    plan.runs.set(step.name, run);
    return run;
  }
}
