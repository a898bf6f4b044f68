import type { CharmDescription } from "../../juju/description.ts";
import { sortedByKey } from "../../machine/order.ts";
import { checkAssumes } from "./assumes.ts";
import { mapValues, own } from "./data.ts";
import { JujuError } from "./errors.ts";
import { elect } from "./leadership.ts";
import { addMachine } from "./machines.ts";
import { checkCharm, effectiveConfig, optionOf, parseConfig } from "./metadata.ts";
import { type Placement, place } from "./placement.ts";
import { addPeerRelations } from "./relations.ts";
import type { Application, Config, Data, Machine, StorageDirective, Unit } from "./state.ts";
import { addMissingStorage, attachStorage, checkDirective } from "./storage.ts";
import type { World } from "./world.ts";

export interface DeployOptions extends Placement {
  /** The charm's own name by default. */
  readonly name?: string;
  readonly config?: Config;
  /** The source of each resource, which `Driver.deliverResource` gets back. */
  readonly resources?: Data;
  /** How many instances of each store a unit gets, and perhaps their size. */
  readonly storage?: Readonly<Record<string, number | StorageDirective>>;
  /** Another model to deploy in. The application is then addressed as `<model>.<name>`. */
  readonly model?: string;
}

export function checkResources(charm: CharmDescription, resources: Data): void {
  const unknown = Object.keys(resources).find((name) => !own(charm.metadata.resources, name));
  if (unknown !== undefined) throw new JujuError(`unrecognized resource "${unknown}"`);
}

const directivesOf = ({ storage = {} }: DeployOptions) =>
  mapValues(storage, (each): StorageDirective => (typeof each === "number" ? { count: each } : each));

/** An application with no units and no relations. */
export function addApplication(
  world: World,
  charm: CharmDescription,
  options: DeployOptions,
  proxyName = `remote-${world.random.hex(32)}`,
): Application {
  const { name = charm.metadata.name, resources = {} } = options;
  const storage = directivesOf(options);
  const model = options.model === undefined ? world.defaultModel : world.model(options.model);
  const id = model === world.defaultModel ? name : `${model.name}.${name}`;
  if (!/^[a-z][a-z0-9]*(-[a-z0-9]*[a-z][a-z0-9]*)*$/.test(name))
    throw new JujuError(`invalid application name "${name}"`);
  if (world.applications.has(id)) throw new JujuError(`cannot add application "${id}": application already exists`);
  checkCharm(charm);
  checkAssumes(charm, world.version);
  checkResources(charm, resources);
  for (const [store, directive] of Object.entries(storage)) checkDirective(charm, store, directive);
  const application: Application = {
    id,
    name,
    model,
    proxyName,
    charm: { number: 0, description: charm, resources },
    config: {},
    configHash: "",
    storage,
    units: new Set(),
    sides: new Set(),
    secrets: new Set(),
    secretHooks: new Map(),
    leaderSettings: { data: {}, version: 1 },
    leader: undefined,
    status: undefined,
    version: "",
    exposed: false,
    dying: false,
  };
  storeConfig(world, application, parseConfig(charm, options.config ?? {}));
  world.applications.set(id, application);
  return application;
}

export function deploy(world: World, charm: CharmDescription, options: DeployOptions): Application {
  const { subordinate } = charm.metadata;
  if (subordinate && (options.units || options.to?.length)) {
    throw new JujuError("cannot use --num-units or --to with subordinate application");
  }
  const machines = subordinate ? [] : place(world, charm, directivesOf(options), options);
  const application = addApplication(world, charm, options);
  addPeerRelations(world, application);
  for (const machine of machines)
    addUnit(world, application, machine ?? addMachine(world), { storage: options.attachStorage });
  return application;
}

export function addUnits(world: World, application: Application, placement: Placement): Unit[] {
  const refuse = (reason: string) => new JujuError(`cannot add unit to application "${application.id}": ${reason}`);
  if (application.charm.description.metadata.subordinate) throw refuse("application is a subordinate");
  if (application.dying) throw refuse("application is not alive");
  const machines = place(world, application.charm.description, application.storage, placement);
  return machines.map((machine) =>
    addUnit(world, application, machine ?? addMachine(world), { storage: placement.attachStorage }),
  );
}

interface UnitOptions {
  readonly principal?: Unit | undefined;
  readonly number?: number;
  readonly storage?: readonly string[] | undefined;
}

export function addUnit(
  world: World,
  application: Application,
  machine: Machine,
  { principal, number = world.next(`unit ${application.id}`), storage = [] }: UnitOptions = {},
): Unit {
  const unit: Unit = {
    id: `${application.id}/${number}`,
    name: `${application.name}/${number}`,
    number,
    application,
    machine,
    principal,
    subordinates: new Set(),
    memberships: new Map(),
    storage: new Map(),
    secrets: new Set(),
    secretHooks: new Map(),
    tracking: new Map(),
    charm: application.charm,
    state: {},
    ports: [],
    status: world.status("waiting", "waiting for machine"),
    version: "",
    life: "alive",
    agent: {
      phase: "new",
      hasRun: false,
      statusSet: false,
      leader: false,
      leaderSettings: 0,
      config: undefined,
      rebooted: false,
      chained: undefined,
      failed: undefined,
      retry: undefined,
      commitFault: undefined,
      jobs: [],
    },
  };
  world.units.set(unit.id, unit);
  application.units.add(unit);
  machine.units.add(unit);
  principal?.subordinates.add(unit);
  for (const id of storage) attachStorage(world, unit, id);
  addMissingStorage(world, unit, application.storage);
  if (machine.power === "on") elect(world, application);
  world.wake(unit);
  return unit;
}

export function storeConfig(world: World, application: Application, config: Config): void {
  application.config = config;
  const entries = Object.entries(effectiveConfig(application.charm.description, config));
  application.configHash = JSON.stringify(sortedByKey(entries));
  world.wakeAll(application.units);
}

export function configure(world: World, application: Application, values: Config, reset: readonly string[]): void {
  const { description } = application.charm;
  for (const name of reset) optionOf(description, name);
  const kept = Object.entries(application.config).filter(([name]) => !reset.includes(name));
  storeConfig(world, application, { ...Object.fromEntries(kept), ...parseConfig(description, values) });
}
