/** Makes dev and test resemble the whole, by swapping drawn families for others of the same size. */
import { requireColumn, requireText } from "../../engine/columns.ts";
import { identifier, literal } from "../../sql/quote.ts";
import { withStagedRows } from "../../sql/transfer.ts";
import { isPerturbed } from "../../store/candidates.ts";
import { ROW_KEY } from "../../store/record.ts";
import { sum } from "../../util/collections.ts";
import { SettingError } from "../../util/errors.ts";
import { Random } from "../../util/random.ts";
import { outputsSql, type RequiringContext, sourcesSql } from "./split-required.ts";

/** For each drawn family: how many others are held ready to take its place, and how many swaps are tried. */
const SPARES = 8;
const TRIES = 100;
/** A small draw can afford more of both, and needs them. */
const MIN_FAMILIES = 1000;

interface Family {
  component: number;
  size: number;
  /** The features of its rows, by number, each as often as it occurs. */
  features: number[];
}

/** Queries for a `ROW_KEY` and a `feature` of that row. */
function featureQueries(context: RequiringContext, what: string): string[] {
  const { project, table, settings, runOf, name } = context;
  const rows = `(FROM ${project.view(table, { keyed: true })} ANTI JOIN _cs_settled USING (${ROW_KEY}))`;
  if (what === "length") {
    const length = requireText(table).map((column) => `length(${column})`);
    return [
      `SELECT ${ROW_KEY}, 'length ' || least(9, floor(10 * percent_rank() OVER (ORDER BY size))) AS feature
       FROM (SELECT ${ROW_KEY}, ${length.join(" + ")} AS size FROM ${rows})`,
    ];
  }
  if (what !== "edits") {
    const column = identifier(requireColumn(table, what, ["balance"]).name);
    return [`SELECT ${ROW_KEY}, ${literal(`${what} `)} || coalesce(${column}::VARCHAR, '') AS feature FROM ${rows}`];
  }
  const steps = [{ step: name, table }, ...(settings.require ?? []).map(runOf)].filter((run) => isPerturbed(run.table));
  if (steps.length === 0)
    throw new SettingError(["balance"], 'there are no edits to balance. Name the perturb steps in "require".');
  return steps.map(
    ({ step, table }) =>
      `SELECT ${ROW_KEY}, ${literal(`${step} `)} || unnest(list_concat(operations, ['edits ' || edit_count, severity])) AS feature
       FROM ${sourcesSql(context)} JOIN ${outputsSql(context, table, ["operations", "edit_count", "severity"])} USING (source)
       ANTI JOIN _cs_settled USING (${ROW_KEY})`,
  );
}

export class Balancer {
  private constructor(
    private readonly context: RequiringContext,
    /** How often each feature occurs, for each row of the whole. */
    private readonly rates: number[],
  ) {}

  /** Creates `_cs_features`. There is no balancer where none is asked for. */
  static async of(context: RequiringContext): Promise<Balancer | undefined> {
    const { database, settings, project, table } = context;
    if (!settings.balance?.length) return undefined;
    const queries = settings.balance.flatMap((what) => featureQueries(context, what));
    await database.run(
      `CREATE OR REPLACE TABLE _cs_features AS SELECT ${ROW_KEY}, (dense_rank() OVER (ORDER BY feature) - 1)::INTEGER AS feature
       FROM (${queries.join(" UNION ALL ")}) WHERE feature IS NOT NULL`,
    );
    const rows = `SELECT count(*) FROM ${project.view(table, { keyed: true })} ANTI JOIN _cs_settled USING (${ROW_KEY})`;
    const rates = await database.rows<{ rate: number }>(
      `SELECT count(*) / (${rows}) AS rate FROM _cs_features GROUP BY feature ORDER BY feature`,
    );
    return new Balancer(
      context,
      rates.map(({ rate }) => rate),
    );
  }

  /** The drawn families, and the next ones in `_cs_choices`. `rows` gives each open row's `component`. */
  private families(drawn: number[], spares: number, rows: string): Promise<(Family & { is_drawn: boolean })[]> {
    const { database } = this.context;
    return withStagedRows(database, drawn.length, [{ name: "component", type: "BIGINT", values: drawn }], (staged) =>
      database.rows(
        `WITH pool AS (
           SELECT *, true AS is_drawn FROM _cs_choices SEMI JOIN ${staged} USING (component) UNION ALL
           (SELECT *, false FROM _cs_choices ANTI JOIN ${staged} USING (component) WHERE tier = 0 ORDER BY draw, component LIMIT ${spares}))
         SELECT component, size, is_drawn, coalesce(list(feature ORDER BY feature) FILTER (feature IS NOT NULL), []) AS features
         FROM pool JOIN ${rows} USING (component) LEFT JOIN _cs_features USING (${ROW_KEY})
         GROUP BY component, size, is_drawn, draw ORDER BY draw, component`,
      ),
    );
  }

  /** Gives as many rows as `drawn` has, in families whose features are nearer the whole's. */
  async improve(name: string, drawn: number[], rows: string): Promise<number[]> {
    if (drawn.length === 0) return drawn;
    const effort = Math.max(MIN_FAMILIES, drawn.length);
    const families = await this.families(drawn, SPARES * effort, rows);
    const chosen: Family[] = families.filter((family) => family.is_drawn);
    const spares = new Map<number, Family[]>(chosen.map(({ size }) => [size, []]));
    for (const family of families) if (!family.is_drawn) spares.get(family.size)?.push(family);

    const size = sum(chosen.map((family) => family.size));
    const targets = this.rates.map((rate) => rate * size);
    const excess = targets.map((target) => -target);
    /** Adds or removes a family, and returns the change in the chi-squared distance from the targets. */
    const shift = ({ features }: Family, sign: number): number => {
      let change = 0;
      for (const feature of features) {
        change += (2 * sign * excess[feature]! + 1) / Math.max(1, targets[feature]!);
        excess[feature]! += sign;
      }
      return change;
    };
    const distance = (): number =>
      Number(sum(excess.map((over, feature) => over ** 2 / Math.max(1, targets[feature]!))).toFixed(2));
    for (const family of chosen) shift(family, 1);
    const before = distance();

    const random = new Random(`${this.context.seed}/${this.context.name}/${name}`);
    for (let tries = 0; tries < TRIES * effort; tries++) {
      const place = random.below(chosen.length);
      const leaving = chosen[place]!;
      const others = spares.get(leaving.size)!;
      const other = random.below(others.length);
      const joining = others[other];
      if (!joining) continue;
      if (shift(leaving, -1) + shift(joining, 1) < -1e-9) [chosen[place], others[other]] = [joining, leaving];
      else {
        shift(joining, -1);
        shift(leaving, 1);
      }
    }
    this.context.finding(`${name}_balance`, { features: targets.length, chi_squared: distance(), unbalanced: before });
    return chosen.map(({ component }) => component);
  }
}
