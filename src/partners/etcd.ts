import { type HttpResponse, UnreachableError } from "../machine/host.ts";
import { readHttpsUrl } from "../net/url.ts";
import type { FakeHost } from "../testing/index.ts";
import { attachBackups } from "./etcd-backups.ts";
import { DISALLOWED_V2, EtcdCluster, isMajority, type Member, refuse } from "./etcd-cluster.ts";
import { ETCD_CONFIG, ETCD_UNIT, type EtcdConfig } from "./etcd-config.ts";
import { PeerLinks } from "./etcd-peers.ts";
import { attachSnapCommands, installedVersion, seriesOf } from "./etcd-series.ts";
import { json, type Listener, type Network } from "./network.ts";
import type { StoredObject } from "./objects.ts";
import { readYaml } from "./reading.ts";
import { attachRefreshTimer } from "./refresh-timer.ts";
import { required } from "./required.ts";
import { type Pair, verify } from "./tls.ts";
import type { Watchers } from "./watchers.ts";

/** Stands for any setting that the charm accepts and etcd does not. */
export const FATAL_SNAPSHOT_COUNT = 666;

/** Stand for releases that write to their log as they start, and then crash. */
export const FATAL_VERSIONS = { 3.4: "3.4.66", 3.5: "3.5.66", 3.6: "3.6.66" };

const LOST_LOG = "panic: tocommit is out of range. Was the raft log lost?";
const DOWNGRADE = "panic: invalid downgrade; server version is lower than determined cluster version";
const REMOVED = "error: the member has been permanently removed from the cluster";
const NOT_FOUND = { status: 404, body: "404 page not found" };

export const removalOf = (ID: string): string => `${Number(ID).toString(16)}removed`;
const versionOn = (host: FakeHost) => required(installedVersion(host), "etcd snap");
const fatalOn = (host: FakeHost, error: string) =>
  seriesOf(versionOn(host)) < 5
    ? `C | etcdmain: error: ${error}`
    : JSON.stringify({
        level: "fatal",
        caller: "etcdmain/etcd.go:183",
        msg: "discovery failed",
        error,
        stacktrace: "…",
      });
const asNode = (path: string) => ({ key: path.replace("keys", "") });
const metricsOf = ({ size }: EtcdCluster, version: string) => `etcd_mvcc_db_total_size_in_bytes ${size.toExponential()}
etcd_server_quota_backend_bytes 2.147483648e+09
etcd_server_version{server_version="${version}"} 1
`;

interface Membership {
  readonly cluster: EtcdCluster;
  readonly member: Member;
}

/** A member's port for clients. */
export interface EtcdListener extends Listener, Membership {
  admits(pair: Pair): boolean;
}

export const isEtcd = (listener: Listener | undefined): listener is EtcdListener => !!listener && "cluster" in listener;

/** A data directory, as JSON in the place of its log. */
interface Stored {
  /** These three once a member has run on it. */
  readonly cluster?: string;
  readonly member?: string;
  readonly version?: string;
  /** These two if it was restored from a snapshot. */
  readonly keys?: Record<string, string>;
  readonly objects?: readonly [string, StoredObject][];
  /** The cluster whose log it was made from. */
  readonly replayed?: string;
}

/** The fields of all the v3 calls that the fake answers. Each call sends its own. */
interface V3Request {
  readonly key: string;
  readonly value?: string;
  readonly range_end?: string;
  readonly limit?: number;
  readonly revision?: string;
  readonly ID: string;
  readonly targetID: string;
  readonly peerURLs: readonly [string];
  readonly isLearner: boolean;
}

