/** Checks config data against a schema, and words what is wrong for the person who typed it. */
import type * as z from "zod";
import { isPlainObject } from "../util/collections.ts";
import { ConfigError, type KeyPath, SettingError } from "../util/errors.ts";
import { suggest } from "../util/suggest.ts";

export interface Problem {
  path: KeyPath;
  message: string;
}

const TYPE_NAMES: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "a mapping of keys to values",
  record: "a mapping of keys to values",
};

function shown(value: unknown): string {
  if (Array.isArray(value)) return "a list";
  if (isPlainObject(value)) return "a mapping";
  return value === null ? "nothing" : JSON.stringify(value);
}

function typeAdvice(expected: string, found: unknown): string {
  // YAML reads a template that starts with {{ as a mapping.
  const isTemplate = isPlainObject(found) && Object.keys(found)[0]?.startsWith("{");
  if (expected === "string" && (typeof found !== "object" || isTemplate)) return " Put it in quotes.";
  return expected === "array" && typeof found === "string" ? " Put it in [ ]." : "";
}

function wording(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return "this key is required.";
  switch (issue.code) {
    case "unrecognized_keys": {
      const known = Object.keys((issue.inst as z.ZodObject).shape);
      return JSON.stringify(issue.keys.map((key) => `unknown key "${key}". ${suggest(key, known)}`));
    }
    case "invalid_value":
      return `${shown(issue.input)} is not allowed. ${suggest(String(issue.input), issue.values.map(String))}`;
    case "invalid_type": {
      const expected = TYPE_NAMES[issue.expected] ?? issue.expected;
      return `expected ${expected}, found ${shown(issue.input)}.${typeAdvice(issue.expected, issue.input)}`;
    }
    case "too_small":
      if (issue.origin !== "number") return undefined;
      return `expected ${issue.inclusive ? "at least" : "more than"} ${issue.minimum}, found ${issue.input}.`;
    case "too_big":
      if (issue.origin !== "number") return undefined;
      return `expected ${issue.inclusive ? "at most" : "less than"} ${issue.maximum}, found ${issue.input}.`;
    default:
      return undefined;
  }
}

function problemsOf(issue: z.core.$ZodIssue, parent: KeyPath): Problem[] {
  const path = [...parent, ...(issue.path as KeyPath)];
  if (issue.code === "unrecognized_keys") {
    const messages = JSON.parse(issue.message) as string[];
    return issue.keys.map((key, index) => ({ path: [...path, key], message: messages[index]! }));
  }
  if (issue.code !== "invalid_union" || issue.input === undefined) return [{ path, message: issue.message }];
  // Explain the form that the user was evidently writing: the one whose type fits.
  const isOtherForm = (each: z.core.$ZodIssue): boolean =>
    each.path.length === 0 &&
    (each.code === "invalid_type" || (each.code === "invalid_value" && typeof each.values[0] !== typeof each.input));
  const meant = issue.errors.find((issues) => !issues.some(isOtherForm));
  if (meant) return meant.flatMap((each) => problemsOf(each, path));
  const forms = issue.errors.flat().flatMap((each) => {
    if (each.code === "invalid_type") return TYPE_NAMES[each.expected] ?? each.expected;
    return each.code === "invalid_value" ? each.values.map(String) : [];
  });
  return [{ path, message: `expected ${[...new Set(forms)].join(" or ")}, found ${shown(issue.input)}.` }];
}

export function validate<T>(schema: z.ZodType<T>, data: unknown, path: KeyPath): { value?: T; problems: Problem[] } {
  const result = schema.safeParse(data, { error: wording, reportInput: true });
  if (result.success) return { value: result.data, problems: [] };
  // A misspelt key comes first, since it is why the right one is missing.
  const isUnknownKey = ({ message }: Problem): number => Number(message.startsWith("unknown key"));
  const problems = result.error.issues.flatMap((issue) => problemsOf(issue, path));
  return { problems: problems.sort((a, b) => isUnknownKey(b) - isUnknownKey(a)) };
}

/** ["steps", "raw", "sources", 0] as "steps.raw.sources[0]". */
export function formatKeyPath(path: KeyPath): string {
  return path.map((key, index) => (typeof key === "number" ? `[${key}]` : index > 0 ? `.${key}` : key)).join("");
}

/** Checks the options of a library call, and words a mistake as one in a config would be. */
export async function withOptions<T, R>(
  schema: z.ZodType<T>,
  given: unknown,
  use: (options: T) => Promise<R>,
): Promise<R> {
  const refusal = ({ path, message }: Problem): ConfigError =>
    new ConfigError([formatKeyPath(path), message].filter(Boolean).join(": "));
  const { value, problems } = validate(schema, given, []);
  if (problems[0]) throw refusal(problems[0]);
  return use(value!).catch((error: unknown) => Promise.reject(error instanceof SettingError ? refusal(error) : error));
}
