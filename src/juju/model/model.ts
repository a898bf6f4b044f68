import type { Host } from "../../machine/host.ts";
import type { Metadata } from "../description.ts";
import { type Environment, type JujuEvent, requireVariable } from "../event.ts";
import type { Redactor } from "../redactor.ts";
import type { Status } from "../status.ts";
import { goalState } from "../tools/goal-state.ts";
import { networkGet } from "../tools/network.ts";
import { relationIds } from "../tools/relations.ts";
import { type Storage, storageAdd, storageGet, storageList } from "../tools/storage.ts";
import { resourceGet, statusSet } from "../tools/unit.ts";
import { CommitGuard } from "./commit-guard.ts";
import { GoalState } from "./goal-state.ts";
import { once, oncePer } from "./memo.ts";
import { appOf } from "./names.ts";
import { type Network, toNetwork } from "./network.ts";
import { Relation } from "./relation.ts";
import { Secrets } from "./secrets.ts";
import { Unit } from "./unit.ts";

export interface Application {
  readonly name: string;
  /** Leader only. Without it, Juju shows the most urgent status among the units. */
  setStatus(status: Status): Promise<void>;
}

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
  readonly goalState: () => Promise<GoalState>;
  /** The path of a file resource; undefined if none is attached, or only an empty placeholder. */
  readonly resource: (name: string) => Promise<string | undefined>;

  readonly #network: (of: string | Relation) => Promise<Network>;
  readonly #commitGuard: CommitGuard;
  readonly #loadedRelations: Relation[] = [];

  /** @internal */
  constructor(
    private readonly host: Host,
    env: Environment,
    event: JujuEvent,
    metadata: Metadata,
    private readonly redactor: Redactor,
  ) {
    const unit = requireVariable(env, "JUJU_UNIT_NAME");
    this.name = requireVariable(env, "JUJU_MODEL_NAME");
    this.uuid = requireVariable(env, "JUJU_MODEL_UUID");
    this.jujuVersion = requireVariable(env, "JUJU_VERSION");
    this.charmName = metadata.name;
    this.charmDir = requireVariable(env, "JUJU_CHARM_DIR");
    this.availabilityZone = env.JUJU_AVAILABILITY_ZONE || undefined;
    this.principalUnit = env.JUJU_PRINCIPAL_UNIT || undefined;
    this.unit = new Unit(host, unit, redactor);
    this.app = {
      name: appOf(unit),
      setStatus: ({ name, message }) => statusSet(host, { name, message: redactor.redact(message) }, "application"),
    };
    this.stateDir = `/var/lib/charm-state/${unit.replace("/", "-")}`;
    this.goalState = once(async () => new GoalState(unit, await goalState(host)));
    this.#commitGuard = new CommitGuard(host, this.unit.state, this.stateDir);
    this.secrets = new Secrets(host, this, redactor, this.goalState, this.#commitGuard);

    const broken = event.name.endsWith("-relation-broken") ? event.relation?.id : undefined;
    this.relations = oncePer(async (endpoint: string) => {
      const isPeer = endpoint in (metadata.peers ?? {});
      const ids = (await relationIds(host, endpoint)).filter((id) => id !== broken);
      const relations = ids.map((id) => new Relation(host, unit, endpoint, id, isPeer));
      this.#loadedRelations.push(...relations);
      return relations;
    });
    this.resource = oncePer(async (name: string) => {
      const path = await resourceGet(host, name);
      return path && host.files.stat(path)?.size ? path : undefined;
    });
    this.#network = oncePer(async (of: string | Relation) => {
      if (typeof of !== "string") return toNetwork(await networkGet(host, of.endpoint, of.id));
      // In a relation hook Juju answers for that relation, with a public address if it is cross-model. Naming a peer
      // relation instead keeps the answer the same in every hook.
      const [peerEndpoint] = Object.keys(metadata.peers ?? {});
      const [peers] = peerEndpoint && event.relation?.endpoint === of ? await this.relations(peerEndpoint) : [];
      return toNetwork(await networkGet(host, of, peers?.id));
    });
  }

  /** This unit's addresses on an endpoint or, since they can differ across models, on one relation. */
  network(of: string | Relation): Promise<Network> {
    return this.#network(of);
  }

  async storage(name: string): Promise<Storage[]> {
    return Promise.all((await storageList(this.host, name)).map((id) => storageGet(this.host, id)));
  }

  /** Asks for more storage, which arrives with a later `storage-attached` hook. */
  requestStorage(name: string, count = 1): Promise<void> {
    return storageAdd(this.host, name, count);
  }

  /** Masks a value in this hook's logs, statuses and errors. Private keys and Juju secrets need no telling. */
  conceal(secret: string): void {
    this.redactor.conceal(secret);
  }

  /** @internal Hands the buffered writes to Juju, which commits them if the hook exits 0. */
  async flush(): Promise<void> {
    for (const relation of this.#loadedRelations) await relation.flush();
    this.#commitGuard.flush();
    await this.unit.flush();
  }
}
