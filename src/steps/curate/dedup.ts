import { hash } from "node:crypto";
import * as z from "zod";
import { requireColumn, requireTaggedText } from "../../engine/columns.ts";
import { defineStep, type StepContext } from "../../engine/step.ts";
import { asLabel } from "../../formats/json.ts";
import { ROW_KEY } from "../../store/record.ts";
import { sidesReader } from "../../store/sides.ts";
import { fold } from "../../text/fold.ts";
import { rejectCopies } from "./copies.ts";

const settings = z.strictObject({
  columns: z.array(z.string()).min(1).optional().describe("Compare these columns instead of the text."),
});

function comparedColumns({ settings: { columns }, input }: StepContext<z.infer<typeof settings>>): string[] {
  return columns?.map((name, index) => requireColumn(input, name, ["columns", index]).name) ?? requireTaggedText(input);
}

export const dedup = defineStep({
  uses: "dedup",
  summary: "Drops exact repeats of a pair or a document. The first one seen stays.",
  description: `Texts are compared after Unicode (NFKC), case and space folding. A pair repeats another when both sides do, in
either direction. A reject has the reason \`duplicate\`, and names the row that it repeats in \`duplicate_of\`.

Adds \`content_hash\` (128 bits of the SHA-256 of the folded text), and \`copy_datasets\` and \`copy_licenses\`, which list
where the dropped copies of a row came from.`,
  version: 1,
  shape: "table",
  settings,
  rows: {
    columns: (context) => ({
      reads: comparedColumns(context),
      adds: [{ name: "content_hash", type: "VARCHAR", describesText: true }],
    }),
    start(context) {
      const columns = comparedColumns(context);
      const textsOf = context.settings.columns
        ? (row: Record<string, unknown>): string[] => columns.map((name) => asLabel(row[name]) ?? "")
        : sidesReader(context.input);
      // Folded text has no tabs, so the sides cannot run together.
      return (rows) =>
        rows.map((row) => ({ set: { content_hash: hash("sha256", textsOf(row).map(fold).join("\t")).slice(0, 32) } }));
    },
  },
  async run(context) {
    const hashes = context.project.view(context.table, { keyed: true, columns: ["content_hash"] });
    // As a number, the hash takes a third of the memory.
    const keyed = `(SELECT ${ROW_KEY}, content_hash::UUID AS content FROM ${hashes})`;
    await context.database.run(
      `CREATE OR REPLACE TABLE _cs_links AS SELECT ${ROW_KEY}, target FROM ${keyed}
       JOIN (SELECT content, min(${ROW_KEY}) AS target FROM ${keyed} GROUP BY content HAVING count(*) > 1) USING (content)
       WHERE ${ROW_KEY} <> target`,
    );
    return rejectCopies(context, { links: "_cs_links", reason: "duplicate" });
  },
});
