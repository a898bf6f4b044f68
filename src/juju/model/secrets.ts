import { isDeepStrictEqual } from "node:util";
import type { Host } from "../../machine/host.ts";
import type { JujuEvent } from "../event.ts";
import { parseDuration } from "../parse.ts";
import type { Redactor } from "../redactor.ts";
import { waiting } from "../status.ts";
import type { Rotation, SecretContent, SecretInfo, SecretMetadata, SecretRef } from "../tools/secrets.ts";
import * as tools from "../tools/secrets.ts";
import { isBefore } from "../version.ts";
import type { CommitGuard } from "./commit-guard.ts";
import type { GoalState, Known } from "./goal-state.ts";
import { appOf, isRemoteConsumer } from "./names.ts";
import type { Relation } from "./relation.ts";
import { secretIdOf, type UnusedRevisions } from "./unused-revisions.ts";

export interface OwnedSecret {
  readonly uri: string;
  readonly label: string;
}

export interface SecretPolicy {
  /** The application by default, whose secrets are the leader's to write. */
  readonly owner?: "application" | "unit";
  readonly description?: string;
  /** How often Juju runs `secret-rotate`. */
  readonly rotate?: Rotation;
  /** When Juju runs `secret-expired`: at a time, or so long after each revision was made, as in `30d`. */
  readonly expire?: Date | string;
}

const URI = /^secret:(\/\/[0-9a-f-]{36}\/)?[0-9a-z]{20}$/;

/** Juju secrets. Whatever passes through here is masked in logs and statuses. */
export class Secrets {
  readonly #read = new Map<string, SecretContent | undefined>();

  /** @internal */
  constructor(
    private readonly host: Host,
    private readonly model: { readonly uuid: string; readonly jujuVersion: string; readonly isReadOnly: boolean },
    private readonly event: JujuEvent,
    private readonly redactor: Redactor,
    private readonly goalState: () => Promise<GoalState | undefined>,
    private readonly guard: CommitGuard,
    private readonly unused: UnusedRevisions,
  ) {}

