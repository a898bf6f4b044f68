/** The tests share one cluster, and leave it as they found it. */

import { beforeAll, describe, expect, test } from "vitest";
import { DRAIN_SCRIPT } from "../../src/charms/kubernetes-control-plane/api-server/draining.ts";
import { timerOf } from "../../src/charms/kubernetes-control-plane/rollout/snaps.ts";
import { probeOf } from "../../src/machine/probe.ts";
import { installedSnap } from "../../src/machine/snaps.ts";
import { CHARMS, Cluster } from "../../src/partners/cluster.ts";
import { extrasOf } from "../../src/partners/host-extras.ts";
import { json } from "../../src/partners/network.ts";
import { readFlags } from "../../src/partners/reading.ts";
import { act, allActive, expectJoined, up } from "./support.ts";

const API_SERVER = "snap.kube-apiserver.daemon.service";
const MINUTE = 60_000;
const LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/juju-control-plane-restart";

let cluster;
let model;
beforeAll(async () => {
  cluster = await up({ cp: 3, lb: 2 });
  model = cluster.model;
  model.setLeader("cp/0");
  model.setLeader("lb/0");
  await allActive(cluster);
});

const flagOn = (flag, snap = "kube-apiserver", app = "cp") =>
  cluster.hostsOf(app).map((host) => readFlags(host, snap)[flag]);
const restarted = (hooks, service = API_SERVER) =>
  hooks.flatMap(({ unit, restarts }) => (restarts.includes(service) ? unit : []));
const configure = (app, config) => {
  model.configure(app, config);
  return cluster.settle();
};

async function runAlone(...units) {
  const hooks = [];
  for (const unit of units)
    for (let hook = await model.step(unit); hook; hook = await model.step(unit)) hooks.push(hook);
  return hooks;
}

/** Runs as many hooks at once as there are machines, and resolves to the most units that restarted together. */
async function mostAtOnce(isRestart = ({ restarts }) => restarts.includes(API_SERVER)) {
  let most = 0;
  for (;;) {
    const hooks = await Promise.all(Array.from({ length: 9 }, () => model.start()).filter(Boolean));
    if (hooks.length === 0) return most;
    most = Math.max(most, hooks.filter(isRestart).length);
  }
}

