import { describe, expect, test, vi } from "vitest";
import { etcd as charm } from "../../src/charms/etcd/charm.ts";
import { Cluster } from "../../src/partners/cluster.ts";
import { RULES } from "../../src/partners/etcd-peers.ts";
import { readFlags } from "../../src/partners/reading.ts";
import { bootAt } from "../support/world/moves.ts";
import { EtcdModel, restartedIn, SERVICE } from "./etcd-support.ts";
import { allActive, expectJoined, sansOf } from "./support.ts";

/** The last part of each unit's address, in order. A unit starts at its number plus one. */
const at = (...hosts) =>
  Object.fromEntries(hosts.flatMap((host, n) => (host ? [[`etcd/${n}`, `10.0.0.${host}`]] : [])));

const deploy = (units, config = {}) => new EtcdModel().deploy(units, charm, config);
const membersOf = ({ daemons }) => daemons.etcd.clusters.flatMap(({ members }) => [...members.values()]);

/** The first cluster and its members are still the only ones, they know where each is, and nothing is left of the move. */
function expectSettled(world, ids) {
  const units = world.model.view.units("etcd");
  const urls = units.map(({ address }) => [`https://${address.includes(":") ? `[${address}]` : address}:2380`]);
  const members = membersOf(world).sort((a, b) => a.name.localeCompare(b.name));
  expect(members.map(({ peerURLs }) => peerURLs)).toEqual(urls);
  expect(members.map(({ ID }) => ID).sort()).toEqual(ids);
  for (const { id, address } of units) {
    const host = world.model.host(id);
    expect(sansOf(world, id, "/var/snap/etcd/common")).toEqual([address, "127.0.0.1", host.hostname()].sort());
    expect(host.disk.read(RULES)).toBeUndefined();
    expect(Object.keys(host.disk.snapshot("/")).filter((path) => /redirects|set-aside/.test(path))).toEqual([]);
  }
}

const idsOf = (world) =>
  membersOf(world)
    .map(({ ID }) => ID)
    .sort();

describe.each([true, false])("with bind_to_all_interfaces=%s", (bind_to_all_interfaces) => {
  test.each([
    ["the only member moves", 1, at(51)],
    ["both of two move", 2, at(51, 52)],
    ["one of three moves", 3, at(51)],
    ["two of three move", 3, at(51, 52)],
    ["all three move", 3, at(51, 52, 53)],
    ["two of three swap", 3, at(2, 1)],
    ["each of three takes the next one's address", 3, at(2, 3, 1)],
  ])("%s, and each that moved restarts once", async (_, units, addresses) => {
    const etcd = await deploy(units, { bind_to_all_interfaces });
    const ids = idsOf(etcd);
    bootAt(etcd, addresses);
    const hooks = await etcd.allActive();
    expectSettled(etcd, ids);
    expect(restartedIn(hooks)).toEqual(Object.keys(addresses));
  });

  test("machines may move again, swap or reboot at any stage", async () => {
    const etcd = await deploy(3, { bind_to_all_interfaces });
    const ids = idsOf(etcd);
    for (let hooks = 1, isUnderWay = true; isUnderWay; hooks += 5) {
      const [a, b, c] = [10, 11, 12].map((host) => host + hooks * 3);
      bootAt(etcd, at(a, b, c));
      for (let n = 0; n < hooks; n++) isUnderWay = !!(await etcd.model.step());
      bootAt(etcd, [at(a + 3, b + 3, c + 3), at(b, c, a), at(a, b, c)][hooks % 3]);
      await etcd.allActive();
      expectSettled(etcd, ids);
    }
  });
});

test("a hook that is killed as it changes the firewall or the member list is finished by the next", async () => {
  const etcd = await deploy(3);
  const ids = idsOf(etcd);
  const isPart = (effect) => /etcd-redirects|member\/update/.test(JSON.stringify(effect));
  for (let nth = 1, wasKilled = true; wasKilled; nth += 3) {
    let seen = 0;
    const hosts = ["etcd/0", "etcd/1", "etcd/2"].map((unit) => etcd.model.host(unit));
    const stops = hosts.map((host) => host.onEffect((effect) => isPart(effect) && ++seen === nth && host.killAt(1)));
    bootAt(etcd, nth % 2 === 1 ? at(2, 3, 1) : at(1, 2, 3));
    await etcd.model.settle({ allowErrors: true });
    for (const stop of stops) stop();
    const failed = etcd.model.view.units("etcd").filter(({ failedHook }) => failedHook);
    wasKilled = failed.length > 0;
    expect(wasKilled || nth > 10).toBe(true);
    for (const { id } of failed) etcd.model.resolved(id);
    await etcd.allActive();
    expectSettled(etcd, ids);
  }
});

