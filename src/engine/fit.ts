import { join } from "node:path";
import type { Row } from "../sql/database.ts";
import { literal } from "../sql/quote.ts";
import { fetchRows } from "../sql/transfer.ts";
import { FIT_FILE } from "../store/project.ts";
import { rowCount } from "../store/table.ts";
import { readJsonCache, writeJson } from "../util/files.ts";
import { inStep } from "./pipeline.ts";
import { applyStep, columnsRead, type PassStep, startStep } from "./shard.ts";
import type { MainContext, Registry } from "./step.ts";

/** SQL for a row's place in a step's random order: a number in [0, 1) from the seed, the step's name and an id. */
export function randomDrawSql({ seed, name }: { seed: number; name: string }, id: string): string {
  return `((md5_number_lower(${literal(`${seed}/${name}/`)} || ${id}) >> 11) / ${2 ** 53})`;
}

/**
 * The first `size` rows that reach the last of `steps`, in that step's random order. Rows are drawn from the pass's
 * input and sent through the steps before, so the sample is the same however the steps are grouped into passes.
 */
async function drawSample(
  registry: Registry,
  steps: PassStep[],
  size: number,
  context: MainContext<unknown>,
): Promise<Row[]> {
  const { input } = steps[0]!.context;
  const columns = columnsRead(steps);
  const view = context.project.view(input, { columns: [...new Set(["id", ...columns.map(({ name }) => name)])] });
  const before = await Promise.all(steps.slice(0, -1).map((step) => startStep(registry, context.workDir, step)));
  let sample: Row[] = [];
  let from = 0;
  for (let to = (1.2 * size) / rowCount(input); from < 1 && sample.length < size; [from, to] = [to, to * 3]) {
    const drawn = `(FROM (SELECT *, ${randomDrawSql(context, "id")} AS _cs_draw FROM ${view})
      WHERE _cs_draw >= ${from}::DOUBLE AND _cs_draw < ${Math.min(to, 1)}::DOUBLE)`;
    let rows = await fetchRows(context.database, drawn, [...columns, { name: "_cs_draw", type: "DOUBLE" }]);
    rows.sort((a, b) => (a._cs_draw as number) - (b._cs_draw as number));
    for (const step of before) rows = await applyStep(step, rows);
    sample = sample.concat(rows);
  }
  return sample.slice(0, size);
}

interface StoredFit {
  fitted: unknown;
  notes: string[];
  findings: Record<string, unknown>;
}

/** Fits the last of `steps` if it has a fit, unless an interrupted attempt already did. */
export async function fitStep(registry: Registry, steps: PassStep[], context: MainContext<unknown>): Promise<unknown> {
  const step = steps.at(-1)!;
  const fit = registry.get(step.uses)!.rows!.fit;
  if (!fit) return undefined;
  const path = join(context.workDir, step.dir, FIT_FILE);
  let stored = readJsonCache<StoredFit>(path);
  if (!stored) {
    const fresh: StoredFit = { fitted: undefined, notes: [], findings: {} };
    fresh.fitted = await inStep(context.name, async () =>
      fit.learn(await drawSample(registry, steps, fit.rows(context), context), {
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
