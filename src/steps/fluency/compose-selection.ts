/** Decides which candidates `compose` uses: the filters, the split gate, and the composition policies. */
import { randomDrawSql } from "../../engine/fit.ts";
import { identifier, literal, literalList } from "../../sql/quote.ts";
import { hasLineage } from "../../store/record.ts";
import { type KeyPath, SettingError } from "../../util/errors.ts";
import { suggest } from "../../util/suggest.ts";
import { plural } from "../../util/units.ts";
import { leaveOut, OPEN } from "./compose-candidates.ts";
import type { ComposeContext } from "./compose-settings.ts";

/** A name that matches nothing is a mistake, except in a trial run, which may not have reached it. */
export async function assertPresent(
  { database, limit }: ComposeContext,
  key: string,
  column: string,
  wanted: string[],
): Promise<void> {
  if (limit !== undefined || wanted.length === 0) return;
  const present = await database.value<string[] | null>(
    `SELECT list(name ORDER BY name) FROM (SELECT DISTINCT ${column}::VARCHAR AS name FROM _cs_candidates) WHERE name IS NOT NULL`,
  );
  const unknown = wanted.find((name) => !present?.includes(name));
  if (unknown !== undefined)
    throw new SettingError(
      [key],
      `no row of the input has the ${column} "${unknown}". ${suggest(unknown, present ?? [])}`,
    );
}

/** The column of a score, which may be named with or without its prefix. */
export function scoreSql(scores: string[], name: string, path: KeyPath): string {
  const column = [`score_${name}`, name].find((each) => scores.includes(each));
  if (column) return identifier(column);
  const names = scores.map((each) => each.slice("score_".length));
  const advice = names.length > 0 ? suggest(name, names) : 'List a score step in "from".';
  throw new SettingError(path, `the input has no score "${name}". ${advice}`);
}

async function applyFilters(context: ComposeContext): Promise<void> {
  const columns = { datasets: "dataset", methods: "perturb_method", steps: "perturb_step", layers: "layer" };
  for (const [key, column] of Object.entries(columns)) {
    const wanted = context.settings[key as keyof typeof columns]?.map(String);
    if (!wanted) continue;
    await assertPresent(context, key, column, wanted);
    const isOther = `NOT list_contains(${literalList(wanted)}, ${column}::VARCHAR)`;
    await leaveOut(context, "not_selected", key === "datasets" ? isOther : `layer > 0 AND ${isOther}`);
  }
}

/** A source that a split step left out on purpose stays out. One that no split step has seen stops the run. */
async function requireSplit(context: ComposeContext): Promise<void> {
  const { database, project, ancestors } = context;
  for (const { table, rejects } of ancestors.filter(({ uses }) => uses === "split")) {
    await leaveOut(context, "unassigned", `split IS NULL AND root_id IN (SELECT root_id FROM ${project.view(table)})`);
    if (!rejects || !hasLineage(rejects)) continue;
    const left = (column: string): string => `(SELECT ${column} FROM ${project.view(rejects)})`;
    await leaveOut(
      context,
      "unassigned",
      `id IN ${left("id")} OR base_id IN ${left("id")} OR (split IS NULL AND root_id IN ${left("root_id")})`,
    );
  }
  const [uncovered] = await database.rows<{ sources: number; id: string }>(
    `SELECT count(DISTINCT base_id) AS sources, min(base_id) AS id FROM ${OPEN} WHERE split IS NULL`,
  );
  if (uncovered!.sources > 0) {
    throw new SettingError(
      ["from"],
      `no split covers ${plural(uncovered!.sources, "selected source")}, such as ${uncovered!.id}. ` +
        'Add a split step over the originals, and list it in "from".',
    );
  }
}

async function requireOriginals(context: ComposeContext): Promise<void> {
  const orphans = await leaveOut(context, "no_original", `base_id NOT IN (SELECT id FROM ${OPEN})`);
  if (orphans > 0 && !(await context.database.value<boolean>(`SELECT EXISTS (FROM ${OPEN} WHERE layer > 0)`)))
    context.note('No perturbation has its original here. List the step that they were made from in "from".');
}

