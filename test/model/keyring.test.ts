import { beforeAll, describe, expect, test } from "vitest";
import { Cluster } from "../../src/partners/cluster.ts";
import { json } from "../../src/partners/network.ts";
import { readFlags } from "../../src/partners/reading.ts";
import { interceptApiServers } from "../support/world/intercept.ts";
import { keysOn, SecretStorage } from "../support/world/secret-storage.ts";
import { FakeVault, vaultCharm } from "../support/world/vault.ts";
import { allActive, followerOf, HOUR, restartsIn, up } from "./support.ts";

const FILE = "/root/cdk/encryption-keys.json";
const violations = [];
let cluster;
let storage;

const keyring = () => cluster.model.view.secrets().find(({ label }) => label === "encryption-keys")?.content;
const loaded = () =>
  cluster.hostsOf("cp").map((host) =>
    keysOn(host)
      .map(({ name }) => name)
      .join(),
  );
const encrypt = (isOn) => cluster.model.configure("cp", { "encrypt-secrets": isOn });
const unset = () => cluster.model.configure("cp", {}, { reset: ["encrypt-secrets"] });
const rotate = () => cluster.model.run(cluster.leaderOf("cp"), "rotate-encryption-key");
const leaderStatus = () => cluster.statusOf(cluster.leaderOf("cp"));

function watchStorage() {
  const isLiving = (host) =>
    cluster.model.view.units("cp").some(({ id, dying }) => !dying && cluster.model.host(id) === host);
  storage = new SecretStorage(cluster.daemons, violations, isLiving);
}

const defragmented = (hooks) =>
  hooks.flatMap(({ requests }) =>
    requests.flatMap(({ url }) => (url.endsWith("/defragment") ? new URL(url).hostname : [])),
  );

async function expectStoredWith(key) {
  await allActive(cluster);
  expect([storage.inUse, violations]).toEqual([[key], []]);
}

