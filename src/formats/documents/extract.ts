/** A whole file as one document. Each format's library is loaded only when a file needs it. */
import { isUtf8 } from "node:buffer";
import { readFileSync } from "node:fs";
import { Readable } from "node:stream";
import { errorCode, messageOf, UserError } from "../../util/errors.ts";
import { isKnownEncoding, textChunks } from "../encoding.ts";
import { type Fault, INVALID_ENCODING } from "../entry.ts";
import { zipMembers } from "../input-file.ts";

export const DOCUMENT_FORMATS = ["text", "html", "pdf", "docx"] as const;
export type DocumentFormat = (typeof DOCUMENT_FORMATS)[number];

export const MAX_DOCUMENT_BYTES = 256_000_000;

export interface DocumentTask {
  format: DocumentFormat;
  /** A path, or the bytes themselves. */
  contents: string | Uint8Array;
  encoding?: string;
}

export type Extracted = { text: string; blankPages?: number } | Fault;

async function decoded(bytes: Buffer, encoding?: string): Promise<string> {
  let text = "";
  for await (const chunk of textChunks({ name: "The file", bytes: () => Readable.from([bytes]) }, encoding))
    text += chunk;
  return text.replaceAll(text.includes("\n") ? "\r\n" : "\r", "\n");
}

/** The encoding that a page declares for itself. Pages that were saved again are often UTF-8 whatever they say. */
function declaredEncoding(bytes: Buffer): string | undefined {
  const label = /<meta[^>]+charset=["']?([\w-]+)/i.exec(bytes.toString("latin1", 0, 4096))?.[1];
  return label && isKnownEncoding(label) && !isUtf8(bytes) ? label : undefined;
}

/** mammoth unpacks a file whole, whatever sizes it states. */
async function assertUnpacksWithinLimit(bytes: Buffer): Promise<void> {
  let unpacked = 0;
  for (const member of await zipMembers(bytes, "The file", [])) {
    for await (const chunk of member.bytes()) {
      unpacked += chunk.length;
      if (unpacked > MAX_DOCUMENT_BYTES)
        throw new UserError(`It unpacks to over the limit of ${MAX_DOCUMENT_BYTES / 1e6} MB.`);
    }
  }
}

async function extractFrom(bytes: Buffer, { format, encoding }: DocumentTask): Promise<Extracted> {
  if (format === "pdf") {
    const { text, pages, blankPages } = await (await import("./pdf.ts")).pdfText(bytes, MAX_DOCUMENT_BYTES);
    // Fonts that do not say which letters their shapes are give private or control characters.
    const unmapped = text.match(/[\p{Co}\ufffd]|(?![\n\t])\p{Cc}/gu)?.length ?? 0;
    if (unmapped > 0.3 * text.length)
      return {
        reason: "unreadable_pdf_text",
        detail: "The PDF's fonts do not map to letters. Run it through OCR first.",
      };
    if (blankPages < pages) return { text: text.toWellFormed(), blankPages };
    return {
      reason: "scanned_pdf",
      detail: "The PDF has no text layer, so it is probably a scan. Run it through OCR first.",
    };
  }
  if (format === "docx") {
    await assertUnpacksWithinLimit(bytes);
    const { default: mammoth } = await import("mammoth");
    // Through HTML, since mammoth's plain text leaves the footnotes out.
    const { value } = await mammoth.convertToHtml(
      { buffer: bytes },
      { convertImage: mammoth.images.imgElement(async () => ({ src: "" })) },
    );
    let notes = 0;
    const html = value
      .replace(/ ?<a href="#(?:foot|end)note-ref-\d+">↑<\/a>/g, "")
      .replace(/<li id="(?:foot|end)note-\d+"><p>/g, (start) => `${start}[${++notes}] `);
    return { text: (await import("./html.ts")).wholeText(html) };
  }
  const text = await decoded(bytes, encoding ?? (format === "html" ? declaredEncoding(bytes) : undefined));
  if (!text.isWellFormed()) return INVALID_ENCODING;
  return { text: format === "html" ? (await import("./html.ts")).mainText(text) : text };
}

export async function extractDocument(task: DocumentTask): Promise<Extracted> {
  const bytes = typeof task.contents === "string" ? readFileSync(task.contents) : Buffer.from(task.contents);
  try {
    const extracted = await extractFrom(bytes, task);
    return "text" in extracted && extracted.text.trim() === ""
      ? { reason: "no_text", detail: "The file holds no text." }
      : extracted;
  } catch (error) {
    if (errorCode(error)?.toString().endsWith("MODULE_NOT_FOUND")) throw error;
    if ((error as Error).name === "PasswordException")
      return { reason: "encrypted", detail: "The PDF needs a password." };
    return {
      reason: "unreadable",
      detail:
        error instanceof UserError
          ? error.message
          : `The file is not valid ${task.format.toUpperCase()}: ${messageOf(error).slice(0, 120)}`,
    };
  }
}
