import { statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { escapePath, globSync, isDynamicPattern } from "tinyglobby";

/** A path as typed in a config. */
export function resolvePath(baseDir: string, path: string): string {
  return resolve(baseDir, path.replace(/^~(?=$|[\\/])/, homedir()));
}

/** Orders names the same on every system, with part-2 before part-10. */
export function compareNames(a: string, b: string): number {
  const padded = (name: string): string => name.replace(/\d+/g, (digits) => digits.padStart(12, "0"));
  const [first, second] = padded(a) === padded(b) ? [a, b] : [padded(a), padded(b)];
  return first < second ? -1 : Number(first > second);
}

export interface FoundFiles {
  /** Absolute paths, in name order. */
  files: string[];
  /** The folder that was searched, when the path names more than one file. */
  root?: string;
}

/** The files that a path names: itself, a folder's files at any depth, a glob's matches, or a Moses prefix's sides. */
export function findFiles(baseDir: string, path: string): FoundFiles {
  const absolute = resolvePath(baseDir, path);
  const stats = statSync(absolute, { throwIfNoEntry: false });
  if (stats && !stats.isDirectory()) return { files: [absolute] };
  const search = (root: string, pattern: string): FoundFiles => {
    const found = globSync(pattern, { cwd: root, expandDirectories: false, ignore: ["**/__MACOSX/**", "**/~$*"] });
    return { root, files: found.sort(compareNames).map((name) => join(root, name)) };
  };
  if (stats) return search(absolute, "**");
  const segments = path.split("/");
  const firstPattern = segments.findIndex((segment) => segment !== "" && isDynamicPattern(segment));
  if (firstPattern < 0) return search(dirname(absolute), `${escapePath(basename(absolute))}.*`);
  return search(
    resolvePath(baseDir, segments.slice(0, firstPattern).join("/")),
    segments.slice(firstPattern).join("/"),
  );
}

/** What to call a path: its last part that is a name, not a pattern. Of a glob in the folder `news`, it is `news`. */
export function lastPlainSegment(path: string): string | undefined {
  return path.split(/[\\/]/).findLast((segment) => /[\p{L}\d]/u.test(segment) && !/[*?[{]/.test(segment));
}

/** A file name for any dataset name. Names that differ stay different. */
export function fileNameFor(name: string): string {
  return name.replace(
    /^\.|[^\p{L}\p{M}\d._ -]/gu,
    (character) => `%${character.codePointAt(0)!.toString(16).padStart(2, "0")}`,
  );
}
