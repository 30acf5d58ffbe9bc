/** The files beside the scored table: rankings, the combined scores, summaries, and Bergson's own layout. */
import { join } from "node:path";
import { requireColumn } from "../../engine/columns.ts";
import { jsonLinesFile, parquetFile, textFile } from "../../engine/planned-files.ts";
import { type PlannedFile, publish } from "../../engine/publish.ts";
import type { StepContext, TableContext, TableOutcome } from "../../engine/step.ts";
import { scoreFolderFiles } from "../../formats/bergson-scores.ts";
import { fileNameFor, resolvePath } from "../../formats/paths.ts";
import { identifier, literal } from "../../sql/quote.ts";
import { type Column, columnNamed, ROW_KEY } from "../../store/record.ts";
import { type Outcome, rowCount, type Table, visibleColumns } from "../../store/table.ts";
import { toArray } from "../../util/collections.ts";
import { sha256OfJson } from "../../util/files.ts";
import { SIDES, type Side } from "./per-query.ts";
import { type Settings, setNames } from "./settings.ts";

type Context = TableContext<Settings>;
const PARQUET_GROUP_ROWS = 50_000;

export function scoreColumn(set: string): string {
  return `score_${set}`;
}

/** Also checks the settings that name columns, which are used only after the long pass. */
export function addedColumns({ settings, input }: StepContext<Settings>): Column[] {
  for (const name of toArray(settings.summarize_by)) requireColumn(input, name, ["summarize_by"]);
  const scores = setNames(settings).map((set) => ({ name: scoreColumn(set), type: "DOUBLE" }));
  const columns = [...scores, { name: "length", type: "BIGINT" }, { name: "loss", type: "DOUBLE" }];
  return columns.map((column) => ({ ...column, describesText: true }));
}

export function rankingName(stem: string, side: Side, size: number): string {
  return `${stem}${side === "proponents" ? "" : `_${side}`}_top${size}.jsonl`;
}

export function outputFolder({ baseDir, settings, name, inputs, limit }: Context): string {
  const isPartial = limit !== undefined || inputs.some(({ partial }) => partial);
  return resolvePath(baseDir, settings.to ?? name) + (isPartial ? "-partial" : "");
}

export function recordsFile(path: string, records: object[]): PlannedFile {
  return textFile(path, records.map((record) => `${JSON.stringify(record)}\n`).join(""));
}

function rankings(context: Context, table: Table, set: string): PlannedFile[] {
  const { database, project, settings } = context;
  const score = identifier(scoreColumn(set));
  // The user's own "rank" or "score" stays readable beside ours.
  const aside = (name: string): string => (columnNamed(table, name) ? aside(`input_${name}`) : name);
  const own = visibleColumns(table).map(({ name, type }) => ({
    source: identifier(name),
    name: /^(rank|score)$/i.test(name) ? aside(name) : name,
    type,
  }));
  const columns = [{ name: "rank", type: "BIGINT" }, { name: "score", type: "DOUBLE" }, ...own];
  return (Object.keys(SIDES) as Side[]).map((side) => {
    const order = `ORDER BY ${score} ${side === "proponents" ? "DESC" : "ASC"}, ${ROW_KEY}`;
    const leaders = `SELECT ${ROW_KEY} FROM ${project.view(table, { keyed: true, columns: [scoreColumn(set)] })}
      WHERE ${score} IS NOT NULL ${order} LIMIT ${settings.top_k}`;
    const relation = `(SELECT row_number() OVER (${order}) AS rank, ${score} AS score,
        ${own.map(({ source, name }) => `${source} AS ${identifier(name)}`).join(", ")}
      FROM ${project.view(table, { keyed: true })} WHERE ${ROW_KEY} IN (${leaders}) ORDER BY 1)`;
    const path = join(outputFolder(context), rankingName(set, side, settings.top_k));
    return jsonLinesFile(database, path, { relation, columns });
  });
}

function summary(context: Context, table: Table, label: string, sets: string[]): PlannedFile {
  const perSet = sets.map((set, place) => {
    const [score, view] = [
      identifier(scoreColumn(set)),
      context.project.view(table, { columns: [label, scoreColumn(set)] }),
    ];
    return `SELECT ${place} AS place, ${literal(set)} AS query_set, ${identifier(label)} AS label, count(${score}) AS count,
      avg(${score}) AS mean, avg(abs(${score})) AS mean_absolute, stddev_pop(${score}) AS deviation
      FROM ${view} GROUP BY ${identifier(label)}`;
  });
  // A spreadsheet would run a label that starts as a formula does.
  const isFormula = "regexp_matches(label::VARCHAR, '^\\s*[-=+@]') AND TRY_CAST(label::VARCHAR AS DOUBLE) IS NULL";
  const shown = `if(${isFormula}, '''', '') || label::VARCHAR AS label`;
  const query = `SELECT * EXCLUDE (place) REPLACE (${shown}) FROM (${perSet.join(" UNION ALL ")}) ORDER BY place, mean DESC, label`;
  return {
    path: join(outputFolder(context), `summary_by_${fileNameFor(label)}.csv`),
    write: (to) =>
      context.database.withConnection((own) =>
        own.run(`COPY (${query}) TO ${literal(to)} (FORMAT csv, HEADER true, USE_TMP_FILE false)`),
      ),
  };
}

/** It has a row for every input row, as Bergson's does. One that was not scored is marked as not written. */
function bergsonFolder(context: Context, table: Table, set: string): PlannedFile[] {
  const { database, project } = context;
  const rows = `FROM ${project.view(context.table, { keyed: true, columns: ["id"] })}
    LEFT JOIN ${project.view(table, { keyed: true, columns: ["length", "loss", scoreColumn(set)] })} USING (${ROW_KEY})
    ORDER BY ${ROW_KEY}`;
  const query = `SELECT id, coalesce(length, 0) AS length, coalesce(loss, 0)::FLOAT AS loss ${rows}`;
  return scoreFolderFiles(
    join(outputFolder(context), "bergson", set),
    { database, query, fingerprint: sha256OfJson([context.runId, set]).slice(0, 16) },
    `SELECT ${identifier(scoreColumn(set))} ${rows}`,
    rowCount(context.table),
  );
}

/** Publishes the files of the sets that were scored, and `others`. */
export async function publishOutputs(
  context: Context,
  outcome: Outcome,
  sets: string[],
  others: PlannedFile[] = [],
): Promise<TableOutcome> {
  const { database, project, settings } = context;
  const { table } = outcome;
  const folder = outputFolder(context);
  const withoutText = visibleColumns(table).flatMap(({ name }) => (name === "text" ? [] : [name]));
  const combined = project.view(table, { columns: withoutText });
  const files = [
    ...sets.flatMap((set) => rankings(context, table, set)),
    parquetFile(database, join(folder, "all_scores_combined.parquet"), combined, PARQUET_GROUP_ROWS),
    ...toArray(settings.summarize_by).map((label) => summary(context, table, label, sets)),
    ...(settings.bergson ? sets.flatMap((set) => bergsonFolder(context, table, set)) : []),
    ...others,
  ];
  return { ...outcome, outputs: await publish(context, [folder], files) };
}
