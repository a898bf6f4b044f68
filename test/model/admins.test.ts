import { beforeAll, describe, expect, test } from "vitest";
import { defineCharm } from "../../src/juju/index.ts";
import { ensureFile, PUBLIC } from "../../src/machine/files.ts";
import { bearer } from "../../src/partners/bearer.ts";
import { CHARMS } from "../../src/partners/cluster.ts";
import { NODES, SECRETS } from "../../src/partners/objects.ts";
import { calico } from "../../src/partners/subordinates.ts";
import { consult, runMend } from "../support/mend.ts";
import { cloudProvider, integrator, PROVIDER_TOKENS } from "../support/world/cloud-provider.ts";
import { goBackToPython } from "../support/world/python.ts";
import {
  act,
  allActive,
  expectJoined,
  followerOf,
  HOUR,
  kubeconfigsOf,
  restartsIn,
  tokensOf,
  up,
  writeBag,
} from "./support.ts";

const RBAC = "/apis/rbac.authorization.k8s.io/v1";
const CALICO_NODE = "/apis/apps/v1/namespaces/kube-system/daemonsets/calico-node";

let cluster;

/** The status of a request with this token, from a control plane's machine. */
function statusFor(token, method, path, body?) {
  const access = { ...cluster.kubeconfig("cp/0"), token };
  return cluster.daemons.network.attempt(cluster.model.host("cp/0"), bearer(access, method, path, body)).status;
}
const isAdmin = (token) => statusFor(token, "GET", SECRETS) === 200;
const clientOf = (unit) => cluster.kubeconfig(unit, "client").token;
const hasAdmin = (unit) => tokensOf(cluster, unit).some(({ value }) => isAdmin(value));
const nodeOf = (unit) => cluster.daemons.objects.get(`${NODES}/${cluster.nodeNameOf(unit)}`);
const leaderStatus = () => cluster.statusOf(cluster.leaderOf("cp"));
const commandIn = (status) => /juju .*$/.exec(status)[0];

async function configure(app, values) {
  cluster.model.configure(app, values);
  return allActive(cluster);
}

/** Changes a worker's request behind its charm's back, and lets only the leader hear of it before `check`. */
async function withRequest(unit, endpoint, settings, check) {
  const { model } = cluster;
  const [{ id }] = model.view.relations(`w:${endpoint}`);
  const words = Object.entries(settings).map(([key, value]) => `${key}=${value}`);
  await writeBag(cluster, unit, id, words.join(" "));
  while (await model.step(cluster.leaderOf("cp")));
  check();
  await cluster.later();
}

async function addCloudProvider(schemas = [0, 1]) {
  cluster.model.deploy(integrator);
  cluster.model.deploy(cloudProvider(schemas));
  cluster.integrate("cloud-provider:juju-info", "integrator");
  for (const endpoint of ["kube-control", "tokens"]) cluster.integrate(`cloud-provider:${endpoint}`, `cp:${endpoint}`);
  await allActive(cluster);
}

/** A network plugin that the control plane knows by its file. */
const pluginWith = (configFile) =>
  defineCharm({
    ...calico.definition,
    steps: [
      async ({ host, relations }) => {
        ensureFile(host.files, { path: `/etc/cni/net.d/${configFile}`, content: "{}", mode: PUBLIC });
        await relations.cni.publish({ cidrs: [], configFile });
      },
    ],
  });

