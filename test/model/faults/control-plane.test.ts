import { beforeAll, describe, expect, test } from "vitest";
import { installedSnap } from "../../../src/machine/snaps.ts";
import { json } from "../../../src/partners/network.ts";
import { NODES } from "../../../src/partners/objects.ts";
import { readFlags } from "../../../src/partners/reading.ts";
import { consult, runMend, testFaults } from "../../support/mend.ts";
import { addEtcdTools } from "../../support/world/etcd-tools.ts";
import { act, allActive, HOUR, up } from "../support.ts";

const unitOf = (snap) => `snap.${snap}.daemon.service`;
const ETCD = "snap.etcd.etcd";

const etcdOf = (cluster) => cluster.daemons.etcd.clusters.at(-1);
const flagsOf = (cluster, snap) => readFlags(cluster.model.host("cp/0"), snap);

async function configure(cluster, config) {
  cluster.model.configure("cp", config);
  await cluster.settle();
}

async function setUp(shape = {}) {
  const cluster = await up({ etcd: 3, w: 0, ...shape });
  for (const host of cluster.hostsOf("etcd")) addEtcdTools(host, cluster.daemons);
  return cluster;
}

const badOption = (config, cause, rest = {}) => ({
  unit: "cp/0",
  provoke: (cluster) => configure(cluster, config),
  status: /^blocked/,
  cause,
  ...rest,
});

const stopped = (service) => ({
  unit: "cp/0",
  provoke: ({ model }) => model.host("cp/0").systemd.stop(service),
  mendsItself: true,
});

const powerEtcd = (verb) => (cluster) => {
  for (const unit of ["etcd/1", "etcd/2"]) cluster.model[verb](cluster.machineOf(unit));
};

describe("a control plane", () => {
  testFaults(setUp, {
    "whose API server has stopped": stopped(unitOf("kube-apiserver")),
    "whose controller manager has stopped": stopped(unitOf("kube-controller-manager")),
    "whose scheduler has stopped": stopped(unitOf("kube-scheduler")),
    "whose webhook has stopped": stopped("cdk.master.auth-webhook"),

    "whose etcd is full": {
      unit: "cp/0",
      provoke: (cluster) => etcdOf(cluster).alarms.push("NOSPACE"),
      status: /^blocked: etcd takes no writes: it has reached its quota/,
      cause: /alarm NOSPACE/,
      code: "etcd-full",
    },
    "whose etcd has raised another alarm": {
      unit: "cp/0",
      provoke: (cluster) => etcdOf(cluster).alarms.push("CORRUPT"),
      cause: /^etcd takes no writes: it has raised the alarm CORRUPT/,
      code: "etcd-alarm",
      byHand: (cluster) => act(cluster, "etcd/0", "alarm-disarm"),
    },
    "whose etcd has lost its quorum to members that stopped": {
      unit: "cp/0",
      provoke({ model }) {
        for (const unit of ["etcd/1", "etcd/2"]) model.host(unit).systemd.stop(ETCD);
      },
      status: /^waiting: etcd takes no writes: no member is healthy and has a quorum/,
      cause: /^etcd at .*etcd\/1.*etcd\/2.* it is stopped/,
      code: "daemon-down",
    },
    "whose etcd has lost its quorum to machines that are off": {
      unit: "cp/0",
      provoke: powerEtcd("powerOff"),
      status: /^waiting: etcd takes no writes/,
      cause: /^etcd at .*etcd\/1.*etcd\/2.* start its machine/,
      code: "unreachable",
      byHand(cluster, { mend, look }) {
        expect([mend, look]).toEqual([undefined, "juju status etcd/1 etcd/2"]);
        powerEtcd("powerOn")(cluster);
      },
    },
    "with no relation to etcd": {
      unit: "cp/0",
      async provoke(cluster) {
        cluster.model.removeRelation("cp:etcd", "etcd:db");
        await cluster.settle();
      },
      cause: /^Missing etcd relation/,
      code: "missing-relation",
    },

    "given a flag that its API server refuses": badOption({ "api-extra-args": "no-such-flag=1" }, /--no-such-flag/),
    "given one flag in two options, once with a bad value": badOption(
      { "controller-manager-extra-args": "v=1", "scheduler-extra-args": "v=many" },
      /kube-scheduler.*"many"/,
      { recovered: (cluster) => expect(flagsOf(cluster, "kube-controller-manager").v).toBe("1") },
    ),
    "told to move its API server's port": badOption({ "api-extra-args": "secure-port=7443" }, /cannot set secure-port/),
    "told to bind its API server to one address": badOption(
      { "api-extra-args": "bind-address=127.0.0.1" },
      /cannot set bind-address/,
    ),
    "told to bind its scheduler to an address that its certificate lacks": badOption(
      { "scheduler-extra-args": "bind-address=127.0.0.2" },
      /kube-scheduler cannot have bind-address=127.0.0.2/,
    ),
    "given the Webhook authorizer with no service": badOption(
      { "authorization-mode": "Node,RBAC,Webhook" },
      /set authorization-webhook-config-file too/,
    ),
    "given a narrower Service network": badOption({ "service-cidr": "10.152.183.0/25" }, /can only be widened/),
    "asked for the retired NVIDIA plugin": badOption({ "enable-nvidia-plugin": "true" }, /no longer managed/),

    "whose add-ons could not be deployed": {
      unit: "cp/0",
      provoke(cluster) {
        cluster.daemons.addons.failure = "no such host";
        return configure(cluster, { "enable-metrics": false });
      },
      cause: /Cannot deploy the add-ons: no such host/,
      code: "addons-failed",
      byHand({ daemons }) {
        daemons.addons.failure = undefined;
      },
    },
    "that waits for the upgrade action": badOption({ channel: "1.34/stable" }, /Needs manual upgrade/),
  });
});

