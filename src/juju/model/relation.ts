import type { Host } from "../../machine/host.ts";
import { type Bag, relationApp, relationGet, relationSet, relationUnits } from "../tools/relations.ts";
import { isLeader } from "../tools/unit.ts";
import { BufferedBag, type Databag } from "./databag.ts";
import { once, oncePer } from "./memo.ts";
import { appOf, compareUnits } from "./names.ts";

export interface RemoteUnit {
  readonly name: string;
  readonly data: Bag;
}

/** One relation, as this unit sees it. Nothing is read until it is asked for, and nothing twice. */
export class Relation {
  readonly #ownUnit: BufferedBag;
  readonly #ownApp: BufferedBag;
  readonly #remoteBag: (owner: string) => Promise<Bag>;

  /** The far side's units that have joined so far. A new unit is shown them one hook at a time. */
  readonly unitNames: () => Promise<readonly string[]>;
  /** The far side's application; undefined if the relation has vanished. */
  readonly appName: () => Promise<string | undefined>;

  constructor(
    host: Host,
    unit: string,
    readonly endpoint: string,
    readonly id: number,
    private readonly isPeer: boolean,
  ) {
    const app = appOf(unit);
    this.#remoteBag = oncePer(async (owner: string) => (await relationGet(host, id, owner)) ?? {});
    this.#ownUnit = new BufferedBag(
      () => this.#remoteBag(unit),
      (changes) => relationSet(host, id, unit, changes),
    );
    this.#ownApp = new BufferedBag(
      async () => {
        const bag = await relationGet(host, id, app);
        // Juju refuses a follower in the words it uses for a vanished relation, and only the latter means "empty".
        if (!bag && !isPeer && !(await isLeader(host))) throw new Error(`${unit} is not the leader`);
        return bag ?? {};
      },
      (changes) => relationSet(host, id, app, changes),
    );
    this.unitNames = once(async () => (await relationUnits(host, id)).sort(compareUnits));
    this.appName = once(async () => {
      const [anyUnit] = isPeer ? [unit] : await this.unitNames();
      return anyUnit ? appOf(anyUnit) : relationApp(host, id);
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
  async appData(): Promise<Bag> {
    if (this.isPeer) return this.#ownApp.read();
    const app = await this.appName();
    return app ? this.#remoteBag(app) : {};
  }

  /** The far side's units with their data, in order. */
  async units(): Promise<RemoteUnit[]> {
    const units: RemoteUnit[] = [];
    // One at a time: Juju answers no faster otherwise, and a thousand processes at once would hurt.
    for (const name of await this.unitNames()) units.push({ name, data: await this.#remoteBag(name) });
    return units;
  }

  /** @internal */
  async flush(): Promise<void> {
    await this.#ownUnit.flush();
    await this.#ownApp.flush();
  }
}
