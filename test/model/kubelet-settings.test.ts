import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { probeOf } from "../../src/machine/probe.ts";
import { NODES } from "../../src/partners/objects.ts";
import { readFlags } from "../../src/partners/reading.ts";
import { FakePods } from "../support/world/pods.ts";
import { allActive, HOUR, restartsIn, up } from "./support.ts";

const KUBELET = "snap.kubelet.daemon";
const STATIC = { "kubelet-extra-config": '{cpuManagerPolicy: static, reservedSystemCPUs: "0"}' };
const NOTHING = {
  "kubelet-extra-config": "{}",
  "kubelet-extra-args": "",
  "proxy-extra-args": "",
  "proxy-extra-config": "{}",
};

let cluster;
let pods;
let host;
beforeAll(async () => {
  cluster = await up();
  pods = new FakePods(cluster.daemons);
  host = cluster.model.host("w/0");
});

const nodeOf = (unit = "w/0") => cluster.daemons.objects.get(`${NODES}/${cluster.nodeNameOf(unit)}`);
const isCordoned = (unit = "w/0") => !!nodeOf(unit).spec.unschedulable;
const policyOf = (manager, { disk } = host) =>
  JSON.parse(disk.read(`/var/lib/kubelet/${manager}_manager_state`)).policyName;
const podNames = () => pods.on(cluster.nodeNameOf("w/0")).map(({ metadata }) => metadata.name);

function configure(config, app = "w") {
  cluster.model.configure(app, config);
  return cluster.settle();
}

function occupy(unit = "w/0") {
  pods.add("web", cluster.nodeNameOf(unit));
  pods.evictions = [];
}

/** It would have exited by now on a checkpoint of other settings. */
function expectKubeletToLast() {
  cluster.model.clock.advance(60_000);
  expect(host.systemd.state(KUBELET)).toBe("active");
}

beforeEach(async () => {
  pods.guarded.clear();
  await configure(NOTHING);
  expect([cluster.troubles, policyOf("cpu"), policyOf("memory")]).toEqual([{}, "none", "None"]);
  occupy();
});

