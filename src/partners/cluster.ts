import { easyrsa } from "../charms/easyrsa/charm.ts";
import { etcd } from "../charms/etcd/charm.ts";
import { loadBalancer } from "../charms/kubeapi-load-balancer/charm.ts";
import { controlPlane } from "../charms/kubernetes-control-plane/charm.ts";
import { worker } from "../charms/kubernetes-worker/charm.ts";
import type { Charm, OptionValue } from "../juju/index.ts";
import type {
  DeployOptions,
  FakeHost,
  FakePackage,
  MachineSpec,
  MachineView,
  RelationEndView,
  SettleOptions,
  SnapStore,
  TestModel,
  TraceEntry,
} from "../testing/index.ts";
import type { Daemons } from "./daemons.ts";
import { type ApiObject, listAt } from "./objects.ts";
import { type Access, readKubeconfig } from "./reading.ts";
import { required } from "./required.ts";
import { PACKAGES, SNAPS } from "./store.ts";
import { calico, containerd, HA_ADDRESSES, hacluster } from "./subordinates.ts";
import { newWorld } from "./world.ts";

export const CHARMS = { ca: easyrsa, etcd, cp: controlPlane, lb: loadBalancer, w: worker };

export const KUBECONFIGS = {
  kubelet: "/root/cdk/kubeconfig",
  proxy: "/root/cdk/kubeproxyconfig",
  client: "/root/.kube/config",
};

type Role = keyof typeof KUBECONFIGS;

/** The size and the settings of a `Cluster`. */
export interface ClusterOptions {
  /** Decides the order of events; 0 by default. */
  readonly seed?: number;
  /** Juju's version; 3.6.11 by default. */
  readonly version?: string;
  /** Units of the certificate authority; one by default. */
  readonly ca?: number;
  /** Units of etcd; one by default. */
  readonly etcd?: number;
  /** Units of the control plane; one by default. */
  readonly cp?: number;
  /** Units of the API load balancer. By default there is none. */
  readonly lb?: number;
  /** Units of the worker; one by default. With 0 there is no such application. */
  readonly w?: number;
  /** Whether the machines and the Services have IPv6 addresses in place of IPv4. */
  readonly ipv6?: boolean;
  /**
   * By default a stand-in called `calico` is the network plugin. With `false` there is none, and the nodes are told to
   * do without. With `"awaited"` they block until a test brings its own, and a Node is Ready only once it has a file in
   * /etc/cni/net.d.
   */
  readonly cni?: boolean | "awaited";
  /** The control plane's options. */
  readonly config?: Readonly<Record<string, OptionValue>>;
  /** Snaps that the machines can install, besides the cluster's own. */
  readonly snaps?: SnapStore;
  /** Debian packages that the machines can install, besides the cluster's own. */
  readonly packages?: Readonly<Record<string, FakePackage>>;
  /** Prepares each machine before its first hook: the place for the commands and servers that another charm needs. */
  setUp?(host: FakeHost, machine: MachineView): void;
}

/** The size and the place of another application of workers. */
export interface WorkersOptions {
  /** How many; one by default. */
  readonly units?: number;
  /** Another model to deploy in, from which the application consumes the control plane's offers. */
  readonly model?: string;
  /** Existing machines for the units. */
  readonly to?: readonly string[];
}

/** The five real charms on an in-memory model with fake daemons, as applications `ca`, `etcd`, `cp`, `lb` and `w`. */
export class Cluster {
  /** The Juju model, for every operation and view that the cluster has no shorthand for. */
  readonly model: TestModel;
  /** @internal */
  readonly daemons: Daemons;
  /** @internal */
  readonly ipv6: boolean;
  /** @internal Every relation that the deployment should have. */
  relations: [string, string][] = [];
  readonly #cni: boolean | "awaited";
  #machines = 0;

  /** Deploys a cluster, and runs its hooks until none is due. */
  static async up(options: ClusterOptions = {}): Promise<Cluster> {
    const cluster = new Cluster(options);
    await cluster.settle();
    return cluster;
  }

