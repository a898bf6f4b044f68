/** The recovery key, and bringing a cluster back on a deployment that has never seen it. */
import { beforeAll, describe, expect, test } from "vitest";
import { SEALED_KEY } from "../../src/interfaces/etcd-recovery.ts";
import { Cluster } from "../../src/partners/cluster.ts";
import { NODES } from "../../src/partners/objects.ts";
import { readFlags, readYaml } from "../../src/partners/reading.ts";
import { newKey, recipientOf, unseal } from "../../src/pki/age.ts";
import { encryptionOn } from "../support/encryption.ts";
import { consult } from "../support/mend.ts";
import { archiveOf, contentsOf } from "../support/world/archives.ts";
import { addEtcdTools } from "../support/world/etcd-tools.ts";
import { interceptApiServers } from "../support/world/intercept.ts";
import { keysOn, SecretStorage } from "../support/world/secret-storage.ts";
import { FakeVault, vaultCharm } from "../support/world/vault.ts";
import {
  adminToken,
  asOfLastRelease,
  attach,
  createUser,
  expectRestored,
  NOTE,
  onLeader,
  takenBy,
  takeSnapshot,
  upWithTools,
  writeNote,
} from "./restore-support.ts";
import { act, allActive, followerOf, HOUR } from "./support.ts";

const REMINDER = "active: Ready. Save the recovery key: juju run cp/leader get-recovery-key";
const KEYS_FILE = "/root/cdk/encryption-keys.json";
const WRONG_KEY = newKey((length) => Buffer.alloc(length, 1));

const etcdOf = (cluster) => cluster.daemons.etcd.clusters.at(-1);
const sealedIn = (cluster) => JSON.parse(etcdOf(cluster).keys[SEALED_KEY]);
const contentsIn = async (cluster, key) => JSON.parse(await unseal(sealedIn(cluster).keys, key));
const fetchKey = async (cluster, params = {}) => (await onLeader(cluster, "cp", "get-recovery-key", params)).key;
const refusal = async (cluster, params) => (await cluster.model.run("etcd/0", "restore", params)).message;
const signingKeys = (cluster) => cluster.hostsOf("cp").map(({ disk }) => disk.read("/root/cdk/serviceaccount.key"));

/** No action's results are looked at: that is where the key belongs. */
function expectNoKeyShown({ model, daemons }) {
  const shown = model.trace.map(({ logs, toolCalls, commands }) => [
    logs,
    toolCalls.filter(([tool]) => tool !== "action-set"),
    commands,
  ]);
  const places = [shown, model.view.relations(), daemons.hosts.map(({ disk }) => disk.snapshot("/"))];
  expect(JSON.stringify(places)).not.toMatch(/AGE-SECRET-KEY-1/);
}

/** Notes each start of an API server on the restored data that could not have read its Secrets. */
function watchReaders(cluster, secret) {
  const blind = [];
  interceptApiServers(cluster.daemons, (host) => {
    if (cluster.daemons.objects.has(NOTE) && !keysOn(host).some((key) => key.secret === secret))
      blind.push(host.hostname());
    return (request, next) => next(request);
  });
  return blind;
}

/** Notes the name server of each kubelet that joins the restored cluster. A pod keeps the one that it started with. */
function watchNameServers({ daemons }) {
  const given = new Set();
  interceptApiServers(daemons, () => (request, next) => {
    const response = next(request);
    if (daemons.objects.has(NOTE) && request.url.endsWith(NODES) && [201, 409].includes(response.status)) {
      const host = daemons.hosts.find((host) => host.hostname() === JSON.parse(request.body).metadata.name);
      given.add(`${readYaml(host, readFlags(host, "kubelet").config).clusterDNS}`);
    }
    return response;
  });
  return given;
}

