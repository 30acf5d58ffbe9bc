/** Reads one parcel with the reader for its format. */
import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import type { TableContext } from "../../engine/step.ts";
import type { Entries } from "../../formats/entry.ts";
import type { InputFile } from "../../formats/input-file.ts";
import { jsonEntries } from "../../formats/json.ts";
import { withLineage } from "../../formats/lineage-file.ts";
import { lineEntries } from "../../formats/lines.ts";
import { mosesEntries } from "../../formats/moses.ts";
import { ParquetFile } from "../../formats/parquet.ts";
import { tabularEntries } from "../../formats/tabular.ts";
import { LINEAGE } from "../../store/record.ts";
import { ROW_OVERHEAD } from "../../store/writer.ts";
import { SettingError } from "../../util/errors.ts";
import { hasText, mapFields } from "./field-map.ts";
import { FileTally, type Intake } from "./intake.ts";
import { OriginalMaker, type Provenance } from "./originals.ts";
import type { Parcel } from "./parcels.ts";

async function entriesOf(
  { format, files, lineage }: Parcel,
  { source, languages, at, note }: Provenance,
): Promise<Entries> {
  const file = files[0]!;
  const { encoding } = source;
  const holdsText = (names: string[]): boolean => hasText(mapFields(names, source, languages));
  const requireLanguages = (least: number): void => {
    if (languages.length >= least) return;
    throw new SettingError(
      ["sources", at],
      `${file.name} holds translations. Say which to take: languages: [en, so], for one.`,
    );
  };
  switch (format) {
    case "moses":
      return mosesEntries([file, files[1]!], languages, encoding);
    case "lines":
      return lineEntries(file, encoding);
    case "jsonl":
    case "json": {
      const isRecord = (names: string[]): boolean =>
        names.includes("translation") || names.includes("messages") || holdsText(names);
      return jsonEntries(file, { isRecord, encoding, isNamedAsLines: format === "jsonl" });
    }
    case "tmx":
      requireLanguages(1);
      return (await import("../../formats/tmx.ts")).tmxEntries(file, languages, encoding);
    case "xliff":
      requireLanguages(2);
      return (await import("../../formats/xliff.ts")).xliffEntries(file, encoding);
    default: {
      // Columns given by number fit any row, so they do not help to find a header.
      const columns = Object.fromEntries(
        Object.entries(source.columns).filter(([, column]) => typeof column === "string"),
      );
      const isNumbered = Object.keys(columns).length < Object.keys(source.columns).length;
      const isHeader = (names: string[]): boolean => hasText(mapFields(names, { ...source, columns }, languages));
      const header = source.header ?? (lineage ? false : undefined);
      const quoted = source.quoted ?? (lineage ? false : undefined);
      const plainWidth = isNumbered ? "any" : languages.length === 2 ? 2 : 1;
      return tabularEntries(file, {
        ...source,
        format: format as "csv" | "tsv",
        header,
        quoted,
        isHeader,
        plainWidth,
        note,
      });
    }
  }
}

async function readParquet(
  context: TableContext<unknown>,
  file: InputFile,
  intake: Intake,
  provenance: Provenance,
  tally: FileTally,
): Promise<void> {
  const { database, writer } = context;
  await intake.builder.flush();
  let path = file.path;
  if (!path) {
    // Parquet is read from its end, so a packed one must be unpacked, once the last one is done with.
    await intake.builder.settle();
    path = writer.path("unpacked.parquet");
    await pipeline(file.bytes(), createWriteStream(path));
  }
  const parquet = await ParquetFile.open(database, path, file.name);
  const maker = new OriginalMaker(provenance);
  const [sample] = await parquet.entries(database, parquet.range(0, 1), ["translation"]);
  maker.survey([{ ...Object.fromEntries(parquet.columns.map(({ name }) => [name, null])), ...sample?.fields }]);
  for (let start = 0; start < parquet.rows && !intake.isCutShort;) {
    const count = Math.ceil(intake.builder.capacityBytes / (parquet.rowBytes + ROW_OVERHEAD));
    const relation = parquet.range(start, count);
    const roles = Object.values(maker.map.roles).flatMap((column) => (column ? [column, column.split(".")[0]!] : []));
    const entries = await parquet.entries(database, relation, [...roles, ...(maker.map.isRelease ? LINEAGE : [])]);
    await intake.take(entries, maker, provenance, tally, () => ({
      relation,
      columns: maker.map.extras.map((extra) => ({
        ...extra,
        type: parquet.columns.find(({ name }) => name === extra.key)!.type,
      })),
    }));
    start += count;
    file.done = Math.min(1, start / parquet.rows);
    intake.reportProgress();
  }
}

export async function readParcel(
  context: TableContext<unknown>,
  parcel: Parcel,
  intake: Intake,
  provenance: Provenance,
): Promise<FileTally> {
  const tally = new FileTally(provenance.file);
  if (parcel.format === "parquet") {
    await readParquet(context, parcel.files[0]!, intake, provenance, tally);
  } else {
    const maker = new OriginalMaker(provenance);
    const entries = await entriesOf(parcel, provenance);
    for await (const batch of parcel.lineage ? withLineage(entries, parcel.lineage) : entries) {
      await intake.take(batch, maker, provenance, tally);
      intake.reportProgress();
      if (intake.isCutShort) break;
    }
  }
  tally.assertHealthy(!intake.isCutShort);
  return tally;
}
