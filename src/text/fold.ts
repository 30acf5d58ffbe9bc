const BEYOND_PLAIN_LATIN = /[^ -~\u00c0-\u00ff]/;

/** Whether a text has no spaces at its ends, and none doubled. One pattern for all three is much slower. */
export function isEvenlySpaced(text: string): boolean {
  return text.charCodeAt(0) !== 32 && !text.endsWith(" ") && !text.includes("  ");
}

/** The form in which texts are compared: compatibility-normalized, in lower case, with single spaces and no invisibles. */
export function fold(text: string): string {
  if (!BEYOND_PLAIN_LATIN.test(text) && isEvenlySpaced(text)) {
    const lower = text.toLowerCase();
    return lower.includes("ß") ? lower.replaceAll("ß", "ss") : lower;
  }
  return text
    .replace(/[\u00ad\u200b\u2060\ufeff]/g, "")
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[ßς]/g, (letter) => (letter === "ß" ? "ss" : "σ"))
    .replace(/[\s\u0085]{2,}|[^\S ]|\u0085/g, " ")
    .trim();
}
