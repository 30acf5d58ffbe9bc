/** Compiles a regular expression as Python's `re` reads it, with `.` matching line breaks. */
import { messageOf, UserError } from "../util/errors.ts";

const WORD = "\\p{L}\\p{N}_";
const SPACE = "\\t-\\r\\x1c-\\x20\\x85\\p{Z}";
const IN_CLASS: Record<string, string> = { w: WORD, d: "\\p{Nd}", D: "\\P{Nd}", s: SPACE, a: "\\x07" };
const BOUNDARY = `(?:(?<=[${WORD}])(?![${WORD}])|(?<![${WORD}])(?=[${WORD}]))`;
const OUTSIDE: Record<string, string> = {
  ...IN_CLASS,
  w: `[${WORD}]`,
  W: `[^${WORD}]`,
  s: `[${SPACE}]`,
  S: `[^${SPACE}]`,
  b: BOUNDARY,
  B: `(?!${BOUNDARY})`,
  A: "(?<![^])",
  Z: "(?![^])",
  z: "(?![^])",
};
const TOKEN =
  /\\U[\da-fA-F]{8}|\\p\{[^}]*\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P?<\w+>|\(\?P=\w+\)|\(\?#[^)]*\)|\{\d*,?\d*\}|./gsu;

function literal(character: string): string {
  return `\\u{${character.codePointAt(0)!.toString(16)}}`;
}

function escaped(token: string, meanings: Record<string, string>): string {
  const rest = token.slice(1);
  if (/^U./.test(rest)) return `\\u{${rest.slice(1)}}`;
  // Python lets any mark be escaped. JavaScript's Unicode mode does not.
  return meanings[rest] ?? (/^[a-z\d]/i.test(rest) ? token : literal(rest));
}

function characterClass(token: string): string {
  const [, negation, members] = /^\[(\^?)(.*)\]$/s.exec(token)!;
  if (/^\\([wsd])\\(?!\1)\w$/.test(members!) && /^\\(.)\\\1$/i.test(members!)) return negation ? "[]" : "[^]";
  const inner = members!.replace(/\\U[\da-fA-F]{8}|\\.|[[\]]/gsu, (each) =>
    each.length === 1 ? literal(each) : escaped(each, IN_CLASS),
  );
  // A class cannot hold a negated one, so \W stands beside it.
  if (!inner.includes("\\W")) return `[${negation}${inner}]`;
  const either = `(?:[${inner.replaceAll("\\W", "")}]|[^${WORD}])`;
  return negation ? `(?:(?!${either})[^])` : either;
}

export function pythonPattern(source: string, flags = ""): RegExp {
  const [header = "", inline = ""] = /^(?:\(\?([aimsux]+)\))/.exec(source) ?? [];
  const isMultiline = inline.includes("m");
  let isComment = false;
  const translated = source.slice(header.length).replace(TOKEN, (token) => {
    if (inline.includes("x")) {
      isComment = token === "#" || (isComment && token !== "\n");
      if (isComment || /^\s$/.test(token)) return "";
    }
    if (token.startsWith("\\") && token.length > 1)
      return escaped(token, inline.includes("a") ? { A: OUTSIDE.A!, Z: OUTSIDE.Z! } : OUTSIDE);
    if (token.startsWith("[") && token.length > 1) return characterClass(token);
    if (token.startsWith("(?P=")) return `\\k<${token.slice(4, -1)}>`;
    if (token.startsWith("(?P<")) return token.replace("P", "");
    if (token.startsWith("(?#")) return "";
    if (/^\{(\d+,?\d*|,\d*)\}$/.test(token)) return token.replace("{,", "{0,");
    if (/^[{}\]]/.test(token)) return [...token].map(literal).join("");
    // Only a line feed ends a line, and the last one is not part of the text.
    if (token === "^" && isMultiline) return "(?<![^\\n])";
    if (token === "$") return isMultiline ? "(?![^\\n])" : "(?=\\n?$)";
    return token;
  });
  try {
    return new RegExp(translated, `su${inline.includes("i") ? "i" : ""}${flags}`);
  } catch (error) {
    throw new UserError(`this pattern cannot be used: ${messageOf(error).replace(/^.*: /s, "")}.`);
  }
}
