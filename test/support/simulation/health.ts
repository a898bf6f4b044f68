/** Active means working: the faults that can make it untrue, and the watch that it never is. */
import { NODES } from "../../../src/partners/objects.ts";
import { choose } from "./meddling.ts";

const RUNTIME = "containerd.service";
const KUBELET = "snap.kubelet.daemon";
const CHECKPOINT = "/var/lib/kubelet/cpu_manager_state";

const snap = (name) => `snap.${name}.daemon`;
const NODE_DAEMONS = [RUNTIME, KUBELET, snap("kube-proxy")];
const DAEMONS = {
  w: NODE_DAEMONS,
  cp: [...NODE_DAEMONS, ...["kube-apiserver", "kube-controller-manager", "kube-scheduler"].map(snap)],
  etcd: ["snap.etcd.etcd"],
  lb: ["nginx"],
};

const anyNode = (run, a, b) => choose(run.running(choose(["cp", ...run.workerApps], a)), b);

export const AILMENTS = {
  stopRuntime(run, [a, b]) {
    const unit = anyNode(run, a, b);
    if (!unit) return undefined;
    const host = run.model.host(unit);
    host.systemd.stop(RUNTIME);
    run.cancellers.push(() => host.isOn && !host.systemd.isActive(RUNTIME) && host.systemd.restart(RUNTIME));
    run.lookSoon(unit);
    return `stop the runtime of ${unit}`;
  },

  /** Each run of it answers for a second. */
  doomKubelet(run, [a, b]) {
    const unit = anyNode(run, a, b);
    const host = unit && run.model.host(unit);
    if (!host?.disk.stat(CHECKPOINT)) return undefined;
    host.disk.write(CHECKPOINT, "damaged");
    host.systemd.restart(KUBELET);
    run.cancellers.push(() => host.disk.read(CHECKPOINT) === "damaged" && host.disk.remove(CHECKPOINT));
    run.lookSoon(unit);
    return `damage the checkpoint of the kubelet of ${unit}`;
  },

  fillEtcd(run, [a, b]) {
    const cluster = run.cluster.daemons.etcd.clusters.at(-1);
    if (!cluster) return undefined;
    cluster.alarms = ["NOSPACE"];
    run.cancellers.push(() => {
      for (const each of run.cluster.daemons.etcd.clusters) each.alarms = [];
    });
    run.lookSoon(choose(run.running(choose(["cp", "etcd"], a)), b));
    return "fill etcd";
  },
};

/** Why a unit is not doing its job, if it is not. */
function flawOf(run, unit, kind) {
  const { cluster, model } = run;
  const { api, network, objects, etcd } = cluster.daemons;
  const host = model.host(unit);
  const answers = (port) => network.dial(host, { address: "127.0.0.1", port });
  const down = DAEMONS[kind].find((daemon) => !host.systemd.isActive(daemon));
  if (down) return `${down} is not running`;

  if (kind === "etcd") {
    const own = answers(2379)?.cluster;
    if (!own?.hasQuorum || own.alarms.length > 0) return "its member takes no writes";
  }
  if (kind === "cp") {
    if (!api.isReady(host)) return "its API server is not ready";
    if (etcd.clusters.at(-1).alarms.length > 0) return "etcd takes no writes";
  }
  if (kind === "cp" || kind === "w") {
    if (!answers(10248) || !answers(10256)) return "its kubelet or its proxy does not answer";
    const conditions = objects.get(`${NODES}/${cluster.nodeNameOf(unit)}`)?.status.conditions ?? [];
    if (!conditions.some(({ type, status }) => type === "Ready" && status === "True")) return "its Node is not Ready";
  }
  return undefined;
}

/** For a hook beside which no other ran. `update-status` looks at everything, whatever earlier hooks have seen. */
export function checkActiveMeansWorking(run, { unit, hook, exit }) {
  if (hook !== "update-status" || exit !== 0) return;
  const app = unit.split("/")[0];
  const kind = run.kindOf(app);
  if (!DAEMONS[kind] || !run.apps.includes(app) || !run.running(app).includes(unit)) return;
  const flaw = run.cluster.statusOf(unit).startsWith("active") && flawOf(run, unit, kind);
  if (flaw) run.violations.push(`${unit} is active, though ${flaw}`);
}
