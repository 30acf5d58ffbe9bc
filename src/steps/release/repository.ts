/** The `repository` format: a folder for each dataset, with its originals, assignments, perturbations and scores. */

import { join, posix } from "node:path";
import { jsonLinesFile, textFile } from "../../engine/planned-files.ts";
import type { PlannedFile } from "../../engine/publish.ts";
import type { TableContext } from "../../engine/step.ts";
import { fileNameFor } from "../../formats/paths.ts";
import { identifier, literal } from "../../sql/quote.ts";
import { placeSql } from "../../store/candidates.ts";
import type { Run } from "../../store/project.ts";
import { columnNamed } from "../../store/record.ts";
import type { Table } from "../../store/table.ts";
import { SettingError } from "../../util/errors.ts";
import { withoutPrivateParts } from "./card.ts";

function methodOf({ report }: Run): string {
  return (report.settings as { method: string }).method;
}

function jsonFile(path: string, value: object): PlannedFile {
  return textFile(path, `${JSON.stringify(value, withoutPrivateParts, 2)}\n`);
}

class DatasetFolder {
  readonly files: PlannedFile[] = [];

  constructor(
    private readonly context: TableContext<unknown>,
    private readonly dataset: string,
    private readonly folder: string,
  ) {}

  private rowsOf(table: Table): string {
    return `(FROM ${this.context.project.view(table)} WHERE dataset = ${literal(this.dataset)})`;
  }

  private runsOf(kind: string): Run[] {
    return this.context.ancestors.filter(({ uses }) => uses === kind);
  }

  private inputOf({ inputs }: Run): Table {
    return this.context.runOf(inputs[0]!.step).table;
  }

  /** Plans a JSONL file of the rows of some queries, which may be none. */
  private async addLines(path: string, queries: string[]): Promise<void> {
    const { database } = this.context;
    const relation = `(${queries.map((query) => `(${query})`).join(" UNION ALL BY NAME ")})`;
    const at = join(this.folder, path);
    if (queries.length === 0) this.files.push(textFile(at, ""));
    else this.files.push(jsonLinesFile(database, at, { relation, columns: await database.describe(relation) }));
  }

  private count(query: string): Promise<number> {
    return this.context.database.value(`SELECT count(*) FROM (${query})`);
  }

  async addOriginals(): Promise<void> {
    const tables = [...new Set(this.runsOf("perturb").map((run) => this.inputOf(run)))];
    const originals = tables.map((table, index) => {
      const earlier = tables.slice(0, index).map((other) => ` AND id NOT IN (SELECT id FROM ${this.rowsOf(other)})`);
      return `SELECT * ${columnNamed(table, "split")?.by ? "EXCLUDE (split)" : ""} FROM ${this.rowsOf(table)}
        WHERE ${placeSql(table).layer} = 0 ${earlier.join("")}`;
    });
    // An input with no originals would only add its columns to theirs.
    const counts: number[] = [];
    for (const query of originals) counts.push(await this.count(query));
    await this.addLines(
      "original.jsonl",
      originals.filter((_, index) => counts[index]! > 0),
    );
  }

  async addAssignments(): Promise<void> {
    const planned = this.runsOf("perturb")
      .filter((run) => methodOf(run).startsWith("llm"))
      .map(({ step, table, rejects }) => {
        const columns =
          "id, parent_id, base_id, dataset, perturb_method, perturb_step, edit_count, operations, severity, dimensions";
        const both = [table, rejects!].map((each) => `SELECT position, ${columns} FROM ${this.rowsOf(each)}`);
        return `SELECT ${columns} FROM (${both.join(" UNION ALL ")}) WHERE perturb_step = ${literal(step)} ORDER BY position, id`;
      });
    await this.addLines("perturbation_assignments.jsonl", planned);
    const splits = this.runsOf("split").slice(-1);
    await this.addLines(
      "split_assignments.jsonl",
      splits.map(
        ({ table }) =>
          `SELECT dataset, ${placeSql(table).base} AS base_id, root_id, split FROM ${this.rowsOf(table)}
           GROUP BY 1, 2, 3, 4 ORDER BY min(position), 2`,
      ),
    );
  }

