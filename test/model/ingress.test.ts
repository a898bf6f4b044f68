import { expect, test } from "vitest";
import { pythonIngress } from "../support/python-ingress.ts";
import { NOTHING, watchedCluster } from "./addons-support.ts";
import { followerOf } from "./support.ts";

const { cluster, effectsOf, configure, reset, check, leaderStatus } = await watchedCluster();
const { objects, addons } = cluster.daemons;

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
  expect(await configure("w", { [KEY]: cluster.model.host("w/1").disk.read("/root/cdk/server.key") })).toEqual(NOTHING);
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
    expect(cluster.statusOf("w/1")).toMatch(/^active: Ready. ingress-nginx is retired.*: juju config w ingress=false$/);
    expect(read("addons/ingress-daemon-set.yaml") ?? "").toBe("");

    await configure("w", { ingress: false });
    expect([ofApp("w"), ports()[1], offered(), cluster.statusOf("w/1")]).toEqual([[], [], undefined, "active: Ready"]);
    await cluster.later();
    expect(read("addons/ingress-daemon-set.yaml")).toBeUndefined();
  },
);
