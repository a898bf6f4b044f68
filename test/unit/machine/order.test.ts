import { expect, test } from "vitest";
import { compareVersions } from "../../../src/machine/order.ts";

test("versions are ordered by their numbers, and a series comes before its releases", () => {
  const ordered = ["1.9.11", "1.34.3", "1.34.10", "3.5", "3.5.0", "3.5.9", "3.5.13", "3.6", "3.10.1"];
  expect(ordered.toReversed().sort(compareVersions)).toEqual(ordered);
  expect(compareVersions("3.5.13", "3.5.13")).toBe(0);
});
