import { expect, test } from "vitest";
import { projectionMatrix } from "./projection.ts";

// The first bytes that NumPy's generator gives for each name.
test.each([
  ["layers.0.self_attn.q_proj", "left", "0db882272c318bfa31f433efd6be2e3c"],
  ["layers.0.self_attn.q_proj", "right", "4b157b25a002054ed8e071a630cea9f0"],
  ["layers.29.mlp.down_proj", "right", "d0ca228c143d1d3ff637a488df6b2d77"],
])("the signs of %s/%s are Bergson's", (module, side, hex) => {
  const bits = [...BigInt(`0x${hex}`).toString(2).padStart(128, "0")].slice(0, 4 * 31);
  expect([...projectionMatrix(module, side, 4, 31)]).toEqual(bits.map((bit) => Number(bit) - 0.5));
});
