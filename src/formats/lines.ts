import { type ByteSource, textChunks } from "./encoding.ts";
import { assertRowFits, type Entries } from "./entry.ts";

/** Drops the CR of a CRLF, and the byte order mark that joining files leaves at a line's start. */
function trimmed(line: string): string {
  let end = line.length;
  while (end > 0 && line.charCodeAt(end - 1) === 13) end--;
  const start = line.length > 0 && line.charCodeAt(0) === 0xfeff ? 1 : 0;
  return start > 0 || end < line.length ? line.slice(start, end) : line;
}

/** Streams batches of lines. Only LF ends a line: a CR or U+2028 inside one is text, and never shifts a row. */
export async function* lineBatches(file: ByteSource, encoding?: string): AsyncGenerator<string[]> {
  let open = "";
  let count = 0;
  for await (const chunk of textChunks(file, encoding)) {
    const lines = chunk.split("\n");
    lines[0] = open + lines[0];
    assertRowFits(lines[0].length, file.name, count + 1);
    open = lines.pop()!;
    count += lines.length;
    if (lines.length > 0) yield lines.map(trimmed);
  }
  // Excel for Mac ends lines with CR alone. In a file with no LF at all, that is all that they can mean.
  if (count === 0 && /\r[^\r]+\r/.test(open)) return yield open.replace(/\r$/, "").split("\r");
  if (open !== "") yield [trimmed(open)];
}

/** One document a line. */
export async function* lineEntries(file: ByteSource, encoding?: string): Entries {
  let line = 0;
  for await (const lines of lineBatches(file, encoding)) {
    yield lines.map((text) => ({ line: ++line, fields: { text } })).filter(({ fields }) => fields.text.trim() !== "");
  }
}

/** Reads lines on demand, to keep one file in step with another. */
export class LineCursor {
  private held: string[] = [];
  private readonly batches: AsyncGenerator<string[]>;
  /** How many lines were taken. */
  taken = 0;

  constructor(file: ByteSource, encoding?: string) {
    this.batches = lineBatches(file, encoding);
  }

  /** The next `count` lines; fewer only at the end of the file. */
  async take(count: number): Promise<string[]> {
    while (this.held.length < count) {
      const { done, value } = await this.batches.next();
      if (done) break;
      this.held = this.held.concat(value);
    }
    const lines = this.held.splice(0, count);
    this.taken += lines.length;
    return lines;
  }

  /** Reads to the end, and says whether only blank lines were left. */
  async drain(): Promise<boolean> {
    let isBlank = true;
    for (let lines = await this.take(10_000); lines.length > 0; lines = await this.take(10_000)) {
      isBlank &&= lines.every((line) => line.trim() === "");
    }
    return isBlank;
  }

  async close(): Promise<void> {
    await this.batches.return(undefined);
  }
}
