import { beforeAll, describe, expect, test } from "vitest";
import { ETCD_DATA } from "../../src/partners/etcd-config.ts";
import { readFlags } from "../../src/partners/reading.ts";
import { ubuntu } from "../support/world/cloud-provider.ts";
import { allActive, followerOf, restartsIn, up } from "./support.ts";

/** There has only ever been one cluster, and its voters and the API server's list are exactly the units. */
function expectMembers(cluster, count) {
  const units = cluster.model.view.units("etcd");
  expect(units).toHaveLength(count);
  expect(cluster.daemons.etcd.clusters.map(({ voters }) => voters.length)).toEqual([count]);
  expect(cluster.memberNames).toEqual(units.map(({ id }) => id.replace("/", "")).sort());
  expect(readFlags(cluster.model.host("cp/0"), "kube-apiserver")["etcd-servers"].split(",").sort()).toEqual(
    units.map(({ address }) => `https://${address}:2379`).sort(),
  );
}

describe("after a unit is removed", () => {
  let cluster;
  let machine;

  test("statuses are true at each step, and a new unit joins", async () => {
    cluster = await up({ etcd: 2, w: 0 });
    machine = cluster.machineOf("etcd/1");
    cluster.model.deploy(ubuntu, { to: [machine] });
    cluster.model.removeUnit("etcd/1");
    await allActive(cluster);
    expectMembers(cluster, 1);

    cluster.addUnit("etcd");
    await allActive(cluster);
    expectMembers(cluster, 2);
  });

  test("a unit on the old machine joins too, with the removed member's data set aside", async () => {
    const { disk } = cluster.model.host(machine);
    const leftover = disk.read(ETCD_DATA);
    cluster.model.addUnits("etcd", { to: [machine] });
    await allActive(cluster);

    expectMembers(cluster, 3);
    expect(Object.values(disk.snapshot("/var/snap/etcd/common/set-aside"))).toEqual([leftover]);
    expect(disk.read(ETCD_DATA)).not.toBe(leftover);
  });

  test("so does one that follows a forced removal, which ran no hook", async () => {
    cluster.model.removeUnit("etcd/3", { force: true, noWait: true });
    cluster.model.addUnits("etcd", { to: [machine] });
    await allActive(cluster);
    expectMembers(cluster, 3);
  });
});

test("from 3 to 5, restarting no other member, and then without the first three", async () => {
  const cluster = await up({ etcd: 3, w: 0 });
  expectMembers(cluster, 3);
  for (const count of [4, 5]) {
    const unit = cluster.addUnit("etcd");
    const restarts = restartsIn(await allActive(cluster)).filter((restart) => restart.startsWith("etcd/"));
    expect(new Set(restarts)).toEqual(new Set([`${unit} snap.etcd.etcd.service`]));
    expectMembers(cluster, count);
  }
  for (const n of [0, 1, 2]) {
    cluster.model.removeUnit(`etcd/${n}`);
    await allActive(cluster);
    expectMembers(cluster, 4 - n);
  }
});

describe("a cluster that grows to five", () => {
  let cluster;
  beforeAll(async () => {
    cluster = await up({ etcd: 3, w: 0 });
  });

  test("a new leader, a rebooted founder and two units at once make one cluster of five", async () => {
    const { founder } = cluster.bags("etcd:cluster").etcd.applicationData;
    cluster.model.setLeader(followerOf(cluster, "etcd"));
    cluster.model.reboot(cluster.machineOf(founder));
    cluster.addUnit("etcd");
    cluster.addUnit("etcd");
    await allActive(cluster);
    expectMembers(cluster, 5);
  });

  test("a member that the quorum depends on does not leave until the cluster can spare it", async () => {
    const machines = ["etcd/0", "etcd/2"].map((unit) => cluster.machineOf(unit));
    for (const machine of machines) cluster.model.powerOff(machine);
    cluster.model.removeUnit("etcd/1");
    await expect(cluster.settle()).rejects.toThrow(/etcd\/1 failed in stop.*would lose its quorum/);
    await cluster.settle({ allowErrors: true });
    expect(cluster.memberNames).toEqual(["etcd0", "etcd1", "etcd2", "etcd3", "etcd4"]);
    expect(cluster.whoIs("cp/0", "client")).toBe("admin");

    for (const machine of machines) cluster.model.powerOn(machine);
    await cluster.settle({ retries: 1 });
    expectMembers(cluster, 4);
    expect(cluster.troubles).toEqual({});
  });
});

test("a leader that leaves beside a member that was forced out is not stuck for good", async () => {
  const cluster = await up({ etcd: 3, w: 0 });
  const { model } = cluster;
  model.setLeader("etcd/1");
  await cluster.settle();
  model.removeUnit("etcd/0", { force: true, noWait: true });
  model.removeUnit("etcd/1");
  await cluster.settle({ allowErrors: true });
  expect(cluster.troubles).toEqual({ "etcd/1": 'error: hook failed: "stop"' });

  model.updateStatus();
  await cluster.settle({ retries: 3 });
  expect([cluster.unitsOf("etcd"), cluster.memberNames]).toEqual([["etcd/2"], ["etcd2"]]);
});
