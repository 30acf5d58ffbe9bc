import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["src/**/*.test.ts", "test/**/*.test.ts"],
    testTimeout: 60_000,
    unstubEnvs: true,
    setupFiles: ["test/setup.ts"],
  },
});
