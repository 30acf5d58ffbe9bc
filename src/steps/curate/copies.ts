/** What both kinds of deduplication do with the copies that they find. */
import { claimColumns } from "../../engine/columns.ts";
import type { TableContext } from "../../engine/step.ts";
import { literal } from "../../sql/quote.ts";
import { type Column, columnNamed, ROW_KEY, SHARD_SPAN } from "../../store/record.ts";
import { DETAIL, type Outcome, REASON } from "../../store/table.ts";

const LISTS = { copy_datasets: "dataset", copy_licenses: "license" };
/** Lists cannot spill to disk, so they are built for this many shards at a time. */
const SHARDS_PER_ROUND = 2;

export interface Copies {
  /** A table of each copy's `ROW_KEY` and, as `target`, that of the row that it repeats. */
  links: string;
  reason: string;
  /** One more column for kept rows: a query for `ROW_KEY` and its value, and SQL for the rows that this leaves out. */
  also?: { column: Column; query: string; otherwise: string };
}

/** Rejects copies, naming the row that each repeats, and lists their datasets and licences on that row. */
export async function rejectCopies(
  context: TableContext<unknown, unknown>,
  { links, reason, also }: Copies,
): Promise<Outcome> {
  const { database, project, table, writer } = context;
  const listed = Object.keys(LISTS);
  // Lists from an earlier deduplication are extended, not replaced.
  const hasLists = listed.every(
    (name) => columnNamed(table, name)?.by && columnNamed(table, name)?.type === "VARCHAR[]",
  );
  const listColumns = listed.map((name) => ({ name, type: "VARCHAR[]", by: "dedup" }));
  if (!hasLists) claimColumns("dedup", context, listColumns);
  const rows = project.view(table, { keyed: true, columns: ["id", "dataset", "license", ...(hasLists ? listed : [])] });

  const brought = Object.entries(LISTS).map(
    ([list, column]) => `${hasLists ? `list_append(${list}, ${column})` : `[${column}]`} AS ${list}`,
  );
  await database.run(
    `CREATE OR REPLACE TABLE _cs_brought AS SELECT DISTINCT target, ${brought.join(", ")}
     FROM ${links} JOIN ${rows} USING (${ROW_KEY}) ORDER BY target`,
  );
  await database.run(
    `CREATE OR REPLACE TABLE _cs_survivors (${ROW_KEY} BIGINT, ${listed.map((list) => `${list} VARCHAR[]`).join(", ")})`,
  );
  for (let shard = 0; shard < table.storedRows.length; shard += SHARDS_PER_ROUND) {
    await database.run(
      `INSERT INTO _cs_survivors SELECT target, ${listed.map((list) => `flatten(list(${list}))`).join(", ")} FROM _cs_brought
       WHERE target >= ${shard * SHARD_SPAN} AND target < ${(shard + SHARDS_PER_ROUND) * SHARD_SPAN} GROUP BY target`,
    );
  }
  await database.run(
    `CREATE OR REPLACE TABLE _cs_named AS SELECT link.${ROW_KEY}, id AS duplicate_of
     FROM ${links} link JOIN ${rows} survivor ON survivor.${ROW_KEY} = link.target`,
  );

  const earlier = (list: string): string => (hasLists ? `input.${list}` : "[]");
  const verdicts = `SELECT *, CASE WHEN duplicate_of IS NOT NULL THEN ${literal(reason)} END AS ${REASON},
      'Repeats ' || duplicate_of AS ${DETAIL}
    FROM (FROM _cs_named UNION ALL BY NAME FROM _cs_survivors) ${also ? `FULL JOIN (${also.query}) USING (${ROW_KEY})` : ""}`;
  const merged = (list: string): string =>
    `CASE WHEN verdict.${list} IS NULL THEN ${earlier(list)} ELSE list_sort(list_distinct(list_concat(verdict.${list}, ${earlier(list)}))) END`;
  const outcome = await writer.writeVerdicts(database, table, verdicts, {
    adds: also ? [...listColumns, also.column] : listColumns,
    explains: [{ name: "duplicate_of", type: "VARCHAR" }],
    values: {
      ...Object.fromEntries(listed.map((list) => [list, merged(list)])),
      ...(also && { [also.column.name]: `coalesce(verdict.${also.column.name}, ${also.otherwise})` }),
    },
  });
  await database.run(`DROP TABLE _cs_brought; DROP TABLE _cs_survivors; DROP TABLE _cs_named; DROP TABLE ${links}`);
  return outcome;
}
