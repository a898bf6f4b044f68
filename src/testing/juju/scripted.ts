import { addUnit } from "./applications.ts";
import { merged } from "./data.ts";
import { JujuError } from "./errors.ts";
import { removeUnit } from "./removal.ts";
import { addMembership, compare, opposite, writeBag } from "./scope.ts";
import type { Data, Machine, Membership, Side, Unit } from "./state.ts";
import type { World } from "./world.ts";

/** Changes to unit bags: by unit, then by endpoint. */
export type Script = Readonly<Record<string, Readonly<Record<string, Data>>>>;

export interface Telling {
  /** Other units see the change, but run no hook for it. Juju never does this: it is a way to build a large model. */
  readonly silently?: boolean;
}

/**
 * Units with no agent and no machine, whose bags the caller writes. They watch nobody, so thousands of peers cost
 * thousands of entries, not millions. They are in the relations that their application had when they were added.
 */
export class ScriptedUnits {
  readonly #world: World;
  readonly #units = new Set<Unit>();

  /** @internal */
  constructor(world: World) {
    this.#world = world;
  }

  /** Oldest first. */
  ids(): string[] {
    return Array.from(this.#units, ({ id }) => id);
  }

  /** Returns the new units' ids. Their bags hold only what Juju puts there. */
  add(applicationId: string, count: number, telling: Telling = {}): string[] {
    const world = this.#world;
    const application = world.application(applicationId);
    const sides = [...application.sides].filter(({ relation }) => relation.life === "alive" && !relation.container);
    const units = Array.from({ length: count }, () => addUnit(world, application, absentMachine(world)));
    for (const unit of units) {
      this.#units.add(unit);
      unit.status = world.status("active");
    }
    this.#tell(
      units.flatMap((unit) => sides.map((side) => addMembership(world, unit, side))),
      telling,
    );
    return units.map(({ id }) => id);
  }

  /** Endpoints that are not related are passed over. Returns whether any bag changed. */
  write(script: Script, telling: Telling = {}): boolean {
    const changed = Object.entries(script).flatMap(([id, bags]) =>
      [...this.#unit(id).memberships.values()].filter(({ side, bag }) =>
        writeBag(bag, merged(bag.data, bags[side.endpoint.name] ?? {})),
      ),
    );
    this.#tell(changed, telling);
    return changed.length > 0;
  }

  remove(ids: readonly string[], telling: Telling = {}): void {
    const units = ids.map((id) => this.#unit(id));
    const memberships = units.flatMap((unit) => [...unit.memberships.values()]);
    for (const membership of memberships) membership.present = false;
    this.#tell(memberships, telling);
    for (const unit of units) {
      removeUnit(this.#world, unit);
      this.#units.delete(unit);
    }
  }

  #unit(id: string): Unit {
    const unit = this.#world.unit(id);
    if (!this.#units.has(unit)) throw new JujuError(`unit "${id}" is not scripted`);
    return unit;
  }

  #tell(changed: readonly Membership[], { silently }: Telling): void {
    const watchers = new Map<Side, Membership[]>();
    for (const { side, alias, bag, present } of changed) {
      const observers = watchers.get(side) ?? [...opposite(side).scope].filter(({ unit }) => !this.#units.has(unit));
      watchers.set(side, observers);
      for (const observer of observers) {
        if (silently) {
          observer.cache.delete(alias);
          if (present) observer.members.set(alias, bag.version);
          else observer.members.delete(alias);
        }
        compare(observer, alias);
        this.#world.wake(observer.unit);
      }
    }
  }
}

/** It has an address, but is not one of the model's machines and is never on. */
function absentMachine(world: World): Machine {
  const number = world.next("scripted machine");
  const id = `scripted-${number}`;
  const addresses = [`10.200.${Math.floor(number / 250) % 250}.${(number % 250) + 1}/16`];
  return { id, hostname: id, addresses, power: "off", units: new Set(), lock: undefined };
}