function useKey(keys: Record<string, string>, call: string, { key, value = "", range_end, limit }: V3Request) {
  if (call === "kv/put") keys[atob(key)] = atob(value);
  if (call === "kv/deleterange") delete keys[atob(key)];
  if (call !== "kv/range") return undefined;
  const isWanted = (name: string) => (range_end ? name >= atob(key) && name < atob(range_end) : name === atob(key));
  const found = Object.keys(keys).filter(isWanted).sort();
  const kvs = found.slice(0, limit).map((name) => ({ key: btoa(name), value: btoa(keys[name] ?? "") }));
  return kvs.length > 0 && { kvs, more: kvs.length < found.length };
}

/** etcd on any number of machines, with its JSON gateway. */
export class FakeEtcd {
  readonly clusters: EtcdCluster[] = [];
  readonly links: PeerLinks;
  #ids = 0;

  constructor(
    readonly network: Network,
    readonly watchers: Watchers,
  ) {
    this.links = new PeerLinks(network);
  }

  attach(host: FakeHost): void {
    let running: { member: Member; port: number } | undefined;
    host.systemd.attach(ETCD_UNIT, {
      start: () => {
        const config = readYaml<EtcdConfig>(host, ETCD_CONFIG);
        running = config && this.#start(host, config);
      },
      stop: () => {
        if (!running) return;
        running.member.host = undefined;
        this.network.close(host, running.port);
        this.links.close(host);
      },
    });
    this.links.attach(host);
    attachBackups(host);
    attachSnapCommands(host);
    attachRefreshTimer(host);
  }

  #start(host: FakeHost, config: EtcdConfig) {
    if (config["snapshot-count"] === FATAL_SNAPSHOT_COUNT) throw new Error(fatalOn(host, "bad snapshot-count"));
    const wal = `${config["data-dir"] ?? `/var/snap/etcd/current/${config.name}.etcd`}/member/wal/0.wal`;
    const stored: Stored = JSON.parse(host.disk.read(wal) ?? "{}");
    const isNew = !!stored.keys || config["initial-cluster-state"] === "new";
    const version = versionOn(host);
    const series = seriesOf(version);
    const { cluster, member } = stored.member
      ? this.#resume(stored, stored.member, series)
      : this.#bootstrap(config, isNew, stored, series);
    this.#replayMembers(host, wal.replace("wal/0.wal", "snap/db"), cluster, member, series);
    if (!stored.member || config["snapshot-count"] === 1) member.v2Cut = cluster.v2Requests;
    host.disk.write(wal, JSON.stringify({ cluster: cluster.id, member: member.ID, version }));
    member.version = version;
    if (Object.values(FATAL_VERSIONS).includes(version)) throw new Error("panic: nil pointer dereference");
    this.links.open(host, config, cluster, member);
    Object.assign(member, { host, machine: host, name: config.name, clientURLs: [config["advertise-client-urls"]] });
    cluster.replicate();
    cluster.agree();

