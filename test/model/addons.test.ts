import { describe, expect, test } from "vitest";
import { ADDONS } from "../../src/partners/addons.ts";
import { readYaml } from "../../src/partners/reading.ts";
import { fakeSnapFile } from "../../src/testing/index.ts";
import { NOTHING, watchedCluster } from "./addons-support.ts";
import { act, allActive, followerOf, sansOf } from "./support.ts";

const NODES = ["cp/0", "cp/1", "w/0", "w/1"];
const KUBELET = "snap.kubelet.daemon.service";
const KUBELETS = NODES.map((unit) => `${unit} ${KUBELET}`);

const { cluster, effectsOf, configure, reset, check, leaderStatus } = await watchedCluster();
const { objects, addons } = cluster.daemons;

const kubeletOf = (unit) => readYaml(cluster.model.host(unit), "/root/cdk/kubelet/config.yaml");
const expectDns = (address) => {
  for (const unit of NODES) expect(kubeletOf(unit).clusterDNS?.[0]).toBe(address);
};
const coreDns = () => objects.get(ADDONS.dns).spec.clusterIP;

describe("add-ons", () => {
  const deployed = () => Object.keys(ADDONS).filter((name) => objects.has(ADDONS[name]));
  const versionOn = (unit) =>
    /version: (.*)/.exec(cluster.model.host(unit).disk.read("/snap/cdk-addons/current/meta/snap.yaml"))[1];

  test("a fresh deployment runs the snap once, and every kubelet starts with the DNS address", () => {
    expect([deployed(), addons.runs.length]).toEqual([["dns", "metrics", "dashboard"], 1]);
    expectDns(coreDns());
    const configured = cluster.model.trace.filter(({ writes }) => writes.includes("/root/cdk/kubelet/config.yaml"));
    expect(configured.map(({ unit }) => unit).sort()).toEqual(NODES);
    expect(cluster.model.host(cluster.leaderOf("cp")).disk.read(addons.runs[0].kubeconfig)).toBeUndefined();
  });

  test.each([
    ["enable-dashboard-addons", false, ["dns", "metrics"], []],
    ["enable-metrics", false, ["dns", "dashboard"], []],
    ["dns-provider", "None", ["metrics", "dashboard"], KUBELETS],
  ])("%s=%s leaves %j", async (name, value, left, restarts) => {
    expect(await configure("cp", { [name]: value })).toEqual({ restarts, runs: 1, writes: [] });
    expect(deployed()).toEqual(left);
    expectDns(left.includes("dns") ? coreDns() : undefined);
    expect(await reset("cp", name)).toEqual({ restarts, runs: 1, writes: [] });
    expectDns(coreDns());
  });

  test.each([
    ["dns-provider", "core-dns", /^active/],
    ["dns-provider", "kube-dns", /^blocked: Invalid option dns-provider/],
    ["enable-nvidia-plugin", "False", /^active/],
    ["enable-nvidia-plugin", "auto", /^blocked: The NVIDIA plugin is no longer managed/],
    ["default-storage", "absent", /^active: Ready, but default-storage absent is not a StorageClass yet/],
  ])("%s=%s changes only the status", async (name, value, status) => {
    expect(await configure("cp", { [name]: value })).toEqual(NOTHING);
    expect(leaderStatus("cp")).toMatch(status);
    expect(await reset("cp", name)).toEqual(NOTHING);
  });

  test("neither update-status nor a new leader runs the snap, until an add-on has gone", async () => {
    expect(await effectsOf(() => cluster.model.setLeader(followerOf(cluster, "cp")))).toEqual(NOTHING);
    expect(await check("cp")).toEqual(NOTHING);

    objects.delete(ADDONS.dns);
    expect(await effectsOf(() => cluster.model.fire(followerOf(cluster, "cp"), "update-status"))).toEqual(NOTHING);
    expect(await check("cp")).toEqual({ restarts: KUBELETS, runs: 1, writes: [] });
    expectDns(coreDns());
  });

  test("a failing snap blocks the leader, stops nothing else, and is not tried in every hook", async () => {
    addons.failure = "no such host";
    await configure("cp", { "enable-metrics": false, labels: "a=b" });
    expect(cluster.troubles).toEqual({ [cluster.leaderOf("cp")]: "blocked: Cannot deploy the add-ons: no such host" });
    expect(cluster.daemons.nodes.filter(({ metadata }) => metadata.labels.a)).toHaveLength(2);
    expect(await check("cp")).toEqual(NOTHING);

    addons.failure = undefined;
    cluster.model.clock.advance(60_000);
    expect(await check("cp")).toEqual({ ...NOTHING, runs: 1 });
    expect([cluster.troubles, deployed()]).toEqual([{}, ["dns", "dashboard"]]);
  });

  test("a dns-provider relation decides what kubelets use, and not what is deployed", async () => {
    const offer = (bag) => configure("neighbour", { offer: JSON.stringify(bag) });
    expect(await effectsOf(() => cluster.model.integrate("cp:dns-provider", "neighbour:dns"))).toEqual(NOTHING);
    expect(await offer({ "sdn-ip": "10.152.183.253", port: "dns" })).toEqual(NOTHING);
    expect(leaderStatus("cp")).toBe(
      "blocked: Cannot use the dns-provider relation: the port of neighbour/0 is not a port",
    );

    expect(await offer({ "sdn-ip": "10.152.183.253", port: "5353" })).toEqual({ ...NOTHING, restarts: KUBELETS });
    expectDns("10.152.183.253");
    expect(cluster.bags("cp:kube-control").cp.applicationData.port).toBe("5353");
    expect((await offer({ domain: "k8s.test" })).runs).toBe(0);
    expect(kubeletOf("w/0").clusterDomain).toBe("k8s.test");
    expect(sansOf(cluster, "cp/0")).toContain("kubernetes.default.svc.k8s.test");

    await effectsOf(() => cluster.model.removeRelation("cp:dns-provider", "neighbour:dns"));
    expectDns(coreDns());
  });

  test("the snap waits for the upgrade action, from the store and from a resource", async () => {
    const leader = cluster.leaderOf("cp");
    expect(await configure("cp", { channel: "1.34/stable" })).toEqual(NOTHING);
    expect(versionOn(leader)).toBe("1.35.0");
    expect((await effectsOf(() => act(cluster, leader, "upgrade", { force: true }))).runs).toBe(1);
    expect(versionOn(leader)).toBe("1.34.3");

    const file = fakeSnapFile({ name: "cdk-addons", version: "1.35.9" });
    expect((await effectsOf(() => cluster.model.attachResource("cp", "cdk-addons", file))).runs).toBe(0);
    expect(leaderStatus("cp")).toMatch(/^blocked: Resource cdk-addons is 1.35.9: attach one for Kubernetes 1.34/);
    await reset("cp", "channel");
    expect((await effectsOf(() => act(cluster, leader, "upgrade"))).runs).toBe(1);
    expect(["cp/0", "cp/1"].map(versionOn)).toEqual(["1.35.9", "1.35.9"]);
    await allActive(cluster);
  });
});

