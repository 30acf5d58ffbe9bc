/** Puts files outside the work folder, never over one that this step did not write. */
import { existsSync, mkdirSync, readdirSync, renameSync, rmdirSync, rmSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import type { OutputFile, Run } from "../store/project.ts";
import { mapConcurrently } from "../util/collections.ts";
import { UserError } from "../util/errors.ts";
import { readJsonCache, sha256OfFile, writeJson } from "../util/files.ts";
import { whileLocked } from "../util/lock.ts";
import type { PlanContext, TableContext } from "./step.ts";

export interface PlannedFile {
  path: string;
  write(temporaryPath: string): Promise<unknown>;
}

/** For each file of this project's exports: who wrote it, and the checksums that it may have. */
type Ledger = Record<string, { step: string; run?: string; sha256: string[] }>;

function ledgerPath(workDir: string): string {
  return join(workDir, "exports.json");
}

function readLedger(workDir: string): Ledger {
  return readJsonCache<Ledger>(ledgerPath(workDir)) ?? {};
}

/** A file that the user edited is left as it is, for as long as the export is current. */
export function isPublished(run: Run, { workDir, baseDir }: PlanContext<unknown>): boolean {
  const ledger = readLedger(workDir);
  // By checksum, since a journaled run gets its id only after it has published.
  const isLatest = ({ path, sha256 }: OutputFile): boolean =>
    ledger[path]?.run !== undefined && ledger[path].sha256.includes(sha256);
  return (run.outputs ?? []).every((output) => isLatest(output) && existsSync(resolve(baseDir, output.path)));
}

function temporaryPath(path: string): string {
  return join(dirname(path), `.${basename(path)}.corpusmith-tmp`);
}

/** On a cluster, two steps may publish at once, and they share the ledger. */
export function publish(
  context: TableContext<unknown>,
  folders: string[],
  files: PlannedFile[],
): Promise<OutputFile[]> {
  const work = (): Promise<OutputFile[]> => publishAlone(context, folders, files);
  const fillsThreads = files.length >= context.threads;
  return whileLocked(join(context.workDir, "staging", "publishing"), () =>
    fillsThreads ? context.database.onOneThread(work) : work(),
  );
}

async function publishAlone(
  context: TableContext<unknown>,
  folders: string[],
  files: PlannedFile[],
): Promise<OutputFile[]> {
  const { baseDir, workDir, name, project, runId } = context;
  const ledger = readLedger(workDir);
  const keyOf = (path: string): string => relative(baseDir, path);
  const twice = files.find(({ path }, index) => files.findIndex((other) => other.path === path) < index);
  if (twice) throw new UserError(`two of its files would both be ${twice.path}.`);
  const rival = files
    .map(({ path }) => ledger[keyOf(path)])
    .find((entry) => entry && entry.step !== name && context.stepNames.includes(entry.step));
  if (rival) {
    throw new UserError(
      `step "${rival.step}" writes files of the same names. Give each its own "to", set "card: false" on one, or list both formats in one step.`,
    );
  }

  let done = 0;
  try {
    const outputs = await mapConcurrently(files, context.threads + 1, async ({ path, write }): Promise<OutputFile> => {
      mkdirSync(dirname(path), { recursive: true });
      await write(temporaryPath(path));
      context.progress(0, ++done / files.length);
      return { path: keyOf(path), sha256: await sha256OfFile(temporaryPath(path)) };
    });
    for (const { path, sha256 } of outputs) {
      const absolute = resolve(baseDir, path);
      const isFolder = statSync(absolute, { throwIfNoEntry: false })?.isDirectory();
      const present = isFolder ? "a folder" : await project.digests.of(absolute);
      if (present !== undefined && present !== sha256 && !ledger[path]?.sha256.includes(present)) {
        const why = ledger[path]
          ? "was edited after corpusmith wrote it"
          : "is there already, and this project did not write it";
        throw new UserError(
          `${absolute} ${why}. corpusmith will not overwrite it: move it away, or export to another folder.`,
        );
      }
      ledger[path] = { step: name, sha256: [...(ledger[path]?.sha256 ?? []), sha256] };
    }
    // From here until the end, a file may have its old contents or its new, and both are ours.
    writeJson(ledgerPath(workDir), ledger);
    for (const { path } of files) renameSync(temporaryPath(path), path);

    // What an earlier run left in the same folders would be taken for part of this one.
    const written = new Set(outputs.map(({ path }) => path));
    for (const [path, entry] of Object.entries(ledger)) {
      const absolute = resolve(baseDir, path);
      if (entry.step !== name || written.has(path) || !folders.some((folder) => absolute.startsWith(join(folder, "/"))))
        continue;
      if (entry.sha256.includes((await project.digests.of(absolute)) ?? "")) {
        rmSync(absolute);
        if (readdirSync(dirname(absolute)).length === 0) rmdirSync(dirname(absolute));
      }
      delete ledger[path];
    }
    for (const { path, sha256 } of outputs) ledger[path] = { step: name, run: runId, sha256: [sha256] };
    writeJson(ledgerPath(workDir), ledger);
    return outputs;
  } finally {
    for (const { path } of files) if (existsSync(temporaryPath(path))) rmSync(temporaryPath(path));
  }
}