test("two that moved serve while the third is off, though one has its address, and it follows when it is back", async () => {
  const etcd = await deploy(3);
  const ids = idsOf(etcd);
  etcd.model.powerOff(etcd.model.view.unit("etcd/2").machine);
  etcd.daemons.network.move(new Map([[etcd.model.host("etcd/2"), "10.0.0.53"]]));
  bootAt(etcd, at(3, 52));
  await etcd.allActive();
  bootAt(etcd, at(0, 0, 53));
  await etcd.allActive();
  expectSettled(etcd, ids);
});

test("members that are found stopped, already set up for their new addresses, meet with no update-status", async () => {
  const etcd = await deploy(2);
  const ids = idsOf(etcd);
  bootAt(etcd, at(51, 52));
  for (const unit of ["etcd/0", "etcd/1"]) await etcd.model.step(unit);
  for (const unit of ["etcd/0", "etcd/1"]) etcd.model.host(unit).systemd.stop(SERVICE);
  await etcd.allActive();
  expectSettled(etcd, ids);
});

test("a learner that moves is promoted before its address is updated, which would list it as a voter", async () => {
  const etcd = await deploy(1);
  const [unit] = etcd.model.addUnits("etcd", { to: [etcd.newMachine()] });
  const host = etcd.model.host(etcd.model.view.unit(unit).machine);
  const stop = host.onEffect((effect) => JSON.stringify(effect).includes("member/promote") && host.killAt(1));
  await etcd.model.settle({ allowErrors: true });
  stop();
  const learner = membersOf(etcd).at(-1);
  expect(learner).toMatchObject({ name: "etcd1", isLearner: true });

  const [ids, urlsAsLearner] = [idsOf(etcd), new Set()];
  host.onEffect(() => learner.isLearner && urlsAsLearner.add(learner.peerURLs[0]));
  bootAt(etcd, at(51, 52));
  await etcd.allActive({ retries: 1 });
  expectSettled(etcd, ids);
  expect([...urlsAsLearner]).toEqual(["https://10.0.0.2:2380"]);
});

test("a unit that has not yet heard of a move does not put the old address back", async () => {
  const etcd = await deploy(3);
  const { model } = etcd;
  const updates = vi.spyOn(etcd.daemons.etcd.links, "update");
  bootAt(etcd, at(51, 52));
  for (let isBusy = true; isBusy; ) {
    isBusy = false;
    for (const unit of ["etcd/0", "etcd/1"]) while (await model.step(unit)) isBusy = true;
  }
  // So that it does not take its last look at the member list for current.
  model.host("etcd/2").systemd.restart(SERVICE);
  await etcd.allActive();
  expect(updates.mock.calls.map(([, , [url]]) => url).sort()).toEqual([
    "https://10.0.0.51:2380",
    "https://10.0.0.52:2380",
  ]);
});

test("one member's move touches no firewall", async () => {
  const etcd = await deploy(3);
  bootAt(etcd, at(51));
  await etcd.allActive();
  for (const unit of ["etcd/0", "etcd/1", "etcd/2"])
    expect(JSON.stringify(etcd.model.host(unit).effects)).not.toContain("etcd-redirects");
});

test("on IPv6, the control planes follow all three members, and have their objects", async () => {
  const cluster = await Cluster.up({ ipv6: true, etcd: 3, cp: 2 });
  const [ids, tokens] = [idsOf(cluster), cluster.daemons.tokens];
  bootAt(cluster, { "etcd/0": "fd00::51", "etcd/1": "fd00::52", "etcd/2": "fd00::53" });
  await allActive(cluster);
  expectSettled(cluster, ids);
  const servers = "https://[fd00::51]:2379,https://[fd00::52]:2379,https://[fd00::53]:2379";
  for (const host of cluster.hostsOf("cp")) expect(readFlags(host, "kube-apiserver")["etcd-servers"]).toBe(servers);
  expect(cluster.daemons.tokens).toEqual(tokens);
  expectJoined(cluster, "w/0");
});
