import type { FakeHost } from "../testing/index.ts";
import { FakeAddons } from "./addons.ts";
import { FakeApiServers } from "./api-server.ts";
import { bearer } from "./bearer.ts";
import { FakeEtcd } from "./etcd.ts";
import { Network } from "./network.ts";
import { attachNginx } from "./nginx.ts";
import { attachNodeDaemons } from "./node-daemons.ts";
import { listIn, NODES, type Objects, SECRETS, type StoredObject } from "./objects.ts";
import type { Access } from "./reading.ts";
import { decodeToken, type StoredToken } from "./token-webhook.ts";
import type { Watchers } from "./watchers.ts";

/** The daemons that the charms run, faked on any number of machines that can reach each other. */
export class Daemons {
  // Looking at a crashed daemon is what makes the fake systemd try it again.
  readonly network = new Network((host) => host.systemd.state("snap.etcd.etcd"));
  readonly hosts: FakeHost[] = [];
  readonly watchers: Watchers = { member() {}, object() {}, signingKey() {}, stopping() {} };
  readonly etcd = new FakeEtcd(this.network, this.watchers);
  readonly api = new FakeApiServers(this.network, this.watchers);
  readonly addons = new FakeAddons(this.network);
  /** Snaps whose daemon does not start, such as `kube-scheduler 1.35.1`. */
  readonly brokenBuilds = new Set<string>();
  /** Whether a Node is Ready only with a file in /etc/cni/net.d, and how long after its kubelet starts. */
  needsPodNetwork = false;
  readyAfterMs = 0;
  /** Whether the kubelet of a machine runs, but says that its Node is not Ready. */
  isUnready = (_host: FakeHost): boolean => false;
  readonly #kubelets: (() => void)[] = [];

  attach(host: FakeHost, addresses: readonly string[]): void {
    this.hosts.push(host);
    host.disk.makeDirectory("/home/ubuntu");
    host.disk.chown("/home/ubuntu", 1000, 1000);
    this.network.add(host, addresses);
    this.etcd.attach(host);
    this.api.attach(host);
    this.addons.attach(host);
    attachNginx(host, this.network);
    const register = attachNodeDaemons(host, this);
    this.#kubelets.push(register);
    host.onRequest(({ url }) => void (url.includes(NODES) && register()));
  }

  /** Lets every kubelet that has not registered yet try again, and report its Node's readiness. */
  tick(): void {
    for (const register of this.#kubelets) register();
  }

  get objects(): Objects {
    return this.etcd.clusters.at(-1)?.objects ?? new Map();
  }

  get tokens(): StoredToken[] {
    return listIn(this.objects, SECRETS).map(decodeToken);
  }

  get nodes(): StoredObject[] {
    return listIn(this.objects, NODES);
  }

  /** As whom the API server takes a client on `host` with this access; undefined if it gets nowhere. */
  whoAmI(host: FakeHost, access: Access): string | undefined {
    const response = this.network.attempt(host, bearer(access, "GET", "/api"));
    return response?.status === 200 ? JSON.parse(response.body).user : undefined;
  }
}
