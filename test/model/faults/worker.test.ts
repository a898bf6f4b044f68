import { describe, expect, test } from "vitest";
import { defineCharm } from "../../../src/juju/index.ts";
import { installedSnap } from "../../../src/machine/snaps.ts";
import { Cluster } from "../../../src/partners/cluster.ts";
import { NODES } from "../../../src/partners/objects.ts";
import { calico } from "../../../src/partners/subordinates.ts";
import { fakeSnapFile } from "../../../src/testing/index.ts";
import { consult, expectCure, testFaults } from "../../support/mend.ts";
import { act, allActive, restartsIn, up } from "../support.ts";

const unit = "w/0";
const KUBELET = "snap.kubelet.daemon";
const CPU_CHECKPOINT = "/var/lib/kubelet/cpu_manager_state";

const hostOf = (cluster) => cluster.model.host(unit);
const pathOfNode = (cluster) => `${NODES}/${cluster.nodeNameOf(unit)}`;
const stop = (service) => (cluster) => hostOf(cluster).systemd.stop(service);
const configure = (config) => (cluster) => cluster.model.configure("w", config);

/** The next hook, and how many seconds it took. */
async function timeHook({ model }, name = "update-status") {
  const start = model.clock.now();
  model.fire(unit, name);
  const hook = await model.step(unit);
  return { hook, seconds: (model.clock.now() - start) / 1000 };
}

testFaults(() => up({ cp: 2, cni: true }), {
  "the container runtime is stopped": {
    unit,
    provoke: stop("containerd"),
    status: /^blocked: The container runtime containerd.service is not running$/,
    cause: /container runtime containerd.service is not running/,
    code: "runtime-down",
  },
  "the Node is not Ready, though every daemon runs": {
    unit,
    provoke(cluster) {
      const conditions = [{ type: "Ready", status: "Unknown", message: "Kubelet stopped posting node status." }];
      cluster.daemons.objects.get(pathOfNode(cluster)).status.conditions = conditions;
    },
    status: /^waiting: Node \S+ is not Ready: Kubelet stopped posting/,
    cause: /is not Ready: Kubelet stopped posting/,
    code: "node-not-ready",
  },
  "the Node is deleted": {
    unit,
    provoke: (cluster) => cluster.daemons.objects.delete(pathOfNode(cluster)),
    mendsItself: true,
    recovered: (cluster) => expect(cluster.nodeNames).toContain(cluster.nodeNameOf(unit)),
  },
  ...Object.fromEntries(
    [KUBELET, "snap.kube-proxy.daemon", "cdk.api-failover"].map((service) => [
      `${service} is stopped`,
      { unit, provoke: stop(service), mendsItself: true },
    ]),
  ),
  "the kubelet refuses its checkpoint, as after a change of hardware": {
    unit,
    provoke(cluster) {
      hostOf(cluster).disk.write(CPU_CHECKPOINT, '{"policyName":"static"}');
      hostOf(cluster).systemd.restart(KUBELET);
      cluster.model.clock.advance(60_000);
      hostOf(cluster).systemd.state(KUBELET);
      cluster.model.clock.advance(2000);
    },
    mendsItself: true,
    recovered: (cluster) => expect(hostOf(cluster).disk.read(CPU_CHECKPOINT)).toContain("none"),
  },
  "the kubelet refuses a flag": {
    unit,
    provoke: configure({ "kubelet-extra-args": "no-such-flag=1" }),
    status: /^blocked: .*back on the old/,
    cause: /unknown flag: --no-such-flag/,
    code: "rolled-back",
  },
  "the kubelet answers for a moment, and then exits": {
    unit,
    provoke: configure({ "kubelet-extra-args": "kube-reserved=memory=10Ti" }),
    cause: /invalid Node Allocatable/,
    code: "rolled-back",
  },
  "kube-proxy refuses a flag": {
    unit,
    provoke: configure({ "proxy-extra-args": "no-such-flag=1" }),
    cause: /kube-proxy.*unknown flag/,
    code: "rolled-back",
  },
  "an option is malformed": {
    unit,
    provoke: configure({ taints: "oops" }),
    cause: /Invalid option taints/,
    code: "invalid-option",
  },
  "a label is one that Kubernetes reserves": {
    unit,
    provoke: configure({ labels: "node-role.kubernetes.io/web=" }),
    cause: /does not let a node change its label node-role.kubernetes.io\/web/,
    code: "label-reserved",
    recovered: (cluster) =>
      expect(cluster.daemons.objects.get(pathOfNode(cluster)).metadata.labels["node-role.kubernetes.io/web"]).toBe(""),
  },
  ...Object.fromEntries(
    Object.entries({
      "ingress=true": configure({ ingress: true }),
      "kube-ovn": (cluster) => {
        const steps = [({ relations }) => relations.cni.publish({ cidrs: [], configFile: "01-kube-ovn.conflist" })];
        cluster.model.deploy(defineCharm({ ...calico.definition, name: "kube-ovn", steps }));
        cluster.model.integrate("w:cni", "kube-ovn");
      },
    }).map(([needer, provoke]) => [
      `${needer} lacks admin rights`,
      {
        unit,
        provoke,
        cause: new RegExp(`${needer} needs admin rights`),
        code: "needs-admin",
        recovered({ model }) {
          model.configure("w", { ingress: false });
          model.configure("cp", { "admin-applications": "" });
          if (needer === "kube-ovn") model.removeApplication(needer);
          return model.settle();
        },
      },
    ]),
  ),
  "the API server enforces no policy, so that Calico's rights on workers would be an admin's": {
    async provoke(cluster) {
      cluster.model.configure("cp", { "api-extra-args": "disable-admission-plugins=ValidatingAdmissionPolicy" });
      await cluster.settle();
      expect([...cluster.daemons.objects.keys()].filter((path) => /rolebindings\/juju-calico/.test(path))).toEqual([]);
      return cluster.leaderOf("cp");
    },
    cause: /does not enforce ValidatingAdmissionPolicy/,
    code: "policy-unenforced",
  },
  "the channel does not exist": {
    unit,
    provoke: configure({ channel: "1.99/stable" }),
    cause: /has no channel 1.99/,
  },
  ...Object.fromEntries(
    [
      ["container-runtime", "containerd"],
      ["cni", "calico"],
    ].map(([endpoint, partner]) => [
      `the ${endpoint} relation is missing`,
      {
        unit,
        provoke: ({ model }) => model.removeRelation(`w:${endpoint}`, partner),
        cause: new RegExp(`Missing ${endpoint} relation`),
        code: "missing-relation",
      },
    ]),
  ),
  "the channel is of another minor version": {
    unit,
    provoke: configure({ channel: "1.34/stable" }),
    cause: /Needs manual upgrade from 1.35.0 to 1.34.3/,
  },
});

