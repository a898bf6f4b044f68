import type { CharmDescription } from "../../juju/description.ts";
import type { Cloud } from "../../juju/tools/cloud.ts";
import { reboot, restartAgent, runStep } from "./agent.ts";
import { addUnits, configure, type DeployOptions, deploy } from "./applications.ts";
import type { ControllerOptions, Driver, MachineSpec, RunRecord, Task } from "./driver.ts";
import { JujuError } from "./errors.ts";
import { type Force, forceApplication, forceRelation, forceUnit, nextStepDue, paceOf, takeDueSteps } from "./force.ts";
import { enqueue, type FireOptions, hookNamed, newJob } from "./jobs.ts";
import { elect, giveLease } from "./leadership.ts";
import { addMachine, powerOff, powerOn, setAddresses } from "./machines.ts";
import type { Placement } from "./placement.ts";
import { attachResource, type RefreshOptions, refresh } from "./refresh.ts";
import { findRelation, integrate } from "./relations.ts";
import { destroyApplication, destroyRelation, destroyUnit } from "./removal.ts";
import { nextSteps } from "./resolver.ts";
import { ScriptedUnits } from "./scripted.ts";
import { checkSecretTimers } from "./secrets.ts";
import type { Config, Data, Hook, Job, Unit } from "./state.ts";
import {
  addStorage,
  attachStorage,
  destroyStorageOf,
  detachStorage,
  type NewStorageOptions,
  provisionStorage,
  removeStorage,
} from "./storage.ts";
import {
  addUserSecret,
  removeUserSecret,
  setUserGrants,
  type UserSecretOptions,
  updateUserSecret,
} from "./user-secrets.ts";
import { relationView, Views } from "./views.ts";
import { World } from "./world.ts";

export interface Removal extends Force {
  /** Otherwise storage is detached, and stays in the model. */
  readonly destroyStorage?: boolean;
}

/**
 * An in-memory Juju controller and its unit agents. Operations change the model at once, or throw `JujuError` and
 * change nothing. Hooks run only when the driver calls `start`.
 */
export class Controller {
  readonly view: Views;
  readonly scripted: ScriptedUnits;
  readonly #world: World;

