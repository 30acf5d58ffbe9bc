/** Finds which of many items a text shares a long run of words with, in any script. */
import { QUARTERS_OF_WORD } from "./characters.ts";
import { PairNumbering } from "./pair-numbering.ts";
import { Words } from "./words.ts";

export class NgramIndex {
  private readonly words = new Words();
  /** Every indexed run of tokens, by the hash of its first `minWords` words. */
  private readonly heads = new PairNumbering();
  private readonly runs: { item: number; tokens: Int32Array }[][] = [];
  /** Items too short to be told from chance inside another text match only a whole one. */
  private readonly wholes = new Map<number, number>();
  private hashes = new Int32Array(256);

  constructor(
    private readonly ngram: number,
    private readonly minWords: number,
  ) {}

  /** Scans a text, and returns how many hashes of `minWords` words it wrote to `hashes`. */
  private scan(text: string): number {
    const { count } = this.words.scan(text);
    if (this.hashes.length < count) this.hashes = new Int32Array(2 * count);
    return this.words.words < this.minWords ? 0 : this.words.shingles(this.minWords, this.hashes);
  }

  /** A text too short for a run is indexed only if it `standsAlone`. */
  add(item: number, text: string, standsAlone: boolean): void {
    const starts = this.scan(text);
    const { words } = this;
    if (starts === 0 && standsAlone && words.count > 0 && !this.wholes.has(words.fingerprint()))
      this.wholes.set(words.fingerprint(), item);
    const all = words.hashes.slice(0, words.count);
    for (let start = 0; start < starts; start++) {
      let [end, quarters] = [start, 0];
      while (end < all.length && quarters < this.ngram * QUARTERS_OF_WORD) quarters += words.shares[end++]!;
      // An item shorter than one n-gram is indexed whole.
      if (quarters < this.ngram * QUARTERS_OF_WORD && start > 0) break;
      const tokens = all.subarray(start, end);
      const head = this.heads.add(this.hashes[start]!);
      this.runs[head] ??= [];
      const isRepeat = this.runs[head]
        .slice(0, 8)
        .some((run) => run.tokens.length === tokens.length && this.occursAt(run.tokens, start));
      if (!isRepeat) this.runs[head].push({ item, tokens });
    }
  }

  private occursAt(tokens: Int32Array, start: number): boolean {
    const { hashes, count } = this.words;
    return start + tokens.length <= count && tokens.every((token, index) => hashes[start + index] === token);
  }

  /** The item that the text overlaps most; undefined when it overlaps none. */
  match(text: string): number | undefined {
    const starts = this.scan(text);
    if (starts === 0) return this.words.count > 0 ? this.wholes.get(this.words.fingerprint()) : undefined;
    let hits: Map<number, number> | undefined;
    for (let start = 0; start < starts; start++) {
      const head = this.heads.find(this.hashes[start]!);
      if (head < 0) continue;
      for (const { item, tokens } of this.runs[head]!) {
        if (!this.occursAt(tokens, start)) continue;
        hits ??= new Map();
        hits.set(item, (hits.get(item) ?? 0) + 1);
      }
    }
    return hits && [...hits].reduce((most, hit) => (hit[1] > most[1] ? hit : most))[0];
  }
}
