import { describe, expect, test } from "vitest";
import { etcd as charm } from "../../src/charms/etcd/charm.ts";
import { DAY_MS } from "../../src/machine/time.ts";
import { FATAL_SNAPSHOT_COUNT } from "../../src/partners/etcd.ts";
import { ETCD_CONFIG, ETCD_DATA } from "../../src/partners/etcd-config.ts";
import { json } from "../../src/partners/network.ts";
import { verifyPair } from "../../src/pki/certificate.ts";
import { consult, runMend } from "../support/mend.ts";
import { addArchiveTools } from "../support/world/archives.ts";
import { etcdHoldingsOf } from "../support/world/certificates.ts";
import { pythonEtcd } from "../support/world/etcd-python.ts";
import { plugVolume } from "../support/world/etcd-tools.ts";
import { FakeVault, vaultCharm } from "../support/world/vault.ts";
import { EtcdModel, SERVICE } from "./etcd-support.ts";
import { act, allActive, up } from "./support.ts";

const RETRYING = { retries: 2, allowErrors: true };

/** The units that are still there once Juju has retried their hooks. */
async function remaining({ model }, app = "etcd") {
  await model.settle(RETRYING);
  return model.view.units().flatMap(({ id }) => (id.startsWith(`${app}/`) ? id : []));
}

function remove({ model }, ...units) {
  for (const unit of units) model.removeUnit(unit);
}

