import { UnreachableError } from "../machine/host.ts";
import { readHttpsUrl } from "../net/url.ts";
import { verifyPair } from "../pki/certificate.ts";
import { attachBackups } from "./etcd-backups.ts";
import { PeerLinks } from "./etcd-peers.ts";
import { attachSnapCommands, installedVersion, seriesOf } from "./etcd-series.ts";
import { json } from "./network.ts";
import { readYaml } from "./reading.ts";

const UNIT = "snap.etcd.etcd.service";
export const ETCD_CONFIG = "/var/snap/etcd/common/etcd.conf.yml";
export const ETCD_DATA = "/var/snap/etcd/current/member/wal/0.wal";
/** Stands for any setting that the charm accepts and etcd does not. */
export const FATAL_SNAPSHOT_COUNT = 666;

/** Stand for releases that write to their log as they start, and then crash. */
export const FATAL_VERSIONS = { 3.4: "3.4.66", 3.5: "3.5.66", 3.6: "3.6.66" };

export const HISTORY_MS = 10 * 60_000;

const LOST_LOG = "panic: tocommit is out of range. Was the raft log lost?";
const DISALLOWED_V2 = "panic: detected disallowed v2 WAL for stage --v2-deprecation=write-only";
const DOWNGRADE = "panic: invalid downgrade; server version is lower than determined cluster version";
const REMOVED = "error: the member has been permanently removed from the cluster";
const NOT_FOUND = { status: 404, body: "404 page not found" };

const refuse = (message) => json(400, { message: `etcdserver: ${message}` });
export const removalOf = (ID) => `${Number(ID).toString(16)}removed`;
const fatalOn = (host, error) =>
  seriesOf(installedVersion(host)) < 5
    ? `C | etcdmain: error: ${error}`
    : JSON.stringify({
        level: "fatal",
        caller: "etcdmain/etcd.go:183",
        msg: "discovery failed",
        error,
        stacktrace: "…",
      });
const asNode = (path) => ({ key: path.replace("keys", "") });
const metricsOf = ({ size }, version) => `etcd_mvcc_db_total_size_in_bytes ${size.toExponential()}
etcd_server_quota_backend_bytes 2.147483648e+09
etcd_server_version{server_version="${version}"} 1
`;
const isMajority = (up, of) => up >= Math.floor(of / 2) + 1;

function useKey(keys, call, { key, value = "", range_end, limit }) {
  if (call === "kv/put") keys[atob(key)] = atob(value);
  if (call === "kv/deleterange") delete keys[atob(key)];
  if (call !== "kv/range") return undefined;
  const isWanted = (name) => (range_end ? name >= atob(key) && name < atob(range_end) : name === atob(key));
  const found = Object.keys(keys).filter(isWanted).sort();
  const kvs = found.slice(0, limit).map((name) => ({ key: btoa(name), value: btoa(keys[name]) }));
  return kvs.length > 0 && { kvs, more: kvs.length < found.length };
}

/** The membership rules of etcd with `strict-reconfig-check`. `objects` is what Kubernetes keeps in it. */
class Cluster {
  members = new Map();
  objects = new Map();
  /** What else snapshots hold. */
  keys = {};
  /** v2 keys, which never expire here. */
  locks = new Set();
  /** How many v2 requests have gone through the log. A member's `v2Cut` is how many its last cut has dropped. */
  v2Requests = 0;
  /** The members that have been added since the last write of a v3 key. */
  unwritten = [];
  /** How many writes it has acknowledged. A member's `applied` is how many of them it has, on its `machine`. */
  writes = 0;
  alarms = [];
  size = 2 ** 20;

  /** `series` is the one that the members have agreed on, such as 5 for 3.5. */
  constructor(id, series, links) {
    this.links = links;
    this.id = id;
    this.series = series;
  }

  /** It moves up once every member runs a later one. */
  agree() {
    const members = [...this.members.values()];
    if (members.some(({ host }) => !host)) return;
    this.series = Math.max(this.series, Math.min(...members.map(({ version }) => seriesOf(version))));
  }

  acknowledgeWrite() {
    this.writes++;
    this.replicate();
  }

  replicate() {
    for (const member of this.members.values()) if (this.isFollowedBy(member)) member.applied = this.writes;
  }

