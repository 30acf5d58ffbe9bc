/** Settings whose value may be in a file of its own. */

import type * as z from "zod";
import { resolvePath } from "../formats/paths.ts";
import { ConfigError, type KeyPath, SettingError, UserError } from "../util/errors.ts";
import { isFile } from "../util/files.ts";
import { readConfigFile } from "./config-file.ts";
import { formatKeyPath, validate } from "./validation.ts";

export function settingFile(baseDir: string, path: string, key: KeyPath): string {
  const file = resolvePath(baseDir, path);
  if (!isFile(file)) throw new SettingError(key, `there is no file at ${file}.`);
  return file;
}

/** The value itself or, if it is a path, the checked contents of that YAML, JSON or TOML file. */
export function valueOrFile<T>(baseDir: string, value: T | string, schema: z.ZodType<T>, key: KeyPath): T {
  if (typeof value !== "string") return value;
  const file = settingFile(baseDir, value, key);
  const source = readConfigFile(file);
  if (source.data === null) throw new SettingError(key, `${file} is empty.`);
  const { value: checked, problems } = validate(schema, source.data, []);
  if (problems.length === 0) return checked!;
  throw new ConfigError(
    problems
      .map(({ path, message }) => [source.locate(path), formatKeyPath(path), message].filter(Boolean).join(": "))
      .join("\n"),
  );
}

/** Blames a setting for a library's complaint about its value. */
export function inSetting<T>(key: KeyPath, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof UserError && !(error instanceof SettingError) ? new SettingError(key, error.message) : error;
  }
}