  constructor(driver: Driver, options: ControllerOptions = {}) {
    this.#world = new World(driver, options);
    this.view = new Views(this.#world);
    this.scripted = new ScriptedUnits(this.#world);
  }

  /**
   * Starts the next hook, action or command of a random unit, or of the given one, and locks its machine.
   * Returns undefined if nothing can start now. Call it again without waiting to keep many machines busy.
   */
  start(unit?: string): Promise<RunRecord> | undefined {
    const world = this.#world;
    const only = unit === undefined ? undefined : world.unit(unit);
    takeDueSteps(world);
    const next = this.#next(only);
    const step = next && world.random.pick(next.steps);
    return step && runStep(world, next.unit, step);
  }

  /**
   * Whether nothing is running, can start or is about to be forced. Units in error, and machines that are not on, may
   * still have work.
   */
  isIdle(): boolean {
    const { machines, forcedSteps } = this.#world;
    return !this.#next(undefined) && forcedSteps.size === 0 && ![...machines.values()].some(({ lock }) => lock);
  }

  /** How long it is until a forced removal takes its next step, which it does in `start` or `takeForcedSteps`. */
  msToForcedStep(): number | undefined {
    const due = nextStepDue(this.#world);
    return due === undefined ? undefined : Math.max(0, due - this.#world.now().getTime());
  }

  /** Takes those whose time has come. A unit that goes has its running hook killed. */
  takeForcedSteps(): void {
    takeDueSteps(this.#world);
  }

  /** Calls `listener` soon after anything changes, once for many changes. Returns what unsubscribes it. */
  onChange(listener: () => void): () => void {
    this.#world.listeners.add(listener);
    return () => this.#world.listeners.delete(listener);
  }

  #next(only: Unit | undefined): { unit: Unit; steps: (Hook | Job)[] } | undefined {
    const world = this.#world;
    const pick = () => world.random.pick(world.awake);
    for (let unit = only ?? pick(); unit; unit = only ? undefined : pick()) {
      // A unit whose machine is busy or off is woken again when that changes.
      world.rest(unit);
      const steps = unit.machine.power === "on" && !unit.machine.lock ? nextSteps(world, unit) : [];
      if (steps.length === 0) continue;
      world.keepAwake(unit);
      return { unit, steps };
    }
    return undefined;
  }

  /** Returns the application's id. */
  deploy(charm: CharmDescription, options: DeployOptions = {}): string {
    return deploy(this.#world, charm, options).id;
  }

  addUnits(application: string, placement: Placement = {}): string[] {
    return addUnits(this.#world, this.#world.application(application), placement).map(({ id }) => id);
  }

  removeUnit(id: string, options: Removal = {}): void {
    const unit = this.#world.unit(id);
    if (unit.principal) throw new JujuError(`unit "${id}" is a subordinate, to remove use remove-relation`);
    if (options.destroyStorage) destroyStorageOf(unit);
    if (options.force) forceUnit(this.#world, unit, paceOf(this.#world, options));
    else destroyUnit(this.#world, unit);
  }

  removeApplication(id: string, options: Removal = {}): void {
    const application = this.#world.application(id);
    if (options.destroyStorage) application.units.forEach(destroyStorageOf);
    if (options.force) forceApplication(this.#world, application, paceOf(this.#world, options));
    else destroyApplication(this.#world, application);
  }

  /** Returns the relation's id. Across models the provider makes the offer, unless `offeredBy` names the other. */
  integrate(first: string, second: string, { offeredBy }: { readonly offeredBy?: string } = {}): number {
    return relationView(integrate(this.#world, first, second, offeredBy)).id;
  }

  removeRelation(first: string, second: string, options: Force = {}): void {
    const relation = findRelation(this.#world, first, second);
    if (options.force) forceRelation(this.#world, relation, paceOf(this.#world, options));
    else destroyRelation(this.#world, relation);
  }

  configure(application: string, values: Config, { reset = [] }: { readonly reset?: readonly string[] } = {}): void {
    configure(this.#world, this.#world.application(application), values, reset);
  }

  /** No hook tells of it, and there is no firewall to open. */
  setExposed(application: string, exposed: boolean): void {
    this.#world.application(application).exposed = exposed;
  }

  /** As `juju trust` does in a model on this cloud, or without one `juju trust --remove`. It brings `config-changed`. */
  trust(application: string, cloud: Cloud | undefined): void {
    const trusted = this.#world.application(application);
    trusted.cloud = cloud;
    for (const { agent } of trusted.units) agent.config = undefined;
    this.#world.wakeAll(trusted.units);
  }

  refresh(application: string, charm: CharmDescription, options: RefreshOptions = {}): void {
    refresh(this.#world, this.#world.application(application), charm, options);
  }

  attachResource(application: string, name: string, source: string): void {
    attachResource(this.#world, this.#world.application(application), name, source);
  }

  /** Pending storage is listed, but has no device and runs no hook until `provisionStorage`. */
  addStorage(unit: string, name: string, count = 1, options: NewStorageOptions = {}): string[] {
    return addStorage(this.#world, this.#world.unit(unit), name, count, options);
  }

  /** The device, or the mounted filesystem, has appeared on the machine. */
  provisionStorage(id: string, location?: string): void {
    provisionStorage(this.#world, id, location);
  }

  detachStorage(id: string): void {
    detachStorage(this.#world, id);
  }

  /** Attaches an instance that was detached, or whose unit has gone. */
  attachStorage(unit: string, id: string): void {
    attachStorage(this.#world, this.#world.unit(unit), id);
  }

  /** Destroys an instance with its data. One that is attached needs `force`, and is detached first. */
  removeStorage(id: string, { force }: { readonly force?: boolean } = {}): void {
    removeStorage(this.#world, id, force);
  }

  /** Adds a user's secret, and returns its URI. The methods below take that, or its name. */
  addSecret(content: Data, options: UserSecretOptions = {}): string {
    return `secret:${addUserSecret(this.#world, content, options).id}`;
  }

  /** New content replaces all of the old. With none, only the options change. */
  updateSecret(secret: string, content: Data, options: UserSecretOptions = {}): void {
    updateUserSecret(this.#world, secret, content, options);
  }

  /** No hook tells of a grant, a revocation or a removal. */
  grantSecret(secret: string, ...applications: string[]): void {
    setUserGrants(this.#world, secret, applications, true);
  }

  revokeSecret(secret: string, ...applications: string[]): void {
    setUserGrants(this.#world, secret, applications, false);
  }

  removeSecret(secret: string, { revision }: { readonly revision?: number } = {}): void {
    removeUserSecret(this.#world, secret, revision);
  }

  runAction(unit: string, name: string, params: Readonly<Record<string, unknown>> = {}): Task {
    return this.#enqueue(this.#world.unit(unit), "action", { name }, params);
  }

  exec(unit: string, command: string): Task {
    return this.#enqueue(this.#world.unit(unit), "exec", { name: command });
  }

  /** Runs a hook out of turn, once the unit has nothing else to do. If it fails, the unit is in error. */
  fire(id: string, hook: string, options: FireOptions = {}): Task {
    const unit = this.#world.unit(id);
    if (unit.agent.failed) throw new JujuError(`unit "${unit.id}" is in an error state`);
    return this.#enqueue(unit, "hook", hookNamed(this.#world, unit, hook, options));
  }

  #enqueue(unit: Unit, kind: Job["kind"], hook: Hook, params: Job["params"] = {}): Task {
    return enqueue(this.#world, unit, newJob(this.#world, unit, kind, hook, params));
  }

  /** Juju's timers go off: `update-status` for every started unit, and the hooks of secrets whose time has come. */
  updateStatus(): void {
    checkSecretTimers(this.#world);
    for (const unit of this.#world.units.values()) {
      const { phase, failed, jobs } = unit.agent;
      if (phase !== "started" || failed || jobs.some(({ hook }) => hook.name === "update-status")) continue;
      this.#enqueue(unit, "hook", { name: "update-status" });
    }
  }

  /** Retries a failed hook, or skips it. Juju's automatic retries are a driver calling this after a delay. */
  resolved(id: string, { retry = true }: { readonly retry?: boolean } = {}): void {
    const unit = this.#world.unit(id);
    const { failed } = unit.agent;
    if (!failed) throw new JujuError(`unit "${unit.id}" is not in an error state`);
    unit.agent.failed = undefined;
    if (retry) unit.agent.retry = failed;
    else failed.handled?.();
    this.#world.wake(unit);
  }

  /** Rejects the unit's next commit. Juju 3.6 applies secrets outside the transaction, so they may survive. */
  failNextCommit(unit: string, { keepSecrets }: { readonly keepSecrets?: boolean } = {}): void {
    this.#world.unit(unit).agent.commitFault = keepSecrets ? "after-secrets" : "everything";
  }

  /** Makes a hook tool fail for all of an application's units, until this is called without a reason. */
  failTool(application: string, tool: string, reason = ""): void {
    this.#world.toolFaults.set(`${this.#world.application(application).id} ${tool}`, reason);
  }

  /** Kills the unit's running hook, and skips the `-relation-created` hooks that it has yet to begin. */
  restartAgent(unit: string): void {
    restartAgent(this.#world, this.#world.unit(unit));
  }

  /** Moves the lease, even while the old leader runs a hook. */
  setLeader(id: string): void {
    const unit = this.#world.unit(id);
    giveLease(this.#world, unit.application, unit);
  }

  /** Leaves an application leaderless, until `elect`, `setLeader`, or an agent that starts claims the lease. */
  expireLease(application: string): void {
    giveLease(this.#world, this.#world.application(application), undefined);
  }

  /** Gives a free lease to a random running unit. */
  elect(application: string): void {
    elect(this.#world, this.#world.application(application));
  }

  /** Returns the machine's id. */
  addMachine(spec: MachineSpec = {}): string {
    return addMachine(this.#world, spec).id;
  }

  setAddresses(machine: string, addresses: readonly string[]): void {
    setAddresses(this.#world, this.#world.machine(machine), addresses);
  }

  /** Kills the running hook, which counts as failed. The machine's leaders lose their leases. */
  powerOff(machine: string): void {
    powerOff(this.#world, this.#world.machine(machine), false);
  }

  powerOn(machine: string): void {
    powerOn(this.#world, this.#world.machine(machine));
  }

  /** Off and on again, too quickly for a lease to expire. */
  reboot(machine: string): void {
    reboot(this.#world, this.#world.machine(machine));
  }
}
