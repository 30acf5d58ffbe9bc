/** The layouts in which sets of human ratings and preferences are published. */
import { UserError } from "../../util/errors.ts";
import type { Fields } from "../entry.ts";
import { field, listOf, numberOf, textOf } from "./fields.ts";

export const ROLES = ["external-dev", "final", "diagnostic"] as const;
export type Role = (typeof ROLES)[number];

/** A text with its rating, or a better text with a worse one. */
export interface Item {
  aspect: string;
  text: string;
  rating?: number;
  worse?: string;
  /** What it shares with the items that it competes with, such as the article that they summarize. */
  group?: string;
  reference?: string;
  /** A score that came with the data. Of a pair, the better text's lead. */
  given?: number;
}

export interface Layout {
  /** A record is of this layout if it has all the columns of one of these lists. */
  columns: string[][];
  /** `aspects` are those asked for, or else the layout's own. */
  items(record: Fields, aspects: string[]): Item[];
  aspects: string[];
  /** For a set with a dev part: how many records each part has as published. */
  parts?: { dev: number; final: number };
  role?: Role;
}

function rated(text: unknown, aspects: string[], rating: (aspect: string) => unknown, more?: Partial<Item>): Item[] {
  return aspects.map((aspect) => {
    const value = rating(aspect);
    if (value === undefined) throw new UserError(`there is no rating "${aspect}".`);
    return { aspect, text: textOf(text), rating: numberOf(value), ...more };
  });
}

function summEvalItems(record: Fields, aspects: string[]): Item[] {
  const group = textOf(field(record, "doc_id", "id"));
  const summaries = field(record, "machine_summaries");
  if (summaries) {
    const more = { group, reference: textOf(field(record, "text")) };
    return listOf(summaries).flatMap((text, index) =>
      rated(text, aspects, (aspect) => listOf(field(record, aspect))[index], more),
    );
  }
  const experts = field(record, "expert_annotations");
  const rating = (aspect: string): unknown =>
    experts ? listOf(experts).map((each) => field(each, aspect)) : field(record, aspect, `scores.${aspect}`);
  const reference = textOf(field(record, "reference", "references.0"));
  return rated(field(record, "decoded", "system_output", "text"), aspects, rating, { group, reference });
}

/** Its aspect is a name and a definition, as in "Fluency (or Grammaticality): Is the text...". */
function nlgEvalItems(record: Fields, aspects: string[]): Item[] {
  const name = textOf(field(record, "aspect")).split(":")[0]!.trim();
  if (!aspects.some((aspect) => name.toLowerCase().startsWith(aspect.toLowerCase()))) return [];
  const origin = ["benchmark", "task", "original_data"].map((key) => textOf(field(record, key))).filter(Boolean);
  const source = textOf(field(record, "source"));
  const more = { group: source || undefined, reference: source };
  return rated(field(record, "target"), [[...origin, name].join(" / ")], () => field(record, "human_score"), more);
}

function storyClozeItems(record: Fields): Item[] {
  const story = [1, 2, 3, 4].map((place) => textOf(field(record, `InputSentence${place}`))).join(" ");
  const right = numberOf(field(record, "AnswerRightEnding"));
  if (right !== 1 && right !== 2) throw new UserError("the right ending is neither 1 nor 2.");
  const [text, worse] = [right, 3 - right].map(
    (ending) => `${story} ${textOf(field(record, `RandomFifthSentenceQuiz${ending}`, `sentence_quiz${ending}`))}`,
  );
  return [{ aspect: "ending", text: text!, worse }];
}

const HERBOLD_AUTHORS = { Student: "STUD", "ChatGPT-3": "GPT3", "ChatGPT-4": "GPT4" };

export const LAYOUTS = {
  ellipse: {
    columns: [["full_text", "cohesion", "grammar"]],
    aspects: ["grammar", "cohesion"],
    parts: { dev: 3911, final: 2571 },
    items: (record, aspects) => rated(field(record, "full_text"), aspects, (aspect) => field(record, aspect)),
  },
  jfleg: {
    columns: [["sentence", "corrections"]],
    aspects: [],
    parts: { dev: 754, final: 747 },
    items(record) {
      const worse = textOf(field(record, "sentence"));
      const corrections = listOf(field(record, "corrections")).map(textOf);
      return corrections
        .filter((text) => text !== worse)
        .map((text) => ({ aspect: "fluency", text, worse, group: worse }));
    },
  },
  cohesentia: {
    columns: [["Text", "HolisticData"]],
    aspects: ["holistic", "incremental"],
    parts: { dev: 434, final: 49 },
    items: (record, aspects) =>
      rated(field(record, "Text"), aspects, (aspect) => field(record, `${aspect}Data.consensus_score`)),
  },
  summeval: {
    columns: [
      ["decoded", "expert_annotations"],
      ["machine_summaries", "fluency"],
      ["doc_id", "system_id", "text", "fluency"],
      ["doc_id", "system_output", "scores.fluency"],
    ],
    aspects: ["fluency", "coherence"],
    items: summEvalItems,
  },
  herbold: {
    columns: [["Student", "ChatGPT-3", "STUD_LangMastery"]],
    aspects: ["LangMastery", "LangConstructs"],
    items: (record, aspects) =>
      Object.entries(HERBOLD_AUTHORS).flatMap(([column, author]) =>
        rated(field(record, column), aspects, (aspect) => field(record, `${author}_${aspect}`), {
          group: textOf(field(record, "Topic")),
        }),
      ),
  },
  "nlg-eval": {
    columns: [["aspect", "target", "human_score"]],
    aspects: ["Fluency", "Grammaticality", "Coherence", "Cohesiveness", "Clarity", "Naturalness", "Text Structure"],
    items: nlgEvalItems,
  },
  blimp: {
    columns: [
      ["sentence_good", "sentence_bad"],
      ["sen", "wrong_sen"],
    ],
    aspects: [],
    items: (record) => [
      {
        aspect: "acceptability",
        text: textOf(field(record, "sentence_good", "sen")),
        worse: textOf(field(record, "sentence_bad", "wrong_sen")),
        group: textOf(field(record, "UID", "phenomenon")) || undefined,
      },
    ],
  },
  "story-cloze": {
    columns: [["InputSentence1", "AnswerRightEnding"]],
    aspects: [],
    role: "diagnostic",
    items: storyClozeItems,
  },
} satisfies Record<string, Layout>;
export type LayoutName = keyof typeof LAYOUTS;

export function layoutOf(record: Fields): LayoutName | undefined {
  const fits = (names: string[]): boolean => names.every((name) => field(record, name) !== undefined);
  return (Object.keys(LAYOUTS) as LayoutName[]).find((name) => LAYOUTS[name].columns.some(fits));
}
