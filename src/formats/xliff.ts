import type { ByteSource } from "./encoding.ts";
import type { Entries, Entry } from "./entry.ts";
import { childrenNamed, textOf, type XmlElement, xmlUnits } from "./xml-units.ts";

const LAYOUT = { root: "xliff", units: ["trans-unit", "unit"], contexts: ["xliff", "file"] };

/** XLIFF 1.2 and 2: one record for each translation unit or, in version 2, each of its segments. */
export async function* xliffEntries(file: ByteSource, encoding?: string): Entries {
  let sourceLang: string | undefined;
  let targetLang: string | undefined;
  const entriesOf = (unit: XmlElement, line: number, raw: string): Entry[] =>
    (unit.name === "unit" ? childrenNamed(unit, "segment") : [unit]).map((segment, index, all) => {
      const [source] = childrenNamed(segment, "source");
      const [target] = childrenNamed(segment, "target");
      // Tools write an empty target for a unit that is still to be translated.
      if (!source || !target?.children.length) {
        return {
          line,
          raw,
          fault: { reason: "missing_language", detail: "The unit has no translation.", isBenign: true },
        };
      }
      const { id } = unit.attributes;
      const fields = {
        id: id && all.length > 1 ? `${id}/${segment.attributes.id ?? index + 1}` : id,
        source_text: textOf(source),
        source_lang: source.attributes["xml:lang"] ?? sourceLang,
        target_text: textOf(target),
        target_lang: target.attributes["xml:lang"] ?? targetLang,
      };
      return { line, raw, fields };
    });

  for await (const units of xmlUnits(file, LAYOUT, encoding)) {
    yield units.flatMap((unit) => {
      const { element } = unit;
      if (!element) return unit;
      if (LAYOUT.units.includes(element.name)) return entriesOf(element, unit.line, unit.raw);
      sourceLang = element.attributes["source-language"] ?? element.attributes.srcLang ?? sourceLang;
      targetLang = element.attributes["target-language"] ?? element.attributes.trgLang ?? targetLang;
      return [];
    });
  }
}
