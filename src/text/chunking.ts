/** Cuts a text into pieces that fit a size, at the strongest boundaries that allow it. The pieces lose nothing. */
import type { TokenCounter } from "./token-count.ts";

export interface Span {
  start: number;
  end: number;
}

/** Unicode code points, as SQL and Python count them. */
export function countCharacters(text: string): number {
  return text.length - (text.match(/[\ud800-\udbff]/g)?.length ?? 0);
}

const ABBREVIATION = "(?:\\b(?:Mr|Mrs|Ms|Dr|Prof|St|Sr|Jr|vs|Fig|No|Nr|e\\.g|i\\.e|bzw|ca)|(?:^|[\\s.(])\\p{L})";
const CLOSERS = "[\"'\\p{Pe}\\p{Pf}]*";

/** Each matches the separator after which a cut may fall: paragraphs, sentences, lines, then words. */
const BOUNDARIES = [
  /\n[^\S\n]*\n\s*/g,
  new RegExp(
    `(?:[.!?…](?<!${ABBREVIATION}\\.)${CLOSERS}\\s+(?![\\s\\p{Ll}])|(?![.!?])\\p{Sentence_Terminal}+${CLOSERS}\\s*)`,
    "gu",
  ),
  /\n\s*/g,
  /\s+|[，、；\u200b]/g,
];

let graphemes: Intl.Segmenter | undefined;

/** The places in a span, its end included, where a cut of this strength may fall. */
function cutsIn(text: string, { start, end }: Span, level: number): number[] {
  const piece = text.slice(start, end);
  const pattern = BOUNDARIES[level];
  if (pattern)
    return [
      ...new Set([...Array.from(piece.matchAll(pattern), (match) => start + match.index + match[0].length), end]),
    ];
  graphemes ??= new Intl.Segmenter("en", { granularity: "grapheme" });
  const cuts: number[] = [];
  // A window at a time, since the segmenter's time grows with the square of its input.
  for (let at = start; at < end; at = cuts.at(-1)!) {
    const ends = Array.from(
      graphemes.segment(text.slice(at, Math.min(end, at + 512))),
      ({ index, segment }) => at + index + segment.length,
    );
    cuts.push(...(ends.at(-1) === end || ends.length === 1 ? ends : ends.slice(0, -1)));
  }
  return cuts;
}

/** The last index from `low` to `high` that passes, or `low - 1`. It probes upwards, so its cost follows the answer. */
async function lastPassing(low: number, high: number, passes: (index: number) => Promise<boolean>): Promise<number> {
  let [good, step] = [low - 1, 1];
  while (good + step <= high && (await passes(good + step))) [good, step] = [good + step, 2 * step];
  for (let bad = Math.min(good + step, high + 1); bad - good > 1;) {
    const middle = (good + bad) >> 1;
    if (await passes(middle)) good = middle;
    else bad = middle;
  }
  return good;
}

export interface ChunkOptions {
  size: number;
  overlap: number;
  measure: TokenCounter;
  /** No text longer than this many characters can fit, so it need not be measured. */
  maxLength: number;
}

/** Spans that cover the text in order. With no overlap, their texts join to give it back. */
export async function chunkSpans(text: string, { size, overlap, measure, maxLength }: ChunkOptions): Promise<Span[]> {
  const fits = async (start: number, end: number, room = size): Promise<boolean> =>
    end - start <= maxLength && (await measure(text.slice(start, end))) <= room;

  // A unit is the largest piece that is never cut: a paragraph or, in one that is too long, a sentence, and so on.
  const ends: number[] = [];
  const findUnits = async (span: Span, level: number): Promise<void> => {
    if (await fits(span.start, span.end)) return void ends.push(span.end);
    let { start } = span;
    for (const end of cutsIn(text, span, level)) {
      if (level === BOUNDARIES.length) ends.push(end);
      else await findUnits({ start, end }, level + 1);
      start = end;
    }
  };
  await findUnits({ start: 0, end: text.length }, 0);

  /** Where the next chunk starts: as far back as the overlap allows, at a sentence if one fits, else at a word. */
  const overlapStart = async (previous: Span, firstEnd: number): Promise<number> => {
    for (const level of overlap > 0 ? [1, 3, BOUNDARIES.length] : []) {
      const starts = cutsIn(text, previous, level).slice(0, -1).reverse();
      const isRoom = async (index: number): Promise<boolean> =>
        (await fits(starts[index]!, previous.end, overlap)) && fits(starts[index]!, firstEnd);
      const found = await lastPassing(0, starts.length - 1, isRoom);
      if (found >= 0) return starts[found]!;
      // Part of a word is no context, unless the script has no spaces.
      if (level === 3 && starts.length > 0 && previous.end - starts[0]! < 30) break;
    }
    return previous.end;
  };

  const spans: Span[] = [];
  for (let next = 0; next < ends.length;) {
    const start = spans.length > 0 ? await overlapStart(spans.at(-1)!, ends[next]!) : 0;
    const last = await lastPassing(next + 1, ends.length - 1, (index) => fits(start, ends[index]!));
    spans.push({ start, end: ends[last]! });
    next = last + 1;
  }
  return spans;
}
