import type { Host } from "../../machine/host.ts";
import type { Metadata } from "../description.ts";
import { type Environment, type JujuEvent, requireVariable } from "../event.ts";
import type { Agenda } from "../memory/agenda.ts";
import { Memory } from "../memory/memory.ts";
import type { Redactor } from "../redactor.ts";
import { checkName } from "../spelling.ts";
import { blocked, mostUrgent, type Status, statusOf, Unmet } from "../status.ts";
import { type Cloud, credentialGet } from "../tools/cloud.ts";
import { goalState } from "../tools/goal-state.ts";
import { networkGet } from "../tools/network.ts";
import { relationIds } from "../tools/relations.ts";
import { type Storage, storageAdd, storageGet, storageList } from "../tools/storage.ts";
import { leaderGet, leaderSet, resourceGet, statusSet } from "../tools/unit.ts";
import { CommitGuard } from "./commit-guard.ts";
import { BufferedBag, type Databag } from "./databag.ts";
import { GoalState } from "./goal-state.ts";
import { once, oncePer } from "./memo.ts";
import { appOf, stateDirOf } from "./names.ts";
import { type Network, toNetwork } from "./network.ts";
import { Relation } from "./relation.ts";
import { Secrets } from "./secrets.ts";
import { Unit } from "./unit.ts";
import { UnusedRevisions } from "./unused-revisions.ts";

export interface Application {
  readonly name: string;
  /** Leader only. Without it, Juju shows the most urgent status among the units. */
  setStatus(status: Status | Unmet): Promise<void>;
  /** Offers a status for the application. As the hook ends, a leader sets the most urgent one, and a follower none. */
  report(status: Status | Unmet): void;
  /**
   * Has the leader put its name in the first peer relation's application data, which wakes its predecessor: no hook
   * reports a loss of leadership. Resolves to false for a follower, or without a peer relation.
   */
  stampLeader(): Promise<boolean>;
  /**
   * For taking over from older charms only. Each hook that reads them pays a call, and values are written through
   * argv. Only the leader may write. Juju 4 has none: there they are empty, and writes are dropped.
   */
  readonly leaderSettings: Databag;
}

const LEADER = "charm.v1.leader";

/**
 * What one unit can see of Juju during one hook. Every read is lazy and asynchronous and every write is a net change,
 * so where an answer comes from is the library's business and never a charm's.
 */
export class Model {
  readonly name: string;
  readonly uuid: string;
  readonly jujuVersion: string;
  readonly charmName: string;
  readonly charmDir: string;
  /** For this unit's private files. It survives a refresh, and goes with the unit. */
  readonly stateDir: string;
  readonly availabilityZone: string | undefined;
  /** For a subordinate, the unit that it serves. */
  readonly principalUnit: string | undefined;
  readonly unit: Unit;
  readonly app: Application;
  readonly secrets: Secrets;

  /** An endpoint's relations, oldest first. One that is being broken is already left out. */
  readonly relations: (endpoint: string) => Promise<readonly Relation[]>;
  /** Undefined if Juju cannot answer, which the unit's status then says. For work that has to go on regardless. */
  readonly goalStateIfKnown: () => Promise<GoalState | undefined>;
  /** The path of a file resource; undefined if none is attached, or only an empty placeholder. A failed download stops the step. */
  readonly resource: (name: string) => Promise<string | undefined>;

  /** @internal */
  readonly memory: Memory;
  /** @internal Why `goal-state` failed in this hook, if it did. */
  goalStateFailure: Unmet | undefined;

