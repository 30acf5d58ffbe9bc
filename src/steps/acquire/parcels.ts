/** Sorts a source's files into parcels: the one or two files that are read together, and their format. */
import { extname, posix } from "node:path";
import { DOCUMENT_FORMATS } from "../../formats/documents/extract.ts";
import { type InputFile, openInputFiles, wholeBytes } from "../../formats/input-file.ts";
import { LINEAGE_SUFFIX } from "../../formats/lineage-file.ts";
import { matchLanguages, sameLanguage } from "../../text/language-tags.ts";
import { SettingError } from "../../util/errors.ts";
import { plural } from "../../util/units.ts";
import type { Located, PlacedSource } from "./locate.ts";
import { FORMATS, type Format, pathsByLanguage } from "./source.ts";

export interface Parcel {
  format: Format;
  /** For Moses, the source side then the target side. */
  files: InputFile[];
  lineage?: InputFile;
  /** Which of the source's paths it came from. */
  origin: number;
  /** What the README of an OPUS archive says. */
  license?: string;
}

const BY_EXTENSION: Record<string, Format> = {
  tab: "tsv",
  ndjson: "jsonl",
  pq: "parquet",
  xlf: "xliff",
  sdlxliff: "xliff",
  txt: "text",
  md: "text",
  markdown: "text",
  rst: "text",
  htm: "html",
  xhtml: "html",
};
const RECORDS_IN_TEXT = ["json", "jsonl", "csv", "tsv"];
const UNSUPPORTED_PACKING = /\.(xz|bz2|7z|rar|tar|tgz|lz4)$/i;
/** Files that come with a corpus, and are not part of it. */
const COMPANION = /^(_|(readme|licen[cs]e|copying|notice|changelog|citation|info)(\.(md|txt|rst|cff))?$)/i;

function extensionOf({ plainName }: InputFile): string {
  return extname(plainName).slice(1);
}

function stemOf({ plainName }: Pick<InputFile, "plainName">): string {
  return plainName.slice(0, plainName.length - extname(plainName).length);
}

export function isDocument(format: Format | undefined): boolean {
  return DOCUMENT_FORMATS.some((each) => each === format);
}

function formatOf(file: InputFile, languages: string[]): Format | undefined {
  const extension = extensionOf(file).toLowerCase();
  const known =
    extension === "txt" && languages.length === 2
      ? "tsv"
      : (BY_EXTENSION[extension] ?? FORMATS.find((format) => format === extension));
  if (languages.length === 2 && isDocument(known)) return undefined;
  return known ?? (languages.length === 1 && sameLanguage(extension, languages[0]!) ? "lines" : undefined);
}

/** Files that differ only in a language tag: corpus.en and corpus.so, or eng.txt and som.txt. */
function mosesPairs(files: InputFile[], languages: string[]): InputFile[][] {
  const families = new Map<string, { file: InputFile; tag: string }[]>();
  for (const file of files) {
    const [, stem, tag] = /^(.*?)([^./]+)(?:\.txt)?$/i.exec(file.plainName) ?? [];
    if (tag) families.getOrInsert(stem!, []).push({ file, tag });
  }
  // Failing a common stem, one file in each language is still a pair: test-src.eng.txt and test-ref.som.txt.
  const tagged = [...families.values()]
    .flat()
    .filter(({ tag }) => languages.some((language) => sameLanguage(tag, language)));
  return (tagged.length === 2 ? [tagged] : [...families.values()]).flatMap((family) => {
    const sides = matchLanguages(
      family.map(({ tag }) => tag),
      languages,
    );
    return sides.includes(-1) ? [] : [sides.map((index) => family[index]!.file)];
  });
}

async function statedLicense(files: InputFile[], beside: InputFile): Promise<string | undefined> {
  const readme = files.find(({ name }) => name === posix.join(posix.dirname(beside.name), "README"));
  const text = readme && (await wholeBytes(readme, 100_000))?.toString();
  return /^\s*License:[ \t]*(\S.*?)\s*$/m.exec(text ?? "")?.[1]?.replace(/<[^>]*>/g, "");
}

