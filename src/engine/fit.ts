import { join } from "node:path";
import type { Row } from "../sql/database.ts";
import { literal } from "../sql/quote.ts";
import { fetchRows } from "../sql/transfer.ts";
import { FIT_FILE } from "../store/project.ts";
import { rowCount } from "../store/table.ts";
import { readJsonCache, writeJson } from "../util/files.ts";
import { applyStep, columnsRead, type PassStep, rowPhaseOf, startStep } from "./shard.ts";
import type { MainContext, Registry } from "./step.ts";
import { inStep } from "./step-failure.ts";

/** SQL for a row's place in a step's random order: a number in [0, 1) from the seed, the step's name and an id. */
export function randomDrawSql({ seed, name }: { seed: number; name: string }, id: string): string {
  return `((md5_number_lower(${literal(`${seed}/${name}/`)} || ${id}) >> 11) / ${2 ** 53})`;
}

/**
 * Samples for the fits of one pass. A step gets the first rows that reach it, in an order that follows from the seed
 * and the ids. Rows are drawn from the pass's input and sent through the steps before, so a sample is the same however
 * the steps are grouped into passes, and the steps of a pass share one scan.
 */
export class Sampler {
  /** The input's rows that are drawn so far, in order: those whose draw is below `reach`. */
  private drawn: Row[] = [];
  private reach = 0;

  constructor(
    private readonly registry: Registry,
    private readonly steps: PassStep[],
  ) {}

  private async drawMore({ database, project, seed }: MainContext<unknown>, rows: number): Promise<void> {
    const { input } = this.steps[0]!.context;
    const columns = columnsRead(this.steps);
    const view = project.view(input, { columns: [...new Set(["id", ...columns.map(({ name }) => name)])] });
    const reach = Math.min(1, Math.max(2 * this.reach, (1.2 * rows) / rowCount(input)));
    // Several times quicker than `randomDrawSql`. It may change with DuckDB's version, which a stored fit outlives.
    const draw = `(hash(id, ${seed}::BIGINT) >> 11) / ${2 ** 53}`;
    const slice = `(FROM (SELECT *, ${draw} AS _cs_draw FROM ${view}) WHERE _cs_draw >= ${this.reach}::DOUBLE AND _cs_draw < ${reach}::DOUBLE)`;
    const more = await fetchRows(database, slice, [...columns, { name: "_cs_draw", type: "DOUBLE" }]);
    this.drawn = this.drawn.concat(more.sort((a, b) => (a._cs_draw as number) - (b._cs_draw as number)));
    this.reach = reach;
  }

  /** At most `size` of the rows that reach step `index`. */
  async sample(index: number, size: number, context: MainContext<unknown>): Promise<Row[]> {
    if (size === 0) return [];
    const before = await Promise.all(
      this.steps.slice(0, index).map((step) => startStep(this.registry, context.workDir, step)),
    );
    let sample: Row[] = [];
    for (let next = 0; sample.length < size && (next < this.drawn.length || this.reach < 1);) {
      if (next === this.drawn.length) await this.drawMore(context, size);
      let rows = this.drawn.slice(next, next + Math.max(100, size - sample.length)).map((row) => ({ ...row }));
      next += rows.length;
      for (const step of before) rows = await applyStep(step, rows);
      sample = sample.concat(rows);
    }
    return sample.slice(0, size);
  }
}

interface StoredFit {
  fitted: unknown;
  notes: string[];
  findings: Record<string, unknown>;
}

/** Fits a step if it has a fit, unless an interrupted attempt already did. */
export async function fitStep(
  registry: Registry,
  step: PassStep,
  context: MainContext<unknown>,
  sample: (size: number) => Promise<Row[]>,
): Promise<unknown> {
  const fit = rowPhaseOf(registry, step).fit;
  if (!fit) return undefined;
  const path = join(context.workDir, step.dir, FIT_FILE);
  let stored = readJsonCache<StoredFit>(path);
  if (!stored) {
    const fresh: StoredFit = { fitted: undefined, notes: [], findings: {} };
    fresh.fitted = await inStep(context.name, async () =>
      fit.learn(await sample(fit.rows(context)), {
        ...context,
        note: (message) => fresh.notes.push(message),
        finding: (name, value) => Object.assign(fresh.findings, { [name]: value }),
      }),
    );
    writeJson(path, fresh);
    stored = fresh;
  }
  for (const message of stored.notes) context.note(message);
  for (const [name, value] of Object.entries(stored.findings)) context.finding(name, value);
  return stored.fitted;
}