  /** Deploys a cluster and runs no hook, so that a test can add to it first. */
  constructor(options: ClusterOptions = {}) {
    const { seed = 0, version = "3.6.11", setUp, ipv6 = false, cni = true, config } = options;
    const { ca = 1, etcd = 1, cp = 1, lb = 0, w = 1 } = options;
    const [snaps, packages] = [
      { ...SNAPS, ...options.snaps },
      { ...PACKAGES, ...options.packages },
    ];
    const { model, daemons } = newWorld({ seed, version, snaps, packages, setUp });
    daemons.needsPodNetwork = cni === "awaited";
    this.model = model;
    this.daemons = daemons;
    this.ipv6 = ipv6;
    this.#cni = cni;

    for (const charm of this.#subordinates) this.deploy(charm);
    this.deploy(CHARMS.ca, { name: "ca", units: ca });
    this.deploy(CHARMS.etcd, { name: "etcd", units: etcd });
    const network = ipv6 && { "service-cidr": "fd98::/112" };
    this.deploy(CHARMS.cp, { name: "cp", units: cp, config: { "ignore-missing-cni": !cni, ...network, ...config } });
    this.integrate("cp:etcd", "etcd:db");
    this.#makeNode("cp");
    if (lb > 0) this.addBalancer(lb);
    if (w > 0) this.addWorkers("w", { units: w });
  }

  get #subordinates(): Charm[] {
    return this.#cni === true ? [containerd, calico] : [containerd];
  }

  /** @internal */
  newMachine(spec: MachineSpec = {}): string {
    const n = ++this.#machines;
    return this.model.addMachine({
      hostname: `machine-${n}`,
      addresses: [this.ipv6 ? `fd00::${n}/64` : `10.0.0.${n}/24`],
      ...spec,
    });
  }

  /** Like `model.deploy`, but new machines get the next addresses of the cluster's network. Returns the application. */
  deploy(charm: Charm, options: DeployOptions = {}): string {
    if (charm.description.metadata.subordinate) return this.model.deploy(charm, options);
    const to = options.to ?? Array.from({ length: options.units ?? 1 }, () => this.newMachine());
    return this.model.deploy(charm, { ...options, to });
  }

  #makeNode(app: string, prefix = ""): void {
    this.integrate(`${app}:certificates`, "ca:client");
    this.integrate(`${app}:container-runtime`, `${prefix}containerd`);
    if (this.#cni === true) this.integrate(`${app}:cni`, `${prefix}calico`);
  }

  /** Relates two applications, each given as `app` or `app:endpoint`. */
  integrate(a: string, b: string): void {
    this.relations.push([a, b]);
    this.model.integrate(a, b);
  }

  /** Adds a unit on a new machine, and returns its name. */
  addUnit(app: string, spec: MachineSpec = {}): string {
    return required(this.model.addUnits(app, { to: [this.newMachine(spec)] })[0], `new unit of ${app}`);
  }