describe("etcd", () => {
  async function written(units) {
    const etcd = await new EtcdModel().deploy(units);
    etcd.cluster.acknowledgeWrite();
    return etcd;
  }
  const add = (etcd, machine = etcd.newMachine()) => etcd.model.addUnits("etcd", { to: [machine] })[0];

  /** The first cluster lives on, with these units as its voters, and each has every write. */
  async function expectKeptBy(etcd, ...units) {
    for (let round = 0; round < 2; round++) {
      await etcd.model.settle(RETRYING);
      etcd.model.updateStatus();
    }
    await etcd.allActive();
    const [cluster, ...others] = etcd.daemons.etcd.clusters;
    const copies = cluster.voters.map(({ name, applied = 0 }) => [name, applied]);
    expect([await remaining(etcd), others]).toEqual([units, []]);
    expect(copies.sort()).toEqual(units.map((unit) => [unit.replace("/", ""), cluster.writes]));
  }

  function breakMember({ model }, unit) {
    const { disk, systemd } = model.host(unit);
    const config = disk.read(ETCD_CONFIG);
    disk.write(ETCD_CONFIG, config.replace(/snapshot-count: .*/, `snapshot-count: ${FATAL_SNAPSHOT_COUNT}`));
    systemd.restart(SERVICE);
    return () => disk.write(ETCD_CONFIG, config);
  }

  test.each([
    ["stopped", (host) => host.systemd.stop(SERVICE)],
    [
      "hung",
      (host, { network }) =>
        Object.assign(network.dial(host, { address: "127.0.0.1", port: 2379 }), { handle: () => json(503, {}) }),
    ],
  ])("starts an only member that is %s, and lets it go once its successor has the data", async (_, fail) => {
    const etcd = await written(1);
    fail(etcd.model.host("etcd/0"), etcd.daemons);
    add(etcd);
    remove(etcd, "etcd/0");
    await expectKeptBy(etcd, "etcd/1");
  });

  test("holds an only member that cannot start, and says why", async () => {
    const etcd = await written(1);
    const repair = breakMember(etcd, "etcd/0");
    add(etcd);
    remove(etcd, "etcd/0");
    expect(await remaining(etcd)).toEqual(["etcd/0", "etcd/1"]);
    expect((await consult(etcd, "etcd/0")).report).toMatch(/^Removal is held: .*does not answer.*bad snapshot-count/);
    repair();
    await expectKeptBy(etcd, "etcd/1");
  });

  test("takes back the option that crashes an only member, if the hook that tried it was killed", async () => {
    const etcd = await written(1);
    const { model } = etcd;
    const host = model.host("etcd/0");
    const stop = host.onEffect(
      () => host.disk.read(ETCD_CONFIG).includes(`: ${FATAL_SNAPSHOT_COUNT}\n`) && host.kill(),
    );
    model.configure("etcd", { snapshot_count: `${FATAL_SNAPSHOT_COUNT}` });
    await model.settle({ allowErrors: true });
    stop();
    host.systemd.restart(SERVICE);
    remove(etcd, "etcd/0");
    model.resolved("etcd/0", { retry: false });
    model.configure("etcd", {}, { reset: ["snapshot_count"] });
    add(etcd);
    await expectKeptBy(etcd, "etcd/1");
  });

  test("lets a member that cannot start go, if those that stay have a quorum", async () => {
    const etcd = await written(3);
    const { leader, followers } = etcd;
    breakMember(etcd, leader);
    remove(etcd, leader);
    await etcd.model.settle();
    await expectKeptBy(etcd, ...followers);
  });

  test("starts a stopped member of two, so that the other keeps a quorum", async () => {
    const etcd = await written(2);
    etcd.model.host("etcd/0").systemd.stop(SERVICE);
    remove(etcd, "etcd/0");
    await expectKeptBy(etcd, "etcd/1");
  });

  test("holds a member that stops between its first hook and its last", async () => {
    const etcd = await written(2);
    remove(etcd, "etcd/0");
    await etcd.model.step("etcd/0");
    const repair = breakMember(etcd, "etcd/0");
    expect(await remaining(etcd)).toEqual(["etcd/0", "etcd/1"]);
    // To skip the hook is not to force the removal.
    etcd.model.resolved("etcd/0", { retry: false });
    expect(await remaining(etcd)).toEqual(["etcd/0", "etcd/1"]);
    repair();
    await expectKeptBy(etcd, "etcd/1");
  });

  test.each([1, 3])("holds all of %i members until a newcomer has joined", async (count) => {
    const etcd = await written(count);
    const units = await remaining(etcd);
    remove(etcd, ...units);
    expect(await remaining(etcd)).toEqual(units);
    expect(etcd.cluster.voters.filter(({ host }) => host)).toHaveLength(count);
    await expectKeptBy(etcd, add(etcd));
  });

  test("finds a held member that no leader has recorded", async () => {
    const etcd = await written(1);
    const { model } = etcd;
    remove(etcd, "etcd/0");
    const second = add(etcd);
    await model.settle({ allowErrors: true });
    model.resolved("etcd/0");
    while (model.view.hasUnit("etcd/0") && (await model.step("etcd/0")));
    remove(etcd, second);
    expect(await remaining(etcd)).toEqual([second]);
    await expectKeptBy(etcd, add(etcd));
  });

  test("lets a majority go at once", async () => {
    const etcd = await written(3);
    remove(etcd, "etcd/0", "etcd/1");
    await expectKeptBy(etcd, "etcd/2");
  });

  test("holds the members with the latest write while the one that stays is off", async () => {
    const etcd = await written(3);
    const { machine } = etcd.model.view.unit("etcd/2");
    etcd.model.powerOff(machine);
    etcd.cluster.acknowledgeWrite();
    for (const unit of ["etcd/0", "etcd/1"]) etcd.model.host(unit).systemd.stop(SERVICE);
    remove(etcd, "etcd/0", "etcd/1");
    expect(await remaining(etcd)).toHaveLength(3);
    etcd.model.powerOn(machine);
    await expectKeptBy(etcd, "etcd/2");
  });

  test("takes a learner for no copy, and a leader that is one removes no held member", async () => {
    const etcd = await written(3);
    const { model } = etcd;
    remove(etcd, "etcd/0", "etcd/1", "etcd/2");
    const learner = add(etcd);
    model.setLeader(learner);
    let lags = true;
    const refusal = json(400, { message: "can only promote a learner member which is in sync with leader" });
    for (const { host } of etcd.cluster.voters) {
      const listener = etcd.daemons.network.dial(host, { address: "127.0.0.1", port: 2379 });
      const { handle } = listener;
      listener.handle = (request) => (lags && request.path.endsWith("/promote") ? refusal : handle(request));
    }
    for (let round = 0; round < 2; round++) {
      expect(await remaining(etcd)).toHaveLength(4);
      model.clock.advance(11 * 60_000);
      model.updateStatus();
    }
    await model.settle(RETRYING);
    expect([etcd.cluster.voters.length, etcd.cluster.members.size]).toEqual([3, 4]);
    lags = false;
    model.updateStatus();
    await expectKeptBy(etcd, learner);
  });

  test("lets a unit go whose data was set aside, and one that has none", async () => {
    const etcd = await written(2);
    const { disk, systemd } = etcd.model.host("etcd/1");
    systemd.stop(SERVICE);
    disk.rename("/var/snap/etcd/current/member", "/var/snap/etcd/common/set-aside/member-1");
    remove(etcd, "etcd/1", "etcd/0");
    expect(await remaining(etcd)).toEqual(["etcd/0"]);
  });

  test.each([1, 3])("lets all of %i members go if nothing was ever written", async (count) => {
    const etcd = await new EtcdModel().deploy(count);
    etcd.model.host("etcd/0").systemd.stop(SERVICE);
    etcd.model.removeApplication("etcd");
    await etcd.model.settle();
    expect(await remaining(etcd)).toEqual([]);
  });

  test("counts a v2 key as data", async () => {
    const etcd = new EtcdModel();
    await etcd.deploy(1, pythonEtcd(etcd.daemons.etcd));
    etcd.cluster.locks.add("keys/coreos.com");
    etcd.model.refresh("etcd", charm);
    await etcd.allActive();
    remove(etcd, "etcd/0");
    expect(await remaining(etcd)).toEqual(["etcd/0"]);
  });

  test("holds the data of an application with no relation, until it is forced", async () => {
    const etcd = await written(1);
    etcd.model.removeApplication("etcd");
    expect(await remaining(etcd)).toEqual(["etcd/0"]);
    const [, wayOut] = /(juju remove-unit \S+ --force)/.exec((await consult(etcd, "etcd/0")).report);
    await runMend(etcd, wayOut, RETRYING);
    expect(await remaining(etcd)).toEqual([]);
  });

  test("lets the data go together with a CA that is still related, if it has no client", async () => {
    const etcd = await written(3);
    etcd.relateCa();
    await etcd.model.settle();
    for (const app of ["etcd", "easyrsa"]) etcd.model.removeApplication(app);
    await etcd.model.settle();
    expect(etcd.model.view.units()).toEqual([]);
  });

  test("keeps the last member's volume mounted, and the member running", async () => {
    const etcd = await written(1);
    const host = etcd.model.host("etcd/0");
    plugVolume(host, {});
    etcd.model.addStorage("etcd/0", "data");
    await etcd.allActive();
    etcd.model.removeUnit("etcd/0", { destroyStorage: true });
    await etcd.model.settle(RETRYING);
    expect([etcd.model.view.unit("etcd/0").failedHook, host.disk.stat(ETCD_DATA), etcd.clusterOf("etcd/0")]).toEqual([
      "data-storage-detaching",
      undefined,
      etcd.cluster,
    ]);
    await expectKeptBy(etcd, add(etcd));
  });

  test("holds the last of the members that still run as the Python charm started them", async () => {
    const etcd = new EtcdModel();
    await etcd.deploy(2, pythonEtcd(etcd.daemons.etcd), { channel: "3.4/stable" });
    // Options that do not fit together keep the members from being taken over.
    etcd.model.configure("etcd", { heartbeat_interval: 300 });
    etcd.model.refresh("etcd", charm);
    await etcd.model.settle();
    expect(etcd.model.host("etcd/0").disk.read(ETCD_CONFIG)).not.toContain("enable-grpc-gateway");

    etcd.model.host("etcd/0").systemd.stop(SERVICE);
    remove(etcd, "etcd/0");
    expect([await remaining(etcd), etcd.cluster.voters.length]).toEqual([["etcd/1"], 1]);
    remove(etcd, "etcd/1");
    expect([await remaining(etcd), etcd.cluster.hasQuorum]).toEqual([["etcd/1"], true]);
  });
});

