/** Turns a file's records into originals: rows with provenance, and their text in the standard columns. */
import { type Entry, type Fault, type Fields, INVALID_ENCODING } from "../../formats/entry.ts";
import { asLabel } from "../../formats/json.ts";
import { UNKNOWN_LICENSE } from "../../store/record.ts";
import { matchLanguages, sameLanguage } from "../../text/language-tags.ts";
import { isPlainObject } from "../../util/collections.ts";
import { SettingError } from "../../util/errors.ts";
import { type FieldMap, hasText, mapFields } from "./field-map.ts";
import type { Source } from "./source.ts";

export interface Original {
  /** Only rows of a release come with an id, a parent, a root and a position. */
  id?: string;
  parent_id?: string;
  root_id?: string;
  position?: number;
  dataset: string;
  upstream_id?: string;
  license: string;
  text?: string;
  source_text?: string;
  source_lang?: string;
  target_text?: string;
  target_lang?: string;
  line: number;
  /** The record, and which of its fields are the user's own. */
  fields: Fields;
  extras: FieldMap["extras"];
  /** About how much text it holds. */
  size: number;
}

export interface Provenance {
  source: Source;
  /** The source's place in the settings. */
  at: number;
  file: string;
  dataset: string;
  license?: string;
  /** In the source's own direction, spelled as the step spells them. */
  languages: string[];
  /** Columns that every row of the file gets, unless it has its own of that name. */
  place?: Fields;
  repair?(text: string): string;
  note(message: string): void;
}

const NO_FIELDS: Fields = {};
const [PAIR_ROLES, DOCUMENT_ROLES] = [["source_text", "target_text"], ["text"]] as const;

function valueAt(fields: Fields, path: string | undefined): unknown {
  if (path === undefined) return undefined;
  const value = fields[path];
  if (value !== undefined || !path.includes(".")) return value;
  return path.split(".").reduce<unknown>((inner, key) => (isPlainObject(inner) ? inner[key] : undefined), fields);
}

/** The characters in a value; NaN if any of them stands for undecodable bytes. */
function sizeOf(value: unknown): number {
  if (typeof value === "string") return value.isWellFormed() ? value.length : Number.NaN;
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return 8;
  let size = 0;
  for (const key in value) size += (key.isWellFormed() ? 0 : Number.NaN) + sizeOf((value as Fields)[key]);
  return size;
}

/** Column names are safe to show; what only sits where a header should be is data. */
function listed(names: string[]): string {
  const areNames = names.every((name) => /^[\p{L}\d_.-]{1,40}( [\p{L}\d_()-]{1,20})?$/u.test(name));
  return areNames ? `Its columns are ${names.slice(0, 30).join(", ")}.` : `It has ${names.length} columns.`;
}

/** Maps the records of one file. A key may first appear in any record. */
export class OriginalMaker {
  map: FieldMap;
  private readonly names = new Set<string>();
  private readonly directions = new Map<string, string[] | undefined>();

  constructor(private readonly provenance: Provenance) {
    this.map = { roles: {}, isRelease: false, extras: [], missing: [] };
  }

  /** Takes note of the columns of a batch, before its records are made. */
  survey(records: (Fields | undefined)[]): void {
    const { names } = this;
    const known = names.size;
    for (const fields of records) {
      for (const key in fields) if (!names.has(key) && key.isWellFormed()) names.add(key);
      if (isPlainObject(fields?.translation)) for (const key in fields.translation) names.add(`translation.${key}`);
    }
    if (names.size === known) return;
    const { source, at, file, languages, note } = this.provenance;
    this.map = mapFields([...names], source, languages);
    const [missing] = this.map.missing;
    if (missing)
      throw new SettingError(["sources", at, "columns"], `${file} has no column "${missing}". ${listed([...names])}`);
    if (languages.length === 2 && names.size === 1 && !names.has("translation")) {
      throw new SettingError(
        ["sources", at],
        `${file} has one column, and pairs need two. If it is not tab-separated, set "format: csv". For Moses files, give both: path: { ${languages[0]}: FILE, ${languages[1]}: FILE }.`,
      );
    }
    const { source_text, target_text } = this.map.roles;
    // "source" and "target" can also name the languages of a pair.
    const holdTags = (fields?: Fields): boolean =>
      !fields ||
      !matchLanguages(
        [source_text, target_text].map((column) => String(valueAt(fields, column))),
        languages,
      ).includes(-1);
    if (languages.length === 2 && (!hasText(this.map) || (source_text === "source" && records.every(holdTags)))) {
      const example = names.has("column_1") ? ["1", "2"] : ["NAME", "NAME"];
      throw new SettingError(
        ["sources", at],
        `cannot tell which columns of ${file} hold ${languages.join(" and ")}. ${listed([...names])} ` +
          `Say so with columns: { ${languages[0]}: ${example[0]}, ${languages[1]}: ${example[1]} }.`,
      );
    }
    for (const { key, name } of this.map.extras) {
      if (key !== name && source.rename[key] !== name)
        note(`The column "${key}" is kept as "${name}", since its name is taken.`);
    }
  }

