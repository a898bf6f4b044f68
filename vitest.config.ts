import { defineConfig } from "vitest/config";
import { SimulationFirst } from "./test/support/sequencer.ts";

const MINUTE = 60_000;

const inProcess = {
  testTimeout: 2 * MINUTE,
  hookTimeout: 2 * MINUTE,
  isolate: false,
  setupFiles: ["test/support/setup.ts"],
};

// There is one lab per host, so the suites that use it run a file at a time.
const onTheLab = {
  fileParallelism: false,
  testTimeout: 10 * MINUTE,
  hookTimeout: 15 * MINUTE,
  tags: [{ name: "slow", description: "Left out of .ci/run without --all, so no other test may depend on it." }],
};

export default defineConfig({
  test: {
    maxWorkers: "100%",
    sequence: { sequencer: SimulationFirst },
    projects: [
      { test: { name: "unit", include: ["test/{unit,hooks}/**/*.test.ts"], ...inProcess } },
      { test: { name: "model", include: ["test/model/**/*.test.ts"], ...inProcess } },
      { test: { name: "cluster", include: ["test/cluster/**/*.test.ts"], ...onTheLab } },
      { test: { name: "upkeep", include: ["test/upkeep/*.test.ts"], ...onTheLab } },
      { test: { name: "interop", include: ["test/interop/**/*.test.ts"], ...onTheLab } },
    ],
  },
});
