import * as v from "valibot";
import {
  type Bag,
  type BoundEndpoint,
  blocked,
  endpoint,
  type Relation,
  readJson,
  waiting,
  words,
} from "../../juju/index.ts";
import type { Address } from "../../net/address.ts";
import { httpsUrl, readHttpsUrl, readHttpsUrls, type Server, uniqueServers } from "../../net/url.ts";

const VERSION = "1";
const PROGRESS_REPORTS = "progress-reports";

/** What the leader has recorded about the cluster. */
export interface Charter {
  readonly token: string;
  /** The one unit that may start a new cluster, and only while `clusterId` is unset. None if Python started it. */
  readonly founder: string | undefined;
  readonly clusterId: string | undefined;
  /** Set while the way back to the Python charm is open: the `force_rejoin` of its last restore, or "none". */
  readonly pythonEra?: string | undefined;
}

/** Whether there is a cluster, to join and to serve. */
export const isFounded = ({ clusterId, founder }: Charter): boolean => !!clusterId || !founder;

/** A cluster that one unit has started from a snapshot, to succeed the one whose token is `replaces`. */
export interface Restoration {
  readonly replaces: string;
  readonly token: string;
  readonly clusterId: string;
}

const restoration = v.object({ replaces: v.string(), token: v.string(), clusterId: v.string() });

export interface Peer {
  readonly unit: string;
  readonly peerUrl: string | undefined;
  /** These three are set once it votes. */
  readonly server: Server | undefined;
  readonly clusterId: string | undefined;
  readonly series: string | undefined;
  readonly restoration: Restoration | undefined;
}

const readPeer = (unit: string, data: Bag): Peer => ({
  unit,
  peerUrl: data["peer-url"],
  server: readHttpsUrl(data["client-url"] ?? ""),
  clusterId: data["cluster-id"],
  series: data.series,
  restoration: readJson(restoration, data.restoration),
});

export class ClusterPeers {
  constructor(private readonly endpoint: BoundEndpoint) {}

  async charter(): Promise<Charter | undefined> {
    const data = await (await this.#relation()).appData();
    const { version, token, founder, "cluster-id": clusterId, "python-era": pythonEra } = data;
    if (version && version !== VERSION) throw blocked("The cluster is run by a newer charm: refresh this unit");
    return token && founder ? { token, founder, clusterId, pythonEra } : undefined;
  }

  /** Leader only. */
  async setCharter({ token, founder, clusterId, pythonEra }: Charter): Promise<void> {
    const { ownApp } = await this.#relation();
    ownApp.update({ version: VERSION, token, founder, "cluster-id": clusterId, "python-era": pythonEra });
  }

  /** Leader only. It wakes every unit when the members change, and shows a newcomer the way in. */
  async setServers(servers: readonly Server[]): Promise<void> {
    (await this.#relation()).ownApp.update({ servers: uniqueServers(servers).map(httpsUrl).join(",") });
  }

  /** Wherever a voting member may be found. */
  async knownServers(): Promise<Server[]> {
    const recorded = readHttpsUrls(words((await (await this.#relation()).appData()).servers ?? ""));
    return uniqueServers([...recorded, ...(await this.peers()).flatMap(({ server }) => server ?? [])]);
  }

  /** The series of etcd that a new member has to run. */
  async series(): Promise<string | undefined> {
    return (await (await this.#relation()).appData()).series;
  }

  /** Leader only. */
  async setSeries(series: string): Promise<void> {
    (await this.#relation()).ownApp.update({ series });
  }

  /** Whether any member has ever run an etcd that cannot be asked for the progress of a watch. */
  async needsProgressReports(): Promise<boolean> {
    const relation = await this.#relation();
    const units = (await relation.units()).map(({ data }) => data);
    return [await relation.appData(), await relation.ownUnit.read(), ...units].some((data) => data[PROGRESS_REPORTS]);
  }

  async keepProgressReports(): Promise<void> {
    const { ownUnit, ownApp } = await this.#relation();
    ownUnit.update({ [PROGRESS_REPORTS]: "needed" });
    if (await this.endpoint.model.unit.isLeader()) ownApp.update({ [PROGRESS_REPORTS]: "needed" });
  }

  async peers(): Promise<Peer[]> {
    return (await (await this.#relation()).units()).map(({ name, data }) => readPeer(name, data));
  }

  /** What this unit has last told the others. */
  async self(): Promise<Peer> {
    return readPeer(this.endpoint.model.unit.name, await (await this.#relation()).ownUnit.read());
  }

  async announcePeerUrl(peerUrl: string): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations()) ownUnit.update({ "peer-url": peerUrl });
  }

  async announceVote(server: Server, clusterId: string, series: string): Promise<void> {
    (await this.#relation()).ownUnit.update({ "client-url": httpsUrl(server), "cluster-id": clusterId, series });
  }

  async announceRestoration(restored: Restoration | undefined): Promise<void> {
    (await this.#relation()).ownUnit.update({ restoration: restored && JSON.stringify(restored) });
  }

  /** Units that run the Python charm make their clients' connection string from these. */
  async announceToPython(address: Address | undefined): Promise<void> {
    (await this.#relation()).ownUnit.update({ "db-ingress-address": address });
  }

  async #relation(): Promise<Relation> {
    const [relation] = await this.endpoint.relations();
    if (!relation) throw waiting("Waiting for the peer relation");
    return relation;
  }
}

export const clusterPeers = endpoint({ interface: "etcd" }, (bound) => new ClusterPeers(bound));
