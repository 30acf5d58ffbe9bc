import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { stepReference } from "../scripts/step-reference.ts";

test('the step reference matches the schemas (if not, run "npm run docs")', () => {
  expect(readFileSync("docs/steps.md", "utf8")).toBe(stepReference());
});