describe("a control plane on its own", () => {
  let cluster;
  beforeAll(async () => {
    cluster = await setUp({ etcd: 1 });
  });

  test("tries a flag that names a missing file again, once the file is there", async () => {
    await configure(cluster, { "controller-manager-extra-args": "client-ca-file=/root/cdk/later.crt" });
    await cluster.later();
    expect(cluster.statusOf("cp/0")).toMatch(/^blocked: .*back on the old: .*later.crt: no such file/);
    cluster.model.host("cp/0").disk.write("/root/cdk/later.crt", "a CA");
    await cluster.later();
    expect(cluster.troubles).toEqual({});
    expect(flagsOf(cluster, "kube-controller-manager")["client-ca-file"]).toBe("/root/cdk/later.crt");
  });

  test.each([
    ["kube-scheduler", "bind-address", "10.0.0.3"],
    ["kube-scheduler", "secure-port", "11259"],
    ["kube-scheduler", "secure-port", "0"],
    ["kube-controller-manager", "bind-address", "10.0.0.3"],
    ["kube-controller-manager", "bind-address", "::"],
    ["kube-apiserver", "bind-address", "::"],
  ])("follows %s to %s=%s", async (snap, flag, value) => {
    const option = `${snap.replace(/^kube-|server$/g, "")}-extra-args`;
    await configure(cluster, { [option]: `${flag}=${value}` });
    expect([cluster.troubles, flagsOf(cluster, snap)[flag]]).toEqual([{}, value]);
    expect((await consult(cluster, "cp/0")).report).toBe("No fault found");
  });

  test("refuses a Service network on which an API server before 1.33 would not start", async () => {
    const { disk } = cluster.model.host("cp/0");
    const path = "/snap/kube-apiserver/current/meta/snap.yaml";
    const meta = disk.read(path);
    disk.write(path, meta.replace("1.35.0", "1.32.9"));
    await configure(cluster, { "service-cidr": "10.0.0.0/8" });
    expect(cluster.statusOf("cp/0")).toMatch(/^blocked: Option service-cidr cannot exceed \/12/);
    expect(flagsOf(cluster, "kube-apiserver")["service-cluster-ip-range"]).toBe("10.152.183.0/24");
    disk.write(path, meta);
    await configure(cluster, { "service-cidr": "10.152.183.0/24" });
    expect(cluster.troubles).toEqual({});
  });

  test("sees a full etcd in any hook, not only in update-status", async () => {
    etcdOf(cluster).alarms = ["NOSPACE"];
    cluster.model.clock.advance(10_000);
    cluster.model.fire("cp/0", "config-changed");
    await cluster.settle();
    expect(cluster.statusOf("cp/0")).toMatch(/^blocked: etcd takes no writes/);
    etcdOf(cluster).alarms = [];
    await cluster.later();
  });

  test("asks an etcd that has no JSON gateway for its health page", async () => {
    let hasGateway = false;
    cluster.model
      .host("cp/0")
      .onRequest(({ url }) => (!hasGateway && url.includes("/v3/") ? json(404, {}) : undefined));
    await cluster.later();
    expect(cluster.troubles).toEqual({});
    etcdOf(cluster).alarms = ["NOSPACE"];
    await cluster.later();
    expect(cluster.statusOf("cp/0")).toMatch(/^waiting: etcd takes no writes/);
    [hasGateway, etcdOf(cluster).alarms] = [true, []];
    await cluster.later();
  });

  test("follows etcd to another unit on its last good options, while a bad one stands", async () => {
    await configure(cluster, { "api-extra-args": "v=2" });
    await configure(cluster, { "api-extra-args": "no-such-flag=1" });
    cluster.addUnit("etcd", { addresses: ["10.0.0.77/24"] });
    await cluster.settle();
    cluster.model.removeUnit("etcd/0");
    await cluster.settle();
    expect(flagsOf(cluster, "kube-apiserver")).toMatchObject({ v: "2", "etcd-servers": "https://10.0.0.77:2379" });
    expect(cluster.daemons.api.isReady(cluster.model.host("cp/0"))).toBe(true);
    expect(cluster.troubles).toEqual({ "cp/0": expect.stringMatching(/^blocked: .*back on the old.*--no-such-flag/) });
  });
});