describe("a cluster that has stored Secrets plain", () => {
  beforeAll(async () => {
    cluster = await up({ etcd: 3, cp: 2, w: 0, config: { "encrypt-secrets": false } });
    watchStorage();
  });

  test("has no key to rotate, and does not look for one", async () => {
    expect((await rotate()).message).toBe("There is no key in use: set encrypt-secrets=true");
    expect(JSON.stringify((await cluster.later()).map(({ toolCalls }) => toolCalls))).not.toContain("encryption-keys");
  });

  test("encrypts nothing while a unit is off, and everything once it is back", async () => {
    const absent = followerOf(cluster, "cp");
    cluster.model.powerOff(cluster.machineOf(absent));
    unset();
    await cluster.settle();
    expect(leaderStatus()).toContain(absent);
    expect([storage.inUse, keyring().writer]).toEqual([["identity"], "identity"]);

    cluster.model.powerOn(cluster.machineOf(absent));
    await expectStoredWith("key1");
    expect(cluster.hostsOf("cp").map(({ disk }) => disk.stat(FILE).mode)).toEqual([0o600, 0o600]);
  });

  test("has each etcd member defragmented once, when the plain values have left its history", async () => {
    expect(defragmented(await cluster.later())).toEqual([]);
    expect(leaderStatus()).toMatch(/^active: Ready. Secrets' earlier values are still in etcd. Kubernetes compacts/);

    const [members, absent] = [cluster.unitsOf("etcd"), cluster.machineOf("etcd/2")];
    const addresses = members.map((unit) => cluster.model.view.unit(unit).address);
    cluster.model.powerOff(absent);
    expect(defragmented(await cluster.later())).toEqual(addresses.slice(0, 2));
    expect(leaderStatus()).toContain(`${addresses[2]}:2379 has yet to be defragmented`);
    cluster.model.powerOn(absent);
    expect(defragmented([...(await cluster.later()), ...(await cluster.later())])).toEqual(addresses.slice(2));
    expect(leaderStatus()).not.toContain("earlier values");
  });

  test("does not ask for the keys in an idle hook", async () => {
    for (const unit of cluster.unitsOf("cp")) cluster.model.fire(unit, "config-changed");
    const hooks = await cluster.settle();
    expect(JSON.stringify(hooks.map(({ toolCalls }) => toolCalls))).not.toContain("encryption-keys");
    expect(restartsIn(hooks)).toEqual([]);
  });

  test("rotates one key at a time, through a change of leader", async () => {
    const heir = followerOf(cluster, "cp");
    expect((await cluster.model.run(heir, "rotate-encryption-key")).message).toMatch(/^Run it on the leader/);
    expect((await rotate()).results).toMatchObject({ key: "key2", previous: "key1" });
    expect((await rotate()).message).toBe("The last key, key2, is not in use yet: see juju status");
    while (keyring().writer !== "key2") await cluster.model.step();
    cluster.model.setLeader(heir);
    await expectStoredWith("key2");
    expect(loaded()).toEqual(Array(2).fill("key2,key1,identity"));
  });

  test("drops the old key from the API servers once nothing in etcd needs it, and keeps it in the secret", async () => {
    await cluster.later();
    expect(loaded()).toEqual(Array(2).fill("key2,key1,identity"));
    await cluster.later();
    await expectStoredWith("key2");
    expect(loaded()).toEqual(Array(2).fill("key2,identity"));
    expect(Object.keys(keyring())).toContain("key1");
  });

  test("uses no key whose commit was lost, and finds one whose commit lost only the peer data", async () => {
    const before = keyring();
    cluster.model.failNextCommit(cluster.leaderOf("cp"));
    await rotate();
    await cluster.later();
    expect([keyring(), loaded()]).toEqual([before, Array(2).fill("key2,identity")]);

    cluster.model.failNextCommit(cluster.leaderOf("cp"), { keepSecrets: true });
    await rotate();
    await cluster.later();
    await expectStoredWith("key3");
  });

  test("with the option set, keeps its keys in force when Vault or another config is added", async () => {
    encrypt(true);
    cluster.model.configure("cp", { "api-extra-args": "encryption-provider-config=/root/own.yaml" });
    expect(restartsIn(await cluster.settle())).toEqual([]);
    expect(leaderStatus()).toMatch(/^blocked: Secrets are encrypted by encrypt-secrets, so encryption-provider-config/);

    const vault = new FakeVault();
    for (const host of cluster.hostsOf("cp")) vault.attach(host);
    cluster.model.configure("cp", { "api-extra-args": "" });
    cluster.model.deploy(vaultCharm(vault));
    cluster.model.integrate("cp:vault-kv", "vault");
    expect([restartsIn(await cluster.settle()), vault.key]).toEqual([[], undefined]);
    expect(leaderStatus()).toMatch(/^blocked: Secrets are encrypted by encrypt-secrets, so the vault-kv relation/);
    cluster.model.removeRelation("cp:vault-kv", "vault");
    await expectStoredWith("key3");
  });

  test("gives a new key to an API server that has fallen back on its last good options", async () => {
    cluster.model.configure("cp", { "api-extra-args": "no-such-flag=1" });
    await cluster.settle();
    expect(Object.values(cluster.troubles).join()).toContain("is back on the old");
    await rotate();
    await cluster.settle();
    expect([storage.inUse, violations]).toEqual([["key4"], []]);
    expect(loaded()).toEqual(Array(2).fill("key4,key3,key2,key1,identity"));

    cluster.model.configure("cp", { "api-extra-args": "" });
    await expectStoredWith("key4");
  });

  test("uses no key on which one API server does not start, and finishes once it does", async () => {
    const unit = followerOf(cluster, "cp");
    const host = cluster.model.host(unit);
    let isFailing = true;
    const hasNewKey = () => host.disk.read(FILE).includes("key5");
    host.onRequest(({ url }) => (isFailing && url.endsWith("/readyz") && hasNewKey() ? json(500, {}) : undefined));
    await rotate();
    await cluster.settle();
    expect([keyring().writer, keysOn(host)[0].name, hasNewKey()]).toEqual(["key4", "key4", false]);

    isFailing = false;
    await cluster.later(HOUR);
    await expectStoredWith("key5");
  });

  test("shows no key in a log, a command or peer data", () => {
    const { view, trace } = cluster.model;
    const shown = JSON.stringify([
      view.logs,
      view.relations("cp:peer"),
      trace.map(({ commands, toolCalls }) => [commands, toolCalls]),
    ]);
    for (const key of ["key1", "key2", "key3"]) expect(shown).not.toContain(keyring()[key]);
  });

  test("decrypts when the option is turned off, and can still read old snapshots", async () => {
    encrypt(false);
    await expectStoredWith("identity");
    expect(loaded()).toEqual(Array(2).fill("identity,key5,key4,key3,key2,key1"));
  });
});

describe("a new cluster", () => {
  /** What the API server does about a request to rewrite a Secret, if anything. */
  let onRewrite = (_path) => undefined;

  beforeAll(async () => {
    cluster = new Cluster({ cp: 1, w: 0, cni: false });
    watchStorage();
    interceptApiServers(
      cluster.daemons,
      () => (request, next) => (request.body === "{}" && onRewrite(request.path)) || next(request),
    );
  });

  test("never stores a plain Secret", async () => {
    await expectStoredWith("key1");
    expect([...storage.everUsed]).toEqual(["key1"]);
    expect(defragmented(await cluster.later(HOUR))).toEqual([]);
  });

  test("rewrites over several hooks, names a Secret that is refused or has to wait, and goes on from there", async () => {
    const path = (n) => `/api/v1/namespaces/shop/secrets/s${n}`;
    for (let n = 100; n < 310; n++)
      cluster.daemons.objects.set(path(n), { metadata: { namespace: "shop", name: `s${n}` } });
    const rewritten = [];
    let refusal = json(400, { message: "a webhook denied the request" });
    onRewrite = (target) => {
      if (refusal && target === path(200)) return refusal;
      cluster.model.clock.advance(500);
      rewritten.push(target);
      // One is deleted just before its turn.
      if (target === path(250)) cluster.daemons.objects.delete(target);
    };
    await rotate();
    await cluster.settle();
    expect(leaderStatus()).toBe(
      "blocked: Cannot rewrite Secret shop/s200. The API server refused: a webhook denied the request",
    );

    refusal = json(500, { message: "etcdserver: request timed out" });
    await cluster.later();
    expect(leaderStatus()).toMatch(/^waiting: Cannot rewrite Secret shop\/s200.* request timed out$/);

    refusal = undefined;
    const hooks = await cluster.later();
    await expectStoredWith("key2");
    expect(hooks.filter(({ requests }) => requests.some(({ method }) => method === "PATCH"))).toHaveLength(2);
    expect(rewritten).toEqual([...new Set(rewritten)]);
    for (let n = 100; n < 310; n++) cluster.daemons.objects.delete(path(n));
    onRewrite = () => undefined;
  });

  test("outlives every unit, and leaves no key on their machines", async () => {
    const [[host], before] = [cluster.hostsOf("cp"), keyring()];
    cluster.model.removeUnit("cp/0");
    await expect(cluster.settle()).rejects.toThrow("Removal is held");
    const machine = cluster.machineOf(cluster.addUnit("cp", { pending: true }));
    await cluster.settle({ retries: 1 });
    expect([cluster.unitsOf("cp"), host.disk.read(FILE)]).toEqual([["cp/1"], undefined]);
    cluster.model.powerOn(machine);
    await expectStoredWith("key2");
    expect(keyring()).toEqual(before);
  });

  test("puts its secret back if that is removed", async () => {
    const { key1, key2 } = keyring();
    const { uri } = cluster.model.view.secrets().find(({ label }) => label === "encryption-keys");
    const host = cluster.model.host("cp/1");
    host.onCommand("sabotage", async () => host.run("secret-remove", [uri]));
    cluster.model.exec("cp/1", "sabotage");
    await cluster.settle();
    expect(keyring()).toBeUndefined();
    expect(restartsIn(await cluster.later())).toEqual([]);
    await expectStoredWith("key2");
    expect(keyring()).toMatchObject({ key1, key2, writer: "key2" });
  });

  test("makes way for a config of the operator's own, and comes back once that is gone", async () => {
    const [host] = cluster.hostsOf("cp");
    host.disk.write("/root/own.yaml", JSON.stringify({ resources: [{ providers: [{ identity: {} }] }] }));
    cluster.model.configure("cp", { "api-extra-args": "encryption-provider-config=/root/own.yaml" });
    await expectStoredWith("identity");
    expect(readFlags(host, "kube-apiserver")["encryption-provider-config"]).toBe("/root/own.yaml");
    cluster.model.configure("cp", { "api-extra-args": "" });
    await expectStoredWith("key2");
  });

  test("makes way for Vault once that answers, and is then refused", async () => {
    const vault = new FakeVault();
    const [host] = cluster.hostsOf("cp");
    vault.attach(host);
    cluster.model.deploy(vaultCharm(vault));
    vault.state = "sealed";
    cluster.model.integrate("cp:vault-kv", "vault");
    await cluster.settle();
    expect([leaderStatus(), storage.inUse]).toEqual(["waiting: Waiting for Vault: Vault is sealed", ["key2"]]);
    vault.state = "up";
    await cluster.later();
    await expectStoredWith("key1");
    expect(keysOn(host)[0].secret).toBe(btoa(vault.key));
    expect(defragmented(await cluster.later(HOUR))).toHaveLength(1);

    const flags = readFlags(host, "kube-apiserver");
    encrypt(true);
    await cluster.settle();
    expect(leaderStatus()).toBe("blocked: encrypt-secrets cannot be used with the vault-kv relation: reset it");
    expect((await rotate()).message).toMatch(/this cluster has the vault-kv relation$/);
    expect([readFlags(host, "kube-apiserver"), keyring().writer]).toEqual([flags, "identity"]);
  });
});

test("a new cluster starts encrypted while one of its machines is still to come", async () => {
  cluster = new Cluster({ cp: 1, w: 0, cni: false });
  watchStorage();
  cluster.addUnit("cp", { pending: true });
  await cluster.settle();
  expect([cluster.statusOf("cp/0"), [...storage.everUsed]]).toEqual([expect.stringMatching(/^active/), ["key1"]]);
});
