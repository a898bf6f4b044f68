/** `upgrade-cluster` and `reboot-nodes`, and workers that follow the control plane. */
import { describe, expect, test } from "vitest";
import { installedSnap } from "../../src/machine/snaps.ts";
import { CHARMS, Cluster } from "../../src/partners/cluster.ts";
import { NODES } from "../../src/partners/objects.ts";
import { SNAPS } from "../../src/partners/store.ts";
import { runMend } from "../support/mend.ts";
import { addEtcdTools } from "../support/world/etcd-tools.ts";
import { FakePods } from "../support/world/pods.ts";
import { act, allActive, followerOf, restartsIn, up } from "./support.ts";

const [OLD, NEW] = ["1.33.7", "1.34.3"];
const MINUTE = 60_000;

/** On 1.33, with the control plane's channel already at 1.34. */
async function due(shape = {}, prepare = (_cluster) => {}) {
  const cluster = new Cluster({ cni: false, ...shape, config: { channel: "1.33/stable" } });
  prepare(cluster);
  await allActive(cluster);
  for (const host of cluster.hostsOf("etcd")) addEtcdTools(host, cluster.daemons);
  cluster.model.configure("cp", { channel: "1.34/stable" });
  await cluster.settle();
  return cluster;
}

const versionOn = ({ model }, unit, snap = "kubelet") => installedSnap(model.host(unit), snap)?.version;
const versions = (cluster, app, snap?) => cluster.unitsOf(app).map((unit) => versionOn(cluster, unit, snap));
const nodeOf = (cluster, unit) => cluster.daemons.objects.get(`${NODES}/${cluster.nodeNameOf(unit)}`);
const cordoned = (cluster, ...apps) =>
  apps.flatMap((app) => cluster.unitsOf(app)).filter((unit) => nodeOf(cluster, unit).spec.unschedulable);
const leaderSays = (cluster) => cluster.statusOf(cluster.leaderOf("cp"));
const upgrade = (cluster, params = {}) => act(cluster, "cp/leader", "upgrade-cluster", params);
const reboot = (cluster, params = {}) => act(cluster, "cp/leader", "reboot-nodes", params);
const refusalOf = async ({ model }, action, params = {}) => (await model.run("cp/leader", action, params)).message;

async function runUntil({ model }, isReached) {
  while (!isReached()) expect(await model.step(), "the model settled first").toBeDefined();
}

/** The units that ran a matching command in these hooks, in order. */
const unitsThat = (hooks, words) =>
  hooks.filter(({ commands }) => commands.some((argv) => argv.join(" ").includes(words))).map(({ unit }) => unit);
const rebootsIn = (hooks) =>
  hooks.filter(({ toolCalls }) => toolCalls.some((call) => `${call}`.includes("juju-reboot"))).map(({ unit }) => unit);

