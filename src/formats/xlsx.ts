/** An Excel sheet as CSV text, so that one reader finds the header of both. Cells keep what was typed, not how it is shown. */
import { posix } from "node:path";
import { UserError } from "../util/errors.ts";
import { suggest } from "../util/suggest.ts";
import type { ByteSource } from "./encoding.ts";
import { childrenNamed, type XmlElement, xmlUnits } from "./xml-units.ts";

/** The built-in number formats that show a date or a time. */
const DATE_FORMATS = /^(1[4-9]|2[0-27-9]|3[0-6]|4[5-7]|5[0-8])$/;
const DAY_MS = 86_400_000;

type Parts = (name: string) => ByteSource | undefined;

async function* elementsIn(
  part: ByteSource | undefined,
  root: string,
  ...units: string[]
): AsyncGenerator<XmlElement[]> {
  if (!part) return;
  for await (const batch of xmlUnits(part, { root, units, contexts: [] })) {
    const broken = batch.find(({ fault }) => fault);
    if (broken) throw new UserError(`${part.name} is damaged. ${broken.fault!.detail}`);
    yield batch.map(({ element }) => element!);
  }
}

async function allIn(...where: Parameters<typeof elementsIn>): Promise<XmlElement[]> {
  return (await Array.fromAsync(elementsIn(...where))).flat();
}

/** Of plain or rich text, without its phonetic guide. */
function textIn(element: XmlElement): string {
  const pieces = [element, ...childrenNamed(element, "r")].flatMap((run) => childrenNamed(run, "t"));
  const escaped = pieces.flatMap(({ children }) => children).join("");
  return escaped.replace(/_x([\da-f]{4})_/gi, (_, code) => String.fromCharCode(Number.parseInt(code, 16)));
}

/** For each cell style, how a number in it reads. */
async function numberReaders(parts: Parts, countsFrom1904: boolean): Promise<((value: string) => string)[]> {
  const sections = await allIn(parts("xl/styles.xml"), "styleSheet", "numFmts", "cellXfs");
  const within = (name: string): XmlElement[] => sections.flatMap((section) => childrenNamed(section, name));
  const codes = new Map(within("numFmt").map(({ attributes }) => [attributes.numFmtId, attributes.formatCode]));
  const asDate = (value: string): string => {
    const days = Number(value);
    // Excel takes 1900 for a leap year.
    const zero = countsFrom1904 ? Date.UTC(1904, 0, 1) : Date.UTC(1899, 11, days < 60 ? 31 : 30);
    const moment = new Date(zero + Math.round(days * DAY_MS)).toJSON()?.replace(/(\.000)?Z/, "");
    return moment?.slice(days < 1 ? 11 : 0).replace("T00:00:00", "") ?? value;
  };
  return within("xf").map(({ attributes: { numFmtId = "0" } }) => {
    const code = codes.get(numFmtId)?.replace(/"[^"]*"|\[[^\]]*\]|[\\_*]./g, "");
    if (code === undefined ? DATE_FORMATS.test(numFmtId) : /[dmyhs]/i.test(code)) return asDate;
    // An id such as 007 is stored as 7, with its zeros in the format.
    const width = /^0+$/.test(code ?? "") ? code!.length : 0;
    return (value) => (/^\d+$/.test(value) ? value.padStart(width, "0") : value);
  });
}

async function chosenSheet(
  name: string,
  parts: Parts,
  sheets: XmlElement[],
  wanted?: string,
): Promise<ByteSource | undefined> {
  const links = await allIn(parts("xl/_rels/workbook.xml.rels"), "Relationships", "Relationship");
  const filled = new Map<string, ByteSource>();
  for (const { attributes } of sheets) {
    const target = links.find((link) => link.attributes.Id === attributes["r:id"])?.attributes.Target ?? "";
    const part = /chartsheet/.test(target) ? undefined : parts(posix.resolve("/xl", target).slice(1));
    if (attributes.name === wanted) return part;
    if (!part || attributes.state?.toLowerCase().endsWith("hidden")) continue;
    for await (const cells of elementsIn(part, "worksheet", "c")) {
      if (!cells.some(({ children }) => children.length > 0)) continue;
      filled.set(attributes.name!, part);
      break;
    }
  }
  if (wanted !== undefined)
    throw new UserError(`${name} has no sheet "${wanted}". ${suggest(wanted, [...filled.keys()])}`);
  if (filled.size > 1)
    throw new UserError(
      `${name} has several sheets: ${[...filled.keys()].join(", ")}. Name one with "sheet", or save it alone.`,
    );
  return [...filled.values()][0];
}

/** "C7" is 2. */
function columnOf(reference: string): number {
  return (
    [.../^[A-Z]{0,3}/.exec(reference)![0]].reduce((place, letter) => 26 * place + letter.charCodeAt(0) - 64, 0) - 1
  );
}

export async function* sheetAsCsv(name: string, parts: Parts, wanted?: string): AsyncGenerator<Buffer> {
  const book = await allIn(parts("xl/workbook.xml"), "workbook", "workbookPr", "sheet");
  const sheets = book.filter((element) => element.name === "sheet");
  if (sheets.length === 0) throw new UserError(`${name} is not an Excel workbook.`);
  const sheet = await chosenSheet(name, parts, sheets, wanted);
  const readers = await numberReaders(
    parts,
    book.some(({ attributes }) => /^(1|true)$/.test(attributes.date1904 ?? "")),
  );
  const shared: string[] = [];
  for await (const batch of elementsIn(parts("xl/sharedStrings.xml"), "sst", "si"))
    for (const each of batch) shared.push(textIn(each));

  const cellText = (cell: XmlElement): string => {
    const { t: type = "n", s: style = 0, r: place } = cell.attributes;
    const [inline] = childrenNamed(cell, "is");
    if (inline) return textIn(inline);
    const value = childrenNamed(cell, "v")[0]?.children.join("") ?? "";
    if (value === "" && type !== "str" && childrenNamed(cell, "f").length > 0)
      throw new UserError(
        `${name}: the formula in ${place} has no stored result. Open the file in a spreadsheet, and save it.`,
      );
    if (type === "s") return shared[Number(value)] ?? "";
    if (type === "b") return value === "1" ? "TRUE" : "FALSE";
    if (type !== "n" || value === "") return value;
    // 0.1 is stored with 17 digits.
    const number = /^-?\d+$/.test(value) ? value : `${Number(value)}`;
    return readers[Number(style)]?.(number) ?? number;
  };
  let [line, width] = [0, 1];
  let text = "\ufeff";
  for await (const rows of elementsIn(sheet, "worksheet", "row")) {
    const grid = rows.map((row) => {
      const cells: string[] = [];
      for (const cell of childrenNamed(row, "c"))
        cells[cell.attributes.r ? columnOf(cell.attributes.r) : cells.length] = cellText(cell);
      width = Math.max(width, cells.findLastIndex(Boolean) + 1);
      return cells;
    });
    for (const [index, cells] of grid.entries()) {
      const skipped = Math.min(2 ** 20, Math.max(0, Number(rows[index]!.attributes.r ?? 0) - line - 1));
      const quoted = Array.from({ length: width }, (_, column) => `"${(cells[column] ?? "").replaceAll('"', '""')}"`);
      text += `${"\n".repeat(skipped)}${cells.some(Boolean) ? quoted.join() : ""}\n`;
      line += skipped + 1;
    }
    yield Buffer.from(text);
    text = "";
  }
}
