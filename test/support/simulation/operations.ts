import { CHARMS } from "../../../src/partners/cluster.ts";
import { AILMENTS } from "./health.ts";
import { choose, MEDDLING } from "./meddling.ts";
import { FATAL_CHANNEL, FATAL_RESERVATION, ROLLOUTS } from "./rollouts.ts";
import { UPKEEP } from "./upkeep/index.ts";

const MOST_UNITS = { ca: 2, etcd: 4, cp: 3, lb: 2, w: 3 };

/** Each is routed by `Run`. */
export const FRONT_ADDRESSES = ["10.0.0.200", "fd00::200", "api.example.test"];
const [BAD_LABELS, BAD_CHANNEL, BAD_YAML, BAD_QUOTING, BAD_FLAG] = [
  "not a label",
  "1.99/stable",
  "{",
  '"',
  "no-such-flag=1",
];
/** The charm or its daemon must refuse these. */
export const BAD_VALUES = [BAD_LABELS, BAD_CHANNEL, BAD_YAML, BAD_QUOTING, BAD_FLAG, FATAL_CHANNEL, FATAL_RESERVATION];

const OPTIONS = [
  ["w", "labels", ["", "disk=ssd", "disk=hdd zone=a", BAD_LABELS]],
  ["w", "channel", ["1.35/stable", "1.35/edge", BAD_CHANNEL]],
  ["cp", "channel", ["1.35/stable", "1.35/edge"]],
  ["cp", "sysctl", ["{}", BAD_YAML]],
  ["w", "kubelet-extra-config", ["{}", "{maxPods: 50}"]],
  ["w", "taints", ["", "gpu:NoSchedule"]],
  ["w", "ingress", [true, false]],
  ["cp", "admin-applications", ["", "w"]],
  ["cp", "api-extra-args", ["", "v=2", BAD_QUOTING]],
  ["cp", "enable-metrics", [true, false]],
  ["cp", "extra_sans", ["", " k8s.example.test  10.9.9.9 "]],
  ["cp", "dns_domain", ["cluster.local", "example.internal"]],
  ["lb", "tls-passthrough", [true, false]],
];

const DAEMON_FLAGS = [
  ["cp", "api-extra-args"],
  ["cp", "api-extra-args"],
  ["cp", "scheduler-extra-args"],
  ["w", "kubelet-extra-args"],
];

/**
 * What operators and the world do to a cluster. Each returns a line for the report of a failure, or nothing if it does
 * not apply. None asks the impossible: no application is left without a unit, and etcd keeps a majority of its machines.
 */
