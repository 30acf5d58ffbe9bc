/** Decides which of a file's columns is the text, the id and so on, and what the others are called. */
import { HIDDEN_PREFIX, LINEAGE, PAIR_COLUMNS } from "../../store/record.ts";
import { languageNames, matchLanguages, sameLanguage } from "../../text/language-tags.ts";
import type { Source } from "./source.ts";

export const ROLES = ["text", ...PAIR_COLUMNS, "id", "license"];

export interface FieldMap {
  /** The column for each role that the file fills. A dot reaches into a struct. */
  roles: Record<string, string | undefined>;
  /** The rows are a corpusmith release, with lineage of their own. */
  isRelease: boolean;
  /** The user's own columns, with the names that they get. */
  extras: { key: string; name: string }[];
  /** The names that `columns` gives and the file lacks. */
  missing: string[];
}

/** In `plain` form. */
const PAIR_NAMES = [
  ["sourcetext", "targettext"],
  ["sourcestring", "targetstring"],
  ["sourcesentence", "targetsentence"],
  ["source", "target"],
  ["srctext", "tgttext"],
  ["src", "tgt"],
  ["src", "trg"],
];
const ROLE_NAMES: Record<string, string[]> = {
  text: ["text"],
  source_lang: ["sourcelang", "sourcelanguage", "srclang"],
  target_lang: ["targetlang", "targetlanguage", "tgtlang", "trglang"],
  id: ["id"],
  license: ["license", "licence"],
};
const BESIDE_LANGUAGE =
  /^(?:translation|text|sentence|source|target|src|tgt)[ _.(-]+|[ _.(-]+(?:translation|text|sentence|source|target)\)?$|\)$/gi;

function plain(name: string): string {
  return name.toLowerCase().replace(/[\s_-]/g, "");
}

/** The columns named after the languages: en, eng_Latn, English, text_en or translation.en. */
function columnsByLanguage(names: string[], languages: string[]): (string | undefined)[] {
  // A struct of translations comes first, since a plain "id" may be Indonesian or may be an id.
  const candidates = names.toSorted(
    (a, b) => Number(b.startsWith("translation.")) - Number(a.startsWith("translation.")),
  );
  const tags = candidates.map((name) => name.trim().replace(BESIDE_LANGUAGE, ""));
  return matchLanguages(tags, languages).map((found, side) => {
    if (found >= 0) return candidates[found];
    // The names of languages take a while to load.
    if (!tags.some((tag) => /^(?!column|source$)\p{L}{4,}( \p{L}+)?$/u.test(tag))) return undefined;
    const spelledOut = languageNames(languages[side]!).map(plain);
    return candidates[tags.findIndex((tag) => spelledOut.includes(plain(tag)))];
  });
}

function findPair(
  names: string[],
  languages: string[],
  named: (aliases: string[]) => string | undefined,
): (string | undefined)[] {
  const [ours, ...usual] = PAIR_NAMES.map((pair) => pair.map((alias) => named([alias])));
  if (!ours!.includes(undefined)) return ours!;
  const byLanguage = columnsByLanguage(names, languages);
  const unnamed = names.filter((name) => name.startsWith("column_"));
  const byPlace = unnamed.join() === "column_1,column_2" ? unnamed : undefined;
  return [byLanguage, ...usual].find((pair) => !pair.includes(undefined)) ?? byPlace ?? byLanguage;
}

/** `names` are the file's columns, with `translation.<language>` for the fields of a translation struct. */
export function mapFields(names: string[], source: Pick<Source, "columns" | "rename">, languages: string[]): FieldMap {
  const topLevel = names.filter((name) => !(name.startsWith("translation.") && names.includes("translation")));
  const roles: FieldMap["roles"] = {};
  const missing: string[] = [];
  const isFree = (name: string): boolean => !Object.values(roles).includes(name) && !Object.hasOwn(source.rename, name);
  const named = (aliases: string[]): string | undefined =>
    names.find((name) => aliases.includes(name) && isFree(name)) ??
    names.find((name) => aliases.includes(plain(name)) && isFree(name));

  const sideRoles = languages.length === 2 ? ["source_text", "target_text"] : ["text"];
  const stated = Object.entries(source.columns);
  for (const [key, column] of stated) {
    const isLanguage = !ROLES.includes(key) || (key === "id" && languages.includes("id"));
    const role = isLanguage ? sideRoles[matchLanguages(languages, [key])[0]!]! : key;
    roles[role] =
      typeof column === "number"
        ? topLevel[column - 1]
        : (names.find((name) => name === column) ??
          names.find((name) => plain(name) === plain(column)) ??
          (names.includes(column.split(".")[0]!) ? column : undefined));
    if (roles[role] === undefined) missing.push(String(column));
  }
  if (languages.length === 2) {
    if (!("source_text" in roles && "target_text" in roles)) {
      const [first, second] = findPair(names.filter(isFree), languages, named);
      roles.source_text ??= first;
      roles.target_text ??= second;
    }
    // A column that is named after its language needs no tag.
    const isByLanguage = columnsByLanguage([roles.source_text ?? ""], languages)[0] !== undefined;
    const isStatedByLanguage = stated.some(([key]) => languages.some((language) => sameLanguage(key, language)));
    for (const role of isByLanguage || isStatedByLanguage ? [] : ["source_lang", "target_lang"])
      roles[role] ??= named(ROLE_NAMES[role]!);
  } else if (!("text" in roles)) {
    const isLoneColumn = names.includes("column_1") && !names.includes("column_2");
    roles.text =
      named(ROLE_NAMES.text!) ??
      columnsByLanguage(
        names.filter((name) => name !== "id"),
        languages,
      )[0] ??
      (isLoneColumn ? "column_1" : undefined);
  }
  const isRelease = LINEAGE.every((name) => names.includes(name));
  for (const role of ["id", "license"]) if (!(role in roles)) roles[role] = named(ROLE_NAMES[role]!);

  const used = [...Object.values(roles), ...(isRelease ? LINEAGE : [])];
  if (used.some((name) => name?.startsWith("translation."))) used.push("translation");
  const taken = new Set([...LINEAGE, ...(languages.length === 2 ? PAIR_COLUMNS : roles.text ? ["text"] : [])]);
  const extras = topLevel
    .filter((key) => !used.includes(key))
    .map((key) => {
      const wanted = (Object.hasOwn(source.rename, key) ? source.rename[key] : key) || "unnamed";
      let name = wanted;
      while (taken.has(name.toLowerCase()) || name.startsWith(HIDDEN_PREFIX)) name = `input_${name}`;
      taken.add(name.toLowerCase());
      return { key, name };
    });
  return { roles, isRelease, extras, missing };
}

export function hasText({ roles }: FieldMap): boolean {
  return roles.text !== undefined || (roles.source_text !== undefined && roles.target_text !== undefined);
}
