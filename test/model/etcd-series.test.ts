import { beforeAll, describe, expect, test } from "vitest";
import { etcd as charm } from "../../src/charms/etcd/charm.ts";
import { FATAL_SNAPSHOT_COUNT, FATAL_VERSIONS, removalOf } from "../../src/partners/etcd.ts";
import { JOB } from "../../src/partners/etcd-backups.ts";
import { ETCD_CONFIG, ETCD_DATA } from "../../src/partners/etcd-config.ts";
import { installedVersion } from "../../src/partners/etcd-series.ts";
import { readYaml } from "../../src/partners/reading.ts";
import { fakeSnapFile } from "../../src/testing/index.ts";
import { pythonEtcd } from "../support/world/etcd-python.ts";
import { EtcdModel, restartedIn, SERVICE } from "./etcd-support.ts";
import { act } from "./support.ts";

const [V34, V35, V36] = ["3.4.23", "3.5.36", "3.6.17"];
const STORE = { "3.4/stable": V34, "3.5/stable": V35, "3.6/stable": V36, "3.7/stable": "3.7.1" };
const NO_ETCDUTL = /^blocked: The snap of etcd 3.6.99 has no etcdutl/;

const deploy = (units, config = {}, channels = STORE) => new EtcdModel(channels).deploy(units, charm, config);
const unitsOf = ({ model }) => model.view.units("etcd").map(({ id }) => id);
const versionsOf = (etcd) => unitsOf(etcd).map((unit) => installedVersion(etcd.model.host(unit)));
const snapChangesIn = (hooks) =>
  hooks
    .flatMap(({ commands }) => commands.map((argv) => argv.join(" ")))
    .filter((line) => /^snap (install|refresh)/.test(line));
const progressIntervalOn = (host) => readYaml(host, ETCD_CONFIG)["experimental-watch-progress-notify-interval"];
const snapOf = (version) => fakeSnapFile({ name: "etcd", version, services: ["etcd"] });

function ask({ model }, channel) {
  model.configure("etcd", { channel });
  return model.settle();
}

function again({ model }) {
  model.updateStatus();
  return model.settle();
}

async function expectRefused(etcd, channel, status) {
  const hooks = await ask(etcd, channel);
  expect(etcd.statuses).toEqual(unitsOf(etcd).map(() => expect.stringMatching(status)));
  expect([snapChangesIn(hooks), restartedIn(hooks)]).toEqual([[], []]);
}

async function addUnit(etcd) {
  etcd.model.addUnits("etcd", { to: [etcd.newMachine()] });
  await etcd.model.settle();
}

describe("a new cluster with no option set", () => {
  test.each([
    ["a series that the charm does not know", STORE, V36],
    ["3.6 at no stable risk", { "3.4/stable": V34, "3.5/stable": V35, "3.6/edge": V36 }, V35],
    ["a 3.6 without etcdutl", { ...STORE, "3.6/stable": "3.6.99" }, V35],
    ["only 3.4", { "3.4/stable": V34, "latest/stable": "3.7.1" }, V34],
  ])("gets the newest that it can use from a store with %s", async (_, channels, version) => {
    const etcd = await deploy(2, {}, channels);
    expect(etcd.cluster.voters.map((member) => member.version)).toEqual([version, version]);
  });

  test("stays where it is once the store has more, and so does a unit that is added or takes over", async () => {
    const etcd = await deploy(1, {}, { "3.4/stable": V34 });
    Object.assign(etcd.channels, STORE);
    etcd.model.refresh("etcd", charm);
    expect(snapChangesIn(await etcd.allActive())).toEqual([]);

    etcd.model.addUnits("etcd", { to: [etcd.newMachine()] });
    etcd.model.setLeader("etcd/1");
    expect(snapChangesIn(await etcd.allActive())).toEqual(["snap install etcd --channel=3.4/stable"]);
  });
});

test.each([
  [{ channel: "3.6/stable" }, NO_ETCDUTL],
  [{ channel: "3.7/stable" }, /^blocked: Not installing etcd 3.7.1 from channel 3.7\/stable/],
])("no cluster is started on a snap that could not be looked after: %j", async (config, status) => {
  const etcd = new EtcdModel({ ...STORE, "3.6/stable": "3.6.99" });
  await expect(etcd.deploy(1, charm, config)).rejects.toThrow();
  expect([etcd.statuses[0], etcd.daemons.etcd.clusters]).toEqual([expect.stringMatching(status), []]);
});

