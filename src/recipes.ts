/** Starter projects. */
import { cpSync, existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { configSchema } from "./engine/reference.ts";
import { registry } from "./steps/registry.ts";
import { ConfigError, UserError } from "./util/errors.ts";
import { packagePath, writeJson } from "./util/files.ts";
import { suggest } from "./util/suggest.ts";

const SCHEMA_FILE = "corpusmith.schema.json";

export function recipeNames(): string[] {
  return readdirSync(packagePath("recipes")).sort();
}

/** Copies a recipe into a folder, and returns the files written. It overwrites nothing. */
export function init(recipe: string, folder = "."): string[] {
  if (!recipeNames().includes(recipe))
    throw new ConfigError(`There is no recipe "${recipe}". ${suggest(recipe, recipeNames())}`);
  const from = packagePath("recipes", recipe);
  const files = readdirSync(from, { recursive: true, encoding: "utf8" })
    .filter((name) => statSync(join(from, name)).isFile() && !/^(outputs|release)/.test(name))
    .sort();
  const taken = files.find((name) => existsSync(join(folder, name)));
  if (taken)
    throw new UserError(
      `${join(folder, taken)} is there already. Name another folder: corpusmith init ${recipe} FOLDER`,
    );
  for (const name of files) cpSync(join(from, name), join(folder, name));
  if (!existsSync(join(folder, SCHEMA_FILE))) writeJson(join(folder, SCHEMA_FILE), configSchema(registry));
  return [...files, SCHEMA_FILE].map((name) => join(folder, name));
}
