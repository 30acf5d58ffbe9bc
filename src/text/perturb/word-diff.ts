/**
 * Finds the words that a model changed. Models also flatten line breaks and straighten quotation marks, which would
 * tell every rewrite from its source, so only these changes are taken over.
 */
import type { Span } from "../chunking.ts";
import type { Replacement } from "./edits.ts";
import { UNSPACED } from "./spans.ts";

/** Past this many changed words the search would be slow, and all between the first change and the last is one. */
const MAX_CHANGES = 1500;

interface Word extends Span {
  key: string;
}

const WORD = /\S+/g;
const LETTER = /.\p{M}*/gsu;

function wordsIn(text: string, pattern = WORD): Word[] {
  return Array.from(text.matchAll(pattern), ({ 0: word, index }) => ({
    start: index,
    end: index + word.length,
    key: word
      .normalize("NFKC")
      .replace(/[‘’“”„"]/g, "'")
      .replace(/[–—]|--/g, "-"),
  }));
}

/** The index pairs of a longest common subsequence, by Myers's algorithm. */
function commonWords(a: Word[], b: Word[]): [number, number][] {
  const isSame = (x: number, y: number): boolean => x >= 0 && y >= 0 && x < a.length && a[x]!.key === b[y]?.key;
  // After d changes, reached[d][i] is how far along `a` the path with i deletions gets.
  const reached: Int32Array[] = [];
  const entry = (d: number, i: number): { x: number; from: number } => {
    if (d === 0) return { x: 0, from: 0 };
    const before = reached[d - 1]!;
    return i === 0 || (i < d && before[i - 1]! < before[i]!)
      ? { x: before[i]!, from: i }
      : { x: before[i - 1]! + 1, from: i - 1 };
  };
  const pairs: [number, number][] = [];
  for (let d = 0; d <= MAX_CHANGES; d++) {
    reached.push(new Int32Array(d + 1));
    for (let i = 0; i <= d; i++) {
      let { x } = entry(d, i);
      while (isSame(x, x + d - 2 * i)) x++;
      reached[d]![i] = x;
      if (x < a.length || x + d - 2 * i < b.length) continue;
      for (; d >= 0; i = entry(d--, i).from)
        for (x = reached[d]![i]! - 1; x >= entry(d, i).x; x--) pairs.push([x, x + d - 2 * i]);
      return pairs.reverse();
    }
  }
  let [head, tail] = [0, 0];
  for (; isSame(head, head); head++) pairs.push([head, head]);
  while (head + tail < Math.min(a.length, b.length) && isSame(a.length - 1 - tail, b.length - 1 - tail)) tail++;
  for (; tail > 0; tail--) pairs.push([a.length - tail, b.length - tail]);
  return pairs;
}

/** In a script without spaces a whole paragraph is one word, so its change is narrowed to the letters that differ. */
function narrowed(source: string, change: Replacement): Replacement[] {
  const before = source.slice(change.start, change.end);
  if (!UNSPACED.test(before)) return [change];
  const [a, b] = [wordsIn(before, LETTER), wordsIn(change.after, LETTER)];
  const changes: Replacement[] = [];
  let [i, j] = [0, 0];
  for (const [x, y] of [...commonWords(a, b), [a.length, b.length] as const]) {
    const [start, end] = [i, x].map((at) => change.start + (a[at]?.start ?? before.length)) as [number, number];
    const after = j < y ? change.after.slice(b[j]!.start, b[y - 1]!.end) : "";
    if ((source.slice(start, end) + after).trim() !== "") changes.push({ start, end, after });
    [i, j] = [x + 1, y + 1];
  }
  return changes;
}

/** The replacements that give `source` the words of `rewritten`. Both must have words. */
export function changedWords(source: string, rewritten: string): Replacement[] {
  const [a, b] = [wordsIn(source), wordsIn(rewritten)];
  const apostrophe = /\p{L}’\p{L}/u.test(source) && !source.includes("'") ? "’" : "'";
  const startsLine = (text: string, words: Word[], index: number): boolean =>
    index === 0 || (index < words.length && text.slice(words[index - 1]!.end, words[index]!.start).includes("\n"));
  const changes: Replacement[] = [];
  let [i, j] = [0, 0];
  for (const [x, y] of [...commonWords(a, b), [a.length, b.length] as const]) {
    const after =
      j < y ? rewritten.slice(b[j]!.start, b[y - 1]!.end).replace(/(?<=\p{L})'(?=\p{L})/gu, apostrophe) : "";
    // Words come and go with the space on the side away from a line break, so that the break stays.
    const leadsLine = x < a.length && startsLine(source, a, i) && (i === 0 || !startsLine(rewritten, b, y) || j === y);
    if (i < x && j < y) changes.push({ start: a[i]!.start, end: a[x - 1]!.end, after });
    else if (i < x || j < y) {
      if (leadsLine) changes.push({ start: a[i]!.start, end: a[x]!.start, after: after && `${after} ` });
      else changes.push({ start: a[i - 1]!.end, end: a[x - 1]!.end, after: after && ` ${after}` });
    }
    [i, j] = [x + 1, y + 1];
  }
  return changes.flatMap((change) => narrowed(source, change));
}
