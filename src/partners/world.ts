import { TestModel } from "../testing/index.ts";
import { FakeAddons } from "./addons.ts";
import { decodeToken, FakeApiServers, listIn, NODES, SECRETS } from "./api-server.ts";
import { FakeEtcd } from "./etcd.ts";
import { Network } from "./network.ts";
import { attachNginx } from "./nginx.ts";
import { attachNodeDaemons, bearer, FATAL_KUBERNETES } from "./node-daemons.ts";

const kubernetes = {
  "1.33/stable": "1.33.7",
  "1.34/stable": "1.34.3",
  "1.35/stable": "1.35.0",
  "1.35/beta": FATAL_KUBERNETES,
  "1.35/edge": "1.35.1",
};
const daemon = { channels: kubernetes, services: ["daemon"] };

export const SNAPS = {
  etcd: { channels: { "3.4/stable": "3.4.23", "3.5/stable": "3.5.36", "3.6/stable": "3.6.17" }, services: ["etcd"] },
  "cdk-addons": { channels: kubernetes },
  kubectl: { channels: kubernetes, classic: true },
  kubelet: { ...daemon, classic: true },
  "kube-proxy": { ...daemon, classic: true },
  "kube-apiserver": daemon,
  "kube-controller-manager": daemon,
  "kube-scheduler": daemon,
};

export const PACKAGES = {
  iptables: { files: { "/usr/sbin/iptables": "" } },
  "containernetworking-plugins": { files: { "/usr/lib/cni/loopback": "", "/usr/lib/cni/bridge": "" } },
  nginx: { files: { "/usr/sbin/nginx": "", "/etc/nginx/nginx.conf": "" }, services: ["nginx.service"] },
  "libnginx-mod-stream": { files: { "/usr/lib/nginx/modules/ngx_stream_module.so": "" } },
};

/** The daemons that the charms run, faked on any number of machines that can reach each other. */
export class Daemons {
  network = new Network();
  hosts = [];
  /** Called as etcd removes a member, and as an API server deletes an object, loads its signing key or is told to stop. */
  watchers = {
    member: (_member) => {},
    object: (_path, _object) => {},
    signingKey: (_key) => {},
    stopping: (_host) => {},
  };
  etcd = new FakeEtcd(this.network, this.watchers);
  api = new FakeApiServers(this.network, this.watchers);
  addons = new FakeAddons(this.network);
  /** Snaps whose daemon does not start, such as `kube-scheduler 1.35.1`. */
  brokenBuilds = new Set();
  /** Whether a Node is Ready only with a file in /etc/cni/net.d, and how long after its kubelet starts. */
  needsPodNetwork = false;
  readyAfterMs = 0;
  /** Whether the kubelet of a machine runs, but says that its Node is not Ready. */
  isUnready = (_host) => false;
  #kubelets = [];

  attach(host, addresses) {
    this.hosts.push(host);
    host.disk.makeDirectory("/home/ubuntu");
    host.disk.chown("/home/ubuntu", 1000, 1000);
    // Looking at a crashed daemon is what makes the fake systemd try it again.
    host.wake = () => host.systemd.state("snap.etcd.etcd");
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
  tick() {
    for (const register of this.#kubelets) register();
  }

  get objects() {
    return this.etcd.clusters.at(-1)?.objects ?? new Map();
  }

  get tokens() {
    return listIn(this.objects, SECRETS).map(decodeToken);
  }

  get nodes() {
    return listIn(this.objects, NODES);
  }

  /** As whom the API server takes a client on `host` with this `{ url, ca, token }`; undefined if it gets nowhere. */
  whoAmI(host, access) {
    const response = this.network.attempt(host, bearer(access, "GET", "/api"));
    return response?.status === 200 ? JSON.parse(response.body).user : undefined;
  }
}

/** A Juju model whose machines run the fake daemons. */
export function newWorld(options = {}) {
  const daemons = new Daemons();
  const setUp = (host, { addresses }) => daemons.attach(host, addresses);
  return { daemons, model: new TestModel({ snaps: SNAPS, packages: PACKAGES, setUp, ...options }) };
}

/** Cuts the power of these units' machines, and boots each with the address given, as Juju then reports it. */
export function bootAt({ model, daemons }, addresses) {
  const moves = Object.entries(addresses).map(([unit, address]) => [model.view.unit(unit).machine, address]);
  for (const [machine] of moves) model.powerOff(machine);
  daemons.network.move(new Map(moves.map(([machine, address]) => [model.host(machine), address])));
  for (const [machine, address] of moves) {
    model.setAddresses(machine, [`${address}/${address.includes(":") ? 64 : 24}`]);
    model.powerOn(machine);
  }
}