describe.each([
  ["3.4/stable", "etcdctl", 1e9],
  ["3.5/stable", "etcdutl", undefined],
  ["3.6/stable", "etcdutl", undefined],
])("on %s", (channel, tool, progressInterval) => {
  let etcd;
  let host;
  beforeAll(async () => {
    etcd = await deploy(1, { channel });
    host = etcd.model.host("etcd/0");
  });

  test("only an etcd that cannot be asked reports the progress of watches, and none serves v2", () => {
    expect([progressIntervalOn(host), readYaml(host, ETCD_CONFIG)["enable-v2"]]).toEqual([progressInterval, undefined]);
  });

  test("a setting that etcd refuses is quoted in plain words", async () => {
    etcd.model.configure("etcd", { snapshot_count: `${FATAL_SNAPSHOT_COUNT}` });
    await etcd.model.settle();
    expect(etcd.statuses[0]).toMatch(/back on the old: [^{]*bad snapshot-count$/);
    etcd.model.configure("etcd", { snapshot_count: "auto" });
    await etcd.allActive();
  });

  test("a snapshot of v2 keys can be had only before 3.6", async () => {
    const { message } = await etcd.model.run("etcd/0", "snapshot", { "keys-version": "v2" });
    expect(message).toMatch(channel === "3.6/stable" ? /no v2 keys since 3.6/ : /^$/);
  });

  test(`a snapshot is restored, and the timer checks its own with ${tool}`, async () => {
    etcd.cluster.keys.k = "1";
    const { path } = (await act(etcd, "etcd/0", "snapshot")).snapshot;
    etcd.model.attachResource("etcd", "snapshot", host.disk.read(path));
    etcd.cluster.keys.k = "2";
    await act(etcd, "etcd/0", "restore");
    await etcd.allActive();
    expect(etcd.clusterOf("etcd/0").keys).toEqual({ k: "1" });
    await act(etcd, "etcd/0", "create-backup");
    expect(JSON.parse(host.disk.read(JOB)).restorer).toBe(`/snap/bin/etcd.${tool}`);
  });
});

test("once snapd has brought a 3.6 without etcdutl, it serves on, and restore and recovery touch nothing", async () => {
  const etcd = await deploy(1);
  const { model } = etcd;
  const host = model.host("etcd/0");
  etcd.cluster.keys.k = "1";
  model.attachResource("etcd", "snapshot", host.disk.read((await act(etcd, "etcd/0", "snapshot")).snapshot.path));
  etcd.channels["3.6/stable"] = "3.6.99";
  await host.run("snap", ["refresh", "etcd"]);
  await again(etcd);
  expect(etcd.statuses[0]).toMatch(NO_ETCDUTL);

  const [{ cluster }, log] = [etcd, host.disk.read(ETCD_DATA)];
  expect((await model.run("etcd/0", "restore")).message).toMatch("has no etcdutl");
  cluster.members.set("99", { ID: "99", name: "lost", peerURLs: [], isLearner: false });
  expect((await model.run("etcd/0", "recover-quorum", { confirm: true })).message).toMatch("has no etcdutl");
  expect([etcd.clusterOf("etcd/0"), host.disk.read(ETCD_DATA)]).toEqual([cluster, log]);
});

describe("three members on 3.4", () => {
  let etcd;
  let model;
  const machineOf = (unit) => model.view.unit(unit).machine;

  /** Resolves to the most members that were down at any moment of the change. */
  async function roll(channel) {
    let mostDown = 0;
    const look = () => (mostDown = Math.max(mostDown, etcd.cluster.voters.filter(({ host }) => !host).length));
    const stops = unitsOf(etcd).map((unit) => model.host(unit).onEffect(look));
    await ask(etcd, channel);
    for (const stop of stops) stop();
    return mostDown;
  }

  beforeAll(async () => {
    etcd = await deploy(3, { channel: "3.4/stable" }, { ...STORE, "latest/stable": V36, "3.3/stable": "3.3.27" });
    model = etcd.model;
    // As every cluster does whose health was ever checked.
    etcd.cluster.logV2();
  });

  test.each([
    ["3.6/stable", /^blocked: Not moving from etcd 3.4 to 3.6: it cannot skip a series. Set channel=3.5\/stable first/],
    ["latest/stable", /it cannot skip a series/],
    ["3.3/stable", /^blocked: Not installing etcd 3.3.27/],
    ["9.9/stable", /^blocked: The etcd snap has no channel 9.9\/stable/],
  ])("refuse channel %s before anything changes", (channel, status) => expectRefused(etcd, channel, status));

  test("are joined by a unit on their own series while channel asks for what they refuse", async () => {
    await ask(etcd, "3.6/stable");
    await addUnit(etcd);
    expect(etcd.cluster.voters.map(({ version }) => version)).toEqual([V34, V34, V34, V34]);
    model.removeUnit("etcd/3");
    await model.settle();
  });

  test("wait for one that is down", async () => {
    const [unit] = etcd.followers;
    model.powerOff(machineOf(unit));
    expect(snapChangesIn(await ask(etcd, "3.5/stable"))).toEqual([]);
    expect(model.view.unit(etcd.leader).status.message).toMatch(`${unit.replace("/", "")} is not`);
    model.configure("etcd", { channel: "auto" });
    model.powerOn(machineOf(unit));
    await etcd.allActive();
  });

  test("can call an upgrade off while one is still on 3.4", async () => {
    model.configure("etcd", { channel: "3.5/stable" });
    while (!versionsOf(etcd).includes(V35)) await model.step();
    await ask(etcd, "3.4/stable");
    await etcd.allActive();
    expect(versionsOf(etcd)).toEqual([V34, V34, V34]);
  });

  test("move to 3.5 one at a time, and then refuse to go down", async () => {
    etcd.channels["3.5/stable"] = "3.5.21";
    expect(await roll("3.5/stable")).toBe(1);
    await etcd.allActive();
    expect([versionsOf(etcd), etcd.cluster.series]).toEqual([Array(3).fill("3.5.21"), 5]);
    await expectRefused(etcd, "3.4/stable", /^blocked: Not moving from etcd 3.5 to 3.4: it cannot go down/);
  });

  test.each([
    ["3.5.21", /^blocked: .* etcd0, etcd1, etcd2 must first run 3.5.32 or later/],
    ["3.5.99", /^blocked: .* this snap has no etcdutl/],
  ])("refuse 3.6 from %s", async (version, status) => {
    etcd.channels["3.5/candidate"] = version;
    await ask(etcd, "3.5/candidate");
    await ask(etcd, "3.5/edge");
    for (const unit of unitsOf(etcd)) await model.host(unit).run("snap", ["refresh", "etcd"]);
    await expectRefused(etcd, "3.6/stable", status);
  });

  test("try a 3.6 without etcdutl once, on one unit, and never start it", async () => {
    Object.assign(etcd.channels, { "3.5/stable": V35, "3.6/edge": "3.6.99" });
    await ask(etcd, "3.5/stable");
    const started = new Set();
    const look = () => etcd.cluster.voters.map(({ version }) => started.add(version));
    const stops = unitsOf(etcd).map((unit) => model.host(unit).onEffect(look));
    expect(snapChangesIn(await ask(etcd, "3.6/edge"))).toHaveLength(1);
    for (const stop of stops) stop();

    expect(etcd.statuses).toContainEqual(expect.stringMatching(NO_ETCDUTL));
    expect([[...started], versionsOf(etcd), restartedIn(await again(etcd))]).toEqual([[V35], [V35, V35, V35], []]);
  });

  test("move to 3.6 one at a time, each with its log cleared of v2 requests, and keep their cluster", async () => {
    expect(await roll("3.6/stable")).toBe(1);
    await etcd.allActive();
    expect([versionsOf(etcd), etcd.cluster.series, etcd.daemons.etcd.clusters.length]).toEqual([[V36, V36, V36], 6, 1]);
    for (const host of unitsOf(etcd).map((unit) => model.host(unit)))
      expect([readYaml(host, ETCD_CONFIG)["snapshot-count"], host.systemd.isEnabled(SERVICE)]).toEqual([1e5, true]);
    await expectRefused(etcd, "3.7/stable", /^blocked: Not installing etcd 3.7.1/);
  });

  test("are joined on 3.6 by a unit whose machine has 3.4, with channel back on auto", async () => {
    await ask(etcd, "auto");
    const machine = etcd.newMachine();
    await model.host(machine).run("snap", ["install", "etcd", "--channel=3.4/stable"]);
    model.addUnits("etcd", { to: [machine] });
    await etcd.allActive();
    expect(etcd.cluster.voters.map(({ version }) => version)).toEqual([V36, V36, V36, V36]);
  });

  test("all go on reporting progress, since an API server that met 3.4.23 asks no later one", () => {
    expect(unitsOf(etcd).map((unit) => progressIntervalOn(etcd.model.host(unit)))).toEqual([1e9, 1e9, 1e9, 1e9]);
  });
});

describe("a snap that crashes after it has written to the log", () => {
  let etcd;
  beforeAll(async () => {
    const channels = { ...STORE, "3.5/edge": FATAL_VERSIONS[3.5], "3.6/edge": FATAL_VERSIONS[3.6] };
    etcd = await deploy(3, { channel: "3.5/stable" }, channels);
  });

  test.each(["3.5/edge", "3.6/edge"])("from %s is tried on one member, and reverted with that log", async (channel) => {
    const members = etcd.cluster.voters.map(({ ID }) => ID);
    expect(snapChangesIn(await ask(etcd, channel))).toHaveLength(1);
    expect(etcd.statuses.toSorted()).toEqual([
      expect.stringMatching(/^blocked: .* which was reverted: panic: nil pointer/),
      ...Array(2).fill(expect.stringMatching(/^waiting: Not restarting, since etcd\/\d failed/)),
    ]);
    expect(etcd.cluster.voters.map(({ ID, host, version }) => host && [ID, version])).toEqual(
      members.map((ID) => [ID, V35]),
    );
    expect(restartedIn(await again(etcd))).toEqual([]);
    await ask(etcd, "3.5/stable");
    await etcd.allActive();
  });

  test("is not reverted to an earlier series where no member can say that the cluster is still on it", async () => {
    const alone = await deploy(1, { channel: "3.5/stable" }, etcd.channels);
    await ask(alone, "3.6/edge");
    expect([alone.statuses[0], versionsOf(alone)]).toEqual([
      expect.stringMatching(/^blocked: .* is not reverted/),
      ["3.6.66"],
    ]);
    await ask(alone, "3.5/stable");
    await alone.allActive();
    expect([versionsOf(alone), alone.daemons.etcd.clusters.length]).toEqual([[V35], 1]);
  });

  test("never leaves the member on an older log, wherever its hook is killed", async () => {
    for (let nth = 1, isKilled = true; isKilled; nth += 5) {
      const alone = await deploy(1, { channel: "3.5/stable" }, etcd.channels);
      const host = alone.model.host("etcd/0");
      host.killAt(nth);
      alone.model.configure("etcd", { channel: "3.5/edge" });
      isKilled = !!(await alone.model.step("etcd/0")).error;
      host.killAt(undefined);
      await alone.model.settle({ retries: 1 });
      expect([versionsOf(alone), alone.cluster.hasQuorum], `killed at ${nth}`).toEqual([[V35], true]);
    }
  });
});

describe("one member", () => {
  test("whose v2 store holds keys stays on 3.5 until a restore has dropped them", async () => {
    const etcd = await deploy(1, { channel: "3.5/stable" });
    etcd.cluster.locks.add("keys/old");
    etcd.cluster.keys.k = "1";
    expect(snapChangesIn(await ask(etcd, "3.6/stable"))).toEqual([]);
    expect([etcd.statuses[0], restartedIn(await again(etcd))]).toEqual([expect.stringMatching("holds keys"), []]);

    const { path } = (await act(etcd, "etcd/0", "snapshot")).snapshot;
    etcd.model.attachResource("etcd", "snapshot", etcd.model.host("etcd/0").disk.read(path));
    await etcd.model.run("etcd/0", "restore");
    await again(etcd);
    await etcd.allActive();
    expect([versionsOf(etcd), etcd.cluster.keys]).toEqual([[V36], { k: "1" }]);
  });

  test("whose database has a live member down as removed stays on 3.5", async () => {
    const etcd = await deploy(1, { channel: "3.5/stable" });
    etcd.model.host("etcd/0").disk.write("/var/snap/etcd/current/member/snap/db", removalOf(etcd.cluster.voters[0].ID));
    await expectRefused(etcd, "3.6/stable", /has live members down as removed/);
  });

  test("follows the same rules for an attached snap, which a new unit must match", async () => {
    const etcd = await deploy(1, { channel: "3.4/stable" });
    async function attach(version) {
      etcd.model.attachResource("etcd", "etcd", snapOf(version));
      await etcd.model.settle();
      return [...etcd.statuses, ...versionsOf(etcd)];
    }
    expect(await attach(V36)).toEqual([expect.stringMatching("cannot skip a series. Attach a snap of 3.5 first"), V34]);
    await addUnit(etcd);
    expect(etcd.statuses[1]).toBe("blocked: The cluster runs etcd 3.4, and the etcd resource is 3.6.17: attach 3.4");

    const active = expect.stringMatching(/^active/);
    expect(await attach(V35)).toEqual([active, active, V35, V35]);
    expect(await attach("3.6.99")).toEqual([...Array(2).fill(expect.stringMatching(NO_ETCDUTL)), V35, V35]);
    expect(await attach(V36)).toEqual([active, active, V36, V36]);
  });

  test("reaches 3.6 wherever its hook is killed", async () => {
    for (let nth = 1, isKilled = true; isKilled; nth += 3) {
      const etcd = await deploy(1, { channel: "3.5/stable" });
      const host = etcd.model.host("etcd/0");
      etcd.cluster.logV2();
      host.killAt(nth);
      etcd.model.configure("etcd", { channel: "3.6/stable" });
      isKilled = !!(await etcd.model.step("etcd/0")).error;
      host.killAt(undefined);
      await etcd.model.settle({ retries: 1 });
      await again(etcd);
      await etcd.allActive();
      const outcome = [
        versionsOf(etcd),
        readYaml(host, ETCD_CONFIG)["snapshot-count"],
        host.systemd.isEnabled(SERVICE),
      ];
      expect(outcome, `killed at ${nth}`).toEqual([[V36], 1e5, true]);
    }
  });
});

describe.each(["3.4/stable", "3.5/stable"])("a cluster of the Python charm on %s", (channel) => {
  const servingV2 = (etcd) => unitsOf(etcd).map((unit) => !!readYaml(etcd.model.host(unit), ETCD_CONFIG)["enable-v2"]);

  test("serves v2 after finish-migration, from new units and on 3.5 too, until its last key is deleted", async () => {
    const etcd = new EtcdModel(STORE);
    await etcd.deploy(2, pythonEtcd(etcd.daemons.etcd, {}, channel));
    etcd.cluster.locks.add("keys/coreos.com");
    etcd.model.refresh("etcd", charm);
    await etcd.allActive();
    await act(etcd, etcd.leader, "finish-migration");
    await addUnit(etcd);
    expect(servingV2(etcd)).toEqual([true, true, true]);

    await ask(etcd, "3.5/stable");
    await expectRefused(etcd, "3.6/stable", /^blocked: .* ends the v2 API, which still holds \/coreos.com/);
    await ask(etcd, "3.5/stable");
    etcd.model.host("etcd/0").systemd.stop(SERVICE);
    await again(etcd);
    expect(servingV2(etcd)).toEqual([true, true, true]);

    etcd.cluster.locks.clear();
    expect([restartedIn(await again(etcd)), servingV2(etcd)]).toEqual([unitsOf(etcd), [false, false, false]]);
  });

  test("keeps its series and its v2 API, for new units too, and goes to 3.6 only after finish-migration", async () => {
    const etcd = new EtcdModel(STORE);
    await etcd.deploy(2, pythonEtcd(etcd.daemons.etcd, {}, channel));
    etcd.model.refresh("etcd", charm);
    await etcd.allActive();
    await addUnit(etcd);
    expect(versionsOf(etcd)).toEqual(Array(3).fill(STORE[channel]));
    expect(servingV2(etcd)).toEqual([true, true, true]);

    await ask(etcd, "3.5/stable");
    await expectRefused(etcd, "3.6/stable", /Run finish-migration/);
    await act(etcd, etcd.leader, "finish-migration");
    await etcd.allActive();
    expect(versionsOf(etcd)).toEqual([V36, V36, V36]);
  });
});
