import type { Row } from "../sql/database.ts";
import { columnNamed, type Schema } from "../store/record.ts";
import { visibleColumns } from "../store/table.ts";
import { MissingValue, Template } from "../text/template.ts";
import { type KeyPath, messageOf, SettingError } from "../util/errors.ts";
import { suggest } from "../util/suggest.ts";
import { inSetting } from "./setting-files.ts";
import type { Verdict } from "./step.ts";

export interface RowTemplate {
  reads: string[];
  /** Throws `MissingValue` for a row that lacks a value. */
  render(row: Row): string;
}

/** A Jinja template whose variables are all columns of `input`. */
export function rowTemplate(source: string, input: Schema, key: KeyPath): RowTemplate {
  const template = inSetting(key, () => new Template(source));
  const names = visibleColumns(input).map(({ name }) => name);
  const unknown = [...template.variables].find(([name, use]) => use !== "optional" && !names.includes(name))?.[0];
  if (unknown)
    throw new SettingError(
      key,
      `the template uses "${unknown}", and the input has no such column. ${suggest(unknown, names)}`,
    );
  const inBraces = [...source.matchAll(/\{(\w+)\}/g)].find(([, name]) => columnNamed(input, name!));
  if (inBraces && template.variables.size === 0)
    throw new SettingError(key, `write {{ ${inBraces[1]} }} to fill in a column, not ${inBraces[0]}.`);
  return {
    reads: ["id", ...names.filter((name) => template.variables.has(name))],
    render(row) {
      try {
        return template.render(row);
      } catch (error) {
        throw error instanceof MissingValue
          ? error
          : new SettingError(key, `the template fails on row ${row.id}: ${messageOf(error)}`);
      }
    },
  };
}

export function rejectMissing(error: unknown): Verdict {
  if (error instanceof MissingValue) return { reason: "missing_value", detail: error.message };
  throw error;
}
