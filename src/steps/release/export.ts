import { basename, join, relative, sep } from "node:path";
import * as z from "zod";
import { requireColumn } from "../../engine/columns.ts";
import { jsonLinesFile, textFile } from "../../engine/planned-files.ts";
import { isPublished, type PlannedFile, publish } from "../../engine/publish.ts";
import { defineStep, type TableContext, type TableOutcome, type TableStep } from "../../engine/step.ts";
import { HF_DATA_FILE, HF_DICT_FILE } from "../../formats/hf-dataset.ts";
import { LINEAGE_SUFFIX } from "../../formats/lineage-file.ts";
import { fileNameFor, resolvePath } from "../../formats/paths.ts";
import { identifier, literal } from "../../sql/quote.ts";
import { type Column, hasLineage, holdsPairs, LINEAGE } from "../../store/record.ts";
import { sidesSql } from "../../store/sides.ts";
import { rowCount, type Table, visibleColumns } from "../../store/table.ts";
import { sameLanguage } from "../../text/language-tags.ts";
import { toArray } from "../../util/collections.ts";
import { SettingError } from "../../util/errors.ts";
import { sha256OfJson } from "../../util/files.ts";
import { suggest } from "../../util/suggest.ts";
import type { CardFacts, Tally } from "./card.ts";
import { assertFormatFits, EXPORT_FORMATS, filesIn } from "./file-formats.ts";
import { laidOut, layoutFiles, layoutSettings, renderLayout } from "./layouts.ts";
import { pairSuffix, partsBy } from "./parts.ts";
import { reportFile, stageFiles } from "./stages.ts";

const format = z.enum(EXPORT_FORMATS);
const folderOrFlag = z.union([z.boolean(), z.string().min(1)]).default(false);

const fields = z.strictObject({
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
  ...layoutSettings,
  by: z.string().optional().describe("A column, such as `source_dir`, whose values each get a folder."),
  file: z.string().min(1).optional().describe("A name, without its extension, for one file that holds every split."),
  hub: z
    .strictObject({
      repository: z
        .string()
        .regex(/^\w[\w.-]*\/\w[\w.-]*$/, "expected OWNER/NAME.")
        .describe("A dataset, as OWNER/NAME. It is created if need be."),
      private: z.boolean().default(true).describe("For a repository that is created."),
    })
    .optional()
    .describe(
      "Uploads the data files and the card to the Hugging Face Hub. Stages, reports and partial releases stay here.",
    ),
});
export const settings = fields
  .refine(({ layout, template }) => !(layout && template), {
    path: ["template"],
    message: 'give "layout" or "template", not both.',
  })
  .refine(({ layout, fields }) => layout || !fields, { path: ["fields"], message: 'it is only used with "layout".' })
  .refine(
    ({ layout, template, format }) =>
      !(layout || template) || toArray(format).every((each) => LOADABLE.includes(each as never)),
    {
      path: ["format"],
      message: "records of a layout are written as jsonl, parquet or dataset_dict.",
    },
  );
type Settings = z.infer<typeof fields>;
type Context = TableContext<Settings>;

/** The formats that the card can point the datasets library to, best first. */
const LOADABLE = ["parquet", "dataset_dict", "jsonl"] as const;
const MAX_FOLDERS = 1000;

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

async function tally({ database, project, table }: Context, splits: [string, string][]): Promise<Tally[]> {
  const provenance = hasLineage(table) ? "dataset, license" : "NULL AS dataset, NULL AS license";
  const place = `CASE ${splits.map(([, condition], index) => `WHEN ${condition} THEN ${index}`).join(" ")} END`;
  const found = await database.rows<Omit<Tally, "split"> & { place: number }>(
    `SELECT ${place} AS place, ${provenance}, count(*) AS rows FROM ${project.view(table)} GROUP BY 1, 2, 3 ORDER BY 1, 2, 3`,
  );
  return found.map((row) => ({ ...row, split: splits[row.place]![0] }));
}

