/** The text layer of a PDF, with lines joined back into paragraphs. */
import { type PdfItem, pdfItems } from "./pdf-thread.ts";

interface Line {
  text: string;
  left: number;
  right: number;
  /** Of its baseline. It grows upwards. */
  y: number;
  height: number;
}

/** Items come in the order in which they were drawn, which is reading order in nearly all generated PDFs. */
function linesOf(items: PdfItem[]): Line[] {
  const lines: Line[] = [];
  let isOpen = false;
  for (const { str = "", hasEOL, transform = [], width = 0, height = 0 } of items) {
    const [x = 0, y = 0] = transform.slice(4);
    const line = lines.at(-1);
    if (isOpen && line && (str.trim() === "" || Math.abs(y - line.y) < 0.8 * Math.max(height, line.height))) {
      const hasGap = Math.abs(x - line.right) > 0.25 * line.height && !/\s$/.test(line.text) && !/^\s|^$/.test(str);
      line.text += hasGap ? ` ${str}` : str;
      if (str.trim() !== "")
        Object.assign(line, {
          right: x + width,
          height: Math.max(height, line.height),
          y: height > line.height ? y : line.y,
        });
    } else if (str.trim() !== "") {
      lines.push({ text: str, left: x, right: x + width, y, height });
      isOpen = true;
    }
    if (hasEOL) isOpen = false;
  }
  return lines.map((line) => ({ ...line, text: line.text.trim() }));
}

function separatorBetween(above: Line, below: Line, next: Line | undefined, usualDrop: number): string {
  const drop = above.y - below.y;
  const endsSentence = /[.!?:。！？]["'”’)\]]?\d*$/.test(above.text);
  // A new column or page.
  if (drop <= 0 || drop > 5 * above.height) return !endsSentence && /^\p{Ll}/u.test(below.text) ? " " : "\n\n";
  if (drop > 1.3 * usualDrop * above.height || Math.abs(above.height - below.height) > 0.2 * above.height)
    return "\n\n";
  const isIndented =
    below.left - above.left > 0.6 * below.height && below.left - (next?.left ?? above.left) > 0.6 * below.height;
  if (endsSentence && isIndented) return "\n\n";
  const firstWord = ((below.right - below.left) * (below.text.split(" ", 1)[0]!.length + 2)) / below.text.length;
  const stopsShort =
    above.right + firstWord < Math.max(below.right, next?.right ?? 0) - above.height &&
    next?.left !== undefined &&
    next.left < above.right;
  // Rows of a table, and items of a list, stay lines.
  const isTabular = above.text.replace(/[^\d]/g, "").length > 0.3 * above.text.length;
  return (stopsShort && !/^\p{Ll}/u.test(below.text)) || isTabular || /^[•◦▪‣●]/.test(below.text) ? "\n" : " ";
}

function joinLines(lines: Line[]): string {
  const drops = lines
    .slice(1)
    .map((line, index) => (lines[index]!.y - line.y) / lines[index]!.height)
    .filter((drop) => drop > 0.8 && drop < 3);
  const usualDrop = drops.sort((a, b) => a - b)[Math.floor(drops.length / 3)] ?? 1.2;
  const whole = lines
    .map(({ text }) => text)
    .join(" ")
    .toLowerCase();
  const compounds = new Set(whole.match(/(?<!\p{L})\p{L}+-\p{L}+/gu));
  const pieces = lines.map((line, index) => {
    const below = lines[index + 1];
    if (!below) return line.text;
    const separator = separatorBetween(line, below, lines[index + 2], usualDrop);
    const [start, end] = [/(?<!\p{L})\p{L}+[-\u00ad‐]$/u.exec(line.text)?.[0], /^\p{Ll}+/u.exec(below.text)?.[0]];
    // A word that was broken is mended, unless the document spells it with a hyphen elsewhere.
    if (start && end && separator !== "\n\n")
      return compounds.has((start + end).toLowerCase()) ? line.text : line.text.slice(0, -1);
    const isUnspaced = separator === " " && /[\u3000-\u9fff\uff00-\uffef]$/.test(line.text);
    return line.text + (isUnspaced ? "" : separator);
  });
  return pieces.join("");
}

export interface PdfText {
  text: string;
  pages: number;
  /** Pages with no text layer. */
  blankPages: number;
}

export async function pdfText(bytes: Uint8Array, maxBytes: number): Promise<PdfText> {
  const pages = (await pdfItems(bytes, maxBytes)).map(linesOf);
  return {
    text: joinLines(pages.flat()),
    pages: pages.length,
    blankPages: pages.filter(({ length }) => length === 0).length,
  };
}
