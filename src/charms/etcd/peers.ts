import { type BoundEndpoint, blocked, endpoint, type Relation, waiting, words } from "../../juju/index.ts";
import { httpsUrl, readHttpsUrl, readHttpsUrls, type Server, uniqueServers } from "../../net/url.ts";

const VERSION = "1";

/** What the leader has recorded about the cluster. */
export interface Charter {
  readonly token: string;
  /** The one unit that may start a new cluster, and only while `clusterId` is unset. */
  readonly founder: string;
  readonly clusterId: string | undefined;
}

export interface Peer {
  readonly unit: string;
  readonly peerUrl: string | undefined;
  /** Both are set once it votes. */
  readonly server: Server | undefined;
  readonly clusterId: string | undefined;
}

export class ClusterPeers {
  constructor(private readonly endpoint: BoundEndpoint) {}

  async charter(): Promise<Charter | undefined> {
    const { version, token, founder, "cluster-id": clusterId } = await (await this.#relation()).appData();
    if (version && version !== VERSION) throw blocked("The cluster is run by a newer charm: refresh this unit");
    return token && founder ? { token, founder, clusterId } : undefined;
  }

  /** Leader only. */
  async setCharter({ token, founder, clusterId }: Charter): Promise<void> {
    (await this.#relation()).ownApp.update({ version: VERSION, token, founder, "cluster-id": clusterId });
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

  async peers(): Promise<Peer[]> {
    return (await (await this.#relation()).units()).map(({ name, data }) => ({
      unit: name,
      peerUrl: data["peer-url"],
      server: readHttpsUrl(data["client-url"] ?? ""),
      clusterId: data["cluster-id"],
    }));
  }

  async announcePeerUrl(peerUrl: string): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations()) ownUnit.update({ "peer-url": peerUrl });
  }

  async announceVote(server: Server, clusterId: string): Promise<void> {
    (await this.#relation()).ownUnit.update({ "client-url": httpsUrl(server), "cluster-id": clusterId });
  }

  async #relation(): Promise<Relation> {
    const [relation] = await this.endpoint.relations();
    if (!relation) throw waiting("Waiting for the peer relation");
    return relation;
  }
}

export const clusterPeers = endpoint({ interface: "etcd" }, (bound) => new ClusterPeers(bound));
