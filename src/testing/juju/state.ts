import type { CharmDescription, OptionValue } from "../../juju/description.ts";
import type { Cloud } from "../../juju/tools/cloud.ts";
import type { Task } from "./driver.ts";
import type { SortedSet } from "./sorted-set.ts";

/** Never changed in place, so that a hook can hold on to one without copying it. */
export type Data = Readonly<Record<string, string>>;
export type Config = Readonly<Record<string, OptionValue>>;

export interface Bag {
  data: Data;
  /** 0 until the first write. */
  version: number;
}

export interface Status {
  readonly status: string;
  readonly message: string;
  readonly since: Date;
}

export interface Model {
  readonly name: string;
  readonly uuid: string;
}

export type Power = "pending" | "on" | "off";
export type Role = "provider" | "requirer" | "peer";

export interface Machine {
  readonly id: string;
  readonly hostname: string;
  addresses: readonly string[];
  power: Power;
  readonly units: Set<Unit>;
  /** Held by the one hook that runs on the machine. */
  lock: { readonly unit: Unit; readonly name: string; readonly abort: AbortController } | undefined;
}

export interface Revision {
  readonly number: number;
  readonly description: CharmDescription;
  /** Where each attached resource comes from, in terms that the driver understands. */
  readonly resources: Data;
}

export interface Application {
  /** The name, or `<model>.<name>` outside the default model. */
  readonly id: string;
  readonly name: string;
  readonly model: Model;
  /** What an offering model calls this application. */
  readonly proxyName: string;
  charm: Revision;
  /** What the operator set, without defaults. */
  config: Config;
  configHash: string;
  /** What each new unit gets, by store. */
  readonly storage: Readonly<Record<string, StorageDirective>>;
  readonly units: Set<Unit>;
  readonly sides: Set<Side>;
  readonly secrets: Set<Secret>;
  readonly secretHooks: Map<string, Hook>;
  readonly leaderSettings: Bag;
  leader: Unit | undefined;
  status: Status | undefined;
  version: string;
  exposed: boolean;
  /** What `credential-get` gives, once the application is trusted. */
  cloud?: Cloud | undefined;
  dying: boolean;
}

export interface Unit {
  readonly id: string;
  readonly name: string;
  readonly number: number;
  readonly application: Application;
  readonly machine: Machine;
  readonly principal: Unit | undefined;
  readonly subordinates: Set<Unit>;
  readonly memberships: Map<Side, Membership>;
  readonly storage: Map<string, Storage>;
  readonly secrets: Set<Secret>;
  readonly secretHooks: Map<string, Hook>;
  readonly tracking: Map<Secret, Tracking>;
  readonly agent: Agent;
  /** What is unpacked on the machine, which may lag behind the application's charm. */
  charm: Revision;
  state: Data;
  ports: readonly Port[];
  /** The addresses of each binding that is in another space than the machine's own. */
  bindings?: Readonly<Record<string, readonly string[]>>;
  status: Status;
  version: string;
  life: "alive" | "dying" | "dead";
}

/** What a unit's agent has handled. The resolver compares this with the controller's state. */
export interface Agent {
  phase: "new" | "installed" | "started" | "stopped" | "removed";
  hasRun: boolean;
  statusSet: boolean;
  leader: boolean;
  leaderSettings: number;
  config: string | undefined;
  rebooted: boolean;
  chained: "config-changed" | "start" | undefined;
  failed: Hook | undefined;
  retry: Hook | undefined;
  commitFault: "everything" | "after-secrets" | undefined;
  readonly jobs: Job[];
}

export interface Hook {
  readonly name: string;
  readonly env?: Data;
  readonly relation?: RelationEvent;
  readonly storage?: Storage;
  /** Skipped if the lease is lost before it runs. */
  readonly leaderOnly?: boolean;
  /** Records that the event has been dealt with. */
  readonly handled?: () => void;
}

export type RelationEventKind = "created" | "joined" | "changed" | "departed" | "broken";

