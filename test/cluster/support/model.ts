/** What `juju status` and the lab's trace show. */
import { expect } from "vitest";
import { eventually, juju, labctl } from "./lab.ts";

export const status = async () => JSON.parse(await juju("status", "--format=json"));

function unitsIn({ applications }) {
  const principals = Object.values(applications).flatMap(({ units = {} }) => Object.entries(units));
  return Object.fromEntries(principals.flatMap((entry) => [entry, ...Object.entries(entry[1].subordinates ?? {})]));
}

/** Every unit's status by its name, subordinates too. */
export const units = async () => unitsIn(await status());

export const unitsOf = async (app: string) => Object.keys(await units()).filter((unit) => unit.startsWith(`${app}/`));

export const leaderOf = async (app: string) =>
  Object.entries(await units()).find(([name, unit]) => name.startsWith(`${app}/`) && unit.leader)[0];

export const addressOf = async (unit: string) => (await units())[unit]["public-address"];

export async function statusOf(unit: string) {
  const { current, message } = (await units())[unit]["workload-status"];
  return `${current}: ${message}`;
}

export async function hostnameOf(unit: string) {
  const model = await status();
  return model.machines[unitsIn(model)[unit].machine].hostname;
}

/** The units that are not active, each with the reason. */
export async function inactiveUnits({ ignoringLost = false } = {}) {
  return Object.entries(await units())
    .filter(([, unit]) => !(ignoringLost && unit["juju-status"].current === "lost"))
    .filter(([, unit]) => unit["workload-status"].current !== "active")
    .map(([name, unit]) => `${name}: ${unit["workload-status"].message}`);
}

/** Waits until no hook is pending and every unit that is on is active, as it would be after its next `update-status`. */
export const allActive = () =>
  eventually(async () => {
    await labctl("settle");
    const inactive = await inactiveUnits({ ignoringLost: true });
    // No hook says that a pod has started or a daemon recovered. This brings forward what Juju does every five minutes.
    await Promise.all(inactive.map((line) => labctl("fire", line.split(":")[0], "update-status")));
    expect(inactive).toEqual([]);
  });

export async function trace() {
  const lines = (await labctl("trace")).split("\n").filter(Boolean);
  return lines.map((line) => JSON.parse(line));
}

export const failedHooks = async () => (await trace()).filter(({ exit }) => exit !== 0);

/** The hooks that ran from when `act` began until the model had settled again. */
export async function hooksDuring(act: () => Promise<unknown>) {
  await labctl("settle");
  const earlier = new Set((await trace()).map(({ seq }) => seq));
  await act();
  await labctl("settle");
  return (await trace()).filter(({ seq }) => !earlier.has(seq));
}

/** The service of each restart during these hooks. */
export const restartsIn = (hooks) => hooks.flatMap(({ restarts }) => restarts);