describe("a new cluster", () => {
  beforeAll(async () => {
    cluster = await up({ cp: 2, w: 2, cni: true });
    await act(cluster, "cp/leader", "get-recovery-key");
    await allActive(cluster);
  });

  test("no token of a worker reads a Secret, changes RBAC, starts a pod or reaches another node", () => {
    const other = `${NODES}/${cluster.nodeNameOf("w/1")}`;
    const named = { metadata: { name: "x" } };
    const requests = [
      ["GET", SECRETS],
      ["GET", `${SECRETS}/${tokensOf(cluster, "w/1")[0].name}`],
      ["POST", `${RBAC}/clusterrolebindings`, named],
      ["POST", "/api/v1/namespaces/default/pods", named],
      ["PATCH", other, { spec: { unschedulable: true } }],
      ["GET", `${other}/proxy/exec`],
      ["GET", "/api/v1/namespaces/kube-system/services/kube-state-metrics:8080/proxy/metrics"],
    ];
    const statuses = tokensOf(cluster, "w/0").flatMap(({ value }) => requests.map((each) => statusFor(value, ...each)));
    expect(statuses).toEqual(Array(4 * requests.length).fill(403));
  });

  test.each([
    [
      "kube-control",
      { auth_group: "system:masters" },
      /more than a node's rights: juju config cp admin-applications=w$/,
    ],
    ["kube-control", { kubelet_user: "system:kube-proxy" }, /more than a node's rights/],
    ["kube-control", { kubelet_user: "system:node:another" }, /cannot be renamed/],
    ["kube-control", { kubelet_user: "system:node:machine-5.test" }, /cannot be renamed/],
    ["kube-control", { schema_vers: "[0]" }, /^active: Ready/],
    ["tokens", { requests: '{"system:cos:machine-5":"system:masters"}' }, /more than a node's rights/],
    ["tokens", { requests: '{"system:cos:another":"system:cos"}' }, /more than a node's rights/],
  ])("a worker that writes to %s %j gets no other token", async (endpoint, settings, status) => {
    const before = cluster.daemons.tokens;
    expect(cluster.nodeNameOf("w/0")).toBe("machine-5");
    await withRequest("w/0", endpoint, settings, () => {
      expect(leaderStatus()).toMatch(status);
      expect(cluster.daemons.tokens).toEqual(before);
    });
    expect([cluster.troubles, leaderStatus()]).toEqual([{}, "active: Ready"]);
  });

  test("naming a worker application, and taking the name out, changes the rights of the tokens that it has", async () => {
    const before = kubeconfigsOf(cluster, "w/0");
    const hooks = await configure("cp", { "admin-applications": " W " });
    expect(isAdmin(clientOf("w/0"))).toBe(true);

    cluster.model.powerOff(cluster.machineOf("w/1"));
    hooks.push(...(await configure("cp", { "admin-applications": "" })));
    expect(["w/0", "w/1"].map(hasAdmin)).toEqual([false, false]);
    expect([kubeconfigsOf(cluster, "w/0"), restartsIn(hooks)]).toEqual([before, []]);
    cluster.model.powerOn(cluster.machineOf("w/1"));
    await allActive(cluster);
  });

  test("a worker does not take itself for an admin because a former leader that is off left plain credentials", async () => {
    const { model } = cluster;
    const [former, [{ id }]] = [followerOf(cluster, "cp"), model.view.relations("w:kube-control")];
    const old = { scope: "w/0", client_token: "admin::old", kubelet_token: "kubelet::old", proxy_token: "proxy::old" };
    const creds = JSON.stringify({ [`system:node:${cluster.nodeNameOf("w/0")}`]: old });
    await writeBag(cluster, former, id, `creds=${creds}`);
    model.powerOff(cluster.machineOf(former));

    model.configure("w", { labels: "tier=web" });
    await cluster.settle();
    expect([cluster.statusOf("w/0"), nodeOf("w/0").metadata.labels.tier]).toEqual(["active: Ready", "web"]);
    model.powerOn(cluster.machineOf(former));
    await configure("w", { labels: "" });
  });

  test("a cloud provider is refused with the command that admits it, and loses all when its name is taken out", async () => {
    await configure("cp", { "admin-applications": "e2e" });
    await addCloudProvider();
    const mend = "juju config cp admin-applications=e2e,cloud-provider";
    expect([commandIn(leaderStatus()), tokensOf(cluster, "cloud-provider/0")]).toEqual([mend, []]);
    expect((await consult(cluster, cluster.leaderOf("cp"))).faults).toMatchObject([{ code: "needs-admin", mend }]);

    await runMend(cluster, mend);
    const held = JSON.parse(cluster.model.host("cloud-provider/0").disk.read(PROVIDER_TOKENS));
    expect([isAdmin(held[0]), leaderStatus()]).toEqual([true, "active: Ready"]);

    await configure("cp", { "admin-applications": "" });
    expect([hasAdmin("cloud-provider/0"), statusFor(held[1], "GET", "/api")]).toEqual([false, 401]);
    cluster.model.removeApplication("cloud-provider");
    await allActive(cluster);
  });

  test("taints follow the option through the leader, on a Node that registers again too", async () => {
    const theirs = { key: "quarantine", effect: "NoSchedule" };
    nodeOf("w/0").spec.taints.push(theirs);
    await configure("w", { taints: "gpu=a:NoSchedule" });
    const gpu = { key: "gpu", value: "a", effect: "NoSchedule" };
    expect(nodeOf("w/0").spec.taints).toEqual([theirs, gpu]);

    cluster.daemons.objects.delete(`${NODES}/${cluster.nodeNameOf("w/1")}`);
    cluster.model.fire("w/1", "update-status");
    await allActive(cluster);
    expect(nodeOf("w/1").spec.taints).toEqual([gpu]);
  });

  test("a worker cannot shed an operator's taint, by asking for it or by listing it as its own", async () => {
    const keys = () => nodeOf("w/0").spec.taints.map(({ key }) => key);
    await configure("w", { taints: "quarantine:NoSchedule" });
    await configure("w", { taints: "" });
    expect(keys()).toEqual(["quarantine"]);

    const claim = { metadata: { annotations: { "juju.is/managed-taints.v1": "quarantine:NoSchedule" } } };
    expect(statusFor(cluster.kubeconfig("w/0").token, "PATCH", `${NODES}/machine-5`, claim)).toBe(200);
    await configure("w", { taints: "gpu:NoSchedule" });
    expect(keys()).toEqual(["quarantine", "gpu"]);
  });

  test("a reserved label comes and goes as the control plane allows, and one that is there stays", async () => {
    const [pool, role] = ["node-restriction.kubernetes.io/pool", "node-role.kubernetes.io/web"];
    for (const unit of ["w/0", "w/1"]) nodeOf(unit).metadata.labels[role] = "";
    await configure("cp", { "reserved-labels": `w:${pool}=open other:${pool}` });
    await configure("w", { labels: `${role}= ${pool}=open node.kubernetes.io/disk=ssd` });
    expect(nodeOf("w/0").metadata.labels).toMatchObject({
      [role]: "",
      [pool]: "open",
      "node.kubernetes.io/disk": "ssd",
    });

    cluster.model.configure("w", { labels: `${role}= ${pool}=secure` });
    await cluster.settle();
    expect(nodeOf("w/0").metadata.labels[pool]).toBe("open");
    expect(commandIn(cluster.statusOf("w/0"))).toBe(
      `juju config cp reserved-labels=w:${pool}=open,other:${pool},w:${pool}=secure`,
    );

    await configure("w", { labels: `${role}=` });
    expect(Object.keys(nodeOf("w/0").metadata.labels)).toSatisfy((keys) => keys.includes(role) && !keys.includes(pool));
  });

  test.each([
    ['{"node":"","labels":"oops","taints":"","registered":""}', /Cannot label and taint the Node of w\/0: "oops"/],
    [
      '{"node":"","labels":"node-role.kubernetes.io/control-plane=","taints":"gpu:NoSchedule","registered":""}',
      /^active/,
    ],
    ["[", /^active/],
  ])("the errand %s changes no Node", async (errands, status) => {
    const before = structuredClone(cluster.daemons.nodes);
    await withRequest("w/0", "kube-control", { "errands.v1": errands }, () => {
      expect(leaderStatus()).toMatch(status);
      expect(cluster.daemons.nodes).toEqual(before);
    });
  });

  test("a Node on which the API server fails holds up neither the leader nor another Node", async () => {
    let isFailing = true;
    for (const host of cluster.hostsOf("cp"))
      host.onRequest(({ url }) =>
        isFailing && url.endsWith("/nodes/machine-5") ? { status: 500, body: "too large" } : undefined,
      );
    const hasTaint = (unit) => nodeOf(unit).spec.taints.some(({ key }) => key === "new");
    await configure("w", { taints: "new:NoSchedule" });
    expect([hasTaint("w/0"), hasTaint("w/1"), leaderStatus()]).toEqual([
      false,
      true,
      expect.stringMatching(/w\/0: .*too large$/),
    ]);
    isFailing = false;
    await cluster.later();
    expect([hasTaint("w/0"), leaderStatus()]).toEqual([true, "active: Ready"]);
  });

  test("on a Kubernetes with no policies, Calico has no rights, and the leader asks for the workers' name", async () => {
    let isOld = true;
    for (const host of cluster.hostsOf("cp"))
      host.onRequest(({ url }) =>
        isOld && url.includes("/validatingadmission") ? { status: 404, body: "{}" } : undefined,
      );
    await cluster.later();
    expect(cluster.daemons.objects.has(`${RBAC}/clusterrolebindings/juju-calico-on-workers`)).toBe(false);
    await runMend(cluster, commandIn(leaderStatus()));
    expect([hasAdmin("w/0"), cluster.troubles]).toEqual([true, {}]);
    isOld = false;
    await configure("cp", { "admin-applications": "" });
    await cluster.later();
  });

  test("a worker may apply Calico's objects but not change them, and only while Calico is related", async () => {
    const object = { metadata: { name: "calico-node" }, spec: { image: "calico" } };
    cluster.daemons.objects.set(CALICO_NODE, object);
    const apply = (body) => statusFor(clientOf("w/0"), "PATCH", CALICO_NODE, body);
    expect([apply(object), apply({ spec: { image: "other" } })]).toEqual([200, 403]);

    cluster.model.refresh("calico", pluginWith("10-flannel.conflist"));
    await allActive(cluster);
    expect(apply(object)).toBe(403);
  });
});

describe("a cluster of the last release", () => {
  const idle = ({ definition }, step) => defineCharm({ ...definition, actions: {}, steps: [step], teardown: [] });
  const olderWorker = idle(CHARMS.w, async ({ model }) => {
    for (const { ownUnit } of await model.relations("kube-control")) ownUnit.update({ schema_vers: "[0,2]" });
  });
  const olderControlPlane = idle(CHARMS.cp, async ({ model }) => {
    if (!(await model.unit.isLeader())) return;
    for (const { ownApp } of await model.relations("peer")) ownApp.update({ "admins.v1": undefined });
    for (const { ownApp } of await model.relations("kube-control")) ownApp.update({ "rights.v1": undefined });
  });

  /** Every requirer has admin rights, and the control plane keeps no note of that. */
  async function upOnLastRelease(plugin = calico) {
    cluster = await up({ cp: 2, cni: true, config: { "admin-applications": "w,cloud-provider" } });
    await addCloudProvider();
    cluster.model.refresh("calico", plugin);
    cluster.model.refresh("w", olderWorker);
    cluster.model.refresh("cp", olderControlPlane);
    await cluster.settle();
    await configure("cp", { "admin-applications": "" });
  }

  async function refresh(app, charm = CHARMS[app]) {
    cluster.model.refresh(app, charm);
    return allActive(cluster);
  }

  test("with the workers refreshed first, they use their admin rights until the control plane follows", async () => {
    await upOnLastRelease();
    await refresh("w");
    await configure("w", { labels: "node-role.kubernetes.io/web=", taints: "web:NoSchedule" });
    const [before, { metadata, spec }] = [kubeconfigsOf(cluster, "w/0"), structuredClone(nodeOf("w/0"))];
    expect([metadata.labels["node-role.kubernetes.io/web"], spec.taints.length]).toEqual(["", 1]);

    const hooks = await refresh("cp");
    expect(["w/0", "cloud-provider/0"].map(hasAdmin)).toEqual([false, true]);
    expect([kubeconfigsOf(cluster, "w/0"), restartsIn(hooks)]).toEqual([before, []]);
    expect(nodeOf("w/0")).toMatchObject({ metadata: { labels: metadata.labels }, spec });
    await configure("w", { taints: "" });
    expect(nodeOf("w/0").spec.taints).toEqual([]);
  });

  test("with the control plane first, workers keep admin rights until they are refreshed, and never regain them", async () => {
    await upOnLastRelease();
    await refresh("cp");
    expect(["w/0", "cloud-provider/0"].map(hasAdmin)).toEqual([true, true]);
    expect(leaderStatus()).toMatch(/^active: Ready. Admin rights stay with cloud-provider, w from an earlier release/);
    const snapshot = structuredClone([...cluster.daemons.objects]);

    await refresh("w");
    expect(hasAdmin("w/0")).toBe(false);
    await refresh("w", olderWorker);
    for (const [path, object] of snapshot) cluster.daemons.objects.set(path, object);
    cluster.model.setLeader(followerOf(cluster, "cp"));
    await allActive(cluster);
    expect(["w/0", "cloud-provider/0"].map(hasAdmin)).toEqual([false, true]);
    expect(leaderStatus()).toMatch(/w is an older worker, which needs admin rights/);
  });

  test("an heir that has been named loses its rights with its name", async () => {
    await configure("cp", { "admin-applications": "cloud-provider" });
    await configure("cp", { "admin-applications": "" });
    expect(hasAdmin("cloud-provider/0")).toBe(false);
  });

  test("with Cilium, refreshed workers keep admin rights, and the status asks for their name", async () => {
    await upOnLastRelease(pluginWith("05-cilium.conflist"));
    for (const app of ["cp", "w"]) await refresh(app);
    expect(hasAdmin("w/0")).toBe(true);
    expect(leaderStatus()).toMatch(/ for calico\. To keep them: juju config cp admin-applications=cloud-provider,w$/);
  });
});

test("a Python cluster changes at finish-migration, and is then asked to replace the admin token", async () => {
  cluster = await up();
  await goBackToPython(cluster);
  const pythons = clientOf("cp/0");
  for (const app of ["cp", "w"]) cluster.model.refresh(app, CHARMS[app]);
  await allActive(cluster);
  expect([hasAdmin("w/0"), leaderStatus()]).toEqual([true, expect.stringMatching(/with w until finish-migration/)]);

  await act(cluster, "cp/0", "finish-migration");
  await allActive(cluster);
  expect([hasAdmin("w/0"), isAdmin(clientOf("w/0")), isAdmin(pythons)]).toEqual([false, false, true]);
  // Until etcd has shed the plain Secrets, the status is about that.
  await cluster.later(HOUR);
  await runMend(cluster, commandIn(leaderStatus()));
  expect([isAdmin(pythons), leaderStatus()]).toEqual([false, expect.not.stringContaining("admin")]);
  expectJoined(cluster, "w/0");
});
