/** Which planted near-duplicates `near-dedup` finds, by their true similarity, which is worked out here with plain sets. */
import { join } from "node:path";
import {
  dataPath,
  freshFolder,
  linesOf,
  percent,
  printTable,
  runSteps,
  seededRandom,
  writeJsonLines,
} from "./support.ts";

const random = seededRandom(2);
const texts = linesOf(dataPath("prose/originals.jsonl")).map((line) => (JSON.parse(line) as { text: string }).text);

function jaccard(a: string, b: string, size: number): number {
  const [first, second] = [a, b].map((text) => {
    const words = text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
    return new Set(
      words.slice(0, words.length - size + 1).map((_, index) => words.slice(index, index + size).join(" ")),
    );
  });
  const shared = [...first!].filter((shingle) => second!.has(shingle)).length;
  return shared / (first!.size + second!.size - shared);
}

/** Words replaced here and there, or an end cut off, lightly or heavily. */
function edited(text: string): string {
  const words = text.split(" ");
  const amount = random() < 0.5 ? 0.02 * random() : 0.25 * random();
  if (random() < 0.3) return words.slice(0, words.length * (1 - 3 * amount)).join(" ");
  return words.map((word) => (random() < amount ? `x${Math.floor(random() * 1e6)}` : word)).join(" ");
}

const copies = texts.map(edited);
const folder = freshFolder("web");
writeJsonLines(
  join(folder, "d.jsonl"),
  [...texts, ...copies].map((text, id) => ({ id, text })),
);
const query = runSteps(folder, { raw: { uses: "read", sources: ["d.jsonl"] }, grouped: { uses: "near-dedup" } });
const groups = query<{ group_id: string }>(
  "SELECT group_id FROM (FROM grouped UNION ALL BY NAME FROM grouped_rejected) ORDER BY position",
).map((row) => row.group_id);
const all = [...texts, ...copies];
const rows = [3, 5].map((size) => {
  const planted = texts.map((text, index) => ({
    similarity: jaccard(text, copies[index]!, size),
    isJoined: groups[index] === groups[texts.length + index],
  }));
  const [high, low] = [
    planted.filter(({ similarity }) => similarity >= 0.9),
    planted.filter(({ similarity }) => similarity < 0.5),
  ];
  const leastJoined = Math.min(
    ...groups.map((group, index) => jaccard(all[index]!, all[Number(group.slice(2))]!, size)),
  );
  const joined = (pairs: typeof planted): number => pairs.filter(({ isJoined }) => isJoined).length;
  return [
    `word ${size}-grams`,
    high.length,
    percent(joined(high), high.length),
    low.length,
    joined(low),
    leastJoined.toFixed(2),
  ];
});
printTable("One edited copy of each document", [
  ["similarity by", "pairs at 0.9 or more", "found", "pairs under 0.5", "joined", "least in any group"],
  ...rows,
]);
