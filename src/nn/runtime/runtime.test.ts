import { chmodSync } from "node:fs";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { DEVICES } from "../../../test/devices.ts";
import { workspace } from "../../../test/support.ts";
import { convertFloats } from "../checkpoint/floats.ts";
import { cast, exp } from "../graph/ops.ts";
import { input } from "../graph/tensor.ts";
import { memoryShortage, openDevice } from "./device.ts";
import { Session } from "./session.ts";

const hasCuda = DEVICES.some(({ name, device }) => name === "cuda" && device);

/** Puts on the path an nvidia-smi that lists one GPU. */
function withListedGpu() {
  const space = workspace({ "nvidia-smi": "#!/bin/sh\necho '0, GPU-1a, Some GPU, 1000'\n" });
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
  expect(memoryShortage({ provider: "cuda" }, outputs, () => 1e6)).toMatch(/needs 5.5 GB.*the GPU has 1.0 GB/);
  expect(memoryShortage({ provider: "cpu" }, outputs, () => 1e11)).toMatch(/needs 500.0 TB.*this machine has/);
});

test.each(["float16", "bfloat16"])("numbers are rounded to %s as ONNX Runtime rounds them", async (type) => {
  const magnitudes = fc.tuple(fc.integer({ min: -4096, max: 4096 }), fc.integer({ min: -40, max: 8 }));
  const values = Float32Array.from(fc.sample(magnitudes, 5000), ([digits, power]) => digits * 2 ** power);
  const x = input("x", ["n"]);
  const session = await Session.open({ rounded: cast(cast(x, type), "float32") }, { provider: "cpu" });
  const { rounded } = await session.run([[x, values]]).finally(() => session.close());
  const ours = convertFloats(convertFloats(values.buffer, "float32", type), type, "float32");
  expect(new Float32Array(ours)).toEqual(rounded);
});