describe("control planes", () => {
  test("restart one at a time", async () => {
    model.configure("cp", { "api-extra-args": "v=1" });
    expect(await mostAtOnce()).toBe(1);
    expect([flagOn("v"), cluster.troubles]).toEqual([["1", "1", "1"], {}]);
  });

  test("move to a patch release one at a time", async () => {
    model.configure("cp", { channel: "1.35/edge" });
    expect(await mostAtOnce()).toBe(1);
    expect(cluster.hostsOf("cp").map((host) => installedSnap(host, "kube-apiserver").version)).toEqual(
      Array(3).fill("1.35.1"),
    );
  });

  test("stop the API server before its webhook, one at a time", async () => {
    const whileWebhookRestarts = [];
    for (const host of cluster.hostsOf("cp")) {
      host.onCommand("systemctl", (args, { next }) => {
        if (args.join(" ") === "restart cdk.master.auth-webhook.service")
          whileWebhookRestarts.push(host.systemd.state(API_SERVER));
        return next();
      });
    }
    model.configure("cp", { "authn-webhook-endpoint": "https://a.test/x" });
    expect(await mostAtOnce()).toBe(1);
    expect([whileWebhookRestarts, cluster.troubles]).toEqual([Array(3).fill("inactive"), {}]);
  });

  test("serve a new certificate with no restart", async () => {
    expect(restarted(await configure("cp", { extra_sans: "k8s.example.test" }))).toEqual([]);
    cluster.route("k8s.example.test", "cp");
    const access = { ...cluster.kubeconfig("cp/0", "client"), url: "https://k8s.example.test:6443" };
    expect(cluster.daemons.whoAmI(model.host("w/0"), access)).toBe("admin");
  });

  test("a bad flag is rolled back, and goes no further, however long it stands and whatever else changes", async () => {
    const hooks = await configure("cp", { "api-extra-args": "no-such-flag=1" });
    const [unit] = restarted(hooks);
    expect(restarted(await cluster.later(60 * MINUTE))).toEqual([]);
    hooks.push(...(await configure("cp", { labels: "a=b" })), ...(await cluster.later()));
    expect(restarted(hooks)).toEqual([unit]);
    expect(cluster.statusOf(unit)).toBe(
      `blocked: ${API_SERVER} failed on the new settings, and is back on the old: Error: unknown flag: --no-such-flag`,
    );
    expect(Object.values(cluster.troubles).filter((status) => status.startsWith("waiting"))).toEqual(
      Array(2).fill(`waiting: Not restarting, since ${unit} failed on the new settings`),
    );
    expect(flagOn("v")).toEqual(["1", "1", "1"]);
  });

  test("meanwhile, a new worker joins", async () => {
    const unit = cluster.addUnit("w");
    await cluster.settle();
    expectJoined(cluster, unit);
  });

  test("setting the option back restarts nothing, and correcting it resumes the rollout", async () => {
    expect(restarted(await configure("cp", { "api-extra-args": "v=1" }))).toEqual([]);
    expect(cluster.troubles).toEqual({});
    await configure("cp", { "api-extra-args": "no-such-flag=1" });
    await configure("cp", { "api-extra-args": "v=2" });
    expect([flagOn("v"), cluster.troubles]).toEqual([["2", "2", "2"], {}]);
  });

  test("a hook that is killed at any point still ends on the last good settings", async () => {
    const host = model.host("cp/0");
    for (let effect = 1, wasKilled = true; wasKilled; effect += 3) {
      model.configure("cp", { "api-extra-args": "no-such-flag=1" });
      host.killAt(effect);
      wasKilled = (await model.step("cp/0")).exit !== 0;
      host.killAt(undefined);
      if (wasKilled) model.resolved("cp/0");
      await runAlone("cp/0");
      expect([host.systemd.state(API_SERVER), flagOn("v")[0]]).toEqual(["active", "2"]);
      model.configure("cp", { "api-extra-args": "v=2" });
      await runAlone("cp/0");
    }
    await allActive(cluster);
  });

  test("settings on which the server is only slow get a second try, and no third", async () => {
    const host = model.host("cp/0");
    let isSlow = true;
    host.onRequest(({ url }) =>
      isSlow && url.endsWith("127.0.0.1:6443/readyz") && flagOn("v")[0] === "9" ? json(500, {}) : undefined,
    );
    model.configure("cp", { "api-extra-args": "v=9" });
    await runAlone("cp/0");
    await cluster.settle();
    const tries = async () => restarted(await cluster.later(15 * MINUTE)).length;
    expect([await tries(), await tries(), flagOn("v")]).toEqual([1, 0, ["2", "2", "2"]]);

    isSlow = false;
    await act(cluster, "cp/0", "restart");
    await allActive(cluster);
    expect(flagOn("v")).toEqual(["9", "9", "9"]);
    await configure("cp", { "api-extra-args": "v=2" });
  });

  test("a unit that failed and then dies does not hold up the correction for good", async () => {
    model.configure("cp", { "scheduler-extra-args": "no-such-flag=1" });
    await runAlone("cp/0");
    await cluster.settle();
    expect(cluster.statusOf("cp/0")).toMatch(/^blocked: snap.kube-scheduler.* --no-such-flag$/);
    model.powerOff(cluster.machineOf("cp/0"));
    await configure("cp", { "scheduler-extra-args": "v=3" });
    await cluster.later();
    expect(flagOn("v", "kube-scheduler")).toEqual([undefined, "3", "3"]);
    model.powerOn(cluster.machineOf("cp/0"));
    model.setLeader("cp/0");
    await allActive(cluster);
  });

  test("a dead unit's turn passes on, but not so as to stop the last API server", async () => {
    model.configure("cp", { "api-extra-args": "v=4" });
    await runAlone("cp/0", "cp/1", "cp/0", "cp/2");
    for (const unit of ["cp/0", "cp/1"]) model.powerOff(cluster.machineOf(unit));
    await cluster.later(MINUTE);
    expect(cluster.statusOf("cp/2")).toBe("waiting: Waiting for its turn to restart, after cp/1 (1 of 3 units done)");
    await cluster.later(5 * MINUTE);
    expect([cluster.statusOf("cp/2"), flagOn("v")]).toEqual([
      "waiting: Waiting to restart: no other API server is ready. Bring up or remove cp/0, cp/1",
      ["4", "2", "2"],
    ]);
    expect((await model.run("cp/2", "restart")).message).toMatch(/no other API server is ready.*add force=true$/);
    expect((await model.run("cp/2", "upgrade")).message).toMatch(/^Not upgrading. .*no other API server is ready/);

    model.powerOn(cluster.machineOf("cp/0"));
    await cluster.settle();
    expect(flagOn("v")).toEqual(["4", "2", "4"]);
    model.powerOn(cluster.machineOf("cp/1"));
    model.setLeader("cp/0");
    await allActive(cluster);
    expect(flagOn("v")).toEqual(["4", "4", "4"]);
  });

  test("an API server that is down does not queue", async () => {
    model.configure("cp", { "api-extra-args": "v=5" });
    model.host("cp/2").systemd.stop(API_SERVER);
    expect(restarted(await runAlone("cp/2", "cp/1"))).toEqual(["cp/2"]);
    await allActive(cluster);
  });

  test("an action waits for another unit's restart, though not for ever", async () => {
    const { objects } = cluster.daemons;
    const since = model.clock.now();
    objects.set(LEASE, {
      metadata: { name: "held" },
      spec: { holderIdentity: "cp/2", acquireTime: since.toISOString() },
    });
    const earlier = model.trace.length;
    await act(cluster, "cp/1", "restart");
    expect(model.clock.now() - since).toBeGreaterThanOrEqual(5 * MINUTE);
    expect([restarted(model.trace.slice(earlier)), objects.has(LEASE)]).toEqual([["cp/1"], false]);
  });

  test("an action heeds another unit's turn while etcd is too full for the Lease", async () => {
    const store = cluster.daemons.etcd.clusters.at(-1);
    model.configure("cp", { "api-extra-args": "v=7" });
    await runAlone("cp/0", "cp/1", "cp/0");
    store.alarms = ["NOSPACE"];
    const task = model.runAction("cp/0", "restart");
    const hooks = await runAlone("cp/0");
    store.alarms = [];
    await cluster.later();
    expect([restarted(hooks), task.status]).toEqual([[], "failed"]);
    expect(task.message).toMatch("cp/1 has the turn to restart: try again");
    expect([flagOn("v"), cluster.troubles]).toEqual([["7", "7", "7"], {}]);
  });

  test("an action that cannot write the Lease restarts nothing, unless it is forced", async () => {
    const store = cluster.daemons.etcd.clusters.at(-1);
    const restart = async (params) => {
      const task = model.runAction("cp/1", "restart", params);
      return [restarted(await runAlone("cp/1")), task.message];
    };
    store.alarms = ["NOSPACE"];
    const outcomes = [await restart({}), await restart({ force: true })];
    store.alarms = [];
    await cluster.later();
    expect(outcomes[0]).toEqual([[], expect.stringContaining("Cannot tell whether another unit is restarting")]);
    expect([outcomes[1][0], cluster.troubles]).toEqual([["cp/1"], {}]);
  });

  test("a turn holds the Lease too, and waits while an action on another unit has it", async () => {
    const { objects } = cluster.daemons;
    const holders = [];
    cluster.daemons.watchers.stopping = () => holders.push(objects.get(LEASE)?.spec.holderIdentity);
    const spec = { holderIdentity: "cp/2", acquireTime: model.clock.now().toISOString() };
    objects.set(LEASE, { metadata: { name: "held" }, spec });
    model.configure("cp", { "api-extra-args": "v=6" });
    expect(restarted([await model.step("cp/0")])).toEqual([]);
    expect(cluster.statusOf("cp/0")).toBe("waiting: Waiting for cp/2 to finish its restart");

    objects.delete(LEASE);
    const hooks = await cluster.later(0);
    expect([holders, flagOn("v"), cluster.troubles]).toEqual([restarted(hooks), ["6", "6", "6"], {}]);
    cluster.daemons.watchers.stopping = () => {};
  });

  test("the restart action stops the last ready server only by force", async () => {
    for (const unit of ["cp/1", "cp/2"]) model.host(unit).systemd.stop(API_SERVER);
    const restartsWith = async (params) => {
      const task = model.runAction("cp/0", "restart", params);
      return [restarted(await runAlone("cp/0")), task.status];
    };
    expect(await restartsWith({})).toEqual([[], "failed"]);
    expect(await restartsWith({ force: true })).toEqual([["cp/0"], "completed"]);
    await cluster.later();
    expect(cluster.troubles).toEqual({});
  });

  test("the watchdogs find today's drain script, with no restart", async () => {
    const host = model.host("cp/1");
    host.disk.write(DRAIN_SCRIPT, "an earlier release's", 0o755);
    model.refresh("cp", CHARMS.cp);
    expect(restarted(await allActive(cluster))).toEqual([]);
    for (const unit of [API_SERVER, "cdk.master.auth-webhook.service"])
      expect(host.disk.read(probeOf(host, unit).onSilence)).toMatch(/^silent\) /m);
  });

  test("each lets snapd refresh in an hour of its own", () => {
    expect(cluster.hostsOf("cp").map((host) => extrasOf(host).refreshTimer)).toEqual([
      "sun,00:00-00:20",
      "mon,01:00-01:20",
      "tue,02:00-02:20",
    ]);
    const units = ["cp/0", "cp/168", "cp/336", "cp/121"];
    expect(new Set(units.map((unit) => timerOf(unit, units))).size).toBe(4);
  });

  test("a refresh of the charm that changes nothing restarts nothing", async () => {
    model.refresh("cp", CHARMS.cp);
    expect(restarted(await allActive(cluster))).toEqual([]);
  });
});

