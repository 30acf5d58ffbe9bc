/** Loads the user's own TypeScript or JavaScript. */
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, resolve } from "node:path";
import type { Jiti } from "jiti";
import type { Row } from "../sql/database.ts";
import { type KeyPath, messageOf, SettingError, UserError } from "../util/errors.ts";
import { isFile } from "../util/files.ts";
import { suggest } from "../util/suggest.ts";

const RELATIVE_IMPORT = /\b(?:from|import|require)\s*\(?\s*["'](\.\.?\/[^"'\n]+)["']/g;
const ENDINGS = ["", ".ts", ".js", ".mts", ".mjs", ".json", "/index.ts", "/index.js"];

/** A module and every local file that it imports, at any depth. It is read, not run, so `status` has no side effects. */
export function moduleFiles(path: string, key: KeyPath): string[] {
  if (!isFile(path)) throw new SettingError(key, `there is no file at ${path}.`);
  const files = new Set([path]);
  for (const file of files) {
    for (const [, specifier] of readFileSync(file, "utf8").matchAll(RELATIVE_IMPORT)) {
      const stem = resolve(dirname(file), specifier!);
      const found = [...ENDINGS.map((ending) => stem + ending), stem.replace(/js$/, "ts")].find(isFile);
      if (found) files.add(found);
    }
  }
  return [...files];
}

export function moduleLoader(path: string, virtualModules?: Record<string, unknown>): Jiti {
  const { createJiti } = createRequire(import.meta.url)("jiti") as typeof import("jiti");
  return createJiti(path, { moduleCache: false, fsCache: false, virtualModules });
}

export function unloadable(path: string, key: KeyPath, error: unknown): SettingError {
  return new SettingError(key, `${path} cannot be loaded: ${messageOf(error)}`);
}

export function failureOnRow(row: Row, error: unknown): UserError {
  const stack = error instanceof UserError ? "" : ((error as Error)?.stack ?? "");
  const place = /\(?((?:\/|[A-Z]:\\).*:\d+):\d+\)?$/m.exec(stack)?.[1];
  return new UserError(`the function failed on row ${row.id}${place ? `, at ${place}` : ""}: ${messageOf(error)}`);
}

export async function loadFunction<F>(path: string, name: string, key: KeyPath): Promise<F> {
  let exported: Record<string, unknown>;
  try {
    exported = await moduleLoader(path).import(path);
  } catch (error) {
    throw unloadable(path, key, error);
  }
  const functions = Object.keys(exported).filter((each) => typeof exported[each] === "function");
  const chosen = name === "default" && functions.length === 1 ? exported[functions[0]!] : exported[name];
  if (typeof chosen === "function") return chosen as F;
  throw new SettingError(key, `${path} exports no function "${name}". ${suggest(name, functions)}`);
}
