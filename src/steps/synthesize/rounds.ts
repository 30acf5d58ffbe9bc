/** Expands a config of rounds, one with `data_gen_procedures`, into steps. */
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import type { ConfigSource } from "../../engine/config-file.ts";
import { configError, projectSettings } from "../../engine/pipeline.ts";
import { validate } from "../../engine/validation.ts";
import { findFiles, resolvePath } from "../../formats/paths.ts";
import { modelFields } from "../../llm/settings.ts";
import { isPlainObject } from "../../util/collections.ts";
import type { KeyPath } from "../../util/errors.ts";
import { validationFields } from "./validate.ts";

const DEFAULT_CHUNK_SIZE = 10_000;
const PROMPT_ENDINGS = ["", ".jinja", ".j2", ".jinja2", ".txt", ".md", ".ts", ".js", ".mjs", ".py"];
const SPLIT_FILE = "processed";

/** Keys that are passed on as they are, for the step that gets them to check. */
function passed(keys: string[]): Record<string, z.ZodOptional<z.ZodUnknown>> {
  return Object.fromEntries(keys.map((key) => [key, z.unknown().optional()]));
}

const MODEL_KEYS = Object.keys(modelFields.shape).filter((key) => !["api", "name", "seed"].includes(key));
const STEP_KEYS = ["system", "template", "messages", "schema", "list", "n", "overwrite"];
const text = z.string().min(1).optional();
/** These may stand in a round, at the top or in `input_data_metadata`, and are looked for in that order. */
const cascading = {
  teacher_model: text,
  api_type: text,
  chunk_size: z.int().min(1).optional(),
  output_dir: text,
  prompt_name: text,
  has_branching: z.boolean().optional(),
  validation: z
    .strictObject({ enabled: z.boolean().default(false), ...passed(Object.keys(validationFields)) })
    .nullish(),
  ...passed([...MODEL_KEYS, ...STEP_KEYS, "extraction_config", "variables", "required_columns"]),
};
/** At the top, these are the whole project's. */
const OWN_KEYS = ["max_cost", "resources"];

const round = z.strictObject({ ...cascading, ...passed([...OWN_KEYS, "goal", "description"]), input_path: text });
const { steps: _, ...projectFields } = projectSettings.shape;
const config = z.strictObject({
  ...cascading,
  ...passed([...Object.keys(projectFields), "goal", "description"]),
  input_data_metadata: z.strictObject({ ...cascading, path: text }).default({}),
  data_gen_procedures: z.record(z.string(), round),
});
type Given = Record<string, unknown>;

/** A step's name cannot be a number. */
function roundName(key: string): string {
  return /^\d+$/.test(key) ? `round_${key}` : key;
}

/** The step that `--round` runs up to. */
export function roundStep(name: string): string {
  return `${roundName(name)}_output`;
}

function picked(from: Given, keys: string[]): Given {
  return Object.fromEntries(keys.filter((key) => from[key] !== undefined).map((key) => [key, from[key]]));
}

/** Steps that load a path, and give its rows a `row_id`. */
function sourceSteps(
  baseDir: string,
  path: string,
  prefix: string,
  characters: number,
): { steps: Given; hasFolders: boolean } {
  const { files, root } = findFiles(baseDir, path);
  const tables = files.filter((file) => file.endsWith(".parquet"));
  const splitFiles = root && tables.filter((file) => file.endsWith(`${SPLIT_FILE}.parquet`)).length > 0;
  const hasFolders = root !== undefined && files.some((file) => dirname(file) !== root);
  const number = "'chunk_' || lpad(row_number() OVER (ORDER BY position, id)::VARCHAR, 8, '0')";
  if (splitFiles || (tables.length > 0 && tables.length === files.length) || path.endsWith(".parquet")) {
    const rows = "FROM input UNION ALL BY NAME SELECT NULL::VARCHAR AS row_id WHERE false";
    const steps = {
      [`${prefix}source`]: { uses: "read", sources: [splitFiles ? join(path, "**", `${SPLIT_FILE}.parquet`) : path] },
      [`${prefix}rows`]: {
        uses: "sql",
        query: `SELECT * REPLACE (coalesce(row_id, ${number}) AS row_id) FROM (${rows})`,
      },
    };
    return { steps, hasFolders: Boolean(splitFiles) };
  }
  const folder = "coalesce(replace(nullif(source_dir, ''), '/', '_') || '_', '')";
  const steps = {
    [`${prefix}source`]: { uses: "read", sources: [{ path, as_documents: true }] },
    [`${prefix}chunks`]: { uses: "chunk", characters },
    [`${prefix}rows`]: {
      uses: "sql",
      query: `SELECT *, ${folder} || ${number} AS row_id, length(text) AS char_count FROM input`,
    },
  };
  return { steps, hasFolders };
}

