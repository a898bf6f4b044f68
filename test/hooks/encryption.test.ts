import { beforeAll, describe, expect, test } from "vitest";
import { updateApiServer } from "../../src/charms/kubernetes-control-plane/api-server/server.ts";
import { controlPlane } from "../../src/charms/kubernetes-control-plane/charm.ts";
import { prepareEncryption, retireEncryption } from "../../src/charms/kubernetes-control-plane/encryption/config.ts";
import { announceVaultKey } from "../../src/charms/kubernetes-control-plane/encryption/vault-stages.ts";
import { active, defineCharm } from "../../src/juju/index.ts";
import { readYaml } from "../../src/partners/reading.ts";
import { on } from "../../src/testing/index.ts";
import { CONFIG, filesWith, reboot, runLoader } from "../support/encryption.ts";
import { FakeVault } from "../support/world/vault.ts";
import { Stage } from "./stage.ts";

const KEY = "Zk3mQ8vT1xLp0aYw7HcR5nBd2sGe9UjF";
const VAULTLOCKER = "/var/lib/charm/cp/vaultlocker.conf";
const ENCRYPTS = "active: The API server may encrypt";
const PYTHONS_CONFIG = `apiVersion: v1
kind: EncryptionConfig
resources:
- providers:
  - aescbc:
      keys:
      - name: key1
        secret: ${btoa(KEY)}
  - identity: {}
  resources:
  - secrets
`;

/** What the last hook would have given the API server. */
let flag;

async function prepare({ need, report }) {
  flag = "withheld";
  flag = (await need(prepareEncryption))?.path;
  if (flag) report(active("The API server may encrypt"));
}
const charm = defineCharm({
  ...controlPlane.definition,
  guards: [],
  steps: [prepare, announceVaultKey(updateApiServer)],
  teardown: [retireEncryption],
});

/** A unit that has asked Vault for access, and has yet to read the answer. */
async function related({ leader = false, key = undefined, peer = {} } = {}) {
  const vault = new FakeVault();
  const unit = new Stage().unit(charm, "cp/0", { leader, relations: [{ endpoint: "peer", ...peer }] });
  vault.attach(unit.host);
  unit.relate({ endpoint: "vault-kv", remoteApp: "vault" });
  await unit.fire();
  const request = unit.relation("vault-kv").localUnitData;
  if (key) vault.entries.set(`${request.secret_backend}/kv/app`, { encryption_key: key });
  const answer = () => unit.relate({ endpoint: "vault-kv", remoteUnits: { "vault/0": vault.answer(request) } });
  answer();
  return { unit, vault, request, answer, host: unit.host };
}

const providersOn = (host) => readYaml(host, CONFIG).resources[0].providers.flatMap(Object.keys);