    const tls = config["client-transport-security"];
    const { port } = required(readHttpsUrl(config["advertise-client-urls"]), "URL for clients");
    // It reads its roots only as it starts. The Python charm's stand-in names none.
    const roots = host.disk.read(tls["trusted-ca-file"] ?? "/var/snap/etcd/common/ca.crt");
    const admits = (pair: Pair) => !!verify(pair, roots);
    let hasServed = false;
    const listener: EtcdListener = {
      cluster,
      member,
      admits,
      get pair() {
        return { cert: host.disk.read(tls["cert-file"]), key: host.disk.read(tls["key-file"]) };
      },
      handle: ({ method, path, body, tls }) => {
        if (tls?.cert && !admits(tls)) throw new UnreachableError("tlsv1 alert unknown ca");
        hasServed ||= cluster.isFollowedBy(member);
        if (!hasServed || !tls?.cert) return json(503, {});
        if (path === "/version") return json(200, { etcdserver: version, etcdcluster: `3.${cluster.series}.0` });
        if (path === "/metrics") return { status: 200, body: metricsOf(cluster, version) };
        if (path === "/health") return json(200, { health: `${cluster.hasQuorum && cluster.alarms.length === 0}` });
        if (path.startsWith("/v2/"))
          return config["enable-v2"] && series < 6
            ? this.#answerV2(cluster, method, path.replace("/v2/", ""))
            : NOT_FOUND;
        if (!config["enable-grpc-gateway"]) return NOT_FOUND;
        return this.#answer(cluster, member, path.replace("/v3/", ""), JSON.parse(required(body, "body")));
      },
    };
    this.network.listen(host, port, listener);
    return { member, port };
  }

  /** 3.5 takes over from 3.4 with all but the first of `unwritten` recorded as removed, which 3.6 believes. */
  #replayMembers(host: FakeHost, database: string, cluster: EtcdCluster, member: Member, series: number): void {
    const removed = member.version && seriesOf(member.version) === 4 && series === 5 ? cluster.unwritten.slice(1) : [];
    if (removed.length > 0) host.disk.write(database, removed.map(removalOf).join());
    if (series < 6) return;
    for (const other of cluster.members.values())
      if (host.disk.read(database)?.includes(removalOf(other.ID))) other.host?.systemd.crash(ETCD_UNIT, REMOVED);
  }

  #resume(stored: Stored, memberId: string, series: number): Membership {
    const cluster = required(
      this.clusters.find(({ id }) => id === stored.cluster),
      `cluster ${stored.cluster}`,
    );
    const member = cluster.members.get(memberId);
    if (!member) throw new Error(REMOVED);
    // The log says which release last wrote to it, so an older copy shows.
    if (stored.version && stored.version !== member.version) throw new Error(LOST_LOG);
    if (series < cluster.series) throw new Error(DOWNGRADE);
    if (series >= 6 && cluster.locks.size > 0) throw new Error("error: detected disallowed custom content in v2store");
    if (series >= 6 && member.v2Cut !== undefined && member.v2Cut < cluster.v2Requests) throw new Error(DISALLOWED_V2);
    return { cluster, member };
  }

  #bootstrap(
    config: EtcdConfig,
    isNew: boolean,
    { keys = {}, objects = [], replayed }: Stored,
    series: number,
  ): Membership {
    const peerUrl = config["initial-advertise-peer-urls"];
    if (!readHttpsUrl(peerUrl)) throw new Error(`error: bad peer URL ${peerUrl}`);
    if (isNew) {
      const cluster = Object.assign(new EtcdCluster(`${++this.#ids}`, series, this.links), {
        keys,
        objects: new Map(objects),
      });
      const old = this.clusters.find(({ id }) => id === replayed);
      if (old) [cluster.keys, cluster.objects, old.objects] = [{ ...old.keys }, old.objects, new Map()];
      this.clusters.push(cluster);
      return { cluster, member: this.#add(cluster, peerUrl, false) };
    }
    const listed = config["initial-cluster"].split(",").map((entry) => entry.split("=")[1]);
    const cluster = this.clusters.find(({ voters }) =>
      voters.some(({ host, peerURLs }) => host && listed.includes(peerURLs[0])),
    );
    if (!cluster) throw new Error("error: cannot fetch cluster info from peer urls");
    if (series < cluster.series) throw new Error("error: incompatible with current running cluster");
    if (cluster.members.size !== listed.length) throw new Error("error validating peerURLs: member count is unequal");
    const member = [...cluster.members.values()].find(({ peerURLs }) => peerURLs[0] === peerUrl);
    if (!member || member.name) throw new Error(LOST_LOG);
    return { cluster, member };
  }

  #add(cluster: EtcdCluster, peerUrl: string, isLearner: boolean): Member {
    const member: Member = { ID: `${++this.#ids}`, peerURLs: [peerUrl], isLearner };
    cluster.members.set(member.ID, member);
    cluster.unwritten.push(member.ID);
    return member;
  }

  #answerV2(cluster: EtcdCluster, method: string, call: string): HttpResponse {
    const members = [...cluster.members.values()];
    if (call === "members") return json(200, { members: members.map(({ ID, name }) => ({ id: ID, name })) });
    if (call === "keys/") return json(200, { node: { dir: true, nodes: [...cluster.locks].map(asNode) } });
    if (!cluster.hasQuorum) return json(500, {});
    if (call.startsWith("members/"))
      return this.#remove(cluster, required(cluster.members.get(call.split("/")[1] ?? ""), call));
    const [key = ""] = call.split("?");
    cluster.logV2();
    if (method === "DELETE") return json(cluster.locks.delete(key) ? 200 : 404, {});
    if (cluster.locks.has(key)) return json(412, {});
    cluster.locks.add(key);
    return json(201, {});
  }

  #answer(cluster: EtcdCluster, self: Member, call: string, request: V3Request): HttpResponse {
    const header = { cluster_id: cluster.id, member_id: self.ID, revision: cluster.revision };
    if (call === "maintenance/status") {
      return json(200, {
        header,
        errors: cluster.alarms.map((alarm) => `memberID:${self.ID} alarm:${alarm} `),
        version: self.version,
        leader: cluster.isFollowedBy(self) ? cluster.leader?.ID : undefined,
        raftIndex: `${self.raftIndex ?? 20}`,
        isLearner: self.isLearner,
      });
    }
    if (self.isLearner) return refuse("rpc not supported for learner");
    if (call === "cluster/member/list") return json(200, cluster.list());
    if (!self.host || !cluster.isFollowedBy(self)) return refuse("request timed out");
    const now = self.host.clock.now().getTime();
    if (request.revision) return cluster.refusalOf(request.revision, now) || json(200, { header });
    if (call === "kv/range") header.revision = cluster.tellRevision(now);
    if (call === "maintenance/defragment") return json(200, { header });
    if (call === "kv/put") cluster.unwritten = [];
    if (call === "kv/put") cluster.acknowledgeWrite();
    // The first thing that an API server stores.
    const first = cluster.objects.size > 0 && call === "kv/range" && { "/registry/namespaces/kube-system": "k8s" };
    if (call.startsWith("kv/"))
      return json(200, { header, ...useKey(first ? { ...first, ...cluster.keys } : cluster.keys, call, request) });
    if (call === "maintenance/transfer-leadership") {
      if (cluster.leader !== self) return refuse("not leader");
      cluster.heir = request.targetID;
      return json(200, {});
    }

    const members = [...cluster.members.values()];
    if (call === "cluster/member/add") {
      if (cluster.voters.some(({ host }) => !host)) return refuse("unhealthy cluster");
      if (members.some(({ peerURLs }) => peerURLs[0] === request.peerURLs[0]))
        return refuse("Peer URLs already exists");
      if (request.isLearner && members.some(({ isLearner }) => isLearner))
        return refuse("too many learner members in cluster");
      this.#add(cluster, request.peerURLs[0], request.isLearner);
      return json(200, cluster.list());
    }
    const member = cluster.members.get(request.ID);
    if (!member) return refuse("member not found");
    if (call === "cluster/member/remove") return this.#remove(cluster, member);
    if (call === "cluster/member/update") {
      if (members.some((other) => other !== member && other.peerURLs[0] === request.peerURLs[0]))
        return refuse("Peer URLs already exists");
      this.links.update(cluster, member, request.peerURLs);
    } else if (member.isLearner && member.host) member.isLearner = false;
    else return refuse("can only promote a learner member which is in sync with leader");
    return json(200, {});
  }

  #remove(cluster: EtcdCluster, member: Member): HttpResponse {
    const rest = cluster.voters.filter((voter) => voter !== member);
    if (!isMajority(rest.filter(({ host }) => host).length, rest.length)) return refuse("unhealthy cluster");
    this.watchers.member(member);
    cluster.members.delete(member.ID);
    cluster.agree();
    member.host?.systemd.crash(ETCD_UNIT, REMOVED);
    return json(200, {});
  }
}
