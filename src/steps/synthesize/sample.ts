import * as z from "zod";
import { requireColumn } from "../../engine/columns.ts";
import { rowRandom } from "../../engine/row-random.ts";
import { settingFile, valueOrFile } from "../../engine/setting-files.ts";
import { defineStep, type RowStep, type StepContext } from "../../engine/step.ts";
import type { Row } from "../../sql/database.ts";
import { mergeShapes, type Shape, shapeOf, sqlTypeOf } from "../../sql/shapes.ts";
import { isPlainObject, sum } from "../../util/collections.ts";
import { type KeyPath, SettingError } from "../../util/errors.ts";

const choices = z.array(z.unknown()).min(1, "expected at least one choice.");
const weight = z.number().min(0);
const drawing = {
  choices: z
    .union([choices, z.record(z.string(), weight)])
    .optional()
    .describe("A list, or a weight for each text."),
  weights: z.array(weight).optional().describe("One for each of a list of choices."),
  range: z.tuple([z.number(), z.number()]).optional().describe("Instead, the least and the greatest number."),
  decimals: z.int().min(0).max(10).optional().describe("For a range. The default is 0 for whole bounds, or else 2."),
};
const simple = z.union([choices, z.strictObject(drawing)]);
const inline = z.union([
  choices,
  z.strictObject({
    ...drawing,
    by: z.string().optional().describe("Instead, a column or an earlier variable that decides among `cases`."),
    cases: z.record(z.string(), simple).optional(),
    default: simple.optional(),
  }),
]);
/** A file may hold its list under one key of any name, as in `personas: [...]`. */
const inFile = z.preprocess((data) => {
  const entries = isPlainObject(data) ? Object.entries(data) : [];
  return entries.length === 1 && !(entries[0]![0] in drawing) ? entries[0]![1] : data;
}, inline);

const variablesSetting = z.record(z.string(), z.union([z.string().min(1), ...inline.options]));

export const settings = z.strictObject({
  variables: variablesSetting.describe("For each new column, how it is drawn."),
  n: z.int().min(1).default(1).describe("Draws for each row. Several become children."),
});
type Settings = z.infer<typeof settings>;

interface Variable {
  shape: Shape;
  /** `chance` is in [0, 1). Undefined where the row fits no case. */
  draw(chance: number, row: Row): unknown;
}

function fromRange([low, high]: [number, number], decimals: number, key: KeyPath): Variable {
  const scale = 10 ** decimals;
  const [first, last] = [Math.ceil(low * scale - 1e-9), Math.floor(high * scale + 1e-9)];
  if (first > last) throw new SettingError([...key, "range"], "expected [least, greatest].");
  return {
    shape: decimals > 0 ? "DOUBLE" : "integer",
    draw: (chance) => (first + Math.floor(chance * (last - first + 1))) / scale,
  };
}

function fromChoices(listed: unknown[] | Record<string, number>, given: number[] | undefined, key: KeyPath): Variable {
  const isWeighted = (each: unknown): each is { value: unknown; weight: number } =>
    isPlainObject(each) &&
    "value" in each &&
    Object.keys(each).length <= 2 &&
    ("weight" in each || Object.keys(each).length === 1);
  const entries = Array.isArray(listed)
    ? listed.map((each) => (isWeighted(each) ? each : { value: each, weight: 1 }))
    : Object.entries(listed).map(([value, weight]) => ({ value, weight }));
  const weights = given ?? entries.map(({ weight = 1 }) => weight);
  const total = sum(weights);
  if (weights.length !== entries.length || !(total > 0) || weights.some((each) => !weight.safeParse(each).success)) {
    throw new SettingError(
      key,
      `expected a weight of 0 or more for each of the ${entries.length} choices, and not all 0.`,
    );
  }
  let reached = 0;
  const ends = Float64Array.from(weights, (each) => {
    reached += each;
    return reached;
  });
  return {
    shape: entries.map(({ value }) => shapeOf(value)).reduce(mergeShapes),
    draw(chance) {
      let [low, high] = [0, ends.length - 1];
      while (low < high) {
        const middle = (low + high) >> 1;
        if (ends[middle]! > chance * total) high = middle;
        else low = middle + 1;
      }
      return entries[low]!.value;
    },
  };
}

