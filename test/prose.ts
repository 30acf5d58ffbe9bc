import { seededRandom } from "./support.ts";

const CLAUSES = [
  "the keeper walks along the old harbour wall",
  "these boats are painted every spring",
  "we can see a light from the hill",
  "she has mended the long green net",
  "they sell fresh bread near the station",
];

/** Distinct English documents that every traditional operation fits. */
export function proseDocuments(count, { seed = 1, sentences = 3 } = {}) {
  const random = seededRandom(seed);
  const sentence = (id) => `On day ${id}, ${CLAUSES[Math.floor(random() * CLAUSES.length)]}.`;
  return Array.from({ length: count }, (_, id) => ({
    id,
    text: Array.from({ length: 1 + Math.floor(random() * sentences) }, () => sentence(id)).join(" "),
  }));
}
