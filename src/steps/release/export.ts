import { basename, join, relative, sep } from "node:path";
import * as z from "zod";
import { jsonLinesFile, textFile } from "../../engine/planned-files.ts";
import { isPublished, type PlannedFile, publish } from "../../engine/publish.ts";
import { defineStep, type TableContext } from "../../engine/step.ts";
import { HF_DATA_FILE, HF_DICT_FILE } from "../../formats/hf-dataset.ts";
import { resolvePath } from "../../formats/paths.ts";
import { shownUrl } from "../../remote/http.ts";
import { isRemote } from "../../remote/remote.ts";
import { identifier, literal } from "../../sql/quote.ts";
import type { Run } from "../../store/project.ts";
import { columnNamed, hasLineage, holdsPairs } from "../../store/record.ts";
import { sidesSql } from "../../store/sides.ts";
import { rowCount, type Table, visibleColumns } from "../../store/table.ts";
import { sameLanguage } from "../../text/language-tags.ts";
import { toArray } from "../../util/collections.ts";
import { SettingError } from "../../util/errors.ts";
import { sha256OfJson } from "../../util/files.ts";
import { suggest } from "../../util/suggest.ts";
import type { CardFacts, Tally } from "./card.ts";
import { assertFormatFits, EXPORT_FORMATS, fileNameFor, filesIn } from "./file-formats.ts";

const format = z.enum(EXPORT_FORMATS);
const folderOrFlag = z.union([z.boolean(), z.string().min(1)]).default(false);

const settings = z.strictObject({
  format: z
    .union([format, z.array(format).min(1)])
    .default("jsonl")
    .describe("One format, or a list."),
  to: z.string().min(1).optional().describe("The folder. The default is the step's name."),
  directions: z
    .union([z.string(), z.array(z.string()).min(1)])
    .optional()
    .describe("For pairs, such as `[en-so]`. The default is both."),
  card: z
    .boolean()
    .default(true)
    .describe("Writes README.md: a dataset card with sources, licences, counts and settings."),
  stages: folderOrFlag.describe(
    "Also writes every earlier step's rows and rejects as JSONL, to this folder or to `<to>/stages`.",
  ),
  reports: folderOrFlag.describe("Also writes every earlier step's report, to this folder or to `<to>/reports`."),
});
type Context = TableContext<z.infer<typeof settings>>;

/** The formats that the card can point the datasets library to, best first. */
const LOADABLE = ["parquet", "dataset_dict", "jsonl"] as const;
const MAX_SPLITS = 20;
const SPLIT_ORDER = ["train", "dev", "test"];

function directionsOf({ table, settings }: Context): string[][] {
  if (!holdsPairs(table)) {
    if (settings.directions) throw new SettingError(["directions"], "the input holds no pairs.");
    return [table.languages];
  }
  const both = [table.languages, table.languages.toReversed()].slice(0, new Set(table.languages).size);
  if (!settings.directions) return both;
  return toArray(settings.directions).map((typed) => {
    // A tag may hold a hyphen itself, so try each hyphen as the divide.
    const readings = [...typed.matchAll(/-/g)].map(({ index }) => [typed.slice(0, index), typed.slice(index + 1)]);
    const found =
      both.find((direction) => direction.join("-") === typed) ??
      both.find((direction) => readings.some((tags) => tags.every((tag, side) => sameLanguage(tag, direction[side]!))));
    if (found) return found;
    throw new SettingError(
      ["directions"],
      `there is no direction "${typed}". ${suggest(
        typed,
        both.map((each) => each.join("-")),
      )}`,
    );
  });
}

/** The table's rows, with every pair turned to one direction. */
function turned({ project }: Context, table: Table, direction: string[]): string {
  if (!holdsPairs(table)) return project.view(table);
  const [source, target] = sidesSql(table, direction);
  return `(SELECT * REPLACE (${source} AS source_text, ${literal(direction[0]!)} AS source_lang,
    ${target} AS target_text, ${literal(direction[1]!)} AS target_lang) FROM ${project.view(table)})`;
}

