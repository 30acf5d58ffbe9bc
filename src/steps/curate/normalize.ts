import * as z from "zod";
import { requireText } from "../../engine/columns.ts";
import { defineStep, type Verdict } from "../../engine/step.ts";
import { holdsPairs } from "../../store/record.ts";
import { textIn } from "../../store/sides.ts";
import { REPAIRS, type Repair, textNormalizer } from "../../text/normalize.ts";
import { MASKS, maskPersonalData } from "../../text/personal-data.ts";

export const MARKUP_REMOVED = "markup_removed";

const on = (description: string): z.ZodDefault<z.ZodBoolean> => z.boolean().default(true).describe(description);

export const settings = z.strictObject({
  mojibake: on('Repair UTF-8 that was read as Windows-1252, such as "cafÃ©".'),
  html: on("Remove HTML tags, comments, scripts and styles."),
  entities: on("Decode entities that end in a semicolon, such as `&amp;`."),
  controls: on("Remove control characters, soft hyphens, byte order marks and stray zero-width spaces."),
  nfc: on("Compose to Unicode NFC."),
  spaces: on("Collapse runs of spaces, and trim."),
  mask: z
    .union([z.boolean(), z.array(z.enum(MASKS))])
    .default(false)
    .describe(
      "Replaces e-mail addresses, phone numbers and IP addresses with `[EMAIL]`, `[PHONE]` and `[IP]`: `true` for all, or a list of `email`, `phone`, `ip`.",
    ),
});

const UNCHANGED_PAIR: Verdict = { set: { [MARKUP_REMOVED]: 0 } };

export const normalize = defineStep({
  uses: "normalize",
  summary: "Repairs text in ways that are safe in every script. It rejects nothing.",
  description: `Each side of a pair becomes one line. A document keeps its lines, paragraphs, indentation and Markdown code.
Joiners (Persian, Indic scripts, emoji), direction marks, variation selectors, full-width forms and the zero-width spaces of
Thai, Lao, Burmese and Khmer all stay. The report counts the texts that each repair changed.

For pairs it adds \`${MARKUP_REMOVED}\`: the most characters of HTML taken from either side, which \`filter\` judges.

Masking goes by pattern, and misses some forms, such as a local phone number with no prefix. Earlier steps, and an export's
\`stages\`, still hold the text as it was.`,
  version: 1,
  shape: "row",
  settings,
  rows: {
    columns({ input }) {
      const texts = requireText(input);
      return {
        reads: texts,
        edits: texts,
        adds: holdsPairs(input) ? [{ name: MARKUP_REMOVED, type: "INTEGER", describesText: true }] : [],
      };
    },
    start({ input, settings, count }) {
      const columns = requireText(input);
      const isDocument = !holdsPairs(input);
      const repair = textNormalizer({ isDocument, repairs: REPAIRS.filter((name) => settings[name]) });
      const masks = settings.mask === true ? MASKS : settings.mask || [];
      let markup = 0;
      const onRepair = (name: Repair, removed: number): void => {
        count(name);
        if (name === "html") markup = Math.max(markup, removed);
      };
      return (rows) =>
        rows.map((row) => {
          let set: Verdict["set"];
          markup = 0;
          for (const column of columns) {
            const text = textIn(row, column);
            let repaired = repair(text, onRepair);
            if (masks.length > 0) repaired = maskPersonalData(repaired, masks, (mask) => count(`masked_${mask}`));
            if (repaired !== text) set = { ...set, [column]: repaired };
          }
          if (isDocument) return set && { set };
          return set ? { set: { ...set, [MARKUP_REMOVED]: markup } } : UNCHANGED_PAIR;
        });
    },
  },
});
