/** Finds where, in a run of unrelated pairs, the translations are in fact a few rows further up or down. */
import type { PairModel } from "./pair-model.ts";
import type { Terms } from "./terms.ts";

export const MAX_SHIFT = 3;
/** The log-odds against a change of offset from one row to the next. */
const CHANGE_COST = 9;
/** No single pair decides a run. */
const MAX_EVIDENCE = 8;

export interface PlacedPair {
  position: number;
  sides: Terms[];
}

/**
 * For each pair, by how many positions its second side is displaced: with offset k, the translation of row i is in
 * row i + k. Undefined where no offset fits. It is the likeliest path of offsets, so each row leans on its neighbours.
 */
export function findOffsets(model: PairModel, pairs: PlacedPair[]): (number | undefined)[] {
  const byPosition = new Map(pairs.map((pair) => [pair.position, pair]));
  const offsets = [undefined, ...Array.from({ length: 2 * MAX_SHIFT + 1 }, (_, index) => index - MAX_SHIFT)];
  let totals = offsets.map(() => 0);
  const cameFrom = pairs.map(({ position, sides }) => {
    const best = totals.indexOf(Math.max(...totals));
    const sources = totals.map((total, state) => (total >= totals[best]! - CHANGE_COST ? state : best));
    totals = offsets.map((offset, state) => {
      const partner = offset === undefined ? undefined : byPosition.get(position + offset);
      const evidence = partner ? model.score(sides[0]!, partner.sides[1]!).unrelated : 0;
      const carried = totals[sources[state]!]! - (sources[state] === state ? 0 : CHANGE_COST);
      return carried + Math.max(-MAX_EVIDENCE, Math.min(MAX_EVIDENCE, evidence));
    });
    return sources;
  });
  const path: (number | undefined)[] = new Array(pairs.length);
  for (
    let row = pairs.length - 1, state = totals.indexOf(Math.max(...totals));
    row >= 0;
    state = cameFrom[row--]![state]!
  ) {
    path[row] = offsets[state];
  }
  return path;
}