describe("a new unit", () => {
  test("asks as the Python charm does, and withholds the API server until Vault answers", async () => {
    const { unit, request } = await related();
    const uuid = /^charm-(.*)-cp$/.exec(request.secret_backend)[1];
    expect(request).toMatchObject({
      access_address: "10.0.0.1",
      hostname: "host-1",
      isolated: "false",
      unit_name: `${uuid}-cp/0`,
    });
    expect([unit.status, flag]).toEqual([expect.stringContaining("Waiting for Vault to grant"), "withheld"]);
  });

  test("makes one key wherever its hooks are killed, but for the write that follows the unwrapping", async () => {
    const lost = [];
    for (let nth = 1, wasKilled = true; wasKilled; nth++) {
      const { unit, vault, host } = await related({ leader: true });
      let effects = 0;
      const spare = host.onEffect(({ kind }) => void (kind !== "tool" && ++effects === nth && host.kill()));
      wasKilled = await unit
        .fire()
        .then(() => unit.fire())
        .then(
          () => false,
          () => true,
        );
      const [stored, lastEffect] = [vault.key, host.effects.at(-1)];
      spare();
      await unit.fire();
      await unit.fire();
      if (unit.status !== ENCRYPTS) lost.push([lastEffect.request?.url, unit.status]);
      else expect(host.disk.read(CONFIG)).toContain(btoa(stored ?? vault.key));
    }
    expect(lost).toEqual([
      [
        expect.stringMatching(/unwrap$/),
        expect.stringMatching(/^blocked: .* spent or expired: run the refresh-secrets/),
      ],
    ]);
  });

  test("of a new cluster starts no API server until its sibling has the key too", async () => {
    const { unit, host } = await related({ leader: true, peer: { remoteUnits: { "cp/1": {} } } });
    await unit.fire();
    await unit.fire();
    expect([unit.status, flag]).toEqual([expect.stringContaining("Waiting for cp/1 to load"), "withheld"]);
    unit.relate({ endpoint: "peer", remoteUnits: { "cp/1": unit.relation("peer").localUnitData } });
    await unit.fire();
    expect([flag, providersOn(host)]).toEqual([CONFIG, ["aescbc", "identity"]]);
    expect(unit.relation("peer").localAppData["encryption-stage"]).toBe("writing");
  });

  test("encrypts at once with a key that a Python leader made, in Python's format", async () => {
    const { unit, host } = await related({ key: KEY });
    await unit.fire();
    const theirs = { disk: { read: () => PYTHONS_CONFIG } };
    expect([unit.status, flag, readYaml(host, CONFIG)]).toEqual([ENCRYPTS, CONFIG, readYaml(theirs, CONFIG)]);
    expect([host.disk.stat(CONFIG).mode, filesWith(host, KEY)]).toEqual([0o600, []]);
  });

  test("makes no key for a cluster that a Python sibling has encrypted", async () => {
    const peer = { remoteUnits: { "cp/1": { "vault-kv-nonce": "123" } } };
    const { unit, vault } = await related({ leader: true, peer });
    await unit.fire();
    expect([unit.status, flag, vault.entries.size]).toEqual([
      expect.stringContaining("Vault lacks the key"),
      "withheld",
      0,
    ]);
    unit.unrelate("vault-kv");
    await unit.fire();
    expect(flag).toBe("withheld");
  });

  test.each([
    ["another key", KEY],
    ["something that is no key", "short"],
  ])("neither uses nor overwrites %s", async (_, key) => {
    const peer = { localAppData: { "encryption-key-id": "0".repeat(32), "encryption-stage": "writing" } };
    const { unit, vault } = await related({ leader: true, key, peer });
    await unit.fire();
    expect([unit.status, flag, vault.key]).toEqual([expect.stringContaining("is not the key of"), "withheld", key]);
  });

  test("begins nothing where the operator already encrypts by other means", async () => {
    const { unit, vault } = await related({ leader: true });
    await unit.configure({ "api-extra-args": "encryption-provider-config=/root/cdk/kms.yaml" });
    expect([unit.status, flag, vault.entries.size]).toEqual([
      expect.stringContaining("remove the vault-kv"),
      undefined,
      0,
    ]);
  });

  test("does not take a proxy's 404 for a Vault with no key", async () => {
    const { unit, vault, host } = await related({ leader: true, key: KEY });
    host.onRequest(({ method }) => (method === "GET" ? { status: 404, body: "<html>" } : undefined));
    await unit.fire();
    expect([unit.status, vault.entries.size]).toEqual([
      "waiting: Waiting for Vault: an unexpected answer (HTTP 404)",
      1,
    ]);
  });
});

describe("a unit that has its config", () => {
  let unit, vault, host, answer, request;
  beforeAll(async () => {
    ({ unit, vault, host, answer, request } = await related({ key: KEY }));
    await unit.fire();
  });

  test("gets it back after a boot with no hook, once Vault is unsealed", async () => {
    const config = host.disk.read(CONFIG);
    reboot(host);
    vault.state = "sealed";
    let tries = 0;
    const stop = host.onEffect(() => void (++tries > 3 && Object.assign(vault, { state: "up" })));
    await runLoader(host);
    stop();
    expect([host.disk.read(CONFIG), host.disk.stat(CONFIG).mode]).toEqual([config, 0o600]);
  });

  test("keeps it while a new token cannot be unwrapped, and takes the new secret id later", async () => {
    vault.state = "away";
    answer();
    await unit.fire();
    expect([unit.status, flag]).toEqual([expect.stringContaining("Waiting for Vault"), CONFIG]);
    vault.state = "up";
    vault.secretIds.clear();
    const { restarts } = await unit.fire();
    expect([unit.status, restarts]).toEqual([ENCRYPTS, ["cdk.encryption-key.service"]]);
    reboot(host);
    await runLoader(host);
    expect(providersOn(host)).toEqual(["aescbc", "identity"]);
  });

  test("finds its token and a server behind a former Vault leader's", async () => {
    const stale = { ...unit.relation("vault-kv").remoteUnits["vault/0"], vault_url: '"http://10.0.0.99:8200"' };
    unit.relate({ endpoint: "vault-kv", remoteUnits: { "vault/0": stale, "vault/1": vault.answer(request) } });
    vault.secretIds.clear();
    await unit.fire();
    expect([unit.status, vault.secretIds.size]).toEqual([ENCRYPTS, 1]);
  });

  test("keeps its access when Vault blanks its answer", async () => {
    unit.relate({ endpoint: "vault-kv", remoteUnits: { "vault/0": { vault_url: vault.url } } });
    reboot(host);
    await unit.fire();
    expect(unit.status).toBe(ENCRYPTS);
  });

  test("leaves no key and no loader when it is removed", async () => {
    await unit.fire(on.stop(), { dying: true });
    const left = [CONFIG, "/run/snap.kube-apiserver/encryption_config.yaml", "/opt/charm-programs/encryption-key"];
    expect(left.filter((path) => host.disk.stat(path))).toEqual([]);
  });
});