describe("in a cluster", () => {
  const encrypted = (shape = {}) => up({ w: 0, ...shape });
  const secrets = ({ model }) => model.view.secrets().map(({ label }) => label);

  test("a held etcd goes on serving, and runs no step, not even for an action", async () => {
    const cluster = await up({ w: 0 });
    const { unitData } = cluster.bags("etcd:db").etcd;
    remove(cluster, "etcd/0");
    expect(await remaining(cluster)).toEqual(["etcd/0"]);
    expect([cluster.bags("etcd:db").etcd.unitData, cluster.whoIs("cp/0", "client")]).toEqual([unitData, "admin"]);

    const { toolCalls } = cluster.model.trace.find(({ exit }) => exit !== 0);
    const told = toolCalls.filter((argv) => /Removal is held: .*add a unit.*etcd\/0 --force/.test(argv.at(-1)));
    expect(told.map(([tool]) => tool)).toEqual(["status-set", "juju-log"]);
    await act(cluster, "etcd/0", "reconcile");
    expect(cluster.model.trace.at(-1).requests).toEqual([]);
  });

  test("a held etcd renews its certificates, and a CA's relation that cannot end keeps no successor out", async () => {
    const cluster = await up({ w: 0 });
    cluster.model.integrate("etcd:certificates", "ca:client");
    await cluster.settle();
    remove(cluster, "etcd/0");
    await remaining(cluster);
    cluster.model.removeRelation("etcd:certificates", "ca:client");
    cluster.model.clock.advance(300 * DAY_MS);
    expect(await remaining(cluster)).toEqual(["etcd/0"]);
    for (const { ca, pair } of etcdHoldingsOf(cluster, "etcd/0"))
      expect(verifyPair(pair, ca).notAfter - cluster.model.clock.now()).toBeGreaterThan(360 * DAY_MS);

    cluster.addUnit("etcd");
    expect(await remaining(cluster)).toEqual(["etcd/1"]);
  });

  test.each(["before", "in"])(
    "a member that is held %s a rotation of the CA is replaced before that ends",
    async (when) => {
      const cluster = await up({ w: 0 });
      const { model } = cluster;
      const isRotating = () => model.view.secrets().some(({ content }) => content.authority?.includes("rotation"));
      if (when === "in") {
        await act(cluster, "etcd/0", "rotate-ca");
        while (await model.step("cp/0"));
      }
      remove(cluster, "etcd/0");
      await cluster.settle({ allowErrors: true });
      cluster.addUnit("etcd");
      await cluster.settle({ allowErrors: true });
      model.setLeader("etcd/1");
      if (when === "before") await act(cluster, "etcd/1", "rotate-ca");
      await cluster.settle({ allowErrors: true });
      expect([isRotating(), cluster.whoIs("cp/0", "client")]).toEqual([true, "admin"]);

      expect(await remaining(cluster)).toEqual(["etcd/1"]);
      await cluster.later();
      expect([isRotating(), cluster.troubles]).toEqual([false, {}]);
    },
  );

  test.each([
    ["etcd", undefined],
    ["ca", "certificate-authority"],
    ["cp", "encryption-keys"],
  ])("removing %s alone is held, and --force ends it", async (app, secret) => {
    const cluster = await encrypted({ [app]: 2 });
    cluster.model.removeApplication(app);
    expect(await remaining(cluster, app)).toEqual([`${app}/0`, `${app}/1`]);
    if (secret) expect(secrets(cluster)).toContain(secret);
    if (app === "ca") {
      addArchiveTools(cluster.model.host(cluster.leaderOf("ca")));
      expect((await act(cluster, cluster.leaderOf("ca"), "backup")).command).toMatch(/^juju scp/);
    }
    cluster.model.removeApplication(app, { force: true });
    expect(await remaining(cluster, app)).toEqual([]);
  });

  test("removing every application fails no hook", async () => {
    const cluster = await encrypted({ etcd: 3, ca: 2, w: 1 });
    for (const { id } of cluster.model.view.applications()) cluster.model.removeApplication(id);
    await cluster.settle();
    expect(cluster.model.view.units()).toEqual([]);
  });

  test("a hold ends by itself once whoever relied on the copy is being removed too", async () => {
    const cluster = await encrypted();
    for (const app of ["ca", "etcd"]) cluster.model.removeApplication(app);
    expect([await remaining(cluster, "ca"), await remaining(cluster)]).toEqual([["ca/0"], ["etcd/0"]]);
    cluster.model.removeApplication("cp");
    await cluster.settle({ retries: 1 });
    expect(cluster.model.view.units()).toEqual([]);
  });

  test("a client in another model counts as staying", async () => {
    const cluster = await up({ w: 0 });
    cluster.addWorkers("far", { model: "far" });
    await allActive(cluster);
    for (const app of ["cp", "etcd", "ca"]) cluster.model.removeApplication(app);
    expect([await remaining(cluster, "ca"), await remaining(cluster)]).toEqual([["ca/0"], []]);
  });

  test("the control plane and etcd go together while the CA stays", async () => {
    const cluster = await encrypted({ etcd: 3 });
    for (const app of ["cp", "etcd"]) cluster.model.removeApplication(app);
    await cluster.settle();
    expect(cluster.model.view.units().map(({ id }) => id)).toEqual(["ca/0"]);
  });

  test("a control plane goes if Secrets are no longer encrypted", async () => {
    const cluster = await encrypted();
    cluster.model.configure("cp", { "encrypt-secrets": false });
    await allActive(cluster);
    cluster.model.removeApplication("cp");
    expect(await remaining(cluster, "cp")).toEqual([]);
  });

  test("a held control plane goes once the recovery key is fetched, whichever hook holds it", async () => {
    const cluster = await encrypted();
    const { model } = cluster;
    model.removeApplication("cp");
    await model.step("cp/0");
    while (model.view.unit("cp/0").failedHook !== "etcd-relation-departed") {
      model.resolved("cp/0", { retry: false });
      await model.step("cp/0");
    }
    expect((await act(cluster, "cp/0", "get-recovery-key")).key).toMatch(/^AGE-SECRET-KEY-/);
    expect(await remaining(cluster, "cp")).toEqual([]);
  });

  test("a control plane goes if Vault has the key", async () => {
    const cluster = await up({ w: 0 });
    const vault = new FakeVault();
    vault.attach(cluster.model.host("cp/0"));
    cluster.model.deploy(vaultCharm(vault));
    cluster.model.integrate("cp:vault-kv", "vault");
    await allActive(cluster);
    cluster.model.removeApplication("cp");
    expect(await remaining(cluster, "cp")).toEqual([]);
  });
});
