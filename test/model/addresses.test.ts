import { beforeAll, describe, expect, test } from "vitest";
import { defineCharm, endpoint, option } from "../../src/juju/index.ts";
import { Cluster } from "../../src/partners/cluster.ts";
import { readFlags, readYaml, toAccess } from "../../src/partners/reading.ts";
import { namesAskedIn } from "../support/world/certificates.ts";
import { act, allActive, expectJoined, kubeconfigsOf, restartsIn, sansOf, up } from "./support.ts";

const LB_TLS = "/srv/kubernetes";
const FRONTS = [
  ["10.100.0.99", "ha-cluster-vip", "https://10.100.0.99"],
  ["fd00::99", "ha-cluster-vip", "https://[fd00::99]"],
  ["api.example.test", "ha-cluster-dns", "https://api.example.test"],
];

/** Workers and the admin are all given `origin`, and get through to the API server by it. */
async function expectFront(cluster, origin) {
  await allActive(cluster);
  expect(kubeconfigsOf(cluster, "w/0").map(({ url }) => url)).toEqual(Array(3).fill(`${origin}:6443`));
  expectJoined(cluster, "w/0");
  const admin = toAccess(JSON.parse((await act(cluster, "cp/0", "get-kubeconfig")).kubeconfig));
  expect(admin.url).toBe(`${origin}:443`);
  expect(cluster.daemons.whoAmI(cluster.model.host("w/0"), admin)).toBe("admin");
}

describe("a balancer's front address", () => {
  let cluster;
  beforeAll(async () => {
    cluster = await up({ lb: 1 });
    cluster.addHacluster("lb");
    await allActive(cluster);
  });

  test("kubeconfigs and certificates follow loadbalancer-ips as it is set, changed and cleared", async () => {
    const named = () =>
      [sansOf(cluster, "lb/0", LB_TLS), sansOf(cluster, "cp/0")].map((sans) =>
        sans.filter((san) => FRONTS.some(([address]) => address === san)),
      );
    for (const [address, , origin] of FRONTS) {
      cluster.route(address, "lb");
      cluster.model.configure("lb", { "loadbalancer-ips": address });
      await expectFront(cluster, origin);
      expect(named()).toEqual([[address], [address]]);
    }
    cluster.model.configure("lb", { "loadbalancer-ips": "" });
    await expectFront(cluster, `https://${cluster.model.view.unit("lb/0").address}`);
    expect(named()).toEqual([[], []]);
  });

  test("hacluster with no VIP, and stray spaces in extra_sans, make no empty SAN", async () => {
    cluster.model.configure("lb", { extra_sans: " api.example.test  10.0.0.9 " });
    await allActive(cluster);
    const expected = [
      cluster.nodeNameOf("lb/0"),
      cluster.model.view.unit("lb/0").address,
      "10.0.0.9",
      "127.0.0.1",
      "api.example.test",
    ].sort();
    expect(sansOf(cluster, "lb/0", LB_TLS)).toEqual(expected);
    expect(await namesAskedIn(cluster.bags("lb:certificates").lb.unitData["lb/0"])).toEqual(expected);
  });

  test.each(FRONTS)("hacluster's %s reaches every kubeconfig as one address", async (address, name, origin) => {
    if (name === "ha-cluster-vip") cluster.routeVip(address);
    else cluster.route(address, "lb");
    cluster.model.configure("lb", { "ha-cluster-vip": "", extra_sans: "", [name]: address });
    await expectFront(cluster, origin);
  });

  test("all three balancers already proxy when the VIP's holder loses power", async () => {
    cluster.addUnit("lb");
    cluster.addUnit("lb");
    cluster.routeVip("10.100.0.99");
    cluster.model.configure("lb", { "ha-cluster-dns": "", "ha-cluster-vip": "10.100.0.99" });
    // A worker may be told of the address before any machine holds it.
    await cluster.settle();
    await cluster.later();
    await expectFront(cluster, "https://10.100.0.99");

    for (const unit of ["lb/0", "lb/1", "lb/2"]) {
      expectJoined(cluster, "w/0");
      cluster.model.powerOff(cluster.machineOf(unit));
    }
    expect(cluster.whoIs("w/0")).toBeUndefined();
  });
});

