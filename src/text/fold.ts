/** Anything but Latin-1 letters and punctuation with single spaces between: only then is there more to do than case. */
const NEEDS_MORE_THAN_CASE = /[^!-~ \u00c0-\u00de\u00e0-\u00ff]| {2}|^ | $/;

/** The form in which texts are compared: compatibility-normalized, in lower case, with single spaces and no invisibles. */
export function fold(text: string): string {
  if (!NEEDS_MORE_THAN_CASE.test(text)) return text.toLowerCase();
  return text
    .replace(/[\u00ad\u200b\u2060\ufeff]/g, "")
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[ßς]/g, (letter) => (letter === "ß" ? "ss" : "σ"))
    .replace(/[\s\u0085]{2,}|[^\S ]|\u0085/g, " ")
    .trim();
}
