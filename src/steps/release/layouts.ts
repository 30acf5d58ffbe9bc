/** The shapes that trainers read. Each is a template of a record, filled in from a row. */
import * as z from "zod";
import { requireColumn } from "../../engine/columns.ts";
import { type RowTemplate, rejectMissing, rowTemplate } from "../../engine/row-template.ts";
import { settingFile, valueOrFile } from "../../engine/setting-files.ts";
import type { PlanContext, RowPhase, StepContext, TableContext } from "../../engine/step.ts";
import { validityOf } from "../../engine/validity.ts";
import { identifier, literal } from "../../sql/quote.ts";
import { columnNamed, LINEAGE, ROW_KEY } from "../../store/record.ts";
import { DETAIL, type Outcome, REASON } from "../../store/table.ts";
import { variableFor } from "../../text/template.ts";
import { type KeyPath, SettingError } from "../../util/errors.ts";
import { type Expression, recordSql } from "./record-sql.ts";

const FIELDS = ["system", "prompt", "input", "completion", "reasoning", "chosen", "rejected"] as const;
type Fields = Partial<Record<(typeof FIELDS)[number], string>>;
type Shape = Record<string, unknown>;

const turns = (role: string, text: string, said: [who: string, what: string | undefined][]): Shape[] =>
  said.flatMap(([who, what]) => (what ? [{ [role]: who, [text]: what }] : []));
/** The prompt, then the input of a row that has one. */
const asked = ({ prompt, input }: Fields): string | undefined =>
  input ? `${prompt}{% set _cs_input %}${input}{% endset %}{{ "\\n\\n" ~ _cs_input if _cs_input else "" }}` : prompt;

const LAYOUTS = {
  openai_chat: (fields: Fields) => ({
    messages: turns("role", "content", [
      ["system", fields.system],
      ["user", asked(fields)],
      ["assistant", fields.completion],
    ]),
  }),
  sharegpt: (fields: Fields) => ({
    conversations: turns("from", "value", [
      ["system", fields.system],
      ["human", asked(fields)],
      ["gpt", fields.completion],
    ]),
  }),
  alpaca: ({ system, prompt, input = "", completion }: Fields) => ({
    instruction: prompt,
    input,
    output: completion,
    system,
  }),
  prompt_completion: (fields: Fields) => ({
    prompt: asked(fields),
    completion: fields.completion,
    system: fields.system,
  }),
  dpo: (fields: Fields) => ({
    prompt: asked(fields),
    chosen: fields.chosen,
    rejected: fields.rejected,
    system: fields.system,
  }),
} satisfies Record<string, (fields: Fields) => Shape>;

/** The columns that a field is taken from, unless the config names one. */
const USUAL_COLUMNS = {
  prompt: ["question", "instruction", "source_text", "prompt"],
  completion: ["answer", "response", "completion", "output", "target_text", "reply"],
  chosen: ["chosen"],
  rejected: ["rejected"],
};

const shapeSetting = z.record(z.string(), z.unknown());

export const layoutSettings = {
  layout: z
    .enum(Object.keys(LAYOUTS) as (keyof typeof LAYOUTS)[])
    .optional()
    .describe("Writes training records in this layout, in place of the table's columns."),
  fields: z
    .partialRecord(z.enum(FIELDS), z.string().min(1))
    .optional()
    .describe(
      "For a layout: the column, or the Jinja template, of `prompt`, `completion`, `system`, `input`, `reasoning`, `chosen` and `rejected`.",
    ),
  template: z
    .union([shapeSetting, z.string().min(1)])
    .optional()
    .describe(
      "Instead, a layout of your own, or a YAML or JSON file with one: a record whose texts are Jinja templates.",
    ),
};
type Settings = z.infer<z.ZodObject<typeof layoutSettings>> & { by?: string };

export function layoutFiles({ settings: { template }, baseDir }: PlanContext<Settings>): string[] {
  return typeof template === "string" ? [settingFile(baseDir, template, ["template"])] : [];
}

