import { beforeAll, describe, expect, test } from "vitest";
import { etcd } from "../../src/charms/etcd/charm.ts";
import { probeOf } from "../../src/machine/probe.ts";
import { ETCD_DATA } from "../../src/partners/etcd-config.ts";
import { readYaml } from "../../src/partners/reading.ts";
import { on } from "../../src/testing/index.ts";
import { Stage } from "./stage.ts";

const HOME = "/var/snap/etcd/common";
const SERVICE = "snap.etcd.etcd";

describe("a founder", () => {
  const stage = new Stage();
  let founder;
  beforeAll(async () => {
    founder = await stage.etcd();
  });

  async function follower(name, localAppData) {
    const unit = stage.unit(etcd, name, {
      relations: [{ endpoint: "cluster", localAppData }],
      secrets: founder.state.secrets,
    });
    await unit.fire();
    return unit;
  }

  test("serves with mutual TLS, and tells its clients where", () => {
    expect([founder.status, founder.state.ports]).toEqual(["active: Healthy with 1 known peer", ["2379/tcp"]]);
    const security = { "client-cert-auth": true, "trusted-ca-file": `${HOME}/ca.crt` };
    expect(readYaml(founder.host, `${HOME}/etcd.conf.yml`)).toMatchObject({
      name: "etcd0",
      "client-transport-security": security,
      "peer-transport-security": { ...security, "trusted-ca-file": `${HOME}/peer-ca.crt` },
      // Were its data lost, it must not start a second cluster.
      "initial-cluster-state": "existing",
    });
    const keys = ["server", "client", "peer"].map((name) => `${HOME}/${name}.key`);
    expect(Object.values(founder.modesOf(keys))).toEqual([0o600, 0o600, 0o600]);
    expect(founder.relation("db").localUnitData).toMatchObject({
      connection_string: "https://10.0.0.1:2379",
      client_ca: founder.host.disk.read(`${HOME}/ca.crt`),
    });
  });

  test("is watched with its client pair, at a page that no defragmentation holds up", () => {
    expect(founder.host.systemd.isActive(`charm-watchdog@${SERVICE}.service.service`)).toBe(true);
    expect(probeOf(founder.host, `${SERVICE}.service`)).toMatchObject({
      url: "https://127.0.0.1:2379/version",
      cert: `${HOME}/client.crt`,
      key: `${HOME}/client.key`,
      pulse: "/",
    });
  });

  test.each([
    ["3.4/sturdy", /^blocked: Invalid option channel: "3.4\/sturdy" is not a snap channel/],
    ["9.9/stable", /^blocked: The etcd snap has no channel 9.9\/stable/],
    ["auto", /^active/],
  ])("keeps its snap running on channel %s", async (channel, status) => {
    expect((await founder.configure({ channel })).restarts).toEqual([]);
    expect(founder.status).toMatch(status);
    expect(founder.state.workloadVersion).toBe("3.6.17");
  });

  test.each([
    [{}, "waiting: Waiting for the leader to start the cluster"],
    [{ version: "1", token: "t", founder: "etcd/0" }, "waiting: Waiting for etcd/0 to start the cluster"],
    [{ version: "2" }, "blocked: The cluster is run by a newer charm: refresh this unit"],
  ])("is the only one to start a cluster: a follower that is shown %j does not", async (charter, status) => {
    expect((await follower("etcd/1", charter)).status).toBe(status);
    expect(stage.daemons.etcd.clusters).toHaveLength(1);
  });

  test("does not leave with the only copy of the data while other units are planned", async () => {
    const goalState = { units: { "etcd/0": "dying", "etcd/1": "waiting" } };
    await expect(founder.fire(on.stop(), { relations: [], goalState })).rejects.toThrow(
      "would lose its quorum or its data",
    );
    expect(founder.host.systemd.isActive(SERVICE)).toBe(true);
  });

  test("as the last unit stops for good, and keeps its data but not its keys", async () => {
    const keys = () => founder.host.disk.list("/var/snap/etcd/common").filter((name) => name.endsWith(".key"));
    expect(keys()).toHaveLength(3);
    await founder.fire(on.stop(), { relations: [] });
    expect(keys()).toEqual([]);
    expect([founder.host.systemd.isActive(SERVICE), founder.host.systemd.isEnabled(SERVICE)]).toEqual([false, false]);
    expect(founder.host.disk.read(ETCD_DATA)).toBeDefined();
  });

  test("is not replaced by a unit that cannot reach it", async () => {
    const charter = { token: "t", founder: "etcd/0", "cluster-id": "1" };
    expect((await follower("etcd/3", charter)).status).toBe("waiting: Waiting to be shown a member");
    const unit = await follower("etcd/2", { ...charter, servers: "https://10.0.0.250:2379" });
    await unit.fire(on.leaderElected(), { leader: true });
    expect(unit.status).toBe("waiting: Waiting to join the cluster: no member has a quorum");
    expect(stage.daemons.etcd.clusters).toHaveLength(1);
  });
});
