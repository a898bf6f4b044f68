import { JujuError } from "./errors.ts";
import type { Application, Unit } from "./state.ts";
import type { World } from "./world.ts";

export function giveLease(world: World, application: Application, unit: Unit | undefined): void {
  if (unit && unit.machine.power !== "on")
    throw new JujuError(`unit "${unit.id}" cannot lead: its agent is not running`);
  if (application.leader) world.wake(application.leader);
  application.leader = unit;
  if (unit) world.wake(unit);
}

/** If the lease is free, one of the running agents claims it. */
export function elect(world: World, application: Application): void {
  if (application.leader) return;
  const running = [...application.units].filter((unit) => unit.machine.power === "on");
  const alive = running.filter((unit) => unit.life === "alive");
  giveLease(world, application, world.random.pick(alive.length > 0 ? alive : running));
}

export function releaseLease(world: World, unit: Unit): void {
  if (unit.application.leader !== unit) return;
  giveLease(world, unit.application, undefined);
  elect(world, unit.application);
}