describe("a setting that outdates a checkpoint", () => {
  test.each([
    [STATIC, "cpu", "static"],
    [{ "kubelet-extra-args": "cpu-manager-policy=static reserved-cpus=0" }, "cpu", "static"],
    [{ "kubelet-extra-config": "{memoryManagerPolicy: Static, reservedMemory: [{numaNode: 0}]}" }, "memory", "Static"],
    [{ "kubelet-extra-args": "memory-manager-policy=Static reserved-memory=0:memory=1Gi" }, "memory", "Static"],
  ])("%j comes and goes, each time behind a drain", async (config, manager, policy) => {
    for (const [change, expected] of [
      [config, policy],
      [NOTHING, policyOf(manager)],
    ]) {
      occupy();
      expect(restartsIn(await configure(change))).toEqual([`w/0 ${KUBELET}.service`]);
      expect([cluster.troubles, policyOf(manager), pods.evictions, isCordoned()]).toEqual([
        {},
        expected,
        [["web", true]],
        false,
      ]);
      expectKubeletToLast();
    }
  });

  test("is also a change of the CPUs that a static policy reserves, but no other change", async () => {
    await configure(STATIC);
    occupy();
    await configure({ "kubelet-extra-args": "max-pods=50 reserved-cpus=0 kube-reserved=memory=1Gi" });
    expect(pods.evictions).toEqual([]);
    await configure({ "kubelet-extra-args": "reserved-cpus=0-1" });
    expect([cluster.troubles, pods.evictions]).toEqual([{}, [["web", true]]]);
  });

  test("works on a control plane", async () => {
    occupy("cp/0");
    await configure(STATIC, "cp");
    const state = [cluster.troubles, policyOf("cpu", cluster.model.host("cp/0")), pods.evictions, isCordoned("cp/0")];
    expect(state).toEqual([{}, "static", [["web", true]], false]);
  });

  test("works on a kubelet that an earlier release started", async () => {
    host.disk.remove("/var/lib/charm-state/machine/kubelet-checkpoints.json");
    await configure(STATIC);
    expect([cluster.troubles, policyOf("cpu"), pods.evictions]).toEqual([{}, "static", [["web", true]]]);
  });

  test("leaves the operator's cordon", async () => {
    nodeOf().spec.unschedulable = true;
    await configure(STATIC);
    expect([policyOf("cpu"), isCordoned()]).toEqual(["static", true]);
    delete nodeOf().spec.unschedulable;
  });

  test("waits for a disruption budget until drain-timeout, and evicts no pod that nothing would replace", async () => {
    pods.guarded.add("web");
    pods.add("bare", cluster.nodeNameOf("w/0"));
    cluster.daemons.objects.get("/api/v1/namespaces/default/pods/bare").metadata.ownerReferences = [];
    const start = cluster.model.clock.now();
    await configure(STATIC);
    expect(Math.floor((cluster.model.clock.now() - start) / 60_000)).toBe(2);
    expect([cluster.troubles, policyOf("cpu"), podNames().sort(), isCordoned()]).toEqual([
      {},
      "static",
      ["bare", "web"],
      false,
    ]);
  });

  test("is rolled back with its checkpoint, if the kubelet fails for another reason", async () => {
    await configure({ ...STATIC, "kubelet-extra-args": "kube-reserved=memory=10Ti" });
    expect(cluster.statusOf("w/0")).toMatch(/^blocked: .*back on the old.*Allocatable/);
    expect([policyOf("cpu"), isCordoned()]).toEqual(["none", false]);
    expectKubeletToLast();
  });

  test.each([
    ["takes effect", STATIC, "static", /^active/],
    ["is rolled back", { ...STATIC, "kubelet-extra-args": "kube-reserved=memory=10Ti" }, "none", /^blocked/],
  ])("%s, wherever its hook is killed", async (_, config, policy, status) => {
    const { model } = cluster;
    for (let effect = 1, wasKilled = true; wasKilled; effect++) {
      model.configure("w", config);
      host.killAt(effect);
      wasKilled = (await model.step("w/0")).exit !== 0;
      host.killAt(undefined);
      if (wasKilled) model.resolved("w/0");
      await cluster.settle();
      expect([effect, cluster.statusOf("w/0"), policyOf("cpu"), isCordoned()]).toEqual([
        effect,
        expect.stringMatching(status),
        policy,
        false,
      ]);
      expectKubeletToLast();
      model.configure("w", NOTHING);
      await allActive(cluster);
    }
  });
});

test("a setting is not blamed for a kubelet that answers for a moment and exits on the old ones too", async () => {
  host.disk.write("/var/lib/kubelet/cpu_manager_state", "damaged");
  host.systemd.restart(KUBELET);
  await configure({ "kubelet-extra-args": "v=3" });
  await cluster.later(HOUR);
  expect([cluster.troubles, readFlags(host, "kubelet").v]).toEqual([{}, "3"]);
  expectKubeletToLast();
});

test.each([
  ["kubelet-extra-args", "healthz-port=10300 healthz-bind-address=10.0.0.4", "kubelet", "10.0.0.4:10300/healthz"],
  ["kubelet-extra-config", "{healthzPort: 10301, healthzBindAddress: 0.0.0.0}", "kubelet", "127.0.0.1:10301/healthz"],
  ["kubelet-extra-config", "{healthzPort: 0}", "kubelet", undefined],
  ["proxy-extra-config", "{healthzBindAddress: '10.0.0.4:10302'}", "kube-proxy", "10.0.0.4:10302/livez"],
  ["proxy-extra-config", "{healthzBindAddress: 10.0.0.4}", "kube-proxy", "10.0.0.4:10256/livez"],
  ["proxy-extra-args", "healthz-bind-address=[::]:10303", "kube-proxy", "127.0.0.1:10303/livez"],
  ["proxy-extra-args", "healthz-port=10304", "kube-proxy", "127.0.0.1:10304/livez"],
])("the probe follows %s=%s", async (option, value, snap, target) => {
  await configure({ [option]: value });
  expect([cluster.troubles, probeOf(host, `snap.${snap}.daemon.service`)?.url]).toEqual([
    {},
    target && `http://${target}`,
  ]);
});