/** The folders below `to` that rows are divided among: one for each direction, and within it for each value of `by`. */
async function foldersOf(context: Context): Promise<{ folder: string; direction: string[]; relation: string }[]> {
  const { table, settings } = context;
  const groups = await partsBy(
    context,
    table,
    settings.by ? requireColumn(table, settings.by, ["by"]).name : "",
    "",
    "",
  );
  if (groups.length > MAX_FOLDERS)
    throw new SettingError(["by"], `it has ${groups.length} values, and the limit is ${MAX_FOLDERS}.`);
  return directionsOf(context).flatMap((direction) =>
    groups.map(([group, condition]) => ({
      folder: [holdsPairs(table) ? direction.join("-") : "", ...group.split("/").map(fileNameFor)]
        .filter(Boolean)
        .join("/"),
      direction,
      relation: `(FROM ${turned(context, table, direction)} WHERE ${condition})`,
    })),
  );
}

async function tableFiles(
  context: Context,
  to: string,
  columns: Column[],
  splits: [string, string][],
): Promise<{ files: PlannedFile[]; dataFiles: CardFacts["dataFiles"] }> {
  const { database, table, settings } = context;
  const formats = [...new Set(toArray(settings.format))];
  const loadable = LOADABLE.find((format) => formats.includes(format));
  // Shards are cut by size, so a row group as long as an average one stays small.
  const groupRows = Math.max(2048, Math.min(100_000, Math.ceil(rowCount(table) / table.shardRows.length)));
  const lineage = table.columns.filter(({ name }) => LINEAGE.includes(name));
  const files: PlannedFile[] = [];
  const dataFiles: CardFacts["dataFiles"] = new Map();
  for (const { folder, direction, relation: whole } of await foldersOf(context)) {
    const config = folder.replaceAll("/", "-") || "default";
    for (const [split, condition] of splits) {
      const stem = join(to, folder, fileNameFor(settings.file ?? split) + pairSuffix(table, direction));
      const fingerprint = sha256OfJson([context.runId, folder, split]).slice(0, 16);
      const dataset = { folder: join(to, folder, fileNameFor(split)), split: fileNameFor(split), fingerprint };
      const selecting = (chosen: Column[]): string =>
        `(SELECT ${chosen.map(({ name }) => identifier(name)).join(", ")} FROM ${whole} WHERE ${condition})`;
      files.push(
        ...filesIn(formats, database, {
          dataset,
          columns,
          languages: direction,
          stem,
          groupRows,
          relation: selecting(columns),
        }),
      );
      // Trainers refuse keys that they do not know, so a record's lineage is on the same line of another file.
      if (lineage.some((column) => !columns.includes(column)))
        files.push(jsonLinesFile(database, stem + LINEAGE_SUFFIX, { relation: selecting(lineage), columns: lineage }));
      const file = loadable === "dataset_dict" ? join(dataset.folder, HF_DATA_FILE) : `${stem}.${loadable}`;
      if (loadable) dataFiles.getOrInsert(config, []).push({ split, path: relative(to, file).replaceAll(sep, "/") });
    }
    const names = splits.map(([split]) => fileNameFor(split));
    if (formats.includes("dataset_dict"))
      files.push(textFile(join(to, folder, HF_DICT_FILE), JSON.stringify({ splits: names })));
  }
  return { files, dataFiles };
}