  /** The latest content; undefined if there is no such secret or it is not granted. A label finds the application's own. */
  async read(ref: SecretRef): Promise<SecretContent | undefined> {
    // A URI comes from another charm, and must not be able to fail the hook or pass for a flag.
    if ("uri" in ref && !URI.test(ref.uri)) return undefined;
    const key = JSON.stringify(ref);
    // Tracking the latest revision would spare the unit a `secret-changed` that it has yet to act on.
    const how = this.model.isReadOnly ? "peek" : "refresh";
    if (!this.#read.has(key)) this.#remember(ref, await tools.secretGet(this.host, ref, how));
    return this.#read.get(key);
  }

  /** Makes the secret with this label hold `content`, and returns its URI. An owner's name alone can stand for a policy. */
  async put(label: string, content: SecretContent, policy: SecretPolicy | SecretPolicy["owner"] = {}): Promise<string> {
    const { owner = "application", ...wanted } = typeof policy === "string" ? { owner: policy } : policy;
    const info = await this.info(label);
    if (!info) await this.#refuseIfDying();
    const isNew = !isDeepStrictEqual(info && (await this.read({ label })), content);
    const news = this.#differences(wanted, info, isNew);
    this.#remember({ label }, content);
    const uri = this.#fullUri(info?.id ?? (await tools.secretAdd(this.host, content, { owner, label, ...news })));
    if (info && (isNew || Object.values(news).some(Boolean)))
      await tools.secretSet(this.host, this.#changing(uri), isNew ? content : undefined, news);
    this.#remember({ uri }, content);
    return uri;
  }

  /**
   * For a secret that its owner makes up, such as a password. `make` is called if there is none, and again whenever Juju
   * says that it is to be rotated or has expired. An expired revision is removed.
   */
  async generate(label: string, make: () => SecretContent | Promise<SecretContent>, policy: SecretPolicy = {}) {
    const { name, secret } = this.event;
    const expired = name === "secret-expired" && secret?.label === label ? secret.revision : undefined;
    const isDue = expired
      ? expired === (await this.info(label))?.revision
      : name === "secret-rotate" && secret?.label === label;
    const content = (!isDue && (await this.read({ label }))) || (await make());
    const uri = await this.put(label, content, policy);
    if (expired) await this.removeRevision(uri, expired);
    return { uri, content };
  }

  /** What Juju holds about the owned secret with this label, as of the hook's start. */
  info(label: string): Promise<SecretInfo | undefined> {
    return tools.secretInfo(this.host, { label });
  }

  /** The URI of the owned secret with this label. */
  async find(label: string): Promise<string | undefined> {
    const info = await this.info(label);
    return info && this.#fullUri(info.id);
  }

  /** How many secrets this unit manages. One call, where `owned` takes one per secret. */
  async count(): Promise<number> {
    return (await tools.secretIds(this.host)).length;
  }

  async owned(): Promise<OwnedSecret[]> {
    const secrets: OwnedSecret[] = [];
    for (const id of (await tools.secretIds(this.host)).sort()) {
      const uri = this.#fullUri(id);
      const info = await tools.secretInfo(this.host, { uri });
      if (info) secrets.push({ uri, label: info.label });
    }
    return secrets;
  }

  /**
   * Whether Juju would accept a grant to this unit. It says nothing until the commit, which it then fails.
   * `later` is for a unit that is leaving, or a hook that is being retried; `never` is for the far side of an offer.
   * Nothing shows that another unit's subordinate is leaving, so a grant to one can still fail the hook, once.
   * So can any grant while `goal-state` fails.
   */
  async canGrant(relation: Relation, unit: string, { isPrincipal }: Known = {}): Promise<"now" | "later" | "never"> {
    const goal = isRemoteConsumer(appOf(unit)) ? undefined : await this.goalState();
    if (goal) {
      if (!goal.isLocal(appOf(unit))) return "never";
      const isHidden = !isPrincipal && !goal.isDying && goal.mayHide(unit, relation.endpoint);
      if (!isHidden && goal.fateOf(unit, relation.endpoint) !== "alive") return "later";
    }
    return (await this.guard.allowsRisk()) ? "now" : "later";
  }

  /**
   * To one unit, or else to the whole far side, which is all that Juju allows across models.
   * Of several grants of one secret on one relation in a hook, Juju 3.6 keeps the last.
   */
  async grant(uri: string, relation: Relation, unit?: string): Promise<void> {
    const grantee = unit && !isRemoteConsumer(appOf(unit)) ? unit : undefined;
    await this.unused.noteGrant(uri, relation, grantee);
    await tools.secretGrant(this.host, uri, relation.id, grantee);
  }

  revoke(uri: string, relation: Relation, unit?: string): Promise<void> {
    return tools.secretRevoke(this.host, this.#changing(uri), relation.id, unit);
  }

  /** Removes an owned secret if it exists. Juju would accept an unknown one here, and then fail the commit. */
  async remove(label: string): Promise<void> {
    const uri = await this.find(label);
    if (!uri || !this.#canRemove) return;
    await tools.secretRemove(this.host, uri);
    this.#remember({ label }, undefined);
    this.#remember({ uri }, undefined);
  }

  /** Removes one revision that nobody reads any more. That happens as the hook ends. */
  async removeRevision(uri: string, revision: number): Promise<void> {
    // Before 3.6.11, removing revision 1 also removes 10 to 19, 100 to 199 and so on.
    if (this.#canRemove && !isBefore(this.model.jujuVersion, "3.6.11")) this.unused.add(uri, revision);
  }

  /** Juju fails the commit of a dying unit that creates a secret, and again on every retry. */
  async #refuseIfDying(): Promise<void> {
    const goal = await this.goalState();
    if (goal?.isDying) throw waiting("Being removed");
    if (!goal && !(await this.guard.allowsRisk())) throw waiting("Waiting to try again to create a secret");
  }

  /** Only what differs is set, since setting a policy again would put the next rotation off. */
  #differences({ description, rotate, expire }: SecretPolicy, info: SecretInfo | undefined, isNew: boolean) {
    const seconds = (time?: Date) => time && Math.floor(time.getTime() / 1000);
    const isTimed = typeof expire === "string";
    const end = isTimed ? new Date(this.host.clock.now().getTime() + parseDuration(expire)) : expire;
    const hasEnd = isTimed ? info?.expire : seconds(info?.expire) === seconds(end);
    return {
      description: description === info?.description ? undefined : description,
      rotate: rotate === (info?.rotate ?? "never") ? undefined : rotate,
      expire: hasEnd && !isNew ? undefined : end,
    } satisfies SecretMetadata;
  }

  #changing(uri: string): string {
    this.unused.noteChangeTo(uri);
    return uri;
  }

  /** Up to 4.0.5, Juju 4 fails the commit of any hook that removes a secret. A leftover secret is the lesser harm. */
  get #canRemove(): boolean {
    return !/^4\.0\.[0-5]\b/.test(this.model.jujuVersion);
  }

  #remember(ref: SecretRef, content: SecretContent | undefined): void {
    for (const value of Object.values(content ?? {})) this.redactor.conceal(value);
    this.#read.set(JSON.stringify(ref), content);
  }

  /** The short form means "in the reader's model", so only the full one works across models. */
  #fullUri(idOrUri: string): string {
    return `secret://${this.model.uuid}/${secretIdOf(idOrUri)}`;
  }
}