/** The ids that the composition policy takes, from the open perturbations of each source. */
function takenSql(context: ComposeContext): string | undefined {
  const { composition, per_method, weights } = context.settings;
  const weightOr = (missing: number): string => {
    const cases = Object.entries(weights ?? {}).map(([method, weight]) => `WHEN ${literal(method)} THEN ${weight}`);
    return cases.length > 0 ? `(CASE perturb_method ${cases.join(" ")} ELSE ${missing} END)` : "1";
  };
  const pool = `(SELECT *, ${randomDrawSql(context, "id")} AS draw, count(*) OVER (PARTITION BY base_id, perturb_method) AS supply
    FROM ${OPEN} WHERE layer > 0)`;
  const place = "row_number() OVER (PARTITION BY base_id, perturb_method ORDER BY draw, id)";
  // The smallest of exponential draws, each divided by its weight, is a weighted choice.
  const race = (draw: string, weight: string): string => `-ln(1 - ${draw}) / ${weight}`;
  switch (composition) {
    case "all":
      return undefined;
    case "balanced":
      return `SELECT id FROM ${pool} QUALIFY ${place} <= min(supply) OVER (PARTITION BY base_id)`;
    case "fixed_per_source":
      return `SELECT id FROM ${pool} QUALIFY ${place} <= ${per_method}`;
    case "weighted":
      return `SELECT id FROM ${pool} QUALIFY ${weightOr(0)} > 0 AND
        row_number() OVER (PARTITION BY base_id ORDER BY ${weightOr(0)} = 0, ${race("draw", weightOr(0))}, id)
          <= ${per_method} * count(DISTINCT perturb_method) OVER (PARTITION BY base_id)`;
    case "source_exclusive":
      return `SELECT id FROM ${pool} WHERE ${weightOr(1)} > 0 QUALIFY 1 = rank() OVER (PARTITION BY base_id
        ORDER BY ${race(randomDrawSql(context, "base_id || '/' || perturb_method"), weightOr(1))}, perturb_method)`;
  }
}

/** `target` is the score that every row needs, if there is one. */
export async function selectCandidates(context: ComposeContext, scores: string[], target?: string): Promise<void> {
  const { settings } = context;
  const among = (condition: string): string => `id IN (SELECT id FROM ${OPEN} QUALIFY ${condition})`;
  await applyFilters(context);
  await requireSplit(context);
  await leaveOut(context, "empty", "bytes = 0");
  for (const [name, { min, max }] of Object.entries(settings.scores ?? {})) {
    const score = scoreSql(scores, name, ["scores", name]);
    await leaveOut(context, "no_score", `layer > 0 AND isfinite(${score}::DOUBLE) IS NOT TRUE`);
    if (min !== undefined) await leaveOut(context, "below_min", `layer > 0 AND ${score} < ${min}`);
    if (max !== undefined) await leaveOut(context, "above_max", `layer > 0 AND ${score} > ${max}`);
  }
  const keeper = "first(split) OVER (PARTITION BY digest ORDER BY layer, split <> 'test', split <> 'dev', split)";
  await leaveOut(context, "text_in_other_split", among(`split <> ${keeper}`));
  await requireOriginals(context);
  // One edit can undo another, and the same text cannot be both better and worse.
  await leaveOut(context, "same_as_lower_layer", among("layer > min(layer) OVER (PARTITION BY base_id, digest)"));
  if (target) await leaveOut(context, "no_score", `isfinite(${target}::DOUBLE) IS NOT TRUE`);
  await assertPresent(context, "weights", "perturb_method", Object.keys(settings.weights ?? {}));
  const taken = takenSql(context);
  if (taken) await leaveOut(context, "not_drawn", `layer > 0 AND id NOT IN (${taken})`);
}