test("default-storage marks a class when it appears, and auto overrules nobody", async () => {
  const DEFAULT = "storageclass.kubernetes.io/is-default-class";
  const path = (name) => `/apis/storage.k8s.io/v1/storageclasses/${name}`;
  const add = (name, annotations = {}) => objects.set(path(name), { metadata: { name, annotations } });
  const defaults = () =>
    ["ceph-xfs", "cloud", "fast"].filter((name) =>
      Object.values(objects.get(path(name))?.metadata.annotations ?? {}).includes("true"),
    );

  add("ceph-xfs");
  await check("cp");
  expect(defaults()).toEqual(["ceph-xfs"]);
  add("ceph-xfs");
  add("cloud", { "storageclass.beta.kubernetes.io/is-default-class": "true" });
  expect([await check("cp"), await configure("cp", { "default-storage": "fast" })]).toEqual([NOTHING, NOTHING]);

  add("fast");
  const leader = cluster.leaderOf("cp");
  expect(await check("cp")).toEqual({ ...NOTHING, writes: [`${leader} PATCH fast`, `${leader} PATCH cloud`] });
  expect([defaults(), leaderStatus("cp")]).toEqual([["fast"], "active: Ready"]);
  expect(objects.get(path("fast")).metadata.annotations).toEqual({ [DEFAULT]: "true" });
});

