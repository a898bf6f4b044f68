import { randomInt, randomUUID } from "node:crypto";
import { reasonOf } from "../../../src/machine/messages.ts";
import { Controller, type Driver, type Execution, type RunRecord } from "../../../src/testing/juju/index.ts";
import { type Lab, type Machine, withPrefix } from "../machines/index.ts";
import { type Agents, deliverResource } from "./agents.ts";
import { type Family, Planner } from "./planner.ts";
import { Retries } from "./retries.ts";
import { type Span, Trace, type TraceLine } from "./trace.ts";
import { Volumes } from "./volumes.ts";

const MODEL = "lab";

export interface CloudOptions {
  readonly family: Family;
  readonly agents: Agents;
  readonly volumes?: Volumes;
}

/** Drives the engine with the lab's machines: makes what it asks for, and runs whatever it has ready. */
export class Cloud {
  readonly engine: Controller;
  readonly planner: Planner;
  /** Why a machine could not be made or booted. */
  readonly faults = new Map<string, string>();

  readonly #lab: Lab;
  readonly #agents: Agents;
  readonly #volumes: Volumes;
  readonly #trace = new Trace();
  readonly #retries = new Retries((unit) => this.#retry(unit));
  readonly #machines = new Map<string, Machine>();
  /** The last thing asked of each machine, while it is under way. */
  readonly #operations = new Map<string, Promise<unknown>>();
  /** The storage instances that are on their way off a machine. */
  readonly #leaving = new Set<string>();
  /** The hook that each unit is running. */
  readonly #spans = new Map<string, Omit<Span, "end">>();
  #forcedStep: NodeJS.Timeout | undefined;

