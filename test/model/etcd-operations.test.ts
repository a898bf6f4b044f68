import { beforeAll, describe, expect, test } from "vitest";
import { FATAL_SNAPSHOT_COUNT } from "../../src/partners/etcd.ts";
import { ETCD_CONFIG, ETCD_DATA } from "../../src/partners/etcd-config.ts";
import { readYaml } from "../../src/partners/reading.ts";
import { archiveOf, contentsOf } from "../support/world/archives.ts";
import { databaseOf } from "../support/world/etcd-tools.ts";
import { EtcdModel, restartedIn, SERVICE } from "./etcd-support.ts";
import { act } from "./support.ts";

const UNITS = ["etcd/0", "etcd/1", "etcd/2"];

let etcd;
let model;
beforeAll(async () => {
  etcd = await new EtcdModel({ "3.4/stable": "3.4.23" }).deploy(3);
  model = etcd.model;
});

const machineOf = (unit) => model.view.unit(unit).machine;
const holder = () =>
  JSON.parse(model.view.relations("etcd:cluster")[0].ends[0].applicationData["charm.v1.turn"] ?? "{}").unit;

describe("restarts", () => {
  test("new ports reach every member, each restarting once, in its turn and not as etcd's leader", async () => {
    const seen = [];
    const stops = UNITS.map((unit) =>
      model.host(unit).onEffect((effect) => {
        if (JSON.stringify(effect).includes(`"restart","${SERVICE}"`))
          seen.push([holder() === unit || unit === etcd.leader, etcd.cluster.leader.host === model.host(unit)]);
      }),
    );
    model.configure("etcd", { port: 12379, management_port: 12380 });
    expect(restartedIn(await etcd.allActive())).toEqual(UNITS);
    for (const stop of stops) stop();

    expect(seen).toEqual(UNITS.map(() => [true, false]));
    expect(etcd.cluster.voters.map(({ peerURLs, clientURLs }) => `${peerURLs} ${clientURLs}`).sort()).toEqual(
      [1, 2, 3].map((n) => `https://10.0.0.${n}:12380 https://10.0.0.${n}:12379`),
    );
  });

  test("wait while the quorum depends on the member, and management_port waits for a quorum", async () => {
    model.powerOff(machineOf("etcd/2"));
    model.configure("etcd", {}, { reset: ["port", "management_port"] });
    expect(restartedIn(await model.settle())).toEqual([]);
    expect(etcd.statuses).toContainEqual(expect.stringMatching(/^waiting: Waiting to restart: .* quorum/));

    model.powerOff(machineOf("etcd/1"));
    model.updateStatus();
    expect(restartedIn(await model.settle())).toEqual([]);
    expect(etcd.statuses[0]).toBe("waiting: Waiting to change management_port: no member has a quorum");

    for (const unit of UNITS.slice(1)) model.powerOn(machineOf(unit));
    model.updateStatus();
    await etcd.allActive();
    expect(etcd.cluster.voters.map(({ peerURLs }) => peerURLs[0].slice(-5))).toEqual([":2380", ":2380", ":2380"]);
  });

  test("stop at a member that does not come up, which goes back and holds up no new CA, until the option is corrected", async () => {
    const counts = () => UNITS.map((unit) => readYaml(model.host(unit), ETCD_CONFIG)["snapshot-count"]);
    model.configure("etcd", { snapshot_count: `${FATAL_SNAPSHOT_COUNT}` });
    const [unit, ...others] = new Set(restartedIn(await model.settle()));
    expect([others, counts(), etcd.cluster.voters.every(({ host }) => host)]).toEqual([[], [1e5, 1e5, 1e5], true]);
    expect(etcd.statuses.toSorted()).toEqual([
      expect.stringMatching(/^blocked: .* back on the old: .*bad snapshot-count/),
      ...Array(2).fill(`waiting: Not restarting, since ${unit} failed on the new settings`),
    ]);
    model.clock.advance(3_600_000);
    model.updateStatus();
    expect(restartedIn(await model.settle())).toEqual([]);

    const rootsOn = (unit) => model.host(unit).disk.read("/var/snap/etcd/common/ca.crt");
    const before = rootsOn(unit);
    await act(etcd, etcd.leader, "rotate-ca");
    await model.settle();
    const after = UNITS.map(rootsOn);
    expect([new Set(after).size, after[0].match(/BEGIN/g).length, counts()]).toEqual([1, 1, [1e5, 1e5, 1e5]]);
    expect(after[0]).not.toBe(before);

    model.configure("etcd", { snapshot_count: "5000" });
    expect([restartedIn(await etcd.allActive()), counts()]).toEqual([UNITS, [5000, 5000, 5000]]);
  });

  test("for a snap that cannot be installed are tried on one unit", async () => {
    const unreachable = { code: 1, stderr: "error: download failed" };
    for (const unit of UNITS)
      model.host(unit).onCommand("snap", ([verb], { next }) => (verb === "refresh" ? unreachable : next()));
    model.configure("etcd", { channel: "3.4/edge" });
    await model.settle();
    expect(etcd.statuses.map((status) => status.split(":")[0]).sort()).toEqual(["blocked", "waiting", "waiting"]);
    model.configure("etcd", { channel: "auto" });
    expect(restartedIn(await etcd.allActive())).toEqual([]);
  });
});

