import { expect, test } from "vitest";
import { allActive, settled } from "../../../lab/src/labctl/waiting.ts";

const model = (workload: string, agent: string, fault?: string) => ({
  idle: agent !== "executing",
  machines: [{ id: "0", fault }],
  units: [{ id: "a/0", status: { status: workload, message: "why" }, agent: { status: agent, message: "" } }],
});

test("a model settles whatever its statuses, but not while a hook runs", () => {
  expect(settled(model("blocked", "idle"))).toEqual([]);
  expect(settled(model("error", "lost"))).toEqual([]);
  expect(settled(model("active", "executing"))).toEqual(["a/0 is executing"]);
});

test("an error or a broken machine ends the wait with its reason", () => {
  expect(() => settled(model("error", "error"))).toThrow("a/0: why");
  expect(() => settled(model("waiting", "allocating", "no disk"))).toThrow("Machine 0 failed: no disk");
});

test("up waits for active units, and gives up on a blocked one only once nothing more will run", () => {
  expect(allActive(model("active", "idle"))).toEqual([]);
  expect(allActive(model("waiting", "idle"))).toEqual(["a/0 is waiting: why"]);
  expect(allActive(model("blocked", "executing"))).toContain("a/0 is blocked: why");
  expect(() => allActive(model("blocked", "idle"))).toThrow("a/0 is blocked: why");
});

test("a unit in error that is being forced out is waited for", () => {
  const units = [{ id: "a/0", agent: { status: "error" }, status: { message: "hook failed" }, forced: true }];
  expect(settled({ machines: [], units, idle: false })).toEqual([expect.stringContaining("being forced")]);
});
