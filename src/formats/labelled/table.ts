/** Any table with a text and a rating, or with two texts and a preference. */
import { toArray } from "../../util/collections.ts";
import { UserError } from "../../util/errors.ts";
import type { Fields } from "../entry.ts";
import { field, listOf, looseName, numberOf, textOf } from "./fields.ts";
import type { Item } from "./layouts.ts";

export interface TableColumns {
  /** Two for a pair: the better one first, unless there is a `preference`. */
  text?: string | string[];
  rating?: string | string[];
  preference?: string;
  group?: string;
  reference?: string;
  score?: string | string[];
}

export const USUAL_COLUMNS = ["text", "rating", "label", "chosen", "rejected"];

function required(record: Fields, ...names: string[]): unknown {
  const value = field(record, ...names);
  if (value !== undefined) return value;
  const present = Object.keys(record).slice(0, 20).join(", ");
  throw new UserError(`there is no column "${names[0]}", only ${present}. Name the ones to use in "columns".`);
}

/** Which of two texts is preferred; undefined for a tie. 0 is refused, since it means the first to some and a tie to others. */
function preferred(value: unknown, names: string[]): number | undefined {
  const said = looseName(textOf(value));
  if (["", "tie", "equal", "both", "neither"].includes(said)) return undefined;
  const index = names.findIndex((name, at) => [looseName(name), "12"[at], "ab"[at]].includes(said.replace(/\.0$/, "")));
  if (index < 0) throw new UserError(`a preference must be 1, 2, a, b, ${names.join(", ")} or tie.`);
  return index;
}

/** The grouped rows of `compose`. */
function layeredPairs(record: Fields): Item[] {
  const [texts, layers] = [listOf(record.texts).map(textOf), listOf(record.layers).map(numberOf)];
  return texts.flatMap((text, a) =>
    texts.filter((_, b) => layers[a]! < layers[b]!).map((worse) => ({ aspect: "preference", text, worse })),
  );
}

export function tableItems(record: Fields, columns: TableColumns): Item[] {
  if (!columns.text && "texts" in record && "layers" in record) return layeredPairs(record);
  const optional = (name?: string): string | undefined => name && textOf(required(record, name));
  const more = { group: optional(columns.group), reference: optional(columns.reference) };
  const names = toArray(columns.text ?? (field(record, "chosen") === undefined ? "text" : ["chosen", "rejected"]));
  const texts = names.map((name) => textOf(required(record, name)));
  const scores = toArray(columns.score).map((name) => numberOf(required(record, name)));
  if (names.length === 1) {
    const ratings = toArray(
      columns.rating ?? ["rating", "label"].find((name) => field(record, name) !== undefined) ?? "rating",
    );
    return ratings.map((aspect, index) => {
      const rating = numberOf(required(record, aspect));
      return { aspect, text: texts[0]!, rating, given: scores[index] ?? scores[0], ...more };
    });
  }
  if (scores.length === 1) throw new UserError('a pair needs two columns as "score".');
  const best = columns.preference ? preferred(required(record, columns.preference), names) : 0;
  if (best === undefined) return [{ aspect: "preference", text: "", worse: "" }];
  const given = scores.length > 0 ? scores[best]! - scores[1 - best]! : undefined;
  return [{ aspect: "preference", text: texts[best]!, worse: texts[1 - best]!, given, ...more }];
}
