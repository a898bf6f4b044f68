import {
  destroyApplication,
  destroyRelation,
  destroyUnit,
  removeRelation,
  removeUnit,
  vacateScope,
} from "./removal.ts";
import type { Application, Relation, Unit } from "./state.ts";
import { releaseStorage } from "./storage.ts";
import type { World } from "./world.ts";

export interface Force {
  /** The removal begins as any other, and what is still in its way is overridden in steps that are a minute apart. */
  readonly force?: boolean;
  /** With `force`, takes every step at once, so that no teardown hook runs. */
  readonly noWait?: boolean;
}

const MAX_WAIT_MS = 60_000;

/** When a removal was forced or took its last step, and how long it waits for the next. */
interface Pace {
  readonly from: number;
  readonly waitMs: number;
}

export const paceOf = (world: World, { noWait }: Force): Pace => ({
  from: world.now().getTime(),
  waitMs: noWait ? 0 : MAX_WAIT_MS,
});

/** Being forced again changes nothing, unless it is with no wait. */
function schedule(world: World, target: Unit | Relation, { from, waitMs }: Pace, step: (pace: Pace) => void): void {
  const due = from + waitMs;
  const planned = world.forcedSteps.get(target);
  if (target.life === "dead" || (planned && waitMs > 0)) return;
  const take = () => step({ from: due, waitMs });
  world.forcedSteps.delete(target);
  if (waitMs === 0) take();
  else world.forcedSteps.set(target, { due, take });
  world.announce();
}

function nextStep(world: World) {
  return [...world.forcedSteps].sort(([, left], [, right]) => left.due - right.due)[0];
}

export const nextStepDue = (world: World): number | undefined => nextStep(world)?.[1].due;

export function takeDueSteps(world: World): void {
  for (let next = nextStep(world); next && next[1].due <= world.now().getTime(); next = nextStep(world)) {
    const [target, { take }] = next;
    world.forcedSteps.delete(target);
    take();
  }
}

export function forceUnit(world: World, unit: Unit, pace: Pace): void {
  destroyUnit(world, unit);
  schedule(world, unit, pace, (next) => overrule(world, unit, next));
}

/** The controller does what the agent has not. Subordinates are forced only now, and the unit must outlast them. */
function overrule(world: World, unit: Unit, pace: Pace): void {
  for (const subordinate of unit.subordinates) forceUnit(world, subordinate, pace);
  for (const membership of unit.memberships.values()) vacateScope(world, membership);
  if (unit.subordinates.size > 0) schedule(world, unit, pace, (next) => overrule(world, unit, next));
  else if (unit.machine.power === "on") removeUnit(world, unit);
  else abandon(world, unit, pace);
}

/** It is the machine's agent that removes a dead unit. The controller gives that one more wait to come back. */
function abandon(world: World, unit: Unit, pace: Pace): void {
  Object.assign(unit.agent, { phase: "removed", failed: undefined, retry: undefined, chained: undefined });
  unit.memberships.clear();
  for (const storage of unit.storage.values()) releaseStorage(world, unit, storage);
  schedule(world, unit, pace, () => removeUnit(world, unit));
}

/** Units that are still in it when its time is up run their last hooks with the relation gone. */
export function forceRelation(world: World, relation: Relation, pace: Pace): void {
  destroyRelation(world, relation);
  schedule(world, relation, pace, () => removeRelation(world, relation));
}

export function forceApplication(world: World, application: Application, pace: Pace): void {
  destroyApplication(world, application);
  for (const { relation } of application.sides) forceRelation(world, relation, pace);
  for (const unit of application.units) forceUnit(world, unit, pace);
}
