import type { CharmDescription } from "../../juju/description.ts";
import { decoded } from "./data.ts";
import type { LogEntry, StorageInstance } from "./driver.ts";
import { JujuError } from "./errors.ts";
import { applicationStatus, workloadStatus } from "./goal-state.ts";
import { declares, effectiveConfig } from "./metadata.ts";
import { parseAddresses, preferredAddress } from "./network.ts";
import { portTexts } from "./ports.ts";
import { fullUri } from "./secrets.ts";
import type {
  Application,
  Config,
  Data,
  Machine,
  Power,
  Relation,
  Role,
  Secret,
  SecretMetadata,
  Status,
  Storage,
  Unit,
} from "./state.ts";
import { findSecret } from "./user-secrets.ts";
import type { World } from "./world.ts";

export interface MachineView {
  readonly id: string;
  readonly hostname: string;
  /** Without prefix lengths. */
  readonly addresses: readonly string[];
  readonly power: Power;
  readonly units: readonly string[];
}

export interface ApplicationView {
  readonly id: string;
  readonly model: string;
  readonly charm: CharmDescription;
  readonly revision: number;
  /** With defaults. */
  readonly config: Config;
  /** Only what the operator set. */
  readonly userConfig: Config;
  readonly status: Status;
  readonly version: string;
  readonly leader: string | undefined;
  readonly leaderSettings: Data;
  readonly units: readonly string[];
  readonly exposed: boolean;
  readonly dying: boolean;
}

export interface UnitView {
  readonly id: string;
  readonly application: string;
  readonly machine: string;
  readonly address: string | undefined;
  readonly leader: boolean;
  readonly dying: boolean;
  /** Whether it goes by itself, whatever its agent does. */
  readonly forced: boolean;
  readonly status: Status;
  readonly agent: { readonly status: "allocating" | "executing" | "idle" | "error" | "lost"; readonly message: string };
  readonly failedHook: string | undefined;
  readonly version: string;
  readonly principal: string | undefined;
  readonly subordinates: readonly string[];
  readonly ports: readonly string[];
  /** The location of each storage instance. */
  readonly storage: Data;
  readonly state: Data;
}

export interface RelationView {
  /** Across models, the offering side's id. */
  readonly id: number;
  readonly key: string;
  readonly interface: string;
  readonly scope: "global" | "container";
  readonly status: "joining" | "joined";
  readonly dying: boolean;
  readonly crossModel: boolean;
  /** The requirer and the provider, or the one peer. */
  readonly ends: readonly RelationEndView[];
}

export interface RelationEndView {
  readonly application: string;
  readonly endpoint: string;
  readonly role: Role;
  /** What the other side calls the application. */
  readonly alias: string;
  readonly applicationData: Data;
  /** The bags of the units in scope. */
  readonly unitData: Readonly<Record<string, Data>>;
}

export interface SecretView {
  readonly uri: string;
  /** An application or a unit; undefined for a user's secret. */
  readonly owner: string | undefined;
  readonly label: string | undefined;
  /** Of the latest revision. */
  readonly content: Data;
  readonly revisions: readonly number[];
  /** The applications and units that were granted access. */
  readonly grants: readonly string[];
}

/** All that `juju show-secret` can tell. */
export interface SecretDetails extends Readonly<SecretMetadata> {
  readonly id: string;
  readonly latest: number;
  readonly created: Date;
  readonly updated: Date;
  readonly nextRotation: Date | undefined;
  readonly owner: string | undefined;
  /** Values are in base64. */
  readonly revisions: readonly { readonly number: number; readonly created: Date; readonly content: Data }[];
  /** A user's grant depends on no relation. */
  readonly grants: readonly { readonly subject: string; readonly relation: string | undefined }[];
}

export interface StorageView extends StorageInstance {
  readonly status: "attaching" | "attached" | "detaching" | "detached";
  readonly unit: string | undefined;
  readonly machine: string | undefined;
  readonly dying: boolean;
}

const ids = (entities: Iterable<{ readonly id: string }>) => Array.from(entities, ({ id }) => id);

export function machineView({ id, hostname, addresses, power, units }: Machine): MachineView {
  return { id, hostname, addresses: parseAddresses(addresses).map(({ value }) => value), power, units: ids(units) };
}

export function applicationView(application: Application): ApplicationView {
  const { id, charm, config, version, exposed, dying } = application;
  return {
    id,
    model: application.model.name,
    charm: charm.description,
    revision: charm.number,
    config: effectiveConfig(charm.description, config),
    userConfig: config,
    status: applicationStatus(application),
    version,
    leader: application.leader?.id,
    leaderSettings: application.leaderSettings.data,
    units: ids(application.units),
    exposed,
    dying,
  };
}

function agentView(world: World, unit: Unit): UnitView["agent"] {
  const { power, lock } = unit.machine;
  if (power === "off") return { status: "lost", message: "agent is not communicating with the server" };
  if (unit.agent.failed) return { status: "error", message: workloadStatus(unit).message };
  if (!unit.agent.hasRun) return { status: "allocating", message: "" };
  if (lock?.unit === unit) return { status: "executing", message: `running ${lock.name}` };
  return { status: world.isAwake(unit) ? "executing" : "idle", message: "" };
}

