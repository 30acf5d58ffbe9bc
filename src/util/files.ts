import { createHash, hash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { errorCode, UserError } from "./errors.ts";

/** False for text that could name no file, such as a very long one, on which `statSync` throws. */
export function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}

/** Writes so that a reader, or a crash, sees the old contents or the new, never a part. */
export function writeAtomically(path: string, contents: string, { durable = false } = {}): void {
  mkdirSync(dirname(path), { recursive: true });
  const temporary = `${path}.${randomUUID()}.tmp`;
  writeFileSync(temporary, contents, { flush: durable });
  renameSync(temporary, path);
}

export function writeJson(path: string, value: unknown, options?: { durable: boolean }): void {
  writeAtomically(path, `${JSON.stringify(value, null, 1)}\n`, options);
}

/** Reads one of our own JSON files; undefined when there is none. */
export function readJson<T>(path: string): T | undefined {
  try {
    return JSON.parse(readFileSync(path, "utf8")) as T;
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined;
    if (error instanceof SyntaxError) throw new UserError(`${path} is damaged: it is not valid JSON.`);
    throw error;
  }
}

/** Like `readJson`, for a file that can be made again, so damage counts as absence. */
export function readJsonCache<T>(path: string): T | undefined {
  try {
    return readJson<T>(path);
  } catch (error) {
    if (error instanceof UserError) return undefined;
    throw error;
  }
}

export async function sha256OfFile(path: string): Promise<string> {
  const digest = createHash("sha256");
  // One buffer, since new pages for each piece would cost as much as the hash.
  const buffer = Buffer.allocUnsafe(1 << 20);
  const file = await open(path);
  const next = async (): Promise<number> => (await file.read(buffer, 0, buffer.length, null)).bytesRead;
  try {
    for (let length = await next(); length > 0; length = await next()) digest.update(buffer.subarray(0, length));
  } finally {
    await file.close();
  }
  return digest.digest("hex");
}

export function sha256OfJson(value: unknown): string {
  return hash("sha256", JSON.stringify(value));
}

/** A path inside the installed package, wherever in it the calling code was bundled to. */
export function packagePath(...segments: string[]): string {
  return join(dirname(createRequire(import.meta.url).resolve("corpusmith/package.json")), ...segments);
}
