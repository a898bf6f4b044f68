import { UnreachableError } from "../machine/host.ts";
import { readHttpsUrl } from "../net/url.ts";
import type { FakeHost } from "../testing/index.ts";
import type { EtcdCluster, Member } from "./etcd-cluster.ts";
import type { EtcdConfig } from "./etcd-config.ts";
import { json, type Listener, type Network } from "./network.ts";
import { required } from "./required.ts";
import { isTrusted, verify } from "./tls.ts";

const SCRIPT = "/usr/local/sbin/etcd-redirects";
const AT_START = "/etc/systemd/system/snap.etcd.etcd.service.d/etcd-redirects.conf";
/** Stands for the kernel's rules, which a reboot clears. */
export const RULES = "/run/nat-rules";

interface PeerListener extends Listener {
  /** The roots that it read as it started. */
  readonly ca: string | undefined;
}

const applyRules = ({ disk }: FakeHost): undefined => {
  const rules = [...(disk.read(SCRIPT) ?? "").matchAll(/-d (\S+) --dport (\d+) -j DNAT --to-destination (\S+)'/g)];
  if (rules.length === 0) disk.remove(RULES);
  else
    disk.write(RULES, JSON.stringify(Object.fromEntries(rules.map(([, from, port, to]) => [`${from},${port}`, to]))));
};

/**
 * Which members hear each other once machines have new addresses, as measured on 3.4.23, 3.5.36 and 3.6.17. Each dials the
 * others at the URLs in its own copy of the member list, and it is enough that one of two gets through.
 */
export class PeerLinks {
  /** For each member, the URLs that have changed while it was out of touch, as it still has them. */
  readonly #outdated = new WeakMap<Member, Readonly<Record<string, string>>>();
  readonly #ports = new WeakMap<FakeHost, { listener: PeerListener; port: number }>();
  refusesRules = false;

  constructor(readonly network: Network) {}

  attach(host: FakeHost): void {
    const refusal = { code: 1, stderr: "can't initialize iptables table `nat'" };
    host.onCommand(SCRIPT, () => (this.refusesRules ? refusal : applyRules(host)));
  }

  /** Throws if it cannot listen. This port answers with no quorum. */
  open(host: FakeHost, config: EtcdConfig, cluster: EtcdCluster, member: Member): void {
    const { network } = this;
    if (host.disk.stat(AT_START) && !this.refusesRules) applyRules(host);
    const servers = (config["listen-peer-urls"] ?? "").split(",").flatMap((url) => readHttpsUrl(url) ?? []);
    const addresses: string[] = servers.map(({ address }) => address);
    const lost = addresses.find((address) => network.hasLost(host, address));
    if (lost) throw new Error(`error: listen tcp ${lost}: bind: cannot assign requested address`);
    const tls = config["peer-transport-security"];
    if (!tls || !servers[0]) return;

    const entryOf = (other: Member) => ({
      name: other.name,
      isLearner: other.isLearner,
      peerURLs: [this.#urlOf(cluster, member, other)],
    });
    const listener: PeerListener = {
      addresses: addresses.includes("0.0.0.0") ? undefined : addresses,
      ca: host.disk.read(tls["trusted-ca-file"]),
      get pair() {
        return { cert: host.disk.read(tls["cert-file"]), key: host.disk.read(tls["key-file"]) };
      },
      handle({ path, tls }) {
        if (!verify(tls, listener.ca)) throw new UnreachableError("tlsv1 alert unknown ca");
        return path === "/members" ? json(200, [...cluster.members.values()].map(entryOf)) : json(404, {});
      },
    };
    this.#ports.set(host, { listener, port: servers[0].port });
    network.listen(host, servers[0].port, listener);
  }

  close(host: FakeHost): void {
    this.network.close(host, this.#ports.get(host)?.port);
  }

  /** Of two members that run. */
  connects(a: Member, b: Member): boolean {
    if (a === b) return true;
    if (this.network.hasMoved) return this.#dials(a, b) || this.#dials(b, a);
    const [one, other] = [this.#listenerOf(a), this.#listenerOf(b)];
    return !one || !other || (!!verify(one.pair, other.ca) && !!verify(other.pair, one.ca));
  }

  update(cluster: EtcdCluster, member: Member, peerURLs: Member["peerURLs"]): void {
    for (const other of cluster.members.values()) {
      if (cluster.isFollowedBy(other)) this.#outdated.delete(other);
      else this.#outdated.set(other, { [member.ID]: member.peerURLs[0], ...this.#outdated.get(other) });
    }
    member.peerURLs = peerURLs;
  }

  #listenerOf({ host }: Member): PeerListener | undefined {
    return host && this.#ports.get(host)?.listener;
  }

  #urlOf(cluster: EtcdCluster, viewer: Member, member: Member): string {
    if (this.#outdated.has(viewer) && cluster.isFollowedBy(viewer)) this.#outdated.delete(viewer);
    return this.#outdated.get(viewer)?.[member.ID] ?? member.peerURLs[0];
  }

  /** The caller's certificate has to name its source address, and the callee's the address that was dialled. */
  #dials(from: Member, to: Member): boolean {
    const { network } = this;
    const [caller, callee] = [this.#listenerOf(from), this.#listenerOf(to)];
    if (!from.host || !to.host || !caller || !callee) return false;
    const serverAt = (url: string) => required(readHttpsUrl(url), `server in ${url}`);
    const dialled = serverAt(this.#outdated.get(from)?.[to.ID] ?? to.peerURLs[0]);
    const redirects: Record<string, string> = JSON.parse(from.host.disk.read(RULES) ?? "{}");
    const redirect = redirects[`${dialled.address},${dialled.port}`];
    const { address } = redirect ? serverAt(`https://${redirect}`) : dialled;
    return (
      network.addressesOf(to.host).includes(address) &&
      (callee.addresses?.includes(address) ?? true) &&
      isTrusted(callee, caller.ca, dialled.address) &&
      isTrusted(caller, callee.ca, network.addressesOf(from.host)[0])
    );
  }
}