describe("defrag", () => {
  const refusal = async (unit) => (await model.run(unit, "defrag")).message;

  test("first has another member lead", async () => {
    const unit = UNITS.find((unit) => etcd.cluster.leader.host === model.host(unit));
    await act(etcd, unit, "defrag");
    expect(etcd.cluster.leader.host).not.toBe(model.host(unit));
  });

  test("is refused while another unit has the turn", async () => {
    const [follower, other] = etcd.followers;
    model.configure("etcd", { snapshot_count: "6000" });
    for (const unit of [follower, etcd.leader]) while (await model.step(unit));
    expect(await refusal(other)).toBe(`${follower} has the turn to restart: try again`);
    await etcd.allActive();
  });

  test("is refused while the quorum depends on the member, unless no write succeeds anyway", async () => {
    model.host("etcd/2").systemd.stop(SERVICE);
    expect(await refusal("etcd/0")).toMatch(/^Waiting to defragment: .* quorum/);
    etcd.cluster.alarms = ["NOSPACE"];
    expect(await refusal("etcd/0")).toBe("");
    etcd.cluster.alarms = [];
    model.updateStatus();
    await etcd.allActive();
  });
});

test("a member that has no quorum keeps new options, since its silence says nothing of them", async () => {
  for (const unit of etcd.followers) model.powerOff(machineOf(unit));
  model.configure("etcd", { snapshot_count: "7000" });
  expect(restartedIn(await model.settle())).toEqual([etcd.leader]);
  expect(model.view.unit(etcd.leader).status.message).toBe("Waiting for etcd: it serves once most members are up");
  expect(readYaml(model.host(etcd.leader), ETCD_CONFIG)["snapshot-count"]).toBe(7000);
  for (const unit of etcd.followers) model.powerOn(machineOf(unit));
  model.updateStatus();
  await etcd.allActive();
});

describe("a restore", () => {
  const valuesOfK = () => UNITS.map((unit) => etcd.clusterOf(unit)?.keys.k);
  let snapshot;

  beforeAll(async () => {
    etcd.cluster.keys.k = "1";
    const { path } = (await act(etcd, etcd.followers[0], "snapshot")).snapshot;
    snapshot = model.host(etcd.followers[0]).disk.read(path);
  });

  async function attach(archive) {
    etcd.cluster.keys.k = "2";
    model.attachResource("etcd", "snapshot", archive);
    await etcd.allActive();
  }

  test("gives every member the old value, and keeps what it replaces", async () => {
    await attach(snapshot);
    expect((await model.run(etcd.followers[0], "restore")).message).toMatch(/^Run it on the leader/);
    const { backup, result } = await act(etcd, etcd.leader, "restore", { "skip-backup": false });
    expect(etcd.followers.map((unit) => etcd.clusterOf(unit))).toEqual([undefined, undefined]);
    await etcd.allActive();

    expect([valuesOfK(), etcd.cluster.voters.length]).toEqual([["1", "1", "1"], 3]);
    expect(result).toMatch(/cannot move revisions ahead/);
    expect(contentsOf(model.host(etcd.leader).disk.read(backup.path))).toEqual({ db: databaseOf({ k: "2" }) });
    for (const unit of UNITS) expect(model.host(unit).disk.list("/var/snap/etcd/common/set-aside")).toHaveLength(1);
  });

  test("is finished by later hooks if the action dies half way and another unit leads", async () => {
    etcd.cluster.keys.k = "2";
    const { leader, followers } = etcd;
    const host = model.host(leader);
    const stop = host.onEffect(() => !host.disk.stat(ETCD_DATA) && host.kill());
    expect((await model.run(leader, "restore")).status).toBe("failed");
    stop();
    expect(host.systemd.isActive(SERVICE)).toBe(false);

    model.setLeader(followers[0]);
    await model.settle();
    model.updateStatus();
    await etcd.allActive();
    expect(valuesOfK()).toEqual(["1", "1", "1"]);
  });

  test("needs no quorum, and members that return later do not bring the old cluster back", async () => {
    await attach(archiveOf({ "member/snap/db": databaseOf({ k: "0" }), "member/wal/0.wal": "" }));
    const { leader, followers } = etcd;
    model.host(leader).disk.write("/snap/etcd/current/meta/snap.yaml", "version: 3.4.35\n");
    for (const unit of followers) model.powerOff(machineOf(unit));
    expect((await act(etcd, leader, "restore")).result).not.toMatch(/revisions/);
    expect(model.trace.at(-1).commands.join()).toContain("--bump-revision=1000000007");

    for (const unit of followers) model.powerOn(machineOf(unit));
    await etcd.allActive();
    expect([valuesOfK(), etcd.cluster.voters.length]).toEqual([["0", "0", "0"], 3]);
  });
});

