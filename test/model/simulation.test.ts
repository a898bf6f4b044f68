import { availableParallelism } from "node:os";
import { expect, test } from "vitest";
import { launch } from "../support/simulation/launch.ts";

const SEEDS = [1, 2, 3, 4, 5, 6, 7, 8];

test("200 random histories of operations and faults break no promise", { timeout: 15 * 60_000 }, async () => {
  const { histories, failure } = await launch(
    SEEDS.map((seed) => ({ seed, histories: 25, size: "small" })),
    // The other half of the cores runs the other files.
    { threads: Math.min(SEEDS.length, Math.ceil(availableParallelism() / 2)) },
  );
  expect(failure).toBeUndefined();
  expect(histories).toBe(200);
});
