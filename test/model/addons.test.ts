import { beforeAll, describe, expect, test } from "vitest";
import { defineCharm, endpoint, option } from "../../src/juju/index.ts";
import { ADDONS } from "../../src/partners/addons.ts";
import { readYaml } from "../../src/partners/reading.ts";
import { fakeSnapFile } from "../../src/testing/index.ts";
import { pythonIngress } from "../support/python-ingress.ts";
import { act, allActive, followerOf, restartsIn, sansOf, up } from "./support.ts";

/** Publishes the JSON of its one option. */
const neighbour = defineCharm({
  name: "neighbour",
  summary: "A DNS provider and a reverse proxy",
  description: "For tests.",
  options: { offer: option.string({ description: "A databag.", default: "{}", parse: JSON.parse }) },
  provides: { dns: endpoint({ interface: "kube-dns" }) },
  requires: { proxy: endpoint({ interface: "http" }) },
  steps: [
    async ({ relations, options }) => {
      for (const { ownUnit } of await relations.dns.relations()) ownUnit.update(options.offer);
    },
  ],
});

const NODES = ["cp/0", "cp/1", "w/0", "w/1"];
const KUBELET = "snap.kubelet.daemon.service";
const KUBELETS = NODES.map((unit) => `${unit} ${KUBELET}`);

let cluster;
let objects;
let addons;
beforeAll(async () => {
  cluster = await up({ cp: 2, w: 2, seed: 5 });
  ({ objects, addons } = cluster.daemons);
  await act(cluster, cluster.leaderOf("cp"), "get-recovery-key");
  await allActive(cluster);
  cluster.model.deploy(neighbour);
});