export const OPERATIONS = {
  ...MEDDLING,
  ...UPKEEP,
  ...AILMENTS,
  ...ROLLOUTS,

  addUnit(run, [a]) {
    const app = choose(run.apps, a);
    return run.living(app).length < MOST_UNITS[run.kindOf(app)] && `add ${run.cluster.addUnit(app)}`;
  },

  removeUnit(run, [a, b, c]) {
    const units = run.living(choose(run.apps, a));
    const unit = choose(units, b);
    if (units.length < 2 || (run.isEtcdMoving && !run.canSpare(unit))) return undefined;
    const force = c % 2 === 0 && run.canSpare(unit);
    const noWait = force && c % 3 === 0;
    run.model.removeUnit(unit, { force, noWait });
    return `remove ${unit}${force ? " by force" : ""}${noWait ? " with no wait" : ""}`;
  },

  /** The unit lingers as dying, with no agent to run its teardown. */
  loseMachine(run, [a, b]) {
    const units = run.living(choose(run.apps, a));
    const unit = choose(units, b);
    if (units.length < 2 || !run.canSpare(unit)) return undefined;
    run.lose(unit);
    run.model.removeUnit(unit, { force: true });
    return `lose the machine of ${unit}, and remove it by force`;
  },

  cutTeardownShort(run, [a, b, c]) {
    const units = run.running(choose(run.apps, a));
    const unit = choose(units, b);
    if (units.length < 2 || !run.canSpare(unit)) return undefined;
    const effect = 1 + (c % 100);
    run.atEffect(unit, effect, () => run.attempt(() => run.model.removeUnit(unit, { force: true, noWait: true })));
    run.model.removeUnit(unit, { force: true });
    return `remove ${unit} by force, and cut its teardown short at effect ${effect}`;
  },

  /** A new worker, or its relation, begins to go just as the leader grants it its tokens. */
  overtakeGrant(run, [a, b]) {
    const leader = run.cluster.leaderOf("cp");
    if (!leader || run.living("w").length >= MOST_UNITS.w) return undefined;
    const unit = run.cluster.addUnit("w");
    const [isRelation, force] = [a % 2 === 0, b % 2 === 0];
    const stop = run.model.host(leader).onEffect(({ argv = [] }) => {
      if (argv[0] !== "secret-grant" || !argv.some((word) => word.endsWith(unit))) return;
      stop();
      if (isRelation) return run.attempt(() => run.model.removeRelation("cp:kube-control", "w:kube-control"));
      if (run.living("w").length < 2 || !run.attempt(() => run.model.removeUnit(unit, { force, noWait: force })))
        return;
      run.excuses.overtaken.add(leader);
    });
    run.cancellers.push(stop);
    return `add ${unit}, and remove ${isRelation ? "kube-control" : `it${force ? " by force" : ""}`} as ${leader} grants to it`;
  },

  awaitForcedStep(run) {
    return run.model.awaitForcedStep() && "wait for the next step of a forced removal";
  },

  addApplication(run, [a]) {
    if (run.workerApps.length >= 3) return undefined;
    const name = `w${++run.applications}x`;
    const app = run.cluster.addWorkers(name, { model: a % 3 === 0 ? `far${name}` : undefined });
    run.workerApps.push(app);
    return `deploy ${app}`;
  },

  removeApplication(run, [a]) {
    if (run.workerApps.length < 2) return undefined;
    const [app] = run.workerApps.splice(1 + (a % (run.workerApps.length - 1)), 1);
    run.cluster.relations = run.cluster.relations.filter((ends) => !ends.some((end) => end.startsWith(`${app}:`)));
    run.model.removeApplication(app);
    return `remove ${app}`;
  },

  removeRelation(run, [a]) {
    // Removing a subordinate's relation removes its units, which is not what is under test.
    const ends = choose(
      run.cluster.relations.filter((ends) => !/container-runtime|:cni|:ha\b/.test(`${ends}`)),
      a,
    );
    return run.attempt(() => run.model.removeRelation(...ends)) && `remove the relation ${ends}`;
  },

  remakeRelations(run) {
    return run.remakeRelations() && "remake the missing relations";
  },

  changeLeader(run, [a, b]) {
    const unit = choose(run.running(choose(["cp", ...run.apps], a)), b);
    if (unit) run.model.setLeader(unit);
    return unit && `make ${unit} the leader`;
  },

  changeLeaderInMidHook(run, [a, b, c]) {
    const app = choose(["cp", "cp", "etcd", "ca"], a);
    const [leader, heir] = [run.cluster.leaderOf(app), choose(run.running(app), b)];
    if (!leader || !heir || leader === heir) return undefined;
    const effect = 1 + (c % 60);
    run.atEffect(leader, effect, () => run.attempt(() => run.model.setLeader(heir)) && run.excuses.deposed.add(leader));
    return `make ${heir} the leader at effect ${effect} of ${leader}`;
  },

  powerOffLeader(run, [a]) {
    return OPERATIONS.powerOff(run, [], run.cluster.leaderOf(choose(["cp", "cp", "ca", "etcd"], a)));
  },

  powerOff(run, [a, b], unit = choose(run.running(choose(run.apps, a)), b)) {
    if (unit) run.model.powerOff(run.cluster.machineOf(unit));
    return unit && `power off ${unit}`;
  },

  powerOn(run, [a]) {
    const machine = choose(
      run.model.view.machines().filter(({ id, power }) => power === "off" && !run.lost.has(id)),
      a,
    );
    if (machine) run.model.powerOn(machine.id);
    return machine && `power on ${machine.units}`;
  },

  reboot(run, [a, b]) {
    const unit = choose(run.running(choose(run.apps, a)), b);
    if (unit) run.model.reboot(run.cluster.machineOf(unit));
    return unit && `reboot ${unit}`;
  },

  restartAgent(run, [a, b]) {
    const unit = choose(run.running(choose(run.apps, a)), b);
    if (unit) run.model.restartAgent(unit);
    return unit && `restart the agent of ${unit}`;
  },

  changeOption(run, [a, b]) {
    const [app, option, values] = choose(OPTIONS, a);
    if (!run.apps.includes(app)) return undefined;
    run.model.configure(app, { [option]: choose(values, b) });
    return `config ${app} ${option}=${choose(values, b)}`;
  },

  changeDaemonFlags(run, [a, b]) {
    const [app, option] = choose(DAEMON_FLAGS, a);
    const value = choose(["", "v=1", BAD_FLAG, BAD_FLAG], b);
    run.model.configure(app, { [option]: value });
    return `config ${app} ${option}=${value}`;
  },

  changeFrontAddress(run, [a, b]) {
    const app = run.apps.includes("lb") ? "lb" : "cp";
    const address = choose([...FRONT_ADDRESSES, ""], a);
    const option = b % 2 === 0 ? "loadbalancer-ips" : address.includes("example") ? "ha-cluster-dns" : "ha-cluster-vip";
    if (option !== "loadbalancer-ips" && !run.model.view.relations(`${app}:ha`).length) run.cluster.addHacluster(app);
    run.model.configure(app, { "loadbalancer-ips": "", "ha-cluster-dns": "", "ha-cluster-vip": "", [option]: address });
    return `config ${app} ${option}=${address}`;
  },

  refresh(run, [a]) {
    const app = choose(run.apps, a);
    run.model.refresh(app, CHARMS[run.kindOf(app)]);
    return `refresh ${app}`;
  },

  rotateTokens(run, [a]) {
    const leader = run.cluster.leaderOf("cp");
    const params = choose([{}, {}, { admin: true }, { unit: choose(run.living("w"), a) }], a);
    return (
      leader &&
      run.attempt(() => run.model.runAction(leader, "rotate-tokens", params)) &&
      `rotate ${JSON.stringify(params)}`
    );
  },

  killHook(run, [a, b, c]) {
    const unit = choose(run.running(choose(["cp", ...run.apps], a)), b);
    if (!unit) return undefined;
    const host = run.model.host(unit);
    host.killAt(1 + (c % 60));
    run.cancellers.push(() => host.killAt(undefined));
    return `kill ${unit} at effect ${1 + (c % 60)}`;
  },

  failCommit(run, [a, b]) {
    const unit = run.cluster.leaderOf(choose(["cp", ...run.apps], a));
    if (!unit) return undefined;
    run.model.failNextCommit(unit, { keepSecrets: b % 2 === 0 });
    run.excuses.disconnected.add(unit);
    return `fail the next commit of ${unit}`;
  },

  toggleApi({ cluster: { daemons } }) {
    daemons.api.isDown = !daemons.api.isDown;
    return `the API is ${daemons.api.isDown ? "down" : "up"}`;
  },
};
