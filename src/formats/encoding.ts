/** Bytes to text. Text is UTF-8 unless a byte order mark or the caller says otherwise; nothing is guessed. */
import { isUtf8 } from "node:buffer";
import { UserError } from "../util/errors.ts";

/**
 * Stands for bytes that the encoding cannot explain. It is a lone surrogate, which no valid text holds,
 * so `isWellFormed` finds the rows that it ends up in, whatever the format.
 */
const BAD_BYTES = "\udc80";

function encodingByMark(bytes: Buffer): string | undefined {
  if (bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf) return "utf-8";
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  return bytes[0] === 0xfe && bytes[1] === 0xff ? "utf-16be" : undefined;
}

export function isKnownEncoding(label: string): boolean {
  try {
    return Boolean(new TextDecoder(label));
  } catch {
    return false;
  }
}

/** Decodes a small file whole. */
export function decodeText(bytes: Buffer, name: string): string {
  try {
    return new TextDecoder(encodingByMark(bytes) ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new UserError(`${name} is not UTF-8. Save it as UTF-8.`);
  }
}

function decodeUtf8(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  // Line by line, so that a real U+FFFD in another line is not taken for damage.
  const lines = bytes.toString("latin1").split("\n");
  return lines
    .map((line) => Buffer.from(line, "latin1"))
    .map((line) => (isUtf8(line) ? line.toString() : line.toString().replaceAll("\ufffd", BAD_BYTES)))
    .join("\n");
}

type Decoder = (bytes: Buffer, isLast: boolean) => string;

function utf8Decoder(): Decoder {
  let held: Buffer = Buffer.alloc(0);
  return (chunk, isLast) => {
    const bytes = held.length > 0 ? Buffer.concat([held, chunk]) : chunk;
    let end = bytes.length;
    // The last character may continue in the next chunk.
    for (let back = 1; !isLast && back <= 3 && bytes[bytes.length - back]! >= 0x80; back++) {
      if (bytes[bytes.length - back]! < 0xc0) continue;
      end -= back;
      break;
    }
    held = bytes.subarray(end);
    return decodeUtf8(bytes.subarray(0, end));
  };
}

function decoderFor(encoding: string): Decoder {
  const decoder = new TextDecoder(encoding);
  if (decoder.encoding === "utf-8") return utf8Decoder();
  return (chunk, isLast) => {
    const text = decoder.decode(chunk, { stream: !isLast });
    return decoder.encoding.startsWith("utf-16") ? text : text.replaceAll("\ufffd", BAD_BYTES);
  };
}

export interface ByteSource {
  /** For messages. */
  name: string;
  bytes(): AsyncIterable<Buffer>;
}

/** Streams a file's text, without its byte order mark. */
export async function* textChunks(file: ByteSource, encoding = "utf-8"): AsyncGenerator<string> {
  let decode: Decoder | undefined;
  for await (const chunk of file.bytes()) {
    if (decode) {
      yield decode(chunk, false);
      continue;
    }
    decode = decoderFor(encodingByMark(chunk) ?? encoding);
    const text = decode(chunk, false).replace(/^\ufeff/, "");
    const head = text.slice(0, 2000);
    if (head.split("\0").length - 1 > Math.max(2, head.length / 10)) {
      throw new UserError(
        `${file.name} is not UTF-8 text. If it is UTF-16 with no byte order mark, set "encoding: utf-16le".`,
      );
    }
    yield text;
  }
  const rest = decode?.(Buffer.alloc(0), true);
  if (rest) yield rest;
}
