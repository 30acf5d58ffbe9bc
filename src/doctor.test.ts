import { readdirSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { DEVICES } from "../test/devices.ts";
import { workspace } from "../test/support.ts";

test("doctor needs no project, says what works and how to add the rest, and leaves no device id behind", () => {
  const space = workspace();
  for (const name of ["HOME", "XDG_CACHE_HOME"]) vi.stubEnv(name, space.dir);
  vi.stubEnv("ORT_DISABLE_TELEMETRY", "");
  vi.stubEnv("MESA_SHADER_CACHE_DISABLE", "true");
  vi.stubEnv("CUDA_CACHE_DISABLE", "1");
  vi.stubEnv("NODE_DISABLE_COMPILE_CACHE", "1");
  const { status, stdout } = space.cli("doctor", "--json");
  const checks = Object.fromEntries(JSON.parse(stdout).map((check) => [check.name, check]));
  expect(status).toBe(0);
  for (const { name, device } of DEVICES) {
    const { works, advice } = checks[`device ${name}`];
    expect([works, advice === undefined]).toEqual([Boolean(device), Boolean(device)]);
  }
  expect(Object.keys(checks)).toEqual(expect.arrayContaining(["cld", "node-llama-cpp"]));
  expect(readdirSync(space.dir)).toEqual([]);
});