describe("several control planes", () => {
  const versions = (cluster) => cluster.hostsOf("cp").map((host) => installedSnap(host, "kube-apiserver").version);
  const refreshers = (hooks) => [
    ...new Set(hooks.flatMap(({ unit, commands }) => (commands.some(([, verb]) => verb === "revert") ? unit : []))),
  ];

  test("revert a patch release that fails, and only one tries it", async () => {
    const cluster = await up({ cp: 3, w: 0 });
    cluster.daemons.brokenBuilds.add("kube-scheduler 1.35.1");
    cluster.model.configure("cp", { channel: "1.35/edge" });
    const [tried, ...others] = refreshers([...(await cluster.settle()), ...(await cluster.later(HOUR))]);
    expect([others, versions(cluster)]).toEqual([[], Array(3).fill("1.35.0")]);
    expect(Object.values(cluster.troubles).sort()).toEqual([
      expect.stringMatching(/^blocked: snap.kube-scheduler.* which was reverted: panic: a broken build/),
      ...Array(2).fill(`waiting: Not restarting, since ${tried} failed on the new settings`),
    ]);
    await runMend(cluster, (await consult(cluster, tried)).faults[0].mend);
    await allActive(cluster);
  });

  test("revert an upgrade that fails, and the action says why", async () => {
    const cluster = await up({ cp: 2, w: 0, config: { channel: "1.34/stable" } });
    cluster.daemons.brokenBuilds.add("kube-controller-manager 1.35.0");
    await configure(cluster, { channel: "1.35/stable" });
    const { status, message } = await cluster.model.run("cp/1", "upgrade");
    expect([status, message]).toEqual(["failed", expect.stringMatching(/which was reverted: panic: a broken build/)]);
    await cluster.settle();
    expect(versions(cluster)).toEqual(["1.34.3", "1.34.3"]);
    expect(cluster.hostsOf("cp").every((host) => cluster.daemons.api.isReady(host))).toBe(true);
    expect((await cluster.model.run("cp/0", "upgrade")).message).toMatch(/cp\/1 failed/);

    cluster.daemons.brokenBuilds.clear();
    for (const unit of ["cp/1", "cp/0"]) {
      await act(cluster, unit, "upgrade");
      await cluster.settle();
    }
    expect([versions(cluster), cluster.troubles]).toEqual([["1.35.0", "1.35.0"], {}]);
  });

  test("name the unit that is off, when it dies in a rollout that another change then waits for", async () => {
    const cluster = await up({ cp: 2, w: 0 });
    await act(cluster, "ca/0", "rotate-ca");
    while (!/its turn/.test(cluster.statusOf("cp/0") + cluster.statusOf("cp/1")) && (await cluster.model.step()));
    cluster.model.powerOff(cluster.machineOf("cp/1"));
    await configure(cluster, { "encrypt-secrets": false });
    for (let round = 0; round < 2; round++) await cluster.later();
    expect(cluster.statusOf("cp/0")).toBe(
      "waiting: Waiting to restart: no other API server is ready. Bring up or remove cp/1",
    );
    const { report } = await consult(cluster, "cp/0");
    expect(report).toMatch(/\(cp\/1\) does not answer .* start its machine/);
    expect(report).not.toContain("juju run cp/1");

    cluster.model.powerOn(cluster.machineOf("cp/1"));
    for (let round = 0; round < 2; round++) await cluster.later();
    expect(cluster.troubles).toEqual({});
  });

  test("keep the last API server running, though the file with its flags is gone", async () => {
    const cluster = await up({ cp: 2, w: 0 });
    cluster.model.setLeader("cp/0");
    cluster.model.host("cp/0").disk.remove("/var/snap/kube-apiserver/current/args");
    cluster.model.powerOff(cluster.machineOf("cp/1"));
    expect((await cluster.later()).flatMap(({ restarts }) => restarts)).toEqual([]);
    expect(cluster.statusOf("cp/0")).toMatch(/^waiting: Waiting to restart: no other API server is ready/);
  });
});

