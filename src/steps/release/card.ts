/** The dataset card. It holds no times or local paths, so the same release always has the same card. */

import { basename, isAbsolute } from "node:path";
import { stringify } from "yaml";
import { shownUrl } from "../../remote/http.ts";
import type { TypedColumn } from "../../sql/quote.ts";
import type { Run } from "../../store/project.ts";
import { UNKNOWN_LICENSE } from "../../store/record.ts";
import { parseLanguageTag } from "../../text/language-tags.ts";
import { sum } from "../../util/collections.ts";
import { formatCount, plural } from "../../util/units.ts";

export interface Tally {
  split: string;
  dataset: string | null;
  license: string | null;
  rows: number;
}

export interface CardFacts {
  title: string;
  languages: string[];
  isPairs: boolean;
  isPartial: boolean;
  columns: TypedColumn[];
  tallies: Tally[];
  /** For each Hugging Face config, the file of each split. */
  dataFiles: Map<string, { split: string; path: string }[]>;
  steps: Pick<Run, "step" | "uses" | "report">[];
  seed: number;
}

/** Names and licences come from the data, and must stay text. */
function escaped(text: string): string {
  return text
    .replace(/\s+/g, " ")
    .replace(/[\\`*[\]|]|(?<![\p{L}\d])_|_(?![\p{L}\d])/gu, "\\$&")
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;");
}

function table(header: string[], rows: (string | number)[][]): string {
  const cell = (value: string | number): string => (typeof value === "number" ? formatCount(value) : escaped(value));
  return [header, header.map(() => "---"), ...rows.map((row) => row.map(cell))]
    .map((row) => `| ${row.join(" | ")} |`)
    .join("\n");
}

/** A card is published. A local folder, a private server or a credential is no part of the data. */
export function withoutPrivateParts(key: unknown, value: unknown): unknown {
  if (["endpoint", "base_url", "storage_url", "project", "bucket"].includes(key as string)) return undefined;
  // Any argument of a program may be a key.
  if ((key === "server" || key === "command") && Array.isArray(value)) return value.slice(0, 1);
  if (typeof value !== "string") return value;
  if (/(token|secret|password|api[_-]?key)$/i.test(String(key))) return undefined;
  if (/^\w+:\/\//.test(value)) return shownUrl(value);
  return isAbsolute(value) || value.startsWith("~")
    ? basename(value)
    : value.replace(/'\/[^'\n]*\/([^'/\n]+\.\w+)'/g, "'$1'");
}

const HUB_TYPES: Record<string, string> = {
  VARCHAR: "string",
  BIGINT: "int64",
  INTEGER: "int32",
  DOUBLE: "float64",
  FLOAT: "float32",
  BOOLEAN: "bool",
};

/** Without these, the datasets library guesses types from the first rows, and fails on a column that starts with nulls. */
function hubFeatures(columns: TypedColumn[]): object[] | undefined {
  const features = columns.map(({ name, type }) =>
    type.endsWith("[]") ? { name, sequence: HUB_TYPES[type.slice(0, -2)] } : { name, dtype: HUB_TYPES[type] },
  );
  return features.every(({ sequence, dtype }) => sequence ?? dtype) ? features : undefined;
}

function frontMatter({ languages, isPairs, tallies, dataFiles, columns }: CardFacts): string {
  const features = hubFeatures(columns);
  const licenses = [...new Set(tallies.map(({ license }) => license ?? UNKNOWN_LICENSE))].sort();
  const hubLicense = (license: string): string =>
    /^(unknown|mit|apache-2\.0|cc0-1\.0|odc-by|odbl|mpl-2\.0|cc-by(-nc)?(-sa|-nd)?-[34]\.0)$/i.test(license)
      ? license.toLowerCase()
      : "other";
  return stringify(
    {
      language: languages.length > 0 ? languages.map((tag) => parseLanguageTag(tag)?.language ?? tag) : undefined,
      license: [...new Set(licenses.map(hubLicense))],
      task_categories: isPairs ? ["translation"] : undefined,
      dataset_info:
        features && dataFiles.size > 0
          ? [...dataFiles.keys()].map((name) => ({ config_name: name, features }))
          : undefined,
      configs:
        dataFiles.size > 0
          ? [...dataFiles].map(([name, files]) => ({ config_name: name, data_files: files }))
          : undefined,
    },
    { version: "1.1", directives: false, aliasDuplicateObjects: false },
  );
}

export function datasetCard(facts: CardFacts): string {
  const { tallies, steps } = facts;
  const rowsOf = (chosen: Tally[]): number => sum(chosen.map(({ rows }) => rows));
  const splits = [...new Set(tallies.map(({ split }) => split))];
  const sources = Map.groupBy(
    tallies.filter(({ dataset }) => dataset !== null),
    ({ dataset, license }) => JSON.stringify([dataset, license]),
  );
  const unlicensed = rowsOf(tallies.filter(({ license }) => license === UNKNOWN_LICENSE));
  const revisions = steps.flatMap(({ report }) =>
    Object.entries((report.findings.revisions ?? {}) as Record<string, string>),
  );
  const settings = Object.fromEntries(
    steps.map(({ step, uses, report }) => [step, { uses, ...(report.settings as object) }]),
  );
  const config = stringify({ seed: facts.seed, steps: settings }, withoutPrivateParts, {
    aliasDuplicateObjects: false,
  });
  const fence = "`".repeat(Math.max(3, ...(config.match(/`+/g) ?? []).map(({ length }) => length + 1)));
  const languages = facts.languages.length > 0 ? ` (${facts.languages.join(", ")})` : "";
  const sections = [
    `---\n${frontMatter(facts)}---`,
    `# ${escaped(facts.title)}`,
    `${plural(rowsOf(tallies), facts.isPairs ? "pair" : "row")}${languages}, made with corpusmith.`,
    facts.isPartial && "**This is a partial release, from a run that left some rows out.**",
    "## Splits",
    table(
      ["Split", "Rows"],
      splits.map((split) => [split, rowsOf(tallies.filter((tally) => tally.split === split))]),
    ),
    sources.size > 0 && "## Sources and licences",
    sources.size > 0 &&
      table(
        ["Dataset", "Licence", "Rows", ...splits.map(escaped)],
        [...sources.values()].map((own) => [
          own[0]!.dataset!,
          own[0]!.license ?? UNKNOWN_LICENSE,
          rowsOf(own),
          ...splits.map((split) => rowsOf(own.filter((tally) => tally.split === split))),
        ]),
      ),
    revisions.length > 0 && table(["Dataset", "Revision"], revisions),
    unlicensed > 0 && `The licence of ${plural(unlicensed, "row")} is unknown. Check it before you pass them on.`,
    "## Processing",
    table(
      ["Step", "Kind", "Rows in", "Kept", "Rejected"],
      steps.map(({ step, uses, report }) => [
        step,
        uses,
        report.rows_in,
        report.kept,
        Object.entries(report.rejected_by_reason)
          .map(([reason, rows]) => `${reason} ${formatCount(rows)}`)
          .join(", ") || "0",
      ]),
    ),
    "## Settings",
    `${fence}yaml\n${config}${fence}`,
  ];
  return `${sections.filter(Boolean).join("\n\n")}\n`;
}
