import { defineConfig } from "vitest/config";

const project = (name: string, include: string[], exclude: string[], timeout: number) => ({
  test: { name, include, exclude, testTimeout: timeout, hookTimeout: timeout },
});

export default defineConfig({
  test: {
    // Many tests mostly wait, on locks and on other processes, so there is room for more workers than cores.
    maxWorkers: 3,
    projects: [
      project("unit", ["test/**/*.test.ts"], ["test/e2e/**", "test/shared/**"], 90_000),
      // Needs kube-apiserver, Chromium or Python.
      project("e2e", ["test/e2e/**/*.test.ts"], [], 240_000),
      // Needs other projects' data, which stays out of this repository.
      project("shared", ["test/shared/**/*.test.ts"], [], 240_000),
    ],
  },
});