/** With `keys`, only those columns are written. */
async function writeRelease(context: Context, keys?: string[]): Promise<TableOutcome> {
  const { database, project, table, settings, ancestors, baseDir } = context;
  const isPartial = context.inputs[0]!.partial;
  const folderAt = (path: string): string => resolvePath(baseDir, path) + (isPartial ? "-partial" : "");
  const to = folderAt(settings.to ?? context.name);
  const formats = [...new Set(toArray(settings.format))];
  const columns = visibleColumns(table).filter(({ name }) => !keys || keys.includes(name));
  for (const format of formats)
    await assertFormatFits(format, database, { ...table, columns, relation: project.view(table) });

  const splits = await partsBy(context, table, settings.file ? "" : "split", "train");
  const { files, dataFiles } = await tableFiles(context, to, columns, splits);
  if (formats.includes("repository")) {
    const { repositoryFiles } = await import("./repository.ts");
    files.push(...(await repositoryFiles(context, to)));
  }

  const released = files.map(({ path }) => path);
  const folders = [to];
  for (const key of ["stages", "reports"] as const) {
    const wanted = settings[key];
    if (wanted === false) continue;
    const folder = wanted === true ? join(to, key) : folderAt(wanted);
    folders.push(folder);
    for (const run of ancestors)
      files.push(...(key === "stages" ? await stageFiles(context, run, folder) : [reportFile(run, folder)]));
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
    released.push(join(to, "README.md"));
    files.push(textFile(join(to, "README.md"), datasetCard({ ...facts, tallies: await tally(context, splits) })));
  }
  const outputs = await publish(context, folders, files);
  context.count("files", files.length);
  context.note(`The release is in ${relative(baseDir, to) || "."}`);
  if (settings.hub && !isPartial) {
    const { uploadDataset } = await import("../../remote/hub-upload.ts");
    const paths = new Map(released.map((path) => [relative(to, path).replaceAll(sep, "/"), path]));
    const commit = await uploadDataset(settings.hub.repository, paths, settings.hub.private);
    context.note(`Uploaded to ${commit ?? settings.hub.repository}`);
  }
  return { table, outputs };
}

const asTable: TableStep<Settings, undefined> = {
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
every format but \`dataset_dict\`. In these two, a tab or line break in a pair becomes a space; documents that have one are refused.

| Layout | Record |
|---|---|
| \`openai_chat\` | \`messages\`, each with \`role\` and \`content\` |
| \`sharegpt\` | \`conversations\`, each with \`from\` and \`value\` |
| \`alpaca\` | \`instruction\`, \`input\`, \`output\` |
| \`prompt_completion\` | \`prompt\`, \`completion\` |
| \`dpo\` | \`prompt\`, \`chosen\`, \`rejected\` |

Unless \`fields\` says otherwise, the prompt is the first of \`question\`, \`instruction\`, \`source_text\` and \`prompt\` that the table
has, and the completion the first of \`answer\`, \`response\`, \`completion\`, \`output\`, \`target_text\` and \`reply\`. An \`instruction\` takes the \`input\` column with it.
\`reasoning\` goes before the
completion in \`<think>\` tags. A layout or template rejects rows whose \`is_valid\` is false, or that lack a value, and writes
each record's lineage to the same line of a \`.lineage\` file.

It never overwrites a file that it did not write, or one that you edited since. A partial run, such as a trial, writes to
\`<to>-partial\`. With \`stages\`, a step \`cleaned\` gives \`cleaned/cleaned_en-so.jsonl\` and
\`cleaned/cleaned_en-so.rejected.jsonl\`; a source has a folder for each dataset, and a split a file for each split.`,
  version: 2,
  shape: "table",
  settings,
  takesPlainTables: true,
  describesAncestors: () => true,
  isInPlace: isPublished,
  files: layoutFiles,
  async fetch({ settings }) {
    if (settings.hub) (await import("../../remote/hub-upload.ts")).assertCanUpload();
  },
  run: (context) => writeRelease(context),
};

const asRecords: TableStep<Settings, undefined> = {
  ...asTable,
  rows: renderLayout,
  async run(context) {
    const { keys, table, rejects } = await laidOut(context);
    return { ...(await writeRelease({ ...context, table }, keys)), rejects };
  },
};

export const exportStep = defineStep<Settings>({
  ...asTable,
  variant: ({ layout, template }) => (layout || template ? asRecords : undefined),
});
