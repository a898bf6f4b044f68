import type { MachineSpec } from "./driver.ts";
import { elect, releaseLease } from "./leadership.ts";
import { parseAddresses } from "./network.ts";
import type { Machine } from "./state.ts";
import type { World } from "./world.ts";

export function addMachine(world: World, given: MachineSpec = {}): Machine {
  parseAddresses(given.addresses ?? []);
  const number = world.next("machine");
  const id = String(number);
  const spec = { ...world.driver.provision?.(id), ...given };
  const host = number + 10;
  const machine: Machine = {
    id,
    hostname: spec.hostname ?? `juju-${world.defaultModel.uuid.slice(-6)}-${id}`,
    addresses: spec.addresses ?? [`10.0.${Math.floor(host / 250)}.${(host % 250) + 1}/16`],
    power: spec.pending ? "pending" : "on",
    units: new Set(),
    lock: undefined,
  };
  world.machines.set(id, machine);
  world.announce();
  return machine;
}

export function setAddresses(world: World, machine: Machine, addresses: readonly string[]): void {
  parseAddresses(addresses);
  machine.addresses = [...addresses];
  world.wakeAll(machine.units);
}

export function powerOff(world: World, machine: Machine, keepLeases: boolean): void {
  if (machine.power !== "on") return;
  machine.power = "off";
  machine.lock?.abort.abort("the machine lost power");
  for (const unit of machine.units) {
    for (const membership of unit.memberships.values()) membership.cache.clear();
    if (!keepLeases) releaseLease(world, unit);
  }
  world.announce();
}

export function powerOn(world: World, machine: Machine): void {
  if (machine.power === "on") return;
  machine.power = "on";
  for (const unit of machine.units) {
    unit.agent.rebooted = unit.agent.phase === "started";
    elect(world, unit.application);
  }
  world.wakeAll(machine.units);
}