describe("the recovery key", () => {
  let cluster;
  let key;
  beforeAll(async () => {
    cluster = await upWithTools({ cp: 2, w: 0, config: { "encrypt-secrets": false } });
  });

  test("is asked for in the leader's status until it has been fetched, whoever leads by then", async () => {
    const statuses = () => [cluster.leaderOf("cp"), followerOf(cluster, "cp")].map((unit) => cluster.statusOf(unit));
    expect(statuses()).toEqual([REMINDER, "active: Ready"]);
    expect((await consult(cluster, cluster.leaderOf("cp"))).cluster["recovery-key"]).toMatch(/^not fetched/);
    expect((await cluster.model.run(followerOf(cluster, "cp"), "get-recovery-key")).message).toMatch(/on the leader/);

    key = await fetchKey(cluster);
    await allActive(cluster);
    expect(statuses()).toEqual(["active: Ready", "active: Ready"]);
    cluster.model.setLeader(followerOf(cluster, "cp"));
    await allActive(cluster);
    expect([statuses(), await fetchKey(cluster)]).toEqual([["active: Ready", "active: Ready"], key]);
  });

  test("opens the cluster's keys in etcd, which are put back if they are deleted", async () => {
    delete etcdOf(cluster).keys[SEALED_KEY];
    await cluster.later();
    expect(await contentsIn(cluster, key)).toMatchObject({ signingKey: signingKeys(cluster)[0], recoveryKeys: [key] });
  });

  test("no Secret is written with a key that etcd does not hold sealed", async () => {
    const writer = () => cluster.hostsOf("cp").map((host) => keysOn(host)[0].name);
    let isRefusing = true;
    for (const host of cluster.hostsOf("cp"))
      host.onRequest(({ url }) => (isRefusing && url.endsWith("/v3/kv/put") ? { status: 503, body: "" } : undefined));
    cluster.model.configure("cp", { "encrypt-secrets": true });
    await cluster.settle();
    expect(writer()).toEqual(["identity", "identity"]);
    expect(cluster.statusOf(cluster.leaderOf("cp"))).toMatch(/^waiting: Waiting for etcd: .*503/);

    isRefusing = false;
    await cluster.later();
    expect(writer()).toEqual(["key1", "key1"]);
    expect((await contentsIn(cluster, key)).encryption.keys).toMatchObject([keysOn(cluster.hostsOf("cp")[0])[0]]);
  });

  test("is replaced for the sealed keys and for etcd's uploads", async () => {
    const results = await onLeader(cluster, "cp", "get-recovery-key", { replace: true });
    await allActive(cluster);
    expect([results.earlier, await unseal(sealedIn(cluster).keys, key)]).toEqual([key, undefined]);
    expect((await contentsIn(cluster, results.key)).recoveryKeys).toEqual([results.key, key]);
    expect(cluster.bags("cp:etcd").cp.applicationData["recovery-recipient.v1"]).toBe(await recipientOf(results.key));
    expectNoKeyShown(cluster);
  });
});

test("an etcd with no gateway holds nothing up, and the action and doctor say that nothing is sealed", async () => {
  const cluster = new Cluster({ w: 0, cni: false });
  cluster.model.host("cp/0").onRequest(({ url }) => (url.includes("/v3/") ? { status: 404, body: "" } : undefined));
  await allActive(cluster);
  expect([cluster.statusOf("cp/0"), etcdOf(cluster).keys]).toEqual(["active: Ready", {}]);
  expect((await act(cluster, "cp/0", "get-recovery-key")).note).toMatch(/^etcd runs the Python charm/);
  expect((await consult(cluster, "cp/0")).cluster["recovery-key"]).toMatch(/^etcd runs the Python charm/);
});

