/** Repairs that are safe in every script. Joiners, direction marks and variation selectors carry meaning, and stay. */

import { decodeHTMLStrict } from "entities/decode";
import { SOUTHEAST_ASIAN } from "./characters.ts";
import { isEvenlySpaced } from "./fold.ts";
import { stripHtml } from "./markup.ts";
import { repairMojibake } from "./mojibake.ts";

export const REPAIRS = ["mojibake", "html", "entities", "controls", "nfc", "spaces"] as const;
export type Repair = (typeof REPAIRS)[number];

/** Anything but plain Latin-1 without & and <. Most rows have none, and only their spacing can be wrong. */
const MAY_NEED_REPAIR = /[^ -%'-;=-~\u00c0-\u00ff]/;

/** Fenced and inline code, where tags, entities and spacing are the content. */
const CODE = /(^```[\s\S]*?^```|`[^`\n]+`)/m;

/** Escaped twice, as feeds and exports often are. "&amp;lt;" is left out: that is how a page shows "&lt;". */
const ESCAPED_TWICE = /&amp;(?=(?:amp|quot|apos|nbsp|#\d+|#x[\da-f]+);)/gi;

function decodeEntities(text: string): string {
  return text.includes("&") ? decodeHTMLStrict(text.replace(ESCAPED_TWICE, "&")) : text;
}

const CONTROLS = new RegExp(
  // A terminal's colour code goes whole.
  "\\x1b\\[[\\d;]*m|" +
    "[\\0-\\x08\\x0e-\\x1f\\x7f-\\x84\\x86-\\x9f\\xad\\u202a-\\u202e\\u2060\\ufeff\\ufffe\\uffff]" +
    // A zero-width space is the word boundary of Thai, Lao, Burmese and Khmer; elsewhere it is litter.
    `|\\u200b(?<!${SOUTHEAST_ASIAN}.)(?!${SOUTHEAST_ASIAN})`,
  "g",
);

/** The ideographic space is left out, and so is the narrow one that binds Mongolian suffixes. */
const SPACES = "[ \\t\\xa0\\u1680\\u2000-\\u200a\\u205f]|\\u202f(?![\\u1800-\\u18af])";
const SPACE_RUNS = new RegExp(`(?:${SPACES}){2,}|(?! )(?:${SPACES})`, "g");
const LINE_BREAKS = /\r\n?|[\n\v\f\x85\u2028\u2029]/g;

function tidyLine(text: string): string {
  return text.replace(LINE_BREAKS, " ").replace(SPACE_RUNS, " ").trim();
}

/** Keeps lines and paragraphs, the insides of code fences, and indentation that may be code or a nested list. */
function tidyDocument(text: string): string {
  const lines: string[] = [];
  let inCode = false;
  for (const line of text.replaceAll("\u2029", "\n\n").split(LINE_BREAKS)) {
    const startsParagraph = !lines.at(-1);
    if (line.startsWith("```")) inCode = !inCode;
    if (inCode) lines.push(line);
    else if (line.trim() !== "") {
      const indent = (startsParagraph ? /^(?: {4,}|\t+| +(?=[-*+] ))/ : /^(?:\t[ \t]*| [ \t]+)/).exec(line)?.[0] ?? "";
      const content = line.slice(indent.length).replace(SPACE_RUNS, " ").replace(/^ /, "").trimEnd();
      lines.push(lines.length > 0 ? indent + content : content);
    } else if (!startsParagraph) lines.push("");
  }
  return lines.join("\n").trimEnd();
}

export interface NormalizeOptions {
  /** A document keeps its lines; a side of a pair becomes one line. */
  isDocument: boolean;
  repairs?: readonly Repair[];
}

/** Told of each repair that changed a text, and by how many characters the text shrank. */
export type RepairListener = (repair: Repair, removed: number) => void;

export function textNormalizer({
  isDocument,
  repairs = REPAIRS,
}: NormalizeOptions): (text: string, onRepair?: RepairListener) => string {
  const outsideCode =
    (repair: (text: string) => string) =>
    (text: string): string =>
      isDocument && text.includes("`")
        ? text
            .split(CODE)
            .map((piece, index) => (index % 2 === 0 ? repair(piece) : piece))
            .join("")
        : repair(text);
  const all: Record<Repair, (text: string) => string> = {
    mojibake: repairMojibake,
    html: outsideCode(stripHtml),
    entities: outsideCode((text) => {
      const decoded = decodeEntities(text);
      // "&Atilde;&copy;" is mojibake once decoded.
      return decoded !== text && repairs.includes("mojibake") ? repairMojibake(decoded) : decoded;
    }),
    controls: (text) => text.replace(CONTROLS, ""),
    nfc: (text) => text.normalize("NFC"),
    spaces: isDocument ? tidyDocument : tidyLine,
  };
  const chosen = REPAIRS.filter((repair) => repairs.includes(repair));
  return (text, onRepair) => {
    if (!MAY_NEED_REPAIR.test(text) && isEvenlySpaced(text)) return text;
    let current = text;
    for (const repair of chosen) {
      const next = all[repair](current);
      if (next !== current) onRepair?.(repair, current.length - next.length);
      current = next;
    }
    return current;
  };
}
