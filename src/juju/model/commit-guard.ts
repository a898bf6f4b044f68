import * as v from "valibot";
import type { Host } from "../../machine/host.ts";
import { StoredRecord } from "../../machine/record.ts";
import type { Databag } from "./databag.ts";
import { once } from "./memo.ts";

const COMMITTED = "charm.v1.attempt";

/**
 * Juju accepts some calls and then fails the commit: a grant on a relation that is being removed, or the removal of a
 * revision that an earlier attempt removed. No hook tool reveals either, so the retry would fail for ever. A mark on the
 * disk and its twin in unit state, which commits with the hook, tell a retry to get through without such calls.
 */
export class CommitGuard {
  readonly #attempted: StoredRecord<string>;
  #hasAllowed = false;

  readonly allowsRisk: () => Promise<boolean>;

  constructor(
    private readonly host: Host,
    private readonly state: Databag,
    stateDir: string,
  ) {
    this.#attempted = new StoredRecord(host.files, `${stateDir}/attempt.json`, 1, v.string());
    this.allowsRisk = once(async () => {
      const mark = this.#attempted.read();
      this.#hasAllowed = mark === undefined || mark === (await state.read())[COMMITTED];
      if (!this.#hasAllowed) state.update({ [COMMITTED]: mark });
      return this.#hasAllowed;
    });
  }

  /** Call it last, so that a hook that fails before its commit leaves no mark. */
  flush(): void {
    if (!this.#hasAllowed) return;
    const mark = this.host.randomBytes(8).toString("hex");
    this.#attempted.write(mark);
    this.state.update({ [COMMITTED]: mark });
  }
}
