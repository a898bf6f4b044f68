/**
 * The library's memory lasts from one run of a harness to the next, as it does between hooks. It relies on Juju to announce
 * each change, and a test need not. So whatever a test has changed in silence is forgotten for it.
 */
import { isDeepStrictEqual } from "node:util";
import { memoryFiles } from "../../juju/memory/memory.ts";
import { FakeHost } from "../host/fake-host.ts";
import type { Hook } from "../juju/state.ts";
import type { OutputState } from "./state.ts";

export class Continuity {
  /** How many of the host's fakes keep their state in `daemons`. Any other may change unseen. */
  readonly #knownFakes: number;
  #state: OutputState | undefined;
  #machine: string | undefined;

  constructor(
    private readonly host: FakeHost,
    private readonly daemons: object | undefined,
  ) {
    this.#knownFakes = daemons ? host.fakes : 0;
  }

  forgetWhatChanged(charmDir: string, state: OutputState, hook: Hook): void {
    const { cache, observations } = memoryFiles(charmDir);
    const isSameMachine = this.#machine !== undefined && this.#machine === this.#describeMachine();
    const isSameState = this.#state && isDeepStrictEqual(unannounced(this.#state, hook), unannounced(state, hook));
    if (!isSameMachine) this.host.disk.remove(observations);
    if (!isSameState) this.host.disk.remove(cache);
    this.#state = this.#machine = undefined;
  }

  note(state: OutputState, hook: Hook): void {
    // These hooks see less than the state holds, and no event will show them the rest.
    const sawAll = hook.name !== "install" && hook.relation?.kind !== "created";
    this.#state = sawAll ? structuredClone(state) : undefined;
    this.#machine = this.#describeMachine();
  }

  #describeMachine(): string | undefined {
    if (this.host.fakes > this.#knownFakes) return undefined;
    const seen = new Set<unknown>();
    return JSON.stringify([this.host, this.daemons], (_key, value) => {
      if (value instanceof FakeHost) return [value.disk.changes, value.clock.now(), value.fakes, value.isOn];
      if (typeof value !== "object") return String(value);
      if (seen.has(value)) return undefined;
      seen.add(value);
      return value instanceof Map || value instanceof Set ? [...value] : value;
    });
  }
}

/** A state without what the hook is news of. */
function unannounced(state: OutputState, { name, relation }: Hook): unknown {
  if (name === "config-changed") return { ...state, config: undefined };
  if (relation?.kind !== "changed") return state;
  const { remoteUnit, membership } = relation;
  const relations = state.relations.map((each) => {
    if (each.id !== membership.side.id) return each;
    if (!remoteUnit) return { ...each, remoteAppData: undefined };
    return { ...each, remoteUnits: { ...each.remoteUnits, [remoteUnit]: remoteUnit in each.remoteUnits } };
  });
  return { ...state, relations };
}