  constructor(lab: Lab, { family, agents, volumes = new Volumes() }: CloudOptions) {
    const uuid = randomUUID();
    this.#lab = lab;
    this.#agents = agents;
    this.#volumes = volumes;
    this.planner = new Planner(family, uuid);
    this.engine = new Controller(this.#driver(), { model: MODEL, uuid, seed: randomInt(2 ** 31) });
    // Not at once: a hook that has just ended must be recorded before its unit starts another.
    this.engine.onChange(() => setImmediate(() => this.#startHooks()));
  }

  isIdle(): boolean {
    return this.#operations.size === 0 && this.engine.isIdle();
  }

  runningMachine(id: string): Machine {
    const machine = this.engine.view.machine(id).power === "on" && this.#machines.get(id);
    if (!machine) throw new Error(`machine ${id} is not running`);
    return machine;
  }

  powerOff(id: string): Promise<void> {
    return this.#inTurn(id, async () => {
      await this.#saveJournal(id);
      this.engine.powerOff(id);
      await this.#machines.get(id)?.powerOff();
    });
  }

  powerOn(id: string, hasNewAddress = false): Promise<void> {
    return this.#inTurn(id, async () => {
      if (hasNewAddress) this.#readdress(id);
      await this.#boot(id);
    });
  }

  async trace(): Promise<TraceLine[]> {
    const now = Date.now();
    const running = [...this.#machines.values()].filter((machine) => machine.isRunning());
    await Promise.all(running.map((machine) => this.#trace.readJournal(machine)));
    return this.#trace.lines(now);
  }

  #driver(): Driver {
    return {
      run: (execution) => this.#run(execution),
      deliverResource: (id, source, path) => deliverResource(this.runningMachine(id), source, path),
      provision: (id) => {
        const spec = this.planner.plan(id);
        this.#inBackground(id, async () => {
          this.#machines.set(id, await this.#lab.createMachine(spec));
          if (this.#exists(id)) this.engine.powerOn(id);
        });
        return { hostname: spec.hostname, addresses: spec.addresses.map(withPrefix), pending: true };
      },
      requestStorage: (id) => this.#inBackground(id, () => this.#attachStorage(id)),
      releaseStorage: (id, storage) => this.#detachStorage(id, storage.id),
      destroyStorage: (id) => {
        if (!this.#leaving.has(id)) this.#inBackground(id, () => this.#volumes.destroy(id));
      },
      reboot: (id) =>
        this.#inBackground(id, async () => {
          await this.#machines.get(id)?.shutDown();
          await this.#boot(id);
        }),
      release: (id) =>
        this.#inBackground(id, async () => {
          await this.#saveJournal(id);
          await this.#machines.get(id)?.destroy();
          this.#machines.delete(id);
          this.faults.delete(id);
          this.planner.release(id);
        }),
    };
  }

  #startHooks(): void {
    for (let run = this.engine.start(); run; run = this.engine.start()) void run.then((end) => this.#record(end));
    clearTimeout(this.#forcedStep);
    const ms = this.engine.msToForcedStep();
    if (ms !== undefined) this.#forcedStep = setTimeout(() => this.#startHooks(), ms);
    // A unit that was removed by force keeps its files until its hook has died.
    this.#agents.keepOnly((unit) => this.engine.view.hasUnit(unit) || this.#spans.has(unit));
  }

  #run(execution: Execution) {
    const { unit, machine } = execution;
    this.#spans.set(unit, { machine, start: Date.now() });
    return this.#agents.run(this.runningMachine(machine), execution);
  }

  #record(record: RunRecord): void {
    const span = this.#spans.get(record.unit);
    this.#spans.delete(record.unit);
    if (span) this.#trace.add(record, { ...span, end: Date.now() });
    if (record.kind !== "hook") return;
    if (record.exit === 0) this.#retries.forget(record.unit);
    else this.#retries.failed(record.unit);
  }

  #retry(unit: string): void {
    if (this.engine.view.units().some(({ id, failedHook }) => id === unit && failedHook)) this.engine.resolved(unit);
  }

  #exists(id: string): boolean {
    return this.engine.view.machines().some((machine) => machine.id === id);
  }

  /** Juju knows of it before the first hook, as when the machine agent reports it as it starts. */
  #readdress(id: string): void {
    if (this.engine.view.machine(id).power !== "off") throw new Error(`machine ${id} is not off: power it off first`);
    const { addresses } = this.planner.readdress(id);
    this.#machines.set(id, this.#lab.readdress(id, addresses));
    this.engine.setAddresses(id, addresses.map(withPrefix));
  }

  async #boot(id: string): Promise<void> {
    const machine = this.#machines.get(id);
    if (!machine) throw new Error(`machine ${id} was never made: ${this.faults.get(id)}`);
    await machine.powerOn();
    this.faults.delete(id);
    if (this.#exists(id)) this.engine.powerOn(id);
    await this.#attachStorage(id);
  }

  /** What a machine is given while it is off waits for its boot. */
  async #attachStorage(id: string): Promise<void> {
    const { view } = this.engine;
    if (!this.#exists(id) || view.machine(id).power !== "on") return;
    const machine = this.runningMachine(id);
    const pending = () => view.storage().filter((each) => each.machine === id && each.status === "attaching");
    for (const storage of pending()) {
      // One that is still leaving a machine is tried again when it has.
      if (this.#leaving.has(storage.id)) continue;
      const location = await this.#volumes.attach(machine, storage);
      if (pending().some((each) => each.id === storage.id)) this.engine.provisionStorage(storage.id, location);
    }
  }

  /** By the time that it is off the machine, the instance may be destroyed or wanted on another. */
  #detachStorage(id: string, storage: string): void {
    // Then it never reached this one.
    if (this.#leaving.has(storage)) return;
    this.#leaving.add(storage);
    this.#inBackground(id, async () => {
      const machine = this.#machines.get(id);
      try {
        if (machine) await this.#volumes.detach(machine, storage);
      } finally {
        this.#leaving.delete(storage);
        const now = this.engine.view.storage().find((each) => each.id === storage);
        const next = now?.machine;
        if (!now) await this.#volumes.destroy(storage);
        if (next) this.#inBackground(next, () => this.#attachStorage(next));
      }
    });
  }

  /** A machine that is too broken to give its journal must still be able to go. */
  async #saveJournal(id: string): Promise<void> {
    const machine = this.#machines.get(id);
    if (machine?.isRunning()) await this.#trace.readJournal(machine).catch(console.error);
  }

  #inTurn(id: string, operation: () => Promise<void>): Promise<void> {
    const result = (this.#operations.get(id) ?? Promise.resolve()).then(operation);
    const turn = Promise.allSettled([result]).then(() => {
      if (this.#operations.get(id) === turn) this.#operations.delete(id);
    });
    this.#operations.set(id, turn);
    return result;
  }

  #inBackground(id: string, operation: () => Promise<void>): void {
    this.#inTurn(id, operation).catch((error: unknown) => this.faults.set(id, reasonOf(error)));
  }
}
