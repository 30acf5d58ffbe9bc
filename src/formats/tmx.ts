import { matchLanguages, sameLanguage } from "../text/language-tags.ts";
import type { ByteSource } from "./encoding.ts";
import { type Entries, type Entry, TMX_RECORD_PROPERTY } from "./entry.ts";
import { parseRecord } from "./json.ts";
import { childrenNamed, textOf, type XmlElement, type XmlUnit, xmlUnits } from "./xml-units.ts";

function unitEntry({ line, raw }: XmlUnit, unit: XmlElement, languages: string[], origin?: string): Entry {
  const variants = childrenNamed(unit, "tuv");
  const tags = variants.map(({ attributes }) => attributes["xml:lang"] ?? attributes.lang ?? "");
  const texts = matchLanguages(tags, languages).map((index) => {
    const [segment] = index < 0 ? [] : childrenNamed(variants[index]!, "seg");
    return segment && textOf(segment);
  });
  if (texts.includes(undefined)) {
    const detail = `The unit has ${tags.join(", ") || "no language"}, not ${languages.join(" and ")}.`;
    return { line, raw, fault: { reason: "missing_language", detail, isBenign: true } };
  }
  const property = childrenNamed(unit, "prop").find(({ attributes }) => attributes.type === TMX_RECORD_PROPERTY);
  const fields = (property && parseRecord(textOf(property), line).fields) ?? { id: unit.attributes.tuid };
  if (languages.length === 1) return { line, fields: { ...fields, text: texts[0] } };
  const from = unit.attributes.srclang ?? origin ?? "";
  const [source, target] = sameLanguage(from, languages[1]!) && !sameLanguage(from, languages[0]!) ? [1, 0] : [0, 1];
  fields.source_text = texts[source];
  fields.source_lang = languages[source];
  fields.target_text = texts[target];
  fields.target_lang = languages[target];
  return { line, fields };
}

/** Takes the wanted one or two languages from each unit, however many it has. */
export async function* tmxEntries(file: ByteSource, languages: string[], encoding?: string): Entries {
  let origin: string | undefined;
  for await (const units of xmlUnits(file, { root: "tmx", units: ["tu"], contexts: ["header"] }, encoding)) {
    yield units.flatMap((unit) => {
      if (unit.element?.name !== "header")
        return unit.element ? unitEntry(unit, unit.element, languages, origin) : unit;
      origin = unit.element.attributes.srclang;
      return [];
    });
  }
}
