/** A validated config: its steps, their settings and what each one reads. */

import { join } from "node:path";
import * as z from "zod";
import { resolvePath } from "../formats/paths.ts";
import { isPlainObject, toArray } from "../util/collections.ts";
import { ConfigError, type KeyPath, SettingError, UserError } from "../util/errors.ts";
import { sha256OfJson } from "../util/files.ts";
import { suggest } from "../util/suggest.ts";
import { type Resources, resourceSettings } from "./cluster/resources.ts";
import type { ConfigSource } from "./config-file.ts";
import { stepFor } from "./custom-step.ts";
import { type PlanContext, type Registry, type Step, variantOf } from "./step.ts";
import { StepFailure } from "./step-failure.ts";
import { formatKeyPath, type Problem, validate } from "./validation.ts";

const SIZE = /^(\d+(?:\.\d+)?) ?([MG])i?B$/i;

export const projectSettings = z.strictObject({
  seed: z.int().default(0).describe("Decides every random choice, together with the step's name and the row's id."),
  work_dir: z.string().optional().describe("Where runs are stored. The default is `outputs/<config name>`."),
  memory: z
    .string()
    .regex(SIZE, 'expected a size such as "512MB" or "8GB".')
    .optional()
    .describe("What sorts and joins may use before they spill to disk. The default is 256 MB a thread."),
  max_cost: z
    .number()
    .min(0)
    .optional()
    .describe("In US dollars, the most that the replies of all steps may cost together."),
  resources: resourceSettings.default({}).describe("What every step asks of a cluster. See [Slurm](slurm.md)."),
  steps: z.record(z.string(), z.unknown()).describe("The steps by name, in order."),
});

export const commonSettings = z.object({
  uses: z.string().describe("The kind of step, or the path of [a step of your own](library.md#a-step-of-your-own)."),
  from: z
    .union([z.string(), z.array(z.string()).min(1)])
    .optional()
    .describe("The step whose rows this one takes; for `compose`, a list. The default is the step above."),
  overwrite: z.boolean().default(false).describe("Lets the step replace an input column with the name of one it adds."),
  resources: resourceSettings.default({}).describe("What this step asks of a cluster, where that differs."),
});

export interface PipelineStep extends PlanContext<unknown> {
  definition: Step;
  overwrite: boolean;
  resources: Resources;
  /** The steps that it reads. Unless it is a source, its rows come from the first. */
  inputs: string[];
}

export interface Pipeline extends Pick<ConfigSource, "locate"> {
  /** As it was given, and the name that its work folder follows from. With `baseDir`, they build it again. */
  config: unknown;
  name: string;
  baseDir: string;
  workDir: string;
  resources: Resources;
  seed: number;
  memoryBytes?: number;
  maxCost?: number;
  /** Names this config's contents in reports. */
  version: string;
  steps: PipelineStep[];
  registry: Registry;
}

export function configError(source: Pick<ConfigSource, "locate">, problems: Problem[]): ConfigError {
  const lines = problems.map(({ path, message }) =>
    [source.locate(path), formatKeyPath(path), message.trim()].filter(Boolean).join(": "),
  );
  return new ConfigError(lines.join("\n"));
}

function nameProblem(name: string, earlier: readonly string[]): string | undefined {
  if (!/^[A-Za-z_][\w-]*$/.test(name)) return "a step's name is a letter, then letters, digits, _ or -.";
  if (/_rejected$/i.test(name)) return 'a name that ends in "_rejected" is kept for a step\'s rejects.';
  const twin = earlier.find((other) => other.toLowerCase() === name.toLowerCase());
  return twin && `this name differs from "${twin}" only in case, which SQL ignores.`;
}

type ParsedStep = Omit<PipelineStep, "baseDir" | "workDir">;

