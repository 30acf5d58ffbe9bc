/** Run ids, and which steps they leave out of date. */

import { statSync } from "node:fs";
import { relative } from "node:path";
import { fileSignature } from "../store/digests.ts";
import { FORMAT_VERSION, type Project, type Run } from "../store/project.ts";
import { tableDigest } from "../store/table.ts";
import { sum } from "../util/collections.ts";
import { UserError } from "../util/errors.ts";
import { sha256OfJson } from "../util/files.ts";
import { ancestorsOf, type Pipeline, type PipelineStep } from "./pipeline.ts";
import { inStep } from "./step-failure.ts";

interface FilesRead {
  signatures: Map<string, string | undefined>;
  digests: [path: string, sha256: string | undefined][];
  bytes: number;
}

/** Walks a pipeline in order, and records the run that each step resolves to. */
export class Plan {
  readonly runs = new Map<string, Run>();
  private readonly files = new Map<string, FilesRead>();

  constructor(
    readonly pipeline: Pipeline,
    readonly project: Project,
    readonly limit?: number,
  ) {}

  async filesOf(step: PipelineStep): Promise<FilesRead> {
    let read = this.files.get(step.name);
    if (!read) {
      const paths = (await inStep(step.name, () => step.definition.files?.(step))) ?? [];
      const signatures = new Map(paths.map((path) => [path, fileSignature(path)]));
      const digests: FilesRead["digests"] = [];
      for (const path of paths) digests.push([relative(step.baseDir, path), await this.project.digests.of(path)]);
      read = { signatures, digests, bytes: sum(paths.map((path) => statSync(path).size)) };
      this.files.set(step.name, read);
    }
    return read;
  }

  /** A run must not be stored under the digest of a file that changed while it was read. */
  assertFilesUnchanged(step: PipelineStep): void {
    for (const [path, signature] of this.files.get(step.name)?.signatures ?? []) {
      if (fileSignature(path) !== signature) {
        throw new UserError(`${path} changed while step "${step.name}" was running. Run again when it is complete.`);
      }
    }
  }

  /** All that a step's result depends on, but for its inputs. */
  async identityOf(step: PipelineStep): Promise<unknown[]> {
    const { definition, name, settings, overwrite } = step;
    const identity = [
      FORMAT_VERSION,
      name,
      definition.uses,
      definition.version,
      settings,
      overwrite,
      this.pipeline.seed,
    ];
    const limit = definition.isSource || definition.shape === "journaled" ? this.limit : undefined;
    return [identity, (await this.filesOf(step)).digests, limit];
  }

  /** Hashes all that a step's result depends on. `pendingInput` stands in for a first input that is still to be made. */
  async runId(step: PipelineStep, pendingInput?: string): Promise<string> {
    const { definition, name, settings } = step;
    const inputs = step.inputs.map((input, index) => {
      if (index === 0 && pendingInput) return pendingInput;
      const { table, rejects, partial } = this.runs.get(input)!;
      return [tableDigest(table), partial, definition.readsRejects && rejects ? tableDigest(rejects) : null];
    });
    const ancestry = definition.describesAncestors?.(settings)
      ? ancestorsOf(this.pipeline, step).map((ancestor) => this.runs.get(ancestor.name)?.id)
      : [];
    const [identity, digests, limit] = await this.identityOf(step);
    return `${name}-${sha256OfJson([identity, digests, inputs, ancestry, limit]).slice(0, 16)}`;
  }

  /** Resolves a step to its committed run, if that is current and whole. */
  async resolve(step: PipelineStep, { evenPartial = false } = {}): Promise<Run | undefined> {
    if (!step.inputs.every((input) => this.runs.has(input))) return undefined;
    const run = this.project.plannedRun(await this.runId(step));
    // Its missing results may have arrived since, or may now be affordable.
    if (run?.partial && step.definition.shape === "journaled" && !evenPartial) return undefined;
    if (!run || !(await this.project.isIntact(run)) || step.definition.isInPlace?.(run, step) === false)
      return undefined;
    this.runs.set(step.name, run);
    return run;
  }
}

/** The steps from the head of `pending` whose row work can be done in one pass over the shards. */
export function fusedSteps(pending: readonly PipelineStep[]): PipelineStep[] {
  const chain = [pending[0]!];
  for (const next of pending.slice(1)) {
    const last = chain.at(-1)!;
    const [input, ...others] = next.inputs;
    const continues = last.definition.shape === "row" && !last.definition.makesChildren && input === last.name;
    if (!continues || !next.definition.rows || chain.some(({ name }) => others.includes(name))) break;
    chain.push(next);
  }
  return chain;
}
