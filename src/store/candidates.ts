/** The columns that `perturb` adds, for the steps that read them. A table without them holds layer 0. */
import { isNumeric } from "../sql/quote.ts";
import { type Column, columnNamed, type Schema } from "./record.ts";

/** Where a candidate stands among the perturbations of its source. */
export const PLACE_COLUMNS: readonly Column[] = [
  { name: "layer", type: "INTEGER" },
  { name: "base_id", type: "VARCHAR" },
  { name: "perturb_method", type: "VARCHAR" },
  { name: "perturb_step", type: "VARCHAR" },
];

/** Every method sets them all, so that a child never inherits what was done to its parent. */
export const PERTURB_COLUMNS: readonly Column[] = [
  ...PLACE_COLUMNS,
  ...[
    { name: "operations", type: "VARCHAR[]" },
    { name: "dimensions", type: "VARCHAR[]" },
    { name: "severity", type: "VARCHAR" },
    { name: "edit_count", type: "INTEGER" },
    {
      name: "edits",
      type: 'STRUCT(operation VARCHAR, "start" INTEGER, "end" INTEGER, "before" VARCHAR, "after" VARCHAR)[]',
    },
    { name: "reported_edits", type: "STRUCT(operation VARCHAR, count INTEGER)[]" },
  ].map((column) => ({ ...column, describesText: true })),
];

/** The method of a layer-0 row, wherever one is shown. */
export const ORIGINAL = "original";

export function isPerturbed(schema: Pick<Schema, "columns">): boolean {
  return PLACE_COLUMNS.every(({ name }) => columnNamed(schema, name));
}

/** SQL for a row's `layer`, `base_id`, `perturb_method` and `perturb_step`, in a table that may lack them. */
export function placeSql(schema: Pick<Schema, "columns">): Record<"layer" | "base" | "method" | "step", string> {
  const own = (column: string): string => (isPerturbed(schema) ? column : "NULL");
  return {
    layer: `coalesce(${own("layer")}, 0)::INTEGER`,
    base: `coalesce(${own("base_id")}, id)`,
    method: `coalesce(${own("perturb_method")}, '${ORIGINAL}')`,
    step: `${own("perturb_step")}::VARCHAR`,
  };
}

/** The numeric `score_<name>` columns. */
export function scoreColumns<C extends Column>(schema: { columns: readonly C[] }): C[] {
  return schema.columns.filter((column) => /^score_./.test(column.name) && isNumeric(column));
}
