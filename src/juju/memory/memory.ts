import * as v from "valibot";
import type { Files } from "../../machine/host.ts";
import { StoredRecord } from "../../machine/record.ts";
import type { JujuEvent } from "../event.ts";
import type { Databag } from "../model/databag.ts";
import { Agenda } from "./agenda.ts";
import { Cache, type Key } from "./cache.ts";
import { changesRelations, doubtsEverything, namedBy, nextSlice } from "./doubts.ts";
import { Observations } from "./observations.ts";

const GENERATION = "charm.v1.cache";

export const memoryFiles = (charmDir: string) => ({
  cache: `${charmDir}/.memory/cache`,
  observations: `${charmDir}/.memory/observations.json`,
  cursor: `${charmDir}/.memory/cursor.json`,
  faults: `${charmDir}/.memory/faults.json`,
});

/** All that one hook passes to the next to spare it work. None of it is the truth, and any of it may be lost. */
export class Memory {
  readonly cache: Cache;
  readonly observations: Observations;
  readonly #cursor: StoredRecord<string>;
  #checked: readonly Key[] = [];
  #isAgendaLost = false;
  #isListChanged = false;
  #isOpen = false;

  constructor(
    files: Files,
    private readonly event: JujuEvent,
    charmDir: string,
  ) {
    // A refresh of a unit in error runs no `upgrade-charm`.
    const { size, modifiedMs } = files.stat(`${charmDir}/lib/charm.cjs`) ?? {};
    const build = `${size ?? 0}-${modifiedMs ?? 0}`;
    const paths = memoryFiles(charmDir);
    this.cache = new Cache(files, paths.cache, build);
    this.observations = new Observations(files, paths.observations, build);
    this.#cursor = new StoredRecord(files, paths.cursor, 1, v.string());
  }

  /** Until this is called, nothing is remembered from earlier hooks or kept for later ones. */
  async open(state: Databag): Promise<void> {
    const { cache, event } = this;
    const isCheck = event.kind === "hook" && event.name === "update-status";
    this.#isOpen = true;
    this.#isAgendaLost = doubtsEverything(event) || event.name === "leader-elected";
    this.observations.load({ isTrusted: !isCheck && !doubtsEverything(event) });
    cache.load((await state.read())[GENERATION]);

    const keys = cache.keys();
    this.#isListChanged = changesRelations(event, cache.peek(["relations", event.relation?.endpoint]));
    if (isCheck) this.#checkNextSlice(keys);
    cache.doubt(doubtsEverything(event) ? keys : namedBy(event, keys, this.#isListChanged), "event");
    cache.doubt(
      keys.filter(([kind]) => kind === "agenda"),
      "event",
    );
  }

  /** Another unit has led since this one last did. */
  forgetLeading(): void {
    this.cache.discardFile();
    this.#isAgendaLost = true;
    this.cache.doubt(
      this.cache.keys().filter(([kind]) => kind === "own-app"),
      "event",
    );
  }

  agenda(endpoints: readonly string[], relationIds: readonly number[]): Agenda {
    const { cache, event } = this;
    const key: Key = ["agenda", endpoints.join()];
    const close = (unfinished: Iterable<string>) => cache.write(key, [...new Set(unfinished)].sort());
    const relation = endpoints.includes(event.relation?.endpoint ?? "") ? event.relation : undefined;
    const unfinished = cache.peek<string[]>(key);
    if (!unfinished || this.#isAgendaLost || cache.wasSurprised || (relation && this.#isListChanged)) {
      return new Agenda(undefined, close);
    }
    const checked = this.#checked.filter(([kind, , id]) => kind === "bag" && relationIds.includes(Number(id)));
    const names = [...unfinished, relation?.unit, ...checked.map(([, owner]) => owner)];
    return new Agenda(new Set(names.filter((name): name is string => !!name?.includes("/"))), close);
  }

  /** Observations are kept only while all is well: a unit in trouble has to look for itself. */
  save(state: Databag, { isWell }: { isWell: boolean }): void {
    if (!this.#isOpen) return;
    if (isWell) this.observations.save();
    else this.observations.discard();
    const generation = this.cache.save();
    if (generation) state.update({ [GENERATION]: generation });
  }

  /** Deletes the files. Only `save` brings them back. */
  discard(): void {
    this.cache.discardFile();
    this.observations.discard();
  }

  #checkNextSlice(keys: readonly Key[]): void {
    const from = this.#cursor.read();
    const slice = nextSlice(keys, from);
    this.#checked = slice.keys;
    this.cache.doubt(slice.keys, "check");
    // Once in each round, the leader looks for what no unit's name would lead it to.
    this.#isAgendaLost ||= from === undefined;
    if (slice.cursor) this.#cursor.write(slice.cursor);
    else this.#cursor.remove();
  }
}
