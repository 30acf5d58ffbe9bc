import picomatch from "picomatch";

/** Tests paths against one that names a file, a folder or a glob. The empty path names everything. */
export function pathMatcher(pattern: string): (path: string) => boolean {
  const folder = pattern.replace(/^\.\/|\/$/g, "");
  const isGlobMatch = folder === "" ? (): boolean => true : picomatch(folder);
  return (path) => path === folder || path.startsWith(`${folder}/`) || isGlobMatch(path);
}

/** The part of a pattern before its first wildcard. */
export function literalStart(pattern: string): string {
  return pattern.replace(/[*?[{].*/s, "");
}
