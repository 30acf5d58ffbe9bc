/** A work folder: the manifest, and the committed runs that it lists. */
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join, posix } from "node:path";
import type { Counts } from "../util/collections.ts";
import { UserError } from "../util/errors.ts";
import { readJson, readJsonCache, sha256OfJson, writeJson } from "../util/files.ts";
import { DigestCache } from "./digests.ts";
import { partName, pruned, relocated, type Table, tableView, type ViewOptions } from "./table.ts";
import type { Part, RunWriter } from "./writer.ts";

export const FORMAT_VERSION = 1;
export const RUN_FILE = "run.json";
export const FIT_FILE = "fit.json";

export interface Report {
  rows_in: number;
  kept: number;
  rejected: number;
  rejected_by_reason: Counts;
  /** Rows that still wait for a costly result. They are listed with the rejects, under the reason "pending". */
  pending?: number;
  /** What the step tallied along the way, such as repairs by kind. */
  counts: Counts;
  /** What the step learned or found, such as a fitted threshold. */
  findings: Record<string, unknown>;
  notes: string[];
  settings: unknown;
  seed: number;
  config_version: string;
  step_version: number;
  format_version: number;
  corpusmith_version: string;
  seconds: number;
  cost: number;
}

/** A file outside the work folder that a run wrote. */
export interface OutputFile {
  /** Relative to the config's folder. */
  path: string;
  sha256: string;
}

export interface Run {
  id: string;
  step: string;
  uses: string;
  /** The runs that it read. The first is where its rows came from, unless it is a source. */
  inputs: { step: string; run: string }[];
  /** It, or a run before it, was cut short by `--limit`, a cost cap or pending jobs. */
  partial: boolean;
  table: Table;
  rejects?: Table;
  parts: Record<string, Part>;
  outputs?: OutputFile[];
  report: Report;
}

export interface ManifestEntry {
  step: string;
  path: string;
  /** Of the run's record, which holds the checksums of its parts. */
  sha256: string;
  /** A journaled step can end differently from one plan, as results arrive. Its latest run has the plan's id here. */
  planned?: string;
}

export interface Manifest {
  format_version: number;
  /** The run that each step last resolved to. */
  steps: Record<string, string>;
  runs: Record<string, ManifestEntry>;
}

export function runDir(id: string): string {
  return posix.join("runs", id);
}

export function stagingDir(id: string): string {
  return posix.join("staging", id);
}

export function tablesOf(run: Pick<Run, "table" | "rejects">): Table[] {
  return run.rejects ? [run.table, run.rejects] : [run.table];
}

/** The ids of the runs whose parts a run's tables are made of. */
export function layerOwners(run: Run): string[] {
  return [...new Set(tablesOf(run).flatMap(({ layers }) => layers.map(({ dir }) => posix.basename(dir))))];
}

export class Project {
  readonly manifest: Manifest;
  readonly digests: DigestCache;
  private readonly loaded = new Map<string, Run | undefined>();

  /** With `scratchDir`, runs are committed to that folder, and the manifest is left as it is. */
  constructor(
    readonly workDir: string,
    private readonly scratchDir?: string,
  ) {
    const path = join(workDir, "manifest.json");
    this.manifest = readJson<Manifest>(path) ?? { format_version: FORMAT_VERSION, steps: {}, runs: {} };
    const { format_version: version, steps, runs } = this.manifest;
    if (version > FORMAT_VERSION) {
      throw new UserError(
        `${workDir} has format version ${version}, and this corpusmith reads up to ${FORMAT_VERSION}. Upgrade corpusmith.`,
      );
    }
    if (!version || !steps || !runs) throw new UserError(`${path} is damaged, or is not a corpusmith manifest.`);
    this.digests = new DigestCache(workDir);
  }

  view(table: Table, options?: ViewOptions): string {
    return tableView(this.workDir, table, options);
  }

