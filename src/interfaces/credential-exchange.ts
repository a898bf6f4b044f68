/**
 * Schema 2, as `kube-control` and `tokens` share it. A requirer unit publishes a random request id. The provider's
 * leader answers under that id in application data, with the URI of a Juju secret that only that unit may read (across
 * models, where Juju grants to whole applications, its siblings may too).
 */

import * as v from "valibot";
import {
  type Bag,
  type BoundEndpoint,
  type Excerpt,
  type Relation,
  type RemoteUnit,
  readUntrustedJson,
  type SecretContent,
  type Unmet,
} from "../juju/index.ts";
import { fingerprint } from "../machine/fingerprint.ts";
import { sortedObject } from "../machine/order.ts";
import { refusedOn, unansweredOn } from "./missing.ts";

export const SCHEMA = 2;

const addressed = { user: v.string(), owner: v.string() };
const answerSchema = v.union([
  v.object({ ...addressed, secret: v.string(), marker: v.string() }),
  v.object({ ...addressed, refused: v.string() }),
]);
export type Answer = v.InferOutput<typeof answerSchema>;

export interface Delivery {
  readonly secret: string;
  readonly marker: string;
}

const anyObject = v.custom<Record<string, unknown>>((value) => typeof value === "object" && value !== null);

/** Entry by entry, so that one that a later release adds cannot hide the rest, and only as each is needed. */
const readAnswer = (entry: unknown): Answer | undefined => (v.is(answerSchema, entry) ? entry : undefined);

/** What application data says under `key`, by request id. */
const entriesIn = (bag: Bag, key: string) => readUntrustedJson(anyObject, bag[key]) ?? {};

/** Tells one secret's content from another's without revealing it. */
export const markerOf = (content: SecretContent): string => fingerprint(Object.entries(content).sort()).slice(0, 16);

/** One requester's, by what each is for. */
export type Tokens<Key extends string = string> = Readonly<Record<Key, string>>;

/** How one interface spells tokens. */
export interface Format<T extends Tokens> {
  /** Of the answers in application data, and of the plain copies in unit data. */
  readonly key: string;
  toSecret(tokens: T): SecretContent;
  fromSecret(content: SecretContent, user: string): T | undefined;
  fromUnitData(bag: Bag, user: string): T | undefined;
}

export interface Requester {
  readonly relation: Relation;
  /** The users that it asks for, joined by commas. */
  readonly user: string;
  /** The unit's name as the provider sees it: always with its application, never a bare number. */
  readonly owner: string;
  /** Undefined for a requirer that does not speak this schema. */
  readonly requestId: string | undefined;
  /** The marker of the content that it says it has put to use. */
  readonly markerInUse: string | undefined;
  /** Whether it asks for a user that only a node has. */
  readonly isNode: boolean;
}

/** A kubelet's user, or the one that scrapes it. A node's unit is never a subordinate, as other requirers often are. */
export const isNodeUser = (user: string): boolean => /^system:(node|cos):/.test(user);

const hasRequestId = ({ request_id = "" }: Bag) => /^[0-9a-f]{32}$/.test(request_id);

export function readRequester(
  relation: Relation,
  { name: owner, data }: RemoteUnit,
  users: readonly string[],
  speaksSchema: boolean,
): Requester {
  const requestId = speaksSchema && hasRequestId(data) ? data.request_id : undefined;
  const user = users.toSorted().join(",");
  return { relation, user, owner, requestId, markerInUse: data.marker_in_use, isNode: users.some(isNodeUser) };
}

export type Decision<Request, T> = { readonly request: Request } & (
  | { readonly tokens: T }
  | { readonly refused: string }
);

/** The units that a set of decisions is about. What was published for any other stands. */
export interface Scope {
  includes(owner: string): boolean;
  includesToken(value: string): boolean;
  /** Whether a unit in scope still has tokens from this endpoint. */
  holdsTokens(owner: string, endpoint: string): boolean;
}

/** The provider's side. All but `withdraw` and `hasPlainCopies` is for the leader. */
export abstract class CredentialProvider<Request extends Requester, T extends Tokens> {
  constructor(
    protected readonly endpoint: BoundEndpoint,
    private readonly format: Format<T>,
  ) {}

  /** Answers older requirers, which read only unit data. Resolves to the units whose answer could not be delivered. */
  protected abstract mirror(
    relation: Relation,
    decisions: readonly Decision<Request, T>[],
    scope: Scope,
  ): Promise<string[]>;

