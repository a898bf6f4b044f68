import { beforeAll, describe, expect, test } from "vitest";
import { archiveOf, contentsOf } from "../support/world/archives.ts";
import { ETCD_DATA } from "../support/world/etcd.ts";
import { databaseOf } from "../support/world/etcd-tools.ts";
import { EtcdModel, restartedIn, SERVICE } from "./etcd-support.ts";
import { act } from "./support.ts";

const UNITS = ["etcd/0", "etcd/1", "etcd/2"];

let etcd;
let model;
beforeAll(async () => {
  etcd = await new EtcdModel().deploy(3);
  model = etcd.model;
});

const machineOf = (unit) => model.view.unit(unit).machine;

describe("restarts", () => {
  test("new ports reach every member, each restarting once and holding the lock", async () => {
    const locks = [];
    const stops = UNITS.map((unit) =>
      model.host(unit).onEffect((effect) => {
        if (JSON.stringify(effect).includes('"restart"')) locks.push(etcd.cluster.locks.size);
      }),
    );
    model.configure("etcd", { port: 12379, management_port: 12380 });
    expect(restartedIn(await etcd.allActive())).toEqual(UNITS);
    for (const stop of stops) stop();

    expect([locks, etcd.cluster.locks.size]).toEqual([[1, 1, 1], 0]);
    expect(etcd.cluster.voters.map(({ peerURLs, clientURLs }) => `${peerURLs} ${clientURLs}`).sort()).toEqual(
      [1, 2, 3].map((n) => `https://10.0.0.${n}:12380 https://10.0.0.${n}:12379`),
    );
  });

  test("wait while the quorum depends on the member, and management_port waits for a quorum", async () => {
    model.powerOff(machineOf("etcd/2"));
    model.configure("etcd", {}, { reset: ["port", "management_port"] });
    expect(restartedIn(await model.settle())).toEqual([]);
    expect(etcd.statuses[0]).toMatch(/^waiting: Waiting to restart: .* quorum/);

    model.powerOff(machineOf("etcd/1"));
    model.updateStatus();
    expect(restartedIn(await model.settle())).toEqual([]);
    expect(etcd.statuses[0]).toBe("waiting: Waiting to change management_port: no member has a quorum");

    for (const unit of UNITS.slice(1)) model.powerOn(machineOf(unit));
    model.updateStatus();
    await etcd.allActive();
    expect(etcd.cluster.voters.map(({ peerURLs }) => peerURLs[0].slice(-5))).toEqual([":2380", ":2380", ":2380"]);
  });
});

describe("C21: a restore", () => {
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
    expect(result).toMatch(/Revisions have gone back/);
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
    model.host(leader).restoreFlags = "--bump-revision";
    for (const unit of followers) model.powerOff(machineOf(unit));
    expect((await act(etcd, leader, "restore")).result).not.toMatch(/Revisions/);
    expect(model.trace.at(-1).commands.join()).toContain("--bump-revision=1000000007");

    for (const unit of followers) model.powerOn(machineOf(unit));
    await etcd.allActive();
    expect([valuesOfK(), etcd.cluster.voters.length]).toEqual([["0", "0", "0"], 3]);
  });
});
