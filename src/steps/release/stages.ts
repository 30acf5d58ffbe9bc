/** The rows, rejects and reports of the steps before an export. */

import { join } from "node:path";
import { jsonLinesFile, textFile } from "../../engine/planned-files.ts";
import type { PlannedFile } from "../../engine/publish.ts";
import type { TableContext } from "../../engine/step.ts";
import { fileNameFor } from "../../formats/paths.ts";
import { shownUrl } from "../../remote/http.ts";
import { isRemote } from "../../remote/remote.ts";
import type { Run } from "../../store/project.ts";
import { columnNamed } from "../../store/record.ts";
import { visibleColumns } from "../../store/table.ts";
import { pairSuffix, partsBy } from "./parts.ts";

function withoutCredentials(_key: string, value: unknown): unknown {
  return typeof value === "string" && isRemote(value) ? shownUrl(value) : value;
}

export function reportFile({ step, uses, report }: Run, folder: string): PlannedFile {
  return textFile(
    join(folder, `${step}.json`),
    `${JSON.stringify({ step, uses, ...report }, withoutCredentials, 2)}\n`,
  );
}

/** One step's rows and rejects: a source's by dataset, a split's by split, any other's in one file. */
export async function stageFiles(
  context: TableContext<unknown>,
  { step, uses, inputs, table, rejects }: Run,
  folder: string,
): Promise<PlannedFile[]> {
  const { database, project } = context;
  const suffix = pairSuffix(table);
  const isSource = inputs.length === 0;
  const parts = await partsBy(
    context,
    table,
    isSource ? "dataset" : columnNamed(table, "split")?.by === uses ? "split" : "",
    step,
  );
  const files = parts.map(([part, condition]) => {
    const name = fileNameFor(part);
    const rows = { relation: `(FROM ${project.view(table)} WHERE ${condition})`, columns: visibleColumns(table) };
    return jsonLinesFile(database, join(folder, step, isSource ? name : "", `${name}${suffix}.jsonl`), rows);
  });
  if (!rejects) return files;
  const rejected = { relation: project.view(rejects), columns: visibleColumns(rejects) };
  return [...files, jsonLinesFile(database, join(folder, step, `${step}${suffix}.rejected.jsonl`), rejected)];
}