  /** Deploys another application of workers and joins it to the cluster. Returns the application. */
  addWorkers(name: string, { units = 1, model, to }: WorkersOptions = {}): string {
    const app = this.deploy(CHARMS.w, { name, units, to, model, config: { "ignore-missing-cni": !this.#cni } });
    if (model) for (const charm of this.#subordinates) this.deploy(charm, { model });
    this.#makeNode(app, model && `${model}.`);
    this.integrate(`${app}:kube-control`, "cp:kube-control");
    this.integrate(`${app}:tokens`, "cp:tokens");
    return app;
  }

  /** @internal */
  addBalancer(units: number): void {
    this.deploy(CHARMS.lb, { name: "lb", units });
    this.integrate("lb:certificates", "ca:client");
    this.integrate("cp:loadbalancer-internal", "lb:lb-consumers");
    this.integrate("cp:loadbalancer-external", "lb:lb-consumers");
  }

  /** @internal */
  addHacluster(app: string): void {
    this.model.deploy(hacluster, { name: `${app}-ha` });
    this.integrate(`${app}:ha`, `${app}-ha:ha`);
  }

  /** @internal Makes an address lead to a running unit of `app`, as DNS or an outside balancer would. */
  route(address: string, app: string): void {
    this.daemons.network.floating.set(address, () => this.hostsOf(app).find((host) => host.isOn));
  }

  /** @internal Makes an address lead to a running machine whose hacluster was told to hold it. */
  routeVip(vip: string): void {
    const holds = (host: FakeHost) => host.isOn && host.disk.read(HA_ADDRESSES)?.split(" ").includes(vip);
    this.daemons.network.floating.set(vip, () => this.daemons.hosts.find(holds));
  }

  /** The names of an application's units. */
  unitsOf(app: string): string[] {
    return this.model.view.units(app).map(({ id }) => id);
  }

  /** The machines of an application's units. */
  hostsOf(app: string): FakeHost[] {
    return this.unitsOf(app).map((unit) => this.model.host(unit));
  }

  /** The unit that leads an application, if one does. */
  leaderOf(app: string): string | undefined {
    return this.model.view.application(app).leader;
  }

  /** The id of a unit's machine, as `to` and `model.powerOff` take it. */
  machineOf(unit: string): string {
    return this.model.view.unit(unit).machine;
  }

  /** A unit's status and message, such as `active: Ready`. */
  statusOf(unit: string): string {
    const { status, message } = this.model.view.unit(unit).status;
    return `${status}: ${message}`;
  }

  /** The statuses that are not active, by unit. Units whose machines are off are left out. */
  get troubles(): Record<string, string> {
    const units = this.model.view
      .units()
      .filter(({ status, agent }) => status.status !== "active" && agent.status !== "lost");
    return Object.fromEntries(units.map(({ id }) => [id, this.statusOf(id)]));
  }

  /** A copy of the object at a path of the Kubernetes API, such as `/api/v1/namespaces/default/configmaps/a`. */
  objectAt(path: string): ApiObject | undefined {
    const object = this.daemons.objects.get(path);
    return object && { ...structuredClone(object) };
  }

  /** Copies of the objects in a collection, such as `/apis/apps/v1/daemonsets`. With no namespace, it spans them all. */
  objectsIn(collection: string): ApiObject[] {
    return listAt(this.daemons.objects, collection).map((object) => ({ ...structuredClone(object) }));
  }

  /** @internal */
  kubeconfig(unit: string, role: Role = "kubelet"): Access | undefined {
    return readKubeconfig(this.model.host(unit), KUBECONFIGS[role]);
  }

  /** @internal As whom a unit's kubeconfig signs in, from that unit's machine. */
  whoIs(unit: string, role: Role = "kubelet"): string | undefined {
    return this.daemons.whoAmI(
      this.model.host(unit),
      required(this.kubeconfig(unit, role), `${role} kubeconfig on ${unit}`),
    );
  }

  /** The name of the Node on a unit's machine. */
  nodeNameOf(unit: string): string {
    return this.model.host(unit).hostname().toLowerCase();
  }

  /** The names of the Nodes that have registered, sorted. */
  get nodeNames(): string[] {
    return this.daemons.nodes.map(({ metadata }) => metadata.name).sort();
  }

  /** @internal */
  get memberNames(): (string | undefined)[] {
    return [...required(this.daemons.etcd.clusters.at(-1), "etcd cluster").members.values()]
      .map(({ name }) => name)
      .sort();
  }

  /** @internal Both ends of the one relation on `app:endpoint`, or of the one with `other`, by application. */
  bags(spec: string, other?: string): Record<string, RelationEndView> {
    const relation = this.model.view
      .relations(spec)
      .find(({ ends }) => !other || ends.some(({ application }) => application === other));
    return Object.fromEntries(required(relation, `relation on ${spec}`).ends.map((end) => [end.application, end]));
  }

  /** Runs hooks until none is due, and resolves to them. Rejects if a unit is left in error. */
  settle(options: SettleOptions = {}): Promise<TraceEntry[]> {
    return this.model.settle(options);
  }

  /** Lets time pass, five minutes by default, and runs `update-status` everywhere with whatever follows from it. */
  async later(ms = 5 * 60_000): Promise<TraceEntry[]> {
    this.model.clock.advance(ms);
    this.daemons.tick();
    this.model.updateStatus();
    return this.settle();
  }
}
