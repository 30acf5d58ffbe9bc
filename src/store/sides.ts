/** Pairs keep the direction that they came in. These give their sides in the order of the table's languages. */
import type { Row } from "../sql/database.ts";
import { literal } from "../sql/quote.ts";
import { holdsPairs, type Schema } from "./record.ts";

export function textIn(row: Row, column: string): string {
  return (row[column] as string | null) ?? "";
}

/** A function that gives a pair's two texts in language order, or a document's one. */
export function sidesReader(schema: Schema): (row: Row) => string[] {
  if (!holdsPairs(schema)) return (row) => [textIn(row, "text")];
  const [first] = schema.languages;
  return (row) => {
    // Not `textIn`, whose varying key makes a slow lookup on every row.
    const source = (row.source_text as string | null) ?? "";
    const target = (row.target_text as string | null) ?? "";
    return row.source_lang === first ? [source, target] : [target, source];
  };
}

/** The same in SQL. `languages` is the order wanted, and `alias` the table's name in the query, with its dot. */
export function sidesSql(schema: Schema, languages = schema.languages, alias = ""): string[] {
  if (!holdsPairs(schema)) return [`${alias}text`];
  const isInOrder = `${alias}source_lang = ${literal(languages[0]!)}`;
  return [
    `CASE WHEN ${isInOrder} THEN ${alias}source_text ELSE ${alias}target_text END`,
    `CASE WHEN ${isInOrder} THEN ${alias}target_text ELSE ${alias}source_text END`,
  ];
}
