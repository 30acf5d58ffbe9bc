/** Sorts a source's files into parcels: the one or two files that are read together, and their format. */
import { existsSync } from "node:fs";
import { extname, posix, relative, sep } from "node:path";
import { type InputFile, openInputFiles, wholeBytes } from "../../formats/input-file.ts";
import { LINEAGE_SUFFIX } from "../../formats/lineage-file.ts";
import { findFiles, resolvePath } from "../../formats/paths.ts";
import { matchLanguages, sameLanguage } from "../../text/language-tags.ts";
import { SettingError } from "../../util/errors.ts";
import { plural } from "../../util/units.ts";
import { FORMATS, type Format, pathsByLanguage, pathsOf, type Source } from "./source.ts";

export interface Parcel {
  format: Format;
  /** For Moses, the source side then the target side. */
  files: InputFile[];
  lineage?: InputFile;
  /** What the README of an OPUS archive says. */
  license?: string;
}

export interface LocalFile {
  path: string;
  /** How messages and rejects name it. */
  name: string;
  /** It was found in a folder or by a glob, not named by the user. */
  isFound: boolean;
}

const BY_EXTENSION: Record<string, Format> = {
  tab: "tsv",
  ndjson: "jsonl",
  pq: "parquet",
  xlf: "xliff",
  sdlxliff: "xliff",
};
const UNSUPPORTED_PACKING = /\.(xz|bz2|7z|rar|tar|tgz|lz4)$/i;
/** Files that come with a corpus, and are not part of it. */
const COMPANION = /^(_|(readme|licen[cs]e|copying|notice|changelog|citation|info)(\.(md|txt|rst|cff))?$)/i;

function extensionOf({ plainName }: InputFile): string {
  return extname(plainName).slice(1);
}

function stemOf({ plainName }: Pick<InputFile, "plainName">): string {
  return plainName.slice(0, plainName.length - extname(plainName).length);
}

/** The files on disk that each of a source's paths names. `at` is the source's place in the settings. */
export function localFiles(baseDir: string, source: Source, at: number): LocalFile[][] {
  return pathsOf(source).map((path) => {
    const { files, root } = findFiles(baseDir, path);
    if (files.length === 0) {
      throw new SettingError(["sources", at, "path"], `there is no file at ${resolvePath(baseDir, path)}.`);
    }
    const nameOf = (file: string): string => relative(baseDir, file).replaceAll(sep, "/");
    const sidecars = files.map((file) => stemOf({ plainName: file }) + LINEAGE_SUFFIX).filter(existsSync);
    return [...new Set([...files, ...sidecars])].map((file) => ({
      path: file,
      name: nameOf(file),
      isFound: root !== undefined,
    }));
  });
}

function formatOf(file: InputFile, languages: string[]): Format | undefined {
  const extension = extensionOf(file).toLowerCase();
  if (extension === "txt") return languages.length === 2 ? "tsv" : "lines";
  const known = BY_EXTENSION[extension] ?? FORMATS.find((format) => format === extension);
  return known ?? (languages.length === 1 && sameLanguage(extension, languages[0]!) ? "lines" : undefined);
}

/** Files that differ only in a language tag: corpus.en and corpus.so, or eng.txt and som.txt. */
function mosesPairs(files: InputFile[], languages: string[]): InputFile[][] {
  const families = new Map<string, { file: InputFile; tag: string }[]>();
  for (const file of files) {
    const [, stem, tag] = /^(.*?)([^./]+)(?:\.txt)?$/i.exec(file.plainName) ?? [];
    if (tag) families.set(stem!, [...(families.get(stem!) ?? []), { file, tag }]);
  }
  return [...families.values()].flatMap((family) => {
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

export interface ParcelRequest {
  source: Source;
  at: number;
  /** In the source's own direction. */
  languages: string[];
  located: LocalFile[][];
  note(message: string): void;
  cleanup: (() => void)[];
}

export async function parcelsOf({ source, at, languages, located, note, cleanup }: ParcelRequest): Promise<Parcel[]> {
  const refuse = (message: string): never => {
    throw new SettingError(["sources", at, "path"], message);
  };
  const opened: InputFile[][] = [];
  for (const group of located) {
    opened.push([]);
    for (const { path, name, isFound } of group)
      opened.at(-1)!.push(...(await openInputFiles(path, name, isFound, cleanup)));
  }
  const all = opened.flat();
  const sidecars = new Map(all.filter(({ name }) => name.endsWith(LINEAGE_SUFFIX)).map((file) => [stemOf(file), file]));
  const isData = (file: InputFile): boolean =>
    !file.name.endsWith(LINEAGE_SUFFIX) && !(file.isFound && COMPANION.test(posix.basename(file.name)));
  const parcel = (format: Format, files: InputFile[]): Parcel => ({
    format,
    files,
    lineage: ["moses", "tsv", "lines"].includes(format) ? sidecars.get(stemOf(files[0]!)) : undefined,
  });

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
    if (format) parcels.push(parcel(format, [file]));
    else if (UNSUPPORTED_PACKING.test(file.plainName))
      refuse(`${file.name}: only gz, zst and zip are read. Unpack it first.`);
    else if (!file.isFound) skipped.unshift(file);
    else if (pairs.length === 0 || !/^(xml|ids|scores)$/.test(extensionOf(file))) skipped.push(file);
  }
  if (parcels.length === 0 || skipped[0]?.isFound === false) {
    const moses =
      languages.length === 2
        ? ` For Moses files, give both: path: { ${languages[0]}: FILE, ${languages[1]}: FILE }.`
        : "";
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
