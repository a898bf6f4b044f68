import { readHttpsUrl } from "../../../src/net/url.ts";
import { attachBackups } from "./etcd-backups.ts";
import { json } from "./network.ts";
import { readYaml } from "./reading.ts";

const UNIT = "snap.etcd.etcd.service";
export const ETCD_CONFIG = "/var/snap/etcd/common/etcd.conf.yml";
export const ETCD_DATA = "/var/snap/etcd/current/member/wal/0.wal";
/** Stands for any setting that the charm accepts and etcd does not. */
export const FATAL_SNAPSHOT_COUNT = 666;

const refuse = (message) => json(400, { message: `etcdserver: ${message}` });
const isMajority = (up, of) => up >= Math.floor(of / 2) + 1;

/** The membership rules of etcd 3.4 with `strict-reconfig-check`. `objects` is what Kubernetes keeps in it. */
class Cluster {
  members = new Map();
  objects = new Map();
  /** What snapshots hold. */
  keys = {};
  /** v2 keys, which never expire here. */
  locks = new Set();
  alarms = [];

  constructor(id) {
    this.id = id;
  }

  get voters() {
    return [...this.members.values()].filter(({ isLearner }) => !isLearner);
  }

  get leader() {
    const up = this.voters.filter(({ host }) => host);
    return this.hasQuorum ? (up.find(({ ID }) => ID === this.heir) ?? up[0]) : undefined;
  }

  get hasQuorum() {
    return isMajority(this.voters.filter(({ host }) => host).length, this.voters.length);
  }

  list() {
    return { members: [...this.members.values()].map(({ host, ...member }) => member) };
  }
}

export class FakeEtcd {
  clusters = [];
  #ids = 0;

  constructor(network, watchers) {
    this.network = network;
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
      },
    });
    attachBackups(host);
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
    if (config["snapshot-count"] === FATAL_SNAPSHOT_COUNT) throw new Error("C | etcdmain: error: bad snapshot-count");
    const wal = `${config["data-dir"] ?? `/var/snap/etcd/current/${config.name}.etcd`}/member/wal/0.wal`;
    const stored = JSON.parse(host.disk.read(wal) ?? "{}");
    const isNew = stored.keys || config["initial-cluster-state"] === "new";
    const { cluster, member } = stored.member ? this.#resume(stored) : this.#bootstrap(config, isNew, stored);
    host.disk.write(wal, JSON.stringify({ cluster: cluster.id, member: member.ID }));
    Object.assign(member, { host, name: config.name, clientURLs: [config["advertise-client-urls"]] });

    const tls = config["client-transport-security"];
    const { port } = readHttpsUrl(config["advertise-client-urls"]);
    let hasServed = false;
    this.network.listen(host, port, {
      cluster,
      member,
      get pair() {
        return { cert: host.disk.read(tls["cert-file"]), key: host.disk.read(tls["key-file"]) };
      },
      handle: ({ method, path, body, tls }) => {
        hasServed ||= cluster.hasQuorum;
        if (!hasServed || !tls.cert) return json(503, {});
        if (path === "/version") return json(200, {});
        if (path.startsWith("/v2/")) return this.#answerV2(cluster, method, path.replace("/v2/", ""));
        if (!config["enable-grpc-gateway"]) return { status: 404, body: "404 page not found" };
        return this.#answer(cluster, member, path.replace("/v3/", ""), JSON.parse(body));
      },
    });
    return { member, port };
  }

  #resume(ids) {
    const cluster = this.clusters.find(({ id }) => id === ids.cluster);
    const member = cluster.members.get(ids.member);
    if (!member) throw new Error("error: the member has been permanently removed from the cluster");
    return { cluster, member };
  }

  #bootstrap(config, isNew, { keys = {}, replayed }) {
    const peerUrl = config["initial-advertise-peer-urls"];
    if (!readHttpsUrl(peerUrl)) throw new Error(`error: bad peer URL ${peerUrl}`);
    if (isNew) {
      const cluster = Object.assign(new Cluster(`${++this.#ids}`), { keys });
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
    if (cluster.members.size !== listed.length) throw new Error("error validating peerURLs: member count is unequal");
    const member = [...cluster.members.values()].find(({ peerURLs }) => peerURLs[0] === peerUrl);
    if (!member || member.name) throw new Error("panic: tocommit is out of range. Was the raft log lost?");
    return { cluster, member };
  }

  #add(cluster, peerUrl, isLearner) {
    const member = { ID: `${++this.#ids}`, peerURLs: [peerUrl], isLearner };
    cluster.members.set(member.ID, member);
    return member;
  }

  #answerV2(cluster, method, call) {
    const members = [...cluster.members.values()];
    if (call === "members") return json(200, { members: members.map(({ ID, name }) => ({ id: ID, name })) });
    if (!cluster.hasQuorum) return json(500, {});
    if (call.startsWith("members/")) return this.#remove(cluster, cluster.members.get(call.split("/")[1]));
    const [key] = call.split("?");
    if (method === "DELETE") return json(cluster.locks.delete(key) ? 200 : 404, {});
    if (cluster.locks.has(key)) return json(412, {});
    cluster.locks.add(key);
    return json(201, {});
  }

  #answer(cluster, self, call, request) {
    const header = { cluster_id: cluster.id, member_id: self.ID, revision: "7" };
    if (call === "maintenance/status") {
      return json(200, {
        header,
        errors: cluster.alarms.map((alarm) => `memberID:${self.ID} alarm:${alarm} `),
        version: "3.4.23",
        leader: cluster.leader?.ID,
        raftIndex: `${self.raftIndex ?? 20}`,
        isLearner: self.isLearner,
      });
    }
    if (self.isLearner) return refuse("rpc not supported for learner");
    if (call === "cluster/member/list") return json(200, cluster.list());
    if (!cluster.hasQuorum) return refuse("request timed out");
    if (call === "kv/range") return json(200, { header });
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
    if (call === "cluster/member/update") member.peerURLs = request.peerURLs;
    else if (member.isLearner && member.host) member.isLearner = false;
    else return refuse("can only promote a learner member which is in sync with leader");
    return json(200, {});
  }

  #remove(cluster, member) {
    const rest = cluster.voters.filter((voter) => voter !== member);
    if (!isMajority(rest.filter(({ host }) => host).length, rest.length)) return refuse("unhealthy cluster");
    this.watchers.member(member);
    cluster.members.delete(member.ID);
    member.host?.systemd.crash(UNIT, "error: the member has been permanently removed from the cluster");
    return json(200, {});
  }
}
