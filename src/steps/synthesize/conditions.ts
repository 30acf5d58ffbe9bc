/** Conditions such as `model_answer == answer` and `thinking != null`. They are parsed, never run as code. */
import { requireColumn } from "../../engine/columns.ts";
import type { Row } from "../../sql/database.ts";
import type { Schema } from "../../store/record.ts";
import { type KeyPath, SettingError } from "../../util/errors.ts";

const TOKEN = /"[^"]*"|'[^']*'|[=!<>]=|[<>]|len\(\s*[\p{L}\w]+\s*\)|-?\d+(?:\.\d+)?(?![\p{L}\w])|[\p{L}\w]+|\S/gu;
const CONSTANTS: Record<string, unknown> = { null: null, none: null, true: true, false: false };

type Test = (row: Row) => boolean;

export function isBlank(value: unknown): boolean {
  return value === null || (typeof value === "string" && value.trim() === "");
}

/** `agree` decides whether two values are the same. */
export function parseCondition(
  source: string,
  input: Schema,
  key: KeyPath,
  agree: (a: unknown, b: unknown) => boolean,
): { reads: string[]; holds: Test } {
  const reads: string[] = [];
  const refuse = (): never => {
    throw new SettingError(
      key,
      'expected comparisons such as "model_answer == answer", "thinking != null" or "len(text) > 20", joined by "and" or "or".',
    );
  };
  const isNull = (token: string): boolean => CONSTANTS[token.toLowerCase()] === null;
  const operand = (token: string): ((row: Row) => unknown) => {
    if (/^(["']).*\1$/s.test(token)) return () => token.slice(1, -1);
    if (/^-?[\d.]+$/.test(token)) return () => Number(token);
    if (Object.hasOwn(CONSTANTS, token.toLowerCase())) return () => CONSTANTS[token.toLowerCase()];
    const measured = /^len\((.*)\)$/s.exec(token)?.[1]?.trim();
    const { name, type } = requireColumn(input, measured ?? token, key);
    if (measured && !/^VARCHAR$|\]$/.test(type))
      throw new SettingError(key, `"${name}" has no length, since it is neither text nor a list.`);
    reads.push(name);
    return measured ? (row) => [...((row[name] ?? "") as string)].length : (row) => row[name];
  };
  const comparison = (tokens: string[]): Test => {
    const [leftToken, operator, rightToken] = tokens as [string, string, string];
    if (tokens.length !== 3 || !/^([=!<>]=|[<>])$/.test(operator)) refuse();
    const [left, right] = [operand(leftToken), operand(rightToken)];
    if (operator === "==" || operator === "!=") {
      const same = (a: unknown, b: unknown): boolean => {
        if (isNull(leftToken) || isNull(rightToken)) return isBlank(a) && isBlank(b);
        if (typeof a === "boolean" || typeof b === "boolean")
          return String(a).toLowerCase() === String(b).toLowerCase();
        return typeof a === "number" || typeof b === "number"
          ? !isBlank(a) && !isBlank(b) && (Number(a) === Number(b) || agree(a, b))
          : agree(a, b);
      };
      return (row) => same(left(row), right(row)) === (operator === "==");
    }
    const text = [leftToken, rightToken].find(
      (token) => /^["']/.test(token) && Number.isNaN(Number(token.slice(1, -1))),
    );
    if (text)
      throw new SettingError(
        key,
        `${operator} compares only numbers, not ${text}. A "select" step takes any condition.`,
      );
    return (row) => {
      const gap = isBlank(left(row)) || isBlank(right(row)) ? Number.NaN : Number(left(row)) - Number(right(row));
      return (operator.startsWith("<") ? gap < 0 : gap > 0) || (operator.endsWith("=") && gap === 0);
    };
  };
  const splitAt = (tokens: string[], word: string): string[][] => {
    const groups: string[][] = [[]];
    for (const token of tokens) token.toLowerCase() === word ? groups.push([]) : groups.at(-1)!.push(token);
    return groups;
  };
  const alternatives = splitAt(source.match(TOKEN) ?? [], "or").map((each) => splitAt(each, "and").map(comparison));
  return { reads, holds: (row) => alternatives.some((all) => all.every((test) => test(row))) };
}