  /** Resolves to the units whose answer could not be delivered. */
  async answer(decisions: readonly Decision<Request, T>[], scope: Scope): Promise<string[]> {
    const undelivered: string[] = [];
    for (const relation of await this.endpoint.relations()) {
      const here = decisions.filter(({ request }) => request.relation === relation);
      undelivered.push(...(await this.#publish(relation, here, scope)), ...(await this.mirror(relation, here, scope)));
    }
    return undelivered;
  }

  /** What stands in a relation's application data, by request id. */
  async answersOn({ ownApp }: Relation): Promise<Map<string, Answer>> {
    const entries = Object.entries(entriesIn(await ownApp.read(), this.format.key));
    return new Map(entries.flatMap(([id, entry]) => (v.is(answerSchema, entry) ? [[id, entry] as const] : [])));
  }

  /** Whether the requirer has said that it runs on these tokens. */
  isInUse(request: Request, tokens: T): boolean {
    return request.markerInUse === markerOf(this.format.toSecret(tokens));
  }

  /** Drops the Juju secret of a unit whose tokens are revoked. */
  forget(owner: string): Promise<void> {
    return this.endpoint.model.secrets.remove(this.#label(owner));
  }

  /** A follower must delete the key: even `{}` could hide the leader's entries from a Python requirer. */
  async withdraw(): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations()) ownUnit.update({ [this.format.key]: undefined });
  }

  /** Whether there is anything to withdraw. */
  async hasPlainCopies(): Promise<boolean> {
    const bags = await Promise.all((await this.endpoint.relations()).map(({ ownUnit }) => ownUnit.read()));
    return bags.some((bag) => bag[this.format.key]);
  }

  /**
   * A new leader is shown units one hook at a time, so the answer to a unit that it cannot see stands for as long as
   * that holds tokens. Resolves to the units that got no secret, or no word.
   */
  async #publish(relation: Relation, decisions: readonly Decision<Request, T>[], scope: Scope): Promise<string[]> {
    const { key, toSecret } = this.format;
    const before = entriesIn(await relation.ownApp.read(), key);
    const visible = new Set(await relation.unitNames());
    const answers = new Map<string, unknown>();
    for (const [id, entry] of Object.entries(before)) {
      const owner = (entry as Partial<Answer> | null)?.owner;
      if (typeof owner !== "string" || (scope.includes(owner) && visible.has(owner))) continue;
      if (!scope.includes(owner) || scope.holdsTokens(owner, relation.endpoint)) answers.set(id, entry);
      else await this.forget(owner);
    }

    // An id stays with the unit that had it first, whoever copies it.
    const hadId = ({ request }: Decision<Request, T>) =>
      Number(readAnswer(before[request.requestId ?? ""])?.owner === request.owner);
    for (const decision of decisions.toSorted((a, b) => hadId(b) - hadId(a))) {
      const { user, owner, requestId } = decision.request;
      if (!requestId || answers.has(requestId)) continue;
      const previous = hadId(decision) ? readAnswer(before[requestId]) : undefined;
      const delivered = previous && "secret" in previous ? previous : undefined;
      const outcome =
        "refused" in decision
          ? { refused: decision.refused }
          : await this.deliver(decision.request, toSecret(decision.tokens), delivered);
      if (outcome) answers.set(requestId, { user, owner, ...outcome });
    }
    relation.ownApp.update({ schema: `${SCHEMA}`, [key]: JSON.stringify(sortedObject(answers)) });
    return decisions.flatMap(({ request: { owner, requestId } }) => {
      const answer = readAnswer(answers.get(requestId ?? ""));
      return !requestId || (answer?.owner === owner && "secret" in answer) ? [] : owner;
    });
  }

  /**
   * Puts `content` in the requester's own secret, unless `previous` shows that it is there already.
   * Resolves to undefined if Juju will not grant it the secret in this hook.
   */
  protected async deliver(
    { relation, owner, isNode }: Requester,
    content: SecretContent,
    previous: Delivery | undefined,
  ): Promise<Delivery | { refused: string } | undefined> {
    const marker = markerOf(content);
    if (previous?.marker === marker) return { secret: previous.secret, marker };
    const { secrets } = this.endpoint.model;
    const label = this.#label(owner);
    const isGranted = previous && previous.secret === (await secrets.find(label));
    const when = isGranted ? "now" : await secrets.canGrant(relation, owner, { isPrincipal: isNode });
    if (when === "never")
      return { refused: "across models, the control plane has to be the side that makes the offer" };
    if (when === "later") return undefined;
    const secret = await secrets.put(label, content);
    if (!isGranted) await secrets.grant(secret, relation, owner);
    return { secret, marker };
  }

