import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join, posix } from "node:path";
import { sum } from "../util/collections.ts";
import { JOURNAL_DIR } from "./journal.ts";
import { layerOwners, type Project } from "./project.ts";

/** Where steps keep what outlives a run. A run that uses a folder in these must name it in its report's findings. */
export const MODELS_DIR = "models";
export const INDEX_DIR = "index";

export interface Collected {
  /** Folders, relative to the work folder. */
  removed: string[];
  bytes: number;
}

/** A step of the config that has no finished run as it stands. */
export interface UnfinishedStep {
  name: string;
  settings: unknown;
}

export interface CollectOptions {
  dryRun?: boolean;
  /** Removes the journal too. */
  journal?: boolean;
  unfinished: readonly UnfinishedStep[];
}

/** Only what we named is ever removed, since `work_dir` may be a folder that holds the user's files too. */
const OUR_FOLDER = /^(spill|([\w-]+-)?[0-9a-f]{16})$/;

function folderBytes(path: string): number {
  const files = readdirSync(path, { recursive: true, encoding: "utf8" }).map((name) => statSync(join(path, name)));
  return sum(files.filter((stats) => stats.isFile()).map(({ size }) => size));
}

function foldersIn(workDir: string, parent: string, isKept: (name: string) => boolean = () => false): string[] {
  const path = join(workDir, parent);
  return (existsSync(path) ? readdirSync(path) : [])
    .filter((name) => OUR_FOLDER.test(name) && !isKept(name))
    .map((name) => posix.join(parent, name));
}

function neededRuns(project: Project, roots: readonly string[]): Set<string> {
  const needed = new Set(roots);
  for (const id of needed) {
    const run = project.run(id);
    for (const other of run ? [...layerOwners(run), ...run.inputs.map((input) => input.run)] : []) needed.add(other);
  }
  return needed;
}

/**
 * A folder stays if a needed run found it, or if any settings have a path into it. Which one an unfinished step will
 * resume from is known only when it runs, so all of its models stay, and every index, since steps share those.
 */
function unusedModelsAndIndexes(
  project: Project,
  needed: Set<string>,
  unfinished: readonly UnfinishedStep[],
): string[] {
  const mentions = JSON.stringify([[...needed].map((id) => project.run(id)?.report), unfinished]);
  const mayResume = (folder: string): boolean => unfinished.some(({ name }) => folder.replace(/-\w+$/, "") === name);
  return [
    ...foldersIn(project.workDir, MODELS_DIR, (name) => mentions.includes(name) || mayResume(name)),
    ...foldersIn(project.workDir, INDEX_DIR, (name) => mentions.includes(name) || unfinished.length > 0),
  ];
}

/** Removes unfinished runs, every run that `roots` do not need, and what only those used. The caller holds the lock. */
export function collectGarbage(
  project: Project,
  roots: readonly string[],
  { dryRun, journal, unfinished }: CollectOptions,
): Collected {
  const { manifest, workDir } = project;
  const needed = neededRuns(project, roots);
  const removed = [
    ...foldersIn(workDir, "runs", (name) => needed.has(name)),
    ...foldersIn(workDir, "staging"),
    ...unusedModelsAndIndexes(project, needed, unfinished),
    ...(journal ? foldersIn(workDir, JOURNAL_DIR) : []),
  ];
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
