/** Draws the rows of dev and test, and records them in `_cs_settled` with a split, or a reason to leave. */
import * as z from "zod";
import { randomDrawSql } from "../../engine/fit.ts";
import type { TableContext } from "../../engine/step.ts";
import { literal, literalList } from "../../sql/quote.ts";
import { withStagedRows } from "../../sql/transfer.ts";
import { ROW_KEY } from "../../store/record.ts";
import { toArray } from "../../util/collections.ts";
import { formatCount, plural } from "../../util/units.ts";
import type { Balancer } from "./split-balance.ts";

/** Test comes first, so that it wins where the two overlap. */
export const HELD_OUT = ["test", "dev"] as const;
export type HeldOutName = (typeof HELD_OUT)[number];

const size = z
  .number()
  .min(0)
  .refine((value) => value < 1 || Number.isInteger(value), "expected a whole number of rows, or a fraction below 1.");

export const heldOutSettings = z
  .union([
    size,
    z
      .strictObject({
        size: size.optional().describe("Rows, or a fraction below 1."),
        datasets: z
          .union([z.string(), z.array(z.string()).min(1)])
          .optional()
          .describe("Draw only from these datasets. With no `size`, take all their rows."),
        step: z.string().optional().describe("Use this step's rows, an existing test set, as they are."),
      })
      .refine(
        ({ size, datasets, step }) => (step === undefined) !== (size === undefined && datasets === undefined),
        'expected "size", "datasets" or both, or else "step" alone.',
      ),
  ])
  .transform(
    (value): HeldOut =>
      typeof value === "number"
        ? { size: value }
        : { ...value, datasets: value.datasets ? toArray(value.datasets) : undefined },
  );

export interface HeldOut {
  size?: number;
  datasets?: string[];
  step?: string;
}

export function inDatasets(datasets: HeldOut["datasets"]): string {
  return datasets ? `list_contains(${literalList(datasets)}, dataset)` : "true";
}

/** How far a fraction's size may be from exact, if that lets every old row stay where it is. */
const FRACTION_TOLERANCE = 0.05;

/** Draws whole components in their seeded order: test from the low end and dev from the high, so neither moves the other. */
export async function settleDrawn(
  context: TableContext<unknown>,
  name: HeldOutName,
  heldOut: HeldOut,
  wanted: number,
  balancer?: Balancer,
): Promise<void> {
  const { database, project, table } = context;
  const rows = `(SELECT ${ROW_KEY}, coalesce(target, ${ROW_KEY}) AS component, root_id, ${inDatasets(heldOut.datasets)} AS is_trusted
    FROM ${project.view(table, { keyed: true, columns: ["root_id", "dataset"] })}
    ANTI JOIN _cs_settled USING (${ROW_KEY}) LEFT JOIN _cs_components USING (${ROW_KEY}))`;
  const draw = randomDrawSql(context, "root_id");
  // Apart from the grouping below: a large join and a large grouping in one query each hold memory that the other needs.
  await database.run(
    `CREATE OR REPLACE TABLE _cs_members AS SELECT component, is_trusted,
       CASE WHEN ${ROW_KEY} = component THEN ${name === "test" ? draw : `1 - ${draw}`} END AS draw FROM ${rows}`,
  );
  // First small components, so that no one family dominates; last, those that cost the untrusted rows tied to them.
  await database.run(
    `CREATE OR REPLACE TABLE _cs_choices AS
     SELECT component, size, draw, CASE WHEN size < total THEN 2 WHEN size > greatest(1, ${wanted / 2}) THEN 1 ELSE 0 END AS tier FROM (
       SELECT component, count(*) AS total, count(*) FILTER (is_trusted) AS size, min(draw) AS draw
       FROM _cs_members GROUP BY component)
     WHERE size > 0 AND total <= ${wanted};
     DROP TABLE _cs_members`,
  );
  let room = wanted;
  if (heldOut.size !== undefined && heldOut.size < 1) {
    // Everything below a fixed cut: new rows then never push old ones out.
    const eligible = await database.value<number>(
      `SELECT count(*) FROM ${project.view(table, { columns: ["dataset"] })} WHERE ${inDatasets(heldOut.datasets)}`,
    );
    const cut = heldOut.datasets ? wanted / eligible : heldOut.size;
    const below = await database.value(
      `SELECT coalesce(sum(size), 0) FROM _cs_choices WHERE tier = 0 AND draw < ${cut}::DOUBLE`,
    );
    room = Math.min(
      Math.max(below, Math.ceil(wanted * (1 - FRACTION_TOLERANCE))),
      Math.floor(wanted * (1 + FRACTION_TOLERANCE)),
    );
  }
  const target = room;
  let chosen: number[] = [];
  for await (const batch of database.batches<[number, number]>(
    "SELECT component, size FROM _cs_choices ORDER BY tier, draw, component",
  )) {
    for (const [component, componentSize] of batch) {
      if (componentSize > room) continue;
      chosen.push(component);
      room -= componentSize;
    }
    if (room === 0) break;
  }
  if (balancer) chosen = await balancer.improve(name, chosen, rows);
  await withStagedRows(database, chosen.length, [{ name: "component", type: "BIGINT", values: chosen }], (staged) =>
    database.run(
      `INSERT INTO _cs_settled SELECT ${ROW_KEY}, CASE WHEN is_trusted THEN ${literal(name)} END, CASE WHEN NOT is_trusted THEN 'overlaps_${name}' END
       FROM ${rows} SEMI JOIN ${staged} USING (component); DROP TABLE _cs_choices`,
    ),
  );
  if (room > FRACTION_TOLERANCE * target) {
    context.note(
      `${name} has ${plural(target - room, "row")}, not ${formatCount(wanted)}: no other group of eligible rows is small enough to fit.`,
    );
  }
}