function shapeOf({ settings: { layout, fields = {}, template }, input, baseDir }: StepContext<Settings>): Shape {
  if (template) return valueOrFile(baseDir, template, shapeSetting, ["template"]);
  const given: Fields = { ...fields };
  for (const field of layout === "dpo"
    ? (["prompt", "chosen", "rejected"] as const)
    : (["prompt", "completion"] as const)) {
    given[field] ??= USUAL_COLUMNS[field].find((name) => columnNamed(input, name));
    if (!given[field])
      throw new SettingError(["fields"], `name the column that holds the ${field}: fields: { ${field}: COLUMN }.`);
  }
  // An instruction makes no sense without its input.
  if (given.prompt!.toLowerCase() === "instruction" && columnNamed(input, "input")) given.input ??= "input";
  const templates: Fields = Object.fromEntries(
    Object.entries(given).map(([field, value]) => {
      const isText = /\{[{%]/.test(value) || (field === "system" && !columnNamed(input, value));
      if (isText) return [field, value];
      const variable = variableFor(requireColumn(input, value, ["fields", field]).name);
      return [field, `{{ ${variable}${field === "input" ? ' | default("")' : ""} }}`];
    }),
  );
  if (templates.reasoning)
    templates.completion = `<think>\n${templates.reasoning}\n</think>\n\n${templates.completion}`;
  return LAYOUTS[layout!](templates);
}

interface Layout {
  /** SQL for each key of a record. */
  values: Map<string, string>;
  /** The texts that JavaScript renders, by the hidden columns that hold them. */
  rendered: Map<string, RowTemplate>;
}

function layoutOf(context: StepContext<Settings>): Layout {
  const { input, settings } = context;
  const rendered = new Map<string, RowTemplate>();
  const key: KeyPath = [settings.template ? "template" : "fields"];
  const ofText = (text: string): Expression => {
    // In a template of the user's, a column by itself keeps its type.
    const alone = settings.template && columnNamed(input, /^\{\{\s*(\w+)\s*\}\}$/.exec(text)?.[1] ?? "");
    if (alone && (alone.type !== "VARCHAR" || LINEAGE.includes(alone.name)))
      return { sql: identifier(alone.name), shape: alone.type };
    if (!/\{[{%]/.test(text)) return { sql: literal(text), shape: "VARCHAR" };
    const column = `_cs_text${rendered.size}`;
    rendered.set(column, rowTemplate(text, input, key));
    return { sql: column, shape: "VARCHAR" };
  };
  const entries = Object.entries(shapeOf(context)).filter(([, node]) => node !== undefined);
  const values = new Map(entries.map(([name, node]) => [name, recordSql(node, ofText).sql]));
  const altered = LINEAGE.find((name) => values.has(name) && values.get(name) !== identifier(name));
  if (altered) throw new SettingError(key, `"${altered}" is a lineage column, so it can only be "{{ ${altered} }}".`);
  return { values, rendered };
}

export const renderLayout: RowPhase<Settings> = {
  columns(context) {
    const { rendered } = layoutOf(context);
    return {
      reads: [...[...rendered.values()].flatMap(({ reads }) => reads), ...validityOf(context.input).reads],
      adds: [...rendered.keys(), "_cs_fault", "_cs_why"].map((name) => ({ name, type: "VARCHAR" })),
    };
  },
  start(context) {
    const rendered = [...layoutOf(context).rendered];
    const { isInvalid } = validityOf(context.input);
    return (rows) =>
      rows.map((row) => {
        if (isInvalid(row)) return { set: { _cs_fault: "invalid" } };
        try {
          return { set: Object.fromEntries(rendered.map(([column, { render }]) => [column, render(row)])) };
        } catch (error) {
          const { reason, detail } = rejectMissing(error);
          return { set: { _cs_fault: reason, _cs_why: detail } };
        }
      });
  },
};

/** The records, beside the columns that trace and divide them. `keys` are the records' own. */
export async function laidOut(context: TableContext<Settings>): Promise<Outcome & { keys: string[] }> {
  const { database, project, writer, table, settings } = context;
  const { values } = layoutOf(context);
  const rows = project.view(table, { keyed: true, columns: table.columns.map(({ name }) => name) });
  const beside = [...new Set([...LINEAGE, "split", settings.by ?? "split"])].filter(
    (name) => columnNamed(table, name) && !values.has(name),
  );
  const selected = [
    ...beside.map(identifier),
    ...[...values].map(([name, value]) => `${value} AS ${identifier(name)}`),
  ];
  const like = { columns: table.columns.filter(({ name }) => beside.includes(name)), languages: table.languages };
  const faults = `SELECT ${ROW_KEY}, _cs_fault AS ${REASON}, _cs_why AS ${DETAIL} FROM ${rows} WHERE _cs_fault IS NOT NULL`;
  return {
    keys: [...values.keys()],
    table: await writer.writeTable(
      database,
      "records",
      `SELECT ${selected.join(", ")} FROM ${rows} WHERE _cs_fault IS NULL`,
      like,
    ),
    rejects: (await writer.writeVerdicts(database, table, faults)).rejects,
  };
}