  readonly #network: (of: string | Relation) => Promise<Network>;
  readonly #storage = oncePer(async (name: string) => {
    checkName("storage", name, Object.keys(this.metadata.storage ?? {}));
    const ids = await storageList(this.host, name);
    return Promise.all(ids.map(async (id) => ({ id, storage: await storageGet(this.host, id) })));
  });
  readonly #commitGuard: CommitGuard;
  readonly #unusedRevisions: UnusedRevisions;
  readonly #leaderSettings: BufferedBag;
  readonly #appStatuses: Status[] = [];
  readonly #loadedRelations: Relation[] = [];

  /** @internal */
  constructor(
    private readonly host: Host,
    env: Environment,
    event: JujuEvent,
    private readonly metadata: Metadata,
    private readonly redactor: Redactor,
    /** Whether this is an action that only looks. */
    readonly isReadOnly = false,
  ) {
    const unit = requireVariable(env, "JUJU_UNIT_NAME");
    this.name = requireVariable(env, "JUJU_MODEL_NAME");
    this.uuid = requireVariable(env, "JUJU_MODEL_UUID");
    this.jujuVersion = requireVariable(env, "JUJU_VERSION");
    this.charmName = metadata.name;
    this.charmDir = requireVariable(env, "JUJU_CHARM_DIR");
    this.availabilityZone = env.JUJU_AVAILABILITY_ZONE || undefined;
    this.principalUnit = env.JUJU_PRINCIPAL_UNIT || undefined;
    this.stateDir = stateDirOf(unit);
    this.memory = new Memory(host.files, event, this.charmDir);
    const { cache } = this.memory;
    this.unit = new Unit(host, unit, redactor, cache);

    const [peerEndpoint] = Object.keys(metadata.peers ?? {});
    const firstPeers = async () => (peerEndpoint ? (await this.relations(peerEndpoint))[0] : undefined);
    const hasLeaderSettings = Number.parseInt(this.jujuVersion, 10) < 4;
    this.#leaderSettings = new BufferedBag(
      async () => (hasLeaderSettings ? leaderGet(host) : {}),
      async (changes) => (hasLeaderSettings ? leaderSet(host, changes) : undefined),
    );
    this.app = {
      leaderSettings: this.#leaderSettings,
      name: appOf(unit),
      setStatus(status) {
        const { name, message } = statusOf(status);
        return statusSet(host, { name, message: redactor.redact(message) }, "application");
      },
      report: (status) => void this.#appStatuses.push(statusOf(status)),
      stampLeader: once(async () => this.#stampLeader(await firstPeers())),
    };
    this.goalStateIfKnown = once(async () => {
      const report = await goalState(host);
      if (!(report instanceof Unmet)) return new GoalState(unit, report);
      this.goalStateFailure = report;
      return undefined;
    });
    const guard = new CommitGuard(host, this.unit.state, this.stateDir);
    this.#commitGuard = guard;
    this.#unusedRevisions = new UnusedRevisions(host, this.unit.state, guard);
    this.secrets = new Secrets(host, this, event, redactor, this.goalStateIfKnown, guard, this.#unusedRevisions);

    const endpoints = [...Object.keys({ ...metadata.provides, ...metadata.requires, ...metadata.peers }), "juju-info"];
    const broken = event.name.endsWith("-relation-broken") ? event.relation?.id : undefined;
    this.relations = oncePer(async (endpoint: string) => {
      checkName("endpoint", endpoint, endpoints);
      const isPeer = endpoint in (metadata.peers ?? {});
      const ids = await cache.read(["relations", endpoint], async () =>
        (await relationIds(host, endpoint)).filter((id) => id !== broken),
      );
      const source = { host, cache, unit, event, isSoleWriter: this.app.stampLeader };
      const relations = ids.map((id) => new Relation(source, endpoint, id, isPeer));
      this.#loadedRelations.push(...relations);
      return relations;
    });
    this.resource = oncePer(async (name: string) => {
      checkName("resource", name, Object.keys(metadata.resources ?? {}));
      const path = await cache.read(["resource", name], async () => (await resourceGet(host, name)) ?? "");
      return path && host.files.stat(path)?.size ? path : undefined;
    });
    this.#network = oncePer(async (of: string | Relation) => {
      if (typeof of !== "string") {
        return toNetwork(await cache.read(["network", of.endpoint, of.id], () => networkGet(host, of.endpoint, of.id)));
      }
      checkName("binding", of, [...endpoints, ...Object.keys(metadata["extra-bindings"] ?? {})]);
      // In a relation hook Juju answers for that relation, with a public address if it is cross-model. Naming a peer
      // relation instead keeps the answer the same in every hook.
      const ask = async () =>
        networkGet(host, of, event.relation?.endpoint === of ? (await firstPeers())?.id : undefined);
      return toNetwork(await cache.read(["network", of], ask));
    });
  }

  /** If Juju cannot answer, this stops the step, so that nothing is deleted or taken for agreed on a guess. */
  readonly goalState = async (): Promise<GoalState> => {
    const goal = await this.goalStateIfKnown();
    if (!goal) throw this.goalStateFailure;
    return goal;
  };

  /** The model's cloud and its credential. This stops the step until the operator has trusted the application. */
  readonly cloud: () => Promise<Cloud> = once(async () => {
    const cloud = await credentialGet(this.host);
    const details = { code: "not-trusted", mend: `juju trust ${this.app.name}` };
    if (!cloud) throw blocked("Needs the cloud's credential", details);
    for (const value of Object.values(cloud.credential?.attributes ?? {})) this.conceal(value);
    return cloud;
  });

  /** This unit's addresses on an endpoint, on an extra binding or, since they can differ across models, on one relation. */
  network(of: string | Relation): Promise<Network> {
    return this.#network(of);
  }

  /** The units that this one has been shown on any relation of these endpoints. */
  async unitsOn(...endpoints: string[]): Promise<string[]> {
    const relations = (await Promise.all(endpoints.map(this.relations))).flat();
    return (await Promise.all(relations.map((relation) => relation.unitNames()))).flat();
  }

  /** The application on an endpoint's first relation. */
  async appOn(endpoint: string): Promise<string | undefined> {
    return (await this.relations(endpoint))[0]?.appName();
  }

  /** The instances that are on the machine. */
  async storage(name: string): Promise<Storage[]> {
    return (await this.#storage(name)).flatMap(({ storage }) => storage ?? []);
  }

  /** The ids of the instances that the unit has, but that have yet to appear on the machine. */
  async pendingStorage(name: string): Promise<string[]> {
    return (await this.#storage(name)).flatMap(({ id, storage }) => (storage ? [] : id));
  }

  /** Asks for more storage, which arrives with a later `storage-attached` hook. */
  requestStorage(name: string, count = 1): Promise<void> {
    return storageAdd(this.host, name, count);
  }

  /** Masks a value in this hook's logs, statuses and errors. Private keys and Juju secrets need no telling. */
  conceal(secret: string): void {
    this.redactor.conceal(secret);
  }

  /** Masks the same in any other text, such as an action's results. */
  redact(text: string): string {
    return this.redactor.redact(text);
  }

  /**
   * The result of `observe`, or else what it gave the last hook for the same `inputs`. For costly questions to daemons
   * and APIs. It is asked afresh in every `update-status` and action, and while the unit is not active. The result must
   * be JSON, and `false` is not kept.
   */
  recall<T>(inputs: readonly unknown[], observe: () => Promise<T>): Promise<T> {
    return this.memory.observations.recall(inputs, observe);
  }

  /** Leader only. The units on these endpoints that may need something done. */
  async agenda(endpoints: readonly string[]): Promise<Agenda> {
    await this.app.stampLeader();
    const relations = (await Promise.all(endpoints.map(this.relations))).flat();
    for (const relation of relations) await relation.recheck();
    return this.memory.agenda(
      endpoints,
      relations.map(({ id }) => id),
    );
  }

  /** @internal Hands the buffered writes to Juju, which commits them if the hook exits 0. `outcome` is that of the steps. */
  async flush(outcome: Status | undefined): Promise<void> {
    // Peers go last, since writing another relation's application data stamps the leader among them.
    for (const isPeer of [false, true]) {
      for (const relation of this.#loadedRelations) if (relation.isPeer === isPeer) await relation.flush();
    }
    await this.#leaderSettings.flush();
    if (this.#appStatuses.length > 0 && (await this.unit.isLeader()))
      await this.app.setStatus(mostUrgent(this.#appStatuses));
    if (!this.isReadOnly) await this.#unusedRevisions.flush();
    if (outcome) this.memory.save(this.unit.state, { isWell: outcome.name === "active" });
    this.#commitGuard.flush();
    await this.unit.flush();
  }

  async #stampLeader(peers: Relation | undefined): Promise<boolean> {
    if (this.isReadOnly || !peers || !(await this.unit.isLeader())) return false;
    if ((await peers.ownApp.read())[LEADER] !== this.unit.name) {
      this.memory.forgetLeading();
      peers.ownApp.update({ [LEADER]: this.unit.name });
    }
    return true;
  }
}