test("the metrics add-ons lose their ways to Secrets and Deployments, and keep the rest", async () => {
  const ROLES = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
  const SERVER = "/apis/apps/v1/namespaces/kube-system/deployments/metrics-server-v1";
  const rule = (resources, ...verbs) => ({ resources, verbs });
  const [reviews, page] = [rule(["tokenreviews"], "create"), { nonResourceURLs: ["/metrics"], verbs: ["get"] }];
  const requests = { memory: "104Mi" };
  const containers = [{ name: "metrics-server", resources: { requests, limits: requests } }, { name: "nanny" }];
  const metadata = { name: "metrics-server-v1", labels: { "cdk-addons": "true" } };
  objects.set(SERVER, { metadata, spec: { template: { spec: { containers } } } });
  const granted = {
    "kube-state-metrics": [rule(["pods", "secrets"], "list"), rule(["secrets"], "watch"), reviews],
    "system:metrics-server": [rule(["deployments"], "get", "update", "patch"), page],
  };
  for (const [name, rules] of Object.entries(granted)) objects.set(`${ROLES}/${name}`, { metadata: { name }, rules });

  await check("cp");
  expect(Object.keys(granted).map((name) => objects.get(`${ROLES}/${name}`).rules)).toEqual([
    [rule(["pods"], "list"), reviews],
    [rule(["deployments"], "get"), page],
  ]);
  expect(objects.get(SERVER).spec.template.spec.containers).toEqual([
    { name: "metrics-server", resources: { requests } },
    { name: "nanny" },
  ]);
  expect(await check("cp")).toEqual(NOTHING);
});

describe("a kube-system pod", () => {
  const PATH = "/api/v1/namespaces/kube-system/pods/dns-1";
  const pending = (reason, restartCount = 0) => ({
    phase: "Pending",
    containerStatuses: [{ state: { waiting: { reason } }, restartCount }],
  });
  const put = (minutes, status) => {
    const creationTimestamp = new Date(cluster.model.clock.now() - minutes * 60_000).toISOString();
    objects.set(PATH, { metadata: { name: "dns-1", creationTimestamp }, status });
  };
  const WAITING = "waiting: Waiting for 1 kube-system pod to start: dns-1";

  test.each([
    [1, pending("ContainerCreating"), "active: Ready"],
    [11, pending("ContainerCreating"), WAITING],
    [1, pending("ImagePullBackOff"), WAITING],
    [1, pending("CrashLoopBackOff", 2), "active: Ready"],
    [1, pending("CrashLoopBackOff", 3), WAITING],
    [11, pending("CrashLoopBackOff", 2), WAITING],
    [1, { phase: "Failed" }, WAITING],
    [11, { phase: "Running", containerStatuses: [{ ready: true }, { ready: false }] }, WAITING],
    [11, { phase: "Running", containerStatuses: [{ ready: true }] }, "active: Ready"],
    [11, { phase: "Succeeded" }, "active: Ready"],
    [11, { phase: "Pending", reason: "Evicted" }, "active: Ready"],
  ])("that is %i minutes old and %j gives %s", async (minutes, status, expected) => {
    put(minutes, status);
    await check("cp");
    expect(leaderStatus("cp")).toBe(expected);
  });

  test("is passed over if ignore-kube-system-pods has a prefix of its name", async () => {
    put(1, { phase: "Failed" });
    await check("cp");
    expect([await configure("cp", { "ignore-kube-system-pods": "ns-1" }), leaderStatus("cp")]).toEqual([
      NOTHING,
      WAITING,
    ]);
    expect(await configure("cp", { "ignore-kube-system-pods": "calico dns" })).toEqual(NOTHING);
    await allActive(cluster);
  });
});
