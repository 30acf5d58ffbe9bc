/** Checks the language of a pair's side: by the corpus's own words where they suffice, and otherwise by the detector. */
import { FamiliarWords } from "./familiar-words.ts";
import { IntSet } from "./int-set.ts";
import { checkLanguage, identifyLanguage, type LanguageCheck, languageOfCode } from "./language-id.ts";
import { sameLanguage } from "./language-tags.ts";
import { Words } from "./words.ts";

/** How much of a sentence must be familiar words for it to need no detector, and to outweigh one. */
const [VOUCHING_SHARE, OVERRULING_SHARE] = [0.75, 0.4];
/** A side with fewer words of its own is a copy of the other, and is judged whole. */
const LEAST_OWN_SHARE = 0.2;
const VOUCHED: LanguageCheck = { verdict: "confirmed" };

export class PairLanguages {
  private readonly familiar: FamiliarWords[];
  private readonly seen = new IntSet();
  private readonly own = new Words();

  /** For each side: its tag, the detector's code unless it is not checked, and the hashes of its common words. */
  constructor(
    private readonly languages: readonly string[],
    private readonly codes: readonly (string | undefined)[],
    vocabularies: readonly number[][],
  ) {
    this.familiar = vocabularies.map((hashes) => new FamiliarWords(hashes));
  }

  /**
   * Counts the words that the translation lacks, and leaves its words in `seen`. Those that both have are names and
   * terms, and of no language. Zero when the text is to be judged whole.
   */
  private countOwn({ hashes, count }: Words, translation: Words): number {
    this.seen.load(translation.hashes, translation.count);
    let own = 0;
    for (let index = 0; index < count; index++) if (!this.seen.has(hashes[index]!)) own++;
    return own < count && own >= LEAST_OWN_SHARE * count ? own : 0;
  }

  /** A text without the words that its translation has too. */
  private ownWords(words: Words, translation: Words): Words | undefined {
    if (this.countOwn(words, translation) === 0) return undefined;
    const { text, hashes, starts, count } = words;
    let own = "";
    for (let index = 0; index < count; index++) {
      if (!this.seen.has(hashes[index]!))
        own += text.slice(starts[index], index + 1 < count ? starts[index + 1] : undefined);
    }
    return this.own.scan(own);
  }

  private namesOtherSide({ detected }: LanguageCheck, side: number): boolean {
    return sameLanguage(detected!, this.languages[1 - side]!);
  }

  private detected(words: Words, side: number, code: string): LanguageCheck {
    const checked = checkLanguage(words.text, code);
    if (checked.verdict !== "other" || !this.namesOtherSide(checked, side)) return checked;
    // Where the detector names the other side's language, the corpus knows both, and can overrule it.
    const share = this.familiar[side]!.shareOf(words);
    const isOverruled = share >= OVERRULING_SHARE && share > this.familiar[1 - side]!.shareOf(words);
    return isOverruled ? { ...checked, verdict: "likely" } : checked;
  }

  private isVouched(words: Words, translation: Words, side: number): boolean {
    const familiar = this.familiar[side]!;
    if (familiar.shareOf(words) >= VOUCHING_SHARE) return true;
    return this.countOwn(words, translation) >= 2 && familiar.shareOf(words, this.seen) >= VOUCHING_SHARE;
  }

  /** Whether `words` are surely in the language of `side`, or that is not checked. `earlier` saves detecting again. */
  belongTo(side: number, words: Words, translation: Words, earlier?: LanguageCheck): boolean {
    const code = this.codes[side];
    if (code === undefined || this.isVouched(words, translation, side)) return true;
    const detected = earlier ? earlier.detected : identifyLanguage(words.text);
    return detected === languageOfCode(code);
  }

  /** Undefined for a side that is not checked. */
  check(side: number, words: Words, translation: Words): LanguageCheck | undefined {
    const code = this.codes[side];
    if (code === undefined) return undefined;
    if (this.isVouched(words, translation, side)) return VOUCHED;
    const whole = this.detected(words, side, code);
    const own = whole.verdict === "other" && this.ownWords(words, translation);
    if (!own) return whole;
    const { verdict } = this.detected(own, side, code);
    // Shared words explain why a side reads as the other's language. Against any third, its own must be confirmed.
    const isCleared = verdict === "confirmed" || (verdict === "likely" && this.namesOtherSide(whole, side));
    return isCleared ? { ...whole, verdict: "likely" } : whole;
  }
}