describe("a balancer that ends TLS, as the last release did", () => {
  let cluster;
  const endsTls = () => cluster.model.host("lb/0").disk.read("/etc/nginx/nginx.conf").includes("ssl_certificate");
  const configure = (config) => {
    cluster.model.configure("lb", config);
    return cluster.settle();
  };
  beforeAll(async () => {
    cluster = await up({ cp: 2, lb: 1 });
    await configure({ "tls-passthrough": false, "nginx-http-config": "deny: 10.9.9.9" });
  });

  test("goes on while it has directives for HTTP, which may keep strangers out", async () => {
    cluster.model.configure("lb", {}, { reset: ["tls-passthrough"] });
    await cluster.settle();
    expect([endsTls(), cluster.statusOf("lb/0")]).toEqual([
      true,
      expect.stringMatching(/ends here: nginx-http-config/),
    ]);
  });

  test("stops only once every API server has its names, and no client of those fails on the way", async () => {
    cluster.route("api.example.test", "lb");
    cluster.model.powerOff(cluster.machineOf("cp/1"));
    await configure({ extra_sans: "api.example.test" });
    await configure({ "nginx-http-config": "" });
    const status = "active: Ready. TLS ends here: cp/1 has yet to certify this unit's names";
    expect([endsTls(), cluster.statusOf("lb/0")]).toEqual([true, status]);

    cluster.model.powerOn(cluster.machineOf("cp/1"));
    await allActive(cluster);
    expect([endsTls(), cluster.statusOf("lb/0")]).toEqual([false, "active: Ready"]);
    cluster.model.powerOff(cluster.machineOf("cp/0"));
    const access = { ...cluster.kubeconfig("w/0"), url: "https://api.example.test:443" };
    expect(cluster.daemons.whoAmI(cluster.model.host("w/0"), access)).toMatch(/^system:node:/);
  });

  test("and a name that is added later does not bring it back", async () => {
    await configure({ extra_sans: "new.example.test" });
    expect([endsTls(), sansOf(cluster, "cp/0").includes("new.example.test")]).toEqual([false, false]);
  });
});

test("a worker that fails over between balancers verifies each of them, though they end TLS", async () => {
  const cluster = await up({ lb: 2 });
  cluster.model.configure("lb", { "tls-passthrough": false });
  await allActive(cluster);
  expect(cluster.kubeconfig("w/0").url).toBe("https://127.0.0.1:16443");
  for (const unit of ["lb/0", "lb/1"]) {
    expectJoined(cluster, "w/0");
    cluster.model.powerOff(cluster.machineOf(unit));
  }
  expect(cluster.whoIs("w/0")).toBeUndefined();
});

/** Answers with its option, however malformed, and sends a certificate request that makes no sense. */
const oldBalancer = defineCharm({
  name: "old",
  summary: "An older balancer",
  description: "An older balancer",
  options: { answer: option.string({ description: "The address, as JSON", default: '"10.100.0.98"' }) },
  provides: { "lb-consumers": endpoint({ interface: "loadbalancer" }) },
  requires: { certificates: endpoint({ interface: "tls-certificates" }) },
  steps: [
    async ({ model, options }) => {
      for (const { ownApp } of await model.relations("lb-consumers"))
        ownApp.update({ version: "1", "response_api-server-internal": `{"address": ${options.answer}}` });
      for (const { ownUnit } of await model.relations("certificates"))
        ownUnit.update({ common_name: "old", certificate_name: "old", sans: '["", "[1, 2]"', cert_requests: "7" });
    },
  ],
});

