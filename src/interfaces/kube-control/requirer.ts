import { type Bag, endpoint, type Relation } from "../../juju/index.ts";
import { uniqueServers } from "../../net/url.ts";
import { CredentialRequirer, markerOf, SCHEMA, type Supply } from "../credential-exchange.ts";
import { requireRelation, unansweredOn } from "../missing.ts";
import { GATEWAY, type GatewayReport, type GatewayWish, readGatewayReport } from "./gateway.ts";
import {
  HABITS,
  type Habits,
  ORDER,
  type Order,
  PROGRESS,
  type Progress,
  RELEASE,
  type Release,
  readOrder,
  readProgress,
  readRelease,
} from "./orders.ts";
import { ERRANDS, type Errands, type Rights, readRights, UNPRIVILEGED } from "./rights.ts";
import { type ClusterFacts, FORMAT, INTERFACE, type NodeTokens, readFacts, saysCloudProvider } from "./wire.ts";

export interface Offer {
  readonly facts: ClusterFacts;
  /** One set from a leader. From unit databags, every copy that differs. */
  readonly tokens: readonly [NodeTokens, ...NodeTokens[]];
  /** If not, the servers and the tokens are the union of copies that may be stale, and the caller must try them. */
  readonly isFromLeader: boolean;
  /** Those of the first set of tokens. A control plane that says nothing of them gives admin rights to all. */
  readonly rights?: Rights | undefined;
}

export class KubeControlRequirer extends CredentialRequirer<NodeTokens> {
  /** Asks for credentials, and stops the step until they have come. */
  async obtain(user: string, group: string): Promise<Offer> {
    const relation = await requireRelation(this.endpoint, "kubernetes-control-plane");
    // Not schema 1: a Python control plane forgets those answers when its leader changes.
    const schema_vers = JSON.stringify([0, SCHEMA, UNPRIVILEGED]);
    await this.ask(relation, { kubelet_user: user, auth_group: group, schema_vers });
    const supply = await this.supply(relation, user);
    const offer = offerIn(supply);
    if (offer) return offer;
    throw await this.lackOf(supply, `credentials from ${(await relation.appName()) ?? "the control plane"}`);
  }

  /** @internal */
  async askFor(errands: Errands | undefined): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations()) ownUnit.update({ [ERRANDS]: JSON.stringify(errands) });
  }

  /** Undefined until the leader has said, and under a charm that does not. It comes long before credentials do. */
  async release(): Promise<Release | undefined> {
    return readRelease(await this.#directions());
  }

  /** @internal */
  async order(): Promise<Order | undefined> {
    return readOrder(await this.#directions());
  }

  /** @internal */
  async gateway(): Promise<GatewayReport | undefined> {
    return readGatewayReport(await this.#directions());
  }

  /** @internal */
  async askForGateway(wish: GatewayWish): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations())
      if (wish.isWanted || (await ownUnit.read())[GATEWAY] || (await this.gateway()))
        ownUnit.update({ [GATEWAY]: JSON.stringify(wish) });
  }

  async #directions(): Promise<Bag> {
    const [relation] = await this.endpoint.relations();
    const of = (bag: Bag) => Object.fromEntries([RELEASE, ORDER, GATEWAY].map((key) => [key, bag[key] ?? ""]));
    return (await relation?.appData({ id: "directions", of })) ?? {};
  }

  /** @internal */
  async describeHabits(habits: Habits): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations()) ownUnit.update({ [HABITS]: JSON.stringify(habits) });
  }

  /** @internal What this unit has last reported. */
  async progress(): Promise<Progress | undefined> {
    const [relation] = await this.endpoint.relations();
    return readProgress((await relation?.ownUnit.read()) ?? {});
  }

  /** @internal */
  async report(progress: Progress | undefined): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations()) ownUnit.update({ [PROGRESS]: JSON.stringify(progress) });
  }

  /** The user that this unit has asked for, if it has. */
  async userAskedFor({ ownUnit }: Relation): Promise<string | undefined> {
    return (await ownUnit.read()).kubelet_user;
  }

  /** For a node whose name depends on it, and so must know before it asks. Stops the step until a unit has said. */
  async hasCloudProvider(): Promise<boolean> {
    const relation = await requireRelation(this.endpoint, "kubernetes-control-plane");
    const excerpt = { id: "has-xcp", of: (bag: Bag) => ({ "has-xcp": bag["has-xcp"] ?? "" }) };
    const bags = (await relation.units({ excerpt })).map(({ data }) => data).filter((bag) => bag["has-xcp"]);
    if (bags.length === 0) throw await unansweredOn(relation, "Waiting to hear from the control plane");
    return bags.some(saysCloudProvider);
  }
}

/** Plain credentials mean that a Python unit leads, or once did. Any application data may then be stale, as may they. */
export function offerIn({ copies, appData, units }: Supply<NodeTokens>): Offer | undefined {
  const factsOf = (unit?: string) => readFacts(units.find(({ name }) => name === unit)?.data ?? appData);
  const whole = copies.flatMap(({ unit, tokens }) => {
    const facts = factsOf(unit);
    return facts && tokens ? { unit, facts, tokens } : [];
  });
  const [[first], plain] = [whole, whole.find(({ unit }) => unit)];
  if (!first) return undefined;
  const rights = first.unit ? undefined : readRights(appData);
  if (!plain) return { facts: first.facts, tokens: [first.tokens], isFromLeader: true, rights };

  const allFacts = [...units.map(({ data }) => readFacts(data)), first.facts];
  const apiServers = uniqueServers(allFacts.flatMap((facts) => facts?.apiServers ?? []));
  const [, ...others] = new Map(whole.map(({ tokens }) => [markerOf(FORMAT.toSecret(tokens)), tokens])).values();
  return { facts: { ...plain.facts, apiServers }, tokens: [first.tokens, ...others], isFromLeader: false, rights };
}

export const requirer = endpoint({ interface: INTERFACE, limit: 1 }, (bound) => new KubeControlRequirer(bound, FORMAT));
