/** The text of HTML, with its paragraphs, lists, tables and code. */
import { Readability } from "@mozilla/readability";
import { parseHTML } from "linkedom";
import { UserError } from "../../util/errors.ts";

interface HtmlNode {
  nodeType: number;
  localName?: string;
  textContent: string | null;
  childNodes: ArrayLike<HtmlNode>;
  previousElementSibling?: HtmlNode | null;
  getAttribute?(name: string): string | null;
}

const TEXT_NODE = 3;
const UNSEEN = new Set("script style noscript template head title svg button select textarea nav".split(" "));
const PARAGRAPHS = new Set(
  "p div section article main aside header footer blockquote h1 h2 h3 h4 h5 h6 ul ol dl table figure figcaption caption hr address details".split(
    " ",
  ),
);
const LINES = new Set(["li", "tr", "dt", "dd"]);
/** Wiki furniture that is inside the article: edit links, and marks that point to footnotes. */
const FURNITURE = /\b(mw-editsection|reference|noprint)\b(?!-)/;

class TextBuilder {
  text = "";
  /** The strongest separator that is owed before more text: a space, a line break or two. */
  private owed = "";

  separate(separator: string): void {
    const strength = (each: string): number => ["", " ", "\n", "\n\n"].indexOf(each);
    if (strength(separator) > strength(this.owed)) this.owed = separator;
  }

  add(piece: string): void {
    if (piece === "") return;
    this.text += (this.text === "" ? "" : this.owed) + piece;
    this.owed = "";
  }

  /** Inside a list item or a table cell, blocks run on, so that each item or row stays one line. */
  walk(node: HtmlNode, isInline = false): void {
    if (node.nodeType === TEXT_NODE) {
      const spaced = (node.textContent ?? "").replace(/[ \t\r\n\f]+/g, " ");
      if (spaced.startsWith(" ")) this.separate(" ");
      this.add(spaced.replace(/^ | $/g, ""));
      if (spaced.endsWith(" ")) this.separate(" ");
      return;
    }
    const name = node.localName?.toLowerCase() ?? "";
    if (UNSEEN.has(name) || FURNITURE.test(node.getAttribute?.("class") ?? "")) return;
    const children = Array.from(node.childNodes);
    const isCell = name === "td" || name === "th";
    // A table used for layout has whole passages in its cells.
    const runsOn = (isCell || LINES.has(name)) && (node.textContent?.length ?? 0) < 1000;
    let separator = "";
    if (PARAGRAPHS.has(name) || name === "pre") separator = isInline ? " " : "\n\n";
    else if (LINES.has(name) || name === "br") separator = "\n";
    else if (isCell) separator = " ";
    this.separate(separator);
    // Before every cell but the first, empty or not, so that each value stays under its heading.
    if (isCell && runsOn && node.previousElementSibling) {
      this.add("|");
      this.separate(" ");
    }
    // Or 10 to the 6th would read as 106.
    if (
      name === "sup" &&
      /^[-−+]?[\dnk]{1,3}$/.test(node.textContent ?? "") &&
      /[\p{L}\d)]$/u.test(this.text.slice(-2))
    )
      this.add("^");
    const formula =
      name === "math"
        ? node.getAttribute?.("alttext")
        : name === "img" && /\bmath\b|-math-/.test(node.getAttribute?.("class") ?? "")
          ? node.getAttribute?.("alt")
          : undefined;
    if (formula) {
      const tex = `$${formula.replace(/^\{\\(?:display|text)style (.*)\}$/s, "$1").trim()}$`;
      // A page may give a formula twice: as MathML, and as a picture of it.
      if (!this.text.endsWith(tex)) this.add(tex);
    } else if (name === "pre") this.add((node.textContent ?? "").replace(/^\n+/, "").trimEnd());
    else for (const child of children) this.walk(child, isInline || runsOn);
    this.separate(separator);
  }
}

function textOf(root: HtmlNode): string {
  const builder = new TextBuilder();
  builder.walk(root);
  return builder.text;
}

/** As in browsers. Finding the main text takes time that grows with the cube of the depth. */
const MAX_PAGE_DEPTH = 512;

/** The parser builds only what is written, and a page may leave out its html and body tags. */
function documentOf(html: string): ReturnType<typeof parseHTML>["document"] {
  const inBody = /<body[\s>]/i.test(html)
    ? html
    : `<body>${html.replace(/<!doctype[^>]*>|<\/?(?:html|head)(?:\s[^>]*)?>/gi, "")}</body>`;
  const { document } = parseHTML(
    /<html[\s>]/i.test(inBody) ? inBody : `<html>${inBody.replace(/<!doctype[^>]*>/i, "")}</html>`,
  );
  let level = [document.documentElement as unknown as HtmlNode];
  for (let depth = 0; level.length > 0; depth++) {
    if (depth > MAX_PAGE_DEPTH)
      throw new UserError(`The page nests deeper than the limit of ${MAX_PAGE_DEPTH} levels.`);
    level = level.flatMap(({ childNodes }) => Array.from(childNodes));
  }
  return document;
}

export function wholeText(html: string): string {
  return textOf(documentOf(html).documentElement as unknown as HtmlNode);
}

/** A page's title and main text, without its navigation, sidebars and footers. */
export function mainText(html: string): string {
  const article = new Readability<HtmlNode>(documentOf(html), {
    keepClasses: true,
    serializer: (node: unknown) => node as HtmlNode,
  }).parse();
  const body = article?.content ? textOf(article.content) : "";
  const title = article?.title?.replace(/\s+/g, " ").trim();
  return title && body && !body.startsWith(title) ? `${title}\n\n${body}` : body;
}
