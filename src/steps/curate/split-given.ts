/** The dev and test sets that are given, not drawn: whole datasets, or the rows of another step. */
import type { TableContext } from "../../engine/step.ts";
import { literal } from "../../sql/quote.ts";
import { columnNamed, hasLineage, holdsPairs, ROW_KEY, textColumns } from "../../store/record.ts";
import type { Table } from "../../store/table.ts";
import { matchLanguages } from "../../text/language-tags.ts";
import { SettingError } from "../../util/errors.ts";
import { plural } from "../../util/units.ts";
import { HELD_OUT, type HeldOut, type HeldOutName, inDatasets } from "./split-held-out.ts";
import { addTiesOf, type SplitContext, tieRelations } from "./split-ties.ts";

type Context = TableContext<SplitContext["settings"] & Partial<Record<HeldOutName, HeldOut>>>;

/** The ids of the given dev rows that are tied to a given test set. */
const DEV_IN_TEST = `(SELECT DISTINCT id FROM (FROM _cs_ties WHERE split = 'dev' AND id IS NOT NULL)
  SEMI JOIN (FROM _cs_ties WHERE split = 'test') USING (kind, key))`;

export function isGiven(heldOut?: HeldOut): heldOut is HeldOut {
  return heldOut !== undefined && heldOut.size === undefined;
}

function givenSteps({ settings, runOf }: Context): { name: HeldOutName; step: string; table: Table }[] {
  return HELD_OUT.flatMap((name) => {
    const step = settings[name]?.step;
    return step === undefined ? [] : { name, step, table: runOf(step).table };
  });
}

/** The rows as they were read. */
function sourceTables({ ancestors }: Context): Table[] {
  return ancestors.filter(({ inputs, table }) => inputs.length === 0 && hasLineage(table)).map(({ table }) => table);
}

/** An id that stands for two rows. Texts are compared as they were read, since a step may have changed one copy. */
function clashingId(context: Context, given: Table): Promise<string | null> {
  const { database, project, table } = context;
  const [ours, theirs] = [table, given].map((each) => project.view(each, { columns: ["id", "root_id", "position"] }));
  const originals = sourceTables(context)
    .filter((source) => textColumns(source).join() === textColumns(table).join())
    .map((source) => `SELECT id, list_sort([${textColumns(table).join(", ")}]) AS sides FROM ${project.view(source)}`);
  const clashes = [`SELECT id FROM ${ours} a JOIN ${theirs} b USING (id) WHERE a.position <> b.position`];
  if (originals.length > 1)
    clashes.push(`SELECT id FROM (${originals.join(" UNION ALL ")})
      WHERE id IN (SELECT root_id FROM ${ours} SEMI JOIN ${theirs} USING (root_id)) GROUP BY id HAVING count(DISTINCT sides) > 1`);
  return database.value(`SELECT min(id) FROM (${clashes.join(" UNION ALL ")})`);
}

export async function checkGivenSteps(context: Context): Promise<void> {
  const { table } = context;
  for (const { name, step, table: given } of givenSteps(context)) {
    const hasSameLanguages = !holdsPairs(table) || !matchLanguages(table.languages, given.languages).includes(-1);
    if (!hasLineage(given) || textColumns(given).join() !== textColumns(table).join() || !hasSameLanguages) {
      throw new SettingError(
        [name, "step"],
        `"${step}" must hold the same kind of rows as the input, in the same languages.`,
      );
    }
    const id = await clashingId(context, given);
    if (id !== null) {
      throw new SettingError(
        [name, "step"],
        `"${step}" and the input have different rows with the id ${id}. Give its source another "name".`,
      );
    }
  }
}

async function settle(context: Context, name: HeldOutName, { datasets, step }: HeldOut): Promise<void> {
  const { database, project, table } = context;
  const open = `(FROM ${project.view(table, { keyed: true, columns: ["id", "dataset"] })} ANTI JOIN _cs_settled USING (${ROW_KEY}))`;
  const given = step === undefined ? undefined : context.runOf(step).table;
  const isMember = given ? `id IN ${project.view(given, { columns: ["id"] })}` : inDatasets(datasets);
  const split = literal(name);
  await database.run(`INSERT INTO _cs_settled SELECT ${ROW_KEY}, ${split}, NULL FROM ${open} WHERE ${isMember}`);

  // A test sentence that an earlier step dropped, say as a duplicate, is a test sentence still.
  for (const other of given ? [given] : sourceTables(context))
    await addTiesOf(context, other, inDatasets(datasets), name);
  const relations = [...tieRelations(context)];
  for (const [kind, keys] of relations) {
    await database.run(
      `INSERT INTO _cs_ties SELECT split, NULL, ${literal(kind)}, key FROM ${keys} JOIN _cs_settled USING (${ROW_KEY}) WHERE split = ${split}`,
    );
  }
  const tied = relations.map(
    ([kind, keys]) =>
      `SELECT ${ROW_KEY} FROM ${keys} WHERE key IN (SELECT key FROM _cs_ties WHERE split = ${split} AND kind = ${literal(kind)})`,
  );
  await database.run(
    `INSERT INTO _cs_settled SELECT DISTINCT ${ROW_KEY}, NULL, 'overlaps_${name}'
     FROM (${tied.join(" UNION ALL ")}) ANTI JOIN _cs_settled USING (${ROW_KEY})`,
  );
}

/** Settles the given sets, and creates `_cs_ties` for them. Any other row that is tied to one leaves, since it could be in no split. */
export async function settleGiven(context: Context): Promise<void> {
  await context.database.run("CREATE OR REPLACE TABLE _cs_ties (split VARCHAR, id VARCHAR, kind VARCHAR, key UBIGINT)");
  for (const name of HELD_OUT) {
    const heldOut = context.settings[name];
    if (isGiven(heldOut)) await settle(context, name, heldOut);
  }
}

/** SQL that spells a given pair's languages as the input does. */
function respelledSql(input: Table, given: Table): string {
  if (!holdsPairs(given)) return "";
  const [first, second] = matchLanguages(input.languages, given.languages).map((side) =>
    literal(input.languages[side]!),
  );
  const columns = ["source_lang", "target_lang"].map(
    (column) => `CASE WHEN ${column} = ${literal(given.languages[0]!)} THEN ${first} ELSE ${second} END AS ${column}`,
  );
  return `REPLACE (${columns.join(", ")})`;
}

/** The table with the rows of the given steps added. */
export async function withGivenRows(context: Context, split: Table): Promise<Table> {
  const { database, project, writer, settings } = context;
  if (givenSteps(context).length === 0) return split;
  const parts = givenSteps(context).map(
    ({ name, table }) =>
      `SELECT * ${columnNamed(table, "split") ? "EXCLUDE (split)" : ""} ${respelledSql(split, table)}, ${literal(name)} AS split
       FROM ${project.view(table)} ANTI JOIN ${project.view(context.table, { columns: ["id"] })} USING (id)
       ${name === "dev" ? `ANTI JOIN ${DEV_IN_TEST} USING (id)` : ""}`,
  );
  const shared = settings.dev?.step ? await database.value(`SELECT count(*) FROM ${DEV_IN_TEST}`) : 0;
  context.count("dev_rows_in_test", shared);
  if (shared > 0) context.note(`Left out ${plural(shared, "row")} of "${settings.dev!.step}" that test has too.`);
  const rows = [`FROM ${project.view(split)}`, ...parts].join(" UNION ALL BY NAME ");
  return writer.writeTable(database, "joined", `FROM (${rows}) ORDER BY position, id`, split);
}