/** The parts into which a column divides a table: a name for each, and the condition that selects it. */
async function partsBy(
  { database, project }: Context,
  table: Table,
  column: string,
  whole: string,
): Promise<[string, string][]> {
  if (!columnNamed(table, column)) return [[whole, "true"]];
  const value = `coalesce(${identifier(column)}::VARCHAR, '')`;
  const found = await database.rows<{ name: string }>(
    `SELECT DISTINCT ${value} AS name FROM ${project.view(table, { columns: [column] })} ORDER BY 1`,
  );
  const names = found.map(({ name }) => name);
  if (names.length === 0 || (column === "split" && names.length > MAX_SPLITS)) return [[whole, "true"]];
  const rank = (name: string): number => (SPLIT_ORDER.indexOf(name) + 4) % 4;
  return names.sort((a, b) => rank(a) - rank(b)).map((name) => [name || "unassigned", `${value} = ${literal(name)}`]);
}

function withoutCredentials(_key: string, value: unknown): unknown {
  return typeof value === "string" && isRemote(value) ? shownUrl(value) : value;
}

function pairSuffix(table: Table, direction = table.languages): string {
  return holdsPairs(table) ? `_${direction.join("-")}` : "";
}

/** One step's rows and rejects: a source's by dataset, a split's by split, any other's in one file. */
async function stageFiles(
  context: Context,
  { step, uses, inputs, table, rejects }: Run,
  folder: string,
): Promise<PlannedFile[]> {
  const { database, project } = context;
  const suffix = pairSuffix(table);
  const isSource = inputs.length === 0;
  const parts = await partsBy(
    context,
    table,
    isSource ? "dataset" : columnNamed(table, "split")?.by === uses ? "split" : "",
    step,
  );
  const files = parts.map(([part, condition]) => {
    const name = fileNameFor(part);
    const rows = { relation: `(FROM ${project.view(table)} WHERE ${condition})`, columns: visibleColumns(table) };
    return jsonLinesFile(database, join(folder, step, isSource ? name : "", `${name}${suffix}.jsonl`), rows);
  });
  if (!rejects) return files;
  const rejected = { relation: project.view(rejects), columns: visibleColumns(rejects) };
  return [...files, jsonLinesFile(database, join(folder, step, `${step}${suffix}.rejected.jsonl`), rejected)];
}

async function tally({ database, project, table }: Context, splits: [string, string][]): Promise<Tally[]> {
  const provenance = hasLineage(table) ? "dataset, license" : "NULL AS dataset, NULL AS license";
  const place = `CASE ${splits.map(([, condition], index) => `WHEN ${condition} THEN ${index}`).join(" ")} END`;
  const found = await database.rows<Omit<Tally, "split"> & { place: number }>(
    `SELECT ${place} AS place, ${provenance}, count(*) AS rows FROM ${project.view(table)} GROUP BY 1, 2, 3 ORDER BY 1, 2, 3`,
  );
  return found.map((row) => ({ ...row, split: splits[row.place]![0] }));
}

