/** No rollout takes down more than its batch: the changes that could, and the watch that none does. */
import { parseBatch } from "../../../src/juju/parse.ts";
import { invocationOf } from "../../../src/machine/systemd.ts";
import { NODES } from "../../../src/partners/objects.ts";
import { choose } from "./meddling.ts";

/** Its daemons crash. */
export const FATAL_CHANNEL = "1.35/beta";
/** The kubelet answers on it for a second. */
export const FATAL_RESERVATION = "kube-reserved=memory=9Ti";

const WORKER_CHANGES = [
  { "kubelet-extra-args": FATAL_RESERVATION },
  { "kubelet-extra-args": "v=3" },
  { "proxy-extra-args": "no-such-flag=1" },
  { "proxy-extra-args": "v=3", "rollout-batch": "2" },
];

export const ROLLOUTS = {
  changeWorkers(run, [a]) {
    const change = choose(WORKER_CHANGES, a);
    run.model.configure("w", change);
    return `config w ${JSON.stringify(change)}`;
  },

  installBadSnap(run, [a]) {
    const app = choose(["w", "cp"], a);
    run.model.configure(app, { channel: FATAL_CHANNEL });
    return `config ${app} channel=${FATAL_CHANNEL}`;
  },

  restartInMidRollout(run, [a, b, c]) {
    const units = run.running("cp");
    if (units.length === 0) return undefined;
    const [rolling, other, effect] = [choose(units, a), choose(units, a + 1), 1 + (c % 60)];
    run.model.configure("cp", { "api-extra-args": `v=${3 + (b % 3)}` });
    run.atEffect(rolling, effect, () => run.attempt(() => run.model.runAction(other, "restart")));
    return `change a flag of cp, and run restart on ${other} at effect ${effect} of ${rolling}`;
  },
};

const ROLLED = /^(?:snap\.)?(kubelet|kube-[a-z-]+|etcd)(?:\.|$)/;

const PORTS = { kubelet: 10248, "kube-proxy": 10256, "kube-controller-manager": 10257, "kube-scheduler": 10259 };

const serviceOf = (snap) => (snap === "etcd" ? "snap.etcd.etcd" : `snap.${snap}.daemon`);

/**
 * A unit is down from when its hook restarts a daemon that serves until that hook's last look at a daemon, or for as long
 * afterwards as the daemon stays down. A hook that is killed counts for nothing, since its turn is meant to lapse.
 */
export class RolloutWatch {
  /** The hooks in progress that have restarted something, by machine: from and until which command. */
  #restarting = new Map();
  #leftDown = [];
  #commands = 0;
  #watched = 0;
  #largestBatch = new Map();

  constructor(run) {
    this.run = run;
  }

  beforeHooks() {
    const { hosts } = this.run.cluster.daemons;
    for (const host of hosts.slice(this.#watched)) {
      for (const command of ["systemctl", "snap"])
        host.onCommand(command, ([verb, name], { next }) => this.#note(host, verb, name) ?? next());
    }
    this.#watched = hosts.length;
  }

  /** Takes the hooks that ran side by side. */
  afterHooks(entries) {
    const spans = entries.flatMap((entry) => this.#spanOf(entry) ?? []);
    this.#restarting.clear();
    if (spans.length === 0) return;

    for (const { app, from } of spans) {
      const atOnce = spans.filter((other) => other.from <= from && from <= other.until);
      this.#limit(app, atOnce, "restarted at once");
    }
    const isDown = ({ app, unit, host, snaps }) =>
      this.run.apps.includes(app) &&
      this.run.running(app).includes(unit) &&
      snaps.some((snap) => !host.systemd.isActive(serviceOf(snap)));
    this.#leftDown = [...this.#leftDown, ...spans].filter(isDown);
    for (const { app } of spans) this.#limit(app, this.#leftDown, "were left down");
  }

  #note(host, verb, name) {
    const span = this.#restarting.get(host);
    const snap = /^(restart|refresh)$/.test(verb) && ROLLED.exec(name)?.[1];
    this.#commands++;
    if (snap && this.#serves(host, snap)) {
      const snaps = [...(span?.snaps ?? []), snap];
      this.#restarting.set(host, { from: span?.from ?? this.#commands, until: this.#commands, snaps });
    } else if (span) span.until = this.#commands;
  }

  #serves(host, snap) {
    const { api, network, objects } = this.run.cluster.daemons;
    // Asking systemd first would start one that is between two crashes, on the files that the hook has just written.
    if (!invocationOf({ files: host.disk }, `${serviceOf(snap)}.service`)) return false;
    if (!host.systemd.isActive(serviceOf(snap))) return false;
    if (snap === "etcd") return network.dial(host, { address: "127.0.0.1", port: 2379 })?.cluster.hasQuorum;
    if (snap === "kube-apiserver") return api.isReady(host);
    // snapd starts a daemon as it installs it, with no flags.
    if (!network.dial(host, { address: "127.0.0.1", port: PORTS[snap] })) return false;
    return objects.has(`${NODES}/${host.hostname().toLowerCase()}`);
  }

  #spanOf({ unit, exit }) {
    if (this.#restarting.size === 0 || exit !== 0) return undefined;
    const [app, host] = [unit.split("/")[0], this.run.model.host(unit)];
    const span = this.#restarting.get(host);
    if (!span || !this.run.apps.includes(app) || this.#hasLapsed(app, unit)) return undefined;
    return { ...span, app, unit, host };
  }

  /** Whether the leader has given up waiting for the unit, which may not have heard so yet. */
  #hasLapsed(app, unit) {
    return this.run.model.view.relations(app).some(({ ends }) => {
      const { unitData } = ends.find(({ application }) => application === app);
      const tickets = ["ticket", "passed"].map((key) => unitData[unit]?.[`charm.v1.turn-${key}`]);
      const grants = ends.map(({ applicationData }) =>
        JSON.parse(/^{.*/.exec(applicationData["charm.v1.turn"]) ?? "{}"),
      );
      return grants.some(({ lapsed = [] }) => lapsed.some((ticket) => tickets.includes(ticket)));
    });
  }

  #limit(app, spans, what) {
    const { config, units } = this.run.model.view.application(app);
    // Turns that were granted under an earlier setting still stand.
    const batch = Math.max(parseBatch(config["rollout-batch"] ?? "1")(units.length), this.#largestBatch.get(app) ?? 1);
    this.#largestBatch.set(app, batch);
    const down = new Set(spans.flatMap((span) => (span.app === app ? span.unit : [])));
    if (down.size > batch) this.run.violations.push(`${[...down].join(" and ")} ${what}, in a batch of ${batch}`);
  }
}