  #label(owner: string): string {
    return `${this.endpoint.name}:${owner}`;
  }
}

/** All that a provider has published for one user. Python control planes leave stale copies behind. */
export interface Supply<T> {
  readonly relation: Relation;
  readonly key: string;
  readonly user: string;
  /** What stands under this unit's request id, which may be for another user. */
  readonly answer: Answer | undefined;
  /** The leader's secret comes first, and has no `unit`. A copy with no `tokens` leaves this user out. */
  readonly copies: readonly { readonly unit: string | undefined; readonly tokens: T | undefined }[];
  /** These two are without other users' entries. */
  readonly appData: Bag;
  readonly units: readonly RemoteUnit[];
}

/** The requirer's side. */
export class CredentialRequirer<T extends Tokens> {
  constructor(
    protected readonly endpoint: BoundEndpoint,
    private readonly format: Format<T>,
  ) {}

  /** It only reads. */
  async supply(relation: Relation, user: string): Promise<Supply<T>> {
    const { key, fromSecret, fromUnitData } = this.format;
    const { request_id: id = "" } = await relation.ownUnit.read();
    const units = await relation.units({ excerpt: onlyEntry(key, user) });
    let { appData, answer, secret, isTorn } = await this.#readAnswer(relation, id, user);
    // Juju announces a secret's change before the data that was committed with it. Tokens must not outrun their facts.
    if (isTorn) {
      relation.doubtAppData();
      ({ appData, answer, secret } = await this.#readAnswer(relation, id, user));
    }
    const copies = [
      ...(secret ? [{ unit: undefined, tokens: fromSecret(secret, user) }] : []),
      ...units.flatMap(({ name, data }) => (data[key] ? { unit: name, tokens: fromUnitData(data, user) } : [])),
    ];
    for (const { tokens } of copies)
      for (const token of Object.values(tokens ?? {})) this.endpoint.model.conceal(token);
    return { relation, key, user, answer, copies, appData, units };
  }

  async #readAnswer(relation: Relation, id: string, user: string) {
    const appData = await relation.appData(onlyEntry(this.format.key, id));
    const answer = readAnswer(entriesIn(appData, this.format.key)[id]);
    const delivery = answer?.user === user && "secret" in answer ? answer : undefined;
    const secret = delivery && (await this.endpoint.model.secrets.read({ uri: delivery.secret }));
    return { appData, answer, secret, isTorn: secret && markerOf(secret) !== delivery.marker };
  }

  /** Tells the provider that these tokens are in use, so that it may revoke those they replace. */
  async confirm(tokens: T): Promise<void> {
    const marker_in_use = markerOf(this.format.toSecret(tokens));
    for (const { ownUnit } of await this.endpoint.relations()) ownUnit.update({ marker_in_use });
  }

  /** Publishes a request, with a new id if this unit has no good one on the relation. */
  protected async ask({ ownUnit }: Relation, request: Bag): Promise<void> {
    const hasId = hasRequestId(await ownUnit.read());
    ownUnit.update({ ...request, ...(!hasId && { request_id: this.endpoint.host.randomBytes(16).toString("hex") }) });
  }

  /** Why there are no tokens. A refusal does not count beside a plain copy, which a Python leader may have given since. */
  protected lackOf({ relation, user, answer, copies }: Supply<T>, awaited: string): Promise<Unmet> {
    const isRefused = answer?.user === user && "refused" in answer && !copies.some(({ tokens }) => tokens);
    return isRefused
      ? refusedOn(relation, `Refused on ${relation.endpoint}: ${answer.refused}`)
      : unansweredOn(relation, `Waiting for ${awaited}`);
  }
}

/** A bag, with the JSON object under `key` cut down to one entry. */
const onlyEntry = (key: string, id: string): Excerpt => ({
  id,
  of: (bag) => (bag[key] ? { ...bag, [key]: JSON.stringify({ [id]: entriesIn(bag, key)[id] }) } : bag),
});

/** Users and groups end up in a comma-separated store and in statuses. */
export const isAccountName = (name: string): boolean => /^[^\s,\p{C}]{1,300}$/u.test(name);
