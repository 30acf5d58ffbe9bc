/** Providers take only parts of JSON Schema. What they cannot enforce is left out, since replies are checked here anyway. */
import { isPlainObject } from "../../util/collections.ts";
import type { JsonSchema } from "../chat.ts";

/** Rewrites a schema and every schema within it, the innermost first. */
export function mapSchema(schema: JsonSchema, change: (each: JsonSchema) => JsonSchema): JsonSchema {
  const within = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(within);
    return isPlainObject(value) ? mapSchema(value, change) : value;
  };
  const entries = Object.entries(schema).map(([key, value]) => {
    if (["items", "prefixItems", "anyOf", "oneOf", "allOf", "additionalProperties"].includes(key))
      return [key, within(value)];
    if (key !== "properties" || !isPlainObject(value)) return [key, value];
    return [key, Object.fromEntries(Object.entries(value).map(([name, property]) => [name, within(property)]))];
  });
  return change(Object.fromEntries(entries));
}

const TAKEN_BY_ALL = [
  "type",
  "properties",
  "required",
  "items",
  "enum",
  "anyOf",
  "description",
  "additionalProperties",
];

/** Keeps the keywords that every provider takes, and `more`. An object with properties then allows no others. */
export function narrowed(schema: JsonSchema, more: string[] = []): JsonSchema {
  return mapSchema(schema, (each) => {
    const plain = { anyOf: each.oneOf, ...each, ...("const" in each && { enum: [each.const] }) };
    const kept = Object.entries(plain).filter(
      ([key, value]) => value !== undefined && (TAKEN_BY_ALL.includes(key) || more.includes(key)),
    );
    return { ...Object.fromEntries(kept), ...(each.properties !== undefined && { additionalProperties: false }) };
  });
}

/** Whether every object lists its properties and, if `allRequired`, requires them all. */
export function isClosed(schema: JsonSchema, allRequired: boolean): boolean {
  let closed = true;
  mapSchema(schema, (each) => {
    const names = Object.keys(each.properties ?? {});
    if (each.type === "object" && names.length === 0) closed = false;
    if (allRequired && !names.every((name) => (each.required as string[] | undefined)?.includes(name))) closed = false;
    return each;
  });
  return closed;
}

/** Remembers the result for each schema, which all of a step's requests share. */
export function perSchema<T>(convert: (schema: JsonSchema) => T): (schema: JsonSchema) => T {
  const known = new WeakMap<JsonSchema, T>();
  return (schema) => known.getOrInsertComputed(schema, convert);
}

export const BOUNDS = ["minItems", "maxItems", "minimum", "maximum"];
