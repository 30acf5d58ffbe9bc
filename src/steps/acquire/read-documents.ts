/** Reads files that are each one document. Extraction is slow, so it is spread over the workers. */

import type { TableContext } from "../../engine/step.ts";
import {
  type DocumentFormat,
  type DocumentTask,
  type Extracted,
  extractDocument,
  MAX_DOCUMENT_BYTES,
} from "../../formats/documents/extract.ts";
import type { Entry, Fault } from "../../formats/entry.ts";
import { wholeBytes } from "../../formats/input-file.ts";
import { jsonEntries } from "../../formats/json.ts";
import { UserError } from "../../util/errors.ts";
import { plural } from "../../util/units.ts";
import { hasText, mapFields } from "./field-map.ts";
import { FileTally, type Intake } from "./intake.ts";
import type { PlacedSource } from "./locate.ts";
import { OriginalMaker, type Provenance } from "./originals.ts";
import type { Parcel } from "./parcels.ts";

const TOO_LARGE = {
  reason: "too_large",
  detail: `The file is over the limit of ${MAX_DOCUMENT_BYTES / 1e6} MB for one document.`,
};
/** A text file with this many lines and no paragraphs is more likely a list of sentences than a document. */
const MANY_LINES = 200;

/** In a folder, a JSON file whose records have no text is itself a document, to be read as it is written. */
export async function isJsonDocument(
  { format, files: [file] }: Parcel,
  { source, languages }: PlacedSource,
): Promise<boolean> {
  if (format !== "json" || source.format || !file!.isFound || languages.length === 2) return false;
  const holdsText = (names: string[]): boolean => hasText(mapFields(names, source, languages));
  try {
    for await (const entries of jsonEntries(file!, { isRecord: holdsText, encoding: source.encoding })) {
      if (entries.length > 0) return !entries.some(({ fields }) => fields && holdsText(Object.keys(fields)));
    }
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
  }
  return true;
}

async function extractAll(context: TableContext<unknown>, parcels: Parcel[], encoding?: string): Promise<Extracted[]> {
  const tasks: (DocumentTask | undefined)[] = [];
  for (const { format, files } of parcels) {
    const file = files[0]!;
    const contents =
      file.path && file.size <= MAX_DOCUMENT_BYTES ? file.path : await wholeBytes(file, MAX_DOCUMENT_BYTES);
    tasks.push(contents === undefined ? undefined : { format: format as DocumentFormat, contents, encoding });
  }
  // Plain text is quicker to read than to send.
  const heavy = tasks.filter((task) => task && task.format !== "text");
  const done = await context.onWorkers<Extracted>(heavy);
  const results: Extracted[] = [];
  for (const task of tasks)
    results.push(task ? (done[heavy.indexOf(task)] ?? (await extractDocument(task))) : TOO_LARGE);
  return results;
}

/** What may be wrong with a document that was read. */
function caveatOf(
  { format, files }: Parcel,
  { text, blankPages }: Exclude<Extracted, Fault>,
  name: string,
): string | undefined {
  if (blankPages) return `${name}: no text layer on ${plural(blankPages, "page")}, which may be scans.`;
  if (format !== "text" || files[0]!.isFound) return undefined;
  const isList = !text.trim().includes("\n\n") && text.split("\n", MANY_LINES).length === MANY_LINES;
  return isList ? `${name} was read as one document. For one document a line, set "format: lines".` : undefined;
}

export async function readDocuments(
  context: TableContext<unknown>,
  parcels: Parcel[],
  intake: Intake,
  provenanceOf: (parcel: Parcel) => Provenance,
): Promise<FileTally[]> {
  const tallies: FileTally[] = [];
  const results = await extractAll(context, parcels, provenanceOf(parcels[0]!).source.encoding);
  for (const [index, extracted] of results.entries()) {
    const parcel = parcels[index]!;
    const provenance = provenanceOf(parcel);
    // One unreadable document says nothing about the others.
    const entry: Entry =
      "text" in extracted
        ? { line: 1, fields: { text: extracted.text } }
        : { line: 1, fault: { ...extracted, isBenign: true } };
    const caveat = "text" in extracted && caveatOf(parcel, extracted, provenance.file);
    if (caveat) context.note(caveat);
    const tally = new FileTally(provenance.file);
    await intake.take(
      [entry],
      new OriginalMaker({ ...provenance, source: { ...provenance.source, columns: {} } }),
      provenance,
      tally,
    );
    if (tally.kept > 0) tallies.push(tally);
  }
  for (const { files } of parcels) files[0]!.done = 1;
  intake.reportProgress();
  return tallies;
}
