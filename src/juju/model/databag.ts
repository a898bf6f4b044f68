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

function applied(changes: ReadonlyMap<string, string>, stored: Bag): Bag {
  const bag = changes.size === 0 ? { ...stored } : { ...stored, ...Object.fromEntries(changes) };
  for (const key in bag) if (bag[key] === "") delete bag[key];
  return bag;
}

export class BufferedBag implements Databag {
  readonly #stored: () => Promise<Bag>;
  readonly #changes = new Map<string, string>();
  /** What `read` gives until the next `update`. */
  #current: Bag | undefined;

  constructor(
    load: () => Promise<Bag>,
    private readonly save: (changes: Bag, result: Bag) => Promise<void>,
  ) {
    this.#stored = once(load);
  }

  async read(): Promise<Bag> {
    const stored = await this.#stored();
    this.#current ??= applied(this.#changes, stored);
    return this.#current;
  }

  update(changes: BagChanges): void {
    this.#current = undefined;
    for (const [key, value] of Object.entries(changes)) {
      if (typeof (value ?? "") !== "string")
        throw new TypeError(`The value of "${key}" is not text: Juju holds no other`);
      this.#changes.set(key, value ?? "");
    }
  }

  async flush(): Promise<void> {
    if (this.#changes.size === 0) return;
    const stored = await this.#stored();
    const net = [...this.#changes].filter(([key, value]) => value !== (stored[key] ?? ""));
    if (net.length > 0) await this.save(Object.fromEntries(net), inKeyOrder(await this.read()));
  }
}
