import * as z from "zod";
import { requireColumn } from "../../engine/columns.ts";
import { defineStep } from "../../engine/step.ts";
import { fetchInOrder } from "../../store/keyed-rows.ts";
import { columnNamed, holdsPairs, LINEAGE, type Schema, textColumns } from "../../store/record.ts";
import { visibleColumns } from "../../store/table.ts";
import { NgramIndex } from "../../text/ngram-index.ts";
import { toArray } from "../../util/collections.ts";
import { type KeyPath, SettingError } from "../../util/errors.ts";

const names = z.union([z.string(), z.array(z.string()).min(1)]);

export const settings = z.strictObject({
  against: names.describe("The steps that hold the benchmarks."),
  ngram: z.int().min(2).max(100).default(12).describe("How many words in a row a text must share with an item."),
  min_words: z
    .int()
    .min(1)
    .default(6)
    .describe(
      "An item shorter than `ngram` must occur whole. One shorter than this must be the whole text, and a short answer beside a longer question never counts.",
    ),
  benchmark_columns: names
    .optional()
    .describe("The benchmarks' columns to use. Default: their text or, if they have none, all columns that hold text."),
  columns: names
    .optional()
    .describe("The input's columns to check. Default: the same, and the text that `generate` has added."),
});

interface Item {
  step: string;
  id: string;
  texts: string[];
  isPair: boolean;
}

function columnsOf(schema: Schema, chosen: string | string[] | undefined, path: KeyPath): string[] {
  if (chosen) return toArray(chosen).map((name) => requireColumn(schema, name, path).name);
  const holdingText = visibleColumns(schema).filter(
    ({ name, type }) => !LINEAGE.includes(name) && /VARCHAR|JSON/.test(type),
  );
  const texts = textColumns(schema);
  const own = holdingText.filter(({ name, by }) => (texts.length > 0 ? texts.includes(name) : !by));
  // A model can recite a benchmark that its source never held.
  const generated = holdingText.filter(({ name, by }) => by === "generate" && !texts.includes(name));
  const extracted = generated.filter(({ isRecord }) => !isRecord);
  const replies = extracted.length > 0 ? extracted : generated.filter(({ name }) => name.endsWith("reply"));
  const columns = [...own, ...replies].map(({ name }) => name);
  if (columns.length === 0) throw new SettingError(path, "no column holds text.");
  return columns;
}

/** Every string in a value, such as the contents of a list of chat messages. */
function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null && !ArrayBuffer.isView(value)
    ? Object.values(value).flatMap(stringsIn)
    : [];
}

export const decontaminate = defineStep({
  uses: "decontaminate",
  summary: "Rejects rows that overlap a benchmark.",
  description: `Read each benchmark in a step of its own, and name those in \`against\`. Case, spacing and punctuation are ignored,
and in scripts without spaces, words are estimated from letters. Either side of a pair can match. A reject has the reason
\`contaminated\`, and names the item that it overlaps most in \`matched_step\` and \`matched_id\`.
Each thread holds the benchmarks in memory.`,
  version: 2,
  shape: "row",
  settings,
  references: ({ against }) => toArray(against).map((step) => ({ step, path: ["against"] })),
  rows: {
    columns: ({ input, settings }) => ({
      reads: columnsOf(input, settings.columns, ["columns"]),
      explains: ["matched_step", "matched_id"].map((name) => ({ name, type: "VARCHAR" })),
    }),
    fit: {
      rows: () => 0,
      async learn(_, { database, project, runOf, settings, finding, from }): Promise<Item[]> {
        let items: Item[] = [];
        for (const step of toArray(settings.against)) {
          if (step === from)
            throw new SettingError(
              ["against"],
              `"${step}" is also this step's input, so every row would match. Name the rows to clean with "from".`,
            );
          const { table } = runOf(step);
          const chosen = columnsOf(table, settings.benchmark_columns, ["benchmark_columns"]);
          const columns = table.columns.filter(({ name }) => name === "id" || chosen.includes(name));
          const view = project.view(table, { keyed: true, columns: columns.map(({ name }) => name) });
          const rows = await fetchInOrder(database, view, columns);
          const idOf = (row: (typeof rows)[number], index: number): string =>
            String(columnNamed(table, "id") ? row.id : index);
          items = items.concat(
            rows.map((row, index) => ({
              step,
              id: idOf(row, index),
              texts: chosen.flatMap((name) => stringsIn(row[name])),
              isPair: holdsPairs(table),
            })),
          );
        }
        finding("benchmark_items", items.length);
        return items;
      },
    },
    start({ input, settings }, items) {
      const columns = columnsOf(input, settings.columns, ["columns"]);
      const index = new NgramIndex(settings.ngram, Math.min(settings.ngram, settings.min_words));
      for (const [number, { texts, isPair }] of items.entries()) {
        // An answer such as "B" or "Paris" says nothing without its question.
        const longest = texts.reduce((most, { length }) => Math.max(most, length), 0);
        for (const text of texts) index.add(number, text, isPair || text.length === longest);
      }
      return (rows) =>
        rows.map((row) => {
          for (const text of columns.flatMap((name) => stringsIn(row[name]))) {
            const item = items[index.match(text) ?? -1];
            if (item)
              return {
                reason: "contaminated",
                detail: `Overlaps ${item.id} of ${item.step}.`,
                set: { matched_step: item.step, matched_id: item.id },
              };
          }
          return undefined;
        });
    },
  },
});
