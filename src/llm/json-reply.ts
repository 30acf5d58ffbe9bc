/** Reads replies as JSON, and checks them against a schema, whatever the provider enforced. */
import { createRequire } from "node:module";
import type { Ajv2020, ValidateFunction } from "ajv/dist/2020.js";
import { identifier, type TypedColumn } from "../sql/quote.ts";
import { bounded } from "../text/bounded-match.ts";
import { isPlainObject, toArray } from "../util/collections.ts";
import { messageOf, UserError } from "../util/errors.ts";
import type { JsonSchema } from "./chat.ts";
import { mapSchema } from "./protocols/schemas.ts";
import { type Item, type ReplyReader, unparseable } from "./reading.ts";

const MAX_DEPTH = 12;
const SCALARS: Record<string, string> = { string: "VARCHAR", integer: "BIGINT", number: "DOUBLE", boolean: "BOOLEAN" };

/** Writes out references, which some providers refuse, and the types that a schema leaves to be understood. */
function flattened(schema: JsonSchema, root = schema, depth = 0): JsonSchema {
  if (depth > MAX_DEPTH) throw new UserError("a schema that refers to itself cannot be used.");
  return mapSchema(schema, ({ $ref, $defs: _defs, definitions: _definitions, $schema: _draft, $id: _id, ...each }) => {
    if (typeof $ref === "string") {
      const target = $ref
        .split("/")
        .slice(1)
        .reduce<unknown>((parent, key) => (parent as JsonSchema | undefined)?.[key], root);
      if (!$ref.startsWith("#") || !isPlainObject(target)) throw new UserError(`the schema has no ${$ref}.`);
      return { ...flattened(target, root, depth + 1), ...each };
    }
    const isText = Array.isArray(each.enum) && each.enum.every((value) => typeof value === "string");
    const type = each.properties ? "object" : each.items ? "array" : isText ? "string" : undefined;
    return type ? { type, ...each } : each;
  });
}

function columnsOf(schema: JsonSchema): TypedColumn[] {
  return Object.entries((schema.properties ?? {}) as Record<string, JsonSchema>).map(([name, each]) => ({
    name,
    type: typeOf(each),
  }));
}

function typeOf(schema: JsonSchema): string {
  const forms = (toArray(schema.anyOf ?? schema.oneOf) as JsonSchema[]).concat(
    toArray(schema.type).map((type) => ({ ...schema, type })),
  );
  const [form, ...others] = forms.filter(({ type }) => type !== "null");
  if (!form || others.length > 0) return "JSON";
  if (form.type === "array") return isPlainObject(form.items) ? `${typeOf(form.items)}[]` : "JSON";
  const fields = columnsOf(form).map(({ name, type }) => `${identifier(name)} ${type}`);
  return SCALARS[form.type as string] ?? (fields.length > 0 ? `STRUCT(${fields.join(", ")})` : "JSON");
}

/** Only what the columns can hold: no half of a surrogate pair and, in a struct, no key that its schema does not list. */
function listed(value: unknown, schema: JsonSchema): unknown {
  const form = (toArray(schema.anyOf ?? schema.oneOf) as JsonSchema[]).filter(({ type }) => type !== "null");
  if (form.length === 1) return listed(value, form[0]!);
  if (typeof value === "string") return value.toWellFormed();
  if (Array.isArray(value)) return value.map((item) => listed(item, (schema.items ?? {}) as JsonSchema));
  if (!isPlainObject(value)) return value;
  if (!isPlainObject(schema.properties))
    return Object.fromEntries(Object.entries(value).map(([name, each]) => [name.toWellFormed(), listed(each, {})]));
  return Object.fromEntries(
    Object.entries(schema.properties).map(([name, each]) => [name, listed(value[name] ?? null, each as JsonSchema)]),
  );
}

function boundedPattern(source: string, flags: string): { test(text: string): boolean; toString(): string } {
  const pattern = new RegExp(source, flags);
  // Ajv tells patterns apart by their text.
  return { test: bounded(pattern, source, (text) => pattern.test(text)), toString: () => `${pattern}` };
}

let ajv: Ajv2020 | undefined;

function checkerFor(schema: JsonSchema): ValidateFunction {
  const library = createRequire(import.meta.url)("ajv/dist/2020.js") as typeof import("ajv/dist/2020.js");
  ajv ??= new library.Ajv2020({
    strict: false,
    validateFormats: false,
    code: { regExp: Object.assign(boundedPattern, { code: "" }) },
  });
  // Past this, an integer has lost digits in parsing, or overflows its column.
  const exact = (each: JsonSchema): JsonSchema =>
    toArray(each.type).includes("integer")
      ? { minimum: Number.MIN_SAFE_INTEGER, maximum: Number.MAX_SAFE_INTEGER, ...each }
      : each;
  try {
    return ajv.compile(mapSchema(schema, exact));
  } catch (error) {
    throw new UserError(`this is not a valid JSON Schema: ${messageOf(error)}`);
  }
}

/** A model that is not constrained may put a code fence, or a sentence, around its JSON. */
function jsonIn(text: string): unknown {
  for (const candidate of [text, /```(?:json)?(.*)```/is.exec(text)?.[1], /[[{].*[\]}]/s.exec(text)?.[0]]) {
    try {
      if (candidate) return JSON.parse(candidate);
    } catch {}
  }
  return undefined;
}

/** An object's properties become columns. For an array, or the array property `listName`, each item is a row. */
export function jsonReader(given: JsonSchema, listName?: string): ReplyReader {
  const flat = flattened(given);
  const isBare = flat.type === "array";
  // Providers take only an object at the top.
  const schema = isBare ? { type: "object", properties: { items: flat }, required: ["items"] } : flat;
  const list = isBare ? "items" : listName;
  if (columnsOf(schema).length === 0)
    throw new UserError('expected a JSON Schema of an array, or of an object with "properties".');
  const itemSchema = list && ((schema.properties as Record<string, JsonSchema>)[list]?.items as JsonSchema | undefined);
  if (list && !itemSchema) throw new UserError(`the schema has no array "${list}" with "items".`);
  const areObjects = itemSchema && columnsOf(itemSchema).length > 0;
  const itemColumns = !itemSchema
    ? []
    : areObjects
      ? columnsOf(itemSchema)
      : [{ name: "item", type: typeOf(itemSchema) }];
  const check = checkerFor(schema);
  return {
    columns: [...columnsOf(schema).filter(({ name }) => name !== list), ...itemColumns],
    isList: list !== undefined,
    schema,
    read(text): Item[] {
      const parsed = jsonIn(text);
      if (parsed === undefined) return [unparseable("The reply is not JSON.")];
      const whole = isBare && Array.isArray(parsed) ? { items: parsed } : parsed;
      if (!check(whole))
        return [unparseable(`It does not fit the schema: ${ajv!.errorsText(check.errors, { dataVar: "reply" })}.`)];
      const values = listed(whole, schema) as Record<string, unknown>;
      if (!list) return [{ values }];
      const { [list]: items, ...shared } = values;
      const rows = toArray((items as unknown[]) ?? []).map((item) => ({
        values: { ...shared, ...(areObjects ? (item as object) : { item }) },
      }));
      return rows.length > 0 ? rows : [unparseable("The list is empty.")];
    },
  };
}
