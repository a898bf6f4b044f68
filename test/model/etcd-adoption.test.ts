import { beforeAll, describe, expect, test } from "vitest";
import { etcd as charm } from "../../src/charms/etcd/charm.ts";
import { ETCD_CONFIG, ETCD_DATA } from "../../src/partners/etcd-config.ts";
import { extrasOf } from "../../src/partners/host-extras.ts";
import { readYaml } from "../../src/partners/reading.ts";
import { KICKER, pythonEtcd } from "../support/world/etcd-python.ts";
import { EtcdModel, restartedIn, SERVICE } from "./etcd-support.ts";
import { act } from "./support.ts";

async function deployPython(units, dataDirs = {}) {
  const etcd = new EtcdModel();
  return etcd.deploy(units, pythonEtcd(etcd.daemons.etcd, dataDirs), { channel: "3.4/stable" });
}

const idsOf = ({ daemons }) => daemons.etcd.clusters.map(({ id, members }) => [id, ...members.keys()]);

describe("three members of the Python charm, with their data in three places", () => {
  const DATA = { "etcd/0": "/var/snap/etcd/current", "etcd/1": "/media/etcd/data", "etcd/2": "" };
  let etcd;
  let model;
  let ids;
  const leaderSettings = async () => JSON.parse((await exec(etcd.leader, "leader-get --format=json")).stdout);
  async function exec(unit, command) {
    const task = model.exec(unit, command);
    await model.settle();
    return task.results;
  }
  const peerData = (unit) => model.view.relations("etcd:cluster")[0].ends[0].unitData[unit];

  beforeAll(async () => {
    etcd = await deployPython(3, DATA);
    model = etcd.model;
    ids = idsOf(etcd);
    model.refresh("etcd", charm);
  });

  test("a follower is taken over while the leader still runs Python", async () => {
    const [follower] = etcd.followers;
    while (await model.step(follower));
    expect(model.view.unit(follower).status.message).toBe("Healthy with 3 known peers");
    expect(idsOf(etcd)).toEqual(ids);
  });

  test("so is the leader, which will neither restore nor close the way back while a follower does", async () => {
    const behind = etcd.followers[1];
    while (await model.step(etcd.leader));
    expect(model.view.unit(etcd.leader).status.status).toBe("active");
    expect((await model.run(etcd.leader, "finish-migration")).message).toContain(behind);
    model.attachResource("etcd", "snapshot", "anything");
    while (await model.step(etcd.leader));
    expect((await model.run(etcd.leader, "restore")).message).toBe(`These units still run the Python charm: ${behind}`);
  });

  test("all keep their ids, their data, their snap and its day, for one restart each", async () => {
    await etcd.allActive();
    const hooks = model.trace.slice(model.trace.findIndex(({ hook }) => hook === "upgrade-charm"));
    expect(restartedIn(hooks)).toEqual(Object.keys(DATA));
    expect(hooks.flatMap(({ commands }) => commands).join("\n")).not.toMatch(/snap (refresh|install)/);
    const timers = Object.keys(DATA).map((unit) => extrasOf(model.host(unit)).refreshTimer);
    expect(timers).toEqual(["thu2,14:49", "thu2,05:39", "thu2,20:29"]);
    expect([idsOf(etcd), etcd.cluster.locks.size]).toEqual([ids, 0]);
    for (const [unit, dataDir] of Object.entries(DATA)) {
      expect(readYaml(model.host(unit), ETCD_CONFIG)).toMatchObject({
        "data-dir": dataDir || "/var/snap/etcd/current/etcd2.etcd",
        "initial-cluster-state": "existing",
      });
    }
  });

  test("a new unit joins, and as leader keeps the Python charm's settings current", async () => {
    model.addUnits("etcd", { to: [etcd.newMachine()] });
    await etcd.allActive();
    model.setLeader("etcd/3");
    await etcd.allActive();
    expect(peerData("etcd/3")["db-ingress-address"]).toBe("10.0.0.4");
    expect(await leaderSettings()).toMatchObject({
      token: "8XG27B",
      leader_address: "https://10.0.0.4:2379",
      cluster: "etcd3=https://10.0.0.4:2380",
      force_rejoin: "0123abcd",
    });
  });

  test("finish-migration deletes them, but for the one whose deletion would wipe a Python unit", async () => {
    expect(model.host("etcd/0").disk.stat(KICKER)).toBeDefined();
    await act(etcd, etcd.leader, "finish-migration");
    await etcd.allActive();
    for (const unit of Object.keys(DATA)) expect(readYaml(model.host(unit), ETCD_CONFIG)["enable-v2"]).toBeUndefined();
    expect(await leaderSettings()).toEqual({ force_rejoin: "0123abcd" });
    expect([peerData("etcd/0")["db-ingress-address"], model.host("etcd/0").disk.stat(KICKER)]).toEqual([
      undefined,
      undefined,
    ]);
  });
});

describe("the only member of the Python charm", () => {
  let etcd;
  let host;
  let config;
  beforeAll(async () => {
    etcd = await deployPython(1);
    host = etcd.model.host("etcd/0");
    config = host.disk.read(ETCD_CONFIG);
    etcd.model.refresh("etcd", charm);
  });

  const SNAP_YAML = "/snap/etcd/current/meta/snap.yaml";
  test.each([
    [SNAP_YAML, () => "version: 3.3.19\n", "etcd 3.3.19 is too old"],
    [ETCD_CONFIG, () => "{", "etcd.conf.yml cannot be read"],
    [ETCD_CONFIG, () => `${config}wal-dir: /wal\n`, "wal-dir is set"],
    [ETCD_CONFIG, () => config.replace("etcd0", "other"), "is named other"],
  ])("is left untouched if it cannot be adopted (%#)", async (path, change, reason) => {
    const before = host.disk.read(path);
    host.disk.write(path, change());
    etcd.model.updateStatus();
    const hooks = await etcd.model.settle();
    host.disk.write(path, before);
    expect(etcd.statuses[0]).toMatch(new RegExp(`^blocked: Cannot take over from the Python charm: .*${reason}`));
    expect(hooks.filter(({ unit }) => unit === "etcd/0").flatMap(({ commands }) => commands)).toEqual([]);
  });

  test("never starts empty, though its config says that the cluster is new", async () => {
    host.systemd.stop(SERVICE);
    const wal = host.disk.read(ETCD_DATA);
    host.disk.remove("/var/snap/etcd/current/member");
    etcd.model.updateStatus();
    await etcd.model.settle();
    expect([etcd.statuses[0], host.systemd.isEnabled(SERVICE)]).toEqual([
      "waiting: Waiting to be shown a member",
      false,
    ]);

    host.disk.write(ETCD_DATA, wal);
    etcd.model.updateStatus();
    await etcd.allActive();
    expect(etcd.daemons.etcd.clusters).toHaveLength(1);
  });
});
