import { JujuError } from "./errors.ts";
import { isPeer, opposite } from "./scope.ts";
import { SecretBuffer } from "./secret-buffer.ts";
import type { Data, Hook, Job, Membership, Port, Side, Unit } from "./state.ts";
import type { World } from "./world.ts";

/** A container relation joins a principal and its subordinates, whoever else shares their machine. */
const principalOf = (unit: Unit): Unit => unit.principal ?? unit;

/** What one running hook has read, and what it will commit if it succeeds. */
export class HookContext {
  readonly world: World;
  readonly unit: Unit;
  readonly hook: Hook;
  /** Set while an action runs. */
  readonly action: Job | undefined;
  readonly unitBags = new Map<Membership, Data>();
  readonly applicationBags = new Map<Side, Data>();
  readonly secrets = new SecretBuffer();
  readonly addedStorage = new Map<string, number>();
  state: Data;
  ports: readonly Port[];
  /** How many changes it has committed. */
  commits = 0;
  actionFailure: string | undefined;
  reboot: "after" | "now" | undefined;
  readonly #cache = new Map<string, unknown>();
  #deposed = false;

  constructor(world: World, unit: Unit, hook: Hook, action: Job | undefined) {
    this.world = world;
    this.unit = unit;
    this.hook = hook;
    this.action = action;
    this.state = unit.state;
    this.ports = unit.ports;
    if (hook.relation?.remoteUnit) hook.relation.membership.cache.delete(hook.relation.remoteUnit);
  }

  /** Reads from the controller the first time, and gives the same answer for the rest of the hook. */
  once<T>(key: string, read: () => T): T {
    if (!this.#cache.has(key)) this.#cache.set(key, read());
    return this.#cache.get(key) as T;
  }

  forget(key: string): void {
    this.#cache.delete(key);
  }

  /** True can turn to false during a hook, but false is final. */
  isLeader(): boolean {
    this.#deposed ||= this.unit.application.leader !== this.unit;
    return !this.#deposed;
  }

  requireLeader(refusal = "this unit is not the leader"): void {
    if (!this.isLeader()) throw new JujuError(refusal);
  }

  /** Whether `relation-list` shows a unit. The hook's own remote unit has already joined, or already departed. */
  isMember(membership: Membership, name: string): boolean {
    const event = this.hook.relation;
    if (event?.membership === membership && event.remoteUnit === name) return event.kind !== "departed";
    return membership.members.has(name);
  }

  members(membership: Membership): string[] {
    const names = new Set(membership.members.keys()).add(this.hook.relation?.remoteUnit ?? "");
    return [...names].filter((name) => this.isMember(membership, name)).sort();
  }

  #reach({ relation, id }: Side): void {
    if (relation.life !== "dead") return;
    throw new JujuError(this.world.isJuju4 ? `relation ${id} not found` : "permission denied");
  }

  unitBag(membership: Membership, name: string): Data {
    const { side } = membership;
    if (name === this.unit.name) {
      return this.unitBags.get(membership) ?? this.#read(side, name, () => membership.bag.data);
    }
    const load = () => {
      const sibling = side.entered.get(name.replace(`${side.application.name}/`, `${side.alias}/`));
      const other = opposite(side).entered.get(name) ?? sibling;
      if (other && (!side.relation.container || principalOf(other.unit) === principalOf(this.unit)))
        return other.bag.data;
      const where = `unit "${name}" in relation "${side.relation.key}"`;
      throw new JujuError(`cannot read settings for ${where}: unit "${name}": settings not found`);
    };
    if (!this.isMember(membership, name)) return this.#read(side, name, load);
    const data = membership.cache.get(name) ?? this.#read(side, name, load);
    membership.cache.set(name, data);
    return data;
  }

  applicationBag(side: Side, name: string): Data {
    const other = opposite(side);
    if (!isPeer(side) && name === other.alias) return this.#read(side, `remote ${name}`, () => other.bag.data);
    if (name !== side.application.name) throw new JujuError("permission denied");
    if (!isPeer(side)) this.requireLeader("permission denied");
    return this.ownApplicationBag(side);
  }

  ownApplicationBag(side: Side): Data {
    return this.applicationBags.get(side) ?? this.#read(side, "application", () => side.bag.data);
  }

  #read(side: Side, name: string, load: () => Data): Data {
    return this.once(`bag ${side.id} ${name}`, () => {
      this.#reach(side);
      return load();
    });
  }
}
