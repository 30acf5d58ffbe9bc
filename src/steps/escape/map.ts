import { isDeepStrictEqual } from "node:util";
import { stringify } from "lossless-json";
import * as z from "zod";
import { rowRandom } from "../../engine/row-random.ts";
import { defineStep, type StepContext, type TableContext, type Verdict } from "../../engine/step.ts";
import { failureOnRow, loadFunction, moduleFiles } from "../../engine/user-module.ts";
import { resolvePath } from "../../formats/paths.ts";
import type { Row } from "../../sql/database.ts";
import { identifier, literal } from "../../sql/quote.ts";
import { mergeShapes, type Shape, shapeOf, sqlTypeOf, widen } from "../../sql/shapes.ts";
import {
  childIdSql,
  columnNamed,
  HIDDEN_PREFIX,
  inheritedColumns,
  LINEAGE,
  ROW_KEY,
  textColumns,
} from "../../store/record.ts";
import { DETAIL, REASON, visibleColumns } from "../../store/table.ts";
import { isPlainObject } from "../../util/collections.ts";
import { SettingError } from "../../util/errors.ts";

export const settings = z.strictObject({
  module: z
    .string()
    .min(1)
    .describe("A TypeScript or JavaScript file. An edit to it, or to a file that it imports, reruns the step."),
  function: z.string().default("default").describe("The export to call."),
  options: z.record(z.string(), z.unknown()).default({}).describe("Passed to the function as they are."),
});
type Settings = z.infer<typeof settings>;

class Rejection {
  constructor(readonly reason: string) {}
}

export interface MapTools {
  options: Record<string, unknown>;
  /** Return its result to reject the row with this reason. */
  reject(reason: string): Rejection;
  /** A number in [0, 1) that follows from the seed, the step and the row, never from order or threads. */
  random(): number;
}

type MapResult = Row | Row[] | Rejection | boolean | null | undefined;
export type MapFunction = (row: Row, tools: MapTools) => MapResult | Promise<MapResult>;

/** The types of the new values are known only after the last row, so the row phase stores them as JSON. */
const OUTCOME_COLUMNS = [
  { name: "_cs_changes", type: "VARCHAR" },
  { name: "_cs_shapes", type: "VARCHAR" },
  { name: "_cs_branches", type: "BOOLEAN" },
  { name: "_cs_refusal", type: "VARCHAR" },
];

function changesIn(result: Row, row: Row): Row {
  const changed = Object.entries(result).filter(
    ([key, value]) => value !== undefined && !isDeepStrictEqual(value, row[key]),
  );
  const [forbidden] =
    changed.find(([key]) => LINEAGE.includes(key.toLowerCase()) || key.startsWith(HIDDEN_PREFIX)) ?? [];
  if (forbidden)
    throw new SettingError(
      ["module"],
      `the function changes "${forbidden}" of row ${row.id}. Lineage columns may not be altered.`,
    );
  return Object.fromEntries(changed);
}

/** JSON would make null of it. This overflows when it is read. */
const INFINITY = {
  test: (value: unknown): boolean => value === Infinity || value === -Infinity,
  stringify: (value: unknown): string => (value === Infinity ? "1e999" : "-1e999"),
};

/** JSON would make `{}` of a Set or a Map, and an object of a typed array. */
function storable(key: string, value: unknown, row: Row): unknown {
  if (typeof value === "string") return value.toWellFormed();
  if (!(value instanceof Set || value instanceof Map || ArrayBuffer.isView(value))) return value;
  throw new SettingError(
    ["module"],
    `the function gives a ${value.constructor.name} as "${key}" for row ${row.id}. Give a list or a plain object.`,
  );
}

function outcomeOf(result: MapResult, given: Row, row: Row): Verdict["set"] {
  if (result instanceof Rejection) return { _cs_refusal: result.reason };
  const branches = Array.isArray(result);
  if (result === null || result === false || (branches && result.length === 0)) return { _cs_refusal: "dropped" };
  const results: unknown[] = branches ? result : [result === undefined || result === true ? {} : result];
  if (!results.every(isPlainObject)) {
    throw new SettingError(
      ["module"],
      `the function must return an object, a list of objects or null. For row ${row.id}, it did not.`,
    );
  }
  const changes = results.map((each) => changesIn({ ...given, ...each }, row));
  const shapes = changes.flatMap((change) =>
    Object.entries(change).map(([key, value]) => JSON.stringify([key, shapeOf(value)])),
  );
  const json = stringify(changes, (key, value) => storable(key, value, row), undefined, [INFINITY]);
  return { _cs_changes: json, _cs_shapes: `[${[...new Set(shapes)].join()}]`, _cs_branches: branches };
}

async function callFor(row: Row, call: MapFunction, { seed, name, settings }: StepContext<Settings>): Promise<Verdict> {
  const own = Object.entries(row).filter(([key]) => !key.startsWith(HIDDEN_PREFIX));
  const given = Object.fromEntries(
    own.map(([key, value]) => [key, typeof value === "object" ? structuredClone(value) : value]),
  );
  const random = rowRandom({ seed, name }, row.id as string);
  let result: MapResult;
  try {
    result = await call(given, {
      options: settings.options,
      reject: (reason) => new Rejection(String(reason)),
      random,
    });
  } catch (error) {
    throw failureOnRow(row, error);
  }
  return { set: outcomeOf(result, given, row) };
}

