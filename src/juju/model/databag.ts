import { type Bag, inKeyOrder } from "../tools/relations.ts";
import { once } from "./memo.ts";

/** `undefined` and the empty string both delete a key. */
export type BagChanges = Readonly<Record<string, string | undefined>>;

/** A string map that this unit may write: its relation data or its state. */
export interface Databag {
  /** With this hook's changes applied. */
  read(): Promise<Bag>;
  /** Leaves other keys alone. Juju gets the net change in one call as the hook ends, and no call if there is none. */
  update(changes: BagChanges): void;
}

export class BufferedBag implements Databag {
  readonly #stored: () => Promise<Bag>;
  readonly #changes = new Map<string, string>();

  constructor(
    load: () => Promise<Bag>,
    private readonly save: (changes: Bag, result: Bag) => Promise<void>,
  ) {
    this.#stored = once(load);
  }

  async read(): Promise<Bag> {
    const bag = { ...(await this.#stored()), ...Object.fromEntries(this.#changes) };
    for (const key in bag) if (bag[key] === "") delete bag[key];
    return bag;
  }

  update(changes: BagChanges): void {
    for (const [key, value] of Object.entries(changes)) this.#changes.set(key, value ?? "");
  }

  async flush(): Promise<void> {
    if (this.#changes.size === 0) return;
    const stored = await this.#stored();
    const net = [...this.#changes].filter(([key, value]) => value !== (stored[key] ?? ""));
    if (net.length > 0) await this.save(Object.fromEntries(net), inKeyOrder(await this.read()));
  }
}