export async function parcelsOf(
  { source, at, languages }: PlacedSource,
  located: Located[],
  note: (message: string) => void,
  cleanup: (() => void)[],
): Promise<Parcel[]> {
  const refuse = (message: string): never => {
    throw new SettingError(["sources", at, "path"], message);
  };
  const opened: InputFile[][] = [];
  for (const group of located) {
    opened.push([]);
    for (const { path, name, below } of group.files)
      opened.at(-1)!.push(...(await openInputFiles(path, name, below, cleanup, source.sheet)));
  }
  const all = opened.flat();
  const origins = new Map(opened.flatMap((files, origin) => files.map((file) => [file, origin])));
  const sidecars = new Map(all.filter(({ name }) => name.endsWith(LINEAGE_SUFFIX)).map((file) => [stemOf(file), file]));
  const isCompanion = (file: InputFile): boolean => file.isFound && COMPANION.test(posix.basename(file.name));
  // In a folder of documents, a README is one of them.
  const holdsDocuments = all.some(
    (file) =>
      !isCompanion(file) && isDocument(source.format ?? formatOf(file, languages)) && !sidecars.has(stemOf(file)),
  );
  const isData = (file: InputFile): boolean =>
    !file.name.endsWith(LINEAGE_SUFFIX) && (holdsDocuments || !isCompanion(file));
  const parcel = (format: Format, files: InputFile[]): Parcel => {
    const lineage = ["moses", "tsv", "lines", "text"].includes(format) ? sidecars.get(stemOf(files[0]!)) : undefined;
    return { format: lineage && format === "text" ? "lines" : format, files, lineage, origin: origins.get(files[0]!)! };
  };

  const named = pathsByLanguage(source);
  if (named) {
    const sides = matchLanguages(Object.keys(named), languages).map((index) => opened[index]?.filter(isData));
    if (languages.length === 0 || sides.includes(undefined)) {
      refuse(
        `expected a path for each of the step's languages (${languages.join(", ")}), found ${Object.keys(named).join(", ")}.`,
      );
    }
    if (sides.some((side) => side!.length !== sides[0]!.length)) {
      refuse(`the two sides have ${sides.map((side) => side!.length).join(" and ")} files. Each needs a partner.`);
    }
    return sides[0]!.map((_, index) =>
      parcel(
        languages.length === 2 ? "moses" : "lines",
        sides.map((side) => side![index]!),
      ),
    );
  }

  const files = all.filter(isData);
  const pairs = languages.length === 2 && (source.format ?? "moses") === "moses" ? mosesPairs(files, languages) : [];
  const parcels: Parcel[] = [];
  const skipped: InputFile[] = [];
  for (const file of files) {
    const pair = pairs.find((sides) => sides.includes(file));
    if (pair) {
      if (pair[0] === file) parcels.push({ ...parcel("moses", pair), license: await statedLicense(all, file) });
      continue;
    }
    // Beside Moses files, other text files are other languages, not tables.
    const isOtherSide = pairs.length > 0 && file.isFound && extensionOf(file) === "txt";
    const format = source.format === "moses" || isOtherSide ? undefined : (source.format ?? formatOf(file, languages));
    if (format) parcels.push(parcel(source.as_documents && RECORDS_IN_TEXT.includes(format) ? "text" : format, [file]));
    else if (UNSUPPORTED_PACKING.test(file.plainName))
      refuse(`${file.name}: only gz, zst and zip are read. Unpack it first.`);
    else if (!file.isFound && /\.(xls|xlsb|ods|numbers)$/i.test(file.name))
      refuse(`${file.name}: save this workbook as .xlsx or CSV.`);
    else if (!file.isFound) skipped.unshift(file);
    else if (pairs.length === 0 || !/^(xml|ids|scores)$/.test(extensionOf(file))) skipped.push(file);
  }
  if (languages.length === 2 && isDocument(source.format))
    refuse(`${source.format} files are documents, but the step has two languages.`);
  if (parcels.length === 0 || skipped[0]?.isFound === false) {
    const moses =
      languages.length === 2
        ? ` For Moses files, give both: path: { ${languages[0]}: FILE, ${languages[1]}: FILE }.`
        : ' For a parallel corpus, give the step two "languages".';
    refuse(
      `cannot tell the format of ${(skipped[0] ?? all[0])?.name ?? "an empty archive"}. Set "format" to one of ${FORMATS.join(", ")}.${moses}`,
    );
  }
  if (skipped.length > 0) {
    const names = skipped.slice(0, 5).map(({ name }) => name);
    note(
      `Skipped ${plural(skipped.length, "file")} of no known format or of another language: ${names.join(", ")}${skipped.length > 5 ? ", ..." : ""}`,
    );
  }
  return parcels;
}
