/** Finite verbs whose subject stands right before them, and allows only one number. */
import { beforeAdverbs, type EnglishWords, startsObject, type Token, wordSet } from "./english-words.ts";

type Person = "first" | "singular" | "plural";

const PRONOUNS = new Map<string, Person>([
  ["i", "first"],
  ...[...wordSet("he she it this everyone everybody someone somebody nobody everything something nothing")].map(
    (word) => [word, "singular"] as const,
  ),
  ...[...wordSet("we you they these")].map((word) => [word, "plural"] as const),
]);

/** The right form for each person. */
const AUXILIARIES: Record<Person, string>[] = [
  { first: "am", singular: "is", plural: "are" },
  { first: "was", singular: "was", plural: "were" },
  { first: "have", singular: "has", plural: "have" },
  { first: "do", singular: "does", plural: "do" },
];

/** Nouns that take either number: groups, amounts, and those with one form for both. */
const EITHER_NUMBER = wordSet(`army audience band board cast class club committee community company council couple crew
  crowd department enemy faculty family firm gang generation government group jury management navy orchestra organization
  organisation pair panel party population press public staff team union youth bulk dozen fraction half handful lot
  majority minority none number percent cent percentage portion proportion quarter range remainder rest series set third
  total variety aircraft craft data deer fish media offspring salmon sheep shrimp species means statistics politics
  economics ethics headquarters dollars pounds miles years months weeks days hours minutes`);

/** After these, "were" is right for any subject, and so is a bare verb. */
const SUBJUNCTIVE = /^(if|unless|though|whether|lest|wish|suppose|imagine|require|demand|insist|recommend|suggest)$/;
const CLAUSE_REACH = 8;

function personOfNoun(tokens: readonly Token[], index: number, words: EnglishWords): Person | undefined {
  const { word, lemma, tag } = tokens[index]!;
  const phrase = tokens.slice(Math.max(0, index - CLAUSE_REACH), index + 1);
  // The noun next to the verb may not be the whole subject: "a group of people", "salt and pepper", "one of them".
  const isInDoubt = phrase.some(
    (token, at) =>
      /^(and|or|nor)$/.test(token.word) ||
      ((token === phrase.at(-1) || phrase[at + 1]!.tag === "ADP") &&
        (EITHER_NUMBER.has(token.word) || /^(one|each|any|n?either|all|some|most|%)$/.test(token.word))),
  );
  if (isInDoubt) return undefined;
  if (tag === "PROPN") return words.canBe(word, /Name|Person/) ? "singular" : undefined;
  if (tag !== "NOUN" || !tokens[index]!.isEditable) return undefined;
  if (word === "people" || (word !== lemma && words.plural(lemma) === word)) return "plural";
  return word === lemma && !word.endsWith("s") ? "singular" : undefined;
}

/** The forms of the verb at `index` that disagree with its subject. */
export function agreementErrors(tokens: readonly Token[], index: number, words: EnglishWords): (string | undefined)[] {
  const { word, lemma, tag } = tokens[index]!;
  const at = beforeAdverbs(tokens, index);
  if ((tag !== "VERB" && tag !== "AUX") || at < 0) return [];
  const pronoun = PRONOUNS.get(tokens[at]!.word);
  const person = pronoun ?? personOfNoun(tokens, at, words);
  if (!person) return [];
  const wrong = person === "singular" ? "plural" : "singular";
  const earlier = tokens.slice(0, at);
  const mayBeSubjunctive = person !== "plural" && earlier.some((token) => SUBJUNCTIVE.test(token.lemma));

  const auxiliary = AUXILIARIES.find((forms) => forms[person] === word);
  if (auxiliary && /^(am|is|are|was|were)$/.test(word))
    return word === "was" && mayBeSubjunctive ? [] : [auxiliary[wrong]];
  // In "can you see" and "help people find", the verb is not finite.
  const isGoverned = earlier.slice(pronoun ? -1 : -3).some((token) => token.tag === "AUX" || token.tag === "VERB");
  if (person === "singular" ? mayBeSubjunctive : isGoverned && !/^(i|we|they)$/.test(tokens[at]!.word)) return [];
  if (auxiliary) return [auxiliary[wrong]];

  // "The plan changes" could be a noun phrase, and "it cost" is a good past tense.
  const mayBeNoun = !pronoun && words.canBe(lemma, /Noun|Singular/) && !startsObject(tokens[index + 1]);
  if (tag !== "VERB" || mayBeNoun || (tokens[at]!.word === "this" && !startsObject(tokens[index + 1]))) return [];
  const { third, past } = words.verb(lemma);
  if (past === lemma) return [];
  if (person === "singular") return word === third ? [lemma] : [];
  return word === lemma ? [third] : [];
}
