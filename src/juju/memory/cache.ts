import { hash } from "node:crypto";
import { ensureAbsent, PRIVATE } from "../../machine/files.ts";
import type { Files } from "../../machine/host.ts";

/** What a question was about. No part holds a space. */
export type Key = readonly [kind: Kind, name?: string, relation?: number | string, excerpt?: string];

export type Kind =
  | "config"
  | "network"
  | "resource"
  | "status"
  | "ports"
  | "own-unit"
  | "own-app"
  | "relations"
  | "members"
  | "app-name"
  | "bag"
  | "agenda";

/** `event`: Juju says that it may have changed. `check`: it should not have, and it is a surprise if it has. */
export type Doubt = "event" | "check";

const VERSION = 1;

const digestOf = (text: string) => hash("sha256", text).slice(0, 32);

/**
 * What hook tools answered in earlier hooks. The file is trusted only if its digest is the generation that the unit's
 * state holds, which commits together with relation data. It is deleted as soon as it is known to be out of date, so a
 * hook that is killed leaves none. One line per entry keeps it unparsed until it is needed.
 */
export class Cache {
  /** Whether something changed that no event announced. */
  wasSurprised = false;

  readonly #entries = new Map<string, string>();
  readonly #doubts = new Map<string, Doubt>();
  readonly #header: string;
  /** How many entries the file has, while none of them is known to be out of date. */
  #onDisk: number | undefined;

  constructor(
    private readonly files: Files,
    private readonly path: string,
    build: string,
  ) {
    this.#header = `charm-cache ${VERSION} ${build}`;
  }

  load(generation: string | undefined): void {
    const text = this.files.read(this.path);
    if (!text?.startsWith(`${this.#header}\n`) || digestOf(text) !== generation) return;
    for (const line of text.split("\n").slice(1)) {
      const tab = line.indexOf("\t");
      this.#entries.set(line.slice(0, tab), line.slice(tab + 1));
    }
    this.#onDisk = this.#entries.size;
  }

  /** The answer, from `ask` if it is not known or is in doubt. Undefined is never kept. */
  async read<T>(key: Key, ask: () => Promise<T>): Promise<T> {
    const id = key.join(" ");
    const known = this.#entries.get(id);
    if (known !== undefined && !this.#doubts.has(id)) return JSON.parse(known);
    const answer = await ask();
    if (this.#doubts.get(id) === "check" && JSON.stringify(answer) !== known) this.wasSurprised = true;
    if (answer !== undefined) this.#set(id, answer);
    return answer;
  }

  /** Whether there is an entry that will outlast this hook, even if nothing reads it. */
  has(key: Key): boolean {
    const id = key.join(" ");
    return this.#entries.has(id) && this.#doubts.get(id) !== "event";
  }

  /** The entry, even if it is in doubt. */
  peek<T>(key: Key): T | undefined {
    const known = this.#entries.get(key.join(" "));
    return known === undefined ? undefined : JSON.parse(known);
  }

  /** For what this hook has changed itself. */
  write(key: Key, value: unknown): void {
    this.#set(key.join(" "), value);
  }

  keys(): Key[] {
    return [...this.#entries.keys()].map((id) => id.split(" ") as unknown as Key);
  }

  /** An entry in doubt is asked for again. If nothing wants it, one that an event has named is dropped. */
  doubt(keys: readonly Key[], reason: Doubt): void {
    for (const key of keys) this.#doubts.set(key.join(" "), reason);
  }

  isInDoubt(key: Key): boolean {
    return this.#doubts.has(key.join(" "));
  }

  discardFile(): void {
    this.#onDisk = undefined;
    ensureAbsent(this.files, this.path);
  }

  /** Returns the new generation, or undefined if the file already holds all this. */
  save(): string | undefined {
    const dropped = [...this.#doubts].filter(([id, reason]) => reason === "event" && this.#entries.delete(id));
    if (dropped.length === 0 && this.#entries.size === this.#onDisk) return undefined;
    const text = [this.#header, ...[...this.#entries].map(([id, value]) => `${id}\t${value}`)].join("\n");
    this.files.write(this.path, text, PRIVATE);
    return digestOf(text);
  }

  #set(id: string, value: unknown): void {
    const [before, after] = [this.#entries.get(id), JSON.stringify(value)];
    if (this.#onDisk !== undefined && before !== undefined && before !== after) this.discardFile();
    this.#entries.set(id, after);
    this.#doubts.delete(id);
  }
}
