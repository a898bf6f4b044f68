import { Random } from "../random.ts";
import type { ControllerOptions, Driver, LogEntry } from "./driver.ts";
import { JujuError } from "./errors.ts";
import type { Application, Machine, Model, Relation, Secret, Status, Storage, Unit } from "./state.ts";

const LOG_LIMIT = 100_000;

/** The controller's database, and the set of units whose agents have something new to look at. */
export class World {
  readonly driver: Driver;
  readonly random: Random;
  readonly version: string;
  readonly isJuju4: boolean;
  readonly now: () => Date;
  readonly defaultModel: Model;
  readonly machines = new Map<string, Machine>();
  readonly applications = new Map<string, Application>();
  readonly units = new Map<string, Unit>();
  readonly relations = new Map<string, Relation>();
  readonly secrets = new Map<string, Secret>();
  /** The instances that no unit has. */
  readonly detachedStorage = new Map<string, Storage>();
  /** The next step of each forced removal that is under way. */
  readonly forcedSteps = new Map<Unit | Relation, { readonly due: number; readonly take: () => void }>();
  /** Why a hook tool fails, by application id and tool, as in `etcd goal-state`. */
  readonly toolFaults = new Map<string, string>();
  readonly logs: LogEntry[] = [];
  readonly listeners = new Set<() => void>();
  readonly #models = new Map<string, Model>();
  readonly #counters = new Map<string, number>();
  // An array for picking at random, and positions for removing, both in constant time.
  readonly #awake: Unit[] = [];
  readonly #positions = new Map<Unit, number>();
  #announcing = false;

  constructor(driver: Driver, options: ControllerOptions) {
    this.driver = driver;
    this.random = new Random(options.seed ?? 0);
    this.version = options.version ?? "3.6.11";
    if (!/^(3\.6|4\.\d+)\.\d+$/.test(this.version)) {
      throw new JujuError(`Juju version "${this.version}" is not supported: expected 3.6.N or 4.N.N`);
    }
    this.isJuju4 = this.version.startsWith("4.");
    this.now = options.now ?? (() => new Date());
    this.defaultModel = this.model(options.model ?? "test", options.uuid);
  }

  model(name: string, uuid?: string): Model {
    const hex = (length: number) => this.random.hex(length);
    const model = this.#models.get(name) ?? {
      name,
      uuid: uuid ?? `${hex(8)}-${hex(4)}-4${hex(3)}-8${hex(3)}-${hex(12)}`,
    };
    this.#models.set(name, model);
    return model;
  }

  /** The next number in a sequence. As in Juju, none is ever used twice. */
  next(sequence: string): number {
    const value = this.#counters.get(sequence) ?? 0;
    this.#counters.set(sequence, value + 1);
    return value;
  }

  status(status: string, message = ""): Status {
    return { status, message, since: this.now() };
  }

  application(id: string): Application {
    return found(this.applications, "application", id);
  }

  /** Also takes `<application>/leader`. */
  unit(id: string): Unit {
    if (!id.endsWith("/leader")) return found(this.units, "unit", id);
    const application = this.application(id.slice(0, -"/leader".length));
    if (!application.leader) throw new JujuError(`could not determine leader for "${application.id}"`);
    return application.leader;
  }

  machine(id: string): Machine {
    return found(this.machines, "machine", id);
  }

  log(unit: Unit, level: string, module: string, message: string): void {
    if (this.logs.length >= 2 * LOG_LIMIT) this.logs.splice(0, LOG_LIMIT);
    this.logs.push({ time: this.now(), unit: unit.id, level, module, message });
    this.announce();
  }

  wake(unit: Unit): void {
    this.keepAwake(unit);
    this.announce();
  }

  /** Like `wake`, where nothing has changed that a listener should hear of. */
  keepAwake(unit: Unit): void {
    if (unit.life !== "dead" && !this.#positions.has(unit)) this.#positions.set(unit, this.#awake.push(unit) - 1);
  }

  wakeAll(units: Iterable<Unit>): void {
    for (const unit of units) this.wake(unit);
    this.announce();
  }

  rest(unit: Unit): void {
    const position = this.#positions.get(unit);
    if (position === undefined) return;
    this.#positions.delete(unit);
    const last = this.#awake.pop();
    if (!last || last === unit) return;
    this.#awake[position] = last;
    this.#positions.set(last, position);
  }

  get awake(): readonly Unit[] {
    return this.#awake;
  }

  isAwake(unit: Unit): boolean {
    return this.#positions.has(unit);
  }

  /** Tells the listeners once, after the operation under way has finished. */
  announce(): void {
    if (this.#announcing || this.listeners.size === 0) return;
    this.#announcing = true;
    queueMicrotask(() => {
      this.#announcing = false;
      for (const listener of this.listeners) listener();
    });
  }
}

function found<T>(entities: ReadonlyMap<string, T>, kind: string, id: string): T {
  const entity = entities.get(id);
  if (!entity) throw new JujuError(`${kind} "${id}" not found`);
  return entity;
}
