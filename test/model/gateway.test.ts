/** The tests share one cluster, in order. Traefik itself runs in the lab. */
import { beforeAll, expect, test } from "vitest";
import { attributesOf, isAuthorized } from "../../src/partners/authorization.ts";
import { NODES } from "../../src/partners/objects.ts";
import { runMend } from "../support/mend.ts";
import { addArchiveTools } from "../support/world/archives.ts";
import { allActive, up } from "./support.ts";

const LABEL = "node-restriction.kubernetes.io/juju-gateway";
const DAEMON_SET = "/apis/apps/v1/namespaces/gateway-w/daemonsets/traefik";
const KINDS = "backendtlspolicies gatewayclasses gateways grpcroutes httproutes referencegrants tlsroutes".split(" ");

let cluster;
let objects;
beforeAll(async () => {
  cluster = await up({ w: 2 });
  cluster.addWorkers("other");
  await allActive(cluster);
  ({ objects } = cluster.daemons);
  for (const name of ["default", "web"]) objects.set(`/api/v1/namespaces/${name}`, { metadata: { name } });
});

const argsOf = () => objects.get(DAEMON_SET).spec.template.spec.containers[0].args.join(" ");
const marked = () => cluster.daemons.nodes.flatMap(({ metadata }) => metadata.labels[LABEL] ?? []);

function setPods(status) {
  for (const unit of cluster.unitsOf("w")) {
    const metadata = { name: `traefik-${unit.at(-1)}`, labels: { "juju.is/gateway": "w" } };
    const pod = { metadata, spec: { nodeName: cluster.nodeNameOf(unit) }, status };
    objects.set(`/api/v1/namespaces/gateway-w/pods/${metadata.name}`, pod);
  }
}

/** The fake knows no service accounts, so the bindings are read as if they named a user. */
function mayReadSecrets(namespace) {
  const asUsers = [...objects].map(([path, object]) => {
    const subjects = object.subjects?.map(({ name, namespace }) => ({ kind: "User", name: `${namespace}/${name}` }));
    return [path, { ...object, subjects }];
  });
  const attributes = attributesOf("GET", `/api/v1/namespaces/${namespace}/secrets`, new URLSearchParams());
  return isAuthorized(new Map(asUsers), { user: "gateway-w/traefik", groups: [] }, attributes);
}

test("with no way to fetch Gateway API it serves Ingresses, says so, and is not active until its pod is ready", async () => {
  let downloads = 0;
  addArchiveTools(cluster.model.host("cp/0")).onCommand("curl", () => ({
    code: ++downloads && 6,
    stderr: "Could not resolve host",
  }));
  setPods({ containerStatuses: [{ state: { waiting: { reason: "ImagePullBackOff" } } }] });
  cluster.model.configure("w", { gateway: true });
  await cluster.settle();
  expect(cluster.troubles).toEqual({
    "cp/0": expect.stringMatching(/^blocked: Gateways serve only Ingresses.*Could not resolve host/),
    "w/0": "waiting: Waiting for the gateway's pod: ImagePullBackOff",
    "w/1": "waiting: Waiting for the gateway's pod: ImagePullBackOff",
  });
  expect([downloads, marked(), argsOf().includes("kubernetesgateway")]).toEqual([1, ["w", "w"], false]);
});

test("a definition with another sum is not applied", async () => {
  const host = cluster.model.host("cp/0");
  host.onCommand("curl", (args) => host.disk.write(args.at(-1), "kind: ClusterRoleBinding"));
  await cluster.later();
  expect(cluster.statusOf("cp/0")).toMatch(/Refusing .*backendtlspolicies.yaml: its sha256 is/);
});

test("with Gateway API, it serves the namespaces that the control plane names, and reads Secrets only there", async () => {
  objects.set("/apis/gateway.networking.k8s.io/v1", { resources: KINDS.map((name) => ({ name })) });
  setPods({ conditions: [{ type: "Ready", status: "True" }] });
  await cluster.later();
  const [, command] = /^active: Ready. The gateway serves no namespace yet: (.*)/.exec(cluster.statusOf("w/1"));
  expect([cluster.troubles, mayReadSecrets("default")]).toEqual([{}, false]);
  await runMend(cluster, command);
  expect(["default", "web", "kube-system"].map(mayReadSecrets)).toEqual([true, false, false]);

  cluster.model.configure("cp", { "gateway-namespaces": "w:web w:absent other:default" });
  await allActive(cluster);
  expect(["default", "web", "kube-system"].map(mayReadSecrets)).toEqual([false, true, false]);
  expect(argsOf()).toContain("--providers.kubernetesgateway.namespaces=gateway-w,web ");
  expect(cluster.model.view.unit("w/0").ports).toEqual(["443/tcp", "80/tcp"].toSorted().toReversed());
});

test("a Node that registers anew is marked again", async () => {
  objects.delete(`${NODES}/${cluster.nodeNameOf("w/1")}`);
  for (let rounds = 0; rounds < 2; rounds++) await cluster.later();
  expect([marked(), cluster.troubles]).toEqual([["w", "w"], {}]);
});

test("switching it off takes its pods, classes and rights away", async () => {
  cluster.model.configure("w", { gateway: false });
  await allActive(cluster);
  const left = [...objects].filter(
    ([path, { metadata }]) => metadata?.labels?.["juju.is/gateway"] && !path.includes("/pods/"),
  );
  expect([marked(), left, mayReadSecrets("web")]).toEqual([[], [], false]);
});
