/** Checks a project's files against their checksums, and its tables against the lineage rules. */
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Database } from "../sql/database.ts";
import { identifier } from "../sql/quote.ts";
import { sha256OfFile } from "../util/files.ts";
import { plural } from "../util/units.ts";
import { isPerturbed } from "./candidates.ts";
import { layerOwners, type Project, RUN_FILE, type Run, runDir } from "./project.ts";
import { columnNamed, hasLineage, LINEAGE, MEMBER_IDS, textColumns } from "./record.ts";
import type { Table } from "./table.ts";

export interface Finding {
  step: string;
  rule:
    | "path_mismatch"
    | "damaged_file"
    | "duplicate_id"
    | "missing_parent"
    | "cross_document_ancestry"
    | "altered_lineage"
    | "lost_rows"
    | "split_leak";
  message: string;
}

type Report = (rule: Finding["rule"], message: string) => void;

async function checkFile(path: string, sha256: string, remedy: string, report: Report): Promise<void> {
  if (!existsSync(path)) report("damaged_file", `${path} is missing. "corpusmith run" makes it again.`);
  else if ((await sha256OfFile(path)) !== sha256)
    report("damaged_file", `${path} does not match its checksum. ${remedy}`);
}

async function checkStoredFiles(project: Project, id: string, report: Report): Promise<void> {
  const entry = project.manifest.runs[id]!;
  const run = project.run(id);
  if (entry.path !== runDir(id)) {
    return report("path_mismatch", `The manifest puts run ${id} at ${entry.path}, but it belongs at ${runDir(id)}.`);
  }
  const record = join(project.workDir, entry.path, RUN_FILE);
  if (!run) return report("damaged_file", `${record} is missing, or disagrees with its manifest entry.`);
  if (run.id !== id || run.step !== entry.step) {
    report("path_mismatch", `${record} is of step "${run.step}", but its manifest entry says "${entry.step}".`);
  }
  for (const [name, { sha256 }] of Object.entries(run.parts)) {
    await checkFile(join(project.workDir, entry.path, name), sha256, "Delete it, and run again.", report);
  }
  for (const owner of layerOwners(run).filter((other) => !project.manifest.runs[other])) {
    report("path_mismatch", `Run ${id} reads parts of ${runDir(owner)}, which the manifest does not list.`);
  }
}

function inputsOf(project: Project, run: Run): Run[] {
  return run.inputs.flatMap((input) => project.run(input.run) ?? []);
}

/** Whether the step made rows out of several, which it may take from any step that it descends from. */
function joinsRows(run: Run): boolean {
  return columnNamed(run.table, MEMBER_IDS)?.by === run.uses;
}

/** The runs that a run's rows may come from. The first is its input. */
function sourcesOf(project: Project, run: Run): Run[] {
  const sources = new Set(inputsOf(project, run));
  if (joinsRows(run)) for (const source of sources) for (const input of inputsOf(project, source)) sources.add(input);
  return [...sources];
}

