/** Cuts CSV and TSV lines into cells. A stray quote costs at most its own line, never the rows after it. */
import { type Fault, MAX_ROW_CHARACTERS } from "./entry.ts";

export interface CellRow {
  line: number;
  cells: string[];
  raw: string;
  fault?: Fault;
}

export interface Dialect {
  delimiter: string;
  /** Undefined, as for TSV: quotes are text, but for a cell that can only have come from a spreadsheet's quoting. */
  quoted?: boolean;
  /** A space follows each delimiter, as in "id, text", and is no part of the cell. */
  isSpaced?: boolean;
}

/** In quotes, with every inner quote doubled, and at least one. */
function isSpreadsheetQuoted(cell: string): boolean {
  const inner = cell.slice(1, -1);
  return (
    cell.startsWith('"') && cell.endsWith('"') && inner.includes('""') && !inner.replaceAll('""', "").includes('"')
  );
}

function unspaced(cell: string): string {
  return cell.replace(/^ /, "");
}

type Parsed = { cells: string[]; lines: number } | "unfinished" | "broken";

/** Parses the record that starts at `lines[first]`. A quoted cell may run over further lines. */
function parseQuoted(lines: string[], first: number, { delimiter, isSpaced }: Dialect): Parsed {
  const cells: string[] = [];
  let index = first;
  let text = lines[index]!;
  let at = 0;
  while (at <= text.length) {
    const plainEnd = text.indexOf(delimiter, at) < 0 ? text.length : text.indexOf(delimiter, at);
    const plain = text.slice(at, plainEnd);
    if (!/^ *"/.test(plain)) {
      cells.push(isSpaced ? unspaced(plain) : plain);
      at = plainEnd + 1;
      continue;
    }
    const opened = index;
    let cell = "";
    at = text.indexOf('"', at) + 1;
    for (;;) {
      const quote = text.indexOf('"', at);
      if (quote < 0) {
        if (cell.length > MAX_ROW_CHARACTERS) return "broken";
        if (++index === lines.length) return "unfinished";
        cell += `${text.slice(at)}\n`;
        [text, at] = [lines[index]!, 0];
        continue;
      }
      cell += text.slice(at, quote);
      at = quote + 1;
      if (text[at] !== '"') break;
      cell += text[at++];
    }
    while (text[at] === " ") at++;
    if (at < text.length && text[at] !== delimiter) {
      // Text goes on after the closing quote, as in: "Yes," he said. So the quotes were part of it.
      if (index > opened) return "broken";
      [cell, at] = [plain, plainEnd];
    }
    cells.push(cell);
    at++;
  }
  return { cells, lines: index - first + 1 };
}

const UNCLOSED: Fault = { reason: "unclosed_quote", detail: "A cell opens a quote that is not closed." };

export class CellSplitter {
  private pending: string[] = [];
  private line = 1;
  /** Once known, a record of several lines must have this many cells, or its opening quote was a stray. */
  width?: number;

  constructor(private readonly dialect: Dialect) {}

  /** The rows that are complete, blank lines apart. */
  push(lines: string[], isLast = false): CellRow[] {
    const { delimiter, quoted } = this.dialect;
    const all = this.pending.length > 0 ? this.pending.concat(lines) : lines;
    const rows: CellRow[] = [];
    let index = 0;
    while (index < all.length) {
      const raw = all[index]!;
      const line = this.line + index;
      if (quoted && raw.includes('"')) {
        const parsed = parseQuoted(all, index, this.dialect);
        if (parsed === "unfinished" && !isLast) break;
        if (
          typeof parsed === "string" ||
          (parsed.lines > 1 && parsed.cells.length !== (this.width ?? parsed.cells.length))
        ) {
          rows.push({ line, cells: [], raw, fault: UNCLOSED });
        } else {
          rows.push({ line, cells: parsed.cells, raw });
          index += parsed.lines - 1;
        }
      } else if (raw.includes(delimiter) || raw.trim() !== "") {
        let cells = raw.split(delimiter);
        if (this.dialect.isSpaced) cells = cells.map(unspaced);
        if (quoted === undefined && raw.includes('""')) {
          cells = cells.map((cell) => (isSpreadsheetQuoted(cell) ? cell.slice(1, -1).replaceAll('""', '"') : cell));
        }
        rows.push({ line, cells, raw });
      }
      index++;
    }
    this.pending = all.slice(index);
    this.line += index;
    return rows;
  }
}