test("a stopped runtime is noticed by any hook, before the Node knows, and costs nothing while it runs", async () => {
  const cluster = await up();
  await timeHook(cluster);
  const { hook } = await timeHook(cluster, "config-changed");
  expect([hook.commands, hook.requests]).toEqual([[], []]);

  stop("containerd")(cluster);
  await timeHook(cluster, "config-changed");
  expect(cluster.statusOf(unit)).toMatch(/^blocked: The container runtime/);
  expect(cluster.daemons.objects.get(pathOfNode(cluster)).status.conditions[0].status).toBe("True");
});

test("a new cluster whose Nodes take a while to turn Ready is active with no update-status", async () => {
  const cluster = new Cluster({ w: 2 });
  Object.assign(cluster.daemons, { needsPodNetwork: true, readyAfterMs: 40_000 });
  await allActive(cluster);
  expect(cluster.daemons.nodes.map(({ status }) => status.conditions[0].status)).toEqual(["True", "True", "True"]);
});

describe("with ignore-missing-cni and no pod network", () => {
  async function unready() {
    const cluster = new Cluster({ cni: false });
    cluster.daemons.needsPodNetwork = true;
    await cluster.settle();
    return cluster;
  }

  test("the status says so, no hook waits, and tokens and certificates still rotate", async () => {
    const cluster = await unready();
    const status = expect.stringMatching(/^waiting: Node \S+ is not Ready: it has no pod network/);
    expect(cluster.troubles).toEqual({ "cp/0": status, [unit]: status });
    expect((await timeHook(cluster)).seconds).toBeLessThan(5);

    const before = cluster.kubeconfig(unit);
    await act(cluster, "cp/0", "rotate-tokens");
    await act(cluster, "ca/0", "rotate-ca");
    await cluster.settle();
    expect(cluster.troubles).toEqual({ "cp/0": status, [unit]: status });
    expect(cluster.kubeconfig(unit).ca).not.toContain(before.ca.trim());
    expect(cluster.daemons.tokens.map(({ value }) => value)).not.toContain(before.token);
  });

  test("doctor's mend brings one", async () => {
    const cluster = await unready();
    await expectCure(cluster, {
      unit,
      provoke: () => cluster.model.deploy(calico),
      cause: /no pod network/,
      code: "no-pod-network",
    });
  });
});

test("a Node that stays unready is waited for in one hook, not in each", async () => {
  const cluster = await up({ cni: true });
  cluster.daemons.objects.get(pathOfNode(cluster)).status.conditions = [{ type: "Ready", status: "False" }];
  expect([(await timeHook(cluster)).seconds >= 60, (await timeHook(cluster)).seconds < 5]).toEqual([true, true]);
});

test("an API that is away holds up no hook of a Ready worker but update-status, which says so", async () => {
  const cluster = await up({ cni: true });
  cluster.model.clock.advance(60_000);
  cluster.daemons.api.isDown = true;
  expect((await timeHook(cluster, "config-changed")).seconds).toBeLessThan(5);
  await timeHook(cluster);
  expect(cluster.statusOf(unit)).toMatch(/^waiting: Waiting for the API server/);
});

test("a snap that fails is reverted on one worker, and no other installs it", async () => {
  const cluster = await up({ w: 3 });
  const { model } = cluster;
  for (const host of cluster.hostsOf("w")) {
    host.onRequest(({ url }) => {
      if (!url.includes(":10256") || installedSnap(host, "kube-proxy").version !== "1.35.7") return undefined;
      host.systemd.crash("snap.kube-proxy.daemon", "fatal: a broken build");
      return { status: 500, body: "" };
    });
  }
  model.attachResource(
    "w",
    "kube-proxy",
    fakeSnapFile({ name: "kube-proxy", version: "1.35.7", classic: true, services: ["daemon"] }),
  );
  const restarters = new Set(restartsIn(await cluster.settle()).map((line) => line.split(" ")[0]));
  const [tried] = restarters;
  expect(restarters.size).toBe(1);
  expect(cluster.statusOf(tried)).toMatch(/^blocked: .*was reverted: fatal: a broken build/);
  expect((await consult(cluster, tried)).report).toMatch(/was reverted/);
  const states = cluster
    .hostsOf("w")
    .map((host) => [installedSnap(host, "kube-proxy").version, host.systemd.state("snap.kube-proxy.daemon")]);
  expect(states).toEqual(Array(3).fill(["1.35.0", "active"]));

  model.attachResource("w", "kube-proxy", "");
  await allActive(cluster);
});
