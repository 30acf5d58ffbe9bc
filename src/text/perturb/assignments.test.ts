import { expect, test } from "vitest";
import { Random } from "../../util/random.ts";
import { Dealer } from "./assignments.ts";
import { catalogueWith, operationList, SEVERITIES } from "./catalogue.ts";

function spread(values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return { distinct: counts.size, gap: Math.max(...counts.values()) - Math.min(...counts.values()) };
}

test("assignments are balanced, and 400 long texts cover every pair of the 36 operations", () => {
  const catalogue = operationList.parse([...catalogueWith([]).values()]);
  const dealer = new Dealer(
    catalogue.map(({ id }) => id),
    Object.keys(SEVERITIES),
  );
  const dealt = Array.from({ length: 400 }, (_, n) => dealer.deal(5, new Random(`${n}`)));
  expect(spread(dealt.flatMap(({ operations }) => operations))).toEqual({ distinct: 36, gap: 1 });
  expect(spread(dealt.map(({ severity }) => severity))).toEqual({ distinct: 3, gap: 1 });
  expect(spread(dealt.map(({ operations }) => new Set(operations).size))).toEqual({ distinct: 5, gap: 0 });
  const pairs = dealt.flatMap(({ operations }) =>
    operations.flatMap((a) => operations.filter((b) => a < b).map((b) => `${a} ${b}`)),
  );
  expect(spread(pairs).distinct).toBe(630);
});
