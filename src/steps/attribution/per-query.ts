/** The strongest proponents and opponents of each single query. */

export interface Leader<Item> {
  item: Item;
  score: number;
}

export const SIDES = { proponents: 1, opponents: -1 };
export type Side = keyof typeof SIDES;

export class Leaders<Item> {
  /** For each query, its best so far, the best first. Of equal scores, the one offered first leads. */
  readonly lists: Record<Side, Leader<Item>[][]>;

  constructor(
    queries: number,
    private readonly size: number,
  ) {
    const empty = (): Leader<Item>[][] => Array.from({ length: queries }, () => []);
    this.lists = { proponents: empty(), opponents: empty() };
  }

  /** Returns whether the score leads on either side so far, or ties with one that does. */
  offer(query: number, score: number, item: Item): boolean {
    const isProponent = this.insert(this.lists.proponents[query]!, SIDES.proponents, score, item);
    return this.insert(this.lists.opponents[query]!, SIDES.opponents, score, item) || isProponent;
  }

  private insert(list: Leader<Item>[], sign: number, score: number, item: Item): boolean {
    if (list.length === this.size && sign * score < sign * list.at(-1)!.score) return false;
    list.splice(list.findLastIndex((other) => sign * other.score >= sign * score) + 1, 0, { item, score });
    list.length = Math.min(list.length, this.size);
    return true;
  }
}