/** What `change` leads to: restarts, runs of the snap, and writes to the API as `unit METHOD name`, but for locks and receipts. */
async function effectsOf(change) {
  const runs = addons.runs.length;
  await change();
  const hooks = await cluster.settle();
  const writes = hooks.flatMap(({ unit, requests }) =>
    requests
      .filter(({ method, url }) => method !== "GET" && /\/apis?\//.test(url) && !/juju-addons|\/leases/.test(url))
      .map(({ method, url }) => `${unit} ${method} ${new URL(url).pathname.split("/").at(-1)}`),
  );
  return { restarts: restartsIn(hooks).sort(), runs: addons.runs.length - runs, writes };
}

const NOTHING = { restarts: [], runs: 0, writes: [] };
const configure = (app, values) => effectsOf(() => cluster.model.configure(app, values));
const reset = (app, ...names) => effectsOf(() => cluster.model.configure(app, {}, { reset: names }));
const check = (app) => effectsOf(() => cluster.model.fire(cluster.leaderOf(app), "update-status"));
const leaderStatus = (app) => cluster.statusOf(cluster.leaderOf(app));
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

describe("ingress", () => {
  const NAMESPACE = "/api/v1/namespaces/ingress-nginx-w";
  const DAEMON_SET = "/apis/apps/v1/namespaces/ingress-nginx-w/daemonsets/nginx-ingress-controller-w";
  const CLASS = "/apis/networking.k8s.io/v1/ingressclasses/nginx-ingress-controller";
  const SECRET = `${NAMESPACE}/secrets/default-ssl-certificate`;
  const MANIFEST = "/root/cdk/addons/ingress-daemon-set.yaml";
  const [CERT, KEY] = ["ingress-default-ssl-certificate", "ingress-default-ssl-key"];

  const container = () => objects.get(DAEMON_SET).spec.template.spec.containers[0];
  const ofApp = (app) => [...objects.values()].filter(({ metadata }) => metadata.labels?.[`cdk-${app}-ingress`]);
  const byLeader = (...writes) => ({ ...NOTHING, writes: writes.map((write) => `${cluster.leaderOf("w")} ${write}`) });
  const read = (name) => cluster.model.host("w/0").disk.read(`/root/cdk/${name}`);
  const ports = () => ["w/0", "w/1"].map((unit) => cluster.model.view.unit(unit).ports);

  const offered = () => cluster.bags("w:ingress-proxy").w.unitData["w/1"].port;
  const allow = (apps) => configure("cp", { "admin-applications": apps });

  /** Gives each worker a pod that has port 80, or takes them away. */
  function runPods(owner?) {
    for (const nodeName of ["w/0", "w/1"].map((unit) => cluster.nodeNameOf(unit))) {
      const metadata = { name: nodeName, ownerReferences: [{ kind: "DaemonSet", name: owner }] };
      const spec = { nodeName, containers: [{ ports: [{ hostPort: 80 }] }] };
      if (owner) objects.set(`${NAMESPACE}/pods/${nodeName}`, { metadata, spec });
      else objects.delete(`${NAMESPACE}/pods/${nodeName}`);
    }
    return cluster.later();
  }

  test("unset deploys nothing and opens no port, and port 80 is offered only while some pod has it", async () => {
    expect(await effectsOf(() => cluster.model.integrate("w:ingress-proxy", "neighbour:proxy"))).toEqual(NOTHING);
    expect([ofApp("w"), ports(), offered()]).toEqual([[], [[], []], undefined]);
    await runPods("traefik");
    expect([ports(), offered()]).toEqual([[[], []], "80"]);
    await runPods();
    expect(offered()).toBeUndefined();
  });

  test("true deploys nothing without admin rights", async () => {
    expect(await configure("w", { ingress: true })).toEqual(NOTHING);
    expect(cluster.statusOf("w/0")).toMatch(
      /^blocked: ingress=true needs admin .*: juju config cp admin-applications=w$/,
    );
    expect([ports(), offered()]).toEqual([[[], []], undefined]);
  });

  test("is deployed as the Python charm would, with its ports open and its address offered", async () => {
    await allow("w");
    expect([ofApp("w").length, objects.get(DAEMON_SET)]).toEqual([11, pythonIngress("w").daemonSet]);
    expect(ports()).toEqual(Array(2).fill(expect.arrayContaining(["80/tcp", "443/tcp"])));
    const { address } = cluster.model.view.unit("w/1");
    expect(cluster.bags("w:ingress-proxy").w.unitData["w/1"]).toMatchObject({ hostname: address, port: "80" });
  });

  test.each([
    ["ingress-ssl-passthrough", true, "nginx-ingress-controller-w", "--enable-ssl-passthrough=True"],
    ["ingress-ssl-chain-completion", true, "nginx-ingress-controller-w", "--enable-ssl-chain-completion=True"],
    ["nginx-image", "r.test:5000/nginx:1", "nginx-ingress-controller-w", '"image":"r.test:5000/nginx:1"'],
    ["ingress-use-forwarded-headers", true, "nginx-configuration", '"use-forwarded-headers":"true"'],
    ["ingress-proxy-real-ip-cidr", "10.0.0.0/8, fd00::1", "nginx-configuration", '-cidr":"10.0.0.0/8,fd00::1"'],
  ])("%s=%s changes %s alone", async (name, value, object, text) => {
    const stored = () => JSON.stringify(ofApp("w").find(({ metadata }) => metadata.name === object));
    expect(await configure("w", { [name]: value })).toEqual(byLeader(`PATCH ${object}`));
    expect(stored()).toContain(text);
    await reset("w", name);
    expect(stored()).not.toContain(text);
  });

  test.each([
    ["nginx-image", "nginx: 1"],
    ["ingress-proxy-real-ip-cidr", "10.0.0.0/8; deny all"],
    [KEY, "hunter2-hunter2"],
  ])("a bad %s blocks and changes nothing", async (name, value) => {
    expect(await configure("w", { [name]: value })).toEqual(NOTHING);
    expect(cluster.statusOf("w/0")).toMatch(`blocked: Invalid option ${name}`);
    expect(cluster.statusOf("w/0")).not.toContain("hunter2");
    await reset("w", name);
  });

  test("a TLS pair, as PEM or base64, goes into the Secret; half a pair or a wrong key blocks", async () => {
    const [cert, key] = [read("server.crt"), read("server.key")];
    expect(await configure("w", { [CERT]: cert })).toEqual(NOTHING);
    expect(cluster.statusOf("w/1")).toMatch(/^blocked: Set both/);
    expect(await configure("w", { [KEY]: cluster.model.host("w/1").disk.read("/root/cdk/server.key") })).toEqual(
      NOTHING,
    );
    expect(cluster.statusOf("w/1")).toMatch(/^blocked: ingress-default-ssl-key is not the key/);

    const written = byLeader("PATCH default-ssl-certificate", "PATCH nginx-ingress-controller-w");
    expect(await configure("w", { [KEY]: btoa(key) })).toEqual(written);
    expect(objects.get(SECRET).data).toEqual({ "tls.crt": btoa(cert), "tls.key": btoa(key) });
    expect(container().args.at(-1)).toBe("--default-ssl-certificate=$(POD_NAMESPACE)/default-ssl-certificate");
    expect(await configure("w", { [CERT]: btoa(cert), [KEY]: key })).toEqual(NOTHING);
    expect(await reset("w", CERT, KEY)).toEqual(
      byLeader("PATCH nginx-ingress-controller-w", "DELETE default-ssl-certificate"),
    );
  });

  test("follows the control plane's image-registry, as the add-ons do", async () => {
    await configure("cp", { "image-registry": "r.test/k8s" });
    expect(container().image).toBe("r.test/k8s/ingress-nginx/controller:v1.11.5");
    expect(addons.runs.at(-1).registry).toBe("r.test/k8s");
    await reset("cp", "image-registry");
  });

  test("update-status and a new leader put back what is missing, and nothing else", async () => {
    expect(await check("w")).toEqual(NOTHING);
    objects.delete(CLASS);
    expect(await check("w")).toEqual(byLeader("PATCH nginx-ingress-controller"));
    objects.delete(DAEMON_SET);
    const effects = await effectsOf(() => cluster.model.setLeader(followerOf(cluster, "w")));
    expect(effects).toEqual(byLeader("PATCH nginx-ingress-controller-w"));
  });

  test("switching it off deletes its objects, but the class only with its last user", async () => {
    const other = "/apis/apps/v1/namespaces/ingress-nginx-gpu/daemonsets/nginx-ingress-controller-gpu";
    objects.set(other, pythonIngress("gpu").daemonSet);
    await effectsOf(() => cluster.model.exec("w/0", "open-port 30080"));
    expect((await configure("w", { ingress: false })).restarts).toEqual([]);
    expect([ofApp("w"), objects.has(CLASS), ports()]).toEqual([[], true, [["30080/tcp"], []]]);

    objects.delete(other);
    await configure("w", { ingress: true });
    await configure("w", { ingress: false });
    expect([ofApp("w"), objects.has(CLASS), await check("w")]).toEqual([[], false, NOTHING]);
  });

  test("with it off, a copy that someone runs by hand stays, and one that the Python charm ran goes", async () => {
    const { namespace, daemonSet } = pythonIngress("w");
    objects.set(NAMESPACE, namespace).set(DAEMON_SET, daemonSet);
    expect(await check("w")).toEqual(NOTHING);

    const { disk } = cluster.model.host(cluster.leaderOf("w"));
    disk.write(MANIFEST, "kind: Namespace");
    await check("w");
    expect([ofApp("w"), disk.read(MANIFEST)]).toEqual([[], undefined]);
  });

  test("waits for its old namespace to go before it is deployed again", async () => {
    objects.set(NAMESPACE, { metadata: { deletionTimestamp: "2026-01-01T00:00:00Z" } });
    expect(await configure("w", { ingress: true })).toEqual(NOTHING);
    expect(leaderStatus("w")).toBe("waiting: Waiting for the old namespace ingress-nginx-w to be deleted");
    objects.delete(NAMESPACE);
    await check("w");
    expect([ofApp("w").length, cluster.troubles]).toEqual([11, {}]);
  });

  test.each([
    ["these charms", () => {}],
    [
      "the Python charm",
      () => {
        objects.get(NAMESPACE).metadata.annotations = {};
        for (const { disk } of cluster.hostsOf("w")) disk.write(MANIFEST, "tls.key: secret");
      },
    ],
  ])(
    "unset keeps a controller of %s, and the control plane removes it for a worker that is no admin",
    async (_name, inherit) => {
      await allow("w");
      await configure("w", { ingress: true });
      await runPods("nginx-ingress-controller-w");
      expect(await reset("w", "ingress")).toEqual(NOTHING);
      inherit();
      await allow("");
      await cluster.later();
      expect([ofApp("w").length, ports()[1].toSorted(), offered()]).toEqual([11, ["443/tcp", "80/tcp"], "80"]);
      expect(cluster.statusOf("w/1")).toMatch(
        /^active: Ready. ingress-nginx is retired.*: juju config w ingress=false$/,
      );
      expect(read("addons/ingress-daemon-set.yaml") ?? "").toBe("");

      await configure("w", { ingress: false });
      expect([ofApp("w"), ports()[1], offered(), cluster.statusOf("w/1")]).toEqual([
        [],
        [],
        undefined,
        "active: Ready",
      ]);
      await cluster.later();
      expect(read("addons/ingress-daemon-set.yaml")).toBeUndefined();
    },
  );
});
