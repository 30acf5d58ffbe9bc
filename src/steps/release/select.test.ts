import { expect, test } from "vitest";
import { runOn } from "../../../test/support.ts";

const ROWS = Array.from({ length: 10 }, (_, id) => ({
  id,
  text: "word ".repeat(id + 1),
  score: id === 9 ? null : id % 5,
  topic: id < 7 ? "a" : "b",
  license: ["MIT", "CC-BY-NC-4.0", undefined][id % 3],
}));
const select = (settings, rows = ROWS, options = {}) =>
  runOn(rows, [], { best: { uses: "select", ...settings } }, options);
const kept = async (...args) => (await select(...args)).column("SELECT upstream_id::INTEGER FROM best");

test.each([
  [{}, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]],
  [{ by: "score", top: 2 }, [3, 4]],
  [{ by: "score", order: "lowest", top: 3 }, [0, 1, 5]],
  [{ by: "score * 10 - position -- a comment", fraction: 0.33 }, [3, 4, 8]],
  [{ by: "score", min: 1, max: 2, where: "topic = 'a'" }, [1, 2, 6]],
  [{ by: "score", top: 1, per: "topic" }, [4, 8]],
  [{ by: "score", fraction: 0.5, per: "topic" }, [1, 2, 3, 4, 8]],
  [{ by: "score", top: 3, groups: "topic", quota: { a: 1 } }, [4, 7, 8]],
  [{ by: "score", tokens: 17, tokenizer: "words" }, [3, 4]],
  [{ by: "score", groups: "topic", mix: { a: 3, b: 1 }, top: 4 }, [2, 3, 4, 8]],
  [{ by: "score", groups: "topic", mix: { a: 1, b: 1 } }, [3, 4, 7, 8]],
  [{ licenses: "mit" }, [0, 3, 6, 9]],
  [{ exclude_licenses: ["unknown", "*-NC*"] }, [0, 3, 6, 9]],
])("%j", async (settings, ids) => {
  expect(await kept(settings)).toEqual(ids);
});

test("each reject says why", async () => {
  const result = await select({ by: "score", min: 1, exclude_licenses: "unknown", quota: 4, top: 2 });
  expect(result.report("best").rejected_by_reason).toEqual({
    license: 3,
    no_score: 1,
    below_min: 1,
    over_quota: 1,
    over_budget: 2,
  });
});

test("a sample follows from the seed and the ids, not from order", async () => {
  const rows = Array.from({ length: 200 }, (_, id) => ({ id, text: "x" }));
  const sample = await kept({ top: 20 }, rows);
  expect((await kept({ top: 20 }, rows.toReversed())).reverse()).toEqual(sample);
  expect(await kept({ top: 20 }, rows, { seed: 1 })).not.toEqual(sample);
});

test.each([
  [{ by: "scor" }, /steps\.best\.by.*scor/s],
  [{ by: "topic" }, /gives VARCHAR, not a number/],
  [{ by: "[score]" }, /gives BIGINT\[\], not a number/],
  [{ mix: { dta: 1 } }, /Did you mean "data"/],
  [{ top: 1, fraction: 0.5 }, /only one of/],
])("%j is refused", (settings, message) => expect(select(settings)).rejects.toThrow(message));