export interface RelationEvent {
  readonly kind: RelationEventKind;
  readonly membership: Membership;
  readonly remoteUnit: string | undefined;
}

/** Something that an operator asked a unit to run. */
export interface Job {
  readonly kind: "action" | "exec" | "hook";
  readonly hook: Hook;
  readonly params: Readonly<Record<string, unknown>>;
  readonly task: { -readonly [Key in keyof Task]: Task[Key] };
  readonly finish: () => void;
}

export interface Endpoint {
  readonly name: string;
  readonly role: Role;
  readonly interface: string;
  readonly container: boolean;
  readonly limit: number | undefined;
  /** The `juju-info` endpoint that every charm provides without saying so. */
  readonly implicit: boolean;
}

export interface Relation {
  readonly key: string;
  /** The requirer and the provider, or the one side of a peer relation. */
  readonly sides: Side[];
  readonly container: boolean;
  /** Set only across models. */
  readonly offering: Application | undefined;
  readonly since: Date;
  status: "joining" | "joined";
  life: "alive" | "dying" | "dead";
}

/** One application's part in a relation. */
export interface Side {
  readonly relation: Relation;
  /** Across models, each side has its own. */
  readonly id: number;
  readonly application: Application;
  readonly endpoint: Endpoint;
  /** What the other side calls this application. */
  readonly alias: string;
  readonly bag: Bag;
  /** Every unit that ever entered, by alias, since a bag outlives its unit. */
  readonly entered: Map<string, Membership>;
  readonly scope: Set<Membership>;
}

/** One unit's part in a relation, and what its agent has seen of the other side. */
export interface Membership {
  readonly unit: Unit;
  readonly side: Side;
  readonly alias: string;
  readonly bag: Bag;
  /** Whether the other side should see this unit. */
  present: boolean;
  created: boolean;
  /** Whether the relation was dying when the agent last looked. */
  dying: boolean;
  applicationVersion: number;
  changedPending: string | undefined;
  /** The version last handled of each joined unit's bag. */
  readonly members: Map<string, number>;
  /** The difference between `members` and the controller, kept up to date so that resolving needs no scan. */
  readonly due: Readonly<Record<"departed" | "joined" | "changed", SortedSet>>;
  /** Members' bags, cached across hooks. */
  readonly cache: Map<string, Data>;
}

export interface Port {
  readonly protocol: string;
  readonly from: number;
  readonly to: number;
  /** Empty for all endpoints. */
  readonly endpoint: string;
}

export interface StorageDirective {
  readonly count: number;
  /** By default the store's minimum, or else 1024. */
  readonly sizeMiB?: number | undefined;
}

export interface Storage {
  readonly id: string;
  readonly kind: "filesystem" | "block";
  readonly sizeMiB: number;
  location: string;
  /** Whether the device is on the machine. Until then the instance is listed, but cannot be read. */
  provisioned: boolean;
  /** Whether `storage-attached` has run. */
  attached: boolean;
  detaching: boolean;
  /** Whether it is destroyed once it is detached. */
  dying: boolean;
}

export interface SecretMetadata {
  label?: string;
  description?: string;
  rotate?: string;
  expire?: Date;
  /** Only a user's secret has it. */
  autoPrune?: boolean;
}

export interface Secret {
  readonly id: string;
  readonly model: Model;
  /** Undefined for a user's secret. */
  readonly owner: Application | Unit | undefined;
  metadata: SecretMetadata;
  readonly created: Date;
  updated: Date;
  nextRotation: Date | undefined;
  latest: number;
  /** Values are in base64. */
  readonly revisions: Map<number, Data>;
  readonly revisionTimes: Map<number, Date>;
  /** The owner's side of the relation that each grant depends on; none for a user's grant. */
  readonly grants: Map<Application | Unit, Side | undefined>;
  readonly consumers: Set<Unit>;
  /** Revisions for which `secret-remove` has been asked. */
  readonly obsolete: Set<number>;
}

export interface Tracking {
  revision: number;
  label: string | undefined;
}
