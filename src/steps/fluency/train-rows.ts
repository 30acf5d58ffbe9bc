/** The layouts of rows that hold training examples. Each gives a list of {text, worse, target} for a row, in SQL. */
import { requireColumn, requireText } from "../../engine/columns.ts";
import { identifier } from "../../sql/quote.ts";
import { columnNamed, type Schema } from "../../store/record.ts";
import { SettingError } from "../../util/errors.ts";
import type { TrainSettings } from "./train-settings.ts";

export interface RowExample {
  text: string | null;
  worse: string | null;
  target: number | null;
}

const example = (text: string, target: string, worse = "NULL"): string =>
  `{text: ${text}, worse: ${worse}::VARCHAR, target: TRY_CAST(${target} AS DOUBLE)}`;

function isGrouped(input: Schema): boolean {
  return columnNamed(input, "texts")?.type === "VARCHAR[]" && columnNamed(input, "layers") !== undefined;
}

/** `weighs` takes the weight of flat rows from their column. */
function pairsSql(input: Schema, weighs: boolean): string {
  if (isGrouped(input)) {
    const pair = example("texts[a]", "layers[b] - layers[a]", "texts[b]");
    const places = "range(1, len(texts) + 1)";
    return `flatten([[${pair} FOR b IN ${places} IF layers[a] < layers[b]] FOR a IN ${places}])`;
  }
  if (!["chosen", "rejected"].every((name) => columnNamed(input, name)?.type === "VARCHAR"))
    throw new SettingError(
      [],
      'it needs pairs: the rows of a compose step, or the text columns "chosen" and "rejected".',
    );
  return `[${example("chosen", weighs ? requireColumn(input, "weight", ["loss"]).name : "1", "rejected")}]`;
}

export function examplesSql(input: Schema, { objective, loss, label }: TrainSettings): string {
  if (objective === "pairwise") return pairsSql(input, loss === "gap_weighted");
  if (!isGrouped(input)) {
    const target = requireColumn(input, label ?? "label", ["label"]).name;
    const isFlag = `lower(${identifier(target)}::VARCHAR) IN ('true', 'false')`;
    const value = `if(${isFlag}, (lower(${identifier(target)}::VARCHAR) = 'true')::INTEGER::VARCHAR, ${identifier(target)}::VARCHAR)`;
    return `[${example(requireText(input).at(-1)!, value)}]`;
  }
  if (objective === "regression" && !label)
    throw new SettingError(["objective"], 'it needs a score to learn. Set "rows: regression" in compose.');
  const labels = label ? requireColumn(input, label, ["label"]) : undefined;
  if (labels && !labels.type.endsWith("[]"))
    throw new SettingError(
      ["label"],
      `each row has several texts, so "${label}" must be a list, such as scores_<name>.`,
    );
  const target = labels ? `${identifier(labels.name)}[a]` : "layers[a] = 0";
  return `[${example("texts[a]", target)} FOR a IN range(1, len(texts) + 1)]`;
}
