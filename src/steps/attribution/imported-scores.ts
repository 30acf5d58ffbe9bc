/** `attribute` with `bergson_scores`: lays scores that Bergson computed over the rows that they were computed for. */
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { claimColumns } from "../../engine/columns.ts";
import type { PlanContext, TableContext, TableOutcome } from "../../engine/step.ts";
import { DATA_FOLDER, INFO_FILE, readScores, SCORES_FILE, scoreFolderInfo } from "../../formats/bergson-scores.ts";
import { readHfDataset } from "../../formats/hf-dataset.ts";
import { resolvePath } from "../../formats/paths.ts";
import type { Row } from "../../sql/database.ts";
import { withStagedRows } from "../../sql/transfer.ts";
import { fetchInOrder } from "../../store/keyed-rows.ts";
import { ROW_KEY } from "../../store/record.ts";
import { DETAIL, REASON, rowCount } from "../../store/table.ts";
import { sum, toArray } from "../../util/collections.ts";
import { SettingError, UserError } from "../../util/errors.ts";
import { plural } from "../../util/units.ts";
import { addedColumns, publishOutputs, scoreColumn } from "./outputs.ts";
import { type Settings, setNames } from "./settings.ts";

function foldersOf({ settings, baseDir }: PlanContext<Settings>, set: string): string[] {
  return toArray(settings.bergson_scores![set]).map((path) => resolvePath(baseDir, path));
}

export function importedFiles(context: PlanContext<Settings>): string[] {
  return setNames(context.settings)
    .flatMap((set) => foldersOf(context, set))
    .flatMap((folder) => {
      scoreFolderInfo(folder);
      const data = existsSync(join(folder, DATA_FOLDER)) ? readdirSync(join(folder, DATA_FOLDER)).sort() : [];
      return [SCORES_FILE, INFO_FILE, ...data.map((name) => join(DATA_FOLDER, name))].map((name) => join(folder, name));
    });
}

/** Each row's score, with what data.hf says of the row. */
async function* scoredRows(folders: string[]): AsyncGenerator<Row, undefined> {
  for (const folder of folders) {
    const data = (async function* (): AsyncGenerator<Row, undefined> {
      if (existsSync(join(folder, DATA_FOLDER)))
        for await (const batch of readHfDataset(join(folder, DATA_FOLDER))) yield* batch;
    })();
    // SQL would rank NaN above every number.
    for await (const score of readScores(folder))
      yield { ...(await data.next()).value, score: Number.isFinite(score) ? score : null };
  }
}

function verdictOf(row: Row, sets: string[], found: Row[]): Row {
  const stranger = found.find(({ id }) => id != null && ![row.id, row.upstream_id].includes(String(id)));
  if (stranger)
    throw new UserError(`The scores are in another order than the rows: ${row.id} would get those of ${stranger.id}.`);
  const scored = found.find(({ score }) => score !== null);
  if (!scored) return { ...row, [REASON]: "not_scored", [DETAIL]: "It has no finite score that is marked as written." };
  const scores = Object.fromEntries(sets.map((set, index) => [scoreColumn(set), found[index]!.score]));
  return { ...row, ...scores, length: scored.length, loss: scored.loss };
}

export async function importScores(context: TableContext<Settings>): Promise<TableOutcome> {
  const { database, project, table, settings } = context;
  const adds = claimColumns("attribute", context, addedColumns(context));
  const sets = setNames(settings);
  for (const set of sets) {
    const count = sum(foldersOf(context, set).map((folder) => scoreFolderInfo(folder).num_items));
    if (count === rowCount(table) || (context.inputs[0]!.partial && count > rowCount(table))) continue;
    throw new SettingError(
      ["bergson_scores", set],
      `it has ${plural(count, "score")}, but the input has ${plural(rowCount(table), "row")}. They are matched by their order.`,
    );
  }
  const streams = sets.map((set) => scoredRows(foldersOf(context, set)));
  const texts = (...names: string[]): typeof adds => names.map((name) => ({ name, type: "VARCHAR" }));
  const columns = [{ name: ROW_KEY, type: "BIGINT" }, ...texts(REASON, DETAIL), ...adds];
  for (const shard of table.shardRows.keys()) {
    const view = project.view(table, { shard, keyed: true, columns: ["id", "upstream_id"] });
    const verdicts: Row[] = [];
    for (const row of await fetchInOrder(database, view, texts("id", "upstream_id")))
      verdicts.push(verdictOf(row, sets, await Promise.all(streams.map(async (each) => (await each.next()).value!))));
    const values = columns.map((column) => ({ ...column, values: verdicts.map((verdict) => verdict[column.name]) }));
    const into = shard === 0 ? "CREATE OR REPLACE TABLE _cs_imported AS" : "INSERT INTO _cs_imported";
    await withStagedRows(database, verdicts.length, values, (staged) => database.run(`${into} FROM ${staged}`));
  }
  await Promise.all(streams.map((each) => each.return(undefined)));
  const outcome = await context.writer.writeVerdicts(database, table, "FROM _cs_imported", { adds });
  await database.run("DROP TABLE _cs_imported");
  return publishOutputs(context, outcome, sets);
}
