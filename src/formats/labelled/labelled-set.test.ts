import { expect, test } from "vitest";
import { workspace } from "../../../test/support.ts";
import { labelledRecords, readLabelledSet } from "./labelled-set.ts";

async function ratingsIn(csv) {
  const { items } = await readLabelledSet(labelledRecords([workspace({ "a.csv": csv }).path("a.csv")]), {});
  return items.map(({ rating }) => rating);
}

test.each([
  ["Text,Label\na,TRUE\nb,False\n", [1, 0]],
  ["text,rating\na,1.5\nb,2\nTotal,3.5\n", [1.5, 2]],
  ["text,rating\na,1.5\nb,2\nTotal,3\n", [1.5, 2, 3]],
])("%j is read as its author meant it", async (csv, ratings) => {
  expect(await ratingsIn(csv)).toEqual(ratings);
});

test("a file in another encoding is refused", async () => {
  await expect(ratingsIn(Buffer.from("text,rating\ncafé,1\n", "latin1"))).rejects.toThrow("line 2 is not UTF-8");
});