test("a worker goes back to its last good flags and config file", async () => {
  const host = model.host("w/0");
  const config = host.disk.read("/root/cdk/kubelet/config.yaml");
  await configure("w", { "kubelet-extra-args": "no-such-flag=1", "kubelet-extra-config": "{maxPods: 7}" });
  expect(cluster.statusOf("w/0")).toMatch(
    /^blocked: snap.kubelet.* back on the old: Error: unknown flag: --no-such-flag$/,
  );
  expect([host.systemd.state("snap.kubelet.daemon"), host.disk.read("/root/cdk/kubelet/config.yaml")]).toEqual([
    "active",
    config,
  ]);
  await configure("w", { "kubelet-extra-args": "" });
  expect([cluster.troubles, host.disk.read("/root/cdk/kubelet/config.yaml")]).toEqual([
    {},
    expect.stringContaining("maxPods: 7"),
  ]);
});

describe("balancers", () => {
  const configs = () => cluster.hostsOf("lb").map((host) => host.disk.read("/etc/nginx/nginx.conf"));

  test("take new options one at a time", async () => {
    model.configure("lb", { proxy_read_timeout: 77 });
    expect(await mostAtOnce(({ writes }) => writes.includes("/etc/nginx/nginx.conf"))).toBe(1);
    expect(configs()).toEqual(Array(2).fill(expect.stringContaining("proxy_timeout 77s")));
  });

  test("stop at the first that nginx refuses, and all go on following the backends", async () => {
    const checked = new Set();
    for (const unit of cluster.unitsOf("lb")) {
      const host = model.host(unit);
      host.onCommand("nginx", (args) => {
        if (!host.disk.read(args.at(-1)).includes("nonsense")) return "";
        checked.add(unit);
        return { code: 1, stderr: 'nginx: [emerg] unknown directive "nonsense"' };
      });
    }
    await configure("lb", { "nginx-main-config": "{nonsense: 1}" });
    const [address] = model.view.machine(cluster.machineOf("cp/2")).addresses[0].split("/");
    expect(configs().every((config) => config.includes(`${address}:6443`))).toBe(true);
    model.removeUnit("cp/2");
    await cluster.settle();
    expect(configs().some((config) => config.includes(`${address}:6443`))).toBe(false);
    expect([checked.size, Object.values(cluster.troubles).sort()]).toEqual([
      1,
      [
        expect.stringMatching(/^blocked: .*unknown directive "nonsense"/),
        expect.stringMatching(/^waiting: Not restarting/),
      ],
    ]);
    await configure("lb", { "nginx-main-config": "" });
    expect(cluster.troubles).toEqual({});
  });
});

