/** Finds sentences near a place in a text, so that an edit costs the same however long the document is. */
import type { Span } from "../chunking.ts";

/** Text with no full stops is cut at the next space once it runs this long, or anywhere if none comes. */
const REACH = 600;
const SENTENCE_END = /[.!?…।؟]["'”’»)\]]*\s|[\n\r。！？]/g;

/** Where the sentence that holds `offset` ends. */
function endAfter(text: string, offset: number, limit: number): number {
  const window = text.slice(offset, Math.min(limit, offset + REACH));
  SENTENCE_END.lastIndex = 0;
  if (SENTENCE_END.test(window)) return offset + SENTENCE_END.lastIndex;
  if (offset + REACH >= limit) return limit;
  const furthest = Math.min(limit, offset + 4 * REACH);
  const space = text.slice(offset + REACH, furthest).search(/\s/);
  return space < 0 ? furthest : offset + REACH + space + 1;
}

function startBefore(text: string, offset: number): number {
  let start = offset <= REACH / 2 ? 0 : endAfter(text, offset - REACH / 2, text.length);
  while (start < offset) {
    const end = endAfter(text, start, text.length);
    if (end > offset) break;
    start = end;
  }
  return start;
}

/** Every sentence once, from the one at `offset` to the end, and then from the start. No sentence holds a line break. */
export function* sentencesFrom(text: string, offset: number): Generator<Span> {
  const first = startBefore(text, offset);
  for (const [from, limit] of [
    [first, text.length],
    [0, first],
  ] as const) {
    for (let start = from; start < limit;) {
      const end = endAfter(text, start, limit);
      yield { start, end };
      start = end;
    }
  }
}
