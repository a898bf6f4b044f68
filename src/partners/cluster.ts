import { easyrsa } from "../charms/easyrsa/charm.ts";
import { etcd } from "../charms/etcd/charm.ts";
import { loadBalancer } from "../charms/kubeapi-load-balancer/charm.ts";
import { controlPlane } from "../charms/kubernetes-control-plane/charm.ts";
import { worker } from "../charms/kubernetes-worker/charm.ts";
import { readKubeconfig } from "./reading.ts";
import { calico, containerd, HA_ADDRESSES, hacluster } from "./subordinates.ts";
import { newWorld } from "./world.ts";

export const CHARMS = { ca: easyrsa, etcd, cp: controlPlane, lb: loadBalancer, w: worker };

export const KUBECONFIGS = {
  kubelet: "/root/cdk/kubeconfig",
  proxy: "/root/cdk/kubeproxyconfig",
  client: "/root/.kube/config",
};

/**
 * The real charms on the in-memory model, as applications `ca`, `etcd`, `cp`, `lb` and `w`.
 * The shape gives the number of units of each.
 */
export class Cluster {
  /** Every relation that the deployment should have. */
  relations = [];
  #machines = 0;

  constructor({
    seed = 0,
    version = "3.6.11",
    ca = 1,
    etcd = 1,
    cp = 1,
    lb = 0,
    w = 1,
    ipv6 = false,
    cni = true,
    config = {},
  } = {}) {
    Object.assign(this, newWorld({ seed, version }), { ipv6, cni });
    this.model.deploy(containerd);
    if (cni) this.model.deploy(calico);
    this.#deploy(CHARMS.ca, { name: "ca", units: ca });
    this.#deploy(CHARMS.etcd, { name: "etcd", units: etcd });
    const network = ipv6 ? { "service-cidr": "fd98::/112" } : {};
    this.#deploy(CHARMS.cp, { name: "cp", units: cp, config: { "ignore-missing-cni": !cni, ...network, ...config } });
    this.integrate("cp:etcd", "etcd:db");
    this.#makeNode("cp");
    if (lb > 0) this.addBalancer(lb);
    if (w > 0) this.addWorkers("w", { units: w });
  }

  newMachine(spec = {}) {
    const n = ++this.#machines;
    return this.model.addMachine({
      hostname: `machine-${n}`,
      addresses: [this.ipv6 ? `fd00::${n}/64` : `10.0.0.${n}/24`],
      ...spec,
    });
  }

  #deploy(charm, { units, to = Array.from({ length: units }, () => this.newMachine()), ...options }) {
    return this.model.deploy(charm, { units, to, ...options });
  }

  #makeNode(app, prefix = "") {
    this.integrate(`${app}:certificates`, "ca:client");
    this.integrate(`${app}:container-runtime`, `${prefix}containerd`);
    if (this.cni) this.integrate(`${app}:cni`, `${prefix}calico`);
  }

  integrate(a, b) {
    this.relations.push([a, b]);
    this.model.integrate(a, b);
  }

  addUnit(app, spec = {}) {
    return this.model.addUnits(app, { to: [this.newMachine(spec)] })[0];
  }

  /** With `model`, the application is in a model of that name and consumes the control plane's offer. */
  addWorkers(name, { units = 1, model = undefined, to = undefined } = {}) {
    const app = this.#deploy(CHARMS.w, { name, units, to, model, config: { "ignore-missing-cni": !this.cni } });
    if (model) for (const charm of this.cni ? [containerd, calico] : [containerd]) this.model.deploy(charm, { model });
    this.#makeNode(app, model && `${model}.`);
    this.integrate(`${app}:kube-control`, "cp:kube-control");
    this.integrate(`${app}:tokens`, "cp:tokens");
    return app;
  }

  addBalancer(units) {
    this.#deploy(CHARMS.lb, { name: "lb", units });
    this.integrate("lb:certificates", "ca:client");
    this.integrate("cp:loadbalancer-internal", "lb:lb-consumers");
    this.integrate("cp:loadbalancer-external", "lb:lb-consumers");
  }

  addHacluster(app) {
    this.model.deploy(hacluster, { name: `${app}-ha` });
    this.integrate(`${app}:ha`, `${app}-ha:ha`);
  }

  /** Makes an address lead to a running unit of `app`, as DNS or an outside balancer would. */
  route(address, app) {
    this.daemons.network.floating.set(address, () => this.hostsOf(app).find((host) => host.isOn));
  }

  /** Makes an address lead to a running machine whose hacluster was told to hold it. */
  routeVip(vip) {
    const holds = (host) => host.isOn && host.disk.read(HA_ADDRESSES)?.split(" ").includes(vip);
    this.daemons.network.floating.set(vip, () => this.daemons.hosts.find(holds));
  }

  unitsOf(app) {
    return this.model.view.units(app).map(({ id }) => id);
  }

  hostsOf(app) {
    return this.unitsOf(app).map((unit) => this.model.host(unit));
  }

  leaderOf(app) {
    return this.model.view.application(app).leader;
  }

  machineOf(unit) {
    return this.model.view.unit(unit).machine;
  }

  statusOf(unit) {
    const { status, message } = this.model.view.unit(unit).status;
    return `${status}: ${message}`;
  }

  /** The statuses that are not active, by unit. */
  get troubles() {
    const units = this.model.view
      .units()
      .filter(({ status, agent }) => status.status !== "active" && agent.status !== "lost");
    return Object.fromEntries(units.map(({ id }) => [id, this.statusOf(id)]));
  }

  kubeconfig(unit, role = "kubelet") {
    return readKubeconfig(this.model.host(unit), KUBECONFIGS[role]);
  }

  /** As whom a unit's kubeconfig signs in, from that unit's machine. */
  whoIs(unit, role = "kubelet") {
    return this.daemons.whoAmI(this.model.host(unit), this.kubeconfig(unit, role));
  }

  nodeNameOf(unit) {
    return this.model.host(unit).hostname().toLowerCase();
  }

  get nodeNames() {
    return this.daemons.nodes.map(({ metadata }) => metadata.name).sort();
  }

  get memberNames() {
    return [...this.daemons.etcd.clusters.at(-1).members.values()].map(({ name }) => name).sort();
  }

  /** Both ends of the one relation on `app:endpoint`, or of the one with `other`, by application. */
  bags(spec, other?) {
    const { ends } = this.model.view
      .relations(spec)
      .find(({ ends }) => !other || ends.some(({ application }) => application === other));
    return Object.fromEntries(ends.map((end) => [end.application, end]));
  }

  settle(options = {}) {
    return this.model.settle(options);
  }

  /** Lets time pass, and runs `update-status` everywhere with whatever follows from it. */
  async later(ms = 5 * 60_000) {
    this.model.clock.advance(ms);
    this.daemons.tick();
    this.model.updateStatus();
    return this.settle();
  }

  static async up(shape = {}) {
    const cluster = new Cluster(shape);
    await cluster.settle();
    return cluster;
  }
}
