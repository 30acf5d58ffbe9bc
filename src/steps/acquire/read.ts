import * as z from "zod";
import { defineStep, type TableContext } from "../../engine/step.ts";
import { matchLanguages, sameLanguage } from "../../text/language-tags.ts";
import { SettingError, UserError } from "../../util/errors.ts";
import { suggest } from "../../util/suggest.ts";
import { ROLES } from "./field-map.ts";
import { type FileTally, Intake, REJECTS_TABLE } from "./intake.ts";
import { localFiles, parcelsOf } from "./parcels.ts";
import { readParcel } from "./read-parcel.ts";
import { datasetName, languageList, pathsByLanguage, type Source, sourceSettings } from "./source.ts";
import { restoreOrder, suffixRepeatedIds, withInferredLanguages } from "./unique-ids.ts";

const settings = z.strictObject({
  languages: languageList.optional().describe("Two for pairs. One, or none, for documents."),
  sources: z
    .array(sourceSettings)
    .min(1, "expected at least one source.")
    .describe("Read in this order. A source may be just its path."),
});
type Settings = z.infer<typeof settings>;

function languagesOf({ languages, sources: [first] }: Settings): string[] {
  return languages ?? first!.languages ?? Object.keys(pathsByLanguage(first!) ?? {});
}

/** The step's languages, in the direction of one source. */
function directionOf(source: Source, at: number, languages: string[]): string[] {
  const sides = matchLanguages(languages, source.languages ?? languages);
  if (sides.length !== languages.length || sides.includes(-1)) {
    throw new SettingError(
      ["sources", at, "languages"],
      `expected the step's languages (${languages.join(", ")}), in either order.`,
    );
  }
  const roles = ROLES.filter((role) => (languages.length === 2 ? role !== "text" : !/^(source|target)_/.test(role)));
  const unknown = Object.keys(source.columns).find(
    (key) => !roles.includes(key) && !languages.some((tag) => sameLanguage(tag, key)),
  );
  if (unknown) {
    throw new SettingError(
      ["sources", at, "columns", unknown],
      `unknown key "${unknown}". ${suggest(unknown, [...roles, ...languages])}`,
    );
  }
  return sides.map((side) => languages[side]!);
}

async function readSource(context: TableContext<Settings>, at: number, intake: Intake): Promise<void> {
  const { note, baseDir } = context;
  const source = context.settings.sources[at]!;
  const languages = directionOf(source, at, languagesOf(context.settings));
  const dataset = datasetName(source);
  const cleanup: (() => void)[] = [];
  const tallies: FileTally[] = [];
  try {
    for (const parcel of await parcelsOf({
      source,
      at,
      languages,
      located: localFiles(baseDir, source, at),
      note,
      cleanup,
    })) {
      if (intake.isCutShort) return;
      const file = parcel.files.map(({ name }) => name).join(" + ");
      const license = source.license ?? parcel.license;
      tallies.push(await readParcel(context, parcel, intake, { source, at, file, dataset, license, languages, note }));
    }
  } finally {
    for (const close of cleanup) close();
  }
  if (intake.isCutShort || tallies.some(({ kept }) => kept > 0)) return;
  const excuse = tallies.find((tally) => tally.excuse)?.excuse;
  if (excuse) throw new UserError(`The source "${dataset}" gave no rows. ${excuse}`);
  note(`The source "${dataset}" is empty.`);
}

export const read = defineStep({
  uses: "read",
  summary: "Reads sources into one table of pairs or documents, and gives every row its id and provenance.",
  description: `[Sources and formats](sources.md) has the details of each format. A row that cannot be read becomes a reject with its
\`file\`, \`line\` and cause, and the run goes on. A file that is mostly malformed stops it.`,
  version: 1,
  shape: "table",
  isSource: true,
  settings,
  files: ({ settings, baseDir }) =>
    settings.sources.flatMap((source, at) => {
      directionOf(source, at, languagesOf(settings));
      return localFiles(baseDir, source, at).flatMap((files) => files.map(({ path }) => path));
    }),
  async run(context) {
    const { database, writer } = context;
    const intake = new Intake(context, languagesOf(context.settings));
    try {
      for (const at of context.settings.sources.keys()) if (!intake.isCutShort) await readSource(context, at, intake);
    } finally {
      await intake.builder.settle();
    }
    let table = await withInferredLanguages(context, await intake.finish());
    if (intake.hasReleaseRows) table = await restoreOrder(context, table);
    table = await suffixRepeatedIds(context, table);
    const rejects = await writer.writeTable(database, "rejects", `FROM ${REJECTS_TABLE}`, {
      columns: [],
      languages: [],
    });
    await database.run(`DROP TABLE ${REJECTS_TABLE}`);
    return { table, rejects, cutShort: intake.isCutShort };
  },
});
