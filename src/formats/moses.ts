import { UserError } from "../util/errors.ts";
import type { ByteSource } from "./encoding.ts";
import type { Entries } from "./entry.ts";
import { LineCursor, lineBatches } from "./lines.ts";

/** Pairs line n of one file with line n of the other. */
export async function* mosesEntries(
  [source, target]: [ByteSource, ByteSource],
  [source_lang, target_lang]: string[],
  encoding?: string,
): Entries {
  const targets = new LineCursor(target, encoding);
  let sourceLines = 0;
  let line = 0;
  let isSurplusBlank = true;
  try {
    for await (const lines of lineBatches(source, encoding)) {
      const others = await targets.take(lines.length);
      sourceLines += lines.length;
      isSurplusBlank &&= lines.slice(others.length).every((text) => text.trim() === "");
      yield others.map((text, index) => ({
        line: ++line,
        fields: { source_text: lines[index], source_lang, target_text: text, target_lang },
      }));
    }
    // Blank lines after the last sentence, which editors add, shift nothing.
    if (!(await targets.drain()) || !isSurplusBlank) {
      throw new UserError(
        `${source.name} has ${sourceLines} lines, but ${target.name} has ${targets.taken}. ` +
          "Moses files must have one line for each pair, or every pair after the gap would be wrong.",
      );
    }
  } finally {
    await targets.close();
  }
}
