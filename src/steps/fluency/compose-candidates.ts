/**
 * Gathers what `compose` chooses from into `_cs_candidates`: a row for each id, with its place, split and scores,
 * and a `reason` once it is left out. It holds no text, so that every policy works on a few bytes a row.
 */
import { identifier } from "../../sql/quote.ts";
import { isPerturbed, ORIGINAL, placeSql, scoreColumns } from "../../store/candidates.ts";
import { type Column, columnNamed, hasLineage, ROW_KEY, textColumns } from "../../store/record.ts";
import { type Table, visibleColumns } from "../../store/table.ts";
import { SettingError } from "../../util/errors.ts";
import type { ComposeContext } from "./compose-settings.ts";

export interface Candidates {
  /** A candidate's `home` is the last of these that holds it, and `stored` is its key there. */
  homes: Table[];
  /** The columns of any of them. */
  columns: Column[];
  /** The names of the score columns. */
  scores: string[];
  /** The columns that are merged from all homes: the scores, and the ids of their references. */
  merged: string[];
}

interface Home {
  table: Table;
  relation: string;
}

/** Where `from` names only perturbations, the originals are those that they were made from. */
async function unlistedOriginals({ database, project, inputs, ancestors, runOf }: ComposeContext): Promise<Home[]> {
  const listed = inputs
    .map(({ table }) => `SELECT ${placeSql(table).base} AS base, id FROM ${project.view(table)}`)
    .join(" UNION ALL ");
  if (await database.value<boolean>(`SELECT EXISTS (FROM (${listed}) WHERE base = id)`)) return [];
  const parents = ancestors.filter(({ uses }) => uses === "perturb").map((run) => runOf(run.inputs[0]!.step).table);
  return [...new Set(parents)].map((table) => ({
    table,
    relation: `(FROM ${project.view(table, { keyed: true })} WHERE id IN (SELECT base FROM (${listed})))`,
  }));
}

function narrowSql({ table, relation }: Home, home: number, merged: string[]): string {
  const { layer, base, method, step } = placeSql(table);
  const scores = merged.filter((name) => columnNamed(table, name)).map((name) => `, ${identifier(name)}`);
  return `SELECT id, ${home} AS home, ${ROW_KEY} AS stored, parent_id, root_id, dataset, position, ${layer} AS layer, ${base} AS base_id,
    ${method} AS perturb_method, ${step} AS perturb_step, md5_number_lower(text) AS digest, coalesce(strlen(text), 0) AS bytes,
    ${columnNamed(table, "split") ? "nullif(split::VARCHAR, '')" : "NULL::VARCHAR"} AS split ${scores.join("")} FROM ${relation}`;
}

/** Refuses inputs that give one thing two values. */
async function assertAgree({ database }: ComposeContext, key: string, column: string, advice: string): Promise<void> {
  const torn = await database.value<string | null>(
    `SELECT min(${key}) FROM (SELECT ${key} FROM _cs_listed GROUP BY 1 HAVING min(${identifier(column)}) <> max(${identifier(column)}))`,
  );
  if (torn !== null) throw new SettingError(["from"], `these steps give ${torn} more than one "${column}". ${advice}`);
}

export async function gatherCandidates(context: ComposeContext): Promise<Candidates> {
  const { database, project, inputs, ancestors } = context;
  const unfit = inputs.find(({ table }) => !hasLineage(table) || textColumns(table).join() !== "text");
  if (unfit) throw new SettingError(["from"], `"${unfit.step}" must hold documents, with their lineage columns.`);
  const listed = inputs.map(({ table }) => ({ table, relation: project.view(table, { keyed: true }) }));
  const homes = [...(await unlistedOriginals(context)), ...listed];
  const all = homes.flatMap(({ table }) => visibleColumns(table));
  const columns = [...new Set(all.map(({ name }) => columnNamed({ columns: all }, name)!))];
  const scores = scoreColumns({ columns }).map(({ name }) => name);
  const merged = [
    ...scores,
    ...scores.map((name) => `${name}_reference`).filter((name) => columnNamed({ columns }, name)),
  ];

  await database.run(
    `CREATE OR REPLACE TABLE _cs_listed AS ${homes.map((each, home) => narrowSql(each, home, merged)).join(" UNION ALL BY NAME ")}`,
  );
  await assertAgree(context, "root_id", "split", "Use one split step for all of them.");
  for (const score of scores) await assertAgree(context, "id", score, "List only one of the steps that made it.");
  // A parent need not be among the candidates.
  const parents = ancestors
    .filter(({ uses, table }) => (uses === "perturb" || uses === "read") && isPerturbed(table))
    .map(({ table }) => ` UNION SELECT id, perturb_method, perturb_step FROM ${project.view(table)}`);
  const values = merged.map((name) => `max(${identifier(name)}) OVER (PARTITION BY id) AS ${identifier(name)}`);
  await database.run(
    `CREATE OR REPLACE TABLE _cs_candidates AS
     SELECT own.*, roots.split, CASE WHEN layer > 0 THEN layer - 1 END AS _cs_parent_layer,
       CASE WHEN layer = 1 THEN '${ORIGINAL}' WHEN layer > 1 THEN parent.method END AS _cs_parent_method,
       CASE WHEN layer > 1 THEN parent.step END AS _cs_parent_step, NULL::VARCHAR AS reason
     FROM (SELECT * EXCLUDE (split) ${values.length > 0 ? `REPLACE (${values.join(", ")})` : ""} FROM _cs_listed
       QUALIFY home = max(home) OVER (PARTITION BY id)) own
     LEFT JOIN (SELECT root_id, max(split) AS split FROM _cs_listed GROUP BY root_id) roots USING (root_id)
     LEFT JOIN (SELECT id, min(perturb_method) AS method, min(perturb_step) AS step
       FROM (SELECT id, perturb_method, perturb_step FROM _cs_listed ${parents.join("")}) GROUP BY id) parent ON parent.id = own.parent_id;
     DROP TABLE _cs_listed`,
  );
  return { homes: homes.map(({ table }) => table), columns, scores, merged };
}

/** The candidates that are still in. */
export const OPEN = "(FROM _cs_candidates WHERE reason IS NULL)";

/** Leaves out the open candidates that meet a condition, and returns how many they are. */
export function leaveOut({ database }: ComposeContext, reason: string, condition: string): Promise<number> {
  return database.run(`UPDATE _cs_candidates SET reason = '${reason}' WHERE reason IS NULL AND (${condition})`);
}
