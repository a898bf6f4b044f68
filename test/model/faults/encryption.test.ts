import { describe, expect } from "vitest";
import { Cluster } from "../../../src/partners/cluster.ts";
import { json } from "../../../src/partners/network.ts";
import { CONFIG, encryptionOn } from "../../support/encryption.ts";
import { runMend, testFaults } from "../../support/mend.ts";
import { interceptApiServers } from "../../support/world/intercept.ts";
import { keysOn, SecretStorage } from "../../support/world/secret-storage.ts";
import { FakeVault, vaultCharm } from "../../support/world/vault.ts";
import { act, allActive, up } from "../support.ts";

const STATE = "/var/lib/charm-state/cp-0";
const KEYS = "/root/cdk/encryption-keys.json";
const OWN_CONFIG = "encryption-provider-config=/root/own.yaml";

describe("with encrypt-secrets", () => {
  let storage;
  async function setUp() {
    const cluster = new Cluster({ cp: 2, w: 0, cni: false, config: { "encrypt-secrets": true } });
    storage = new SecretStorage(cluster.daemons, []);
    await allActive(cluster);
    cluster.model.setLeader("cp/0");
    cluster.model.deploy(vaultCharm(new FakeVault()));
    await allActive(cluster);
    return cluster;
  }
  const writers = (cluster) => cluster.hostsOf("cp").map((host) => keysOn(host)[0].name);

  const secretOf = ({ model }) => model.view.secrets().find(({ label }) => label === "encryption-keys");
  const storeKeys = (cluster, content) => {
    const fields = Object.entries(content).map(([name, value]) => `${name}=${value}`);
    return runMend(cluster, `juju exec --unit cp/0 -- secret-set ${secretOf(cluster).uri} ${fields.join(" ")}`);
  };
  let keys;
  let isRefusing;
  const lostKeys = (unit, cause, code) => ({
    unit,
    async provoke(cluster) {
      cluster.model.host("cp/0").disk.rename(KEYS, `${KEYS}.copy`);
      await runMend(cluster, `juju exec --unit cp/0 -- secret-remove ${secretOf(cluster).uri}`);
    },
    cause,
    code,
    async byHand(cluster) {
      cluster.model.host("cp/0").disk.rename(`${KEYS}.copy`, KEYS);
      await runMend(cluster, "juju run cp/0 reconcile");
    },
    recovered: (cluster) => expect([writers(cluster), storage.violations]).toEqual([["key3", "key3"], []]),
  });

  testFaults(setUp, {
    "the secret is of a version that this charm does not know": {
      unit: "cp/0",
      async provoke(cluster) {
        keys = secretOf(cluster).content;
        await storeKeys(cluster, { ...keys, version: "9" });
      },
      cause: /The encryption-keys secret is damaged or from a newer charm/,
      code: "keys-damaged",
      byHand: (cluster) => storeKeys(cluster, keys),
    },
    "a unit that is off holds a new key up": {
      unit: "cp/0",
      async provoke(cluster) {
        cluster.model.powerOff(cluster.machineOf("cp/1"));
        await act(cluster, "cp/0", "rotate-encryption-key");
        await cluster.settle();
      },
      status: /cp\/1/,
      cause: /cp\/1 to load encryption key2: it is not in use yet \(start or remove any unit that is off\)/,
      code: "unconfirmed",
      byHand: (cluster) => cluster.model.powerOn(cluster.machineOf("cp/1")),
      recovered: (cluster) => expect(writers(cluster)).toEqual(["key2", "key2"]),
    },
    "an admission webhook refuses to have a Secret rewritten": {
      unit: "cp/0",
      async provoke(cluster) {
        isRefusing = true;
        const refusal = json(400, { message: "denied" });
        interceptApiServers(
          cluster.daemons,
          () => (request, next) => (isRefusing && request.body === "{}" ? refusal : next(request)),
        );
        await act(cluster, "cp/0", "rotate-encryption-key");
      },
      cause: /Cannot rewrite Secret kube-system\/.* denied/,
      code: "rewrite-refused",
      byHand() {
        isRefusing = false;
      },
      recovered: () => expect([storage.inUse, storage.violations]).toEqual([["key3"], []]),
    },
    "the leader has lost the secret and its own copy": lostKeys("cp/0", /secret is missing: put a copy/, "key-lost"),
    "a follower sees the secret gone": lostKeys("cp/1", /Waiting for the leader to restore/, "no-key"),
    "Vault is related as well": {
      unit: "cp/0",
      provoke: ({ model }) => model.integrate("cp:vault-kv", "vault"),
      cause: /Secrets are encrypted by encrypt-secrets, so the vault-kv relation is not used/,
      code: "two-configs",
    },
    "api-extra-args names another config": {
      unit: "cp/0",
      provoke: ({ model }) => model.configure("cp", { "api-extra-args": OWN_CONFIG }),
      cause: /so encryption-provider-config in api-extra-args is not used/,
      code: "two-configs",
      byHand: ({ model }) => model.configure("cp", { "api-extra-args": "" }),
    },
    "the machine has another cluster's keys": {
      unit: "cp/1",
      provoke({ model }) {
        const { disk } = model.host("cp/1");
        disk.write(KEYS, disk.read(KEYS).replace(/"secret":"[^"]+"/, `"secret":"${btoa("x".repeat(32))}"`), 0o600);
      },
      cause: /encryption-keys.json has a key that the encryption-keys secret lacks/,
      code: "foreign-key",
      byHand: ({ model }) => model.host("cp/1").disk.rename(KEYS, `${KEYS}.other`),
      recovered: (cluster) => expect(keysOn(cluster.model.host("cp/1"))).toEqual(keysOn(cluster.model.host("cp/0"))),
    },
  });
});

describe("with Vault", () => {
  let vault;
  async function setUp() {
    const cluster = await up({ cp: 1, w: 0 });
    vault = new FakeVault();
    const host = cluster.model.host("cp/0");
    vault.attach(host);
    host.onCommand("mv", ([from, to]) => host.disk.rename(from, to));
    cluster.model.deploy(vaultCharm(vault));
    cluster.model.integrate("cp:vault-kv", "vault");
    await allActive(cluster);
    return cluster;
  }
  const stillEncrypts = ({ model }) =>
    expect(encryptionOn(model.host("cp/0"))).toEqual({ stage: "writing", key: vault.key });
  const onUnit = (row) => ({ unit: "cp/0", recovered: stillEncrypts, ...row });
  /** A unit asks Vault nothing while it remembers that its login gave the key. */
  const forget = ({ model }) => model.host("cp/0").disk.remove(`${STATE}/encryption.json`);
  const damage = (file) =>
    onUnit({
      provoke: ({ model }) => model.host("cp/0").disk.write(`${STATE}/${file}`, '{"version":1,"da', 0o600),
      cause: new RegExp(`${file}, which holds .*, is damaged`),
      code: "record-damaged",
      recovered(cluster) {
        stillEncrypts(cluster);
        expect(cluster.model.host("cp/0").disk.read(`${STATE}/${file}.damaged`)).toBe('{"version":1,"da');
      },
    });
  let entries;

  testFaults(setUp, {
    "the relation is removed": onUnit({
      provoke: ({ model }) => model.removeRelation("cp:vault-kv", "vault"),
      cause: /Vault holds the key of the Secrets/,
      code: "missing-relation",
    }),
    "the option is turned on as well": onUnit({
      provoke: ({ model }) => model.configure("cp", { "encrypt-secrets": true }),
      cause: /encrypt-secrets cannot be used with the vault-kv relation/,
      code: "two-configs",
    }),
    "the login is damaged": damage("vault-login.json"),
    "the record of the key is damaged": damage("encryption.json"),
    "the login is lost, and its token spent": onUnit({
      provoke: ({ model }) => model.host("cp/0").disk.remove(`${STATE}/vault-login.json`),
      cause: /Vault's one-time token is spent or expired/,
      code: "vault-refuses",
    }),
    "Vault refuses the secret id": onUnit({
      provoke(cluster) {
        vault.secretIds.clear();
        forget(cluster);
      },
      cause: /Vault refuses this unit \(invalid role or secret ID\)/,
      code: "vault-refuses",
    }),
    "Vault is sealed": onUnit({
      provoke(cluster) {
        vault.state = "sealed";
        forget(cluster);
      },
      cause: /Waiting for Vault: Vault is sealed/,
      code: "vault-away",
      byHand: () => Object.assign(vault, { state: "up" }),
    }),
    "the config is replaced by hand": onUnit({
      provoke({ model }) {
        const { disk } = model.host("cp/0");
        const edited = disk.read(CONFIG).replace('"secrets"', '"secrets","configmaps"');
        disk.remove(CONFIG);
        disk.write(CONFIG, edited, 0o600);
      },
      cause: /has been changed by hand/,
      code: "config-changed",
      byHand: ({ model }) => model.host("cp/0").disk.remove(CONFIG),
    }),
    "Vault has another key": onUnit({
      provoke(cluster) {
        entries = vault.entries;
        vault.entries = new Map([...entries.keys()].map((path) => [path, { encryption_key: "x".repeat(32) }]));
        forget(cluster);
      },
      cause: /Vault's encryption_key is not the key of the Secrets/,
      code: "foreign-key",
      byHand: () => Object.assign(vault, { entries }),
    }),
  });
});
