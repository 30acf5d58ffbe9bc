/** English words: their tags and lemmas from wink-nlp, and their forms from compromise. */
import { createRequire } from "node:module";
import type winkNLP from "wink-nlp";
import type { Span } from "../chunking.ts";

export interface Token extends Span {
  /** In lower case, with a plain apostrophe. */
  word: string;
  lemma: string;
  /** A Universal Dependencies tag. */
  tag: string;
  /** It is a whole word in ordinary case, and no part of a compound, an address or code. */
  isEditable: boolean;
}

export interface VerbForms {
  third?: string;
  past?: string;
  gerund?: string;
}

type Inflect<Result> = (word: string, model: unknown) => Result;

interface Compromise {
  model(): { one: { lexicon: Record<string, string | string[]> }; two: { switches: Record<string, string> } };
  methods(): {
    two: {
      transform: {
        verb: { conjugate: Inflect<Record<string, string | undefined>> };
        noun: { toPlural: Inflect<string> };
        adjective: { toSuperlative: Inflect<string> };
      };
    };
  };
}

const TOKEN = /[a-z]+(?=n['’]t\b)|n['’]t\b|(?<=[a-z])['’](?:s|re|ve|ll|d|m)\b|\d[\d.,]*\d|[\p{L}\p{M}\d]+|\S/giu;
const FREE_BEFORE = /(?:^|\s)["'“‘(]*$/;
const FREE_AFTER = /^(?:n['’]t)?[.,;:!?"”)]*(?:\s|$)/;

/** A tag and an ending, with the dictionary's name for such words. The first that fits counts. */
const CLASSES: [string, RegExp, string][] = [
  ["NOUN", /[^s]s$/, "Plural"],
  ["NOUN", /./, "Singular"],
  ["VERB", /ed$/, "PastTense"],
  ["VERB", /ing$/, "Gerund"],
  ["VERB", /[^s]s$/, "PresentTense"],
  ["VERB", /./, "Infinitive"],
  ["ADJ", /./, "Adjective"],
  ["ADV", /./, "Adverb"],
];

/** A word that the tagger knows, of the kind that an unknown one seems to be. */
function standIn(word: string): string {
  if (/^\d/.test(word)) return "2";
  if (/^\p{Lu}/u.test(word)) return "London";
  if (!/^\p{L}/u.test(word)) return ";";
  if (word.endsWith("ly")) return "quickly";
  if (word.endsWith("ed")) return "created";
  return word.endsWith("s") ? "things" : "thing";
}

export class EnglishWords {
  private readonly tagger: ReturnType<typeof winkNLP>;
  /** The tokens that a word is made of, if the tagger knows it. */
  private readonly lookUp: (word: string) => unknown[] | null;
  private readonly model: ReturnType<Compromise["model"]>;
  private readonly transform: ReturnType<Compromise["methods"]>["two"]["transform"];
  private readonly classes = new Map<string, string[]>();
  private readonly verbs = new Map<string, VerbForms>();

  constructor() {
    // Their CommonJS builds are one file each, and load several times faster.
    const load = createRequire(import.meta.url);
    this.tagger = load("wink-nlp")(load("wink-eng-lite-web-model"), ["pos"]);
    this.lookUp = this.tagger.readDoc("").isLexeme as unknown as typeof this.lookUp;
    const compromise: Compromise = load("compromise/two");
    this.model = compromise.model();
    this.transform = compromise.methods().two.transform;
  }

  private isKnown(word: string): boolean {
    return this.lookUp(word)?.length === 1;
  }

  /** The inflector follows rules, and can coin a form such as "businessmans". */
  private attested(form: string | undefined): string | undefined {
    return form !== undefined && this.isKnown(form) ? form : undefined;
  }

  /**
   * The tagger remembers every new word that it meets, which would make a sentence's tags depend on the sentences
   * before it, and its memory grow without end. So it is only ever given words that it knows.
   */
  tag(sentence: string): Token[] {
    const matches = [...sentence.matchAll(TOKEN)];
    const spelled = matches.map(([text]) => text.replace("’", "'").replace(/[“”]/, '"'));
    const given = spelled.map((text, index) => {
      if (this.isKnown(text)) return text;
      return index === 0 && this.isKnown(text.toLowerCase()) ? text.toLowerCase() : standIn(text);
    });
    const tokens = this.tagger.readDoc(given.join(" ")).tokens();
    const { pos, lemma } = this.tagger.its;
    const [tags, lemmas] = [tokens.out(pos), tokens.out(lemma as typeof pos)];
    if (tags.length !== matches.length) return [];
    return matches.map(({ 0: text, index: start }, index) => {
      const word = spelled[index]!.toLowerCase();
      const end = start + text.length;
      const isEditable =
        given[index] === word &&
        FREE_BEFORE.test(sentence.slice(Math.max(0, start - 4), start)) &&
        FREE_AFTER.test(sentence.slice(end, end + 8));
      return { start, end, word, lemma: lemmas[index]!, tag: tags[index]!, isEditable };
    });
  }

  verb(lemma: string): VerbForms {
    let forms = this.verbs.get(lemma);
    if (!forms) {
      const { PresentTense, PastTense, Gerund } = this.transform.verb.conjugate(lemma, this.model);
      forms = { third: this.attested(PresentTense), past: this.attested(PastTense), gerund: this.attested(Gerund) };
      this.verbs.set(lemma, forms);
    }
    return forms;
  }

  plural(lemma: string): string | undefined {
    return this.attested(this.transform.noun.toPlural(lemma, this.model));
  }

  superlative(lemma: string): string | undefined {
    return this.attested(this.transform.adjective.toSuperlative(lemma, this.model));
  }

  /** The dictionary's words that can stand where this one does, by its tag and its ending. */
  alike(word: string, tag: string): string[] {
    const wordClass = CLASSES.find(([own, ending]) => own === tag && ending.test(word))?.[2];
    if (!wordClass) return [];
    if (!this.classes.has(wordClass)) {
      const { lexicon } = this.model.one;
      const isOne = (other: string): boolean =>
        /^[a-z]{3,}$/.test(other) && `${lexicon[other]}` === wordClass && this.isKnown(other);
      this.classes.set(wordClass, Object.keys(lexicon).filter(isOne));
    }
    return this.classes.get(wordClass)!;
  }

  /** Whether the inflector's dictionary gives a word a class that matches, such as `Adj` or `Uncountable`. */
  canBe(word: string, wordClass: RegExp): boolean {
    const { one, two } = this.model;
    return [one.lexicon, two.switches].some((table) => Object.hasOwn(table, word) && wordClass.test(`${table[word]}`));
  }
}

export function wordSet(words: string): Set<string> {
  return new Set(words.split(/\s+/));
}

/** The index of the token before `index`, past any adverbs and "not". */
export function beforeAdverbs(tokens: readonly Token[], index: number): number {
  let before = index - 1;
  while (before >= 0 && (tokens[before]!.tag === "ADV" || /^(not|n't)$/.test(tokens[before]!.word))) before--;
  return before;
}

/** Whether a token can only start an object, which shows that the word before it is a verb. */
export function startsObject(token: Token | undefined): boolean {
  return /^(the|an?|t?his|these|those|its?|them|their|y?our|us|him|her|me|my)$/.test(token?.word ?? "");
}
