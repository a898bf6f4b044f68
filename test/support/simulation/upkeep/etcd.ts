import assert from "node:assert/strict";
import { FATAL_SNAPSHOT_COUNT } from "../../../../src/partners/etcd.ts";
import { ETCD_CONFIG } from "../../../../src/partners/etcd-config.ts";
import { readYaml } from "../../../../src/partners/reading.ts";
import { addEtcdTools } from "../../world/etcd-tools.ts";
import { choose } from "../meddling.ts";

const OPTIONS = [
  ["snapshot_count", ["auto", "5000", `${FATAL_SNAPSHOT_COUNT}`]],
  ["backup_interval", ["6h", "30m", "0"]],
];

export const operations = {
  changeEtcdOption(run, [a, b]) {
    const [option, values] = choose(OPTIONS, a);
    const value = choose(values, b);
    run.model.configure("etcd", { [option]: value });
    if (value === `${FATAL_SNAPSHOT_COUNT}`)
      run.cancellers.push(() => run.model.configure("etcd", { [option]: "auto" }));
    return `config etcd ${option}=${value}`;
  },

  removeStoppedMember(run, [a]) {
    const unit = choose(run.running("etcd"), a);
    if (!unit || run.isEtcdMoving) return undefined;
    run.model.host(unit).systemd.stop("snap.etcd.etcd");
    const successor = run.living("etcd").length === 1 && run.cluster.addUnit("etcd");
    run.model.removeUnit(unit);
    return `stop the member of ${unit}, ${successor ? `add ${successor}, ` : ""}and remove it`;
  },

  /** Their successor comes at once, or only as the faults end. A cluster without a write would not wait for it. */
  removeEveryMember(run, [a]) {
    const { cluster, model } = run;
    const units = run.living("etcd");
    if (units.length === 0 || run.isEtcdMoving) return undefined;
    for (const unit of units) model.removeUnit(unit);
    const succeed = () => run.living("etcd").length === 0 && cluster.addUnit("etcd");
    run.cancellers.push(succeed);
    const isLate = a % 3 > 0 && cluster.daemons.etcd.clusters.at(-1)?.writes > 0;
    return `remove ${units.join(" ")}${isLate ? "" : `, and add ${succeed()}`}`;
  },

  /** Of two members only: a lost majority that returns all at once is a cluster until its units hear of the new one. */
  recoverQuorum(run, [a]) {
    const { cluster, model } = run;
    const units = run.running("etcd");
    const isPair = [units, cluster.unitsOf("etcd"), cluster.daemons.etcd.clusters.at(-1)?.voters ?? []].every(
      ({ length }) => length === 2,
    );
    if (!isPair) return undefined;
    const survivor = choose(units, a);
    const lost = units.find((unit) => unit !== survivor);
    addEtcdTools(model.host(survivor), cluster.daemons);
    model.powerOff(cluster.machineOf(lost));
    model.runAction(survivor, "recover-quorum", { confirm: true });
    return `power off ${lost} and recover the quorum on ${survivor}`;
  },
};

export async function check({ cluster, model }) {
  const { snapshot_count = "auto", backup_interval } = model.view.application("etcd").userConfig;
  for (const host of cluster.hostsOf("etcd")) {
    const count = readYaml(host, ETCD_CONFIG)["snapshot-count"];
    assert.equal(count, Number(snapshot_count) || 100_000, "A member runs on old settings");
    assert.equal(host.systemd.isActive("etcd-backup.timer"), backup_interval !== "0", "The timer is not as configured");
  }
}
