import { agentDirectory } from "./environment.ts";
import { releaseLease } from "./leadership.ts";
import { announceDeparture, compare } from "./scope.ts";
import { forgetSecretsOf } from "./secrets.ts";
import type { Application, Membership, Relation, Unit } from "./state.ts";
import { releaseStorage } from "./storage.ts";
import type { World } from "./world.ts";

/** Marks a unit as dying. One whose agent never ran goes at once. */
export function destroyUnit(world: World, unit: Unit): void {
  if (!unit.agent.hasRun) {
    removeUnit(world, unit);
    return;
  }
  if (unit.life !== "alive") return;
  unit.life = "dying";
  for (const membership of unit.memberships.values()) {
    announceDeparture(world, membership);
    for (const name of membership.members.keys()) compare(membership, name);
  }
  world.wake(unit);
}

export function removeUnit(world: World, unit: Unit): void {
  const { application, machine, principal } = unit;
  if (unit.life === "dead") return;
  unit.life = "dead";
  if (machine.lock?.unit === unit) machine.lock.abort.abort("the unit was removed");
  for (const subordinate of unit.subordinates) removeUnit(world, subordinate);
  for (const membership of unit.memberships.values()) leaveScope(world, membership);
  for (const storage of unit.storage.values()) releaseStorage(world, unit, storage);
  for (const { task, finish } of unit.agent.jobs.splice(0)) {
    Object.assign(task, { status: "failed", message: "the unit was removed" });
    finish();
  }
  world.units.delete(unit.id);
  world.forcedSteps.delete(unit);
  application.units.delete(unit);
  machine.units.delete(unit);
  principal?.subordinates.delete(unit);
  world.rest(unit);
  world.wakeAll(machine.units);
  forgetSecretsOf(world, unit);
  releaseLease(world, unit);
  world.driver.recall?.(machine.id, agentDirectory(unit));
  if (machine.units.size === 0 && world.machines.delete(machine.id)) world.driver.release?.(machine.id);
  removeIfUnused(world, application);
}

export function leaveScope(world: World, membership: Membership): void {
  membership.unit.memberships.delete(membership.side);
  vacateScope(world, membership);
}

/** The controller's half of leaving: the unit's agent may still run the relation's hooks. */
export function vacateScope(world: World, membership: Membership): void {
  const { side } = membership;
  announceDeparture(world, membership);
  side.scope.delete(membership);
  if (side.relation.life === "dying") removeIfEmpty(world, side.relation);
}

/** A relation lingers until every unit has left it. */
export function destroyRelation(world: World, relation: Relation): void {
  if (relation.life === "dead") return;
  relation.life = "dying";
  for (const { application } of relation.sides) world.wakeAll(application.units);
  removeIfEmpty(world, relation);
}

function removeIfEmpty(world: World, relation: Relation): void {
  if (relation.sides.every(({ scope }) => scope.size === 0)) removeRelation(world, relation);
}

export function removeRelation(world: World, relation: Relation): void {
  relation.life = "dead";
  world.relations.delete(relation.key);
  world.forcedSteps.delete(relation);
  for (const side of relation.sides) {
    const { application } = side;
    application.sides.delete(side);
    for (const secret of [application, ...application.units].flatMap(({ secrets }) => [...secrets])) {
      for (const [subject, scope] of secret.grants) if (scope === side) secret.grants.delete(subject);
    }
    removeIfUnused(world, application);
  }
}

export function destroyApplication(world: World, application: Application): void {
  application.dying = true;
  for (const side of application.sides) destroyRelation(world, side.relation);
  for (const unit of application.units) destroyUnit(world, unit);
  removeIfUnused(world, application);
}

function removeIfUnused(world: World, application: Application): void {
  if (!application.dying || application.units.size > 0 || application.sides.size > 0) return;
  if (world.applications.get(application.id) === application) world.applications.delete(application.id);
  forgetSecretsOf(world, application);
  world.announce();
}
