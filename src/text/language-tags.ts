/** Language tags by meaning: en, eng, EN-US and eng_Latn are all English. */

export interface LanguageTag {
  language: string;
  /** As stated, or the likely one. */
  script?: string;
  region?: string;
  /** The tag names a script or a region, so `script` is more than a guess. */
  isSpecific: boolean;
}

/** Individual languages that corpora use for their macrolanguage, where ICU does not already. */
const MACROLANGUAGES: Record<string, string> = { nb: "no", pbt: "ps", prs: "fa" };

const parsed = new Map<string, LanguageTag | undefined>();

function parseAnew(tag: string): LanguageTag | undefined {
  if (!/^[a-z]{2,3}([-_][a-z\d]{2,8})*$/i.test(tag)) return undefined;
  try {
    const locale = new Intl.Locale(tag.replaceAll("_", "-"));
    return {
      language: MACROLANGUAGES[locale.language] ?? locale.language,
      script: locale.maximize().script,
      region: locale.region,
      isSpecific: Boolean(locale.script ?? locale.region),
    };
  } catch {
    return undefined;
  }
}

export function parseLanguageTag(tag: string): LanguageTag | undefined {
  if (!parsed.has(tag) && parsed.size < 10_000) parsed.set(tag, parseAnew(tag.trim()));
  return parsed.get(tag) ?? parseAnew(tag.trim());
}

/** 0 for different languages; otherwise, more for a closer match. */
function affinity(first: string, second: string): number {
  const [a, b] = [parseLanguageTag(first), parseLanguageTag(second)];
  if (!a || !b || a.language !== b.language) return 0;
  if (a.script !== b.script) return a.isSpecific && b.isSpecific ? 0 : 1;
  if (a.region === b.region) return 4;
  return a.region && b.region ? 2 : 3;
}

export function sameLanguage(a: string, b: string): boolean {
  return affinity(a, b) > 0;
}

/** For each wanted language, the index of the found tag that fits it best, or -1. No tag serves twice. */
export function matchLanguages(found: readonly string[], wanted: readonly string[]): number[] {
  const chosen = wanted.map(() => -1);
  for (let level = 4; level > 0; level--) {
    wanted.forEach((language, slot) => {
      if (chosen[slot]! >= 0) return;
      chosen[slot] = found.findIndex((tag, index) => !chosen.includes(index) && affinity(tag, language) === level);
    });
  }
  return chosen;
}

/** A language's name in English, then in itself. */
export function languageNames(tag: string): string[] {
  const language = parseLanguageTag(tag)?.language ?? tag;
  return ["en", language].map(
    (locale) => new Intl.DisplayNames([locale, "en"], { type: "language" }).of(language) ?? tag,
  );
}
