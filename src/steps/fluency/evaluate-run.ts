/** The work of `evaluate`: pick a checkpoint if asked to, and then measure. */
import { basename, join } from "node:path";
import type { TableOutcome } from "../../engine/step.ts";
import { WEIGHTS_FILE } from "../../nn/checkpoint/safetensors.ts";
import { rowCount } from "../../store/table.ts";
import { mean } from "../../util/agreement.ts";
import { SettingError } from "../../util/errors.ts";
import { plural } from "../../util/units.ts";
import { type Figure, figuresOf, isHeadline, rankContenders } from "./evaluate-metrics.ts";
import { type ItemScore, scoreSets } from "./evaluate-scores.ts";
import { type LoadedSet, loadSets } from "./evaluate-sets.ts";
import { type EvaluateContext, methodOf } from "./evaluate-settings.ts";
import type { MethodSettings } from "./score-settings.ts";
import { writeRecords } from "./scorer-records.ts";

const COLUMNS = {
  ...Object.fromEntries(["scorer", "dataset", "role", "aspect", "metric", "level"].map((name) => [name, "VARCHAR"])),
  ...Object.fromEntries(["value", "low", "high", "length_baseline"].map((name) => [name, "DOUBLE"])),
  n: "INTEGER",
  data_sha256: "VARCHAR",
  model_sha256: "VARCHAR",
};

type Scorer = { scorer: string; model_sha256?: string };
type Result = Scorer & Figure & { dataset: string; role: string; data_sha256: string };

class Evaluation {
  cost = 0;

  constructor(private readonly context: EvaluateContext) {}

  measure(scorer: Scorer, sets: LoadedSet[], score: ItemScore): Result[] {
    const { settings, seed, note } = this.context;
    return sets.flatMap(({ name, role, sha256, items }) => {
      const missing = items.filter((item) => !Number.isFinite(score(item))).length;
      if (missing > 0) note(`${name}: left out ${plural(missing, "item")} with no score from ${scorer.scorer}.`);
      const about = { ...scorer, dataset: name, role, data_sha256: sha256 };
      return figuresOf(items, score, settings.bootstrap, seed).map((figure) => ({ ...about, ...figure }));
    });
  }

  async run(scorer: Scorer, method: MethodSettings, sets: LoadedSet[]): Promise<Result[]> {
    if (sets.length === 0) return [];
    const { score, cost } = await scoreSets(this.context, method, sets);
    this.cost += cost;
    return this.measure(scorer, sets, score);
  }

  /** `path` is within the work folder. */
  async runCheckpoint(path: string, method: MethodSettings, sets: LoadedSet[]): Promise<Result[]> {
    const model = join(this.context.workDir, path);
    const model_sha256 = await this.context.project.digests.of(join(model, WEIGHTS_FILE));
    return this.run({ scorer: basename(path), model_sha256 }, { ...method, model }, sets);
  }

  /** Only external-dev sets get here, and only the winner goes on to the others. */
  async pick(paths: string[], method: MethodSettings, dev: LoadedSet[]): Promise<[string, Result[]]> {
    if (dev.length === 0)
      throw new SettingError(["checkpoints"], 'only an external-dev set can pick a checkpoint, and "sets" has none.');
    const results: Result[][] = [];
    for (const path of paths) results.push(await this.runCheckpoint(path, method, dev));
    const meritOn = (own: Result[], { name }: LoadedSet): number =>
      mean(own.filter((result) => result.dataset === name && isHeadline(result)).map(({ value }) => value));
    const { meanRanks, winner } = rankContenders(results.map((own) => dev.map((set) => meritOn(own, set))));
    this.context.finding("mean_ranks", Object.fromEntries(paths.map((path, at) => [basename(path), meanRanks[at]])));
    this.context.note(`Picked ${basename(paths[winner]!)} of ${plural(paths.length, "checkpoint")}, by its mean rank.`);
    return [paths[winner]!, results.flat()];
  }
}

function summary({ scorer, dataset, aspect, metric, value, low, high, length_baseline }: Result): string {
  const shown = (number: number): string => (Number.isNaN(number) ? "undefined" : number.toFixed(3));
  const interval = Number.isNaN(low) ? "" : ` (${shown(low)} to ${shown(high)})`;
  const source = scorer === "given" ? ", given" : "";
  return `${dataset}, ${aspect}${source}: ${metric} ${shown(value)}${interval}; length ${shown(length_baseline)}`;
}

export async function runEvaluation(context: EvaluateContext): Promise<TableOutcome & { cost: number }> {
  const { settings, inputs, finding, note } = context;
  const sets = await loadSets(context);
  const method = methodOf(settings);
  const evaluation = new Evaluation(context);
  const withScores = sets.filter(({ items }) => items[0]!.given !== undefined);
  if (!method && withScores.length < sets.length)
    throw new SettingError([], 'it needs a "model", a "method", or a column of scores in each set.');
  const given = evaluation.measure({ scorer: "given" }, withScores, (item) => item.given!);

  const trained = method?.method === "scorer" ? inputs.find(({ step }) => step === method.model) : undefined;
  let { model, checkpoints } = (trained?.report.findings ?? {}) as { model?: string; checkpoints?: string[] };
  let [tried, own]: [Result[], Result[]] = [[], []];
  if (settings.checkpoints === "all") {
    if (!checkpoints) throw new SettingError(["checkpoints"], 'it needs a train step as "model".');
    const dev = sets.filter(({ role }) => role === "external-dev");
    [model, tried] = await evaluation.pick(checkpoints, method!, dev);
  }
  if (model) own = await evaluation.runCheckpoint(model, method!, sets);
  else if (method) own = await evaluation.run({ scorer: method.method }, method, sets);

  finding("model", model);
  finding("sets", Object.fromEntries(sets.map(({ name, role, files }) => [name, { role, files }])));
  for (const result of [...own, ...given].filter(isHeadline)) note(summary(result));
  if ([...own, ...given].some((result) => isHeadline(result) && Number.isNaN(result.value)))
    note("A correlation is undefined where all the scores, or all the ratings, are the same.");
  const others = tried.filter(({ scorer }) => scorer !== basename(model!));
  const table = await writeRecords(context, "figures", COLUMNS, [...own, ...given, ...others]);
  return { table, rowsIn: rowCount(table), cost: evaluation.cost };
}
