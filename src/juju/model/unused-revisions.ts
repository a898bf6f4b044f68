import type { Host } from "../../machine/host.ts";
import { secretInfo, secretRemove } from "../tools/secrets.ts";
import type { CommitGuard } from "./commit-guard.ts";
import type { Databag } from "./databag.ts";
import { tagOf } from "./names.ts";
import type { Relation } from "./relation.ts";

const PUT_OFF = "charm.v1.unused-revisions";
/** For a charm that changes its secret in every hook: a value of unit state holds 64 KiB. */
const MOST_PUT_OFF = 1000;

export const secretIdOf = (idOrUri: string): string => idOrUri.split(/[:/]/).at(-1) ?? "";

/**
 * Removing a revision cancels the hook's other changes to its secret, and hides that secret for the rest of the hook.
 * So it is done last, or else in the next hook that leaves the secret alone: Juju does not ask twice.
 */
export class UnusedRevisions {
  /** As `<id>/<revision>`. */
  readonly #named = new Set<string>();
  readonly #changedSecrets = new Set<string>();

  constructor(
    private readonly host: Host,
    private readonly state: Databag,
    private readonly guard: CommitGuard,
  ) {}

  add(uri: string, revision: number): void {
    this.#named.add(`${secretIdOf(uri)}/${revision}`);
  }

  noteChangeTo(uri: string): void {
    this.#changedSecrets.add(secretIdOf(uri));
  }

  /** Call it first. A charm may repeat a grant in every hook, which changes nothing and must hold nothing up. */
  async noteGrant(uri: string, relation: Relation, unit: string | undefined): Promise<void> {
    const isConcerned = (await this.#all()).some((name) => name.startsWith(secretIdOf(uri)));
    const { access = [] } = (isConcerned && (await secretInfo(this.host, { uri }))) || {};
    const tags = isConcerned ? [`application-${await relation.appName()}`, unit && tagOf(unit)] : [];
    if (!access.some(({ target }) => tags.includes(target))) this.noteChangeTo(uri);
  }

  async flush(): Promise<void> {
    const [putOff, due]: [string[], { uri: string; revision: number }[]] = [[], []];
    for (const name of await this.#all()) {
      const [id = "", revision] = name.split("/");
      const uri = `secret:${id}`;
      // The secret may have been removed since, or have passed to a new leader.
      if (!(await secretInfo(this.host, { uri }))) continue;
      if (this.#changedSecrets.has(id)) putOff.push(name);
      else due.push({ uri, revision: Number(revision) });
    }
    this.state.update({ [PUT_OFF]: putOff.slice(-MOST_PUT_OFF).join(" ") });
    if (due.length === 0 || !(await this.guard.allowsRisk())) return;
    for (const { uri, revision } of due) await secretRemove(this.host, uri, revision);
  }

  async #all(): Promise<string[]> {
    const earlier = (await this.state.read())[PUT_OFF]?.split(" ") ?? [];
    return [...new Set([...earlier, ...this.#named])];
  }
}