  /** A committed run; undefined when it is unlisted, or its record is missing or altered. */
  run(id: string | undefined): Run | undefined {
    const entry = id === undefined ? undefined : this.manifest.runs[id];
    if (id === undefined || !entry) return undefined;
    if (!this.loaded.has(id)) {
      const run = entry.path === runDir(id) ? readJsonCache<Run>(join(this.workDir, entry.path, RUN_FILE)) : undefined;
      this.loaded.set(id, run && sha256OfJson(run) === entry.sha256 ? run : undefined);
    }
    return this.loaded.get(id);
  }

  /** The run that was last made from the plan with this id. */
  plannedRun(id: string): Run | undefined {
    return this.run(Object.entries(this.manifest.runs).find(([, { planned }]) => planned === id)?.[0] ?? id);
  }

  latestRun(step: string): Run | undefined {
    return this.run(this.manifest.steps[step]);
  }

  /** Whether every part that the run's tables read is as it was committed. */
  async isIntact(run: Run): Promise<boolean> {
    for (const table of tablesOf(run)) {
      for (const { dir, name, digest } of table.layers) {
        const paths = table.storedRows.map((_, shard) => join(this.workDir, dir, partName(name, shard)));
        const checksums: (string | undefined)[] = [];
        for (const path of paths) checksums.push(await this.digests.of(path));
        if (sha256OfJson(checksums) !== digest) return false;
      }
    }
    return true;
  }

  /** Turns a staging folder into a committed run. Until the manifest is replaced, nothing has happened. */
  commit(writer: RunWriter, staged: Omit<Run, "parts">, planned?: string): Run {
    const dir = this.scratchDir ? posix.join(this.scratchDir, staged.id) : runDir(staged.id);
    const settle = (table: Table): Table => relocated(pruned(table), writer.dir, dir);
    const tables = { table: settle(staged.table), rejects: staged.rejects && settle(staged.rejects) };
    const ownParts = tablesOf(tables).flatMap(({ layers, storedRows }) =>
      layers
        .filter((layer) => layer.dir === dir)
        .flatMap(({ name }) => storedRows.map((_, shard) => partName(name, shard))),
    );
    const parts = Object.fromEntries(ownParts.map((name) => [name, writer.parts.get(name)!]));
    const run: Run = JSON.parse(JSON.stringify({ ...staged, ...tables, parts }));

    for (const name of readdirSync(writer.path(""))) {
      if (!parts[name] && name !== FIT_FILE) rmSync(writer.path(name), { recursive: true });
    }
    writeJson(writer.path(RUN_FILE), run);
    this.moveFolder(writer.dir, dir);
    if (this.scratchDir) return run;
    for (const [name, { sha256 }] of Object.entries(parts))
      this.digests.remember(join(this.workDir, dir, name), sha256);
    for (const entry of Object.values(this.manifest.runs)) if (entry.planned === planned) delete entry.planned;
    this.manifest.runs[run.id] = { step: run.step, path: dir, sha256: sha256OfJson(run), planned };
    this.manifest.steps[run.step] = run.id;
    this.loaded.set(run.id, run);
    this.saveManifest();
    return run;
  }

  /** Makes a run that was committed earlier its step's latest again. */
  adopt(run: Run): void {
    if (this.manifest.steps[run.step] === run.id || this.scratchDir) return;
    this.manifest.steps[run.step] = run.id;
    this.saveManifest();
  }

  /** Takes in what other processes have committed since. */
  reload(): void {
    // Listing a folder makes NFS drop what it remembers of the names in it.
    readdirSync(this.workDir);
    Object.assign(this.manifest, new Project(this.workDir).manifest);
  }

  moveFolder(from: string, to: string): void {
    const target = join(this.workDir, to);
    if (from === to) return;
    if (existsSync(target)) rmSync(target, { recursive: true });
    mkdirSync(join(target, ".."), { recursive: true });
    renameSync(join(this.workDir, from), target);
  }

  saveManifest(): void {
    // Only the manifest is flushed to disk. A part that a power cut loses fails its checksum, and is made again.
    writeJson(join(this.workDir, "manifest.json"), this.manifest, { durable: true });
  }
}
