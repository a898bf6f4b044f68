import { addUnit } from "./applications.ts";
import { declares } from "./metadata.ts";
import { destroyUnit, leaveScope } from "./removal.ts";
import { compare, enterScope, isPeer, opposite } from "./scope.ts";
import type { Hook, Membership, RelationEventKind, Side, Unit } from "./state.ts";
import type { World } from "./world.ts";

const isSubordinate = (side: Side) => side.application.charm.description.metadata.subordinate === true;

/** A subordinate does not see its application's container relations with other principals. */
function isVisible(unit: Unit, side: Side): boolean {
  const other = opposite(side);
  if (!unit.principal || !side.relation.container) return true;
  return other.application === unit.principal.application || isSubordinate(other);
}

function join(world: World, unit: Unit, side: Side): void {
  const other = opposite(side);
  if (side.relation.container && !unit.principal && isSubordinate(other)) {
    const existing = [...unit.subordinates].find(({ application }) => application === other.application);
    // The last subordinate must be gone before the principal can get another.
    if (existing?.life === "dying") return;
    if (!existing) addUnit(world, other.application, unit.machine, { principal: unit });
  }
  enterScope(world, unit, side);
}

/** A subordinate lives only as long as its principal, and a container relation with it. */
export function isOrphaned({ principal, application }: Unit): boolean {
  if (!principal) return false;
  const holds = (side: Side) =>
    side.relation.container && side.relation.life === "alive" && opposite(side).application === principal.application;
  return ![...application.sides].some(holds);
}

/** Enters the relations that are new to a unit, and leaves those that need no more hooks. */
export function synchronizeScopes(world: World, unit: Unit): void {
  const leaving = unit.life === "dying";
  if (leaving) for (const subordinate of unit.subordinates) destroyUnit(world, subordinate);
  for (const side of leaving ? [] : unit.application.sides) {
    if (side.relation.life !== "alive" || unit.memberships.has(side)) continue;
    if (declares(unit.charm.description, side.endpoint.name) && isVisible(unit, side)) join(world, unit, side);
  }
  for (const membership of unit.memberships.values()) {
    const { side, members } = membership;
    if (side.relation.life !== "alive" && !membership.dying) {
      membership.dying = true;
      for (const name of members.keys()) compare(membership, name);
    }
    if (!leaving && !membership.dying) continue;
    const withdrawn = isPeer(side) && !declares(unit.application.charm.description, side.endpoint.name);
    if (withdrawn || side.endpoint.implicit || (isPeer(side) && members.size === 0)) leaveScope(world, membership);
  }
}

export function relationHook(
  membership: Membership,
  kind: RelationEventKind,
  { remoteUnit, departingUnit }: { remoteUnit?: string | undefined; departingUnit?: string | undefined } = {},
): Hook {
  const { side, unit } = membership;
  const env: Record<string, string> = {
    JUJU_RELATION: side.endpoint.name,
    JUJU_RELATION_ID: `${side.endpoint.name}:${side.id}`,
    JUJU_REMOTE_APP: opposite(side).alias,
    JUJU_REMOTE_UNIT: remoteUnit ?? "",
  };
  if (kind === "departed") {
    const leaving = unit.life === "dying" || unit.application.dying;
    env.JUJU_DEPARTING_UNIT = departingUnit ?? (leaving ? unit.name : (remoteUnit ?? ""));
  }
  return { name: `${side.endpoint.name}-relation-${kind}`, env, relation: { kind, membership, remoteUnit } };
}

function unitHook(membership: Membership, kind: "joined" | "changed" | "departed", remoteUnit: string): Hook {
  const version = opposite(membership.side).entered.get(remoteUnit)?.bag.version ?? 0;
  const handled = () => {
    if (kind === "departed") membership.members.delete(remoteUnit);
    else membership.members.set(remoteUnit, version);
    membership.changedPending = kind === "joined" ? remoteUnit : undefined;
    compare(membership, remoteUnit);
  };
  return { ...relationHook(membership, kind, { remoteUnit }), handled };
}

export function createdHook(membership: Membership): Hook | undefined {
  if (membership.created || membership.dying || membership.side.endpoint.implicit) return undefined;
  const handled = () => {
    membership.created = true;
  };
  return { ...relationHook(membership, "created"), handled };
}

/** The next hook of one relation, in Juju's order. */
export function nextRelationHook(world: World, membership: Membership): Hook | undefined {
  const { side, due, changedPending } = membership;
  if (side.endpoint.implicit) return undefined;
  if (changedPending) return unitHook(membership, "changed", changedPending);
  if (due.departed.first) return unitHook(membership, "departed", due.departed.first);
  if (membership.dying || membership.unit.life === "dying") {
    return { ...relationHook(membership, "broken"), handled: () => leaveScope(world, membership) };
  }
  const { version } = opposite(side).bag;
  if (version !== membership.applicationVersion) {
    const handled = () => {
      membership.applicationVersion = version;
    };
    return { ...relationHook(membership, "changed"), handled };
  }
  if (due.joined.first) return unitHook(membership, "joined", due.joined.first);
  return due.changed.first ? unitHook(membership, "changed", due.changed.first) : undefined;
}
