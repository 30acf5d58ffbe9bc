/**
 * Column types for values that come with none (JSON records, results of user code).
 * Nothing is retyped: where values do not share a type that holds them all exactly, the column is JSON.
 */
import { isLosslessNumber } from "lossless-json";
import { isPlainObject } from "../util/collections.ts";
import { identifier } from "./quote.ts";

/** "null" has met no value yet, "integer" fits a double exactly, and any other string is a DuckDB type. */
export type Shape = string | { list: Shape } | { struct: [string, Shape][] };

const MAX_STRUCT_FIELDS = 200;
const MAX_STRUCT_DEPTH = 8;

function shapeOfInteger(value: bigint): Shape {
  if (Number.isSafeInteger(Number(value))) return "integer";
  return BigInt.asIntN(64, value) === value ? "BIGINT" : "JSON";
}

export function shapeOf(value: unknown, depth = 0): Shape {
  if (value === null || value === undefined) return "null";
  if (typeof value === "string") return "VARCHAR";
  if (typeof value === "boolean") return "BOOLEAN";
  if (typeof value === "number") return Number.isSafeInteger(value) ? "integer" : "DOUBLE";
  if (typeof value === "bigint") return shapeOfInteger(value);
  if (isLosslessNumber(value)) return /^-?\d+$/.test(value.value) ? shapeOfInteger(BigInt(value.value)) : "DOUBLE";
  if (value instanceof Date) return "TIMESTAMP";
  if (depth >= MAX_STRUCT_DEPTH) return "JSON";
  if (Array.isArray(value)) {
    return { list: value.reduce<Shape>((shape, item) => mergeShapes(shape, shapeOf(item, depth + 1)), "null") };
  }
  if (!isPlainObject(value)) return "JSON";
  const keys = Object.keys(value);
  // A struct's field names must be present, and distinct whatever their case.
  const distinct = new Set(keys.filter(Boolean).map((key) => key.toLowerCase())).size;
  if (keys.length === 0 || keys.length > MAX_STRUCT_FIELDS || distinct < keys.length) return "JSON";
  return { struct: keys.map((key) => [key, shapeOf(value[key], depth + 1)]) };
}

const SMALL_INTEGER = /^(integer|U?(TINYINT|SMALLINT|INTEGER))$/;
const FLOATING = /^(DOUBLE|FLOAT)$/;

function mergeScalars(a: string, b: string): Shape {
  if (SMALL_INTEGER.test(a) && SMALL_INTEGER.test(b)) return "integer";
  const both = [a, b];
  if (both.every((type) => SMALL_INTEGER.test(type) || type === "BIGINT")) return "BIGINT";
  if (both.every((type) => SMALL_INTEGER.test(type) || FLOATING.test(type))) return "DOUBLE";
  return "JSON";
}

function unpacked(shape: Shape): Shape {
  return typeof shape === "string" && shape.endsWith("[]") ? { list: shape.slice(0, -2) } : shape;
}

export function mergeShapes(first: Shape, second: Shape): Shape {
  if (first === second || second === "null") return first;
  if (first === "null") return second;
  const [a, b] = [unpacked(first), unpacked(second)];
  if (typeof a === "string" && typeof b === "string") return mergeScalars(a, b);
  if (typeof a === "string" || typeof b === "string") {
    return sqlTypeOf(a).replaceAll('"', "") === sqlTypeOf(b).replaceAll('"', "") ? a : "JSON";
  }
  if ("list" in a && "list" in b) return { list: mergeShapes(a.list, b.list) };
  if ("struct" in a && "struct" in b && a.struct.length === b.struct.length) {
    const others = new Map(b.struct);
    if (a.struct.every(([key]) => others.has(key))) {
      return { struct: a.struct.map(([key, shape]) => [key, mergeShapes(shape, others.get(key)!)]) };
    }
  }
  return "JSON";
}

/** The type as DuckDB spells it, but for quotes around field names. */
export function sqlTypeOf(shape: Shape): string {
  if (shape === "null") return "VARCHAR";
  if (shape === "integer") return "BIGINT";
  if (typeof shape === "string") return shape;
  if ("list" in shape) return `${sqlTypeOf(shape.list)}[]`;
  return `STRUCT(${shape.struct.map(([key, field]) => `${identifier(key)} ${sqlTypeOf(field)}`).join(", ")})`;
}

/** SQL that widens a value of one shape to a shape that it was merged into. */
export function widen(expression: string, from: Shape, to: Shape): string {
  const type = sqlTypeOf(to);
  if (from === "null") return `NULL::${type}`;
  if (sqlTypeOf(from) === type) return expression;
  // Through JSON, because a plain cast would parse the text "1" into the number 1.
  return type.includes("JSON") ? `to_json(${expression})::${type}` : `${expression}::${type}`;
}
