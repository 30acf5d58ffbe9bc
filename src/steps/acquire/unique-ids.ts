/** Gives the rows that `read` has stored their final order and ids. */
import type { TableContext } from "../../engine/step.ts";
import { literal } from "../../sql/quote.ts";
import { holdsPairs, ROW_KEY, textColumns } from "../../store/record.ts";
import { sidesSql } from "../../store/sides.ts";
import { DETAIL, REASON, type Table } from "../../store/table.ts";
import { REJECTS_TABLE } from "./intake.ts";

/** Sorts rows of a release back into position order. A row that was read twice, as from both directions, is kept once. */
export async function restoreOrder({ database, project, writer }: TableContext<unknown>, table: Table): Promise<Table> {
  const rows = project.view(table, { keyed: true });
  const content = textColumns(table).length > 0 ? sidesSql(table) : [];
  const identity = ["id", "root_id", "position", ...content.map((side) => `md5(${side})`)].join(", ");
  await database.run(
    `CREATE OR REPLACE TABLE _cs_again AS SELECT ${ROW_KEY}, id, dataset, position FROM ${rows}
     QUALIFY row_number() OVER (PARTITION BY ${identity} ORDER BY ${ROW_KEY}) > 1`,
  );
  await database.run(
    `INSERT INTO ${REJECTS_TABLE} BY NAME
     SELECT id, dataset, position, 'read_twice' AS reason, 'The same row of a release was read before.' AS detail
     FROM _cs_again ORDER BY ${ROW_KEY}`,
  );
  const once = `SELECT * EXCLUDE (${ROW_KEY}) FROM ${rows} ANTI JOIN _cs_again USING (${ROW_KEY}) ORDER BY position, id, ${ROW_KEY}`;
  return writer.writeTable(database, "sorted", once, table);
}

/** Gives the second row with an id the suffix ~2, the third ~3, and so on. */
export async function suffixRepeatedIds(context: TableContext<unknown>, table: Table): Promise<Table> {
  const { database, project, writer } = context;
  const rows = project.view(table, { keyed: true, columns: ["id", "root_id"] });
  // Grouping by hash keeps the index small; a collision only adds a candidate.
  const repeats = await database.run(
    `CREATE OR REPLACE TABLE _cs_repeats AS
     SELECT *, row_number() OVER (PARTITION BY id ORDER BY ${ROW_KEY}) AS copy FROM ${rows}
     WHERE hash(id) IN (SELECT hash(id) AS key FROM ${rows} GROUP BY key HAVING count(*) > 1) QUALIFY copy > 1`,
  );
  let suffixed = table;
  if (repeats > 0) {
    let mark = "~";
    const newId = (): string => `id || ${literal(mark)} || copy`;
    const clashes = (): string =>
      `SELECT count(*) FROM _cs_repeats WHERE ${newId()} IN (SELECT id FROM ${rows} WHERE contains(id, '~'))`;
    while ((await database.value(clashes())) > 0) mark += "~";
    const verdicts = `SELECT ${ROW_KEY}, NULL AS ${REASON}, NULL AS ${DETAIL}, ${newId()} AS id,
      CASE WHEN root_id = id THEN ${newId()} END AS root_id FROM _cs_repeats`;
    suffixed = (await writer.writeVerdicts(database, table, verdicts, { edits: ["id", "root_id"] })).table;
    context.count("repeated_ids", repeats);
  }
  await database.run("DROP TABLE _cs_repeats");
  return suffixed;
}

/** Pairs that were read with no `languages` are pairs all the same, if their tags name just two. */
export async function withInferredLanguages(
  { database, project }: TableContext<unknown>,
  table: Table,
): Promise<Table> {
  if (table.languages.length > 0 || !holdsPairs({ ...table, languages: ["", ""] })) return table;
  const tags = project.view(table, { keyed: true, columns: ["source_lang", "target_lang"] });
  const found = await database.rows<{ tag: unknown }>(
    `SELECT tag FROM (SELECT ${ROW_KEY} * 2 AS place, source_lang AS tag FROM ${tags} UNION ALL SELECT ${ROW_KEY} * 2 + 1, target_lang FROM ${tags})
     GROUP BY tag ORDER BY min(place) LIMIT 3`,
  );
  const languages = found.map(({ tag }) => tag).filter((tag) => typeof tag === "string");
  return found.length === 2 && languages.length === 2 ? { ...table, languages } : table;
}
