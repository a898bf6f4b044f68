/**
 * Schema 2, as `kube-control` and `tokens` share it. A requirer unit publishes a random request id. The provider's
 * leader answers under that id in application data, with the URI of a Juju secret that only that unit may read (across
 * models, where Juju grants to whole applications, its siblings may too).
 */

import * as v from "valibot";
import {
  type Bag,
  type BoundEndpoint,
  blocked,
  type Excerpt,
  type Relation,
  type RemoteUnit,
  readUntrustedJson,
  type SecretContent,
} from "../juju/index.ts";
import { fingerprint } from "../machine/fingerprint.ts";
import { sortedObject } from "../machine/order.ts";

export const SCHEMA = 2;

const addressed = { user: v.string(), owner: v.string() };
const answerSchema = v.union([
  v.object({ ...addressed, secret: v.string(), marker: v.string() }),
  v.object({ ...addressed, refused: v.string() }),
]);
export type Answer = v.InferOutput<typeof answerSchema>;

interface Delivery {
  readonly secret: string;
  readonly marker: string;
}

const anyObject = v.custom<Record<string, unknown>>((value) => typeof value === "object" && value !== null);

/** Entry by entry, so that one that a later release adds cannot hide the rest, and only as each is needed. */
const readAnswer = (entry: unknown): Answer | undefined => (v.is(answerSchema, entry) ? entry : undefined);

/** All that application data says under `key`, by request id. */
export function readAnswers(bag: Bag, key: string): Map<string, Answer> {
  const entries = Object.entries(readUntrustedJson(anyObject, bag[key]) ?? {});
  return new Map(entries.flatMap(([id, entry]) => (v.is(answerSchema, entry) ? [[id, entry] as const] : [])));
}

/** Tells one secret's content from another's without revealing it. */
export const markerOf = (content: SecretContent): string => fingerprint(Object.entries(content).sort()).slice(0, 16);

export interface Requester {
  readonly relation: Relation;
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
  return { relation, owner, requestId, markerInUse: data.marker_in_use, isNode: users.some(isNodeUser) };
}

export type Decision = { readonly requester: Requester; readonly user: string } & (
  | { readonly content: SecretContent }
  | { readonly refused: string }
);

/** The units that a set of decisions is about. What was published for any other stands. */
export interface Scope {
  includes(owner: string): boolean;
  includesToken(value: string): boolean;
  /** Whether a unit in scope still has tokens from this endpoint. */
  holdsTokens(owner: string): boolean;
}

/** The provider's side. Leader only. */
export class Answers {
  constructor(
    private readonly endpoint: BoundEndpoint,
    private readonly key: string,
  ) {}

  /**
   * Publishes the decisions for one relation. A new leader is shown units one hook at a time, so the answer to a unit
   * that it cannot see stands for as long as that holds tokens. Resolves to the units that got no secret, or no word.
   */
  async publish(relation: Relation, decisions: readonly Decision[], scope: Scope): Promise<string[]> {
    const before = readUntrustedJson(anyObject, (await relation.ownApp.read())[this.key]) ?? {};
    const visible = new Set(await relation.unitNames());
    const answers = new Map<string, unknown>();
    for (const [id, entry] of Object.entries(before)) {
      const owner = (entry as Partial<Answer> | null)?.owner;
      if (typeof owner !== "string" || (scope.includes(owner) && visible.has(owner))) continue;
      if (!scope.includes(owner) || scope.holdsTokens(owner)) answers.set(id, entry);
      else await this.forget(owner);
    }

    // An id stays with the unit that had it first, whoever copies it.
    const hadId = ({ requester }: Decision) =>
      Number(readAnswer(before[requester.requestId ?? ""])?.owner === requester.owner);
    for (const decision of decisions.toSorted((a, b) => hadId(b) - hadId(a))) {
      const { requester, user } = decision;
      const { owner, requestId } = requester;
      if (!requestId || answers.has(requestId)) continue;
      const previous = hadId(decision) ? readAnswer(before[requestId]) : undefined;
      const outcome =
        "refused" in decision
          ? { refused: decision.refused }
          : await this.deliver(requester, decision.content, previous && "secret" in previous ? previous : undefined);
      if (outcome) answers.set(requestId, { user, owner, ...outcome });
    }
    relation.ownApp.update({ schema: `${SCHEMA}`, [this.key]: JSON.stringify(sortedObject(answers)) });
    return decisions.flatMap(({ requester: { owner, requestId } }) => {
      const answer = readAnswer(answers.get(requestId ?? ""));
      return !requestId || (answer?.owner === owner && "secret" in answer) ? [] : owner;
    });
  }

  /**
   * Puts `content` in the requester's own secret, unless `previous` shows that it is there already.
   * Resolves to undefined if Juju will not grant it the secret in this hook.
   */
  async deliver(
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

  forget(owner: string): Promise<void> {
    return this.endpoint.model.secrets.remove(this.#label(owner));
  }

  #label(owner: string): string {
    return `${this.endpoint.name}:${owner}`;
  }
}

/** The requirer's side. */
export class Inbox {
  constructor(
    private readonly endpoint: BoundEndpoint,
    private readonly key: string,
  ) {}

  /** Publishes a request id, if this unit has no good one on the relation. */
  async open(relation: Relation): Promise<void> {
    if (hasRequestId(await relation.ownUnit.read())) return;
    relation.ownUnit.update({ request_id: this.endpoint.host.randomBytes(16).toString("hex") });
  }

  /** The provider's application data, without its answers to other units. */
  async appData(relation: Relation): Promise<Bag> {
    const { request_id: id = "" } = await relation.ownUnit.read();
    const excerpt: Excerpt = { id, of: (bag) => withOnly(bag, this.key, id) };
    return relation.appData(excerpt);
  }

  /** The secret that answers the request for `user`, if it has come. A refusal blocks the unit, unless a Python leader may have answered since. */
  async read(relation: Relation, user: string, { mayBeStale = false } = {}): Promise<SecretContent | undefined> {
    const { request_id = "" } = await relation.ownUnit.read();
    const answer = readAnswer(readUntrustedJson(anyObject, (await this.appData(relation))[this.key])?.[request_id]);
    if (answer?.user !== user) return undefined;
    if ("secret" in answer) return this.endpoint.model.secrets.read({ uri: answer.secret });
    if (mayBeStale) return undefined;
    throw blocked(`Refused on ${this.endpoint.name}: ${answer.refused}`);
  }

  /** Tells the provider that whatever came before this content may be revoked. */
  async confirm(marker: string | undefined): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations()) ownUnit.update({ marker_in_use: marker });
  }
}

/** The bag, with the JSON object under `key` cut down to one entry. */
export function withOnly(bag: Bag, key: string, entry: string): Bag {
  if (!bag[key]) return bag;
  return { ...bag, [key]: JSON.stringify({ [entry]: readUntrustedJson(anyObject, bag[key])?.[entry] }) };
}

/** Users and groups end up in a comma-separated store and in statuses. */
export const isAccountName = (name: string): boolean => /^[^\s,\p{C}]{1,300}$/u.test(name);
