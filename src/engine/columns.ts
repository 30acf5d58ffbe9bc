/** The rules for the columns that a step needs and adds. */
import {
  type Column,
  columnNamed,
  holdsPairs,
  inheritedColumns,
  PAIR_COLUMNS,
  type Schema,
  textColumns,
} from "../store/record.ts";
import { visibleColumns } from "../store/table.ts";
import { type KeyPath, SettingError } from "../util/errors.ts";
import { suggest } from "../util/suggest.ts";
import type { Reporter, RowColumns, StepContext } from "./step.ts";

/** Marks the columns of a corpusmith release that was read back. Any step may make them anew. */
export const BY_EARLIER_RELEASE = "release";

function namesOf(schema: Schema): string[] {
  return visibleColumns(schema).map(({ name }) => name);
}

export function requireText(input: Schema): string[] {
  const columns = textColumns(input);
  if (columns.length > 0) return columns;
  throw new SettingError(
    [],
    `its input has no "text" column, only ${namesOf(input).join(", ")}. ` +
      "Name the column that holds the text in the source: columns: { text: NAME }.",
  );
}

/** The text columns and, for pairs, the language of each. */
export function requireTaggedText(input: Schema): string[] {
  return [...requireText(input), ...(holdsPairs(input) ? ["source_lang", "target_lang"] : [])];
}

export function requireColumn(input: Schema, name: string, path: KeyPath): Column {
  const column = columnNamed(input, name);
  if (!column) throw new SettingError(path, `the input has no column "${name}". ${suggest(name, namesOf(input))}`);
  return column;
}

/** Checks that a step may add these columns, and marks them as its own. A clash never overwrites silently. */
export function claimColumns(
  uses: string,
  context: StepContext<unknown> & Pick<Reporter, "note">,
  columns: readonly Column[],
): Column[] {
  return columns.map((column) => {
    const existing = columnNamed(context.input, column.name);
    if (existing && !(existing.isRecord && column.isRecord)) {
      if (existing.by !== uses && existing.by !== BY_EARLIER_RELEASE && !context.overwrite) {
        throw new SettingError(
          [],
          `it adds a column "${column.name}", but its input has one already. Rename that one in its source ` +
            `(rename: { ${existing.name}: old_${existing.name} }), or set "overwrite: true" on this step.`,
        );
      }
      context.note(`Replaced the column "${existing.name}".`);
    }
    return { ...column, by: uses };
  });
}

/** Claims all that a row phase adds. Text columns are any step's to set. */
export function claimRowColumns(
  uses: string,
  context: StepContext<unknown> & Pick<Reporter, "note">,
  columns: RowColumns,
): RowColumns {
  const own = holdsPairs(context.input) ? PAIR_COLUMNS : textColumns(context.input);
  // A child takes nothing from its parent by setting anew what a step of the same kind set there.
  const isChained = ({ name }: Column): boolean => !!columns.children && columnNamed(context.input, name)?.by === uses;
  const claim = (added: readonly Column[]): Column[] =>
    added.map((column) => {
      if (own.includes(column.name)) return column;
      return isChained(column) ? { ...column, by: uses } : claimColumns(uses, context, [column])[0]!;
    });
  return { ...columns, adds: claim(columns.adds ?? []), children: columns.children && claim(columns.children) };
}

/** The schema of the rows that a row phase keeps or makes. */
export function schemaAfter(input: Schema, { adds = [], children, languages = input.languages }: RowColumns): Schema {
  const own = { columns: children ?? adds };
  const before = children ? inheritedColumns(input.columns) : visibleColumns(input);
  const passed = before.map((column) => columnNamed(own, column.name) ?? column);
  return { languages, columns: [...passed, ...own.columns.filter((column) => !passed.includes(column))] };
}
