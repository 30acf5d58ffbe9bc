/** Reads the query sets. A query that cannot be used is rejected, and a set with none that can is left out. */
import type { JournaledContext } from "../../engine/step.ts";
import type { Row } from "../../sql/database.ts";
import { fetchInOrder } from "../../store/keyed-rows.ts";
import { columnNamed } from "../../store/record.ts";
import { mergeCounts } from "../../util/collections.ts";
import { SettingError } from "../../util/errors.ts";
import { plural } from "../../util/units.ts";
import { type Encode, type Example, exampleReader, isRefusal, type Refusal } from "./examples.ts";
import { type ModelSettings, querySources } from "./settings.ts";

export interface Query {
  id: string;
  /** Among the usable queries of its set. */
  place: number;
  example: Example;
}

export interface QuerySet {
  name: string;
  queries: Query[];
  rejects: (Refusal & { id: string })[];
  truncated: number;
  /** Why it has no queries, if so. */
  problem?: string;
}

type Context = JournaledContext<ModelSettings>;

/** Goes into the report, and is also said now, since the pass may take hours. */
export function warn(context: Context, message: string): void {
  context.say(message);
  context.note(message);
}

async function readSet(
  context: Context,
  source: ReturnType<typeof querySources>[0],
  encode: Encode,
): Promise<QuerySet> {
  const set: QuerySet = { name: source.name, queries: [], rejects: [], truncated: 0 };
  const { table } = context.runOf(source.from);
  try {
    const { reads, read } = exampleReader(table, source.columns, []);
    const idColumn = columnNamed(table, "id")?.name;
    const columns = table.columns.filter(({ name }) => name === idColumn || reads.includes(name));
    const view = context.project.view(table, { keyed: true, columns: columns.map(({ name }) => name) });
    const idOf = (row: Row, index: number): string => String(idColumn ? row[idColumn] : index);
    for (const [index, row] of (await fetchInOrder(context.database, view, columns)).entries()) {
      const [id, example] = [idOf(row, index), read(row)];
      const encoded = isRefusal(example) ? example : await encode(example);
      if (isRefusal(encoded)) set.rejects.push({ id, ...encoded });
      else {
        set.queries.push({ id, place: set.queries.length, example: example as Example });
        set.truncated += Number(encoded.isTruncated);
      }
    }
  } catch (error) {
    if (!(error instanceof SettingError)) throw error;
    return { ...set, problem: `In "${source.from}", ${error.message}` };
  }
  if (set.queries.length > 0) return set;
  const first = set.rejects[0];
  return { ...set, problem: first ? `Every query is rejected; the first because: ${first.detail}` : "It has no rows." };
}

export async function readQuerySets(context: Context, encode: Encode): Promise<QuerySet[]> {
  const sets: QuerySet[] = [];
  for (const source of querySources(context.settings)) sets.push(await readSet(context, source, encode));
  if (sets.every(({ problem }) => problem))
    throw new SettingError(["queries", sets[0]!.name], `no query set can be used. ${sets[0]!.problem}`);
  const facts = sets.map(({ name, queries, rejects, truncated, problem }) => {
    if (problem) warn(context, `Query set "${name}" was left out, so score_${name} is empty. ${problem}`);
    else if (rejects.length > 0)
      context.note(`Query set "${name}" has ${plural(rejects.length, "reject")}: see rejected_queries.jsonl.`);
    context.count("queries_rejected", rejects.length);
    context.count("queries_truncated", truncated);
    const rejected = mergeCounts(rejects.map(({ reason }) => ({ [reason]: 1 })));
    return [name, { used: queries.length, truncated, rejected }];
  });
  context.finding("queries", Object.fromEntries(facts));
  return sets;
}
