import { expect, test } from "vitest";
import { objectionToMove } from "../../../src/kubernetes/skew.ts";

const clusterOf = (minors) =>
  Object.entries(minors).map(([name, minor]) => ({
    name,
    version: `1.${minor}.0`,
    isControlPlane: name.startsWith("cp"),
  }));

test.each([
  [{ cp0: 33, cp1: 33, w: 33 }, "cp0", 34, undefined],
  [{ cp0: 34, cp1: 34, w: 33 }, "w", 34, undefined],
  [{ cp0: 34, cp1: 33, w: 33 }, "w", 34, "w (1.34.0) is ahead of the control plane on cp1 (1.33.0)"],
  [{ cp0: 34, cp1: 33, w: 33 }, "cp0", 35, "cp1 (1.33.0) is 2 minor versions behind cp0 (1.35.0)"],
  [{ cp0: 34, w: 31 }, "cp0", 35, "w (1.31.0) is 4 minor versions behind cp0 (1.35.0)"],
  [{ cp0: 34, w: 34 }, "cp0", 33, "w (1.34.0) is ahead of the control plane on cp0 (1.33.0)"],
  [{ cp0: 35, w: 29 }, "w", 30, undefined],
  [{ w: 33 }, "w", 34, undefined],
])("in %j, the objection to moving %s to 1.%i is: %s", (minors, name, minor, objection) => {
  expect(objectionToMove(clusterOf(minors), name, `1.${minor}.0`)).toBe(objection);
});
