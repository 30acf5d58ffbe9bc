/** Moses and TSV files have no room for ids. Ours have a file beside them with each line's other columns, as JSON. */
import { UserError } from "../util/errors.ts";
import type { ByteSource } from "./encoding.ts";
import type { Entries } from "./entry.ts";
import { parseRecord } from "./json.ts";
import { LineCursor } from "./lines.ts";

export const LINEAGE_SUFFIX = ".lineage";

export async function* withLineage(entries: Entries, sidecar: ByteSource): Entries {
  const cursor = new LineCursor(sidecar);
  const outOfStep = (): UserError =>
    new UserError(
      `${sidecar.name} does not have one line for each row of the file beside it. Delete it to read that file as new data.`,
    );
  try {
    for await (const batch of entries) {
      const first = cursor.taken + 1;
      const lines = await cursor.take((batch.at(-1)?.line ?? cursor.taken) - cursor.taken);
      for (const entry of batch) {
        const fields = parseRecord(lines[entry.line - first] ?? "", entry.line).fields;
        if (!fields) throw outOfStep();
        if (entry.fields) entry.fields = { ...fields, ...entry.fields };
      }
      yield batch;
    }
    if (!(await cursor.drain())) throw outOfStep();
  } finally {
    await cursor.close();
  }
}