  /** The languages of a pair's source and target, or undefined if its tags name others. */
  private directionOf(sourceTag = "", targetTag = ""): string[] | undefined {
    const { languages } = this.provenance;
    if ((!sourceTag && !targetTag) || (sourceTag === languages[0] && targetTag === languages[1])) return languages;
    const key = `${sourceTag} ${targetTag}`;
    if (!this.directions.has(key)) {
      // A side with no tag has whichever language the other does not.
      const other = (tag: string): string => languages[sameLanguage(tag, languages[0]!) ? 1 : 0]!;
      const sides = matchLanguages(languages, [sourceTag || other(targetTag), targetTag || other(sourceTag)]);
      this.directions.set(key, sides.includes(-1) ? undefined : sides.map((side) => languages[side]!));
    }
    return this.directions.get(key);
  }

  make({ fields, line }: Entry & { fields: Fields }): Original | Fault {
    const { roles, extras, isRelease } = this.map;
    const { dataset, license, languages, repair } = this.provenance;
    const size = sizeOf(fields);
    if (Number.isNaN(size)) return INVALID_ENCODING;
    // Every key from the start, and the record only if it is needed: a shard's rows outlive the young heap, and are copied.
    const row: Original = {
      position: undefined,
      text: undefined,
      source_text: undefined,
      source_lang: undefined,
      target_text: undefined,
      target_lang: undefined,
      dataset,
      upstream_id: asLabel(valueAt(fields, roles.id)),
      license: asLabel(valueAt(fields, roles.license)) ?? license ?? UNKNOWN_LICENSE,
      line,
      fields: extras.length > 0 ? fields : NO_FIELDS,
      extras,
      size,
    };
    for (const role of languages.length === 2 ? PAIR_ROLES : DOCUMENT_ROLES) {
      const column = roles[role];
      if (column === undefined) continue;
      const text = valueAt(fields, column);
      if (typeof text === "string") row[role] = repair ? repair(text) : text;
      else if (text !== undefined && text !== null) return { reason: "not_text", detail: `"${column}" is not text.` };
      else
        return {
          reason: "missing_text",
          detail: `"${column}" is missing or null.`,
          isBenign: column.startsWith("translation."),
        };
    }
    if (languages.length === 2) {
      const direction = this.directionOf(
        asLabel(valueAt(fields, roles.source_lang)),
        asLabel(valueAt(fields, roles.target_lang)),
      );
      if (!direction)
        return {
          reason: "other_languages",
          detail: `The pair is not tagged ${languages.join(" and ")}.`,
          isBenign: true,
        };
      row.source_lang = direction[0];
      row.target_lang = direction[1];
    }
    if (!isRelease) return row;
    const lineage = {
      id: asLabel(fields.id),
      parent_id: asLabel(fields.parent_id),
      root_id: asLabel(fields.root_id),
      dataset: asLabel(fields.dataset) ?? dataset,
      upstream_id: asLabel(fields.upstream_id),
      position: Number(asLabel(fields.position)),
    };
    if (lineage.id && lineage.root_id && Number.isSafeInteger(lineage.position)) return Object.assign(row, lineage);
    return {
      reason: "broken_lineage",
      detail: "The row has the columns of a corpusmith release, but no id, root_id or position.",
    };
  }
}
