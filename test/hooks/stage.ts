import { expect } from "vitest";
import { easyrsa } from "../../src/charms/easyrsa/charm.ts";
import { etcd } from "../../src/charms/etcd/charm.ts";
import { controlPlane } from "../../src/charms/kubernetes-control-plane/charm.ts";
import { worker } from "../../src/charms/kubernetes-worker/charm.ts";
import { Daemons } from "../../src/partners/daemons.ts";
import { readKubeconfig } from "../../src/partners/reading.ts";
import { PACKAGES, SNAPS } from "../../src/partners/store.ts";
import { FakeHost, Harness, on, VirtualClock } from "../../src/testing/index.ts";

export const RUNTIME = {
  endpoint: "container-runtime",
  remoteUnits: { "containerd/0": { socket: '"unix:///run/containerd/containerd.sock"' } },
};
export const CNI = {
  endpoint: "cni",
  remoteUnits: { "calico/0": { cidr: "192.168.0.0/16", "cni-conf-file": "10-calico.conflist" } },
};

/** The control plane's unit data on `kube-control`, with the admin's token for each client, as the Python charm gives it. */
export function asFromPython(cp) {
  const bag = cp.relation("kube-control").localUnitData;
  const { token } = readKubeconfig(cp.host, "/root/.kube/config");
  return { ...bag, creds: bag.creds.replace(/"client_token":"[^"]*"/g, `"client_token":"${token}"`) };
}

/** One unit in a harness, whose state carries over from each hook to the next. */
class Unit {
  constructor(harness, state) {
    Object.assign(this, { harness, state, host: harness.host, name: harness.unit });
  }

  async fire(event = on.configChanged(), changes = {}) {
    const result = await this.harness.run(event, { ...this.state, ...changes });
    this.state = result.state;
    return result;
  }

  configure(config) {
    return this.fire(on.configChanged(), { config: { ...this.state.config, ...config } });
  }

  relation(endpoint) {
    return this.state.relations.find((relation) => relation.endpoint === endpoint);
  }

  /** Makes a relation, or changes the fields given of the one that is there. */
  relate(relation) {
    const merged = { ...this.relation(relation.endpoint), ...relation };
    this.unrelate(relation.endpoint);
    this.state.relations.push(merged);
  }

  unrelate(endpoint) {
    this.state = { ...this.state, relations: this.state.relations.filter((each) => each.endpoint !== endpoint) };
  }

  get status() {
    return `${this.state.status.name}: ${this.state.status.message}`;
  }

  modesOf(paths) {
    return Object.fromEntries(paths.map((path) => [path, this.host.disk.stat(path)?.mode]));
  }

  /** Leaves what a refresh from the Python charm leaves. */
  inheritPythonState() {
    this.host.disk.write(`/var/lib/juju/agents/unit-${this.name.replace("/", "-")}/charm/.unit-state.db`, "SQLite");
  }
}

/** Harnessed units on machines that run the fake daemons and reach each other. Addresses count up from 10.0.0.1. */
export class Stage {
  daemons = new Daemons();
  #clock = new VirtualClock();
  #ca = new Unit(new Harness(easyrsa, { host: new FakeHost({ clock: this.#clock }) }), { leader: true, relations: [] });

  unit(charm, name, state = {}, machine = {}) {
    const n = this.daemons.hosts.length + 1;
    const host = new FakeHost({
      hostname: `host-${n}`,
      clock: this.#clock,
      snaps: SNAPS,
      packages: PACKAGES,
      ...machine,
    });
    this.daemons.attach(host, [`10.0.0.${n}`]);
    return new Unit(new Harness(charm, { unit: name, host, daemons: this.daemons }), {
      addresses: [`10.0.0.${n}/24`],
      relations: [],
      ...state,
    });
  }

  /** Has the unit ask the real CA for certificates, and runs the hook in which they arrive. */
  async certify(unit) {
    const ca = this.#ca;
    // Each unit meets the same root, and no other unit's names.
    ca.state.secrets = ca.state.secrets?.filter(({ label }) => label === "certificate-authority");
    ca.unrelate("client");
    const exchange = async (remoteUnits) => {
      ca.relate({ endpoint: "client", remoteApp: unit.name.split("/")[0], remoteUnits });
      await ca.fire(on.leaderElected());
      const { localUnitData, localAppData: remoteAppData } = ca.relation("client");
      const said = { remoteUnits: { "easyrsa/0": localUnitData }, remoteAppData };
      unit.relate({ endpoint: "certificates", remoteApp: "easyrsa", ...said });
      return unit.fire();
    };
    await exchange({});
    return exchange({ [unit.name]: unit.relation("certificates").localUnitData });
  }

  async etcd() {
    const relations = [{ endpoint: "cluster" }, { endpoint: "db", remoteUnits: { "cp/0": {} } }];
    const unit = this.unit(etcd, "etcd/0", { leader: true, relations });
    // Each waits for Juju to commit what the last has decided.
    for (let hooks = 0; hooks < 3; hooks++) await unit.fire();
    return unit;
  }

  /** A worker whose control plane has so far said only which Kubernetes it runs. */
  newWorker(name, state = {}, machine = {}) {
    const remoteAppData = { "release.v1": JSON.stringify({ version: "1.35.0", channel: "1.35/stable" }) };
    const relations = [{ endpoint: "kube-control", remoteApp: "cp", remoteUnits: { "cp/0": {} }, remoteAppData }];
    return this.unit(worker, name, { relations, ...state }, machine);
  }

  /** An active worker. It gets its credentials in a unit databag, as from a Python control plane. */
  async worker(cp, name, machine = {}, state = {}) {
    const w = this.unit(worker, name, { relations: [RUNTIME, CNI], ...state }, machine);
    const request = {
      kubelet_user: `system:node:${w.host.hostname()}`,
      auth_group: "system:nodes",
      schema_vers: "[0,3]",
    };
    const others = cp.relation("kube-control")?.remoteUnits;
    cp.relate({ endpoint: "kube-control", remoteUnits: { ...others, [name]: request } });
    await cp.fire();
    w.relate({ endpoint: "kube-control", remoteUnits: { "cp/0": asFromPython(cp) } });
    await this.certify(w);
    expect(w.status).toBe("active: Ready");
    return w;
  }

  /** An active leader at 10.0.0.2, on an etcd of its own. */
  async controlPlane(config = {}) {
    const db = { endpoint: "etcd", remoteUnits: { "etcd/0": (await this.etcd()).relation("db").localUnitData } };
    const relations = [{ endpoint: "peer" }, db, RUNTIME, CNI];
    const unit = this.unit(controlPlane, "cp/0", { leader: true, config, relations });
    await this.certify(unit);
    await unit.fire(on.action("get-recovery-key"));
    await unit.fire();
    return unit;
  }
}
