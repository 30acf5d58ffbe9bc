/**
 * Agreement and inflection errors in any language, from a UniMorph table. With no tagger, a word may be any of its
 * readings, so its replacement must clash with them all, in a feature that the sentence fixes. Tense, mood, degree
 * and the like are the writer's choice, and changing one alone makes no error.
 */
import { casedLike, type Editor } from "./edits.ts";
import { wordsOf } from "./spans.ts";
import type { Morphology } from "./traditional.ts";

/** One place in a paradigm. Forms with the same features share it. */
interface Cell {
  features: string[];
  wordClass: string;
  isFiniteVerb: boolean;
  /** Its features that agree with another word. */
  agreement: string[];
}

interface Reading {
  form: string;
  cell: Cell;
  paradigm: Reading[];
}

const CASE = /^(NOM|ACC|ERG|ABS|DAT|GEN|INS|COM|VOC|PRT|ESS|ALL|ABL|TRANS|PRIV|FRML|(IN|AT|ON)\+\w+)$/;
const AGREEING = /^([123]|SG|PL|DU|MASC|FEM|NEUT|MASC\+FEM|DEF|INDF)$/;
/** Too rare, or too often spelled like another word, to take a word for one or to put one in. */
const MARGINAL = /^(SBJV|IMP|VOC)$/;
/** Shorter forms are mostly function words that happen to be spelled like a form in the table. */
const MIN_LETTERS = 4;

function cellOf(bundle: string): Cell {
  const features = bundle.toUpperCase().split(";");
  const nonFinite = features.find((feature) => /^(V\.\w+|NFIN)$/.test(feature));
  const wordClass = nonFinite ? "V" : (features.find((feature) => /^(V|N|ADJ|DET|ART|PRO)$/.test(feature)) ?? "");
  const agreement = features.filter((feature) => AGREEING.test(feature) || CASE.test(feature));
  return { features, wordClass, isFiniteVerb: wordClass === "V" && !nonFinite, agreement };
}

function isUsual({ cell }: Reading): boolean {
  return !cell.features.some((feature) => MARGINAL.test(feature));
}

/** A verb's bare stem, which its imperative shows, is more often a noun or a particle that the table does not list. */
function isBareStem({ form, cell, paradigm }: Reading): boolean {
  return cell.features.includes("IMP") && paradigm.every((other) => other.form.length >= form.length);
}

/** A feature that a cell leaves out can have any value, so two cells clash only if each has one that the other lacks. */
function differ(a: string[], b: string[]): boolean {
  return a.some((feature) => !b.includes(feature)) && b.some((feature) => !a.includes(feature));
}

function freeFeatures({ features, agreement }: Cell): string {
  return features.filter((feature) => !agreement.includes(feature)).join();
}

function verbClass({ features, isFiniteVerb }: Cell): string {
  return isFiniteVerb ? "" : features.filter((feature) => /^(V\.\w+|NFIN)$/.test(feature)).join();
}

interface Rule {
  /** Whether a word in cell `from` may be replaced by the form of cell `to`. */
  allows(from: Cell, to: Cell): boolean;
  /** Whether no sentence that fits one cell fits the other. */
  clash(a: Cell, b: Cell): boolean;
}

export class Paradigms {
  private readonly cells = new Map<string, Cell>();
  private readonly byLemma = new Map<string, Reading[]>();
  private readonly byForm = new Map<string, Reading[]>();

  add({ lemma, form, features }: { lemma: string; form: string; features: string }): void {
    const cell = this.cells.getOrInsertComputed(features, () => cellOf(features));
    if (cell.wordClass === "" || !/^[\p{L}\p{M}]+$/u.test(form)) return;
    const paradigm = this.byLemma.getOrInsertComputed(`${lemma}\t${cell.wordClass}`, () => []);
    const reading = { form, cell, paradigm };
    paradigm.push(reading);
    this.byForm.getOrInsertComputed(form, () => []).push(reading);
  }

  get isEmpty(): boolean {
    return this.byForm.size === 0;
  }

  private wrongForms(word: string, { allows, clash }: Rule): string[] {
    const listed = this.byForm.get(word) ?? [];
    const readings = listed.some(isBareStem) ? [] : listed.filter(isUsual);
    const forms = readings.flatMap(({ cell, paradigm }) =>
      paradigm.filter((other) => isUsual(other) && allows(cell, other.cell)).map(({ form }) => form),
    );
    const fitsToo = (other: Reading): boolean =>
      isUsual(other) &&
      readings.some(({ cell }) => cell.wordClass === other.cell.wordClass && !clash(cell, other.cell));
    return [...new Set(forms)].filter((form) => form !== word && !this.byForm.get(form)!.some(fitsToo)).sort();
  }

  private editor(rule: Rule): Editor {
    return (sentence, random) => {
      const words = wordsOf(sentence);
      for (const span of random.shuffled(words)) {
        const word = sentence.slice(span.start, span.end);
        if (word.length < MIN_LETTERS && /^\p{sc=Latin}/u.test(word)) continue;
        // Elsewhere than at the start, a capital that the table does not have marks a name.
        const listed = (span === words[0] && !this.byForm.has(word) ? word.toLowerCase() : word).normalize();
        const form = random.pick(this.wrongForms(listed, rule));
        if (form !== undefined) return { ...span, after: casedLike(word, form) };
      }
      return undefined;
    };
  }

  morphology(): Morphology {
    const cells = [...this.cells.values()];
    const verbsAgree = cells.some(({ isFiniteVerb, agreement }) => isFiniteVerb && agreement.length > 0);
    const casesOf = ({ agreement }: Cell): string[] => agreement.filter((feature) => CASE.test(feature));
    const nounsHaveCase = cells.some((cell) => cell.wordClass === "N" && casesOf(cell).length > 0);
    const clash = (a: Cell, b: Cell): boolean => {
      if (a.wordClass === "V")
        return verbClass(a) !== verbClass(b) || (a.isFiniteVerb && differ(a.agreement, b.agreement));
      // Where nouns have no case, articles usually show their number.
      return a.wordClass === "N" && nounsHaveCase ? differ(casesOf(a), casesOf(b)) : differ(a.agreement, b.agreement);
    };
    const holdsTheRest = (from: Cell, to: Cell): boolean => freeFeatures(from) === freeFeatures(to);
    return {
      // Where verbs do not agree, as in Danish and Swedish, the finite verb becomes an infinitive.
      agreement: this.editor({
        clash,
        allows: (from, to) => from.isFiniteVerb && (verbsAgree ? holdsTheRest(from, to) : to.features.includes("NFIN")),
      }),
      inflection: this.editor({
        clash,
        allows: (from, to) => (from.wordClass === "V" ? verbClass(from) !== verbClass(to) : holdsTheRest(from, to)),
      }),
    };
  }
}
