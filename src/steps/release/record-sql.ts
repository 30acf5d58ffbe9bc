/** SQL that builds a nested record, with the types that its parts have. */
import { literal } from "../../sql/quote.ts";
import { mergeShapes, type Shape, shapeOf, sqlTypeOf } from "../../sql/shapes.ts";
import { isPlainObject } from "../../util/collections.ts";

export interface Expression {
  sql: string;
  shape: Shape;
}

/** The items of a SQL list share a type, so a list of unlike ones is JSON. */
function listOf(items: Expression[]): Expression {
  const shape = items.map((item) => item.shape).reduce(mergeShapes, "null");
  const listed = items.map(({ sql }) => sql).join(", ");
  if (sqlTypeOf(shape).includes("JSON")) return { sql: `json_array(${listed})`, shape: "JSON" };
  return { sql: `[${listed}]`, shape: { list: shape } };
}

function structOf(fields: [name: string, value: Expression][]): Expression {
  if (fields.length === 0) return { sql: "json_object()", shape: "JSON" };
  return {
    sql: `{${fields.map(([name, { sql }]) => `${literal(name)}: ${sql}`).join(", ")}}`,
    shape: { struct: fields.map(([name, { shape }]) => [name, shape]) },
  };
}

/** `ofText` says what each text in the record stands for. */
export function recordSql(node: unknown, ofText: (text: string) => Expression): Expression {
  if (typeof node === "string") return ofText(node);
  if (Array.isArray(node)) return listOf(node.map((item) => recordSql(item, ofText)));
  if (isPlainObject(node)) return structOf(Object.entries(node).map(([name, each]) => [name, recordSql(each, ofText)]));
  const shape = shapeOf(node);
  const written = node instanceof Date ? node.toISOString() : String(node);
  return { sql: shape === "null" ? "NULL" : `${literal(written)}::${sqlTypeOf(shape)}`, shape };
}
