import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join, posix } from "node:path";
import { sum } from "../util/collections.ts";
import { JOURNAL_DIR } from "./journal.ts";
import { layerOwners, type Project } from "./project.ts";

export interface Collected {
  /** Folders, relative to the work folder. */
  removed: string[];
  bytes: number;
}

/** Only what we named is ever removed, since `work_dir` may be a folder that holds the user's files too. */
const OUR_FOLDER = /^(spill|[\w-]+-[0-9a-f]{16})$/;

function folderBytes(path: string): number {
  const files = readdirSync(path, { recursive: true, encoding: "utf8" }).map((name) => statSync(join(path, name)));
  return sum(files.filter((stats) => stats.isFile()).map(({ size }) => size));
}

/** Removes unfinished work, and every run that `roots` do not need. The journal goes only if asked. The caller holds the lock. */
export function collectGarbage(
  project: Project,
  roots: readonly string[],
  { dryRun = false, journal = false } = {},
): Collected {
  const needed = new Set(roots);
  for (const id of needed) {
    const run = project.run(id);
    for (const other of run ? [...layerOwners(run), ...run.inputs.map((input) => input.run)] : []) needed.add(other);
  }
  const { manifest, workDir } = project;
  const removed = ["runs", "staging"].flatMap((folder) =>
    (existsSync(join(workDir, folder)) ? readdirSync(join(workDir, folder)) : [])
      .filter((name) => OUR_FOLDER.test(name) && !(folder === "runs" && needed.has(name)))
      .map((name) => posix.join(folder, name)),
  );
  const journals = journal && existsSync(join(workDir, JOURNAL_DIR)) ? readdirSync(join(workDir, JOURNAL_DIR)) : [];
  removed.push(...journals.filter((name) => OUR_FOLDER.test(name)).map((name) => posix.join(JOURNAL_DIR, name)));
  const bytes = sum(removed.map((folder) => folderBytes(join(workDir, folder))));
  if (!dryRun) {
    // The manifest goes first, so that it never lists a run that is half gone.
    manifest.runs = Object.fromEntries(Object.entries(manifest.runs).filter(([id]) => needed.has(id)));
    manifest.steps = Object.fromEntries(Object.entries(manifest.steps).filter(([, id]) => needed.has(id)));
    project.saveManifest();
    for (const folder of removed) rmSync(join(workDir, folder), { recursive: true });
  }
  return { removed, bytes };
}
