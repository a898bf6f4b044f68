import * as v from "valibot";
import { type BoundEndpoint, endpoint, type Relation, readUntrustedJson } from "../../juju/index.ts";
import { sortedObject } from "../../machine/order.ts";
import {
  Answers,
  isNodeUser,
  markerOf,
  type Requester,
  readRequester,
  SCHEMA,
  type Scope,
} from "../credential-exchange.ts";
import {
  type ClusterFacts,
  INTERFACE,
  type NodeTokens,
  type Placement,
  readUnitEntries,
  toSecret,
  type UnitEntry,
  writeFacts,
} from "./wire.ts";

export interface NodeRequest extends Requester {
  readonly user: string;
  readonly group: string;
  readonly schemas: readonly number[];
}

export type NodeDecision = { readonly request: NodeRequest } & (
  | { readonly tokens: NodeTokens }
  | { readonly refused: string }
);

export class KubeControlProvider {
  readonly #answers: Answers;

  constructor(private readonly endpoint: BoundEndpoint) {
    this.#answers = new Answers(endpoint, "creds");
  }

  /** Python requirers lay the unit databags over each other at random, so every unit must write the same. */
  async publishFacts(facts: ClusterFacts & Placement): Promise<void> {
    for (const relation of await this.endpoint.relations()) {
      relation.ownUnit.update(writeFacts(facts));
      // vSphere's charm discards the relation without this key, and a worker would give any value to its pods.
      if (!facts.dnsAddress && (await isWithAddOn(relation))) relation.ownUnit.update({ "sdn-ip": "0.0.0.0" });
      if (await this.endpoint.model.unit.isLeader()) relation.ownApp.update(writeFacts(facts));
    }
  }

  async requests(only?: (unit: string) => boolean): Promise<NodeRequest[]> {
    const requests: NodeRequest[] = [];
    for (const relation of await this.endpoint.relations()) {
      for (const unit of await relation.units({ only })) {
        const { kubelet_user: user, auth_group: group } = unit.data;
        if (!user || !group) continue;
        const schemas = readUntrustedJson(v.array(v.number()), unit.data.schema_vers) ?? [0];
        requests.push({ ...readRequester(relation, unit, [user], schemas.includes(SCHEMA)), user, group, schemas });
      }
    }
    return requests;
  }

  /** Whether the requirer has said that it runs on these tokens. */
  isInUse(request: NodeRequest, tokens: NodeTokens): boolean {
    return request.markerInUse === markerOf(toSecret(tokens));
  }

  /** Leader only. Resolves to the units whose answer could not be delivered. */
  async answer(decisions: readonly NodeDecision[], scope: Scope): Promise<string[]> {
    const undelivered: string[] = [];
    for (const relation of await this.endpoint.relations()) {
      const here = decisions.filter(({ request }) => request.relation === relation);
      const inSchema = here.map(({ request, ...outcome }) => ({
        requester: request,
        user: request.user,
        ...("tokens" in outcome ? { content: toSecret(outcome.tokens) } : outcome),
      }));
      undelivered.push(...(await this.#answers.publish(relation, inSchema, scope)));
      undelivered.push(...(await this.#mirror(relation, here, scope)));
    }
    return undelivered;
  }

  /** Drops the Juju secret of a unit whose tokens are revoked. */
  forget(owner: string): Promise<void> {
    return this.#answers.forget(owner);
  }

  /** A follower must delete the key: even `{}` could hide the leader's entries from a Python requirer. */
  async withdraw(): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations()) ownUnit.update({ creds: undefined });
  }

  /** Older requirers read only unit databags, where each relation gets the entries of its own older requirers alone. */
  async #mirror(relation: Relation, decisions: readonly NodeDecision[], scope: Scope): Promise<string[]> {
    const before = readUnitEntries(await relation.ownUnit.read());
    const entries = new Map([...before].filter(([, entry]) => entry && !scope.includes(entry.scope)));
    const undelivered: string[] = [];
    for (const decision of decisions) {
      const { request } = decision;
      if (request.requestId || !("tokens" in decision)) continue;
      const entry = await this.#entryFor(request, decision.tokens, before.get(request.user));
      if (entry) entries.set(request.user, entry);
      else undelivered.push(request.owner);
    }
    relation.ownUnit.update({ creds: JSON.stringify(sortedObject(entries)) });
    return undelivered;
  }

  async #entryFor(
    request: NodeRequest,
    tokens: NodeTokens,
    before: UnitEntry | undefined,
  ): Promise<UnitEntry | undefined> {
    const scope = request.owner;
    if (!request.schemas.includes(1)) {
      return { client_token: tokens.client, kubelet_token: tokens.kubelet, proxy_token: tokens.proxy, scope };
    }
    const previous =
      before?.["secret-id"] && before.marker ? { secret: before["secret-id"], marker: before.marker } : undefined;
    // Python's reader acts on `secret-changed` only if the secret names the endpoint.
    const content = { ...toSecret(tokens), endpoint: this.endpoint.name };
    const delivery = await this.#answers.deliver(request, content, previous);
    if (!delivery || "refused" in delivery) return undefined;
    return {
      client_token: "",
      kubelet_token: "",
      proxy_token: "",
      scope,
      "secret-id": delivery.secret,
      marker: delivery.marker,
    };
  }
}

/** Whether the far side is known not to be nodes. Its units all run one charm, so the first that has asked tells. */
async function isWithAddOn(relation: Relation): Promise<boolean> {
  for (const name of await relation.unitNames()) {
    const [unit] = await relation.units({ only: (each) => each === name });
    if (unit?.data.kubelet_user) return !isNodeUser(unit.data.kubelet_user);
  }
  return false;
}

export const provider = endpoint({ interface: INTERFACE }, (bound) => new KubeControlProvider(bound));
