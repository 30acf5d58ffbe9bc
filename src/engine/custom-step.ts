/** A user's own step: a module that a config names in `uses`. Every thread and every Slurm task loads it by that path. */
import { stringify } from "lossless-json";
import * as z from "zod";
import { resolvePath } from "../formats/paths.ts";
import type { Row } from "../sql/database.ts";
import { fileSignature } from "../store/digests.ts";
import { HIDDEN_PREFIX, LINEAGE, ROW_KEY } from "../store/record.ts";
import { isPlainObject } from "../util/collections.ts";
import { SettingError, UserError } from "../util/errors.ts";
import { sha256OfJson } from "../util/files.ts";
import { requireColumn } from "./columns.ts";
import { rowRandom } from "./row-random.ts";
import type { JournaledStep, Registry, RowColumns, Step, StepContext, Verdict } from "./step.ts";
import { failureOnRow, moduleFiles, moduleLoader, unloadable } from "./user-module.ts";

const MODULE = /\.m?[jt]s$/;

const TYPES = {
  text: { sql: "VARCHAR", fits: (value: unknown) => typeof value === "string" },
  number: { sql: "DOUBLE", fits: (value: unknown) => typeof value === "number" },
  integer: { sql: "BIGINT", fits: Number.isSafeInteger },
  boolean: { sql: "BOOLEAN", fits: (value: unknown) => typeof value === "boolean" },
};

/** Nothing keeps the row as it is. A `reason` rejects it. */
export type RowVerdict = Pick<Verdict, "reason" | "detail" | "set"> | undefined;
type Decide = (row: Row, random: () => number) => RowVerdict | Promise<RowVerdict>;

export interface CustomStep<Shape extends z.ZodRawShape = z.ZodRawShape> {
  /** A zod schema for each key that the config may give. */
  settings?: Shape;
  /** The columns that it is given, beside `id`. */
  reads: string[];
  adds?: Record<string, keyof typeof TYPES>;
  /** Keeps each verdict in the journal, by the row's id and the values read, so that no rerun computes it again. */
  costly?: boolean;
  /** Called once in each thread: the place to load what every row needs. `random` follows from the seed and the row. */
  start(context: { settings: z.infer<z.ZodObject<Shape>>; baseDir: string }): Decide | Promise<Decide>;
}

/**
 * Types a step of your own. Make it a module's default export, and name that module in `uses`.
 * @example defineStep({ reads: ["text"], start: () => (row) => (row.text === "" ? { reason: "empty" } : undefined) })
 */
export function defineCustomStep<Shape extends z.ZodRawShape>(step: CustomStep<Shape>): CustomStep<Shape> {
  return step;
}

const definitionSchema = z.strictObject({
  settings: z.record(z.string(), z.instanceof(z.ZodType, { error: 'expected a schema made with "z".' })).optional(),
  reads: z.array(z.string()),
  adds: z
    .record(z.string(), z.enum(Object.keys(TYPES)))
    .refine(
      (adds) =>
        !Object.keys(adds).some((name) => LINEAGE.includes(name.toLowerCase()) || name.startsWith(HIDDEN_PREFIX)),
      "a step may not set a lineage column.",
    )
    .optional(),
  costly: z.boolean().optional(),
  start: z.function(),
});

function compile(path: string): CustomStep {
  let exported: unknown;
  try {
    // The project need not install corpusmith, and its schemas must be of the zod that checks them.
    exported = moduleLoader(path, { corpusmith: { defineStep: defineCustomStep, z, UserError } })(path).default;
  } catch (error) {
    throw unloadable(path, ["uses"], error);
  }
  const [issue] = definitionSchema.safeParse(exported).error?.issues ?? [];
  if (!issue) return exported as CustomStep;
  throw new SettingError(
    ["uses"],
    `${path} must have "export default defineStep({ reads, start })". ${issue.path.join(".")} ${issue.message}`,
  );
}

const compiled = new Map<string, { signature: string; definition: CustomStep }>();