function variableOf(spec: z.infer<typeof inline>, key: KeyPath): Variable {
  if (Array.isArray(spec)) return fromChoices(spec, undefined, key);
  const { choices, weights, range, decimals, by, cases } = spec;
  if ([choices, range, by].filter(Boolean).length !== 1 || !by !== !cases)
    throw new SettingError(key, 'give one of "choices", "range", or "by" with "cases".');
  if (choices) return fromChoices(choices, weights, key);
  if (range) return fromRange(range, decimals ?? (range.every(Number.isInteger) ? 0 : 2), key);
  const byValue = new Map(
    Object.entries(cases!).map(([value, each]) => [value, variableOf(each, [...key, "cases", value])]),
  );
  const otherwise = spec.default && variableOf(spec.default, [...key, "default"]);
  return {
    shape: [...byValue.values()].map(({ shape }) => shape).reduce(mergeShapes, otherwise?.shape ?? "null"),
    draw: (chance, row) => (byValue.get(String(row[by!])) ?? otherwise)?.draw(chance, row),
  };
}

function variablesOf({ settings, baseDir, input }: StepContext<Settings>): {
  variables: Map<string, Variable>;
  reads: string[];
} {
  const variables = new Map<string, Variable>();
  const reads = ["id"];
  for (const [name, given] of Object.entries(settings.variables)) {
    const key = ["variables", name];
    const spec = valueOrFile(baseDir, given, inFile, key);
    if (Array.isArray(spec) || !spec.by || variables.has(spec.by)) variables.set(name, variableOf(spec, key));
    else {
      const by = requireColumn(input, spec.by, [...key, "by"]).name;
      reads.push(by);
      variables.set(name, variableOf({ ...spec, by }, key));
    }
  }
  return { variables, reads };
}

const once: RowStep<Settings, undefined> = {
  uses: "sample",
  summary: "Adds columns that are drawn at random, such as a persona or a difficulty, for prompts to use.",
  description: `\`\`\`yaml
varied:
  uses: sample
  variables:
    persona: personas.yaml                        # a file with any of these forms; choices may be mappings
    tone: [plain, formal]
    level: { choices: { easy: 3, hard: 1 } }      # or items such as { value: easy, weight: 3 }
    count: { range: [2, 5] }
    length: { by: level, cases: { easy: [short] }, default: [medium, long] }
\`\`\`

A value follows from the seed, the step's name, the row's id and the variable's name. So adding rows or variables changes no
other prompt. A row that fits no case is rejected as \`no_case\`.`,
  version: 2,
  shape: "row",
  settings,
  files: ({ settings, baseDir }) =>
    Object.entries(settings.variables).flatMap(([name, spec]) =>
      typeof spec === "string" ? [settingFile(baseDir, spec, ["variables", name])] : [],
    ),
  rows: {
    columns(context) {
      const { variables, reads } = variablesOf(context);
      const columns = [...variables].map(([name, { shape }]) => ({ name, type: sqlTypeOf(shape) }));
      return context.settings.n > 1 ? { reads, children: columns } : { reads, adds: columns };
    },
    start(context) {
      const { variables } = variablesOf(context);
      const { n } = context.settings;
      return (rows) =>
        rows.map((row) => {
          const draws: Row[] = [];
          for (let birth = 0; birth < n; birth++) {
            const values: Row = Object.create(row);
            for (const [name, { draw }] of variables) {
              values[name] = draw(rowRandom(context, `${row.id}/${name}/${birth}`)(), values);
              if (values[name] === undefined)
                return { reason: "no_case", detail: `"${name}" has no case for it, and no default.` };
            }
            draws.push({ ...values });
          }
          return n > 1 ? { children: draws } : { set: draws[0] };
        });
    },
  },
};

export const sample = defineStep<Settings>({
  ...once,
  variant: ({ n }) => (n > 1 ? { ...once, makesChildren: true } : undefined),
});
