/** The columns of the rows that `compose` makes, and of its rejects. */
import { claimColumns } from "../../engine/columns.ts";
import { identifier, literal } from "../../sql/quote.ts";
import { PLACE_COLUMNS } from "../../store/candidates.ts";
import { type Column, childIdSql, columnNamed, MEMBER_IDS, ROW_KEY } from "../../store/record.ts";
import type { Table } from "../../store/table.ts";
import { assemble } from "./compose-assembly.ts";
import type { Candidates } from "./compose-candidates.ts";
import type { ComposeContext } from "./compose-settings.ts";

const PLACE = PLACE_COLUMNS.map(({ name }) => name);
const PARENT_PLACE = ["_cs_parent_layer", "_cs_parent_method", "_cs_parent_step"];

/** What a row says of each member: the name of its array, and the column that fills it. */
const PROVENANCE = {
  layers: "layer",
  base_ids: "base_id",
  methods: "perturb_method",
  steps: "perturb_step",
  parent_ids: "parent_id",
  parent_layers: "_cs_parent_layer",
  parent_methods: "_cs_parent_method",
  parent_steps: "_cs_parent_step",
};

/** The columns that a row gets from its members, as aggregates over them. `_cs_rank` is 1 for the best. */
function madeColumns({ settings }: ComposeContext, scores: string[], target?: string): Record<string, string> {
  const order = settings.rows === "grouped" ? "_cs_draw, _cs_rank" : "_cs_rank";
  const aligned = (column: string): string => `list(${identifier(column)} ORDER BY ${order})`;
  const made: Record<string, string> = { [MEMBER_IDS]: aligned("id") };
  if (settings.rows === "binary") return { label: "(min(layer) = 0)::DOUBLE", ...made };
  if (settings.rows === "regression") return { label: `min(${target})::DOUBLE`, ...made };
  if (settings.rows === "grouped") {
    const scoreArrays = scores.map((name) => [name.replace(/^score_/, "scores_"), name]);
    for (const [name, column] of [["texts", "text"], ...Object.entries(PROVENANCE), ...scoreArrays])
      made[name!] = aligned(column!);
    return made;
  }
  const facts = { "": "text", _id: "id", _layer: "layer", _method: "perturb_method", _step: "perturb_step" };
  for (const [suffix, column] of [...Object.entries(facts), ...scores.map((name) => [`_${name}`, name])]) {
    for (const [index, side] of ["chosen", "rejected"].entries())
      made[side + suffix] = `any_value(${identifier(column!)}) FILTER (_cs_rank = ${index + 1})`;
  }
  return { ...made, weight: "(max(layer) - min(layer))::DOUBLE" };
}

function settledColumns({ merged }: Candidates, others: string[] = []): Record<string, string> {
  return Object.fromEntries([...PLACE, "split", ...merged, ...others].map((name) => [name, identifier(name)]));
}

/** Texts of two sources can be under two licences, and their row is then under both. */
const LICENSE = `CASE WHEN min(license) = max(license) THEN min(license) ELSE array_to_string(
  [if(contains(one, ' OR '), '(' || one || ')', one) FOR one IN [min(license), max(license)]], ' AND ') END`;

export function writeRows(context: ComposeContext, candidates: Candidates, target?: string): Promise<Table> {
  const { settings, table, name: step } = context;
  // A row of one text is that candidate itself. Any other is a child of its best member.
  const isSingle = settings.rows === "regression" || settings.rows === "binary";
  const describesOne = ({ name, describesText }: Column): boolean =>
    describesText || name === "text" || PLACE.includes(name) || candidates.merged.includes(name);
  const lacking = [...PLACE_COLUMNS, { name: "split", type: "VARCHAR" }].filter(
    ({ name }) => !columnNamed(candidates, name),
  );
  const inherited = [...candidates.columns, ...lacking].filter((column) => isSingle || !describesOne(column));
  const made = madeColumns(context, candidates.scores, target);
  const claimed = claimColumns(
    "compose",
    { ...context, input: { ...table, columns: inherited } },
    Object.keys(made).map((name) => ({ name, type: "" })),
  );
  const passed = inherited.filter(({ name }) => !columnNamed({ columns: claimed }, name));

  const lineage = new Map(
    isSingle ? [] : Object.entries({ id: "best._cs_id", parent_id: "best.id", license: "made._cs_license" }),
  );
  const selected = [
    ...passed.map(({ name }) => `${lineage.get(name) ?? `best.${identifier(name)}`} AS ${identifier(name)}`),
    ...claimed.map(({ name }) => `made.${identifier(name)}`),
  ];
  const aggregates = Object.entries(made).map(([name, sql]) => `${sql} AS ${identifier(name)}`);
  const birth = "(row_number() OVER (PARTITION BY members[1] ORDER BY members) - 1)";
  const childId = childIdSql("members[1]", literal(step), birth, "count(*) OVER (PARTITION BY members[1])");
  return assemble(context, candidates, {
    layer: "composed",
    groups: `SELECT ${isSingle ? "members[1]" : childId} AS row_id, members FROM _cs_groups`,
    stored: [...new Set(["text", ...passed.map(({ name }) => name)])],
    settled: settledColumns(candidates, isSingle ? [] : PARENT_PLACE),
    columns: [...passed, ...claimed],
    query: `SELECT ${ROW_KEY}, ${selected.join(", ")} FROM members best
      JOIN (SELECT ${ROW_KEY}, ${LICENSE} AS _cs_license, ${aggregates.join(", ")} FROM members GROUP BY ${ROW_KEY}) made USING (${ROW_KEY})
      WHERE best._cs_rank = 1`,
  });
}

/** The candidates that are in no row, each with its reason. */
export function writeRejects(context: ComposeContext, candidates: Candidates): Promise<Table> {
  const stored = candidates.columns.map(({ name }) => name);
  const shown = candidates.columns.map((column) => ({
    ...column,
    name: column.name.replace(/^(reason|detail)$/i, "input_$1"),
  }));
  const selected = shown.map(({ name }, index) => `${identifier(stored[index]!)} AS ${identifier(name)}`);
  return assemble(context, candidates, {
    layer: "rejects",
    groups: "SELECT id AS row_id, [id] AS members FROM _cs_candidates WHERE reason IS NOT NULL",
    stored,
    settled: { ...settledColumns(candidates), _cs_why: "reason" },
    columns: [...shown, ...["reason", "detail"].map((name) => ({ name, type: "VARCHAR" }))],
    query: `SELECT ${ROW_KEY}, ${selected.join(", ")}, _cs_why AS reason, NULL::VARCHAR AS detail FROM members`,
  });
}