  /** A database that was never written to is at 1. */
  get revision() {
    return this.writes + this.objects.size + Object.keys(this.keys).length > 0 ? "7" : "1";
  }

  /** When each revision that a read has told was first current. */
  #told = new Map();

  tellRevision(now) {
    const revision = this.revision === "1" ? "1" : `${7 + this.writes}`;
    if (!this.#told.has(revision)) this.#told.set(revision, now);
    return revision;
  }

  /** Why a revision cannot be read. API servers compact the history that is older than this. */
  refusalOf(revision, now) {
    if (!this.#told.has(revision)) return refuse("mvcc: required revision is a future revision");
    return now - this.#told.get(revision) >= HISTORY_MS && refuse("mvcc: required revision has been compacted");
  }

  /** A request that changes a v2 key. */
  logV2() {
    this.v2Requests++;
    for (const { host, version } of this.members.values())
      if (host && seriesOf(version) >= 6) host.systemd.crash(UNIT, DISALLOWED_V2);
  }

  get voters() {
    return [...this.members.values()].filter(({ isLearner }) => !isLearner);
  }

  get leader() {
    const up = this.voters.filter(({ host }) => host);
    const hears = (voter) => up.filter((other) => this.links.connects(voter, other)).length;
    const able = up.filter((voter) => isMajority(hears(voter), this.voters.length));
    return able.find(({ ID }) => ID === this.heir) ?? able[0];
  }

  get hasQuorum() {
    return !!this.leader;
  }

  /** Whether this member is part of a quorum. */
  isFollowedBy(member) {
    const { leader } = this;
    return !!leader && !!member.host && this.links.connects(leader, member);
  }

  list() {
    return {
      members: [...this.members.values()].map(({ host, machine, applied, version, v2Cut, ...member }) => member),
    };
  }
}

export class FakeEtcd {
  clusters = [];
  #ids = 0;

  constructor(network, watchers) {
    this.network = network;
    this.links = new PeerLinks(network);
    this.watchers = watchers;
  }

  attach(host) {
    let running;
    host.systemd.attach(UNIT, {
      start: () => {
        const config = readYaml(host, ETCD_CONFIG);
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
    // What the test kit's snapd lacks.
    host.refreshTimer = "";
    host.onCommand("snap", ([verb, name, setting], { next }) => {
      if (name !== "system") return verb === "connect" ? undefined : next();
      if (verb === "get") return host.refreshTimer;
      if (/=.* /.test(setting)) return { code: 1, stderr: "error: cannot parse the timer" };
      host.refreshTimer = setting.replace("refresh.timer=", "");
    });
  }

  #start(host, config) {
    if (config["snapshot-count"] === FATAL_SNAPSHOT_COUNT) throw new Error(fatalOn(host, "bad snapshot-count"));
    const wal = `${config["data-dir"] ?? `/var/snap/etcd/current/${config.name}.etcd`}/member/wal/0.wal`;
    const stored = JSON.parse(host.disk.read(wal) ?? "{}");
    const isNew = stored.keys || config["initial-cluster-state"] === "new";
    const version = installedVersion(host);
    const series = seriesOf(version);
    const { cluster, member } = stored.member
      ? this.#resume(stored, series)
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
    const { port } = readHttpsUrl(config["advertise-client-urls"]);
    // It reads its roots only as it starts. The Python charm's stand-in names none.
    const roots = host.disk.read(tls["trusted-ca-file"] ?? "/var/snap/etcd/common/ca.crt");
    const admits = (pair) => !!pair.cert && !!verifyPair(pair, roots);
    let hasServed = false;
    this.network.listen(host, port, {
      cluster,
      member,
      admits,
      get pair() {
        return { cert: host.disk.read(tls["cert-file"]), key: host.disk.read(tls["key-file"]) };
      },
      handle: ({ method, path, body, tls }) => {
        if (tls.cert && !admits(tls)) throw new UnreachableError("tlsv1 alert unknown ca");
        hasServed ||= cluster.isFollowedBy(member);
        if (!hasServed || !tls.cert) return json(503, {});
        if (path === "/version") return json(200, { etcdserver: version, etcdcluster: `3.${cluster.series}.0` });
        if (path === "/metrics") return { status: 200, body: metricsOf(cluster, version) };
        if (path === "/health") return json(200, { health: `${cluster.hasQuorum && cluster.alarms.length === 0}` });
        if (path.startsWith("/v2/"))
          return config["enable-v2"] && series < 6
            ? this.#answerV2(cluster, method, path.replace("/v2/", ""))
            : NOT_FOUND;
        if (!config["enable-grpc-gateway"]) return NOT_FOUND;
        return this.#answer(cluster, member, path.replace("/v3/", ""), JSON.parse(body));
      },
    });
    return { member, port };
  }

  /** 3.5 takes over from 3.4 with all but the first of `unwritten` recorded as removed, which 3.6 believes. */
  #replayMembers(host, database, cluster, member, series) {
    const removed = member.version && seriesOf(member.version) === 4 && series === 5 ? cluster.unwritten.slice(1) : [];
    if (removed.length > 0) host.disk.write(database, removed.map(removalOf).join());
    if (series < 6) return;
    for (const other of cluster.members.values())
      if (host.disk.read(database)?.includes(removalOf(other.ID))) other.host?.systemd.crash(UNIT, REMOVED);
  }

  #resume(ids, series) {
    const cluster = this.clusters.find(({ id }) => id === ids.cluster);
    const member = cluster.members.get(ids.member);
    if (!member) throw new Error(REMOVED);
    // The log says which release last wrote to it, so an older copy shows.
    if (ids.version && ids.version !== member.version) throw new Error(LOST_LOG);
    if (series < cluster.series) throw new Error(DOWNGRADE);
    if (series >= 6 && cluster.locks.size > 0) throw new Error("error: detected disallowed custom content in v2store");
    if (series >= 6 && member.v2Cut < cluster.v2Requests) throw new Error(DISALLOWED_V2);
    return { cluster, member };
  }

  #bootstrap(config, isNew, { keys = {}, objects = [], replayed }, series) {
    const peerUrl = config["initial-advertise-peer-urls"];
    if (!readHttpsUrl(peerUrl)) throw new Error(`error: bad peer URL ${peerUrl}`);
    if (isNew) {
      const cluster = Object.assign(new Cluster(`${++this.#ids}`, series, this.links), {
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

  #add(cluster, peerUrl, isLearner) {
    const member = { ID: `${++this.#ids}`, peerURLs: [peerUrl], isLearner };
    cluster.members.set(member.ID, member);
    cluster.unwritten.push(member.ID);
    return member;
  }

  #answerV2(cluster, method, call) {
    const members = [...cluster.members.values()];
    if (call === "members") return json(200, { members: members.map(({ ID, name }) => ({ id: ID, name })) });
    if (call === "keys/") return json(200, { node: { dir: true, nodes: [...cluster.locks].map(asNode) } });
    if (!cluster.hasQuorum) return json(500, {});
    if (call.startsWith("members/")) return this.#remove(cluster, cluster.members.get(call.split("/")[1]));
    const [key] = call.split("?");
    cluster.logV2();
    if (method === "DELETE") return json(cluster.locks.delete(key) ? 200 : 404, {});
    if (cluster.locks.has(key)) return json(412, {});
    cluster.locks.add(key);
    return json(201, {});
  }

  #answer(cluster, self, call, request) {
    const header = { cluster_id: cluster.id, member_id: self.ID, revision: cluster.revision };
    if (call === "maintenance/status") {
      return json(200, {
        header,
        errors: cluster.alarms.map((alarm) => `memberID:${self.ID} alarm:${alarm} `),
        version: self.version,
        leader: cluster.isFollowedBy(self) ? cluster.leader.ID : undefined,
        raftIndex: `${self.raftIndex ?? 20}`,
        isLearner: self.isLearner,
      });
    }
    if (self.isLearner) return refuse("rpc not supported for learner");
    if (call === "cluster/member/list") return json(200, cluster.list());
    if (!cluster.isFollowedBy(self)) return refuse("request timed out");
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

  #remove(cluster, member) {
    const rest = cluster.voters.filter((voter) => voter !== member);
    if (!isMajority(rest.filter(({ host }) => host).length, rest.length)) return refuse("unhealthy cluster");
    this.watchers.member(member);
    cluster.members.delete(member.ID);
    cluster.agree();
    member.host?.systemd.crash(UNIT, REMOVED);
    return json(200, {});
  }
}