export function unitView(world: World, unit: Unit): UnitView {
  return {
    id: unit.id,
    application: unit.application.id,
    machine: unit.machine.id,
    address: preferredAddress(unit.machine),
    leader: unit.application.leader === unit,
    dying: unit.life === "dying",
    forced: world.forcedSteps.has(unit.principal ?? unit) || world.forcedSteps.has(unit),
    status: workloadStatus(unit),
    agent: agentView(world, unit),
    failedHook: unit.agent.failed?.name,
    version: unit.version,
    principal: unit.principal?.id,
    subordinates: ids(unit.subordinates),
    ports: portTexts(unit.ports),
    storage: Object.fromEntries([...unit.storage.values()].map(({ id, location }) => [id, location])),
    state: unit.state,
  };
}

export function relationView({ key, sides, container, status, life, offering }: Relation): RelationView {
  return {
    id: Math.min(...sides.map(({ id }) => id)),
    key,
    interface: sides[0]?.endpoint.interface ?? "",
    scope: container ? "container" : "global",
    status,
    dying: life !== "alive",
    crossModel: offering !== undefined,
    ends: sides.map(({ application, endpoint, alias, bag, scope }) => ({
      application: application.id,
      endpoint: endpoint.name,
      role: endpoint.role,
      alias,
      applicationData: bag.data,
      unitData: Object.fromEntries([...scope].map((membership) => [membership.unit.id, membership.bag.data])),
    })),
  };
}

export function secretView(secret: Secret): SecretView {
  return {
    uri: fullUri(secret),
    owner: secret.owner?.id,
    label: secret.metadata.label,
    content: decoded(secret.revisions.get(secret.latest) ?? {}),
    revisions: [...secret.revisions.keys()],
    grants: ids(secret.grants.keys()),
  };
}

function secretDetails(secret: Secret): SecretDetails {
  const { id, latest, created, updated, nextRotation, revisionTimes } = secret;
  return {
    ...secret.metadata,
    ...{ id, latest, created, updated, nextRotation },
    owner: secret.owner?.id,
    revisions: Array.from(secret.revisions, ([number, content]) => ({
      number,
      content,
      created: revisionTimes.get(number) ?? created,
    })),
    grants: Array.from(secret.grants, ([subject, side]) => ({ subject: subject.id, relation: side?.relation.key })),
  };
}

function storageView(storage: Storage, unit?: Unit): StorageView {
  const { id, kind, location, sizeMiB, dying } = storage;
  const isLeaving = storage.detaching || unit?.life === "dying";
  const status = !unit ? "detached" : isLeaving ? "detaching" : storage.provisioned ? "attached" : "attaching";
  return { id, kind, location, sizeMiB, dying, status, unit: unit?.id, machine: unit?.machine.id };
}

/** Read-only snapshots of a controller. Applications and units outside the default model are `<model>.<name>`. */
export class Views {
  readonly #world: World;

  /** @internal */
  constructor(world: World) {
    this.#world = world;
  }

  get model(): { readonly name: string; readonly uuid: string; readonly version: string } {
    return { ...this.#world.defaultModel, version: this.#world.version };
  }

  /** The debug log, oldest first. Old entries are dropped once there are very many. */
  get logs(): readonly LogEntry[] {
    return this.#world.logs;
  }

  machine(id: string): MachineView {
    return machineView(this.#world.machine(id));
  }

  machines(): MachineView[] {
    return Array.from(this.#world.machines.values(), machineView);
  }

  application(id: string): ApplicationView {
    return applicationView(this.#world.application(id));
  }

  applications(): ApplicationView[] {
    return Array.from(this.#world.applications.values(), applicationView);
  }

  unit(id: string): UnitView {
    return unitView(this.#world, this.#world.unit(id));
  }

  hasUnit(id: string): boolean {
    return this.#world.units.has(id);
  }

  /** Every unit, or those of one application. */
  units(application?: string): UnitView[] {
    const units = application === undefined ? this.#world.units.values() : this.#world.application(application).units;
    return Array.from(units, (unit) => unitView(this.#world, unit));
  }

  /** Every relation, or those of one `application` or `application:endpoint`. */
  relations(spec?: string): RelationView[] {
    if (spec === undefined) return Array.from(this.#world.relations.values(), relationView);
    const [id = "", name] = spec.split(":");
    const application = this.#world.application(id);
    if (name && !declares(application.charm.description, name))
      throw new JujuError(`application "${id}" has no "${name}" relation`);
    const sides = [...application.sides].filter(({ endpoint }) => !name || endpoint.name === name);
    return sides.map(({ relation }) => relationView(relation));
  }

  secrets(): SecretView[] {
    return Array.from(this.#world.secrets.values(), secretView);
  }

  /** Of every secret, or of the one with this URI or name. */
  secretDetails(reference?: string): SecretDetails[] {
    const world = this.#world;
    return Array.from(reference === undefined ? world.secrets.values() : [findSecret(world, reference)], secretDetails);
  }

  /** Every instance, attached or not. */
  storage(): StorageView[] {
    const { units, detachedStorage } = this.#world;
    const attached = [...units.values()].flatMap((unit) =>
      Array.from(unit.storage.values(), (each) => storageView(each, unit)),
    );
    return [...attached, ...Array.from(detachedStorage.values(), (each) => storageView(each))];
  }
}