/** The viewer reads the config every second, so a module is compiled again only when one of its files has changed. */
function loadDefinition(path: string): CustomStep {
  const signature = moduleFiles(path, ["uses"]).map(fileSignature).join();
  if (compiled.get(path)?.signature !== signature) compiled.set(path, { signature, definition: compile(path) });
  return compiled.get(path)!.definition;
}

function problemWith({ adds = {} }: CustomStep, verdict: RowVerdict): string | undefined {
  if (verdict === undefined) return undefined;
  const { reason = "-", detail = "", set = {}, ...rest } = verdict ?? {};
  const isVerdict = isPlainObject(verdict) && Object.keys(rest).length === 0 && isPlainObject(set);
  if (!isVerdict || typeof reason !== "string" || typeof detail !== "string")
    return "it must return nothing, { set } or { reason }.";
  for (const [name, value] of Object.entries(set)) {
    if (!Object.hasOwn(adds, name)) return `it sets "${name}", which "adds" does not list.`;
    if (value != null && !TYPES[adds[name]!].fits(value))
      return `it sets "${name}" to a value that is no ${adds[name]}.`;
  }
  return undefined;
}

async function started(own: CustomStep, context: StepContext<Row>): Promise<(row: Row) => Promise<RowVerdict>> {
  const decide = await own.start(context);
  const reads = ["id", ...own.reads].map((name) => [name, requireColumn(context.input, name, []).name] as const);
  return async (row) => {
    // A copy, since the steps after it in the pass get the same row.
    const given = Object.fromEntries(reads.map(([name, stored]) => [name, row[stored]]));
    try {
      const verdict = await decide(given, rowRandom(context, row.id as string));
      const problem = problemWith(own, verdict);
      if (problem) throw new UserError(problem);
      return verdict;
    } catch (error) {
      throw failureOnRow(row, error);
    }
  };
}

function costlyWork(own: CustomStep, files: () => string[]): JournaledStep<Row, Row, RowVerdict | null>["start"] {
  return async (context) => {
    const code = await Promise.all(files().map((file) => context.project.digests.of(file)));
    return {
      journal: `custom-${sha256OfJson([code, context.settings, context.seed]).slice(0, 16)}`,
      requests: (row) => [row],
      content: ({ [ROW_KEY]: _, ...read }) => stringify(read)!,
      async compute(backlog) {
        const decide = backlog.size > 0 ? await started(own, context) : undefined;
        for await (const batch of backlog.tasks())
          for (const task of batch) await backlog.record(task, (await decide!(task.request)) ?? null);
        return undefined;
      },
      verdict: (_, [result]) => result ?? undefined,
    };
  };
}

/** The step that `uses` names: a built-in one, or a module's. */
export function stepFor(registry: Registry, uses: string, baseDir: string): Step | undefined {
  if (!MODULE.test(uses)) return registry.get(uses);
  const path = resolvePath(baseDir, uses);
  const own = loadDefinition(path);
  const files = (): string[] => moduleFiles(path, ["uses"]);
  const columns = ({ input }: StepContext<Row>): RowColumns => ({
    reads: [...new Set(["id", ...own.reads].map((name) => requireColumn(input, name, []).name))],
    adds: Object.entries(own.adds ?? {}).map(([name, type]) => ({ name, type: TYPES[type].sql })),
  });
  const base = { uses, summary: "", description: "", version: 1, settings: z.strictObject(own.settings ?? {}), files };
  if (own.costly) return { ...base, shape: "journaled", columns, start: costlyWork(own, files) } as Step;
  const start = async (context: StepContext<Row>): Promise<(rows: Row[]) => Promise<RowVerdict[]>> => {
    const decide = await started(own, context);
    return async (rows) => {
      const verdicts: RowVerdict[] = [];
      for (const row of rows) verdicts.push(await decide(row));
      return verdicts;
    };
  };
  return { ...base, shape: "row", rows: { columns, start } } as Step;
}