test("a new control plane keeps the last API server up before it has been shown its peer", async () => {
  // The order of hooks is up to the seed, and few let it serve that early.
  async function servingEarly(seed) {
    const fresh = await up({ w: 0, seed });
    const unit = fresh.addUnit("cp");
    while (!fresh.bags("cp:peer").cp.unitData[unit]?.["api-url"]) {
      const entry = await fresh.model.step();
      if (entry.unit === unit && entry.hook === "peer-relation-joined") return servingEarly(seed + 1);
    }
    return fresh;
  }
  const fresh = await servingEarly(1);
  fresh.model.powerOff(fresh.machineOf("cp/0"));
  expect((await fresh.model.run("cp/1", "restart")).message).toMatch(/no other API server is ready.* remove cp\/0/);
  expect(fresh.model.trace.filter(({ unit, hook }) => unit === "cp/1" && hook === "peer-relation-joined")).toEqual([]);
});

test("a new control plane waits for etcd's members, but not for one that never comes", async () => {
  const fresh = new Cluster({ etcd: 3, w: 0, cni: false });
  fresh.model.powerOff(fresh.machineOf("etcd/2"));
  await fresh.settle();
  expect(fresh.statusOf("cp/0")).toBe("waiting: Waiting for etcd, where 2 of 3 members have joined");
  await fresh.later();
  expect(fresh.statusOf("cp/0")).toMatch(/^active: Ready/);
});