test("an old balancer's malformed addresses are mended, and its bad request holds nobody up", async () => {
  const cluster = new Cluster({ cni: false });
  cluster.model.deploy(oldBalancer, { to: [cluster.newMachine()] });
  cluster.integrate("cp:loadbalancer-internal", "old");
  cluster.integrate("old", "ca:client");
  for (const address of ["10.100.0.99", "10.100.0.98"]) cluster.route(address, "cp");
  for (const [answer, address] of [
    ["[10.100.0.99]", "10.100.0.99"],
    ["['10.100.0.98']", "10.100.0.98"],
    [["10.100.0.99"], "10.100.0.99"],
  ]) {
    cluster.model.configure("old", { answer: JSON.stringify(answer) });
    await allActive(cluster);
    expect(cluster.kubeconfig("w/0", "proxy").url).toBe(`https://${address}:6443`);
    expectJoined(cluster, "w/0");
  }
});

test("a node has one IP per family in a stable order, and the certificate has both service IPs", async () => {
  const cluster = new Cluster({ cni: false, w: 0, config: { "service-cidr": "10.152.183.0/24,fd98::/112" } });
  const machine = cluster.newMachine({ addresses: ["10.0.0.50/24", "10.0.1.50/24", "fd00::50/64"] });
  cluster.addWorkers("w", { to: [machine] });
  await allActive(cluster);
  expect(readFlags(cluster.model.host("w/0"), "kubelet")["node-ip"]).toBe("10.0.0.50,fd00::50");
  expect(sansOf(cluster, "cp/0")).toEqual(expect.arrayContaining(["10.152.183.1", "fd98::1"]));

  cluster.model.setAddresses(machine, ["10.0.0.50/24", "fd00::50/64", "10.0.1.50/24"]);
  expect(restartsIn(await cluster.later())).toEqual([]);
});

test("on IPv6 alone, URLs and nginx have brackets and SANs have none", async () => {
  const cluster = await up({ ipv6: true, etcd: 2, lb: 1 });
  const { model } = cluster;
  expect(readYaml(model.host("etcd/1"), "/var/snap/etcd/common/etcd.conf.yml")).toMatchObject({
    "advertise-client-urls": "https://[fd00::3]:2379",
    "initial-advertise-peer-urls": "https://[fd00::3]:2380",
  });
  expect(readFlags(model.host("cp/0"), "kube-apiserver")).toMatchObject({
    "advertise-address": "fd00::4",
    "etcd-servers": "https://[fd00::2]:2379,https://[fd00::3]:2379",
  });
  expect(model.host("lb/0").disk.read("/etc/nginx/nginx.conf")).toContain("server [fd00::4]:6443 ");
  await expectFront(cluster, "https://[fd00::5]");

  const sans = [
    sansOf(cluster, "etcd/1", "/var/snap/etcd/common"),
    sansOf(cluster, "cp/0"),
    sansOf(cluster, "lb/0", LB_TLS),
  ];
  expect(sans.flat()).toEqual(expect.arrayContaining(["fd00::3", "fd00::4", "fd00::5"]));
  expect(sans.join()).not.toContain("[");
});

test("a VIP that Juju lists first is never taken for the control plane's own address", async () => {
  const cluster = new Cluster({ cni: false, config: { "ha-cluster-vip": "10.0.0.99" } });
  const { address, machine } = cluster.model.view.unit("cp/0");
  cluster.model.setAddresses(machine, ["10.0.0.99/24", `${address}/24`]);
  cluster.addHacluster("cp");
  cluster.routeVip("10.0.0.99");
  await allActive(cluster);

  const host = cluster.model.host("cp/0");
  expect(readFlags(host, "kube-apiserver")["advertise-address"]).toBe(address);
  expect(readFlags(host, "kubelet")["node-ip"]).toBe(address);
  expect(cluster.kubeconfig("w/0").url).toBe("https://10.0.0.99:6443");

  cluster.model.setAddresses(machine, [`${address}/24`]);
  expect(restartsIn(await cluster.later())).toEqual([]);
});
