import { hash } from "node:crypto";
import * as z from "zod";
import { requireColumn, requireTaggedText } from "../../engine/columns.ts";
import { defineStep, type StepContext } from "../../engine/step.ts";
import { asLabel } from "../../formats/json.ts";
import { ROW_KEY } from "../../store/record.ts";
import { sidesReader } from "../../store/sides.ts";
import { fold } from "../../text/fold.ts";
import { rejectCopies } from "./copies.ts";

export const settings = z.strictObject({
  columns: z
    .array(z.string())
    .min(1)
    .optional()
    .describe("Compare these columns instead of the text. A row that has no value in any of them repeats nothing."),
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
  version: 2,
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
      const contentOf = (texts: string[]): string => {
        let content = fold(texts[0]!);
        for (let side = 1; side < texts.length; side++) content += `\t${fold(texts[side]!)}`;
        return content;
      };
      return (rows) =>
        rows.map((row) => {
          const texts = textsOf(row);
          if (context.settings.columns && texts.every((text) => text === "")) return undefined;
          return { set: { content_hash: hash("sha256", contentOf(texts)).slice(0, 32) } };
        });
    },
  },
  async run(context) {
    const hashes = context.project.view(context.table, { keyed: true, columns: ["content_hash"] });
    // Only rows whose 64-bit hash repeats are grouped by the whole one, which keeps the index small.
    await context.database.run(
      `CREATE OR REPLACE TABLE _cs_links AS
       SELECT ${ROW_KEY}, min(${ROW_KEY}) OVER (PARTITION BY content_hash) AS target FROM ${hashes}
       WHERE content_hash IS NOT NULL AND hash(content_hash) IN (SELECT hash(content_hash) AS key FROM ${hashes} GROUP BY key HAVING count(*) > 1)
       QUALIFY ${ROW_KEY} <> target`,
    );
    return rejectCopies(context, { links: "_cs_links", reason: "duplicate" });
  },
});
