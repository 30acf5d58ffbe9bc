import { expect, test } from "vitest";
import { gpuCount } from "./resources.ts";

test("the digits in a GPU's type are not a count", () => {
  expect([undefined, 2, "2", "h100", "h100:4", "h100:0"].map((gpus) => gpuCount({ gpus }))).toEqual([0, 2, 2, 1, 4, 0]);
});
