/** Runs a recipe as it is written, but for what a benchmark puts in. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { CLI, execute } from "./support.ts";

export type Steps = Record<string, Record<string, unknown>>;

/** Returns the command line, to be called in that folder. */
export function recipeIn(
  folder: string,
  recipe: string,
  amend: (steps: Steps) => Steps | undefined,
): (...args: string[]) => string {
  const corpusmith = (...args: string[]): string => execute([process.execPath, CLI, ...args], folder);
  corpusmith("init", recipe);
  const file = join(folder, "corpusmith.yaml");
  const config = parse(readFileSync(file, "utf8"));
  writeFileSync(file, stringify({ ...config, steps: amend(config.steps) ?? config.steps }));
  return corpusmith;
}