function parseStep(
  name: string,
  all: Record<string, unknown>,
  registry: Registry,
  baseDir: string,
): ParsedStep | Problem[] {
  const at: KeyPath = ["steps", name];
  const problem = (path: KeyPath, message: string): Problem[] => [{ path: [...at, ...path], message }];
  const names = Object.keys(all);
  const earlier = names.slice(0, names.indexOf(name));
  const data = all[name];
  const kinds = [...registry.keys()];
  const badName = nameProblem(name, earlier);
  if (badName) return problem([], badName);
  if (!isPlainObject(data) || typeof data.uses !== "string") {
    const nearMiss = isPlainObject(data) && Object.keys(data).find((key) => suggest(key, ["uses"]).startsWith("Did"));
    if (nearMiss && nearMiss !== "uses") return problem([nearMiss], `unknown key "${nearMiss}". Did you mean "uses"?`);
    if (typeof data === "string" && registry.has(data)) return problem([], `write this step as { uses: ${data} }.`);
    return problem([], `a step needs "uses", for example { uses: dedup }. ${suggest(name, kinds)}`);
  }
  let definition: Step | undefined;
  try {
    definition = stepFor(registry, data.uses, baseDir);
  } catch (error) {
    if (error instanceof SettingError) return problem(error.path, error.message);
    throw error;
  }
  if (!definition) {
    const isPath = /[./]/.test(data.uses);
    const advice = isPath ? "A step of your own is a .ts or .js file." : suggest(data.uses, kinds);
    return problem(["uses"], `there is no step "${data.uses}". ${advice}`);
  }

  const whole = validate(z.strictObject({ ...commonSettings.shape, ...definition.settings.shape }), data, at);
  if (whole.problems.length > 0) return whole.problems;
  const { from, overwrite, resources } = commonSettings.parse(data);
  const own = Object.fromEntries(Object.entries(data).filter(([key]) => !Object.hasOwn(commonSettings.shape, key)));
  const { value: settings, problems } = validate(definition.settings, own, at);
  if (problems.length > 0) return problems;

  definition = variantOf(definition, settings);
  const references = definition.references?.(settings, earlier) ?? [];
  if (definition.isSource) {
    if (from) return problem(["from"], `"${definition.uses}" takes no input from another step.`);
  } else if (from || !definition.ignoresInput?.(settings, earlier)) {
    const inputs = toArray(from ?? earlier.at(-1));
    if (inputs.length > 1 && !definition.takesSeveralInputs)
      return problem(["from"], `"${definition.uses}" takes the rows of one step. Join several with a sql step first.`);
    if (inputs.length === 0)
      return problem([], `"${definition.uses}" needs a step above it. Start with { uses: read }.`);
    references.unshift(...inputs.map((step) => ({ step, path: ["from"] })));
  }
  const unknown = references.find(({ step }) => !earlier.includes(step));
  if (unknown) {
    const isBelow = names.indexOf(unknown.step) > earlier.length;
    const advice = isBelow ? "Move it above this step." : suggest(unknown.step, earlier);
    return problem(unknown.path, `there is no step "${unknown.step}" above this one. ${advice}`);
  }
  return { name, definition, settings, overwrite, resources, inputs: [...new Set(references.map(({ step }) => step))] };
}

export function buildPipeline(source: ConfigSource, registry: Registry, baseDir: string, name: string): Pipeline {
  const { value: project, problems } = validate(projectSettings, source.data ?? {}, []);
  if (!project) throw configError(source, problems);
  const workDir = resolvePath(baseDir, project.work_dir ?? join("outputs", name));
  const steps: PipelineStep[] = [];
  for (const stepName of Object.keys(project.steps)) {
    const parsed = parseStep(stepName, project.steps, registry, baseDir);
    if (Array.isArray(parsed)) problems.push(...parsed);
    else steps.push({ ...parsed, baseDir, workDir });
  }
  if (steps.length + problems.length === 0)
    problems.push({ path: ["steps"], message: "there are no steps. Start with raw: { uses: read, sources: [FILE] }." });
  if (problems.length > 0) throw configError(source, problems);
  const [, amount, unit] = SIZE.exec(project.memory ?? "") ?? [];
  return {
    config: source.data,
    name,
    baseDir,
    workDir,
    resources: project.resources,
    seed: project.seed,
    maxCost: project.max_cost,
    memoryBytes: amount ? Number(amount) * (unit?.toUpperCase() === "G" ? 1e9 : 1e6) : undefined,
    version: sha256OfJson(source.data).slice(0, 12),
    steps,
    registry,
    locate: source.locate,
  };
}

export function stepNamed(pipeline: Pipeline, name: string): PipelineStep {
  const step = pipeline.steps.find((each) => each.name === name);
  if (step) return step;
  const names = pipeline.steps.map((each) => each.name);
  const advice = /\.(ya?ml|toml)$/i.test(name) ? `To name a config: --config ${name}` : suggest(name, names);
  throw new ConfigError(`There is no step "${name}". ${advice}`);
}

/** The steps that `step` depends on, at any distance, in config order. */
export function ancestorsOf(pipeline: Pipeline, step: PipelineStep): PipelineStep[] {
  const needed = new Set(step.inputs);
  for (const other of pipeline.steps.toReversed()) {
    if (needed.has(other.name)) for (const input of other.inputs) needed.add(input);
  }
  return pipeline.steps.filter(({ name }) => needed.has(name));
}

/** The error to show for a step's failure: a setting's gets its file and line, any other the step's name. */
export function explainFailure(pipeline: Pipeline, error: unknown): unknown {
  if (!(error instanceof StepFailure)) return error;
  const { step, cause } = error;
  if (cause instanceof SettingError) {
    return configError(pipeline, [{ path: ["steps", step, ...cause.path], message: cause.message }]);
  }
  return cause instanceof UserError ? new UserError(`${step}: ${cause.message}`) : cause;
}
