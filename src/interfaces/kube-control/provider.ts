import * as v from "valibot";
import { appOf, endpoint, type Relation, type RemoteUnit, readUntrustedJson } from "../../juju/index.ts";
import { compareText, sortedObject } from "../../machine/order.ts";
import {
  CredentialProvider,
  type Decision,
  type Requester,
  readRequester,
  SCHEMA,
  type Scope,
} from "../credential-exchange.ts";
import { GATEWAY, type GatewayReport, type GatewayWish, readGatewayWish } from "./gateway.ts";
import {
  type Habits,
  ORDER,
  type Order,
  type Progress,
  RELEASE,
  type Release,
  readHabits,
  readProgress,
} from "./orders.ts";
import { type Errands, RIGHTS, type Rights, readErrands, UNPRIVILEGED } from "./rights.ts";
import {
  type ClusterFacts,
  FORMAT,
  INTERFACE,
  type NodeTokens,
  type Placement,
  readUnitEntries,
  type UnitEntry,
  writeFacts,
} from "./wire.ts";

export interface NodeRequest extends Requester {
  readonly group: string;
  readonly schemas: readonly number[];
  /** Whether it says that it can do without admin rights. */
  readonly isUnprivileged: boolean;
  readonly errands: Errands | undefined;
  readonly habits: Habits | undefined;
  readonly gateway: GatewayWish | undefined;
}

function readRequest(relation: Relation, unit: RemoteUnit): NodeRequest | undefined {
  const { kubelet_user: user, auth_group: group, schema_vers } = unit.data;
  if (!user || !group) return undefined;
  const schemas = readUntrustedJson(v.array(v.number()), schema_vers) ?? [0];
  const isUnprivileged = schemas.includes(UNPRIVILEGED);
  // A refresh back to an earlier charm leaves them behind.
  const errands = isUnprivileged ? readErrands(unit.data) : undefined;
  return {
    ...readRequester(relation, unit, [user], schemas.includes(SCHEMA)),
    group,
    schemas,
    isUnprivileged,
    errands,
    habits: isUnprivileged ? readHabits(unit.data) : undefined,
    gateway: isUnprivileged ? readGatewayWish(unit.data) : undefined,
  };
}

export class KubeControlProvider extends CredentialProvider<NodeRequest, NodeTokens> {
  /** Python requirers lay the unit databags over each other at random, so every unit must write the same. */
  async publishFacts(facts: ClusterFacts & Placement): Promise<void> {
    for (const relation of await this.endpoint.relations()) {
      relation.ownUnit.update(writeFacts(facts));
      // vSphere's charm discards the relation without this key, and a worker would give any value to its pods.
      if (!facts.dnsAddress && (await firstRequestOn(relation))?.isNode === false)
        relation.ownUnit.update({ "sdn-ip": "0.0.0.0" });
      if (await this.endpoint.model.unit.isLeader()) relation.ownApp.update(writeFacts(facts));
    }
  }

  /** @internal Leader only. */
  async publishRights(rightsOf: (app: string) => Rights): Promise<void> {
    for (const relation of await this.endpoint.relations()) {
      const app = await relation.appName();
      if (app) relation.ownApp.update({ [RIGHTS]: JSON.stringify(rightsOf(app)) });
    }
  }

  /** @internal Leader only. */
  async publishRelease(release: Release): Promise<void> {
    for (const { ownApp } of await this.endpoint.relations()) ownApp.update({ [RELEASE]: JSON.stringify(release) });
  }

  /** @internal Leader only. */
  async publishOrders(orderFor: (app: string) => Order | undefined): Promise<void> {
    for (const relation of await this.endpoint.relations())
      relation.ownApp.update({ [ORDER]: JSON.stringify(orderFor((await relation.appName()) ?? "")) });
  }

  /** @internal Leader only. */
  async publishGateways(reports: ReadonlyMap<string, GatewayReport>): Promise<void> {
    for (const relation of await this.endpoint.relations()) {
      const report = reports.get((await relation.appName()) ?? "");
      // Each change wakes every worker, so the count is left out while it grows.
      const nodes = report?.nodes === (await relation.unitNames()).length ? report.nodes : undefined;
      relation.ownApp.update({ [GATEWAY]: report && JSON.stringify({ ...report, nodes }) });
    }
  }

  /** @internal The applications whose units are nodes, by name. */
  async fleets(): Promise<{ app: string; units: number; habits: Habits | undefined }[]> {
    const fleets = [];
    for (const { isNode, owner, relation, habits } of await this.firstRequests())
      if (isNode) fleets.push({ app: appOf(owner), units: (await relation.unitNames()).length, habits });
    return fleets.sort((a, b) => compareText(a.app, b.app));
  }

  /** @internal By unit. */
  async progressOf(app: string): Promise<Map<string, Progress | undefined>> {
    const progress = new Map<string, Progress | undefined>();
    for (const relation of await this.endpoint.relations())
      if ((await relation.appName()) === app)
        for (const { name, data } of await relation.units()) progress.set(name, readProgress(data));
    return progress;
  }

  async requests(only?: (unit: string) => boolean): Promise<NodeRequest[]> {
    const requests: NodeRequest[] = [];
    for (const relation of await this.endpoint.relations())
      requests.push(...(await relation.units({ only })).flatMap((unit) => readRequest(relation, unit) ?? []));
    return requests;
  }

  /** One for each application. */
  async firstRequests(): Promise<NodeRequest[]> {
    const requests = await Promise.all((await this.endpoint.relations()).map(firstRequestOn));
    return requests.flatMap((request) => request ?? []);
  }

  /** Leader only. The user of each related unit that has been given tokens. No request is read. */
  async served(): Promise<Map<string, string>> {
    const users = new Map<string, string>();
    for (const relation of await this.endpoint.relations()) {
      const present = new Set(await relation.unitNames());
      const inSchema = [...(await this.answersOn(relation)).values()].filter((answer) => "secret" in answer);
      const entries = [...readUnitEntries(await relation.ownUnit.read())];
      const mirrored = entries.map(([user, entry]) => ({ user, owner: entry?.scope ?? "" }));
      for (const { owner, user } of [...inSchema, ...mirrored]) if (present.has(owner)) users.set(owner, user);
    }
    return users;
  }

  /** Each relation gets the entries of its own older requirers alone. */
  protected async mirror(relation: Relation, decisions: readonly Decision<NodeRequest, NodeTokens>[], scope: Scope) {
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
    const content = { ...FORMAT.toSecret(tokens), endpoint: this.endpoint.name };
    const delivery = await this.deliver(request, content, previous);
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

/** The far side's units all run one charm, so the first that has asked tells which. */
async function firstRequestOn(relation: Relation): Promise<NodeRequest | undefined> {
  for (const name of await relation.unitNames()) {
    const [unit] = await relation.units({ only: (each) => each === name });
    const request = unit && readRequest(relation, unit);
    if (request) return request;
  }
  return undefined;
}

export const provider = endpoint({ interface: INTERFACE }, (bound) => new KubeControlProvider(bound, FORMAT));
