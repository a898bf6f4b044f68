import { type Bag, type BoundEndpoint, endpoint, type Relation, waiting } from "../../juju/index.ts";
import { uniqueServers } from "../../net/url.ts";
import { Inbox, markerOf, SCHEMA, withOnly } from "../credential-exchange.ts";
import { requireRelation } from "../missing.ts";
import {
  type ClusterFacts,
  fromSecret,
  INTERFACE,
  type NodeTokens,
  readFacts,
  readUnitEntries,
  saysCloudProvider,
  toSecret,
} from "./wire.ts";

export interface Offer {
  readonly facts: ClusterFacts;
  /** One set from a leader. From unit databags, every copy that differs. */
  readonly tokens: readonly [NodeTokens, ...NodeTokens[]];
  /** If not, the servers and the tokens are the union of copies that may be stale, and the caller must try them. */
  readonly isFromLeader: boolean;
}

export class KubeControlRequirer {
  readonly #inbox: Inbox;

  constructor(private readonly endpoint: BoundEndpoint) {
    this.#inbox = new Inbox(endpoint, "creds");
  }

  /** Asks for credentials, and stops the step until they have come. */
  async obtain(user: string, group: string): Promise<Offer> {
    const relation = await requireRelation(this.endpoint, "kubernetes-control-plane");
    await this.#inbox.open(relation);
    // Not schema 1: a Python control plane forgets those answers when its leader changes.
    relation.ownUnit.update({ kubelet_user: user, auth_group: group, schema_vers: JSON.stringify([0, SCHEMA]) });

    const offer = (await this.#fromUnits(relation, user)) ?? (await this.#fromLeader(relation, user));
    if (!offer) throw waiting(`Waiting for credentials from ${(await relation.appName()) ?? "the control plane"}`);
    for (const token of offer.tokens.flatMap(Object.values)) this.endpoint.model.conceal(token);
    return offer;
  }

  /** For a node whose name depends on it, and so must know before it asks. Stops the step until a unit has said. */
  async hasCloudProvider(): Promise<boolean> {
    const relation = await requireRelation(this.endpoint, "kubernetes-control-plane");
    const excerpt = { id: "has-xcp", of: (bag: Bag) => ({ "has-xcp": bag["has-xcp"] ?? "" }) };
    const bags = (await relation.units({ excerpt })).map(({ data }) => data).filter((bag) => bag["has-xcp"]);
    if (bags.length === 0) throw waiting("Waiting to hear from the control plane");
    return bags.some(saysCloudProvider);
  }

  /** Tells the control plane that these tokens are in use, so that it may revoke those they replace. */
  confirm(tokens: NodeTokens): Promise<void> {
    return this.#inbox.confirm(markerOf(toSecret(tokens)));
  }

  async #fromLeader(relation: Relation, user: string, mayBeStale = false): Promise<Offer | undefined> {
    const tokens = fromSecret((await this.#inbox.read(relation, user, { mayBeStale })) ?? {});
    const facts = readFacts(await this.#inbox.appData(relation));
    return facts && tokens && { facts, tokens: [tokens], isFromLeader: true };
  }

  /** Plain credentials mean that a Python unit leads, or once did. Any application data may then be stale, as may they. */
  async #fromUnits(relation: Relation, user: string): Promise<Offer | undefined> {
    const excerpt = { id: user, of: (bag: Bag) => withOnly(bag, "creds", user) };
    const copies = (await relation.units({ excerpt })).map(({ data }) => {
      const {
        kubelet_token: kubelet,
        proxy_token: proxy,
        client_token: client,
      } = readUnitEntries(data).get(user) ?? {};
      return { facts: readFacts(data), tokens: kubelet && proxy && client ? { kubelet, proxy, client } : undefined };
    });
    const [first, ...others] = copies.flatMap(({ facts, tokens }) => (facts && tokens ? [{ facts, tokens }] : []));
    if (!first) return undefined;

    const fromLeader = await this.#fromLeader(relation, user, true);
    const apiServers = uniqueServers([...copies, fromLeader].flatMap((copy) => copy?.facts?.apiServers ?? []));
    const distinct = new Map(
      [...(fromLeader?.tokens ?? []), first.tokens, ...others.map(({ tokens }) => tokens)].map((tokens) => [
        markerOf(toSecret(tokens)),
        tokens,
      ]),
    );
    const [preferred = first.tokens, ...rest] = distinct.values();
    return { facts: { ...first.facts, apiServers }, tokens: [preferred, ...rest], isFromLeader: false };
  }
}

export const requirer = endpoint({ interface: INTERFACE, limit: 1 }, (bound) => new KubeControlRequirer(bound));