describe("recover-quorum", () => {
  const refusal = async (unit, params) => (await model.run(unit, "recover-quorum", params)).message;
  const memberOf = (unit) => etcd.cluster.voters.find(({ host }) => host === model.host(unit));
  let survivor;
  let other;

  test("refuses while there is a quorum, even on a member that is down", async () => {
    [survivor, other] = etcd.followers;
    model.host(survivor).systemd.stop(SERVICE);
    expect(await refusal(survivor, { confirm: true })).toMatch(/^The cluster has a quorum/);
    model.updateStatus();
    await etcd.allActive();
  });

  test("changes nothing without confirmation, or while another member is further ahead", async () => {
    const { cluster } = etcd;
    // Two seats more, so that two members are no quorum.
    for (const ID of ["98", "99"]) cluster.members.set(ID, { ID, name: `lost${ID}`, peerURLs: [], isLearner: false });
    model.host(etcd.leader).systemd.stop(SERVICE);
    memberOf(other).raftIndex = 21;

    const plan = await refusal(survivor, {});
    expect(plan).toContain(`${other} is at revision 7, log index 21, further ahead`);
    expect(plan).toContain(`${etcd.leader} does not answer`);
    expect(await refusal(survivor, { confirm: true })).toMatch(`${other} has later writes`);
    expect([etcd.cluster, etcd.clusterOf(survivor)]).toEqual([cluster, cluster]);
  });

  test("leaves the member running if its log cannot be read", async () => {
    let isDamaged = true;
    model.host(survivor).onCommand("systemd-run", (_, { next }) => (isDamaged ? { code: 1, stderr: "crc" } : next()));
    expect(await refusal(survivor, { confirm: true, force: true })).toBe("Cannot read this member's log: crc");
    expect(model.host(survivor).systemd.isActive(SERVICE)).toBe(true);
    isDamaged = false;
  });

  test("works on a follower, keeps the old data, and takes in members that return", async () => {
    const { cluster: old, leader } = etcd;
    const { disk } = model.host(survivor);
    const log = disk.read(ETCD_DATA);
    old.keys.k = "latest";
    model.powerOff(machineOf(other));
    await act(etcd, survivor, "recover-quorum", { confirm: true });
    expect([etcd.leader, etcd.clusterOf(survivor).hasQuorum]).toEqual([leader, true]);
    await model.settle();
    model.powerOn(machineOf(other));
    await etcd.allActive();

    expect(etcd.cluster.id).not.toBe(old.id);
    expect(UNITS.map((unit) => etcd.clusterOf(unit) === etcd.cluster)).toEqual([true, true, true]);
    expect([etcd.cluster.keys.k, etcd.cluster.voters.length]).toEqual(["latest", 3]);
    expect(Object.values(disk.snapshot("/var/snap/etcd/common/set-aside"))).toContain(log);
  });
});

describe("a unit that is removed", () => {
  const peerData = () => model.view.relations("etcd:cluster")[0].ends[0].applicationData;

  test("is withheld from clients, waits for them, hands over, stops, and only then loses its seat", async () => {
    const [unit] = etcd.followers;
    const host = model.host(unit);
    const member = etcd.cluster.voters.find((voter) => voter.host === host);
    etcd.cluster.heir = member.ID;
    host.disk.write("/proc/net/tcp", "   0: 0100000A:094B 6400000A:C000 01 0\n");
    model.removeUnit(unit);
    while (await model.step(etcd.leader));
    expect([peerData().servers.split(",").length, etcd.cluster.voters.length]).toEqual([2, 3]);

    const removals = [];
    etcd.daemons.watchers.member = ({ ID, host }) => removals.push([ID, host, etcd.cluster.heir === ID]);
    const hooks = await etcd.allActive();
    expect(removals).toEqual([[member.ID, undefined, false]]);
    expect(JSON.stringify(hooks.find(({ hook }) => hook === "stop").toolCalls)).toContain("Waiting for clients");
  });

  test("loses its seat after ten minutes if it runs no hook", async () => {
    model.addUnits("etcd", { to: [etcd.newMachine()] });
    await etcd.allActive();
    model.removeUnit(etcd.followers[0]);
    for (const voters of [3, 2]) {
      model.fire(etcd.leader, "update-status");
      while (await model.step(etcd.leader));
      expect(etcd.cluster.voters).toHaveLength(voters);
      model.clock.advance(10 * 60_000);
    }
    await etcd.allActive();
  });
});
