import { expect, test } from "vitest";
import { Excuses } from "../support/simulation/excuses.ts";

const rejected = (reason) => ({
  unit: "cp/0",
  kind: "hook",
  hook: "start",
  exit: 1,
  error: `cannot apply changes: ${reason}`,
});

test.each([
  ["disconnected", "connection is shut down"],
  ["deposed", 'prerequisites failed: "cp/0" is not leader of "cp"'],
  ["overtaken", 'granting secrets access: cannot grant dying "unit-w-1" access to secret'],
])("the simulation excuses a unit that was %s, for one hook", (fault, reason) => {
  const excuses = new Excuses();
  excuses[fault].add("cp/0");
  excuses.judge(rejected(reason));
  expect(() => excuses.judge(rejected(reason))).toThrow("cp/0 failed in start");
});

test("it excuses a grant on a dying relation, but not in the retry too", () => {
  const excuses = new Excuses();
  const entry = rejected(
    'granting secrets access: cannot grant access to secret in scope of "relation-a" which is not alive',
  );
  excuses.judge(entry);
  expect(() => excuses.judge(entry)).toThrow("cp/0 failed in start");
});

test.each([
  'creating secrets: secret with label "cluster" already exists',
  "removing secrets: secret revision a/1 not found",
  "granting secrets access: cannot change secret permission scope",
  "permission denied",
])("it never excuses %j", (reason) => {
  const excuses = new Excuses();
  for (const fault of ["disconnected", "deposed", "overtaken"]) excuses[fault].add("cp/0");
  expect(() => excuses.judge(rejected(reason))).toThrow("cp/0 failed in start");
});
