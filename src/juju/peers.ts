import type { BoundEndpoint } from "./endpoint.ts";
import type { Relation } from "./model/relation.ts";
import type { Bag } from "./tools/relations.ts";

/** Keys are named in a type, so that a misspelt one does not compile. */
export type Data<Key extends string> = Readonly<Partial<Record<Key, string>>>;

const VERSION = "1";

/**
 * A peer relation: what the leader shares, and what each unit announces. During `install` there is none yet. Reads are
 * then empty, and a later hook repeats the writes.
 */
export class Peers<Shared extends string, Own extends string, Peer> {
  constructor(
    protected readonly endpoint: BoundEndpoint,
    private readonly readPeer: (unit: string, data: Data<Own>) => Peer,
  ) {}

  async shared(): Promise<Data<Shared | "version">> {
    return ((await (await this.relation())?.appData()) ?? {}) as Data<Shared | "version">;
  }

  /** It does nothing on a follower. Any change wakes every unit. */
  async share(changes: Data<Shared>): Promise<void> {
    if (await this.endpoint.model.unit.isLeader())
      (await this.relation())?.ownApp.update({ version: VERSION, ...changes });
  }

  async announce(changes: Data<Own>): Promise<void> {
    (await this.relation())?.ownUnit.update(changes);
  }

  /** What this unit has last announced. */
  async self(): Promise<Peer> {
    return this.#read(this.endpoint.model.unit.name, await (await this.relation())?.ownUnit.read());
  }

  /** Those that this unit has been shown. */
  async others(): Promise<Peer[]> {
    return ((await (await this.relation())?.units()) ?? []).map(({ name, data }) => this.#read(name, data));
  }

  /** Those that exist and are not among `others`, such as one whose removal is held. It asks `goal-state`. */
  async unseen(): Promise<Peer[]> {
    return this.#unseenAmong((await this.endpoint.model.goalStateIfKnown())?.units);
  }

  /** For what must not overlook a peer: a new unit can act, and lead, before it has been shown any. It asks `goal-state`. */
  async othersSeenOrNot(): Promise<Peer[]> {
    const planned = (await this.endpoint.model.goalStateIfKnown())?.plannedUnits;
    return [...(await this.others()), ...(await this.#unseenAmong(planned))];
  }

  async everyone(): Promise<Peer[]> {
    return [await this.self(), ...(await this.others())];
  }

  protected async relation(): Promise<Relation | undefined> {
    return (await this.endpoint.relations())[0];
  }

  async #unseenAmong(units: readonly string[] = []): Promise<Peer[]> {
    const relation = await this.relation();
    if (!relation) return [];
    const seen = [this.endpoint.model.unit.name, ...(await relation.unitNames())];
    const unseen = units.filter((unit) => !seen.includes(unit));
    return Promise.all(unseen.map(async (unit) => this.#read(unit, await relation.dataOf(unit))));
  }

  #read(unit: string, data: Bag = {}): Peer {
    return this.readPeer(unit, data as Data<Own>);
  }
}
