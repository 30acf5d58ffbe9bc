import { realpathSync } from "node:fs";
import * as z from "zod";
import { defineStep, type PlanContext, type TableContext } from "../../engine/step.ts";
import { findFiles } from "../../formats/paths.ts";
import { QueryError } from "../../sql/database.ts";
import { literal } from "../../sql/quote.ts";
import type { Run } from "../../store/project.ts";
import { columnNamed, HIDDEN_PREFIX, hasLineage, LINEAGE, LINEAGE_COLUMNS, ROW_KEY } from "../../store/record.ts";
import { DETAIL, REASON, type Table } from "../../store/table.ts";
import { createViews, mentions, userQuery } from "../../store/views.ts";
import { SettingError } from "../../util/errors.ts";
import { suggest } from "../../util/suggest.ts";
import { plural } from "../../util/units.ts";

export const settings = z.strictObject({
  query: z.string().min(1).describe("One SELECT in DuckDB's dialect."),
});
type Settings = z.infer<typeof settings>;

/** The data files that the query names, so that a change to one makes the step out of date. */
function filesNamed({ settings, baseDir }: PlanContext<Settings>): string[] {
  const quoted =
    settings.query.match(/(?<=')[^'\n]{1,500}\.(?:[ct]sv|jsonl?|ndjson|parquet|txt)(?:\.gz|\.zst)?(?=')/gi) ?? [];
  return quoted.flatMap((path) => {
    const { files } = findFiles(baseDir, path);
    // DuckDB looks in the current folder first, and has no setting that stops it.
    const [nearer] = files.length > 0 ? findFiles(process.cwd(), path).files : [];
    if (!nearer || realpathSync(nearer) === realpathSync(files[0]!)) return files;
    throw new SettingError(
      ["query"],
      `"${path}" is in the current folder as well as beside the config. Run corpusmith from ${baseDir}.`,
    );
  });
}

/** Without its texts and comments. */
function codeOf(query: string): string {
  return query.replace(/'(?:[^']|'')*'|--.*|\/\*[\s\S]*?\*\//g, " ");
}

/** Whether `input` stands where a table does. It is a usual name for a column too. */
function readsInput({ query }: Settings): boolean {
  return /\b(from|join)\s+([\w"-]+(\s+as)?(\s+\w+)?\s*,\s*)*"?input(?![\w-])/i.test(codeOf(query));
}

/** The steps that the query names, those after a FROM first, since the first is where its rows come from. */
function stepsNamed({ query }: Settings, earlier: readonly string[]): string[] {
  const code = codeOf(query);
  const place = (name: string): number => {
    const selected = code.search(new RegExp(`\\bfrom\\s+"?${name}(_rejected)?(?![\\w-])`, "i"));
    return selected < 0 ? code.length : selected;
  };
  return earlier.filter((name) => mentions(code, name)).sort((a, b) => place(a) - place(b));
}

async function assertLineageKept({ database, project }: TableContext<Settings>, inputs: Run[]): Promise<void> {
  const tables = inputs.flatMap(({ table, rejects }) => (rejects ? [table, rejects] : [table])).filter(hasLineage);
  const fingerprint = `hash(${LINEAGE.map((name) => `${name}::VARCHAR`).join(", ")})`;
  const known = tables.map((table) => `SELECT ${fingerprint} FROM ${project.view(table, { columns: LINEAGE })}`);
  const isAltered = known.length > 0 ? `${fingerprint} NOT IN (${known.join(" UNION ALL ")})` : "true";
  const altered = await database.value(`SELECT count(*) FROM _cs_answer WHERE ${isAltered}`);
  if (altered > 0) {
    throw new SettingError(
      ["query"],
      `it alters the lineage columns of ${plural(altered, "row")}. Pass ${LINEAGE.join(", ")} through unchanged, or leave them out to make a plain table.`,
    );
  }
  const repeated = await database.value<string | null>(
    "SELECT min(id) FROM (SELECT id FROM _cs_answer GROUP BY id HAVING count(*) > 1)",
  );
  if (repeated)
    throw new SettingError(
      ["query"],
      `it gives more than one row with the id ${repeated}. To make children, use "map".`,
    );
}

async function rowsLeftOut({ database, project, writer, table }: TableContext<Settings>): Promise<Table> {
  const verdicts = `SELECT ${ROW_KEY}, 'not_selected' AS ${REASON}, NULL AS ${DETAIL}
    FROM ${project.view(table, { keyed: true, columns: ["id"] })} ANTI JOIN _cs_answer USING (id)`;
  return (await writer.writeVerdicts(database, table, verdicts)).rejects;
}

export const sql = defineStep({
  uses: "sql",
  summary: "Makes a table with a query over earlier steps.",
  description: `Each earlier step is a view \`<step>\`, and its rejects are \`<step>_rejected\`. The step above, or the one in
\`from\`, is also \`input\`. Paths in the query are relative to the config.

A result that has all the lineage columns must have them unchanged, with each id once. It is put in position order, and input
rows that it lacks are rejects with the reason \`not_selected\`. A result without them is a plain table in the query's order,
which can be shown, queried and exported.`,
  version: 1,
  shape: "table",
  settings,
  takesPlainTables: true,
  readsRejects: true,
  references: (settings, earlier) => stepsNamed(settings, earlier).map((step) => ({ step, path: ["query"] })),
  ignoresInput: (settings, earlier) => stepsNamed(settings, earlier).length > 0 && !readsInput(settings),
  files: filesNamed,
  async run(context) {
    const { database, project, writer, table, inputs } = context;
    await database.withConnection(async (connection) => {
      await createViews(connection, project, inputs[0]!, "input");
      for (const run of inputs) await createViews(connection, project, run);
      await connection.run(
        `SET file_search_path = ${literal(context.baseDir)}; SELECT setseed(${Math.sin(context.seed)})`,
      );
      try {
        const answer = `CREATE OR REPLACE TABLE _cs_answer AS FROM ${userQuery(context.settings.query)}`;
        await connection.onOneThread(() => connection.run(answer));
      } catch (error) {
        if (!(error instanceof QueryError)) throw error;
        const earlier = context.stepNames.slice(0, context.stepNames.indexOf(context.name));
        const { missingTable: name, summary } = error;
        throw new SettingError(
          ["query"],
          name ? `there is no step "${name}" above. ${suggest(name, earlier)}` : summary,
        );
      }
    });
    const columns = await database.describe("FROM _cs_answer");
    const reserved = columns.find(({ name }) => name.startsWith(HIDDEN_PREFIX));
    if (reserved) throw new SettingError(["query"], `column names that start with ${HIDDEN_PREFIX} are reserved.`);
    // DuckDB renames the second of two columns with one name, which would pass for the first being replaced.
    const twin = columns.find(
      ({ name }) => /[_:]1$/.test(name) && LINEAGE.includes(name.slice(0, -2)) && !columnNamed(table, name),
    );
    const like = { languages: table.languages, columns: inputs.flatMap((run) => run.table.columns) };
    const isTraced = hasLineage({ columns });
    if (twin && isTraced)
      context.note(`The query gives "${twin.name.slice(0, -2)}" twice. The second is kept as "${twin.name}".`);
    if (isTraced) await assertLineageKept(context, inputs);
    const typed = LINEAGE_COLUMNS.map(({ name, type }) => `${name}::${type} AS ${name}`).join(", ");
    const ordered = isTraced ? `SELECT * REPLACE (${typed}) FROM _cs_answer ORDER BY position, id` : "FROM _cs_answer";
    const result = await writer.writeTable(database, "answer", ordered, like);
    const rejects = isTraced && hasLineage(table) ? await rowsLeftOut(context) : undefined;
    await database.run("DROP TABLE _cs_answer");
    return { table: result, rejects };
  },
});
