/** As an author outside this repository would write it. docs/how-to/test-against-a-cluster.md shows the same code. */
import { describe, expect, test } from "vitest";
import {
  type Context,
  defineCharm,
  ensureFile,
  httpsUrl,
  installPackages,
  installSnap,
  type None,
  PUBLIC,
  parseCidr,
  waiting,
} from "../../src/index.ts";
import { certificatesRequirer, cniRequirer, kubeControlRequirer } from "../../src/interfaces/index.ts";
import { Cluster, worker } from "../../src/partners/index.ts";
import type { FakeHost } from "../../src/testing/index.ts";

describe("a network plugin", () => {
  const requires = { cni: cniRequirer };

  async function setUpNetwork({ host, relations }: Context<None, typeof requires>) {
    if (!(await relations.cni.nodeFacts())) throw waiting("Waiting for the node's kubeconfig");
    ensureFile(host.files, { path: "/etc/cni/net.d/10-mesh.conflist", content: "{}", mode: PUBLIC });
    await relations.cni.publish({ cidrs: [parseCidr("10.42.0.0/16")], configFile: "10-mesh.conflist" });
  }

  const about = { name: "mesh", summary: "A pod network", description: "A pod network" };
  const mesh = defineCharm({ ...about, subordinate: true, requires, steps: [setUpNetwork] });

  test("the plugin gives the cluster its pod network", async () => {
    const cluster = await Cluster.up({ cni: "awaited" });
    expect(cluster.statusOf("w/0")).toMatch(/^blocked: Missing cni relation/);

    cluster.deploy(mesh);
    cluster.integrate("cp:cni", "mesh");
    cluster.integrate("w:cni", "mesh");
    await cluster.settle();

    expect(cluster.troubles).toEqual({});
    expect(cluster.objectAt(`/api/v1/nodes/${cluster.nodeNameOf("w/0")}`)).toMatchObject({
      status: { conditions: [{ type: "Ready", status: "True" }] },
    });
  });

  test("one that announces a network and sets up none leaves the nodes waiting", async () => {
    async function announce({ model }: Context) {
      for (const { ownUnit } of await model.relations("cni"))
        ownUnit.update({ cidr: "10.42.0.0/16", "cni-conf-file": "10-mesh.conflist" });
    }
    const cluster = new Cluster({ cni: "awaited" });
    cluster.deploy(defineCharm({ ...about, subordinate: true, requires, steps: [announce] }));
    for (const app of ["cp", "w"]) cluster.integrate(`${app}:cni`, "mesh");
    await cluster.settle();
    expect(cluster.troubles["w/0"]).toMatch(/^waiting: Node machine-4 is not Ready: its network plugin/);
  });
});

describe("a cloud charm", () => {
  const CLASSES = "/apis/storage.k8s.io/v1/storageclasses";

  const requires = { "kube-control": kubeControlRequirer, certificates: certificatesRequirer };
  type Disks = Context<None, typeof requires>;

  async function signIn({ model, relations, report }: Disks) {
    const { facts, tokens } = await relations["kube-control"].obtain(model.unit.name, "system:masters");
    const { ca } = await relations.certificates.install({ commonName: "disks.test", sans: [] }, "/etc/disks", report);
    return { url: facts.apiServers.map(httpsUrl)[0], ca, token: tokens[0].client };
  }

  async function addStorageClass({ host, need }: Disks) {
    const { url, ca, token } = await need(signIn);
    const { status } = await host.request({
      method: "PATCH",
      url: `${url}${CLASSES}/fast?fieldManager=disks`,
      headers: { authorization: `Bearer ${token}`, "content-type": "application/apply-patch+yaml" },
      tls: { ca },
      body: JSON.stringify({
        apiVersion: "storage.k8s.io/v1",
        kind: "StorageClass",
        metadata: { name: "fast" },
        provisioner: "disks.example.com",
      }),
    });
    if (status >= 300) throw waiting(`The API server answered ${status}`);
  }

  const disks = defineCharm({
    name: "disks",
    summary: "A cloud's disks",
    description: "A cloud's disks",
    requires,
    steps: [addStorageClass],
  });

  test("the charm adds its storage class once it has admin rights", async () => {
    const cluster = await Cluster.up();
    cluster.deploy(disks);
    cluster.integrate("disks:kube-control", "cp");
    cluster.integrate("disks:certificates", "ca");
    await cluster.settle();
    expect(cluster.statusOf("disks/0")).toMatch(/^blocked: Refused .* juju config cp admin-applications=disks$/);
    expect(cluster.objectsIn(CLASSES)).toEqual([]);

    cluster.model.configure("cp", { "admin-applications": "disks" });
    await cluster.settle();
    expect(cluster.troubles).toEqual({});
    expect(cluster.objectsIn(CLASSES)).toMatchObject([{ provisioner: "disks.example.com" }]);
  });
});

test("every machine has the snaps, packages and commands that a test gives it", async () => {
  async function install({ host }: Context) {
    await installPackages(host, ["wireguard"]);
    await installSnap(host, { name: "meshctl", classic: false }, "1/stable");
    if ((await host.run("meshctl", ["up"])).code !== 0) throw waiting("Waiting for the mesh");
  }
  const cluster = new Cluster({
    snaps: { meshctl: { channels: { "1/stable": "1.0" } } },
    packages: { wireguard: { files: { "/usr/bin/wg": "" } } },
    setUp: (host: FakeHost) => host.onCommand("meshctl", () => "ok\n"),
  });
  cluster.deploy(defineCharm({ name: "gateway", summary: "A gateway", description: "A gateway", steps: [install] }));
  cluster.addUnit("w");
  await cluster.settle();

  expect(cluster.troubles).toEqual({});
  expect(cluster.model.host("gateway/0").disk.stat("/usr/bin/wg")).toBeDefined();
  const addresses = cluster.model.view.machines().flatMap(({ addresses }) => addresses);
  expect(addresses).toEqual([...new Set(addresses)]);
  expect(cluster.model.view.application("w").charm).toEqual(worker.description);
});
