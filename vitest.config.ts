import { defineConfig } from "vitest/config";

export default defineConfig({
  // Generated code and examples import the package by name; this condition points that at the source.
  ssr: { resolve: { conditions: ["kubeloom-source", "node"] } },
  test: {
    include: ["test/**/*.test.ts", "examples/**/*.test.ts"],
    exclude: ["**/node_modules/**", "**/fixtures/**"],
    globalSetup: ["test/support/global-setup.ts"],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Most test files wait on an apiserver rather than on the processor.
    maxWorkers: 3,
    maxConcurrency: 16,
  },
});