describe("upgrade-cluster", () => {
  test("takes a snapshot, then the control planes, the add-ons, and each application with every node drained", async () => {
    const cluster = await due({ cp: 2, w: 3 }, (each) => each.addWorkers("far-away", { units: 2, model: "far" }));
    const pods = new FakePods(cluster.daemons);
    for (const unit of cluster.unitsOf("w")) pods.add(`on-${unit.at(-1)}`, cluster.nodeNameOf(unit));
    pods.add("scratch", cluster.nodeNameOf("w/0"), { volumes: [{ emptyDir: {} }] });
    pods.add("bare", cluster.nodeNameOf("w/0"), { kind: "" });
    nodeOf(cluster, "w/1").spec.unschedulable = true;

    const { plan, problems } = await upgrade(cluster, { "dry-run": true });
    expect([plan.replace(/remote-\w+/, "remote").split("\n"), problems]).toEqual([
      [
        "1. Take a snapshot of etcd",
        "2. Drain and upgrade to 1.34.3: the 2 units of cp, one at a time",
        "3. Upgrade the add-ons",
        "4. Drain and upgrade to 1.34.3: the 2 units of remote, one and then 10% at a time",
        "5. Drain and upgrade to 1.34.3: the 3 units of w, one and then 10% at a time",
      ],
      "none",
    ]);
    expect(await cluster.settle()).toEqual([]);

    await upgrade(cluster);
    const hooks = await allActive(cluster);
    const firstThat = (words) => hooks.findIndex((hook) => unitsThat([hook], words).length > 0);
    expect(unitsThat(hooks, "refresh kubelet").map((unit) => unit.split("/")[0])).toEqual([
      "cp",
      "cp",
      "far.far-away",
      "far.far-away",
      "w",
      "w",
      "w",
    ]);
    const kubelets = hooks.flatMap((hook, index) => (unitsThat([hook], "refresh kubelet")[0] ? index : []));
    const order = [firstThat("snapshot save"), kubelets[0], kubelets[1], firstThat("cdk-addons.apply"), kubelets[2]];
    expect([order.includes(-1), order]).toEqual([false, order.toSorted((a, b) => a - b)]);

    expect(new Set(["cp", "w", "far.far-away"].flatMap((app) => versions(cluster, app)))).toEqual(new Set([NEW]));
    expect(versions(cluster, "cp", "cdk-addons")).toEqual([NEW, NEW]);
    expect(pods.evictions.sort()).toEqual(["on-0", "on-1", "on-2", "scratch"].map((pod) => [pod, true]));
    expect(cordoned(cluster, "cp", "w", "far.far-away")).toEqual(["w/1"]);
  });

  test("a budget holds it at one node for as long as it takes, and it then goes on by itself", async () => {
    const cluster = await due({ w: 3 });
    const pods = new FakePods(cluster.daemons);
    for (const unit of cluster.unitsOf("w")) pods.add(`on-${unit.at(-1)}`, cluster.nodeNameOf(unit));
    pods.guarded = new Set(["on-0", "on-1", "on-2"]);
    await upgrade(cluster);
    await cluster.settle();
    for (const minutes of [5, 40, 40]) await cluster.later(minutes * MINUTE);

    const [held, ...more] = cordoned(cluster, "w");
    expect([more, versions(cluster, "w"), pods.evictions]).toEqual([[], [OLD, OLD, OLD], []]);
    expect(cluster.statusOf(held)).toMatch(/^waiting: Waiting to drain machine-\d: default\/on-\d .*disruption budget/);
    for (const unit of cluster.unitsOf("w").filter((each) => each !== held))
      expect(cluster.statusOf(unit)).toBe(`waiting: Waiting for ${held}, which has not come through its turn`);
    expect(leaderSays(cluster)).toMatch(/^maintenance: Upgrading to 1.34, stage 4 of 4: 0 of 3 units of w done/);

    pods.guarded.clear();
    await cluster.later();
    expect([cluster.troubles, versions(cluster, "w"), cordoned(cluster, "w")]).toEqual([{}, [NEW, NEW, NEW], []]);
  });

  test.each([
    [
      "crashes",
      ({ daemons }, isOn) => daemons.brokenBuilds[isOn ? "add" : "delete"](`kubelet ${NEW}`),
      /a broken build/,
    ],
    [
      "runs, but leaves its Node unready",
      ({ daemons }, isOn) => {
        daemons.isUnready = (host) =>
          isOn && installedSnap(host, "kubelet").version === NEW && !installedSnap(host, "kube-apiserver");
      },
      /has not turned Ready on Kubernetes 1.34.3/,
    ],
  ])("stops at the first worker whose kubelet %s, which is back, and can be resumed", async (_, setFault, cause) => {
    const cluster = await due({ w: 3 }, (each) => each.addWorkers("x", { units: 1 }));
    await upgrade(cluster);
    await runUntil(cluster, () => leaderSays(cluster).includes("units of w"));
    setFault(cluster, true);
    const hooks = [...(await cluster.settle()), ...(await cluster.later(40 * MINUTE))];

    const [failed, ...others] = unitsThat(hooks, "refresh kubelet");
    expect([others, versions(cluster, "w"), versions(cluster, "x")]).toEqual([[], [OLD, OLD, OLD], [OLD]]);
    expect(cluster.statusOf(failed)).toMatch(cause);
    expect([cordoned(cluster, "w"), nodeOf(cluster, failed).status.conditions[0].status]).toEqual([[], "True"]);
    const [, mend] = new RegExp(`^blocked: .*stopped at ${failed}\\. Once that is mended: (.*)`).exec(
      leaderSays(cluster),
    );

    setFault(cluster, false);
    await runMend(cluster, mend);
    expect([cluster.troubles, versions(cluster, "w"), versions(cluster, "x")]).toEqual([{}, [NEW, NEW, NEW], [NEW]]);
  });

  test("a control plane that fails is reverted, and taking the channel back ends it", async () => {
    const cluster = await due({ cp: 2 });
    cluster.daemons.brokenBuilds.add(`kubelet ${NEW}`);
    await upgrade(cluster);
    expect(unitsThat(await cluster.settle(), "refresh kubelet")).toHaveLength(1);
    expect([versions(cluster, "cp", "kube-apiserver"), cordoned(cluster, "cp")]).toEqual([[OLD, OLD], []]);
    cluster.model.configure("cp", { channel: "1.33/stable" });
    expect(restartsIn(await allActive(cluster))).toEqual([]);
  });

  test("pauses, and a new leader resumes it", async () => {
    const cluster = await due({ cp: 2, w: 3 });
    await upgrade(cluster);
    await runUntil(cluster, () => versions(cluster, "w").includes(NEW));
    expect((await upgrade(cluster, { pause: true })).result).toBe("Paused at w");
    await cluster.settle();
    await cluster.later();
    expect([versions(cluster, "w").includes(OLD), cordoned(cluster, "w")]).toEqual([true, []]);
    expect(leaderSays(cluster)).toBe(
      "blocked: Upgrading to 1.34, stage 4 of 4: paused at w: juju run cp/leader upgrade-cluster resume=true",
    );
    expect(await refusalOf(cluster, "reboot-nodes")).toMatch(/^upgrade-cluster is under way/);

    cluster.model.setLeader(followerOf(cluster, "cp"));
    await upgrade(cluster, { resume: true });
    await allActive(cluster);
    expect(versions(cluster, "w")).toEqual([NEW, NEW, NEW]);
  });

  test.each(["cp", "w"])("survives a power cut of everything while a unit of %s installs", async (app) => {
    const cluster = await due({ cp: 2, w: 2 });
    const { model } = cluster;
    const machines = ["cp", "w"].flatMap((each) => cluster.unitsOf(each)).map((unit) => cluster.machineOf(unit));
    let isCut = false;
    for (const host of cluster.hostsOf(app))
      host.onCommand("snap", ([verb, name], { next }) => {
        if (isCut || verb !== "refresh" || name !== "kube-proxy") return next();
        isCut = true;
        for (const machine of machines) model.powerOff(machine);
        return undefined;
      });
    await upgrade(cluster);
    await runUntil(cluster, () => isCut);
    expect(cordoned(cluster, app)).toHaveLength(1);
    for (const machine of machines) model.powerOn(machine);
    await cluster.settle({ retries: 1 });
    await cluster.later();
    expect([cluster.troubles, cordoned(cluster, "cp", "w")]).toEqual([{}, []]);
    expect(["cp", "w"].flatMap((each) => versions(cluster, each, "kube-proxy"))).toEqual(Array(4).fill(NEW));
  });

  test("leaves a pinned application as it is, and refuses what it cannot do safely", async () => {
    const cluster = await due({ w: 1 }, (each) => {
      each.addWorkers("pinned");
      each.model.configure("pinned", { channel: "1.33/stable" });
    });
    const { model } = cluster;
    expect(await refusalOf(cluster, "upgrade-cluster", { pause: true })).toMatch(/^No upgrade is under way/);
    model.configure("cp", { channel: "1.35/stable" });
    expect(await refusalOf(cluster, "upgrade-cluster", { force: true })).toMatch(/one minor version at a time.*1\.34/);
    model.configure("cp", { channel: "1.34/stable" });
    const [ready] = nodeOf(cluster, "w/0").status.conditions;
    ready.status = "False";
    expect(await refusalOf(cluster, "upgrade-cluster")).toMatch(/^Not starting: Node machine-\d is not Ready/);
    ready.status = "True";

    expect((await upgrade(cluster)).plan).toContain("if its own channel 1.33/stable has something newer");
    expect(restartsIn(await allActive(cluster)).join()).not.toContain("pinned");
    expect([versions(cluster, "w"), versions(cluster, "pinned")]).toEqual([[NEW], [OLD]]);
  });
});