export const exportStep = defineStep<z.infer<typeof settings>>({
  uses: "export",
  summary: "Writes a release: one file for each split and direction, and a dataset card.",
  description: `| Format | Files for pairs | Notes |
|---|---|---|
| \`jsonl\`, \`parquet\` | \`en-so/train_en-so.jsonl\` | Every column. Documents go to \`train.jsonl\`. |
| \`moses\` | \`en-so/train_en-so.en\`, \`.so\` | One text a line. |
| \`tsv\` | \`en-so/train_en-so.tsv\` | Pairs: source and target, with no header or quoting. Other tables: a header and every column. |
| \`tmx\` | \`en-so/train_en-so.tmx\` | The other columns are a \`prop\` of each unit. |
| \`dataset_dict\` | \`en-so/train/*.arrow\` | A Hugging Face DatasetDict, for \`load_from_disk\` and \`load_dataset\`. Documents go to \`train/\`. |
| \`repository\` | | The originals, assignments, perturbations and scores of the steps before: see [Fluency data](fluency.md). |

Beside Moses and TSV pairs, a \`.lineage\` file holds each line's other columns as JSON, so \`read\` gets the lineage back from
every format. In these two, a tab or line break in a pair becomes a space; documents that have one are refused.

It never overwrites a file that it did not write, or one that you edited since. A trial run (\`--limit\`) writes to
\`<to>-partial\`. With \`stages\`, a step \`cleaned\` gives \`cleaned/cleaned_en-so.jsonl\` and
\`cleaned/cleaned_en-so.rejected.jsonl\`; a source has a folder for each dataset, and a split a file for each split.`,
  version: 1,
  shape: "table",
  settings,
  takesPlainTables: true,
  describesAncestors: () => true,
  isInPlace: isPublished,
  async run(context) {
    const { database, project, table, settings, ancestors, baseDir } = context;
    const isPartial = context.inputs[0]!.partial;
    const folderAt = (path: string): string => resolvePath(baseDir, path) + (isPartial ? "-partial" : "");
    const to = folderAt(settings.to ?? context.name);
    const formats = [...new Set(toArray(settings.format))];
    const columns = visibleColumns(table);
    for (const format of formats)
      await assertFormatFits(format, database, { ...table, columns, relation: project.view(table) });

    const splits = await partsBy(context, table, "split", "train");
    // Shards are cut by size, so a row group as long as an average one stays small.
    const groupRows = Math.max(2048, Math.min(100_000, Math.ceil(rowCount(table) / table.shardRows.length)));
    const files: PlannedFile[] = [];
    const dataFiles: CardFacts["dataFiles"] = new Map();
    for (const direction of directionsOf(context)) {
      const config = holdsPairs(table) ? direction.join("-") : "";
      for (const [split, condition] of splits) {
        const stem = join(to, config, fileNameFor(split) + pairSuffix(table, direction));
        const fingerprint = sha256OfJson([context.runId, config, split]).slice(0, 16);
        const dataset = { folder: join(to, config, fileNameFor(split)), split: fileNameFor(split), fingerprint };
        const rows = {
          dataset,
          columns,
          languages: direction,
          stem,
          groupRows,
          relation: `(FROM ${turned(context, table, direction)} WHERE ${condition})`,
        };
        files.push(...filesIn(formats, database, rows));
        const loadable = LOADABLE.find((format) => formats.includes(format));
        const file = loadable === "dataset_dict" ? join(dataset.folder, HF_DATA_FILE) : `${stem}.${loadable}`;
        const path = relative(to, file).replaceAll(sep, "/");
        if (loadable)
          dataFiles.set(config || "default", [...(dataFiles.get(config || "default") ?? []), { split, path }]);
      }
      const names = splits.map(([split]) => fileNameFor(split));
      if (formats.includes("dataset_dict"))
        files.push(textFile(join(to, config, HF_DICT_FILE), JSON.stringify({ splits: names })));
    }
    if (formats.includes("repository")) {
      const { repositoryFiles } = await import("./repository.ts");
      files.push(...(await repositoryFiles(context, to)));
    }

    const folders = [to];
    for (const key of ["stages", "reports"] as const) {
      const wanted = settings[key];
      if (wanted === false) continue;
      const folder = wanted === true ? join(to, key) : folderAt(wanted);
      folders.push(folder);
      for (const run of ancestors) {
        if (key === "stages") files.push(...(await stageFiles(context, run, folder)));
        else
          files.push(
            textFile(
              join(folder, `${run.step}.json`),
              `${JSON.stringify({ step: run.step, uses: run.uses, ...run.report }, withoutCredentials, 2)}\n`,
            ),
          );
      }
    }
    if (settings.card) {
      const { datasetCard } = await import("./card.ts");
      const facts = {
        title: basename(to),
        languages: table.languages,
        isPairs: holdsPairs(table),
        isPartial,
        columns,
        dataFiles,
        steps: ancestors,
        seed: context.seed,
      };
      files.push(textFile(join(to, "README.md"), datasetCard({ ...facts, tallies: await tally(context, splits) })));
    }
    const outputs = await publish(context, folders, files);
    context.count("files", files.length);
    context.note(`The release is in ${relative(baseDir, to) || "."}`);
    return { table, outputs };
  },
});