function promptPath(baseDir: string, name: string): string {
  const paths = PROMPT_ENDINGS.map((ending) => join("prompts", name.replace(/\.py$/, "") + ending));
  return paths.find((path) => /\.\w+$/.test(path) && existsSync(resolvePath(baseDir, path))) ?? paths[1]!;
}

const KEY_IN_ROUND: Record<string, string> = {
  prompt: "prompt_name",
  extract: "extraction_config",
  api: "api_type",
  name: "teacher_model",
  children: "has_branching",
  required: "required_columns",
};

export function expandRounds(source: ConfigSource, baseDir: string, configName: string): ConfigSource {
  if (!isPlainObject(source.data) || !("data_gen_procedures" in source.data)) return source;
  const { value: top, problems } = validate(config, source.data, []);
  if (!top) throw configError(source, problems);
  const workDir = ((top as Given).work_dir as string | undefined) ?? join("outputs", configName);
  const steps: Given = {};
  /** For each step, the places in the config that its settings are from. */
  const origins = new Map<string, KeyPath[]>();
  /** What earlier rounds write, which a later one may name as its input before it exists. */
  const written = new Map<string, { last: string; hasFolders: boolean }>();
  let previous: { last: string; hasFolders: boolean } | undefined;

  for (const [key, own] of Object.entries(top.data_gen_procedures)) {
    const name = roundName(key);
    const at = ["data_gen_procedures", key];
    const refuse = (message: string): never => {
      throw configError(source, [{ path: at, message }]);
    };
    const add = (step: string, settings: unknown, ...places: KeyPath[]): string => {
      steps[step] = settings;
      origins.set(step, [...places, at, [], ["input_data_metadata"]]);
      return step;
    };
    const given = { ...top.input_data_metadata, ...picked(top, Object.keys(cascading)), ...own };
    const extra = given as Given;
    const path =
      own.input_path ??
      (previous ? undefined : (given.path ?? refuse('it has no input. Give "input_data_metadata" a "path".')));
    if (path) previous = written.get(resolvePath(baseDir, path));
    if (path && !previous) {
      const loading = sourceSteps(
        baseDir,
        path,
        Object.keys(steps).length > 0 ? `${name}_` : "",
        given.chunk_size ?? DEFAULT_CHUNK_SIZE,
      );
      const added = Object.entries(loading.steps).map(([step, settings]) =>
        add(step, settings, own.input_path ? [...at, "input_path"] : ["input_data_metadata", "path"]),
      );
      previous = { last: added.at(-1)!, hasFolders: loading.hasFolders };
    }
    let from = previous!.last;
    if (extra.variables) from = add(`${name}_sampled`, { uses: "sample", from, variables: extra.variables });
    if (extra.required_columns)
      from = add(`${name}_complete`, { uses: "validate", from, required: extra.required_columns, filter: "all" });

    const model = given.teacher_model ?? refuse('it has no "teacher_model".');
    const api = given.api_type ?? (/^gemini/.test(model) ? "vertex" : /^claude/.test(model) ? "anthropic" : "openai");
    const hasJobs = api !== "local" && !(api === "openai" && (extra.base_url || extra.server));
    const { enabled, ...checks } = given.validation ?? {};
    from = add(enabled ? `${name}_replies` : name, {
      uses: "generate",
      from,
      model: { api, name: model, mode: hasJobs ? "batch" : "online", ...picked(given, MODEL_KEYS) },
      ...picked(
        {
          prompt: given.prompt_name && promptPath(baseDir, given.prompt_name),
          extract: extra.extraction_config,
          children: given.has_branching,
        },
        ["prompt", "extract", "children"],
      ),
      numbering: "row_id",
      ...picked(given, [...STEP_KEYS, ...OWN_KEYS]),
    });
    if (enabled)
      from = add(name, { uses: "validate", from, filter: "all", ...checks }, [...at, "validation"], ["validation"]);

    previous = { last: from, hasFolders: previous!.hasFolders };
    const to = given.output_dir ?? workDir;
    const exported = { uses: "export", format: "parquet", card: false };
    const splitTo = own.output_dir ?? join(to, name);
    if (previous.hasFolders)
      from = add(`${name}_split`, { ...exported, from, to: splitTo, by: "source_dir", file: SPLIT_FILE });
    add(roundStep(name), { ...exported, from, to, file: roundStep(name) });
    for (const output of [splitTo, join(to, `${roundStep(name)}.parquet`)])
      written.set(resolvePath(baseDir, output), previous);
  }
  return {
    data: { ...picked(top, Object.keys(projectFields)), steps },
    locate([first, step, ...keys]) {
      const places = (first === "steps" && origins.get(step as string)) || [];
      const key = (keys[0] === "model" ? keys[1] : keys[0]) as string;
      const paths = places.map((place) => [...place, KEY_IN_ROUND[key] ?? key]);
      const exists = (path: KeyPath): boolean =>
        path.reduce<unknown>((data, part) => (data as Given | undefined)?.[part], source.data) !== undefined;
      return source.locate(paths.find(exists) ?? places[0] ?? [first!]);
    },
  };
}
