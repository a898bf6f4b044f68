import { type Charm, type CharmDescription, isCharm } from "../../juju/index.ts";
import type { VirtualClock } from "../host/clock.ts";
import { activityOf } from "../host/effects.ts";
import type { FakeHost } from "../host/fake-host.ts";
import type { DeployOptions } from "../juju/applications.ts";
import { Controller } from "../juju/controller.ts";
import type { ControllerOptions, RunRecord, Task } from "../juju/driver.ts";
import type { RefreshOptions } from "../juju/refresh.ts";
import type { Report } from "./execute.ts";
import { type CloudOptions, FakeCloud } from "./fake-cloud.ts";

export interface TestModelOptions extends CloudOptions, Omit<ControllerOptions, "now"> {}

export interface TraceEntry extends RunRecord, Report {}

export interface SettleOptions {
  /** How many times to retry each unit's failed hooks, as Juju would by itself. None by default. */
  readonly retries?: number;
  /** Resolve even if units are left in error. */
  readonly allowErrors?: boolean;
  /** More hooks than this are taken for a loop. By default 1,000, and 200 more for each unit. */
  readonly maxHooks?: number;
}

/** A Juju model in memory that runs real charms on fake machines. The seed decides the order of events. */
export class TestModel extends Controller {
  readonly clock: VirtualClock;
  /** Every hook, action and command so far, in the order that they finished. */
  readonly trace: TraceEntry[] = [];
  readonly #cloud: FakeCloud;
  readonly #seed: number;

  constructor(options: TestModelOptions = {}) {
    const cloud = new FakeCloud(
      options,
      (id) => this.view.machine(id),
      (id) => {
        this.host(id).powerOff();
        this.powerOn(id);
      },
      // A hook that sleeps through a forced removal's deadline does not outlive it.
      () => this.takeForcedSteps(),
    );
    super(cloud, { ...options, now: () => cloud.clock.now() });
    this.#cloud = cloud;
    this.#seed = options.seed ?? 0;
    this.clock = cloud.clock;
  }

  #register(charm: Charm | CharmDescription): CharmDescription {
    if (!isCharm(charm)) return charm;
    this.#cloud.charms.set(charm.description, charm);
    return charm.description;
  }

  override deploy(charm: Charm | CharmDescription, options?: DeployOptions): string {
    return super.deploy(this.#register(charm), options);
  }

  override refresh(application: string, charm: Charm | CharmDescription, options?: RefreshOptions): void {
    super.refresh(application, this.#register(charm), options);
  }

  override powerOff(machine: string): void {
    super.powerOff(machine);
    this.host(machine).powerOff();
  }

  override powerOn(machine: string): void {
    if (this.view.machine(machine).power === "off") this.host(machine).powerOn();
    super.powerOn(machine);
  }

  /** The machine of a unit, even one that has gone, or the machine with this id. */
  host(unitOrMachine: string): FakeHost {
    if (!unitOrMachine.includes("/")) return this.#cloud.host(unitOrMachine);
    return this.#cloud.host(this.#cloud.machineOfUnit.get(unitOrMachine) ?? this.view.unit(unitOrMachine).machine);
  }

  override start(unit?: string): Promise<TraceEntry> | undefined {
    return super.start(unit)?.then((record) => {
      const report = this.#cloud.reports.get(record.unit) ?? { ...activityOf([]), logs: [], cause: undefined };
      const entry = { ...record, ...report };
      this.trace.push(entry);
      return entry;
    });
  }

  /** Runs one hook, of a random unit or of the given one. Resolves to undefined if none is due. */
  async step(unit?: string): Promise<TraceEntry | undefined> {
    return this.start(unit);
  }

  /** Lets the time pass until a forced removal has taken its next step. False if none is under way. */
  awaitForcedStep(): boolean {
    const ms = this.msToForcedStep();
    if (ms === undefined) return false;
    this.clock.advance(ms);
    this.takeForcedSteps();
    return true;
  }

  /**
   * Runs hooks until none is due and every forced removal has ended, and resolves to them. Rejects if a unit is left in
   * error, or if they never end.
   */
  async settle({ retries = 0, allowErrors = false, maxHooks }: SettleOptions = {}): Promise<TraceEntry[]> {
    const first = this.trace.length;
    const limit = maxHooks ?? 1000 + 200 * this.view.units().length;
    const retried = new Map<string, number>();
    for (;;) {
      while (await this.start()) if (this.trace.length - first > limit) throw this.#loop(limit);
      const failed = this.view.units().filter(({ agent }) => agent.status === "error");
      const again = failed.filter(({ id }) => (retried.get(id) ?? 0) < retries);
      for (const { id } of again) {
        retried.set(id, (retried.get(id) ?? 0) + 1);
        this.resolved(id);
      }
      if (again.length > 0 || this.awaitForcedStep()) continue;
      if (failed[0] && !allowErrors) throw this.#failure(failed[0].id);
      return this.trace.slice(first);
    }
  }

  /** Runs an action to its end, after whichever of the unit's hooks come first. A failed one resolves too. */
  async run(unit: string, action: string, params: Readonly<Record<string, unknown>> = {}): Promise<Task> {
    const { id, machine } = this.view.unit(unit);
    if (this.view.machine(machine).power !== "on")
      throw new Error(`Cannot run ${action}: the machine of ${id} is not on`);
    const task = this.runAction(id, action, params);
    while (task.status === "pending" && (await this.start(id)));
    await task.done;
    return task;
  }

  #failure(unit: string): Error {
    const entry = this.trace.findLast((each) => each.unit === unit && each.kind === "hook");
    const cause = entry?.cause;
    const reason = entry?.error ?? (cause instanceof Error ? cause.message : `exit status ${entry?.exit}`);
    return new Error(`${unit} failed in ${entry?.hook} (seed ${this.#seed}): ${reason}`, { cause });
  }

  #loop(limit: number): Error {
    const latest = new Set(this.trace.slice(-20).map(({ unit, hook }) => `${unit} ${hook}`));
    return new Error(
      `The model did not settle in ${limit} hooks (seed ${this.#seed}). It repeats: ${[...latest].join(", ")}`,
    );
  }
}
