import { setTimeout as sleep } from "node:timers/promises";
import type { UnitView } from "../../../src/testing/juju/index.ts";
import { controller } from "../client/controller.ts";
import type { Snapshot } from "../controller/api.ts";

const POLL_MS = 500;

/** What is still awaited; nothing once the goal is reached. Throws if it never will be. */
export type Goal = (snapshot: Snapshot) => string[];

export function describeUnit({ id, status }: UnitView): string {
  return `${id} is ${status.status}${status.message && `: ${status.message}`}`;
}

export const settled: Goal = ({ machines, units, idle }) => {
  const broken = machines.find(({ fault }) => fault);
  if (broken) throw new Error(`Machine ${broken.id} failed: ${broken.fault}`);
  const failed = units.find(({ agent, forced }) => agent.status === "error" && !forced);
  if (failed) {
    throw new Error(`${failed.id}: ${failed.status.message}. See "lab/juju debug-log --replay -i ${failed.id}".`);
  }
  if (idle) return [];
  const busy = units.filter(({ agent }) => agent.status === "executing" || agent.status === "allocating");
  if (busy.length === 0) return ["a machine is starting or stopping, or a removal is being forced"];
  return busy.map(({ id, agent }) => `${id} is ${agent.message || agent.status}`);
};

export const allActive: Goal = (snapshot) => {
  const busy = settled(snapshot);
  // While hooks run, a unit may be blocked on something that is on its way.
  const blocked = snapshot.idle && snapshot.units.find(({ status }) => status.status === "blocked");
  if (blocked) throw new Error(describeUnit(blocked));
  return [...snapshot.units.filter(({ status }) => status.status !== "active").map(describeUnit), ...busy];
};

export async function waitUntil(goal: Goal, seconds: number, watch?: (snapshot: Snapshot) => void): Promise<void> {
  const deadline = performance.now() + seconds * 1000;
  for (;;) {
    const snapshot = await controller.snapshot();
    watch?.(snapshot);
    const awaited = goal(snapshot);
    if (awaited.length === 0) return;
    if (performance.now() > deadline) throw new Error(`Gave up after ${seconds} s: ${awaited.join("; ")}`);
    await sleep(POLL_MS);
  }
}
