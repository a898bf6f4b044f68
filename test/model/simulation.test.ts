import { availableParallelism } from "node:os";
import { expect, test } from "vitest";
import { CAUSES } from "../support/simulation/causes.ts";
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

test.each([
  ["A node is active whatever becomes of its runtime", "stopRuntime", 1, /w\/0 is active, though containerd/],
  ["Workers restart without waiting for their turn", "changeWorkers", 2, /restarted at once, in a batch of 1/],
])("it notices when: %s", async (cause, operation, w, violation) => {
  const hooks = Number.POSITIVE_INFINITY;
  const shape = { seed: 1, etcd: 1, cp: 1, w, lb: 0, ipv6: false, version: "3.6.11" };
  const examples = [{ shape, hooks, steps: [{ operation, picks: [1, 0, 0], hooks, width: 1 }] }];
  const { failure } = await launch([{ seed: 1, histories: 1, shrink: false, examples }], { edits: CAUSES[cause] });
  expect(failure).toMatch(violation);
});