describe("the leader's doctor", () => {
  let cluster;
  const nodeOf = (unit) => cluster.daemons.objects.get(`${NODES}/${cluster.nodeNameOf(unit)}`);
  const runs = (unit, version) => {
    nodeOf(unit).status.nodeInfo = { kubeletVersion: `v${version}` };
  };
  const examine = () => consult(cluster, "cp/0");
  const warning = (code, cause) => [
    expect.objectContaining({ code, severity: "warning", cause: expect.stringMatching(cause) }),
  ];

  beforeAll(async () => {
    cluster = await setUp({ cp: 2, w: 2 });
    cluster.model.setLeader("cp/0");
    await allActive(cluster);
    for (const unit of ["cp/0", "cp/1", "w/0", "w/1"]) runs(unit, "1.35.0");
  });

  test("shows the whole cluster, as no follower's does", async () => {
    const day = expect.stringMatching(/^\d{4}-\d\d-\d\d$/);
    const { healthy, cluster: facts } = await examine();
    expect(healthy).toBe("true");
    expect(facts).toEqual({
      "recovery-key": "not fetched: juju run cp/leader get-recovery-key",
      etcd: {
        members: "etcd/0 up, etcd/1 up, etcd/2 up",
        versions: "3.6.17 on 3",
        alarms: "none",
        size: "1 MiB of 2048 MiB",
      },
      nodes: { ready: "4 of 4", "not-ready": "none", missing: "none" },
      versions: { "api-server": "1.35.0", kubelets: "1.35.0 on 4" },
      "certificates-expire": { "api-server": day, ca: day, "etcd-ca": day, "etcd-client": day },
      backups: { scheduled: "true", last: "never", uploaded: "never: no copy is kept in a bucket" },
    });
    expect(await consult(cluster, "cp/1")).not.toHaveProperty("cluster");
  });

  test("warns of an etcd that is near its quota, and its mend makes room", async () => {
    etcdOf(cluster).size = 1800 * 2 ** 20;
    const { faults } = await examine();
    expect(faults).toEqual(warning("etcd-nearly-full", /holds 1800 MiB of 2048 MiB/));
    await runMend(cluster, faults[0].mend);
    expect((await examine()).healthy).toBe("true");
  });

  test("warns of a Node that is not Ready", async () => {
    const { status } = nodeOf("w/1");
    nodeOf("w/1").status = { ...status, conditions: [{ type: "Ready", status: "Unknown" }] };
    const { faults, cluster: facts } = await examine();
    expect([faults, facts.nodes.ready]).toEqual([warning("node-not-ready", /^Not Ready: w\/1 \(/), "3 of 4"]);
    nodeOf("w/1").status = status;
  });

  test("warns of a kubelet that is ahead of the control plane", async () => {
    runs("w/0", "1.36.0");
    const { faults, cluster: facts } = await examine();
    expect(faults).toEqual(warning("version-skew", /\(1.36.0\) is ahead/));
    expect(facts.versions.kubelets).toBe("1.35.0 on 3, 1.36.0 on 1");
    runs("w/0", "1.35.0");
  });

  test("names what etcd offers for its CA, if that is no certificate", async () => {
    const [{ id }] = cluster.model.view.relations("cp:etcd");
    await runMend(cluster, `juju exec --unit etcd/0,etcd/1,etcd/2 -- relation-set -r ${id} client_ca=damaged`);
    expect((await examine()).faults).toContainEqual(
      expect.objectContaining({ code: "bad-certificate", cause: "The CA of etcd cannot be read" }),
    );
    await cluster.later();
    await allActive(cluster);
  });

  test("warns of a backup that failed, and makes do with an etcd that says nothing of them", async () => {
    const [{ id }] = cluster.model.view.relations("cp:etcd");
    const publish = (units, text) => runMend(cluster, `juju exec --unit ${units} -- relation-set -r ${id} ${text}`);
    const last = "2030-01-02T03:04:05Z";
    await publish(
      "etcd/1",
      `'backup.v1=${JSON.stringify({ last, problem: "ENOSPC", isScheduled: true, uploaded: last })}'`,
    );
    const { faults, cluster: facts } = await examine();
    expect(facts.backups.uploaded).toBe(last);
    expect([faults, facts.backups.last]).toEqual([warning("backup-failed", /etcd\/1 .*ENOSPC/), last]);

    await publish("etcd/0,etcd/1,etcd/2", "backup.v1=");
    expect(await examine()).toMatchObject({ healthy: "true", cluster: { backups: { last: "unknown" } } });
  });

  test("warns of a CA that is near its end", async () => {
    cluster.model.configure("ca", { "certificate-lifetime": "3650d" });
    await act(cluster, "ca/leader", "renew-certificates");
    await cluster.settle();
    cluster.model.clock.advance(3400 * 24 * HOUR);
    expect((await examine()).faults).toContainEqual(...warning("certificate-expiring", /^The cluster's CA expires/));
  });
});
