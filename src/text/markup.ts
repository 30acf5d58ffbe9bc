/** Finds HTML in text. Only real HTML elements count, so "a < b", <name> and List<String> are left alone. */

const BLOCKS =
  `address article aside blockquote body center dd div dl dt fieldset figcaption figure footer form h1 h2 h3 h4
h5 h6 head header hr html main nav ol p pre section table tbody tfoot thead title ul`.split(/\s/);
const LINES = ["br", "li", "tr", "option"];
const CELLS = ["td", "th"];
const INLINE = `a abbr b big button caption cite code del em font i iframe img input ins kbd label link mark meta nobr
noscript o:p s script select small span strike strong style sub sup textarea tt u wbr`.split(/\s/);

const ATTRIBUTE = `\\s+[\\w:-]+\\s*=\\s*(?:"[^"<]*"|'[^'<]*'|[^\\s"'<>]+)`;
const ATTRIBUTES = `(?:${ATTRIBUTE}(?:${ATTRIBUTE}|\\s+[\\w-]+){0,40})?\\s*/?`;
// A backslash before the slash is what JSON escaping leaves behind.
const TAG = `<(?:\\\\?/)?(${[...BLOCKS, ...LINES, ...CELLS, ...INLINE].join("|")})${ATTRIBUTES}>`;
const HIDDEN = "<!--(?:(?!<!--)[^])*?-->|<!doctype[^<>]*>|<(script|style)\\b[^<>]*>(?:(?!<\\2)[^])*?</\\2>";
const HTML = new RegExp(`(?!<(?:script|style)\\b)${TAG}|${HIDDEN}|</?(?:script|style)\\b[^<>]*>`, "gi");

/** Removes tags, comments, scripts and styles. Tags that break a line or a paragraph leave that break. */
export function stripHtml(text: string): string {
  if (!text.includes("<")) return text;
  return text.replace(HTML, (match: string, tag: string | undefined, _hidden, offset: number) => {
    const name = tag?.toLowerCase() ?? "";
    // One capital in brackets after a word is a type parameter: Box<A>.
    if (/^<[A-Z]>$/.test(match) && /\w/.test(text[offset - 1] ?? "") && !text.includes(`</${tag}>`)) return match;
    if (BLOCKS.includes(name)) return "\n\n";
    if (LINES.includes(name)) return match.includes(`/${tag}`) ? "" : "\n";
    return CELLS.includes(name) ? " " : "";
  });
}

/** HTML, any closing or attribute-bearing XML tag, entities, BBCode, wiki links and style rules. */
const MARKUP = new RegExp(
  [
    HTML.source,
    `</[a-z][\\w:-]*>|<[a-z][\\w:-]*(?:${ATTRIBUTE}){1,40}\\s*/?>|<\\?(?:xml|php)`,
    "&(?:amp|lt|gt|quot|apos|nbsp|#\\d+|#x[\\da-f]+);",
    "\\[/(?:b|i|u|url|img|quote|color|size)\\]|\\[\\[[^[\\]|]+\\|[^[\\]]+\\]\\]",
    "\\{\\s*[a-z-]+\\s*:[^{}]+;\\s*\\}",
  ].join("|"),
  "gi",
);

/** How many characters of a text are markup. */
export function markupLength(text: string): number {
  if (!/[<&[{]/.test(text)) return 0;
  return text.length - text.replace(MARKUP, "").length;
}
