import * as fc from "fast-check";
import { expect, test } from "vitest";
import { bootstrapInterval, kendall, mean, pairAccuracy, pearson, spearman } from "./agreement.ts";
import { Random } from "./random.ts";

const tiedPoints = fc.array(fc.tuple(fc.integer({ min: -3, max: 3 }), fc.integer({ min: 0, max: 4 })), {
  minLength: 2,
});
const sides = (points) => [points.map(([x]) => x), points.map(([, y]) => y)];
const near = (value) => (Number.isNaN(value) ? Number.NaN : expect.closeTo(value, 9));

test("Kendall's tau-b is what going through every pair gives", async () => {
  await fc.assert(
    fc.property(tiedPoints, (points) => {
      const signs = points.flatMap(([a, b]) => points.map(([c, d]) => [Math.sign(a - c), Math.sign(b - d)]));
      const total = (term) => signs.reduce((sum, pair) => sum + term(...pair), 0);
      const expected = total((x, y) => x * y) / Math.sqrt(total((x) => x * x) * total((_, y) => y * y));
      expect(kendall(...sides(points))).toEqual(near(expected));
    }),
  );
});

test("Spearman is Pearson on ranks, with ties sharing theirs", async () => {
  const ranks = (values) =>
    values.map((value) => mean(values.map((other) => Math.sign(value - other))) * values.length);
  await fc.assert(
    fc.property(tiedPoints, (points) => {
      expect(spearman(...sides(points))).toEqual(near(pearson(...sides(points).map(ranks))));
    }),
  );
  expect(pearson([1, 2, 3, 4], [1, 3, 2, 4])).toBeCloseTo(0.8, 12);
  expect(pearson([0.1, 0.1, 0.1], [1, 2, 3])).toBeNaN();
});

test("a tie is wrong, or half right", () => {
  expect([0, 0.5].map((credit) => pairAccuracy([2, 0, -1, 0.1], credit))).toEqual([0.5, 0.625]);
});

test("the interval of a mean is two standard errors, and wider where items come in like groups", () => {
  const values = Array.from({ length: 400 }, (_, index) => index % 2);
  const around = (units) => bootstrapInterval(units, mean, 2000, new Random("test"));
  expect(around(values.map((value) => [value]))).toEqual([0.451, 0.549].map((bound) => expect.closeTo(bound, 2)));
  const [low, high] = around(values.slice(0, 100).map((value) => Array(4).fill(value)));
  expect(high - low).toBeCloseTo(0.196, 1);
});
