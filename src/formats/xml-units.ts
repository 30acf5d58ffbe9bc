/**
 * Streams the repeated elements of an XML file, each parsed by itself, so that one malformed unit costs only itself.
 * The DTD is never read: no entity is fetched or expanded.
 */
import { SaxesParser } from "saxes";
import { UserError } from "../util/errors.ts";
import { type ByteSource, textChunks } from "./encoding.ts";
import { assertRowFits, countLineBreaks, type Fault, INVALID_ENCODING, MAX_DEPTH } from "./entry.ts";

export interface XmlElement {
  name: string;
  attributes: Record<string, string>;
  children: (XmlElement | string)[];
}

export interface XmlUnit {
  line: number;
  raw: string;
  element?: XmlElement;
  fault?: Fault;
}

export interface XmlLayout {
  root: string;
  /** Elements to give whole. */
  units: string[];
  /** Elements, the root among them if wanted, of which only the start tag is given. */
  contexts: string[];
}

/** Names are given without `prefix`. */
function elementParser(prefix = ""): (raw: string, line: number) => XmlUnit {
  const parser = new SaxesParser({ position: false });
  let open: XmlElement[] = [];
  let problem: string | undefined;
  const append = (child: XmlElement | string): void => void open.at(-1)?.children.push(child);
  parser.on("opentag", ({ name, attributes }) => {
    const local = name.startsWith(prefix) ? name.slice(prefix.length) : name;
    const element = { name: local, attributes: attributes as Record<string, string>, children: [] };
    append(element);
    if (open.push(element) > MAX_DEPTH) problem ??= `it nests deeper than the limit of ${MAX_DEPTH} levels`;
  });
  parser.on("closetag", () => open.pop());
  parser.on("text", append);
  parser.on("cdata", append);
  parser.on("error", ({ message }) => {
    problem ??= message.replace(/:.*|\.$/s, "");
  });
  return (raw, line) => {
    if (!raw.isWellFormed()) return { line, raw, fault: INVALID_ENCODING };
    const document: XmlElement = { name: "", attributes: {}, children: [] };
    [open, problem] = [[document], undefined];
    parser.write(raw).close();
    if (problem)
      return { line, raw, fault: { reason: "invalid_xml", detail: `The unit is not well-formed XML: ${problem}.` } };
    return { line, raw, element: document.children[0] as XmlElement };
  };
}

/** Matches the start of a comment or of CDATA, or a tag of the layout: its slash, its prefix and its name. */
function landmarkPattern({ root, units, contexts }: XmlLayout, prefix: string): RegExp {
  const names = [root, ...units, ...contexts].join("|");
  return new RegExp(`<!--|<!\\[CDATA\\[|<(/?)(${prefix})(${names})(?:\\s(?:[^<>"']|"[^"<]*"|'[^'<]*')*)?/?>`, "g");
}

export async function* xmlUnits(file: ByteSource, layout: XmlLayout, encoding?: string): AsyncGenerator<XmlUnit[]> {
  // The root may have a prefix, as in <x:worksheet>. Its own elements then have the same one.
  let landmark = landmarkPattern(layout, "[\\w-]+:|");
  let parse = elementParser();
  let text = "";
  let scanned = 0;
  let unitStart = -1;
  let counted = 0;
  let line = 1;
  let root: "unseen" | "open" | "closed" = "unseen";
  const lineAt = (offset: number): number => {
    line += countLineBreaks(text, counted, offset);
    counted = offset;
    return line;
  };

  for await (const chunk of textChunks(file, encoding)) {
    text += chunk;
    const units: XmlUnit[] = [];
    const finishUnit = (end: number): void => {
      if (unitStart >= 0) units.push(parse(text.slice(unitStart, end), lineAt(unitStart)));
      unitStart = -1;
    };
    for (;;) {
      landmark.lastIndex = scanned;
      const match = landmark.exec(text);
      if (!match) {
        // A tag may be cut by the end of the chunk.
        scanned = Math.max(scanned, text.lastIndexOf("<"));
        break;
      }
      const [tag, closing, prefix, name] = match;
      if (name === undefined) {
        const end = text.indexOf(tag === "<!--" ? "-->" : "]]>", match.index);
        scanned = end < 0 ? match.index : end;
        if (end < 0) break;
        continue;
      }
      scanned = landmark.lastIndex;
      const isUnit = layout.units.includes(name);
      // Any other landmark also ends an open unit, which the parser then finds unclosed.
      finishUnit(isUnit && closing ? scanned : match.index);
      if (name === layout.root && root === "unseen")
        [landmark, parse] = [landmarkPattern(layout, prefix!), elementParser(prefix)];
      if (name === layout.root) root = closing || tag.endsWith("/>") ? "closed" : "open";
      if (closing) continue;
      if (isUnit) unitStart = match.index;
      if (isUnit && tag.endsWith("/>")) finishUnit(scanned);
      if (layout.contexts.includes(name)) units.push(parse(tag.replace(/\/?>$/, "/>"), lineAt(match.index)));
    }
    const done = unitStart >= 0 ? unitStart : scanned;
    assertRowFits(text.length - done, file.name, lineAt(done));
    text = text.slice(done);
    [scanned, unitStart, counted] = [scanned - done, Math.min(unitStart, 0), 0];
    yield units;
  }
  if (root === "unseen")
    throw new UserError(`${file.name} has no <${layout.root}> element, so it is not ${layout.root.toUpperCase()}.`);
  if (root === "open") throw new UserError(`${file.name} ends before </${layout.root}>. The file is cut short.`);
}

export function childrenNamed(element: XmlElement, name: string): XmlElement[] {
  return element.children.filter((child): child is XmlElement => typeof child !== "string" && child.name === name);
}

/** Inline elements of TMX and XLIFF that hold the formatting codes of the original file, not language. */
const NATIVE_CODE = new Set(["bpt", "ept", "ph", "it", "ut"]);

export function textOf(element: XmlElement): string {
  return element.children
    .map((child) => (typeof child === "string" ? child : NATIVE_CODE.has(child.name) ? "" : textOf(child)))
    .join("");
}