describe("with nothing left but a snapshot and the key", () => {
  const [CIDR, DNS] = ["10.99.0.0/24", "10.99.0.53"];
  const ROOT_CA = "/api/v1/namespaces/shop/configmaps/kube-root-ca.crt";
  const old = {};

  beforeAll(async () => {
    const cluster = await upWithTools({ w: 3, config: { "service-cidr": CIDR } });
    await onLeader(cluster, "cp", "rotate-encryption-key");
    await allActive(cluster);
    writeNote(cluster, "old");
    cluster.daemons.objects.get("/api/v1/namespaces/kube-system/services/kube-dns").spec.clusterIP = DNS;
    cluster.daemons.objects.set(ROOT_CA, { metadata: { namespace: "shop", name: "kube-root-ca.crt" } });
    Object.assign(old, {
      key: await fetchKey(cluster),
      user: await createUser(cluster, "Dev.1"),
      tokens: [adminToken(cluster), ...cluster.unitsOf("w").map((unit) => cluster.kubeconfig(unit, "client").token)],
      signingKey: signingKeys(cluster)[0],
      name: readFlags(cluster.model.host("cp/0"), "kube-controller-manager")["cluster-name"],
      secret: keysOn(cluster.model.host("cp/0"))[0].secret,
      file: cluster.model.host("cp/0").disk.read(KEYS_FILE),
      archive: await takeSnapshot(cluster),
    });
  });

  async function deployAnew(shape = {}) {
    const cluster = await upWithTools({ seed: 1, ...shape, config: { "service-cidr": CIDR, ...shape.config } });
    await attach(cluster, old.archive);
    return Object.assign(cluster, { blind: watchReaders(cluster, old.secret), nameServers: watchNameServers(cluster) });
  }

  async function expectRecovered(cluster) {
    await expectRestored(cluster, "old");
    expect([cluster.blind, new Set(signingKeys(cluster))]).toEqual([[], new Set([old.signingKey])]);
    expect([[...cluster.nameServers], cluster.daemons.objects.has(ROOT_CA)]).toEqual([[DNS], false]);
    expect(takenBy(cluster, old.user)).not.toContain(false);
    for (const token of old.tokens) expect(takenBy(cluster, token)).not.toContain(true);
    for (const host of cluster.hostsOf("cp")) expect(keysOn(host)[0].name).toMatch(/^key/);
    expect(await contentsIn(cluster, old.key)).toMatchObject({ name: old.name, signingKey: old.signingKey });
  }

  describe("a new deployment", () => {
    let cluster;
    beforeAll(async () => {
      // Its second control plane has the host name that the old cluster's first worker had.
      cluster = await deployAnew({ cp: 2 });
    });

    test("refuses a missing or a wrong key, and touches nothing", async () => {
      const before = [etcdOf(cluster), cluster.model.host("etcd/0").disk.snapshot("/var/snap/etcd")];
      expect(await refusal(cluster, {})).toMatch(/^The recovery key is missing/);
      for (const key of [WRONG_KEY, await fetchKey(cluster)])
        expect(await refusal(cluster, { "recovery-key": key })).toMatch(/^The recovery key is wrong/);
      expect(await refusal(cluster, { "recovery-key": old.key.slice(0, -1) })).toMatch(/^Invalid parameter/);
      expect([etcdOf(cluster), cluster.model.host("etcd/0").disk.snapshot("/var/snap/etcd")]).toEqual(before);
    });

    test("becomes the old cluster with one action, which names the users that are back", async () => {
      const [admin, ownKey] = [adminToken(cluster), await fetchKey(cluster)];
      const { users } = await act(cluster, "etcd/0", "restore", { "recovery-key": ` ${old.key.toLowerCase()}\n` });
      await expectRecovered(cluster);
      expect([users, takenBy(cluster, admin)]).toEqual(["Dev.1", [true, true]]);
      expect(await onLeader(cluster, "cp", "get-recovery-key")).toMatchObject({ key: old.key, earlier: ownKey });
      expectNoKeyShown(cluster);
    });
  });

  test("a deployment with keys of the same names keeps both, and one with another service-cidr is told the old", async () => {
    const cluster = await deployAnew({ w: 0, config: { "service-cidr": "10.1.0.0/24" } });
    await onLeader(cluster, "cp", "rotate-encryption-key");
    await allActive(cluster);
    const host = cluster.model.host("cp/0");
    const own = keysOn(host).slice(0, 2);
    await act(cluster, "etcd/0", "restore", { "recovery-key": old.key });
    await cluster.settle();
    expect(keysOn(host).map(({ name }) => name)).toEqual(["key2", "key1", "key2", "key1", "identity"]);
    expect([keysOn(host).slice(0, 2), readFlags(host, "kube-apiserver")["service-cluster-ip-range"]]).toEqual([
      own,
      CIDR,
    ]);
    expect(cluster.statusOf("cp/0")).toMatch(`set it back to ${CIDR}`);
    cluster.model.configure("cp", { "service-cidr": CIDR });
    await expectRecovered(cluster);
    await cluster.later(HOUR);
    expect([cluster.statusOf("cp/0"), keysOn(host)]).toEqual(["active: Ready", [own[0], expect.anything()]]);
  });

  test("a snapshot with no sealed keys, as earlier releases took, restores with no key", async () => {
    const cluster = await deployAnew();
    const database = asOfLastRelease(JSON.parse(contentsOf(old.archive).db));
    await attach(cluster, archiveOf({ db: JSON.stringify(database) }));
    await act(cluster, "etcd/0", "restore");
    await expectRestored(cluster, "old");
  });

  test("a copy of the old keys' file, put on the leader, opens such a snapshot", async () => {
    const cluster = await deployAnew();
    cluster.model.host("cp/0").disk.write(KEYS_FILE, old.file, 0o600);
    await act(cluster, "cp/0", "reconcile");
    await allActive(cluster);
    await cluster.later(HOUR);
    await attach(cluster, archiveOf({ db: JSON.stringify(asOfLastRelease(JSON.parse(contentsOf(old.archive).db))) }));
    await act(cluster, "etcd/0", "restore");
    await expectRestored(cluster, "old");
    expect(cluster.blind).toEqual([]);
  });

  test("a new control plane on the old etcd leaves the sealed keys alone, until a restore hands them over", async () => {
    const cluster = await deployAnew({ w: 0 });
    const { keys, objects } = JSON.parse(contentsOf(old.archive).db);
    Object.assign(etcdOf(cluster), { keys: { ...keys }, objects: new Map(objects) });
    await cluster.later();
    expect(cluster.statusOf("cp/0")).toMatch(/^blocked: etcd holds another control plane's cluster/);
    expect(etcdOf(cluster).keys).toEqual(keys);
    await attach(cluster, await takeSnapshot(cluster));
    cluster.blind.length = 0;
    await act(cluster, "etcd/0", "restore", { "recovery-key": old.key });
    await expectRestored(cluster, "old");
    expect([cluster.blind, signingKeys(cluster)]).toEqual([[], [old.signingKey]]);
  });

  test("a control plane with its own etcd-prefix runs beside the cluster whose keys etcd holds, and says so", async () => {
    const cluster = await deployAnew({ w: 0, config: { "api-extra-args": "etcd-prefix=/second" } });
    const { keys } = JSON.parse(contentsOf(old.archive).db);
    const own = signingKeys(cluster);
    etcdOf(cluster).keys = { ...keys };
    await cluster.later();
    await createUser(cluster, "neighbour");
    expect((await act(cluster, "cp/0", "get-recovery-key")).note).toMatch(/cluster with another etcd-prefix/);
    expect([cluster.troubles, etcdOf(cluster).keys]).toEqual([{}, keys]);

    await attach(cluster, await takeSnapshot(cluster));
    await act(cluster, "etcd/0", "restore", { "recovery-key": old.key });
    await allActive(cluster);
    expect([signingKeys(cluster), etcdOf(cluster).keys]).toEqual([own, keys]);
  });

  test("a control plane that is related only after the restore starts no API server until it has the keys", async () => {
    const cluster = await deployAnew({ w: 0 });
    cluster.model.removeRelation("cp:etcd", "etcd:db");
    await cluster.settle();
    expect((await act(cluster, "etcd/0", "restore")).note).toMatch(/^No control plane is related/);
    cluster.model.integrate("cp:etcd", "etcd:db");
    await cluster.settle();
    expect(cluster.statusOf("cp/0")).toMatch(/^blocked: etcd holds another control plane's cluster/);
    await act(cluster, "etcd/0", "restore", { "recovery-key": old.key });
    await expectRecovered(cluster);
  });

  /** Kills the unit's process before each effect that it has not yet been killed at, so that every try gets one further. */
  function killAtEachEffect(host) {
    const seen = new Set();
    const stop = host.onEffect(({ kind, path, unit, argv, request }) => {
      if (/-(get|ids|list)$|^is-leader|^juju-log/.test(argv?.[0]) || request?.method === "GET") return;
      // The names of set-aside data, scratch files and tokens have a time or a generation in them.
      const effect = [kind, path, unit, argv?.slice(0, 3), request?.method, request?.url]
        .join()
        .replace(/[\da-f]{8,}|\d+/g, "");
      if (seen.has(effect)) return;
      seen.add(effect);
      host.kill();
    });
    return { seen, stop };
  }

  test("killing etcd's leader at each stage of the restore leaves the old data serving, or the new", async () => {
    const cluster = await deployAnew();
    const [before, host] = [etcdOf(cluster), cluster.model.host("etcd/0")];
    const { seen, stop } = killAtEachEffect(host);
    while (!host.disk.stat("/var/lib/charm-state/etcd-0/restore.json")) {
      expect([etcdOf(cluster), before.hasQuorum]).toEqual([before, true]);
      const kills = seen.size;
      await cluster.model.run("etcd/0", "restore", { "recovery-key": old.key });
      expect(seen.size).toBeGreaterThan(kills);
    }
    cluster.model.fire("etcd/0", "update-status");
    await cluster.settle({ retries: 200 });
    stop();
    await expectRecovered(cluster);
    expect([...seen].join("\n")).toMatch(/systemd-run.*rename,\/var\/snap\/etcd\/current\/member.*relation-set/s);
    expect(Object.keys(host.disk.snapshot("/var/snap/etcd/common/set-aside"))).toHaveLength(1);
  });

  test("killing the control plane at each stage of its answer loses no key and no admin token", async () => {
    const cluster = await deployAnew();
    const admin = adminToken(cluster);
    const { seen, stop } = killAtEachEffect(cluster.model.host("cp/0"));
    await act(cluster, "etcd/0", "restore", { "recovery-key": old.key });
    await cluster.settle({ retries: 300 });
    stop();
    await expectRecovered(cluster);
    expect(takenBy(cluster, admin)).toEqual([true]);
    expect([...seen].join("\n")).toMatch(/secret-set.*DELETE,[^\n]*nodes.*DELETE,[^\n]*leases.*kube-proxy/s);
  });
});

test.each([
  ["sealed in it", (database) => database],
  ["in the Juju secret alone", asOfLastRelease],
])("a snapshot restores after its key was dropped, which is %s", async (_, edit) => {
  const cluster = await upWithTools({ w: 0 });
  const loaded = () => keysOn(cluster.model.host("cp/0"));
  const [{ secret }] = loaded();
  writeNote(cluster, "old");
  const database = edit(JSON.parse(contentsOf(await takeSnapshot(cluster)).db));
  await onLeader(cluster, "cp", "rotate-encryption-key");
  await allActive(cluster);
  await cluster.later(HOUR);
  expect(loaded().map(({ name }) => name)).toEqual(["key2", "identity"]);

  cluster.daemons.objects.delete(NOTE);
  await attach(cluster, archiveOf({ db: JSON.stringify(database) }));
  const [blind, storage] = [watchReaders(cluster, secret), new SecretStorage(cluster.daemons, [])];
  await act(cluster, "etcd/0", "restore");
  await expectRestored(cluster, "old");
  expect([blind, storage.inUse]).toEqual([[], ["key2"]]);
  await cluster.later(HOUR);
  expect(loaded().map(({ name }) => name)).toEqual(["key2", "identity"]);
});

test("Vault's key comes back with no Vault, and its Secrets move to a key of the charm's", async () => {
  const vault = new FakeVault();
  const lost = await upWithTools({ w: 0 });
  vault.attach(lost.model.host("cp/0"));
  lost.model.deploy(vaultCharm(vault));
  lost.integrate("cp:vault-kv", "vault");
  await allActive(lost);
  writeNote(lost, "old");
  const archive = await takeSnapshot(lost);
  await attach(lost, archive);
  await act(lost, "etcd/0", "restore");
  await expectRestored(lost, "old");
  const { stage, key } = encryptionOn(lost.model.host("cp/0"));
  expect(stage).toBe("writing");

  const cluster = new Cluster({ seed: 1, w: 0, cni: false });
  addEtcdTools(cluster.model.host("etcd/0"), cluster.daemons);
  await attach(cluster, archive);
  const [blind, storage] = [watchReaders(cluster, btoa(key)), new SecretStorage(cluster.daemons, [])];
  await act(cluster, "etcd/0", "restore", { "recovery-key": await fetchKey(lost) });
  await expectRestored(cluster, "old");
  expect([blind, storage.inUse]).toEqual([[], ["key1"]]);
});
