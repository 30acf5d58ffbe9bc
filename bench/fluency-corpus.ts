import { join } from "node:path";
import { dataPath, freshFolder, linesOf, writeJsonLines } from "./support.ts";

/** Writes `size` documents, by repeating the prose with a mark that keeps each copy and its page distinct. */
export function proseCorpus(size: number): string {
  const prose = linesOf(dataPath("prose/originals.jsonl")).map((line) => JSON.parse(line) as Record<string, string>);
  const rows = Array.from({ length: size }, (_, index) => {
    const { id, text, license } = prose[index % prose.length]!;
    const copy = Math.floor(index / prose.length);
    return { id: `${copy}/${id}`, page: `${copy}/${id!.split("#")[0]}`, text: `Copy ${copy}. ${text}`, license };
  });
  const path = join(freshFolder(`prose-${size}`), "prose.jsonl");
  writeJsonLines(path, rows);
  return path;
}
