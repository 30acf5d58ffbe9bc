import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["src/**/*.test.ts", "test/**/*.test.ts"],
    testTimeout: 90_000,
    // Loading the product again for each file, and leaving a core idle, would double the time.
    isolate: false,
    maxWorkers: "100%",
    unstubEnvs: true,
    setupFiles: ["test/setup.ts"],
  },
});