describe("a worker's channel", () => {
  test("is never newer than the API servers when it joins, and the mend has it follow them", async () => {
    const cluster = new Cluster({ cni: false, config: { channel: "1.34/stable" } });
    cluster.model.configure("w", { channel: "1.35/stable" });
    await cluster.settle();
    expect([versions(cluster, "w"), cluster.statusOf("w/0")]).toEqual([
      [undefined],
      expect.stringMatching(
        /^blocked: Not installing Kubernetes 1.35.0, which is newer than the control plane's 1.34.3/,
      ),
    ]);
    await runMend(cluster, "juju config w --reset channel");
    expect([cluster.troubles, versions(cluster, "w")]).toEqual([{}, [NEW]]);
  });

  test("takes a patch release in turn, once every API server has it, and snapd never does", async () => {
    const cluster = await up({ cp: 2, w: 3, config: { channel: "1.34/stable" } });
    for (const host of cluster.hostsOf("w")) expect([...host.snapd.held]).toEqual(["kubectl", "kubelet", "kube-proxy"]);
    const { channels } = SNAPS.kubelet;
    try {
      channels["1.34/stable"] = "1.34.9";
      for (const host of cluster.hostsOf("cp")) {
        expect(unitsThat(await cluster.later(), "snap ")).toEqual([]);
        await host.run("snap", ["refresh", "kube-apiserver"]);
      }
      cluster.daemons.brokenBuilds.add("kubelet 1.34.9");
      const [failed, ...others] = unitsThat(await cluster.later(), "refresh kubelet");
      expect([others, versions(cluster, "w")]).toEqual([[], [NEW, NEW, NEW]]);

      cluster.daemons.brokenBuilds.clear();
      await runMend(cluster, `juju run ${failed} reconcile`);
      expect([cluster.troubles, versions(cluster, "w")]).toEqual([{}, ["1.34.9", "1.34.9", "1.34.9"]]);
      expect(unitsThat(await cluster.later(), "snap ")).toEqual([]);
    } finally {
      channels["1.34/stable"] = NEW;
    }
  });
});

