/** Charms that share a machine, and machines that change their names. */
import { expect, test } from "vitest";
import { CHARMS } from "../../src/partners/cluster.ts";
import { readSettings } from "../../src/partners/reading.ts";
import { act, allActive, expectJoined, restartsIn, sansOf, up } from "./support.ts";

function deployBalancer(cluster, unit) {
  cluster.model.deploy(CHARMS.lb, { name: "lb", to: [cluster.machineOf(unit)] });
  cluster.integrate("lb:certificates", "ca:client");
  for (const side of ["internal", "external"]) cluster.integrate(`cp:loadbalancer-${side}`, "lb:lb-consumers");
}

test("a balancer beside an API server leaves it its port, and workers know of every server", async () => {
  const cluster = await up({ cp: 2, config: { sysctl: "net.ipv4.tcp_retries2: 9" } });
  deployBalancer(cluster, "cp/0");
  await allActive(cluster);
  const host = cluster.model.host("cp/0");
  expect(cluster.statusOf("lb/0")).toBe("active: Ready. Port 6443 is left to the backend on this machine");
  expect(host.disk.read("/etc/nginx/nginx.conf").match(/(?<=listen 0\.0\.0\.0:)\d+/g)).toEqual(["443"]);
  expect(readSettings(cluster.model.host("w/0"), "api-failover").servers).toHaveLength(2);
  expect(host.disk.read("/proc/sys/net/ipv4/tcp_retries2")).toBe("9\n");
  expectJoined(cluster, "w/0");
});

test("a port that another program has is named with its holder, by the balancer and by the gateway", async () => {
  const cluster = await up();
  const host = cluster.model.host("w/0");
  host.disk.write("/proc/net/tcp", "   0: 00000000:01BB 00000000:0000 0A 0\n");
  host.onCommand("ss", () => 'LISTEN 0 511 *:https *:* users:(("apache2",pid=7,fd=4))\n');
  deployBalancer(cluster, "w/0");
  cluster.model.configure("w", { gateway: true });
  await cluster.settle();
  for (const unit of ["lb/0", "w/0"])
    expect(cluster.statusOf(unit)).toMatch(/^blocked: .*needs port 443, which is taken by apache2/);
});

test.each([
  ["etcd", "etcd/0", "etcd"],
  ["w", "cp/0", "kubelet"],
])("another %s on the machine of %s touches nothing, even as it is removed", async (charm, holder, thing) => {
  const cluster = await up();
  const { model } = cluster;
  model.deploy(CHARMS[charm], { name: "rival", to: [cluster.machineOf(holder)] });
  const hooks = await cluster.settle();
  expect(cluster.statusOf("rival/0")).toMatch(`blocked: This machine's ${thing} is ${holder}'s`);
  model.removeUnit("rival/0");
  hooks.push(...(await allActive(cluster)));
  expect([cluster.unitsOf("rival"), hooks.flatMap(({ commands }) => commands)]).toEqual([[], []]);
});

test("a control plane leaves snapd's timer to an operator who has set etcd's", async () => {
  const cluster = await up({ w: 0 });
  const host = cluster.model.host("cp/0");
  cluster.model.deploy(CHARMS.etcd, {
    name: "beside",
    to: [cluster.machineOf("cp/0")],
    config: { snapd_refresh: "fri,23:00" },
  });
  await allActive(cluster);
  await cluster.later();
  expect((await host.run("snap", ["get", "system", "refresh.timer"])).stdout).toBe("fri,23:00");
});

test("a Node keeps its name when its host is given another", async () => {
  const cluster = await up();
  const before = cluster.nodeNames;
  for (const unit of ["cp/0", "w/0"]) cluster.model.host(unit).hostname = () => `renamed-${unit.replace("/", "-")}`;
  expect([restartsIn(await cluster.later()), cluster.troubles, cluster.nodeNames]).toEqual([[], {}, before]);
});

test("every worker has the application's extra_sans, and none another's own name", async () => {
  const cluster = await up({ w: 2 });
  cluster.model.configure("w", { extra_sans: "nodes.example.test 10.0.9.9" });
  await allActive(cluster);
  for (const unit of ["w/0", "w/1"])
    expect(sansOf(cluster, unit)).toEqual(expect.arrayContaining(["nodes.example.test", "10.0.9.9"]));

  cluster.model.configure("w", { extra_sans: cluster.nodeNameOf("w/0") });
  await cluster.settle();
  expect(cluster.troubles).toEqual({ "w/1": expect.stringMatching(/^blocked: .*belongs to w\/0/) });
});

test("a kubeconfig with a lifetime ends by itself, or with the admin's token", async () => {
  const cluster = await up({ w: 0 });
  async function fetch(lifetime) {
    const { kubeconfig, user } = await act(cluster, "cp/0", "get-kubeconfig", { lifetime });
    const access = { ...cluster.kubeconfig("cp/0"), token: JSON.parse(kubeconfig).users[0].user.token };
    return () => cluster.daemons.whoAmI(cluster.model.host("cp/0"), access) === user;
  }
  const [brief, long] = [await fetch("1h"), await fetch("1d")];
  expect([brief(), long()]).toEqual([true, true]);
  await cluster.later(61 * 60_000);
  expect([brief(), long()]).toEqual([false, true]);
  await act(cluster, "cp/0", "rotate-tokens", { admin: true });
  expect(long()).toBe(false);
});