  async addPerturbations(): Promise<void> {
    const layers: object[] = [];
    for (const run of this.runsOf("perturb")) {
      const input = this.inputOf(run);
      const { layer, method, step } = placeSql(input);
      const found = await this.context.database.rows<{ layer: number }>(
        `SELECT parent_layer + 1 AS layer, parent_layer, list_sort(list(DISTINCT method)) AS parent_methods,
           list_sort(list_distinct(list(DISTINCT step))) AS parent_steps, count(*) AS rows
         FROM (SELECT parent_id FROM ${this.rowsOf(run.table)}) child
         JOIN (SELECT id, ${layer} AS parent_layer, ${method} AS method, ${step} AS step FROM ${this.rowsOf(input)}) ON id = child.parent_id
         GROUP BY parent_layer ORDER BY parent_layer`,
      );
      for (const facts of found) {
        const path = posix.join("perturbations", methodOf(run), run.step, `${facts.layer}.jsonl`);
        await this.addLines(path, [`FROM ${this.rowsOf(run.table)} WHERE layer = ${facts.layer}`]);
        const { settings, seed } = run.report;
        const rejected = await this.count(`FROM ${this.rowsOf(run.rejects!)}`);
        layers.push({ method: methodOf(run), step: run.step, ...facts, rejected, path, seed, settings });
      }
    }
    const manifest = { dataset: this.dataset, layers };
    this.files.push(jsonFile(join(this.folder, "perturbations", "perturbation_manifest.json"), manifest));
  }

  async addScores(): Promise<void> {
    for (const run of this.runsOf("score")) {
      const { step, table, rejects, report } = run;
      const stem = posix.join("scores", fileNameFor(methodOf(run)), step);
      const identity = (rows: Table): string => {
        const { layer, base, method, step: maker } = placeSql(rows);
        return `id, dataset, ${base} AS base_id, ${layer} AS layer, ${method} AS perturb_method, ${maker} AS perturb_step,
          ${literal(methodOf(run))} AS score_method, ${literal(step)} AS score_step`;
      };
      const score = `score_${(report.settings as { name?: string }).name ?? step}`;
      const reference = `${score}_reference`;
      const referenceId = columnNamed(table, reference) ? identifier(reference) : "NULL::VARCHAR";
      const scored = `SELECT ${identity(table)}, ${referenceId} AS reference_id, ${identifier(score)} AS score
        FROM ${this.rowsOf(table)} WHERE ${identifier(score)} IS NOT NULL`;
      const failed = rejects ? [`SELECT ${identity(rejects)}, reason, detail FROM ${this.rowsOf(rejects)}`] : [];
      await this.addLines(`${stem}.jsonl`, [scored]);
      await this.addLines(`${stem}.errors.jsonl`, failed);
      const counts = { scored: await this.count(scored), errors: failed[0] ? await this.count(failed[0]) : 0 };
      const metadata = { method: methodOf(run), step, higher_is_better: true, ...counts, settings: report.settings };
      this.files.push(jsonFile(join(this.folder, `${stem}.metadata.json`), metadata));
    }
  }
}

/** It holds the steps that the export descends from, whatever its input's own rows are. */
export async function repositoryFiles(context: TableContext<unknown>, to: string): Promise<PlannedFile[]> {
  const { database, project, ancestors, runOf } = context;
  const sources = ancestors.filter(({ uses }) => uses === "perturb").map(({ inputs }) => runOf(inputs[0]!.step).table);
  if (sources.length === 0)
    throw new SettingError(["format"], "a repository holds perturbations, and no perturb step leads to this one.");
  const datasets = sources.map((table) => `SELECT dataset FROM ${project.view(table)}`);
  const files: PlannedFile[] = [];
  for (const { dataset } of await database.rows<{ dataset: string }>(
    `SELECT DISTINCT dataset FROM (${datasets.join(" UNION ALL ")}) ORDER BY 1`,
  )) {
    const folder = new DatasetFolder(context, dataset, join(to, fileNameFor(dataset)));
    await folder.addOriginals();
    await folder.addAssignments();
    await folder.addPerturbations();
    await folder.addScores();
    files.push(...folder.files);
  }
  return files;
}