async function checkLineage(database: Database, project: Project, run: Run, report: Report): Promise<void> {
  const lineageOf = (table: Table): string => project.view(table, { columns: LINEAGE });
  const check = async (rule: Finding["rule"], problem: string, ids: string): Promise<void> => {
    const [found] = await database.rows<{ rows: number; id: string }>(
      `SELECT count(*) AS rows, min(id) AS id FROM (${ids})`,
    );
    if (found!.rows > 0) report(rule, `${plural(found!.rows, "row")} ${problem}, such as ${found!.id}.`);
  };
  const rows = lineageOf(run.table);
  await check(
    "duplicate_id",
    "with the id of another",
    `SELECT id FROM ${rows} GROUP BY id HAVING count(*) > 1 OR id IS NULL`,
  );
  await check(
    "cross_document_ancestry",
    "with no parent, but another row as root",
    `SELECT id FROM ${rows} WHERE parent_id IS NULL AND root_id IS DISTINCT FROM id`,
  );

  // A source's rows were checked where they were made; any other row is an input row, or the child of one.
  const inputs = sourcesOf(project, run).filter(({ table }) => hasLineage(table));
  if (inputs.length > 0) {
    const tables = inputs.flatMap(({ table, rejects }) =>
      rejects && hasLineage(rejects) ? [table, rejects] : [table],
    );
    const before = `(${tables.map(lineageOf).join(" UNION ALL ")})`;
    const differs = (columns: string[]): string =>
      columns.map((name) => `own.${name} IS DISTINCT FROM other.${name}`).join(" OR ");
    const born = `(FROM ${rows} ANTI JOIN ${before} USING (id))`;
    await check(
      "altered_lineage",
      "with lineage columns that differ from the step before",
      `SELECT DISTINCT id FROM ${rows} own JOIN ${before} other USING (id) WHERE ${differs(LINEAGE)}`,
    );
    await check(
      "missing_parent",
      "whose parent is not in the step before",
      `SELECT id FROM ${born} own ANTI JOIN ${before} other ON own.parent_id = other.id`,
    );
    await check(
      "cross_document_ancestry",
      "from another document than their parent",
      `SELECT DISTINCT own.id FROM ${born} own JOIN ${before} other ON own.parent_id = other.id
       WHERE ${differs(["root_id", "dataset", "position"])}`,
    );
    const fates = [`SELECT id FROM ${rows}`, `SELECT parent_id FROM ${rows} WHERE parent_id IS NOT NULL`];
    if (joinsRows(run)) {
      const members = `(SELECT id, split, unnest(${MEMBER_IDS}) AS member FROM ${project.view(run.table, { columns: ["id", "split", MEMBER_IDS] })})`;
      fates.push(`SELECT member FROM ${members}`);
      await check(
        "missing_parent",
        "with a member that is in no step before",
        `SELECT DISTINCT id FROM ${members} own ANTI JOIN ${before} other ON own.member = other.id`,
      );
      await check(
        "split_leak",
        "with a member whose root is in another split too",
        `SELECT DISTINCT own.id FROM ${members} own JOIN (SELECT DISTINCT id, root_id FROM ${before}) other ON own.member = other.id
         QUALIFY min(split) OVER (PARTITION BY root_id) <> max(split) OVER (PARTITION BY root_id)`,
      );
    }
    if (run.rejects) fates.push(`SELECT unnest([id, parent_id]) FROM ${lineageOf(run.rejects)}`);
    await check(
      "lost_rows",
      "of the input neither kept, rejected nor turned into children",
      `SELECT id FROM ${lineageOf(inputs[0]!.table)} ANTI JOIN (${fates.join(" UNION ALL ")}) fates USING (id)`,
    );
  }

  // The user's own "split" column makes no promise; ours does.
  if (!columnNamed(run.table, "split")?.by) return;
  // DuckDB's own hash is often equal for texts that differ in two places.
  const splitBy = (key: string): string =>
    `SELECT id, split, md5_number_lower(${identifier(key)}) AS key FROM ${project.view(run.table, { columns: [...new Set(["id", "split", key])] })}
     WHERE ${identifier(key)} <> ''`;
  const ties = {
    "a root": ["root_id"],
    "a group": columnNamed(run.table, "group_id")?.by ? ["group_id"] : [],
    // Two texts can become the same by their edits. `compose` leaves those out.
    "a text": isPerturbed(run.table) && !columnNamed(run.table, MEMBER_IDS) ? [] : textColumns(run.table),
  };
  for (const [what, keys] of Object.entries(ties).filter(([, keys]) => keys.length > 0)) {
    const members = keys.map(splitBy).join(" UNION ALL ");
    await check(
      "split_leak",
      `sharing ${what} with a row of another split`,
      `SELECT DISTINCT id FROM (${members}) SEMI JOIN
         (SELECT key FROM (${members}) GROUP BY key HAVING min(split) <> max(split)) mixed USING (key)`,
    );
  }
}

/** Checks the files of every committed run, and the tables and exported files of `current`. */
export async function verifyProject(
  database: Database,
  project: Project,
  baseDir: string,
  current: Run[],
): Promise<Finding[]> {
  const findings: Finding[] = [];
  const reporter =
    (step: string): Report =>
    (rule, message): void => {
      findings.push({ step, rule, message });
    };
  const unreadable = new Set<string>();
  for (const [id, { step }] of Object.entries(project.manifest.runs)) {
    const before = findings.length;
    await checkStoredFiles(project, id, reporter(step));
    if (findings.length > before) unreadable.add(id);
  }
  for (const [step, id] of Object.entries(project.manifest.steps)) {
    if (project.manifest.runs[id]?.step !== step) {
      reporter(step)("path_mismatch", `The manifest gives step "${step}" the run ${id}, which is not one of its runs.`);
    }
  }
  for (const run of current) {
    const report = reporter(run.step);
    for (const { path, sha256 } of run.outputs ?? []) {
      await checkFile(
        resolve(baseDir, path),
        sha256,
        "It was edited after the export. To restore it, delete it and run again.",
        report,
      );
    }
    const involved = [run, ...sourcesOf(project, run)];
    const isReadable = involved.flatMap(layerOwners).every((id) => project.manifest.runs[id] && !unreadable.has(id));
    if (isReadable && hasLineage(run.table)) await checkLineage(database, project, run, report);
  }
  return findings;
}
