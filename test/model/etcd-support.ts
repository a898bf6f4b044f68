import { expect } from "vitest";
import { easyrsa } from "../../src/charms/easyrsa/charm.ts";
import { etcd } from "../../src/charms/etcd/charm.ts";
import { SNAPS } from "../../src/partners/store.ts";
import { newWorld } from "../../src/partners/world.ts";
import { addEtcdTools } from "../support/world/etcd-tools.ts";

export const SERVICE = "snap.etcd.etcd.service";

/** etcd alone, which is much cheaper than a cluster. `etcd/n` is at 10.0.0.(n+1). */
export class EtcdModel {
  #machines = 0;

  /** `channels` are those of the etcd snap. A test may change them later. */
  constructor(channels = SNAPS.etcd.channels, options = {}) {
    this.channels = { ...channels };
    Object.assign(this, newWorld({ snaps: { etcd: { ...SNAPS.etcd, channels: this.channels } }, ...options }));
  }

  async deploy(units, charm = etcd, config = {}) {
    this.model.deploy(charm, { units, to: Array.from({ length: units }, () => this.newMachine()), config });
    if (charm !== etcd) this.relateCa();
    await this.allActive();
    return this;
  }

  /** Only the Python charm needs one. */
  relateCa() {
    this.model.deploy(easyrsa);
    this.model.integrate("etcd:certificates", "easyrsa:client");
  }

  newMachine() {
    const machine = this.model.addMachine({ addresses: [`10.0.0.${++this.#machines}/24`] });
    addEtcdTools(this.model.host(machine), this.daemons);
    return machine;
  }

  get statuses() {
    return this.model.view.units("etcd").map(({ status }) => `${status.status}: ${status.message}`);
  }

  get leader() {
    return this.model.view.application("etcd").leader;
  }

  get followers() {
    return this.model.view.units("etcd").flatMap(({ id }) => (id === this.leader ? [] : id));
  }

  /** The newest. */
  get cluster() {
    return this.daemons.etcd.clusters.at(-1);
  }

  /** The cluster that a unit's member serves, if it runs. */
  clusterOf(unit, port = 2379) {
    return this.daemons.network.dial(this.model.host(unit), { address: "127.0.0.1", port })?.cluster;
  }

  async allActive(options = {}) {
    const hooks = await this.model.settle(options);
    expect(this.statuses.filter((status) => !status.startsWith("active"))).toEqual([]);
    return hooks;
  }
}

export const restartedIn = (hooks) => hooks.flatMap(({ unit, restarts }) => restarts.map(() => unit)).sort();
