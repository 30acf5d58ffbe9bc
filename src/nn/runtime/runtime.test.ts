import { chmodSync } from "node:fs";
import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import { DEVICES } from "../../../test/devices.ts";
import { workspace } from "../../../test/support.ts";
import { noise } from "../../../test/tiny-models.ts";
import { convertFloats } from "../checkpoint/floats.ts";
import { integerProduct } from "../graph/integer-product.ts";
import { cast, exp, matmul } from "../graph/ops.ts";
import { input, weight } from "../graph/tensor.ts";
import { memoryShortage, openDevice, whyUnusable } from "./device.ts";
import { Session } from "./session.ts";

const hasCuda = DEVICES.some(({ name, device }) => name === "cuda" && device);

/** Puts on the path an nvidia-smi that lists one GPU. */
function withListedGpu() {
  const space = workspace({ "nvidia-smi": "#!/bin/sh\necho '0, GPU-1a, Some GPU, 3000'\n" });
  chmodSync(space.path("nvidia-smi"), 0o755);
  vi.stubEnv("PATH", space.dir);
}

test.skipIf(hasCuda)("a step that was given a GPU never runs on the CPU silently", async () => {
  await expect(openDevice("cuda")).rejects.toThrow(/"cuda" does not work here.*corpusmith doctor/);
  await expect(openDevice("cpu", "bf16")).rejects.toThrow('Device "cpu" has no bf16');
  withListedGpu();
  expect(await openDevice("auto")).toMatchObject({ provider: "cpu", note: expect.stringContaining("NVIDIA GPU") });
  vi.stubEnv("CUDA_VISIBLE_DEVICES", "0");
  await expect(openDevice("auto")).rejects.toThrow("was given a GPU");
  vi.stubEnv("CUDA_VISIBLE_DEVICES", "");
  expect((await openDevice("auto")).note).toBeUndefined();
});

test("a graph that cannot fit is refused with the size that it needs", () => {
  withListedGpu();
  const outputs = [exp(input("x", ["tokens", 1000]))];
  expect(memoryShortage({ provider: "cuda" }, outputs, () => 1000)).toBeUndefined();
  expect(memoryShortage({ provider: "cuda" }, outputs, () => 1e6)).toMatch(/needs 7.0 GB.*the GPU has 3.1 GB/);
  expect(memoryShortage({ provider: "cpu" }, outputs, () => 1e11)).toMatch(/needs 500.0 TB.*this machine has/);
});

test.each(["float16", "bfloat16"])("numbers are rounded to %s as ONNX Runtime rounds them", async (type) => {
  const magnitudes = fc.tuple(fc.integer({ min: -4096, max: 4096 }), fc.integer({ min: -40, max: 8 }));
  const values = Float32Array.from(await fc.sample(magnitudes, 5000), ([digits, power]) => digits * 2 ** power);
  const x = input("x", ["n"]);
  const session = await Session.open({ rounded: cast(cast(x, type), "float32") }, { provider: "cpu" });
  const { rounded } = await session.run([[x, values]]).finally(() => session.close());
  const ours = convertFloats(convertFloats(values.buffer, "float32", type), type, "float32");
  expect(new Float32Array(ours)).toEqual(rounded);
});

test.skipIf(await whyUnusable("cpu", "int8")).each([256, 40])(
  "an 8-bit product of width %i survives a huge value and a row of zeros",
  async (width) => {
    const values = Float32Array.from(noise("x", 3 * width)).fill(0, 2 * width);
    values[5] = 100;
    const x = input("x", ["rows", width]);
    const weights = Float32Array.from(noise("w", 50 * width));
    const matrix = weight({ shape: [50, width], type: "float32" }, () => weights);
    const outputs = { exact: matmul(x, matrix, { transposeB: true }), rounded: integerProduct(x, matrix, false) };
    const session = await Session.open(outputs, { provider: "cpu", isForwardOnly: true });
    const { exact, rounded } = await session.run([[x, values]]).finally(() => session.close());
    const errorOf = (row) => {
      const own = (array) => array.subarray(50 * row, 50 * row + 50);
      return Math.hypot(...own(rounded).map((value, at) => value - own(exact)[at])) / Math.hypot(...own(exact));
    };
    expect(errorOf(0)).toBeLessThan(0.015);
    expect(errorOf(1)).toBeLessThan(0.015);
    expect([...rounded.subarray(100)].map(Math.abs)).toEqual(Array(50).fill(0));
  },
);
