/**
 * The English operations. For agreement and inflection, a word is changed only where its neighbours demand the form that it has:
 * "these cats" can become "these cat", but "the cat" never becomes "the cats".
 */
import type { Editor } from "./edits.ts";
import { agreementErrors } from "./english-agreement.ts";
import { inflectionErrors } from "./english-inflection.ts";
import { functionWordEditor, wordChoiceEditor } from "./english-word-choice.ts";
import { EnglishWords, type Token } from "./english-words.ts";
import type { Morphology } from "./traditional.ts";

export function englishEditors(): Morphology & Record<"function_word" | "word_choice", Editor> {
  const words = new EnglishWords();
  const editor =
    (wrongForms: (tokens: Token[], index: number, words: EnglishWords) => (string | undefined)[]): Editor =>
    (sentence, random) => {
      const tokens = words.tag(sentence);
      const places = tokens.flatMap((token, index) => {
        const forms = token.isEditable ? wrongForms(tokens, index, words) : [];
        const usable = forms.filter((form): form is string => form !== undefined && form !== token.word);
        return usable.length > 0 ? { token, usable } : [];
      });
      const place = random.pick(places);
      return place && { start: place.token.start, end: place.token.end, after: random.pick(place.usable)! };
    };
  return {
    agreement: editor(agreementErrors),
    inflection: editor(inflectionErrors),
    function_word: functionWordEditor(words),
    word_choice: wordChoiceEditor(words),
  };
}
