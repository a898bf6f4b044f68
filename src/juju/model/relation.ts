import type { Host } from "../../machine/host.ts";
import type { JujuEvent } from "../event.ts";
import type { Cache, Key } from "../memory/cache.ts";
import { type Bag, relationApp, relationGet, relationSet, relationUnits } from "../tools/relations.ts";
import { isLeader } from "../tools/unit.ts";
import { BufferedBag, type Databag } from "./databag.ts";
import { once, oncePer } from "./memo.ts";
import { appOf, compareUnits } from "./names.ts";

export interface RemoteUnit {
  readonly name: string;
  readonly data: Bag;
}

/** The part of a large databag that concerns this unit. Only that is cached, so a change to the rest costs one read. */
export interface Excerpt {
  /** Differs whenever `of` would pick differently. */
  readonly id: string;
  of(bag: Bag): Bag;
}

/** @internal */
export interface RelationSource {
  readonly host: Host;
  readonly cache: Cache;
  readonly unit: string;
  readonly event: JujuEvent;
  /** Whether this unit can tell that nobody else has written its application's data. */
  isSoleWriter(): Promise<boolean>;
}

/** One relation, as this unit sees it. Nothing is read until it is asked for, and nothing twice. */
export class Relation {
  readonly #cache: Cache;
  readonly #ownUnit: BufferedBag;
  readonly #ownApp: BufferedBag;
  readonly #liveBag: (owner: string) => Promise<Bag | undefined>;

  /** The far side's units that have joined so far. A new unit is shown them one hook at a time. */
  readonly unitNames: () => Promise<readonly string[]>;
  /** The far side's application; undefined if the relation has vanished. */
  readonly appName: () => Promise<string | undefined>;

  /** @internal */
  constructor(
    { host, cache, unit, event, isSoleWriter }: RelationSource,
    readonly endpoint: string,
    readonly id: number,
    readonly isPeer: boolean,
  ) {
    const app = appOf(unit);
    this.#cache = cache;
    this.#liveBag = oncePer((owner: string) => relationGet(host, id, owner));

    const ownBag = (owner: string, key: Key, isCached: () => Promise<boolean>, read: () => Promise<Bag | undefined>) =>
      new BufferedBag(
        async () => (await ((await isCached()) ? cache.read(key, read) : read())) ?? {},
        async (changes, result) => {
          await relationSet(host, id, owner, changes);
          if (await isCached()) cache.write(key, result);
        },
      );
    const readOwnApp = async () => {
      const bag = await this.#liveBag(app);
      // Juju refuses a follower in the words it uses for a vanished relation, and only the latter means "empty".
      if (!bag && !isPeer && !(await isLeader(host))) throw new Error(`${unit} is not the leader`);
      return bag;
    };
    const always = async () => true;
    this.#ownUnit = ownBag(unit, this.#key("own-unit"), always, () => this.#liveBag(unit));
    this.#ownApp = ownBag(app, this.#key("own-app"), async () => !isPeer && isSoleWriter(), readOwnApp);

    // Juju leaves out the unit that a `-departed` hook is about, even if it is this one that departs. A hold may need it.
    const staying = (event.relation?.id === id && event.relation.departingUnit === unit && event.relation.unit) || [];
    const listUnits = async () => [...new Set((await relationUnits(host, id)).concat(staying))].sort(compareUnits);
    this.unitNames = once(() => cache.read(this.#key("members"), listUnits));
    this.appName = once(async () => {
      const [anyUnit] = isPeer ? [unit] : await this.unitNames();
      return anyUnit ? appOf(anyUnit) : cache.read(this.#key("app-name"), () => relationApp(host, id));
    });
  }

  /** This unit's data. */
  get ownUnit(): Databag {
    return this.#ownUnit;
  }

  /** This application's data. Only the leader may write it or, unless the relation is between peers, read it. */
  get ownApp(): Databag {
    return this.#ownApp;
  }

  /** The far side's application data. */
  async appData(excerpt?: Excerpt): Promise<Bag> {
    if (this.isPeer) return excerpt ? excerpt.of(await this.#ownApp.read()) : this.#ownApp.read();
    const app = await this.appName();
    return app ? this.#remoteBag(app, excerpt) : {};
  }

  /** Has `appData` ask Juju again, when something else shows that a change is on its way. */
  doubtAppData(): void {
    const isAppBag = ([kind, owner, id]: Key) => kind === "bag" && id === `${this.id}` && !owner?.includes("/");
    this.#cache.doubt(this.#cache.keys().filter(isAppBag), "event");
  }

  /** The far side's units with their data, in order. `only` spares reading the others. */
  async units({ only, excerpt }: { only?(unit: string): boolean; excerpt?: Excerpt } = {}): Promise<RemoteUnit[]> {
    const units: RemoteUnit[] = [];
    // One at a time: Juju answers no faster otherwise, and a thousand processes at once would hurt.
    for (const name of await this.unitNames()) {
      if (!only || only(name)) units.push({ name, data: await this.#remoteBag(name, excerpt) });
    }
    return units;
  }

  /** The data of a unit that need not be among `units`: Juju hides one from when it is dying, and shows a dying one no new one. */
  async dataOf(unit: string): Promise<Bag> {
    return (await this.#liveBag(unit)) ?? {};
  }

  /** @internal Reads the data of the first `most` of these units that the cache lacks. */
  async readAhead(units: readonly string[], most: number): Promise<void> {
    const unread = units.filter((unit) => !this.#cache.has(this.#bagKey(unit)));
    for (const unit of unread.slice(0, most)) await this.#remoteBag(unit, undefined);
  }

  /** @internal Reads what is due for a check and would overturn an agenda if it has changed. */
  async recheck(): Promise<void> {
    if (this.#cache.isInDoubt(this.#key("members"))) await this.unitNames();
    if (this.#cache.isInDoubt(this.#key("own-unit"))) await this.#ownUnit.read();
    if (this.#cache.isInDoubt(this.#key("own-app"))) await this.#ownApp.read();
  }

  /** @internal */
  async flush(): Promise<void> {
    await this.#ownUnit.flush();
    await this.#ownApp.flush();
  }

  #key(kind: Key[0]): Key {
    return [kind, "", this.id];
  }

  #bagKey(owner: string, excerpt?: Excerpt): Key {
    return ["bag", owner, this.id, encodeURIComponent(excerpt?.id ?? "")];
  }

  async #remoteBag(owner: string, excerpt: Excerpt | undefined): Promise<Bag> {
    const read = async () => {
      const bag = await this.#liveBag(owner);
      return bag && excerpt ? excerpt.of(bag) : bag;
    };
    return (await this.#cache.read(this.#bagKey(owner, excerpt), read)) ?? {};
  }
}
