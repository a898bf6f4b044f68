import { merged, sameData } from "./data.ts";
import { addressKeys } from "./network.ts";
import { SortedSet } from "./sorted-set.ts";
import type { Bag, Data, Membership, Side, Unit } from "./state.ts";
import type { World } from "./world.ts";

/** The side that this one sees: itself, among peers. */
export function opposite(side: Side): Side {
  return side.relation.sides.find((other) => other !== side) ?? side;
}

export const isPeer = (side: Side): boolean => side.endpoint.role === "peer";

/** The units in scope that this one sees, and that see it. */
function counterparts(membership: Membership): Membership[] {
  const other = opposite(membership.side);
  if (!other.relation.container) return [...other.scope].filter((each) => each !== membership);
  const principal = membership.unit.principal ?? membership.unit;
  return [principal, ...principal.subordinates]
    .flatMap((unit) => unit.memberships.get(other) ?? [])
    .filter((each) => each !== membership && other.scope.has(each));
}

/** Works out which hook, if any, `observer` owes for one remote unit. */
export function compare(observer: Membership, name: string): void {
  const remote = opposite(observer.side).entered.get(name);
  const current = remote?.present && !observer.dying && observer.unit.life === "alive" ? remote.bag.version : undefined;
  const handled = observer.members.get(name);
  observer.due.departed.toggle(name, handled !== undefined && current === undefined);
  observer.due.joined.toggle(name, handled === undefined && current !== undefined);
  observer.due.changed.toggle(name, handled !== undefined && current !== undefined && handled !== current);
}

function tellCounterparts(world: World, membership: Membership): void {
  for (const observer of counterparts(membership)) {
    compare(observer, membership.alias);
    world.wake(observer.unit);
  }
}

/** Puts a unit in scope, and tells nobody. */
export function addMembership(world: World, unit: Unit, side: Side): Membership {
  const membership: Membership = {
    unit,
    side,
    alias: `${side.alias}/${unit.number}`,
    bag: { data: merged({}, addressKeys(unit.machine, world.isJuju4)), version: 1 },
    present: true,
    created: false,
    dying: false,
    applicationVersion: 0,
    changedPending: undefined,
    members: new Map(),
    due: { departed: new SortedSet(), joined: new SortedSet(), changed: new SortedSet() },
    cache: new Map(),
  };
  unit.memberships.set(side, membership);
  side.entered.set(membership.alias, membership);
  side.scope.add(membership);
  return membership;
}

export function enterScope(world: World, unit: Unit, side: Side): Membership {
  const membership = addMembership(world, unit, side);
  if (unit.application.leader === unit) side.relation.status = "joined";
  for (const remote of counterparts(membership)) compare(membership, remote.alias);
  tellCounterparts(world, membership);
  return membership;
}

/** The other side sees a unit depart as soon as it is dying, which may be long before it has left. */
export function announceDeparture(world: World, membership: Membership): void {
  if (!membership.present) return;
  membership.present = false;
  tellCounterparts(world, membership);
}

/** Only a net change counts: writing the same data wakes nobody. */
export function writeBag(bag: Bag, data: Data): boolean {
  if (sameData(bag.data, data)) return false;
  bag.data = data;
  bag.version += 1;
  return true;
}

export function writeUnitBag(world: World, membership: Membership, data: Data): void {
  if (writeBag(membership.bag, data)) tellCounterparts(world, membership);
}

export function writeApplicationBag(world: World, side: Side, data: Data): void {
  if (writeBag(side.bag, data)) for (const { unit } of opposite(side).scope) world.wake(unit);
}
