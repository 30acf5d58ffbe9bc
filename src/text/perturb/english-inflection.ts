/** Words whose form is fixed by the word before them, such as a verb after "can" or a noun after "these". */
import { beforeAdverbs, type EnglishWords, startsObject, type Token, wordSet } from "./english-words.ts";

const MODALS = wordSet("can cannot ca could may might must shall should will wo would 'll");
const ONE = wordSet("a an each every another");
const MANY = wordSet("these those many several few numerous two three four five six seven eight nine ten twelve");
/** They take "a" and a plural: "a few days", "a further two weeks". */
const AMOUNTS = wordSet("few many dozen hundred thousand million billion couple further");

function verbErrors(tokens: readonly Token[], index: number, words: EnglishWords): (string | undefined)[] {
  const { word, lemma } = tokens[index]!;
  const at = beforeAdverbs(tokens, index);
  const governor = tokens[at];
  if (!governor) return [];
  const hasObject = startsObject(tokens[index + 1]);
  const { third, past, gerund } = words.verb(lemma);
  if (word === lemma) {
    const isNegated = governor.lemma === "do" && /^(not|n't)$/.test(tokens[at + 1]!.word);
    if (isNegated || (MODALS.has(governor.word) && governor.tag === "AUX")) return [third, past, gerund];
    // "To" is a preposition too, and so can take a gerund or a plural noun.
    return governor.word === "to" && (hasObject || lemma === "be") ? [third, past] : [];
  }
  if (word === third || words.canBe(lemma, /Adj/)) return [];
  // The bare form must not pass for a noun, as in "they have work" or "it is love".
  if (!hasObject && words.canBe(lemma, /Uncountable/)) return [];
  if (governor.tag === "AUX" && /^(be|have)$/.test(governor.lemma) && governor.word !== "'s") return [lemma];
  const isPreposition = governor.tag === "ADP" && !/^(to|than|as|like|but|except)$/.test(governor.word);
  return word === gerund && isPreposition && hasObject ? [lemma] : [];
}

function nounErrors(tokens: readonly Token[], index: number, words: EnglishWords): (string | undefined)[] {
  const { word, lemma } = tokens[index]!;
  let at = index - 1;
  while (tokens[at]?.tag === "ADJ" && !MANY.has(tokens[at]!.word) && !AMOUNTS.has(tokens[at]!.word)) at--;
  const determiner = tokens[at]?.word ?? "";
  const next = tokens[index + 1];
  // Only the last noun of a phrase takes its number from the determiner.
  const isHead =
    !next || /^(ADP|AUX|DET|PRON|SCONJ)$/.test(next.tag) || /^([.;:!?)]|to)$/.test(next.word) || next.word === ",";
  if (!isHead || AMOUNTS.has(word) || tokens[at - 1]?.end === tokens[at]?.start) return [];
  if (ONE.has(determiner) && word === lemma && !word.endsWith("s")) return [words.plural(lemma)];
  return MANY.has(determiner) && word === words.plural(lemma) && !/^(fish|foot|pound|percent)$/.test(lemma)
    ? [lemma]
    : [];
}

/** The forms of the word at `index` that cannot stand there. */
export function inflectionErrors(tokens: readonly Token[], index: number, words: EnglishWords): (string | undefined)[] {
  const { word, lemma, tag } = tokens[index]!;
  if (tag === "VERB" || word === "be" || word === "been") return verbErrors(tokens, index, words);
  if (tag === "NOUN") return nounErrors(tokens, index, words);
  const isComparison = tag === "ADJ" && word !== lemma && word.endsWith("er") && tokens[index + 1]?.word === "than";
  return isComparison ? [lemma, words.superlative(lemma)] : [];
}