describe("reboot-nodes", () => {
  test("drains and reboots each node once, control planes first, or only those that ask for it", async () => {
    const cluster = await up({ cp: 2, w: 3 });
    const pods = new FakePods(cluster.daemons);
    pods.add("web", cluster.nodeNameOf("w/2"));
    await reboot(cluster);
    const units = rebootsIn(await allActive(cluster));
    expect([units.slice(0, 2).sort(), units.slice(2).sort()]).toEqual([cluster.unitsOf("cp"), cluster.unitsOf("w")]);
    expect([pods.evictions, cordoned(cluster, "cp", "w")]).toEqual([[["web", true]], []]);

    cluster.model.host("w/1").disk.write("/run/reboot-required", "");
    await reboot(cluster, { "only-required": true });
    expect(rebootsIn(await allActive(cluster))).toEqual(["w/1"]);
  });

  test.each(["stays off", "comes back unready"])("a machine that %s is the last to be rebooted", async (fate) => {
    const cluster = await up({ w: 3 });
    const { model, daemons } = cluster;
    const start = model.trace.length;
    const workers = () => rebootsIn(model.trace.slice(start)).filter((unit) => unit.startsWith("w/"));
    await reboot(cluster);
    await runUntil(cluster, () => workers().length > 0);
    const [first] = workers();
    if (fate === "stays off") model.powerOff(cluster.machineOf(first));
    else daemons.isUnready = (host) => host === model.host(first);
    await cluster.settle();
    for (const minutes of [10, 40, 40]) await cluster.later(minutes * MINUTE);
    expect([workers(), cordoned(cluster, "w")]).toEqual([[first], [first]]);
    const other = cluster.unitsOf("w").find((unit) => unit !== first);
    expect(cluster.statusOf(other)).toBe(`waiting: Waiting for ${first}, which has not come through its turn`);

    daemons.isUnready = () => false;
    model.powerOn(cluster.machineOf(first));
    await cluster.later();
    expect([cluster.troubles, workers().sort(), cordoned(cluster, "w")]).toEqual([{}, cluster.unitsOf("w"), []]);
  });

  async function withEtcdOnWorkers(members) {
    const cluster = await up({ w: 4 });
    cluster.model.configure("w", { "rollout-batch": "100%" });
    const to = cluster.unitsOf("w").map((unit) => cluster.machineOf(unit));
    cluster.model.deploy(CHARMS.etcd, { name: "shared", units: members, to: to.slice(-members) });
    await allActive(cluster);
    return cluster;
  }

  test("machines with a member of etcd go one at a time, and none while another member is down", async () => {
    const cluster = await withEtcdOnWorkers(3);
    const { model } = cluster;
    const grants = new Set();
    await reboot(cluster);
    while (await model.step()) grants.add(cluster.bags("cp:kube-control").cp.applicationData["charm.v1.turn"]);
    const shared = [...grants].map((text) => JSON.parse(text)).filter(({ others }) => others.length > 0);
    expect([cluster.troubles, shared]).toEqual([{}, []]);

    model.powerOff(cluster.machineOf("w/3"));
    await reboot(cluster, { force: true });
    const rebooted = rebootsIn([...(await cluster.settle()), ...(await cluster.later())]);
    expect(rebooted.filter((unit) => ["w/1", "w/2"].includes(unit))).toEqual([]);
    expect(Object.values(cluster.troubles).join()).toContain("etcd would lose its quorum");
  });

  test("an etcd that can spare no member has to be insisted on", async () => {
    const cluster = await withEtcdOnWorkers(1);
    await reboot(cluster);
    expect(rebootsIn(await cluster.settle())).not.toContain("w/3");
    const [, mend] = /^blocked: Not rebooting, since etcd cannot spare .*: (juju .*)/.exec(cluster.statusOf("w/3"));
    const start = cluster.model.trace.length;
    await runMend(cluster, mend);
    expect([cluster.troubles, rebootsIn(cluster.model.trace.slice(start)).includes("w/3")]).toEqual([{}, true]);
  });
});