/** SQL for each column that the function set in any row, by name. `results` has a row, and its `_cs_change`, for each result. */
async function changedColumns(
  { database, project, table }: TableContext<Settings>,
  results: string,
): Promise<Map<string, string>> {
  const shapes = new Map<string, Shape>();
  const distinct = `SELECT _cs_shapes FROM ${project.view(table, { keyed: true, columns: ["_cs_shapes"] })}
    WHERE _cs_shapes IS NOT NULL GROUP BY 1 ORDER BY min(${ROW_KEY})`;
  for await (const batch of database.batches<[string]>(distinct)) {
    for (const [key, shape] of batch.flatMap(([json]) => JSON.parse(json) as [string, Shape][])) {
      shapes.set(key, mergeShapes(shapes.get(key) ?? "null", shape));
    }
  }
  const columns = new Map<string, string>();
  for (const [name, given] of shapes) {
    const twin = [...table.columns.map((column) => column.name), ...shapes.keys()].find(
      (other) => other !== name && other.toLowerCase() === name.toLowerCase(),
    );
    if (twin)
      throw new SettingError(
        ["module"],
        `the function sets "${name}", which differs from the column "${twin}" only in case.`,
      );
    const pointer = literal(`/${name.replaceAll("~", "~0").replaceAll("/", "~1")}`);
    const isSet = `json_exists(_cs_change, ${pointer})`;
    const old = columnNamed(table, name);
    let shape = old ? mergeShapes(old.type, given) : given;
    const isOldInUse =
      old &&
      (shape === old.type ||
        (await database.value(`SELECT count(${identifier(name)}) FROM ${results} WHERE NOT ${isSet}`)) > 0);
    if (!isOldInUse) shape = given;
    const type = sqlTypeOf(shape);
    if (textColumns(table).includes(name) && type !== "VARCHAR")
      throw new SettingError(["module"], `the function sets "${name}" to something that is not text.`);
    const value =
      type === "VARCHAR" ? `(_cs_change ->> ${pointer})` : `nullif(_cs_change -> ${pointer}, 'null'::JSON)::${type}`;
    columns.set(
      name,
      isOldInUse ? `CASE WHEN ${isSet} THEN ${value} ELSE ${widen(identifier(name), old.type, shape)} END` : value,
    );
  }
  return columns;
}

export const map = defineStep({
  uses: "map",
  summary: "Calls a function in your own file on each row.",
  description: `\`\`\`ts
import type { MapFunction } from "corpusmith";

const addLength: MapFunction = (row, { reject }) => {
  const text = row.text as string;
  return text.includes("lorem ipsum") ? reject("placeholder") : { length: text.length };
};
export default addLength;
\`\`\`

| The function returns | Result |
|---|---|
| An object | Its values are set, and the other columns stay. |
| Nothing, or \`true\` | The row stays, with any change made to it in place. |
| \`reject(reason)\`, \`null\` or \`false\` | The row is rejected, by default as \`dropped\`. |
| A list of objects | The row is replaced by children, one for each. |

It may be async, and runs on several threads at once. It may not change the lineage columns. New columns get their types from
the values. Its second argument also has \`options\`, and a seeded \`random()\`.`,
  version: 1,
  shape: "table",
  settings,
  files: ({ settings, baseDir }) => moduleFiles(resolvePath(baseDir, settings.module), ["module"]),
  rows: {
    columns: ({ input }) => ({ reads: visibleColumns(input).map(({ name }) => name), adds: OUTCOME_COLUMNS }),
    async start(context) {
      const { baseDir, settings } = context;
      const call = await loadFunction<MapFunction>(resolvePath(baseDir, settings.module), settings.function, [
        "module",
      ]);
      return async (rows) => {
        const verdicts: Verdict[] = [];
        for (const row of rows) verdicts.push(await callFor(row, call, context));
        return verdicts;
      };
    },
  },
  async run(context) {
    const { database, project, writer, table } = context;
    const rows = project.view(table, { keyed: true, columns: table.columns.map(({ name }) => name) });
    const results = `(SELECT *, unnest(_cs_list) AS _cs_change, unnest(range(len(_cs_list))) AS _cs_birth, len(_cs_list) AS _cs_siblings
      FROM (SELECT *, _cs_changes::JSON::JSON[] AS _cs_list FROM ${rows} WHERE _cs_refusal IS NULL))`;
    const changed = await changedColumns(context, results);
    const inherited = inheritedColumns(table.columns);
    const kept = new Map(
      visibleColumns(table).map((column) => [
        column.name,
        inherited.includes(column)
          ? identifier(column.name)
          : `CASE WHEN NOT _cs_branches THEN ${identifier(column.name)} END`,
      ]),
    );
    kept.set(
      "id",
      `CASE WHEN _cs_branches THEN ${childIdSql("id", literal(context.name), "_cs_birth", "_cs_siblings")} ELSE id END`,
    );
    kept.set("parent_id", "CASE WHEN _cs_branches THEN id ELSE parent_id END");
    const selected = [...new Map([...kept, ...changed])].map(([name, value]) => `${value} AS ${identifier(name)}`);
    const refusals = `SELECT ${ROW_KEY}, _cs_refusal AS ${REASON}, NULL AS ${DETAIL} FROM ${rows} WHERE _cs_refusal IS NOT NULL`;
    return {
      table: await writer.writeTable(
        database,
        "mapped",
        `FROM (SELECT ${selected.join(", ")} FROM ${results}) ORDER BY position, id`,
        table,
      ),
      rejects: (await writer.writeVerdicts(database, table, refusals)).rejects,
    };
  },
});
