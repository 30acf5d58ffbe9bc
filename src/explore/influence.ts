/** Attribution: mean scores by label, and the documents that lead for each single query. */
import { readFileSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import * as z from "zod";
import type { Row } from "../sql/database.ts";
import { identifier, literalList } from "../sql/quote.ts";
import { rankingName, scoreColumn } from "../steps/attribution/outputs.ts";
import { type ModelSettings, querySources, type Settings, setNames } from "../steps/attribution/settings.ts";
import { baseScan } from "../store/picked-rows.ts";
import type { Run } from "../store/project.ts";
import { hasLineage, ROW_KEY } from "../store/record.ts";
import type { Table } from "../store/table.ts";
import { toArray } from "../util/collections.ts";
import { UserError } from "../util/errors.ts";
import { rowsAt } from "./paging.ts";
import type { Scans } from "./scans.ts";
import { columnOf, type Shelf } from "./shelf.ts";

const MOST_LABELS = 40;
const LABEL_CHARACTERS = 80;
const MOST_LEADERS = 20;

export const heatRequest = z.object({ step: z.string(), label: z.string().optional() });
export const leadersRequest = z.object({
  step: z.string(),
  set: z.string(),
  side: z.enum(["proponents", "opponents"]).default("proponents"),
  /** Which of the set's queries, from 0. */
  place: z.int().min(0).default(0),
});

export interface Heat {
  label: string;
  sets: string[];
  /** The most common labels, with their mean score for each set. */
  rows: { label: string | null; count: number; means: (number | null)[] }[];
  share: number;
}

export interface Leaders {
  queries: number;
  query?: Row;
  rows: Row[];
}

function settingsOf(run: Run): Settings {
  if (run.uses !== "attribute") throw new UserError(`"${run.step}" is not an attribute step.`);
  return run.report.settings as Settings;
}

export async function heatOf(shelf: Shelf, scans: Scans, request: z.infer<typeof heatRequest>): Promise<Heat> {
  const run = shelf.runOf(request.step);
  const settings = settingsOf(run);
  const label = columnOf(run.table, request.label ?? toArray(settings.summarize_by)[0] ?? "dataset").name;
  const sets = setNames(settings);
  const scores = sets.map(scoreColumn);
  const fields = scores.map((name, at) => `s${at}: ${identifier(name)}`);
  const value = `{label: left(${identifier(label)}::VARCHAR, ${LABEL_CHARACTERS}), ${fields.join()}}`;
  const { relation, share } = await scans.advance({ table: run.table, reads: [label, ...scores], value });
  const rows = await shelf.database.rows<Heat["rows"][number]>(
    `FROM (SELECT value.label AS label, count(*) AS count, [${scores.map((_, at) => `avg(value.s${at})`).join()}] AS means
       FROM ${relation} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ${MOST_LABELS}) ORDER BY means[1] DESC, label`,
  );
  return { label, sets, rows, share };
}

async function rowsWithIds(shelf: Shelf, table: Table, ids: string[]): Promise<Map<unknown, Row>> {
  const stored = `SELECT list(${ROW_KEY}) FROM ${baseScan(shelf.project, table)} WHERE id IN (SELECT unnest(${literalList(ids)}))`;
  const rows = await rowsAt(shelf, table, (await shelf.database.value<number[] | null>(stored)) ?? []);
  return new Map(rows.map((row) => [row.id, row]));
}

export async function leadersOf(
  shelf: Shelf,
  { step, set, side, place }: z.infer<typeof leadersRequest>,
): Promise<Leaders> {
  const run = shelf.runOf(step);
  const settings = settingsOf(run);
  const name = rankingName(set, side, settings.per_query ?? 0);
  const output = run.outputs?.find(({ path }) => basename(path) === name && basename(dirname(path)) === "per_query");
  if (!output) return { queries: 0, rows: [] };
  // Only a file that the step wrote, and as it wrote it.
  const path = resolve(shelf.pipeline.baseDir, output.path);
  if ((await shelf.project.digests.of(path)) !== output.sha256)
    throw new UserError(`${output.path} was changed or removed. "corpusmith run" writes it again.`);
  const ranked = readFileSync(path, "utf8")
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line) as { query_id: string; score: number; id: string });
  const queryIds = [...new Set(ranked.map(({ query_id }) => query_id))];
  const own = ranked.filter(({ query_id }) => query_id === queryIds[place]).slice(0, MOST_LEADERS);
  if (own.length === 0) return { queries: queryIds.length, rows: [] };
  const documents = await rowsWithIds(
    shelf,
    run.table,
    own.map(({ id }) => id),
  );
  const { table } = shelf.runOf(querySources(settings as ModelSettings).find((source) => source.name === set)!.from);
  const query = hasLineage(table)
    ? (await rowsWithIds(shelf, table, [queryIds[place]!])).get(queryIds[place])
    : undefined;
  const rows = own.map(({ id, score }) => ({ score_for_query: score, id, ...documents.get(id) }));
  return { queries: queryIds.length, query, rows };
}