describe("a unit that ran the Python charm", () => {
  const OPS = "KubernetesControlPlaneCharm/VaultKV[layer.vault-kv]/StoredStateData[_stored]";
  const conf = (secretId) =>
    `[vault]\nurl = http://vault.test:8200\napprole = vault-role\nbackend = charm-cp\nsecret_id = ${secretId}\n`;

  async function refreshed({ state = {}, files = { [VAULTLOCKER]: conf("pythons-secret-id") } } = {}) {
    const scene = await related({ key: KEY });
    const { unit, host, vault, request } = scene;
    const token = JSON.parse(unit.relation("vault-kv").remoteUnits["vault/0"][`${request.unit_name}_token`]);
    await host.request({
      method: "POST",
      url: `${vault.url}/v1/sys/wrapping/unwrap`,
      headers: { "x-vault-token": token },
    });
    vault.secretIds = new Set(["pythons-secret-id"]);
    host.disk.remove("/var/lib/charm-state");
    unit.inheritPythonState();
    host.onCommand("python3", () => JSON.stringify(state));
    for (const [path, text] of Object.entries({ [CONFIG]: PYTHONS_CONFIG, ...files }))
      host.disk.write(path, text, 0o600);
    return scene;
  }

  test.each([
    ["its pickled state", { state: { [OPS]: { secret_id: "pythons-secret-id", token_hash: null } }, files: {} }],
    ["the reactive charm's store", { state: { "layer.vault-kv.secret_id": "pythons-secret-id" }, files: {} }],
    ["vaultlocker.conf", { state: { [OPS]: { secret_id: null, token_hash: null } } }],
  ])("takes the secret id from %s, and touches nothing", async (_, remains) => {
    const { unit, host } = await refreshed(remains);
    const { writes } = await unit.fire();
    expect([unit.status, host.disk.read(CONFIG)]).toEqual([ENCRYPTS, PYTHONS_CONFIG]);
    expect(writes.filter((path) => !path.startsWith("/var/lib/charm-state/"))).toEqual([]);
    expect(unit.relation("peer").localUnitData["encryption-stage"]).toBe("writing");
    const again = await unit.fire();
    expect([again.writes, again.commands, again.requests]).toEqual([[], [], []]);
  });

  test("does not present the token that Python has spent", async () => {
    // md5 of the token as JSON.
    const state = { [OPS]: { secret_id: "pythons-secret-id", token_hash: "017c4b75de5dcedcd315a02921676fee" } };
    const { unit, host } = await refreshed({ state });
    host.takeActivity();
    const { requests } = await unit.fire();
    expect([unit.status, requests.filter(({ url }) => url.endsWith("unwrap"))]).toEqual([ENCRYPTS, []]);
  });

  test("keeps vaultlocker's secret id current", async () => {
    const { unit, host, answer } = await refreshed();
    answer();
    await unit.fire();
    expect([host.disk.read(VAULTLOCKER), host.disk.stat(VAULTLOCKER).mode]).toEqual([conf("vault-secret-id-2"), 0o600]);
  });

  test("with its volume unmounted, waits for Vault and then keeps the key in memory", async () => {
    const { unit, host, vault } = await refreshed();
    await unit.fire();
    host.disk.remove(CONFIG);
    vault.state = "sealed";
    await unit.fire();
    expect([unit.status, flag]).toEqual(["waiting: Waiting for Vault: Vault is sealed", "withheld"]);
    vault.state = "up";
    await unit.fire();
    expect([unit.status, providersOn(host), filesWith(host, KEY)]).toEqual([ENCRYPTS, ["aescbc", "identity"], []]);
  });

  test("with its volume unmounted and no relation, has only the old flag to go by", async () => {
    const args = `--etcd-servers="https://10.0.0.9:2379" --encryption-provider-config="${CONFIG}"`;
    const { unit, host } = await refreshed({ files: { "/var/snap/kube-apiserver/current/args": args } });
    host.disk.remove(CONFIG);
    unit.unrelate("vault-kv");
    await unit.fire();
    expect([unit.status, flag]).toEqual([expect.stringContaining("juju integrate cp:vault-kv"), "withheld"]);
  });

  test("uses a config that was written by hand, and blocks only if Vault should be its source", async () => {
    const custom = PYTHONS_CONFIG.replace("  - secrets\n", "  - secrets\n  - configmaps\n");
    const { unit, host } = await refreshed({ files: { [CONFIG]: custom } });
    await unit.fire();
    expect([unit.status, flag]).toEqual([expect.stringMatching(/^blocked: .* changed by hand/), CONFIG]);
    unit.unrelate("vault-kv");
    await unit.fire();
    expect([unit.status, host.disk.read(CONFIG)]).toEqual([ENCRYPTS, custom]);
  });
});
