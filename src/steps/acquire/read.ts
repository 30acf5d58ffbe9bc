import { statSync } from "node:fs";
import { posix } from "node:path";
import * as z from "zod";
import { defineStep, type TableContext } from "../../engine/step.ts";
import { extractDocument } from "../../formats/documents/extract.ts";
import { matchLanguages, sameLanguage } from "../../text/language-tags.ts";
import { sum } from "../../util/collections.ts";
import { SettingError, UserError } from "../../util/errors.ts";
import { suggest } from "../../util/suggest.ts";
import { ROLES } from "./field-map.ts";
import { type FileTally, Intake, REJECTS_TABLE } from "./intake.ts";
import { knownCorpus } from "./known-corpora.ts";
import { identifyingFiles, type Located, locateSources, lockSource, type PlacedSource } from "./locate.ts";
import type { Provenance } from "./originals.ts";
import { isDocument, type Parcel, parcelsOf } from "./parcels.ts";
import { isJsonDocument, readDocuments } from "./read-documents.ts";
import { readParcel } from "./read-parcel.ts";
import { datasetName, languageList, pathsByLanguage, pathsOf, type Source, sourceSettings } from "./source.ts";
import { restoreOrder, suffixRepeatedIds, withInferredLanguages } from "./unique-ids.ts";

export const settings = z.strictObject({
  languages: languageList.optional().describe("Two for pairs. One, or none, for documents."),
  sources: z
    .array(sourceSettings)
    .min(1, "expected at least one source.")
    .describe("Read in this order. A source may be just its path."),
});
type Settings = z.infer<typeof settings>;

const DOCUMENTS_A_THREAD = 16;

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

function placedSources(settings: Settings): PlacedSource[] {
  return settings.sources.map((source, at) => ({
    source,
    at,
    languages: directionOf(source, at, languagesOf(settings)),
  }));
}

function provenanceFor(
  { note }: TableContext<Settings>,
  placed: PlacedSource,
  located: Located[],
  parcels: Parcel[],
): (parcel: Parcel) => Provenance {
  const { source, languages } = placed;
  const dataset = datasetName(source);
  const keepsPlaces =
    languages.length < 2 &&
    parcels.some(({ format, files }) => isDocument(format) || (format === "json" && files[0]!.isFound));
  return ({ files, license, origin }) => {
    const { below, plainName } = files[0]!;
    const known = knownCorpus(source.name, pathsOf(source)[origin]!, plainName);
    if (known && !source.license) note(`"${dataset}" is known as ${known.name}, whose licence is ${known.license}.`);
    return {
      ...placed,
      dataset,
      file: files.map(({ name }) => name).join(" + "),
      license: source.license ?? known?.license ?? license ?? located[origin]!.listing?.license,
      repair: known?.repair,
      place: keepsPlaces ? { source_file: below, source_dir: posix.dirname(below).replace(/^\.$/, "") } : undefined,
      note,
    };
  };
}

async function readSource(
  context: TableContext<Settings>,
  placed: PlacedSource,
  located: Located[],
  intake: Intake,
  [from, to]: number[],
): Promise<void> {
  const cleanup: (() => void)[] = [];
  const tallies: FileTally[] = [];
  const unread = intake.rejected;
  for (const message of located.flatMap(({ listing }) => listing?.notes ?? [])) context.note(message);
  try {
    const parcels = await parcelsOf(placed, located, context.note, cleanup);
    const provenanceOf = provenanceFor(context, placed, located, parcels);
    for (const parcel of parcels) if (await isJsonDocument(parcel, placed)) parcel.format = "text";
    intake.expect(
      parcels.flatMap(({ files }) => files),
      from!,
      to!,
    );
    for (let next = 0; next < parcels.length && !intake.isCutShort;) {
      const batch = parcels.slice(next, next + DOCUMENTS_A_THREAD * context.threads);
      const documents = batch.slice(0, [...batch.map(({ format }) => isDocument(format)), false].indexOf(false));
      if (documents.length > 0) tallies.push(...(await readDocuments(context, documents, intake, provenanceOf)));
      else tallies.push(await readParcel(context, batch[0]!, intake, provenanceOf(batch[0]!)));
      next += documents.length || 1;
    }
  } finally {
    for (const close of cleanup) close();
  }
  if (intake.isCutShort || tallies.some(({ kept }) => kept > 0)) return;
  const dataset = datasetName(placed.source);
  const excuse = tallies.find((tally) => tally.excuse)?.excuse;
  if (excuse) throw new UserError(`The source "${dataset}" gave no rows. ${excuse}`);
  context.note(
    `The source "${dataset}" ${intake.rejected > unread ? "has no readable document. Its rejects say why" : "is empty"}.`,
  );
}

export const read = defineStep({
  uses: "read",
  summary: "Reads sources into one table of pairs or documents, and gives every row its id and provenance.",
  description: `[Sources and formats](sources.md) has the details of each format. A row that cannot be read becomes a reject with its
\`file\`, \`line\` and cause, and the run goes on. A file that is mostly malformed stops it.`,
  version: 2,
  shape: "table",
  isSource: true,
  settings,
  async fetch(context) {
    for (const placed of placedSources(context.settings)) await lockSource(context, placed, context.refresh);
    if (context.download) await locateSources({ ...context, ...context.download }, placedSources(context.settings));
  },
  files: (context) => placedSources(context.settings).flatMap((placed) => identifyingFiles(context, placed)),
  task: extractDocument,
  async run(context) {
    const { database, writer } = context;
    const sources = placedSources(context.settings);
    const { located, isCutShort } = await locateSources(context, sources);
    const revisions = sources.flatMap(({ source, at }) =>
      located[at]!.flatMap(({ listing }) => (listing?.revision ? [[datasetName(source), listing.revision]] : [])),
    );
    if (revisions.length > 0) context.finding("revisions", Object.fromEntries(revisions));
    const intake = new Intake(context, languagesOf(context.settings));
    try {
      const sizes = located.map((paths) =>
        sum(paths.flatMap(({ files }) => files.map(({ path }) => statSync(path).size))),
      );
      await database.onOneThread(async () => {
        for (const placed of sources) {
          const shares = [placed.at, placed.at + 1].map((end) => sum(sizes.slice(0, end)) / Math.max(1, sum(sizes)));
          if (!intake.isCutShort) await readSource(context, placed, located[placed.at]!, intake, shares);
        }
      });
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
    return { table, rejects, cutShort: isCutShort || intake.isCutShort };
  },
});
